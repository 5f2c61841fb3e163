//! Runs the commands among the acceptance criteria of an attempt's tasks.

use anyhow::Result;

use super::halt::Halt;
use crate::flow::checks::{self, Required};
use crate::flow::context::RunContext;
use crate::gate::ratchet::evidence::Requirement;
use crate::model::{Attempt, CommitId, Event, Kind, Purpose, Rejection, Subject, TreeId};

/// Rejects the attempt at the first criterion that fails. The worktree holds `commit`, whose tree is `tree`.
pub async fn check_task_criteria(
    ctx: &RunContext,
    attempt: &Attempt,
    commit: &CommitId,
    tree: &TreeId,
) -> Result<(), Halt> {
    let Subject::Tasks { keys } = &attempt.subject else { return Ok(()) };
    let site = ctx.repo.site(&ctx.run().worktree).await?;
    let commands = checks::newly_found(&ctx.run().criteria_of(keys), &site);
    // The commands are recorded before they run, so that the next attempt gains nothing by deleting a failing script.
    if !commands.is_empty() {
        ctx.record(Event::CommandsFound { commands })?;
    }
    let run = ctx.run();
    for criterion in &run.criteria_of(keys) {
        for command in criterion.due() {
            checks::screened(&run, criterion, command, Kind::Refused).map_err(anyhow::Error::from)?;
            let required = Required {
                label: &format!("criterion {}", criterion.id),
                command,
                purpose: Purpose::Criterion,
                tree,
                commit,
                base: &run.base.commit,
                users_checkout: None,
            };
            let requirement = requirement_for(ctx, command).await?;
            if let Some(rejection) = checks::require(ctx, required, requirement).await? {
                return Err(Rejection { waivable: vec![criterion.id.clone()], ..rejection }.into());
            }
        }
    }
    Ok(())
}

/// The verify command may keep the failures that the base has. A narrower command has to pass outright, since the
/// task may exist to mend that very test.
async fn requirement_for(ctx: &RunContext, command: &str) -> Result<Requirement> {
    if ctx.run().commands.verify.as_deref() != Some(command) {
        return Ok(Requirement::exit_zero());
    }
    let base = ctx.run().base.commit.clone();
    let baseline = checks::baseline(ctx, command, &base).await?;
    let may_fail = checks::threshold(&ctx.run(), &ctx.settings(), &baseline).may_fail;
    Ok(Requirement { by_exit_code: true, ..Requirement::no_new_failures(may_fail) })
}
