//! Finds the scripts that the checks run. A worker must not change what judges it.

use std::collections::BTreeSet;

use anyhow::Result;

use super::goal_locks::{self, Locks};
use crate::flow::context::RunContext;
use crate::gate::scripts;

/// What is locked, and all the scripts that a check runs.
pub async fn locked_scripts(ctx: &RunContext) -> Result<(Locks, Vec<String>)> {
    let run = ctx.run();
    let commands = [&run.commands.verify, &run.commands.task_verify, &run.commands.demo];
    let mut all: Vec<String> =
        commands.into_iter().flatten().flat_map(|command| scripts::run_by(command)).collect();
    let mut locks = goal_locks::goal_locks(ctx).await?;
    for path in &all {
        let content = ctx.repo.file(&run.base.commit, path).await?;
        if content.is_some_and(|content| scripts::is_own_shell_script(path, &content))
            && !locks.paths.contains(path)
        {
            locks.paths.push(path.clone());
        }
    }
    // A criterion may well run the program that the plan is about, which in other languages is no checker.
    for path in run
        .criterion_commands
        .values()
        .flatten()
        .flat_map(|command| scripts::run_by(command))
        .collect::<BTreeSet<_>>()
    {
        let is_checker = |content: Vec<u8>| {
            scripts::is_own_shell_script(&path, &content) || scripts::is_named_as_checker(&path)
        };
        if ctx.repo.file(&run.head, &path).await?.is_some_and(is_checker) {
            all.push(path);
        }
    }
    all.append(&mut locks.watched);
    Ok((locks, all))
}
