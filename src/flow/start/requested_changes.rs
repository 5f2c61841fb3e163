//! Turns what a person has changed or asked for since the last start into events.

use anyhow::Result;

use super::request::StartRequest;
use crate::config::Visual;
use crate::flow::checkouts;
use crate::flow::context::{self, Drafting, Options};
use crate::model::follow::Reaction;
use crate::model::{Action, Depth, Event, Phase, Problem, Revision, RevisionEffect, Run, Step, text};
use crate::source::PlanFile;
use crate::store::factory_shared::Membership;
use crate::store::views;

/// Returns the events for the request's flags, and for the user's edits of the plan and of `state.json`. Nothing is
/// recorded, and `warn` gets what the user should be told.
pub fn requested_changes(
    request: &StartRequest,
    run: &Run,
    warn: &mut dyn FnMut(String),
) -> Result<Vec<Event>> {
    let StartRequest { remote, settings, options, target, .. } = request;
    let mut events = chosen_steps(run, options, settings.visual);
    events.extend(rewind(run, options, warn)?);
    events.extend(revisions(run, options.revision.as_ref(), warn)?);
    events.extend(changed_plan(run, target.file.as_ref())?);
    if let Some(answer) = &options.drafting {
        events.extend(answer_to_draft(run, answer)?);
    }
    if let (Some(goal), Some(asked)) = (&run.goal, &options.asked) {
        let asked = asked.clone().or(goal.asked.clone());
        if asked != goal.asked {
            events.push(Event::GoalAsked { asked });
        }
    }
    if let Some(given) = Membership::own().and_then(|membership| membership.stack)
        && let Some(stack) = run.new_stack(&given)
    {
        events.push(Event::Stacked { stack });
    }
    for waiver in options.waivers.iter().filter(|waiver| !run.is_waived(&waiver.id)) {
        events.push(Event::Waived { waiver: waiver.clone() });
    }
    if let Some(reaction) = &options.reaction
        && is_new_reaction(run, reaction)
    {
        events.push(Event::RoundStarted { reaction: reaction.clone() });
    }
    if let Some(action) = options.action
        && run.action != Some(action)
    {
        events.push(Event::ActionChosen { action });
    }

    let mut future = run.clone();
    for event in &events {
        future.apply(event.clone(), run.updated_at);
    }
    if future.delivers_again(context::choose_action(settings, &future, remote.is_some())) {
        events.push(Event::Rewound { phase: future.phase_before(Step::Deliver) });
    }
    Ok(events)
}

/// Returns the earlier phase that a person has written into `state.json`, if there is any.
pub fn rewind_by_hand(run: &Run, warn: &mut dyn FnMut(String)) -> Option<Phase> {
    if !run.checked_out || !are_views_trusted(run) {
        return None;
    }
    let state = views::read_state(&run.worktree)?;
    match state.phase() {
        Some(phase) if phase <= run.phase => earlier_phase(run, phase),
        _ => {
            let named = text::line(&state.phase?, 40);
            warn(format!(
                "state.json says {named}, which the run has not reached; it goes on from {}",
                run.phase
            ));
            None
        }
    }
}

/// Returns the events that turn the visual check and the verify step on or off. The run remembers `--verify`.
fn chosen_steps(run: &Run, options: &Options, visual_setting: Visual) -> Vec<Event> {
    // `autopilot step` leaves the steps as they are, so that it can take the step that `autopilot next` has named.
    if options.only.is_some() {
        return Vec::new();
    }
    let visual = visual_setting != Visual::Off;
    let verify = options.verify.unwrap_or(run.verify);
    let had_visual = !run.skips_visual;
    if visual == had_visual && verify == run.verify {
        return Vec::new();
    }
    let mut events = vec![Event::StepsSet { visual, verify }];
    // A run that is past the verify step goes back for another depth, unless its work is merged already.
    let is_new_depth = verify != Depth::Off && verify != run.verify;
    let is_merged = run.phase == Phase::Merged
        && run.delivery.as_ref().is_some_and(|delivery| delivery.action == Action::Merge);
    if is_new_depth && run.phase > Phase::ReviewApproved && !is_merged {
        events.push(Event::Rewound { phase: Phase::ReviewApproved });
    }
    events
}

/// Returns the event that sends the run back, as far as `--from` or `state.json` asks, whichever is further.
fn rewind(run: &Run, options: &Options, warn: &mut dyn FnMut(String)) -> Result<Option<Event>> {
    let by_hand = rewind_by_hand(run, warn);
    if options.from.is_some_and(|from| is_redoing(run, from)) {
        warn("that --from was already carried out and is unfinished, so the run resumes".into());
    }
    let by_flag = rewind_by_flag(run, options)?;
    let Some(wanted) = by_flag.into_iter().chain(by_hand).min() else { return Ok(None) };
    Ok(earlier_phase(run, wanted).map(|phase| Event::Rewound { phase }))
}

