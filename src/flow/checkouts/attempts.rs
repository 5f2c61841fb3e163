//! Keeps the files of an attempt safe, whether it was rejected or cut off.

use anyhow::Result;

use crate::flow::context::RunContext;
use crate::model::{Attempt, Event, Subject, Verdict};

/// What the attempt's change is measured against: the head, or git's own merge.
pub async fn tree_before(ctx: &RunContext, attempt: &Attempt) -> Result<String> {
    match &attempt.subject {
        Subject::Conflict { tree, .. } => Ok(tree.clone()),
        _ => ctx.repo.tree(&attempt.head).await,
    }
}

pub async fn keep_attempt(ctx: &RunContext, attempt: &Attempt, tree: &str, parent: &str) -> Result<()> {
    let name = ctx.run().backup_ref(&attempt.key(), tree);
    let is_empty = parent == attempt.head && tree == ctx.repo.tree(parent).await?;
    if is_empty || ctx.repo.resolve(&name).await?.is_some() {
        return Ok(());
    }
    ctx.repo.keep(&name, tree, parent, &format!("Attempt {} of {}", attempt.n, ctx.run().name)).await
}

pub fn abandon(ctx: &RunContext, attempt: &Attempt) -> Result<()> {
    ctx.record(Event::AttemptJudged { attempt: attempt.n, verdict: Verdict::Abandoned })
}

/// Records the files that an unfinished call left in `checkout`, or gives the attempt up if there are none.
pub async fn shelve(ctx: &RunContext, attempt: &Attempt, checkout: &crate::git::Checkout) -> Result<()> {
    let tree = checkout.snapshot().await?;
    let tip = checkout.tip(&ctx.repo).await?.unwrap_or(attempt.head.clone());
    let has_answered = ctx.run().history(&attempt.key()).iter().any(|(_, end)| end.answer.is_some());
    if tip == attempt.head && tree == ctx.repo.tree(&tip).await? && !has_answered {
        return abandon(ctx, attempt);
    }
    keep_attempt(ctx, attempt, &tree, &tip).await?;
    ctx.record(Event::AttemptKept { attempt: attempt.n, tree })
}

/// Takes what an agent stashed since `since` off the stash, which is the user's too.
pub async fn unstash(ctx: &RunContext, branch: &str, since: i64) -> Result<()> {
    ctx.repo.unstash(branch, since, &format!("refs/autopilot/{}", ctx.run().name)).await
}
