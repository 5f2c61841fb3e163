//! Takes over a worktree that has a `state.json` and no ledger.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::base::expected_base_branch;
use super::identify::Target;
use super::request::StartRequest;
use crate::model::{Base, Event, ImportedRun, Phase, Plan, Problem, Source};
use crate::process::secrets;
use crate::source::read_plan;
use crate::store::views;

/// Returns the event that creates the run from its worktree's files. Returns `None` if there is no such worktree.
pub async fn import(request: &StartRequest) -> Result<Option<Event>> {
    let StartRequest { repo, target, .. } = request;
    let worktree = find_worktree(request).await?;
    let folder = views::folder(&worktree);
    let state_file = folder.join("state.json");
    if !state_file.exists() || !repo.has_checkout_at(&worktree) {
        return Ok(None);
    }
    let unusable = |why: &str| {
        Problem::failed(format!("{} {why}", state_file.display()))
            .hint("mend it, or start another run with --name")
    };
    let state = views::read_state(&worktree).ok_or_else(|| unusable("cannot be read"))?;
    if state.is_newer() {
        return Err(unusable("was written by a newer autopilot").hint("upgrade autopilot").into());
    }
    let stated_phase = state.phase().ok_or_else(|| unusable("names no known phase"))?;
    let branch = state.branch.clone().unwrap_or(target.branch.clone());
    let mut head = repo.branch_tip(&branch).await?.ok_or_else(|| unusable("names a branch that is gone"))?;
    // An agent may have committed in a call that was cut off. Those commits were never judged, so they are left out.
    if state.is_unsettled
        && let Some(accepted) = &state.head_sha
        && let Some(commit) = repo.commit(accepted.as_str()).await?
    {
        head = commit;
    }
    let mut base = last_fetched_base(request).await?;
    base.commit = repo
        .merge_base(&base.commit, &head)
        .await?
        .ok_or_else(|| unusable(&format!("names a branch that shares no history with {}", base.branch)))?;

    let plan = find_plan(target, &folder)?;
    let phase = match (&plan, &target.file) {
        // Without a plan the run has to plan again, whatever phase it had reached.
        (None, _) => stated_phase.min(Phase::ResearchDone),
        // A plan that the user wrote needs no approval.
        (Some(_), Some(_)) => stated_phase.max(Phase::PlanApproved),
        (Some(_), None) => stated_phase,
    };
    let is_ticket = matches!(target.source, Source::Ticket(_));
    let imported = ImportedRun {
        phase,
        head,
        cost_usd: state.total_cost_usd.unwrap_or(0.0).max(0.0),
        ticket: if is_ticket { views::read_ticket(&worktree) } else { None },
        research: views::read_text(&folder.join("research.md")),
        plan,
        file_sum: target.file.as_ref().map(|file| file.sum()),
        feedback: views::read_feedback(&worktree).unwrap_or_default(),
    };
    Ok(Some(Event::Created {
        name: target.name.clone(),
        source: target.source.clone(),
        worktree,
        branch,
        base,
        imported: Some(Box::new(imported)),
    }))
}

/// Returns where the run's worktree would be. The user's own worktree command may have put it anywhere.
async fn find_worktree(request: &StartRequest) -> Result<PathBuf> {
    let target = &request.target;
    if request.settings.worktree_cmd.is_some()
        && !target.worktree.exists()
        && let Some(elsewhere) = request.repo.worktree_of(&target.branch).await?
    {
        return Ok(elsewhere);
    }
    Ok(target.worktree.clone())
}

/// Returns the text of the run's plan, and the plan. The text is that of `plan.md` in `folder`, or else that of the
/// user's plan file.
fn find_plan(target: &Target, folder: &Path) -> Result<Option<(String, Plan)>> {
    let own_text = views::read_text(&folder.join("plan.md")).filter(|text| !text.trim().is_empty());
    let Some(text) = own_text.or(target.file.as_ref().map(|file| file.text.clone())) else { return Ok(None) };
    Ok(Some((secrets::mask(&text).into(), read_plan(&text, "the run's plan")?)))
}

/// Returns the base branch as it was last fetched, without asking the remote.
async fn last_fetched_base(request: &StartRequest) -> Result<Base> {
    let StartRequest { repo, remote, .. } = request;
    let branch = expected_base_branch(request).await?;
    let tracking = remote.as_ref().map(|remote| format!("refs/remotes/{}/{branch}", remote.name));
    for name in tracking.into_iter().chain([format!("refs/heads/{branch}")]) {
        if let Some(commit) = repo.commit(&name).await? {
            return Ok(Base { branch, commit });
        }
    }
    Err(Problem::usage("cannot tell which branch the run started from")
        .hint("set AUTOPILOT_BASE_BRANCH")
        .into())
}