/// Returns the phase that `--from` asks for. Fails if the run lacks that step, or has not reached it.
fn rewind_by_flag(run: &Run, options: &Options) -> Result<Option<Phase>, Problem> {
    let Some(from) = options.from else { return Ok(None) };
    let is_being_added = from == Step::Verify && options.verify.is_some_and(|depth| depth != Depth::Off);
    if !run.has_step(from) && !is_being_added {
        let hint = if from < Step::Implement {
            "edit the plan, or use --from 04-implement"
        } else {
            "`--dry-run` lists its steps"
        };
        return Err(Problem::usage(format!("this run has no {} step", from.title())).hint(hint));
    }
    if let Some(next) = run.next() {
        // A run from a plan file may be asked to begin with its tasks, even before it has a worktree.
        let reached = if run.has_step(Step::Plan) { next } else { next.max(Step::Implement) };
        if from > reached {
            let message =
                format!("the run has not reached the {} step, and no step can be skipped", from.title());
            let hint =
                format!("leave out --from to go on; the furthest that you can name is `--from {reached}`");
            return Err(Problem::usage(message).hint(hint));
        }
    }
    if is_redoing(run, from) {
        return Ok(None);
    }
    Ok(Some(run.phase_before(from)))
}

/// Whether an earlier start has sent the run back to `step`, and that work is unfinished.
fn is_redoing(run: &Run, step: Step) -> bool {
    run.redoing == Some(run.phase_before(step))
}

/// Returns the phase that the run goes back to when `wanted` is asked for, or `None` if that is no step back.
/// A run from a plan file has no step before its tasks to do again.
fn earlier_phase(run: &Run, wanted: Phase) -> Option<Phase> {
    let phase = if run.has_step(Step::Plan) { wanted } else { wanted.max(Phase::PlanApproved) };
    if phase < run.phase { Some(phase) } else { None }
}

/// Returns the event that takes up an edit of the user's plan file, or of the run's own copy of the plan.
fn changed_plan(run: &Run, file: Option<&PlanFile>) -> Result<Option<Event>> {
    let edit_of_copy = if are_views_trusted(run) { checkouts::edited_plan(run)? } else { None };
    let Some(file) = file.filter(|file| run.plan.file_sum != Some(file.sum())) else {
        return Ok(edit_of_copy);
    };
    let do_edits_agree = match &edit_of_copy {
        None => true,
        Some(edit) => matches!(edit, Event::PlanSet { text, .. } if *text == file.text),
    };
    if !do_edits_agree {
        let copy = views::folder(&run.worktree).join("plan.md");
        let message = "both the plan file and its copy in .autopilot/plan.md were edited";
        let hint = format!("put all the edits in the plan file, and delete {}", copy.display());
        return Err(Problem::usage(message).hint(hint).into());
    }
    Ok(Some(checkouts::plan_set_from(file, run)))
}

/// Returns the events for the revisions that wait in the ledger, and for the one that this start is `asked` for.
fn revisions(
    run: &Run,
    asked: Option<&Revision>,
    warn: &mut dyn FnMut(String),
) -> Result<Vec<Event>, Problem> {
    let mut events = run.due_revisions();
    let Some(asked) = asked else { return Ok(events) };
    events.retain(|event| !matches!(event, Event::Revised { revision } if revision.text == asked.text));
    match run.effect_of_revision(asked, false)? {
        RevisionEffect::AddsTask => events.push(run.revised_event(asked)),
        RevisionEffect::ChangesPlan => events.push(Event::ChangesRequested { text: asked.text.clone() }),
        RevisionEffect::Repeats if run.next().is_none() => warn(
            "that very revision is done already, so nothing is added\nto have more done, say in other words what is missing"
                .into(),
        ),
        RevisionEffect::Repeats => warn("the run has that revision already, and goes on from where it is".into()),
    }
    Ok(events)
}

fn answer_to_draft(run: &Run, answer: &Drafting) -> Result<Option<Event>, Problem> {
    if !run.has_waiting_draft() {
        let hint = if run.tasks.is_empty() {
            "draft one with `autopilot plan \"<idea>\"`"
        } else {
            "its plan is in use; edit that instead"
        };
        return Err(Problem::usage(format!("{} has no draft that waits for an answer", run.name)).hint(hint));
    }
    match answer {
        Drafting::Accept => Ok(Some(Event::Advanced { phase: Phase::PlanDone })),
        Drafting::Change(text) => {
            // A request that is repeated after a crash is not recorded again, since its answer may be paid for.
            let is_repeated_after_crash =
                run.stop.is_none() && run.phase < Phase::PlanDone && run.change_requests.last() == Some(text);
            if is_repeated_after_crash {
                return Ok(None);
            }
            Ok(Some(Event::ChangesRequested { text: text.clone() }))
        }
    }
}

