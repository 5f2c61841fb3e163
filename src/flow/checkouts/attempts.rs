//! Keeps the files of an attempt safe, whether the attempt was rejected or interrupted.

use anyhow::Result;

use crate::flow::context::RunContext;
use crate::git::Checkout;
use crate::model::{Attempt, CommitId, Event, Subject, TreeId, Verdict};

/// Saves the files that an unfinished call left in `checkout`, so that the next start can continue from them.
/// Abandons the attempt if it has neither changed anything nor answered.
pub async fn save_unfinished(ctx: &RunContext, attempt: &Attempt, checkout: &Checkout) -> Result<()> {
    let tree = checkout.snapshot().await?;
    let tip = checkout.tip(&ctx.repo).await?.unwrap_or(attempt.head.clone());
    let has_answered = ctx.run().history(&attempt.key()).iter().any(|(_, end)| end.answer.is_some());
    if is_unchanged(ctx, attempt, &tree, &tip).await? && !has_answered {
        return abandon(ctx, attempt);
    }
    keep_attempt(ctx, attempt, &tree, &tip).await?;
    ctx.record(Event::AttemptKept { attempt: attempt.n, tree })
}

/// Commits `tree` on top of `parent` under a backup ref, unless the tree holds no work or has its ref already.
pub async fn keep_attempt(
    ctx: &RunContext,
    attempt: &Attempt,
    tree: &TreeId,
    parent: &CommitId,
) -> Result<()> {
    let backup = ctx.run().backup_ref(&attempt.key(), tree);
    if is_unchanged(ctx, attempt, tree, parent).await? || ctx.repo.resolve(&backup).await?.is_some() {
        return Ok(());
    }
    let message = format!("Attempt {} of {}", attempt.n, ctx.run().name);
    ctx.repo.keep(&backup, tree, parent, &message).await
}

/// Whether `tip` and `tree` are still the commit and the files that the attempt builds on.
async fn is_unchanged(ctx: &RunContext, attempt: &Attempt, tree: &TreeId, tip: &CommitId) -> Result<bool> {
    Ok(*tip == attempt.head && *tree == ctx.repo.tree(tip).await?)
}

/// Closes the attempt without judging it.
pub fn abandon(ctx: &RunContext, attempt: &Attempt) -> Result<()> {
    ctx.record(Event::AttemptJudged { attempt: attempt.n, verdict: Verdict::Abandoned })
}

/// Returns the tree that the attempt's change is compared with: the head's, or for a conflict git's own merge.
pub async fn tree_before(ctx: &RunContext, attempt: &Attempt) -> Result<TreeId> {
    match &attempt.subject {
        Subject::Conflict { tree, .. } => Ok(tree.clone()),
        _ => ctx.repo.tree(&attempt.head).await,
    }
}

/// Moves what an agent has stashed on `branch` to the run's own refs, because all checkouts share the user's stash.
/// `since` is a Unix time in seconds.
pub async fn unstash(ctx: &RunContext, branch: &str, since: i64) -> Result<()> {
    ctx.repo.unstash(branch, since, &format!("refs/autopilot/{}", ctx.run().name)).await
}
