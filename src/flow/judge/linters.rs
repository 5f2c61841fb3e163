//! The stage of the gate in which an attempt may add no diagnostic of a linter, a type checker or a format check.

use super::halt::Halt;
use super::test_ratchet::work_remains_after;
use crate::flow::checks;
use crate::flow::context::RunContext;
use crate::gate::flags::TestChanges;
use crate::gate::lint::{self, Leeway};
use crate::model::{Attempt, CommitId, Subject};

/// Holds `candidate`, which the worktree holds, to the lint commands.
pub async fn judge_lint(
    ctx: &RunContext,
    attempt: &Attempt,
    candidate: &CommitId,
    test_changes: &TestChanges,
) -> Result<(), Halt> {
    // What the head has already is not this attempt's doing. The final gate compares with the base alone.
    let mut earlier = vec![ctx.run().base_in_worktree().clone(), attempt.head.clone()];
    earlier.dedup();
    let work_remains = work_remains_after(&ctx.run(), &attempt.subject);
    let leeway = Leeway {
        adds_tests_first: work_remains && test_changes.only_adds_tests(),
        has_pending_tests: work_remains && ctx.run().has_failing_new_tests,
        may_stay_broken: matches!(attempt.subject, Subject::Cycle { .. }),
    };
    let mut compared = checks::lint_change(ctx, &earlier, candidate).await?;
    for (comparison, _) in &mut compared {
        comparison.allow(leeway);
    }
    match lint::rejection(&compared) {
        Some(rejection) => Err(rejection.into()),
        None => Ok(()),
    }
}
