//! Detects the commands that judge a person's branch in the files of its base, so that the branch cannot choose them.

use std::path::Path;

use anyhow::Result;

use super::baseline::needs_no_verify_command;
use crate::config::detect;
use crate::flow::checkouts;
use crate::flow::context::{self, RunContext};
use crate::model::branch::PinnedSetUp;
use crate::model::{Commands, Event};
use crate::setup;

/// Records the commands, unless the run has them already. Fails if the base has tests and no command runs them.
pub async fn pin_commands_of_base(ctx: &RunContext) -> Result<()> {
    let run = ctx.run();
    if run.commands.setup.is_some() {
        return Ok(());
    }
    let path = checkouts::gate_path(&run);
    ctx.repo.remove_worktree(&path).await?;
    ctx.repo.add_worktree(&path, None, &run.base.commit).await?;
    let commands = commands_in(ctx, &path);
    ctx.repo.remove_worktree(&path).await?;
    let commands = commands?;
    if commands.verify.is_none() {
        tracing::warn!(
            "the base has no verify command, so no test is run; set AUTOPILOT_VERIFY_CMD to name one"
        );
    }
    ctx.record(Event::CommandsSet { commands })
}

fn commands_in(ctx: &RunContext, checkout: &Path) -> Result<Commands> {
    let settings = ctx.settings();
    let detected = detect::detect(checkout);
    let mut commands = context::choose_commands(&settings, &Commands::default(), || detected.verify.clone());
    if commands.verify.is_none() {
        needs_no_verify_command(checkout)?;
    }
    context::add_detected_linters(&mut commands, &settings, &ctx.run(), || detect::linters(checkout));
    // The user's own set-up command may hold a secret, and is read from the settings each time.
    let command = match settings.setup_cmd {
        Some(_) => detected.setup.clone(),
        None => setup::set_up_command(&settings, &detected),
    };
    if ctx.run().is_temporary() {
        // With no attempts, nothing needs the quicker command.
        commands.task_verify = None;
    }
    Ok(Commands { setup: Some(PinnedSetUp { command }), ..commands })
}
