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
    for accepted in ctx.run().attempts.iter().filter_map(Attempt::accepted) {
        flagged.extend_from_slice(&accepted.shortcuts);
    }
    let mut whole = WholeChange::default();
    if !flagged.is_empty() {
        let reported = ctx.run().output_of_rejections();
        whole.shortcuts = shortcuts::between(&ctx.repo, &base, candidate, &reported).await?;
        // The receipt says that a reviewer let these pass, which is not true of what a person committed.
        whole.shortcuts.retain(|shortcut| flagged.iter().any(|earlier| shortcut.continues(earlier)));
    }
    // git's count is quick, and is never the smaller one.
    let counted = ctx.repo.diff_stat(&base, candidate).await?;
    if counted.files.iter().map(|file| file.added + file.removed).sum::<u64>() > LINES_PER_TASK as u64 {
        whole.lines = Some(size::lines_to_read(&ctx.repo, &base, candidate).await?);
    }
    Ok(whole)
}
