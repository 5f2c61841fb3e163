//! Chooses the run that `plan`, `plan accept` or `start` means when the command names no run.

use anyhow::Result;

use crate::git::Repo;
use crate::model::{Phase, Problem, Run};
use crate::store::Store;

/// Returns the named run, or else the most fitting run, if its draft waits to be accepted.
pub fn waiting(repo: &Repo, name: Option<&str>) -> Result<Run> {
    let found = match name {
        Some(name) => Some(Store::find(repo, Some(name))?.1),
        None => choose(repo, Run::has_waiting_draft),
    };
    match found {
        Some(run) if run.has_waiting_draft() => Ok(run),
        _ => Err(Problem::usage("no draft is waiting to be accepted")
            .hint("draft a plan with `autopilot plan \"<idea>\"`, or run an accepted plan with `autopilot start`")
            .into()),
    }
}

/// Returns the name of the run that `start` means when it is given no input and no name.
pub fn run_to_start(repo: &Repo) -> Result<String, Problem> {
    match choose(repo, can_start).or_else(|| choose(repo, Run::has_waiting_draft)) {
        Some(run) if run.idea().is_some() && run.has_waiting_draft() => {
            Err(Problem::usage(format!("the draft for {} is not accepted yet", run.name))
                .hint("read it with `autopilot plan`, and then run `autopilot plan accept`"))
        }
        Some(run) => Ok(run.name),
        None => Err(Problem::usage("there is nothing to start").hint(
            "give a plan file or a ticket, name a run with --name, or draft a plan with `autopilot plan \"<idea>\"`",
        )),
    }
}

fn can_start(run: &Run) -> bool {
    let needs_acceptance = run.idea().is_some() && run.phase < Phase::PlanApproved;
    !needs_acceptance && run.next().is_some()
}

/// Returns the current run if it `fits`, or else the latest run from an idea that fits. If no run fits, it returns
/// the current run all the same. The current run is that of the current worktree, or the repository's only run.
fn choose(repo: &Repo, fits: fn(&Run) -> bool) -> Option<Run> {
    let current = Store::find(repo, None).ok().map(|(_, run)| run);
    if current.as_ref().is_some_and(fits) {
        return current;
    }
    let all = Store::all(repo).into_iter().filter_map(|store| store.read().ok().flatten());
    let latest = all.filter(|run| run.idea().is_some() && fits(run)).max_by_key(|run| run.updated_at);
    latest.or(current)
}
