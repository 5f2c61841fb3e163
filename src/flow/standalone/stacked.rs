//! The part of a look at a pull request that concerns a stack.

use anyhow::Result;

use crate::flow::checkouts::stack;
use crate::flow::context::remotes::remote_of;
use crate::forge::Forge;
use crate::git::Repo;
use crate::model::follow::{Next, PrEnd, PrSnapshot, Reaction, Wait};
use crate::model::stack::{Link, WorkState};
use crate::model::{CommitId, Phase, Run};

/// What a run's stack means for its pull request now.
pub enum StackVerdict {
    /// The run is not stacked, or its stack no longer matters.
    Free,
    /// The pull request is followed as usual, but is not merged, for this reason.
    Held(String),
    /// This comes before anything else.
    First(Next),
}

/// Looks at the blocker of the run, whose own pull request is in the state `seen`.
pub async fn judge(repo: &Repo, forge: &dyn Forge, run: &Run, seen: &PrSnapshot) -> Result<StackVerdict> {
    let Some(own) = &run.stack else { return Ok(StackVerdict::Free) };
    let aims_at = seen.base.as_deref().unwrap_or(&run.base.branch);
    match seen.end {
        None => {}
        Some(PrEnd::Merged { .. }) if own.has_branch(aims_at) => {
            let pr = Some(forge.outline(run.pull_request_number()?).await?);
            let mut links = vec![Link { run: run.name.clone(), branch: run.branch.clone(), pr }];
            links.extend(stack::links_below(repo, forge, own).await?);
            return Ok(StackVerdict::First(WorkState::of(&links).after_merge_into_blocker()));
        }
        Some(_) => return Ok(StackVerdict::Free),
    }
    let blocker = stack::blocker_state(repo, forge, own).await?;
    let Some(why) = own.hold(&blocker, [aims_at, &run.base.branch]) else { return Ok(StackVerdict::Free) };
    if let Some(target) = own.target(&blocker, aims_at)
        && let Some(remote) = remote_of(repo, run).await?
    {
        let tip = stack::target_tip(repo, &remote, &blocker, &target).await?;
        if let Some(reaction) = run.stack_round(aims_at, &target, &tip) {
            return Ok(StackVerdict::First(Next::React(reaction)));
        }
    }
    Ok(StackVerdict::Held(why))
}

/// Whether the run's pull request was closed only because its blocker was merged, and the blocker's branch deleted.
pub async fn was_closed_with_its_base(repo: &Repo, forge: &dyn Forge, run: &Run) -> Result<bool> {
    let Some(own) = &run.stack else { return Ok(false) };
    let Some(remote) = remote_of(repo, run).await? else { return Ok(false) };
    let pr = forge.outline(run.pull_request_number()?).await?;
    if !own.has_branch(&pr.base)
        || !stack::blocker_state(repo, forge, own).await?.was_merged_before_close_of(&pr)
    {
        return Ok(false);
    }
    Ok(!repo.list_remote(&remote, &[&pr.base]).await?.tips.contains_key(&pr.base))
}

/// Turns a wait into a round that merges the base in, if the run's branch lacks one of the base's commits `needed`.
/// A stacked run gets those commits through its blocker instead.
pub async fn take_in_needed(repo: &Repo, run: &Run, next: Next, needed: &[CommitId]) -> Result<Next> {
    if !matches!(next, Next::Wait(_)) || run.phase != Phase::Merged || run.current_stack().is_some() {
        return Ok(next);
    }
    // A push would take the pull request out of a merge queue, and its merge brings the work together anyway.
    if matches!(next, Next::Wait(Wait::Queued { .. })) {
        return Ok(next);
    }
    for commit in needed {
        let key = format!("needed:{commit}");
        if !run.following.handled.contains(&key) && !repo.is_ancestor(commit, &run.head).await? {
            return Ok(Next::React(Reaction::for_stack(key)));
        }
    }
    Ok(next)
}
