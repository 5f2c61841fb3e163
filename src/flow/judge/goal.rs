//! The last stage of the gate in a goal: the guard has to pass, and a cycle has to improve the result.

use anyhow::Result;

use super::halt::Halt;
use crate::flow::checks;
use crate::flow::context::{OnReset, RunContext};
use crate::gate::change::is_test_path;
use crate::gate::flags::TestChanges;
use crate::model::{Attempt, CommitId, Event, Purpose, Rejection, Subject};

/// Every attempt of a goal has to keep the guard passing, and a cycle also has to improve the result. The worktree
/// holds `candidate`.
pub async fn judge_progress(
    ctx: &RunContext,
    attempt: &Attempt,
    candidate: &CommitId,
    test_changes: &TestChanges,
) -> Result<(), Halt> {
    if ctx.run().goal_move().is_none() {
        return Ok(());
    }
    let (goal, _) = checks::goal(&ctx.run())?;
    let is_cycle = matches!(attempt.subject, Subject::Cycle { .. });
    if is_cycle && goal.awaits_tests() && !test_changes.only_adds_tests() {
        return Err(Rejection::new("this cycle is to add acceptance tests, and nothing else", "").into());
    }
    if let Some(rejection) = checks::guard(ctx, candidate).await? {
        return Err(rejection.into());
    }
    if !is_cycle {
        return Ok(());
    }

    // Files that the tests left behind must not be measured.
    let tree = ctx.repo.tree(candidate).await?;
    ctx.worktree.reset(&ctx.recorder, candidate, &tree, OnReset::Discard).await?;
    let reading = checks::take_reading(ctx, ctx.worktree.checkout()?, candidate, Purpose::Criterion).await?;
    let mut tests = Vec::new();
    if goal.awaits_tests() {
        let changes = ctx.repo.changes(&attempt.head, candidate).await?;
        tests.extend(
            changes.into_iter().filter_map(|entry| Some(entry.new?.path)).filter(|path| is_test_path(path)),
        );
    }
    ctx.record(Event::AttemptMeasured { reading: reading.clone(), tests })?;
    if let Err(why) = goal.judge_progress(&reading) {
        return Err(Rejection::new(why, reading.output).into());
    }
    Ok(())
}