/// Whether the run has yet to handle `reaction`. Another process may have handled it since this process looked.
fn is_new_reaction(run: &Run, reaction: &Reaction) -> bool {
    run.phase == Phase::Merged
        && !reaction.keys.is_empty()
        && reaction.keys.iter().all(|key| !run.following.handled.contains(key))
}

/// Whether a difference between the views and the ledger can only be a person's edit. After a crash, the views may
/// be behind the ledger, or as an agent left them.
fn are_views_trusted(run: &Run) -> bool {
    let latest_record = views::read_state(&run.worktree).and_then(|state| state.record);
    let is_behind = run.checked_out && latest_record.is_some_and(|record| record < run.seq);
    let was_killed_at_work = run.stop.is_none() && run.unsettled;
    run.start.is_some() && !is_behind && !was_killed_at_work
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{CommitId, Delivery, Source};

    /// A run without a plan step, as a run from a plan file is.
    fn run_at(phase: Phase) -> Run {
        Run { phase, ..Run::default() }
    }

    fn delivered(action: Action) -> Run {
        let delivery = Delivery { action, commit: CommitId::fake("abc"), url: None, note: None };
        Run { delivery: Some(delivery), ..run_at(Phase::Merged) }
    }

    #[test]
    fn from_goes_back_to_a_step_that_the_run_has_reached() {
        let idea =
            Run { source: Some(Source::Idea { text: "a shop".into() }), ..run_at(Phase::ImplementDone) };
        let redoing = Run { redoing: Some(Phase::PlanApproved), ..run_at(Phase::ImplementDone) };
        for (run, from, verify, phase) in [
            (run_at(Phase::Merged), None, None, None),
            (run_at(Phase::Merged), Some(Step::Review), None, Some(Phase::ImplementDone)),
            (run_at(Phase::None), Some(Step::Implement), None, Some(Phase::PlanApproved)),
            (run_at(Phase::Merged), Some(Step::Verify), Some(Depth::Light), Some(Phase::ReviewApproved)),
            (idea, Some(Step::Plan), None, Some(Phase::ResearchDone)),
            (redoing, Some(Step::Implement), None, None),
        ] {
            let options = Options { from, verify, ..Options::default() };
            assert_eq!(rewind_by_flag(&run, &options), Ok(phase), "{from:?} at {}", run.phase);
        }
    }

    #[test]
    fn from_neither_skips_a_step_nor_adds_one() {
        for (phase, from, message, hint) in [
            (
                Phase::ImplementDone,
                Step::Deliver,
                "has not reached the Deliver step",
                "--from 05-review-cycles",
            ),
            (Phase::Merged, Step::Plan, "has no Plan step", "--from 04-implement"),
            (Phase::Merged, Step::Verify, "has no Verify step", "--dry-run"),
        ] {
            let options = Options { from: Some(from), ..Options::default() };
            let problem = rewind_by_flag(&run_at(phase), &options).unwrap_err();
            assert!(problem.message.contains(message), "{problem:?}");
            assert!(problem.hint.as_ref().unwrap().contains(hint), "{problem:?}");
        }
    }

    #[test]
    fn the_steps_follow_the_flag_and_the_setting() {
        let set = |visual, verify| Event::StepsSet { visual, verify };
        let back = Event::Rewound { phase: Phase::ReviewApproved };
        let verifying = || Run { verify: Depth::Light, ..delivered(Action::Pr) };
        for (run, verify, visual, events) in [
            (run_at(Phase::None), None, Visual::Auto, vec![]),
            (run_at(Phase::None), None, Visual::Off, vec![set(false, Depth::Off)]),
            (run_at(Phase::None), Some(Depth::Full), Visual::On, vec![set(true, Depth::Full)]),
            (verifying(), None, Visual::Auto, vec![]),
            (verifying(), Some(Depth::Off), Visual::Auto, vec![set(true, Depth::Off)]),
            (verifying(), Some(Depth::Full), Visual::Auto, vec![set(true, Depth::Full), back]),
            (delivered(Action::Merge), Some(Depth::Full), Visual::Auto, vec![set(true, Depth::Full)]),
        ] {
            let options = Options { verify, ..Options::default() };
            assert_eq!(chosen_steps(&run, &options, visual), events, "{verify:?} at {}", run.phase);
        }
    }

    #[test]
    fn a_single_step_leaves_the_steps_as_they_are() {
        let options = Options { only: Some(Step::Visual), verify: Some(Depth::Full), ..Options::default() };
        assert_eq!(chosen_steps(&run_at(Phase::ImplementDone), &options, Visual::Off), []);
    }
}
