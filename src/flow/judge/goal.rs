//! The last stage of the gate in a goal: the guard has to pass, and a cycle has to improve the result.

use anyhow::Result;

use super::halt::Halt;
use crate::flow::checks;
use crate::flow::context::{OnReset, RunContext};
use crate::gate::change::is_test_path;
use crate::gate::flags::Survey;
use crate::model::{Attempt, Event, Purpose, Rejection, Subject};

/// The worktree holds `candidate`. Every attempt of a goal has to keep the guard; a cycle has to gain too.
pub async fn judge_progress(
    ctx: &RunContext,
    attempt: &Attempt,
    candidate: &str,
    survey: &Survey,
) -> Result<(), Halt> {
    if ctx.run().goal_move().is_none() {
        return Ok(());
    }
    let (goal, is_cycle) = (checks::goal(&ctx.run())?.0, matches!(attempt.subject, Subject::Cycle { .. }));
    if is_cycle && goal.awaits_tests() && !survey.only_adds_tests() {
        return Err(Rejection::new("this cycle is to add acceptance tests, and nothing else", "").into());
    }
    checks::guard(ctx, candidate).await?.map_or(Ok(()), Err)?;
    if !is_cycle {
        return Ok(());
    }
    // What the tests left behind is not to be measured.
    ctx.worktree.reset(&ctx.recorder, candidate, &ctx.repo.tree(candidate).await?, OnReset::Discard).await?;
    let reading = checks::take_reading(ctx, ctx.worktree.checkout()?, candidate, Purpose::Criterion).await?;
    let changed = ctx
        .repo
        .changes(&attempt.head, candidate)
        .await?
        .into_iter()
        .filter_map(|entry| Some(entry.new?.path));
    let tests = changed.filter(|path| goal.awaits_tests() && is_test_path(path)).collect();
    ctx.record(Event::AttemptMeasured { reading: reading.clone(), tests })?;
    goal.weigh(&reading).map(drop).map_err(|why| Rejection::new(why, reading.output).into())
}
