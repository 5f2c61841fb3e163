//! Measures the run's whole change at a commit that is about to be accepted, for the receipt.

use anyhow::Result;

use super::test_ratchet::base_of;
use crate::flow::context::RunContext;
use crate::gate::flags::shortcuts;
use crate::gate::size;
use crate::model::{Attempt, CommitId, LINES_PER_TASK, Shortcut, WholeChange};

/// Returns what the receipt says of the change from the run's base to `candidate`. `added` are the shortcuts that the
/// attempt itself was flagged for.
pub async fn measure(
    ctx: &RunContext,
    attempt: &Attempt,
    candidate: &CommitId,
    added: &[Shortcut],
) -> Result<WholeChange> {
    let base = base_of(&ctx.run(), &attempt.subject);
    let mut flagged = added.to_vec();
    for accepted in ctx.run().acceptances() {
        flagged.extend_from_slice(&accepted.shortcuts);
    }
    let mut whole = WholeChange::default();
    if !flagged.is_empty() {
        let reported = ctx.run().output_of_rejections();
        let checks = ctx.run().finding_checks();
        whole.shortcuts = shortcuts::between(&ctx.repo, &base, candidate, &reported, &checks).await?;
        // The receipt says that a reviewer let these pass, which is not true of what a person committed.
        whole.shortcuts.retain(|shortcut| flagged.iter().any(|earlier| shortcut.continues(earlier)));
    }
    whole.lines = lines_if_many(ctx, &base, candidate).await?;
    Ok(whole)
}

/// Returns how many lines a person would have to read, unless the change is plainly small.
pub(super) async fn lines_if_many(
    ctx: &RunContext,
    base: &CommitId,
    commit: &CommitId,
) -> Result<Option<usize>> {
    // git's count is quick, and is never the smaller one.
    let counted = ctx.repo.diff_stat(base, commit).await?;
    if counted.files.iter().map(|file| file.added + file.removed).sum::<u64>() <= LINES_PER_TASK as u64 {
        return Ok(None);
    }
    Ok(Some(size::lines_to_read(&ctx.repo, base, commit).await?))
}
