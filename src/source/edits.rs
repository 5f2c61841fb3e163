//! Finds the finished tasks that an edit of the plan has changed.

use std::collections::{HashMap, HashSet};

use super::markdown::Wording;
use crate::model::{Ending, LeftOut, Plan, Run, Task, TaskState};

/// Returns the edited plan, with `is_changed` set on each task that the run had finished with another text.
///
/// The ledger records this decision with the plan, so a later way to compare texts cannot reopen old tasks.
pub fn mark_changed_tasks(mut plan: Plan, run: &Run) -> Plan {
    let before = run.plan_tasks();
    let keys = plan.keys();
    let kept: HashSet<&String> = keys.iter().collect();
    let known: HashMap<&String, &TaskState> = before.iter().map(|state| (&state.key, state)).collect();
    let retitled: Vec<&Task> = before
        .iter()
        .filter(|state| (state.accepted || state.redo) && !state.task.done && !kept.contains(&state.key))
        .map(|state| &state.task)
        .collect();
    for (key, task) in keys.iter().zip(&mut plan.tasks) {
        // No worker could take a cancelled task's work off the branch, so that task stays finished.
        if task.left_out == Some(LeftOut::Cancelled) {
            continue;
        }
        task.is_changed = match known.get(key) {
            Some(old) => {
                (old.accepted || has_unjudged_work(run, old))
                    && old.task.body != task.body
                    && Wording::of(&old.task, plan.rule).differs_from(&Wording::of(task, plan.rule))
            }
            // A new title makes a new task. The driver's tick for the old title must not make that task done.
            None => task.done && retitled.iter().any(|old| old.id == task.id || shares_most_words(old, task)),
        };
    }
    plan
}

/// Whether a worker has answered for the task, and the start ended before the gate judged that work.
fn has_unjudged_work(run: &Run, task: &TaskState) -> bool {
    let mut attempts = run.open_attempts().filter(|attempt| attempt.subject.keys().contains(&task.key));
    attempts.any(|attempt| {
        run.history(&attempt.key()).last().is_some_and(|(_, end)| end.ending == Ending::Answered)
    })
}

/// Whether the new title has at least half of the old title's words.
fn shares_most_words(old: &Task, new: &Task) -> bool {
    let words =
        |task: &Task| -> HashSet<String> { task.title.split_whitespace().map(str::to_lowercase).collect() };
    let old_words = words(old);
    old_words.intersection(&words(new)).count() * 2 >= old_words.len()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::read_plan;

    /// The ids of the tasks to do again, when all the open ones of `before` were finished.
    fn changed(before: &str, after: &str) -> String {
        let before = read_plan(before, "plan").unwrap();
        let finished = |(key, task): (String, &Task)| TaskState {
            key,
            task: task.clone(),
            accepted: !task.done,
            redo: false,
        };
        let tasks = before.keys().into_iter().zip(&before.tasks).map(finished).collect();
        let plan = mark_changed_tasks(read_plan(after, "plan").unwrap(), &Run { tasks, ..Run::default() });
        let ids: Vec<&str> = plan.tasks.iter().filter(|task| task.is_changed).map(|task| &*task.id).collect();
        ids.join(" ")
    }

    #[test]
    fn any_change_of_what_is_asked_counts() {
        for (before, after) in [
            ("## Task 1: A\nIn dollars.", "## Task 1: A\nIn euros."),
            ("## Task 1: A\nSort a before b.", "## Task 1: A\nSort b before a."),
            ("## Task 1: A\n```\nx < 1\n```", "## Task 1: A\n```\nx > 1\n```"),
            ("## Task 1: A\n### In dollars", "## Task 1: A\n### In euros"),
            ("## Task 1: A\n- [ ] a", "## Task 1: A\n- [x] a\n- [x] b"),
            ("## Task 1: A\n- [ ] a\n- [ ] b", "## Task 1: A\n- [x] a\n- [x] ~~b~~"),
            ("## Task 1: A\n## More\na\n## Task 2: B", "## Task 1: A\n## More\nb\n## Task 2: B"),
            ("- [ ] Export\n- [ ] Import", "- [x] Export in euros\n- [x] Import"),
            ("# A\nIn dollars.", "# A\nIn euros."),
            (
                r#"[{"title": "A", "description": "a"}]"#,
                r#"[{"title": "A", "description": "b", "passes": true}]"#,
            ),
        ] {
            assert_eq!(changed(before, after), "1", "{after}");
        }
    }

    #[test]
    fn ticks_spacing_and_other_tasks_do_not_count() {
        for (before, after) in [
            ("## Task 1: A\n- [ ] a b", "## Task 1: A ✅\n\n* [X]  a\n  b\n\n---\n"),
            ("## Task 1: A\na", "## Task 1: New\n## Task 2: A\na\n\nStatus: done"),
            ("### Task 1: A\na", "### Task 1: A\na\n## Phase 2\nWhy.\n### Task 2: B"),
            ("## Task 1: A\na\n## Notes\nb", "## Task 1: A\na\n## Notes\nb\n## Task 2: B"),
            ("- [ ] A\n- [ ] B", "- [x] A\n- [x] B\n- [x] C"),
            ("- [x] A\n  a\n- [ ] B", "- [x] A\n  b\n- [ ] B"),
            ("## Task 1: A\na", "## Task 1: A (cancelled)\nWe do without."),
            (r#"[{"title": "A", "passes": false}]"#, "[ {\"title\": \"A\",\n \"passes\": true} ]"),
        ] {
            assert_eq!(changed(before, after), "", "{after}");
        }
    }
}
