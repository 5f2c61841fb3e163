//! Names a check by its command and its tree. Without the tree, a pass on the base and a failure on the
//! change would look like one command that contradicts itself.

use crate::model::{Check, Purpose, Run};

/// Returns the words that start the check's progress line. `run` must already hold the check.
pub fn subject(run: &Run, check: &Check) -> String {
    let own_tree = if run.open_attempt().is_some() { "the change" } else { "the branch" };
    let tree = match check.purpose {
        Purpose::Attempt | Purpose::Criterion | Purpose::Guard => own_tree.into(),
        Purpose::Again if repeats_local_merge(run, check) => "the local merge, once more".into(),
        Purpose::Again => format!("{own_tree}, once more"),
        Purpose::Merged => "the local merge".into(),
        Purpose::BaseAgain => match other_command_in_doubt(run, check) {
            Some(failed) => format!("the base, to compare with {}", command_name(run, failed)),
            None => "the base".into(),
        },
        Purpose::FinalGate => {
            let repeat = if repeats_final_gate(run, check) { ", once more" } else { "" };
            return format!("final gate, {}{repeat}", command_name(run, check));
        }
        Purpose::Lint => return format!("lint on {own_tree}"),
        Purpose::AcceptedAgain if run.source_branch().is_some() && run.attempts.is_empty() => {
            "the base, once more".into()
        }
        Purpose::AcceptedAgain => "the last accepted tree".into(),
        other => return other.to_string(),
    };
    format!("{} on {tree}", command_name(run, check))
}

/// Returns the final gate's failed check that `on_base` is run to explain, if that check has another command.
fn other_command_in_doubt<'a>(run: &'a Run, on_base: &Check) -> Option<&'a Check> {
    let last = run.checks.iter().rfind(|check| check.purpose != Purpose::BaseAgain)?;
    let is_other_failure =
        last.purpose == Purpose::FinalGate && !last.passed() && last.command != on_base.command;
    if is_other_failure { Some(last) } else { None }
}

fn repeats_final_gate(run: &Run, repeat: &Check) -> bool {
    run.checks_of(&repeat.command)
        .any(|check| check.id < repeat.id && check.tree == repeat.tree && check.purpose == Purpose::FinalGate)
}

fn repeats_local_merge(run: &Run, repeat: &Check) -> bool {
    let original = run
        .checks_of(&repeat.command)
        .rfind(|check| check.tree == repeat.tree && check.purpose != Purpose::Again);
    original.is_some_and(|check| check.purpose == Purpose::Merged)
}

fn command_name(run: &Run, check: &Check) -> String {
    let command = Some(&check.command);
    let attempted = run.open_attempt().map(|attempt| attempt.subject.keys()).unwrap_or_default();
    // Several tasks may name one command, so the criteria of the open attempt are searched first.
    let mut criteria = run.criteria_of(attempted).into_iter().chain(run.criteria());
    match criteria.find(|criterion| criterion.due().contains(&check.command)) {
        Some(criterion) if check.purpose == Purpose::Criterion => format!("criterion {}", criterion.id),
        _ if check.purpose == Purpose::Guard => "guard".into(),
        _ if run.commands.verify.as_ref() == command => "verify".into(),
        _ if run.commands.task_verify.as_ref() == command => "quick verify".into(),
        Some(criterion) => format!("criterion {}", criterion.id),
        None if run.commands.demo.as_ref() == command => "demo".into(),
        None if run.goal_guard() == command => "guard".into(),
        None => "check".into(),
    }
}
