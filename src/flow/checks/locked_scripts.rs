//! Finds the scripts that the checks run. A worker must not change what judges its work.

use std::collections::BTreeSet;

use anyhow::Result;

use super::goal_locks::{self, Locks};
use crate::flow::context::RunContext;
use crate::gate::scripts;
use crate::model::Run;

/// Returns what a worker may not change, and the scripts whose change is flagged because a check runs them.
///
/// Locked are the project's own shell scripts that the verify and demo commands run, and all that measures a goal.
pub async fn locked_scripts(ctx: &RunContext) -> Result<(Locks, Vec<String>)> {
    let run = ctx.run();
    let commands = [&run.commands.verify, &run.commands.task_verify, &run.commands.demo];
    let mut run_by_checks: Vec<String> =
        commands.into_iter().flatten().flat_map(|command| scripts::run_by(command)).collect();
    let mut locks = goal_locks::goal_locks(ctx).await?;
    for path in &run_by_checks {
        let Some(content) = ctx.repo.file(&run.base.commit, path).await? else { continue };
        if scripts::is_own_shell_script(path, &content) && !locks.paths.contains(path) {
            locks.paths.push(path.clone());
        }
    }
    run_by_checks.extend(checkers_of_criteria(ctx, &run).await?);
    run_by_checks.append(&mut locks.watched);
    Ok((locks, run_by_checks))
}

/// Returns the scripts with which the criteria check the work.
///
/// A criterion may also run the very program that the plan is about. So a file that is no shell script counts only
/// if its name says that it checks.
async fn checkers_of_criteria(ctx: &RunContext, run: &Run) -> Result<Vec<String>> {
    let commands = run.criterion_commands.values().flatten();
    let paths: BTreeSet<String> = commands.flat_map(|command| scripts::run_by(command)).collect();
    let mut checkers = Vec::new();
    for path in paths {
        let Some(content) = ctx.repo.file(&run.head, &path).await? else { continue };
        if scripts::is_own_shell_script(&path, &content) || scripts::is_named_as_checker(&path) {
            checkers.push(path);
        }
    }
    Ok(checkers)
}
