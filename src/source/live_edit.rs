//! Decides whether an edit of the user's plan file can be taken up while the run works.
//!
//! A start takes the file as it finds it, because a person has just named it. A working run may find the file half
//! saved, or replaced by other work, so it takes up only what looks like an edit.

use super::PlanFile;
use crate::model::{Rule, Run, Subject, Task};

/// Why a plan file is left for the next start. Its text follows “since” in a sentence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum EditDoubt {
    #[strum(to_string = "it now holds another plan")]
    OtherPlan,
    #[strum(to_string = "its end seems to be missing")]
    CutShort,
    #[strum(to_string = "it lacks tasks that the run has from elsewhere")]
    LacksTasks,
}

/// Returns the reason not to follow `file` now, if there is one.
pub fn doubt_about_edit(run: &Run, file: &PlanFile) -> Option<EditDoubt> {
    let keys = file.plan.keys();
    if !continues_plan_of(run, file) {
        Some(EditDoubt::OtherPlan)
    } else if seems_cut_short(run, file) {
        Some(EditDoubt::CutShort)
    } else if !run.plan.is_from_file && run.plan_tasks().iter().any(|state| !keys.contains(&state.key)) {
        Some(EditDoubt::LacksTasks)
    } else {
        None
    }
}

/// Whether `file` is still the run's plan, rather than another one saved under its path.
pub fn continues_plan_of(run: &Run, file: &PlanFile) -> bool {
    let is_unchanged = run.plan.file_sum == Some(file.sum());
    is_unchanged || (file.plan.branch == run.plan.branch && run.read_plan().continues_as(&file.plan))
}

/// Whether the file is the run's plan up to some point, and breaks off there. Whole tasks that are missing from the
/// end count as deleted on purpose, unless one of them is finished.
fn seems_cut_short(run: &Run, file: &PlanFile) -> bool {
    // Half of a JSON file cannot be read at all.
    if file.plan.rule == Rule::Prd {
        return false;
    }
    let Some((last, before)) = file.plan.tasks.split_last() else { return true };
    let Some((old_last, missing)) = run.plan_tasks().get(before.len()..).and_then(<[_]>::split_first) else {
        return false;
    };
    let is_same = |old: &Task, new: &Task| old.body.trim_end() == new.body.trim_end();
    if !run.plan_tasks().iter().zip(before).all(|(old, new)| is_same(&old.task, new)) {
        return false;
    }
    let unended_line = file.text.rsplit('\n').next().unwrap_or_default().trim();
    let ends_inside_a_line = !unended_line.is_empty();
    if ends_inside_a_line
        && missing.first().is_some_and(|next| next.task.body.trim_start().starts_with(unended_line))
    {
        return true;
    }
    if is_same(&old_last.task, last) {
        return missing.iter().any(|state| state.accepted);
    }
    old_last.task.body.starts_with(last.body.trim_end()) && (ends_inside_a_line || !missing.is_empty())
}

/// Whether the attempts of `run` can go on as they are in `edited`, which is the run after an edit of its plan.
/// `running` has the subjects that are being worked on, whose attempts may not be recorded yet.
pub fn spares_attempts(run: &Run, edited: &Run, running: &[Subject]) -> bool {
    let is_unchanged = |subject: &Subject| {
        let [old, new] =
            [run, edited].map(|run| run.tasks_of(subject.keys()).map(|state| state.task.body.trim_end()));
        old.eq(new)
    };
    running.iter().all(is_unchanged)
        && run.open_attempts().all(|attempt| edited.wants(attempt) && is_unchanged(&attempt.subject))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Event, Phase};
    use crate::source::{mark_changed_tasks, read_plan};

    const PLAN: &str = "# Shop\n\n## Task 1: Price (after none)\n\nIn euros.\n\n\
        ## Task 2: Tax (after none)\n\nRound down.\nShow it.\n\n## Task 3: Total (after 2)\n\nAdd up.\n";

    fn file(text: &str) -> Option<PlanFile> {
        Some(PlanFile { path: "plan.md".into(), text: text.into(), plan: read_plan(text, "plan.md").ok()? })
    }

    fn edited(run: &Run, text: &str, is_from_file: bool) -> Run {
        let file = file(text).unwrap();
        let file_sum = if is_from_file { Some(file.sum()) } else { None };
        let mut run = run.clone();
        let plan = mark_changed_tasks(file.plan, &run);
        run.apply(Event::PlanSet { text: file.text, plan, file_sum }, Default::default());
        run
    }

    fn run() -> Run {
        edited(&Run { phase: Phase::PlanApproved, ..Run::default() }, PLAN, true)
    }

    fn up_to(words: &str) -> &str {
        &PLAN[..PLAN.find(words).unwrap()]
    }

    #[test]
    fn an_edit_is_followed_and_a_broken_or_replaced_file_is_not() {
        for (text, doubt) in [
            (&*format!("{PLAN}\n## Task 4: Receipt"), None),
            (&PLAN.replace("Round down.\n", ""), None),
            (&PLAN.replace("\nAdd up.\n", ""), None),
            (up_to("## Task 3"), None),
            (up_to("## Task 3").trim_end(), None),
            (up_to("Show it"), Some(EditDoubt::CutShort)),
            (up_to("sk 3"), Some(EditDoubt::CutShort)),
            (up_to(" up."), Some(EditDoubt::CutShort)),
            ("## Task 1: Log in\n\n## Task 2: Log out\n", Some(EditDoubt::OtherPlan)),
        ] {
            assert_eq!(doubt_about_edit(&run(), &file(text).unwrap()), doubt, "{text}");
        }
    }

    #[test]
    fn finished_tasks_and_tasks_from_elsewhere_are_not_lost() {
        let mut finished = run();
        finished.tasks[2].accepted = true;
        let shorter = file(up_to("## Task 3")).unwrap();
        assert_eq!(doubt_about_edit(&finished, &shorter), Some(EditDoubt::CutShort));

        let extended = edited(&run(), &format!("{PLAN}\n## Task 4: Receipt\n"), false);
        let reworded = file(&PLAN.replace("euros", "cents")).unwrap();
        assert_eq!(doubt_about_edit(&extended, &reworded), Some(EditDoubt::LacksTasks));
    }

    #[test]
    fn an_edit_that_touches_a_running_task_has_to_wait() {
        let mut run = run();
        let subject = run.tasks[1].subject();
        run.apply(Event::AttemptOpened { subject, continues: None, in_slot: true }, Default::default());
        for (from, to, is_spared) in [
            ("Add up.", "Add up.\n\n## Task 4: Receipt (after 3)", true),
            ("In euros.", "In cents.", true),
            ("Round down.", "Round up.", false),
            ("Tax (after none)", "Tax (after 1)", false),
            ("Tax", "Duty", false),
        ] {
            let after = edited(&run, &PLAN.replace(from, to), true);
            assert_eq!(spares_attempts(&run, &after, &[]), is_spared, "{to}");
        }
    }
}
