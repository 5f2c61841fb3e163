//! How a start ends when nothing has failed.

use std::ops::ControlFlow;

use crate::model::{Outcome, Run, Step, Stop};

/// How a run ends that has no step left.
pub fn conclusion(run: &Run) -> Stop {
    let delivery = run.delivery.as_ref();
    let outcome = delivery.map_or(Outcome::NotDelivered, |delivery| delivery.outcome());
    Stop { outcome, reason: delivery.and_then(|delivery| delivery.note.clone()), hint: None }
}

pub fn stopped_after(run: &Run, last: Step) -> Stop {
    match last {
        Step::Plan if run.idea().is_some() && run.has_waiting_draft() => waiting(
            "the draft awaits your answer".into(),
            "accept it, edit it, or have it redrafted with `autopilot plan --change TEXT`",
        ),
        Step::PlanCheckpoint if run.idea().is_some() => waiting("the plan is accepted".into(), "start it"),
        _ => waiting(format!("stopped after {last}, as asked"), "run it again without --until"),
    }
}

/// How a start ends that was asked to take only `step`.
pub fn after_single_step(run: &Run, step: Step, taken: ControlFlow<()>) -> Stop {
    match run.next() {
        None => conclusion(run),
        Some(_) if taken.is_break() => stopped_at(step),
        Some(next) => waiting(format!("{step} is done"), &format!("go on with `autopilot step {next}`")),
    }
}

pub fn stopped_at(checkpoint: Step) -> Stop {
    waiting(format!("stopped at {checkpoint}"), "run the same command again")
}

fn waiting(reason: String, hint: &str) -> Stop {
    Stop { outcome: Outcome::Waiting, reason: Some(reason), hint: Some(hint.into()) }
}
