//! Asks the forge and git what has become of the blocker that a stacked run is built on.

use anyhow::Result;

use crate::forge::Forge;
use crate::git::{Remote, Repo};
use crate::model::follow::PrEnd;
use crate::model::stack::{Link, PrOutline, Stack, WorkState};
use crate::model::{Action, CommitId, Problem, Run};
use crate::store::Store;

/// Returns the blocker's pull request. If that was merged into its own blocker's branch, the pull request of that
/// blocker follows, and so on.
pub async fn links_below(repo: &Repo, forge: &dyn Forge, stack: &Stack) -> Result<Vec<Link>> {
    let mut links = Vec::new();
    let mut below = stack.clone();
    // Each run below has one of the branches, so this many steps reach the bottom.
    for _ in &stack.branches {
        let blocker = Store::of(repo, &below.blocker).read()?;
        let pr = if below.is_dropped { None } else { Some(outline(forge, &below, blocker.as_ref()).await?) };
        links.push(Link { run: below.blocker.clone(), branch: below.branch().into(), pr: pr.clone() });
        match (blocker.and_then(|blocker| blocker.stack), pr) {
            (Some(further), Some(pr)) if further.has_taken(&pr) => below = further,
            _ => break,
        }
    }
    Ok(links)
}

/// Returns what has become of the blocker's work.
pub async fn blocker_state(repo: &Repo, forge: &dyn Forge, stack: &Stack) -> Result<WorkState> {
    Ok(WorkState::of(&links_below(repo, forge, stack).await?))
}

/// Fetches `target`, the branch that a stacked run belongs on. The error is transient if that branch does not agree
/// with what the forge said of the `blocker`, since one of the two is then out of date.
pub async fn target_tip(repo: &Repo, remote: &Remote, blocker: &WorkState, target: &str) -> Result<CommitId> {
    let out_of_date =
        |message: String| Problem::failed(message).hint("run the same command again").transient();
    let Some(tip) = repo.fetch_branch_if_present(remote, target).await? else {
        return Err(out_of_date(format!("{} no longer has the branch {target}", remote.name)).into());
    };
    if let WorkState::Merged { base, commit: Some(commit), .. } = blocker
        && base == target
        && !(repo.has_commit(commit).await? && repo.is_ancestor(commit, &tip).await?)
    {
        return Err(out_of_date(format!("its blocker is merged, but {target} does not show that yet")).into());
    }
    Ok(tip)
}

/// Returns the outline of the blocker's latest pull request. `blocker` is the blocker's run, if its ledger exists.
async fn outline(forge: &dyn Forge, stack: &Stack, blocker: Option<&Run>) -> Result<PrOutline> {
    if let Some(blocker) = blocker
        && let Some(delivery) = &blocker.delivery
        && delivery.action == Action::Merge
    {
        let end = Some(PrEnd::Merged { commit: Some(delivery.commit.clone()) });
        return Ok(PrOutline { base: blocker.base.branch.clone(), end, ended_at: None });
    }
    let latest = blocker.and_then(|blocker| blocker.pull_request_number().ok());
    forge.outline(latest.unwrap_or(stack.pull_request)).await
}
