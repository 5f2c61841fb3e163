//! A checkout for trials that change its files, such as the new tests on the base's source and the mutants.

use anyhow::Result;

use super::prepare::{in_fresh_checkout, prepare_worktree};
use crate::config::Settings;
use crate::flow::context::{OnReset, RunContext};
use crate::git::Checkout;
use crate::model::{CommitId, TreeId};
use crate::setup::Prepared;

/// Whether checks can run in a second checkout while the worktree is still in use. A teardown command rules that out,
/// because tearing that checkout down would stop the services that both checkouts share.
pub fn can_use_second_checkout(settings: &Settings) -> bool {
    settings.fresh_checkout && settings.teardown_cmd.is_none()
}

/// Runs `work` in a checkout that is set up and holds `commit`, which is the run's head. `work` may change the files.
/// If no second checkout can be used, it gets the run's worktree, which is put back afterwards.
pub async fn in_scratch_checkout<T>(
    ctx: &RunContext,
    commit: &CommitId,
    work: impl AsyncFnOnce(&Checkout) -> Result<T>,
) -> Result<Prepared<T>> {
    if let Some((held, checkout)) = ctx.side_work.checkout.take()
        && held == *commit
    {
        put_tree(ctx, &checkout, commit, &ctx.repo.tree(commit).await?).await?;
        let value = work(&checkout).await?;
        ctx.side_work.checkout.replace(Some((held, checkout)));
        return Ok(Prepared::Ready(value));
    }
    if can_use_second_checkout(&ctx.settings()) {
        return in_fresh_checkout(ctx, commit, work).await;
    }
    prepare_worktree(ctx).await?;
    ctx.worktree.unsettle(&ctx.recorder)?;
    let result = work(ctx.worktree.checkout()?).await;
    ctx.worktree.settle(&ctx.recorder, OnReset::Discard).await?;
    Ok(Prepared::Ready(result?))
}

/// Gives a scratch checkout of `commit` the working files of `tree`. Ignored files stay.
pub async fn put_tree(ctx: &RunContext, checkout: &Checkout, commit: &CommitId, tree: &TreeId) -> Result<()> {
    if checkout.path == ctx.worktree.checkout()?.path {
        return ctx.worktree.reset(&ctx.recorder, commit, tree, OnReset::Discard).await;
    }
    checkout.reset(&ctx.repo, commit, tree, async |_| Ok(())).await
}
