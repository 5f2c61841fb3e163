//! Names a check by its command and its tree, so that two results that disagree are not taken for one.

use crate::model::{Check, Purpose, Run};

/// What the check's line starts with. `run` has just taken the check in.
pub fn subject(run: &Run, check: &Check) -> String {
    let own_tree = if run.open_attempt().is_some() { "the change" } else { "the branch" };
    let is_local_merge = |other: &Check| other.purpose == Purpose::Merged;
    let first_run = run
        .checks_of(&check.command)
        .rfind(|other| other.tree == check.tree && other.purpose != Purpose::Again);
    let tree = match check.purpose {
        Purpose::Attempt | Purpose::Criterion | Purpose::Guard => own_tree.into(),
        Purpose::Again if first_run.is_some_and(is_local_merge) => "the local merge, once more".into(),
        Purpose::Again => format!("{own_tree}, once more"),
        Purpose::Merged => "the local merge".into(),
        Purpose::BaseAgain => "the base".into(),
        Purpose::AcceptedAgain => "the last accepted tree".into(),
        other => return other.to_string(),
    };
    format!("{} on {tree}", command_name(run, check))
}

fn command_name(run: &Run, check: &Check) -> String {
    let command = Some(&check.command);
    let attempted = run.open_attempt().map(|attempt| attempt.subject.keys()).unwrap_or_default();
    // Several tasks may name one command, and then the attempt's own is meant.
    let mut criteria = run.criteria_of(attempted).into_iter().chain(run.criteria());
    match criteria.find(|criterion| criterion.due().contains(&check.command)) {
        Some(criterion) if check.purpose == Purpose::Criterion => format!("criterion {}", criterion.id),
        _ if check.purpose == Purpose::Guard => "guard".into(),
        _ if run.commands.verify.as_ref() == command => "verify".into(),
        _ if run.commands.task_verify.as_ref() == command => "quick verify".into(),
        Some(criterion) => format!("criterion {}", criterion.id),
        None => "check".into(),
    }
}
