//! Folds a goal's events into its run.

use super::{Archetype, Goal, GoalSpec, Reading};
use crate::model::{Phase, Plan, Run, Subject, Task, text};

const DOCUMENTING: &str = "Write the documentation that this asks for, and change no behaviour. Put it where the \
    project keeps such things. Check each claim against the code, run each example, and correct what you find \
    outdated. No new test is expected.";

impl Run {
    pub(in crate::model) fn with_goal(&mut self, change: impl FnOnce(&mut Goal)) {
        if let Some(goal) = &mut self.goal {
            change(goal);
        }
    }

    /// Applies `change` to the goal, and then updates its specification and the run's plan. If the goal has
    /// to be proved anew, the run goes back to its loop.
    pub(in crate::model) fn change_goal_terms(&mut self, change: impl FnOnce(&mut Goal)) {
        self.with_goal(change);
        let Some(goal) = &mut self.goal else { return };
        let needs_proving = goal.update_spec();
        if let Some((text, plan)) = goal.spec.as_ref().map(|spec| plan(&goal.text, spec)) {
            self.set_plan(text, plan, None);
        }
        if needs_proving && self.phase > Phase::PlanApproved {
            self.rewind(Phase::PlanApproved);
        }
    }

    /// Applies a measurement from a fresh checkout. If the goal is not met there, the run goes back to its
    /// loop.
    pub(in crate::model) fn measured_afresh(&mut self, reading: Reading) {
        let Some(goal) = &mut self.goal else { return };
        let is_proved = goal.is_proved_by(&reading, goal.noise());
        goal.confirmed = if is_proved { Some(reading.commit.clone()) } else { None };
        goal.best = if reading.flaw.is_none() { Some(reading) } else { None };
        if !is_proved && self.phase > Phase::PlanApproved {
            self.rewind(Phase::PlanApproved);
        }
    }

    /// Records attempt number `n` in the goal's history, if that attempt was a cycle.
    pub(in crate::model) fn close_cycle(&mut self, n: usize) {
        let Some(attempt) = self.attempt(n).cloned() else { return };
        let Subject::Cycle { approach } = attempt.subject else { return };
        let idea = self.history(&attempt.key()).last().map(|(_, end)| {
            let note = end.answer.as_ref().and_then(|answer| answer["note"].as_str());
            note.filter(|note| !note.trim().is_empty()).unwrap_or(&end.said).to_owned()
        });
        self.with_goal(|goal| goal.close_cycle(&attempt, approach, &idea.unwrap_or_default()));
    }
}

/// Returns the plan that reviewers and fixers are given for a goal. It has a task only if the goal is to
/// write documentation.
fn plan(goal: &str, spec: &GoalSpec) -> (String, Plan) {
    let title = text::line(goal.lines().next().unwrap_or_default(), 200);
    let task = Task {
        id: "1".into(),
        title: title.clone(),
        body: format!("{goal}\n\n{DOCUMENTING}"),
        line: 1,
        ..Task::default()
    };
    let tasks = if spec.archetype == Archetype::Document { vec![task] } else { Vec::new() };
    let text =
        format!("# Goal\n\n{goal}\n\nArchetype: {}. Predicate: {}.\n", spec.archetype, spec.predicate());
    (text, Plan { title: Some(title), tasks, ..Plan::default() })
}
