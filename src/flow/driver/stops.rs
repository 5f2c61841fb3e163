//! Decides what to tell the user when a start ends and nothing has failed.

use std::ops::ControlFlow;

use crate::model::{Outcome, Run, Step, Stop};

/// The stop of a run that has no step left.
pub fn conclusion(run: &Run) -> Stop {
    match &run.delivery {
        Some(delivery) => Stop { outcome: delivery.outcome(), reason: delivery.note.clone(), hint: None },
        None => Stop { outcome: Outcome::NotDelivered, reason: None, hint: None },
    }
}

/// The stop of a start that was asked to go no further than `last`.
pub fn stopped_after(run: &Run, last: Step) -> Stop {
    let is_idea = run.idea().is_some();
    match last {
        Step::Plan if is_idea && run.has_waiting_draft() => waiting(
            "the draft awaits your answer",
            "accept it, edit it, or have it redrafted with `autopilot plan --change TEXT`",
        ),
        Step::PlanCheckpoint if is_idea => waiting("the plan is accepted", "start it"),
        _ => waiting(
            &format!("stopped after the {} step, as asked", last.title()),
            "run it again without --until",
        ),
    }
}

/// The stop of a start that was asked to take only `step`.
pub fn after_single_step(run: &Run, step: Step, taken: ControlFlow<()>) -> Stop {
    match run.next() {
        None => conclusion(run),
        Some(_) if taken.is_break() => stopped_at(step),
        Some(next) => waiting(
            &format!("the {} step is done", step.title()),
            &format!("go on with `autopilot step {next}`"),
        ),
    }
}

/// The stop of a start in which a checkpoint got the answer `stop`, or none in time.
pub fn stopped_at(checkpoint: Step) -> Stop {
    waiting(&format!("stopped at the checkpoint \"{}\"", checkpoint.title()), "run the same command again")
}

fn waiting(reason: &str, hint: &str) -> Stop {
    Stop { outcome: Outcome::Waiting, reason: Some(reason.into()), hint: Some(hint.into()) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Action, CommitId, Delivery, Phase, Source};

    fn finished(action: Action, note: Option<&str>) -> Run {
        let delivery =
            Delivery { action, commit: CommitId::fake("abc"), url: None, note: note.map(String::from) };
        Run { phase: Phase::Merged, delivery: Some(delivery), ..Run::default() }
    }

    #[test]
    fn a_finished_run_ends_as_it_was_delivered() {
        for (run, outcome, reason) in [
            (finished(Action::Pr, None), Outcome::Delivered, None),
            (finished(Action::Hold, Some("no remote")), Outcome::Held, Some("no remote")),
            (Run { phase: Phase::Merged, ..Run::default() }, Outcome::NotDelivered, None),
        ] {
            assert_eq!(conclusion(&run), Stop { outcome, reason: reason.map(String::from), hint: None });
        }
    }

    #[test]
    fn a_start_that_went_as_far_as_asked_says_how_to_go_on() {
        let idea = Run { source: Some(Source::Idea { text: "a shop".into() }), ..Run::default() };
        let other = Run::default();
        let without_until = "run it again without --until";
        for (run, last, reason, hint) in [
            (&other, Step::Deliver, "stopped after the Deliver step, as asked", without_until),
            (&other, Step::PlanCheckpoint, "stopped after the Approve plan step, as asked", without_until),
            (&idea, Step::PlanCheckpoint, "the plan is accepted", "start it"),
            // This idea has no draft yet.
            (&idea, Step::Plan, "stopped after the Plan step, as asked", without_until),
        ] {
            assert_eq!(stopped_after(run, last), waiting(reason, hint));
        }
    }

    #[test]
    fn a_single_step_names_the_next_one_in_a_command() {
        let implemented = Run { phase: Phase::ImplementDone, ..Run::default() };
        let reviewed = Run { phase: Phase::VisualVerifyDone, ..Run::default() };
        let delivered = finished(Action::Pr, None);
        let go_on = waiting("the Implement step is done", "go on with `autopilot step 05-review-cycles`");
        let stopped = waiting("stopped at the checkpoint \"Approve delivery\"", "run the same command again");
        for (run, step, taken, stop) in [
            (&implemented, Step::Implement, ControlFlow::Continue(()), go_on),
            (&reviewed, Step::ReviewCheckpoint, ControlFlow::Break(()), stopped),
            (&delivered, Step::Deliver, ControlFlow::Continue(()), conclusion(&delivered)),
        ] {
            assert_eq!(after_single_step(run, step, taken), stop);
        }
    }
}
