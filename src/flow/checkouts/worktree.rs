//! Tidies and rebuilds the run's worktree, and compares its branch with the base.

use anyhow::Result;

use super::attempts::{keep_attempt, shelve};
use super::slots;
use crate::flow::context::{OnReset, RunContext};

/// Leaves the worktree as a person would want to find it, and an unfinished attempt safe under a ref.
pub async fn tidy(ctx: &RunContext) -> Result<()> {
    let Some(checkout) = ctx.worktree.checkout().ok() else { return Ok(()) };
    slots::clear_slots(ctx).await?;
    let run = ctx.run();
    if !run.unsettled {
        return Ok(());
    }
    let Some(attempt) = run.open_attempt() else {
        let cut_off = "the start ended while the worktree differed from its branch";
        return ctx.worktree.settle(&ctx.recorder, OnReset::Backup(cut_off)).await;
    };
    if let Some(tree) = &attempt.snapshot {
        keep_attempt(ctx, attempt, tree, &attempt.head).await?;
        // The candidate commit has not passed, and so is not to be found on the branch.
        return ctx.worktree.reset(&ctx.recorder, &attempt.head, tree, OnReset::Discard).await;
    }
    shelve(ctx, attempt, checkout).await?;
    if ctx.run().open_attempt().is_none() {
        ctx.worktree.settle(&ctx.recorder, OnReset::Discard).await?;
    }
    Ok(())
}

pub async fn rebuild_worktree(ctx: &RunContext) -> Result<()> {
    let run = ctx.run();
    crate::report::terminal::note("the worktree is gone, and is rebuilt from its branch");
    // Half a checkout would otherwise pass for a person's deleting the other half.
    let marker = ctx.recorder.store().folder.join("rebuilding");
    crate::process::files::replace(&marker, "")?;
    ctx.repo.remove_worktree(&run.worktree).await?;
    ctx.repo.add_worktree(&run.worktree, Some(&run.branch), &run.head).await?;
    Ok(std::fs::remove_file(marker)?)
}

pub async fn base_tip(ctx: &RunContext) -> Result<String> {
    ctx.repo.tip(ctx.remote.as_ref(), &ctx.run().base.branch).await
}

/// Whether the branch differs in nothing from its base.
pub async fn is_empty(ctx: &RunContext) -> Result<bool> {
    let run = ctx.run();
    Ok(ctx.repo.tree(&run.head).await? == ctx.repo.tree(&run.base.commit).await?)
}
