//! The worktree step, which gives the run a checkout of its own.

use std::fs::File;
use std::path::PathBuf;

use anyhow::Result;

use crate::flow::context::RunContext;
use crate::flow::{checkouts, checks};
use crate::model::{Event, Phase, Problem, Step, text};
use crate::process::{Exit, Job, files, interrupt};
use crate::report::{progress, terminal};
use crate::setup;

/// Makes the worktree and sets it up. Then pins the commands that will judge the work, and runs them on the base.
pub async fn make_worktree(ctx: &RunContext) -> Result<()> {
    let is_from_branch = ctx.run().source_branch().is_some();
    if is_from_branch {
        checks::pin_commands_of_base(ctx).await?;
    }
    if !ctx.run().checked_out {
        check_out(ctx).await?;
    }
    ctx.worktree.open(&ctx.run(), &ctx.settings()).await?;
    for path in &ctx.worktree.local_files()?.missing {
        tracing::warn!("{path} is not in the main checkout, so it is not copied");
    }
    if is_from_branch {
        // The worktree holds the branch, so it is set up by the gate, where a failure counts against the branch.
        checks::take_baselines(ctx).await?;
        return ctx.recorder.advance(Phase::PlanApproved);
    }
    checkouts::prepare_worktree(ctx).await?;
    checkouts::try_sample_message(ctx).await?;
    checks::pin_commands(ctx)?;
    checks::can_be_verified(&ctx.run())?;
    checks::pin_criteria(ctx).await?;
    progress::criteria(&ctx.run());
    checks::take_baselines(ctx).await?;
    let phase = if ctx.run().has_step(Step::Plan) { Phase::WorktreeDone } else { Phase::PlanApproved };
    ctx.recorder.advance(phase)
}

async fn check_out(ctx: &RunContext) -> Result<()> {
    let run = ctx.run();
    terminal::doing("checkout", &run.branch);
    let worktree = match &ctx.settings().worktree_cmd {
        Some(command) => check_out_by_command(ctx, command).await?,
        None => {
            let _lock = lock_worktree_folder(ctx).await?;
            // The path was free when the run was created, so anything there is from a start that was cut off. The
            // removal refuses a worktree that another clone has made there since.
            if run.worktree.exists() {
                ctx.repo.remove_worktree(&run.worktree).await?;
            }
            ctx.repo.add_worktree(&run.worktree, run.own_branch(), &run.head).await?;
            run.worktree.clone()
        }
    };
    if worktree != run.worktree
        && let Some(state) = &ctx.options.state
    {
        checkouts::remember_worktree(state, &worktree);
    }
    ctx.record(Event::CheckedOut { worktree })
}

/// Keeps other clones of the project from making a worktree in the same folder at the same time. The repository's own
/// lock does not reach them.
async fn lock_worktree_folder(ctx: &RunContext) -> Result<Option<File>> {
    let Some(state) = &ctx.options.state else { return Ok(None) };
    // A state folder that cannot be written has been warned of already, and does not stop a run.
    if files::create_private_folder(state).is_err() {
        return Ok(None);
    }
    let folder = ctx.run().worktree.with_file_name("");
    let name = format!("worktrees-{:08x}.lock", crc32fast::hash(folder.as_os_str().as_encoded_bytes()));
    let on_busy = |_| {
        terminal::doing("waiting", "for another run to make its worktree");
        interrupt::check()
    };
    match files::lock(&state.join(name), on_busy).await {
        Ok(lock) => Ok(Some(lock)),
        Err(error) => {
            interrupt::check()?;
            tracing::warn!("{error:#}");
            Ok(None)
        }
    }
}

/// Has the user's `AUTOPILOT_WORKTREE_CMD` make the worktree, unless an earlier start did. Returns the path.
async fn check_out_by_command(ctx: &RunContext, command: &str) -> Result<PathBuf> {
    let run = ctx.run();
    let path = match ctx.repo.worktree_of(&run.branch).await? {
        Some(made_before) => made_before,
        None => run_worktree_command(ctx, command).await?,
    };
    let tip = ctx.repo.branch_tip(&run.branch).await?;
    let path_of_branch = ctx.repo.worktree_of(&run.branch).await?.and_then(|path| path.canonicalize().ok());
    let is_own_worktree = path_of_branch == path.canonicalize().ok() && path != ctx.repo.main;
    let tip = match tip {
        Some(tip) if is_own_worktree => tip,
        _ => {
            let what = format!("did not check out {} in a worktree of its own", run.branch);
            return Err(command_problem(&what).into());
        }
    };
    if tip != run.head && run.source_branch().is_some() {
        return Err(command_problem("did not start the branch from the commit that it was given").into());
    }
    // The command may have started the branch from another commit, which then becomes the run's base.
    if tip != run.head {
        ctx.record(Event::BaseMerged { base: tip.clone(), commit: tip })?;
    }
    Ok(path)
}

/// Runs the command, and returns the last worktree whose path it printed.
async fn run_worktree_command(ctx: &RunContext, command: &str) -> Result<PathBuf> {
    let run = ctx.run();
    // A command that does not say where its arguments go gets them at its end.
    let uses_arguments = ["$1", "${1", "$@", "$*"].iter().any(|word| command.contains(word));
    let line = if uses_arguments { command.into() } else { format!("{command} \"$@\"") };
    let base = base_name(ctx).await?;
    let job = Job::shell(&line)
        .args(["autopilot", &run.branch, &base])
        .cwd(&ctx.repo.main)
        .limit(ctx.settings().check_timeout)
        .env("AUTOPILOT_BASE", run.base_in_worktree().as_str());
    let (exit, output) = job.run_lasting(setup::server_mark(&run.worktree), None).await?;
    if exit != Exit::Code(0) {
        return Err(command_problem(&format!("{exit}\n{}", text::last_lines(&output, 25))).into());
    }
    for line in output.lines().rev() {
        if let Ok(path) = ctx.repo.main.join(line.trim()).canonicalize()
            && path != ctx.repo.main
            && ctx.repo.has_checkout_at(&path)
        {
            return Ok(path);
        }
    }
    Err(command_problem("printed no worktree's path").into())
}

/// Returns the base as a script would write it, such as `origin/main`. If that name means another commit than the
/// run's base, returns the commit's id. A run that fixes a person's branch starts from that branch's commit.
async fn base_name(ctx: &RunContext) -> Result<String> {
    if ctx.run().source_branch().is_some() {
        return Ok(ctx.run().head.to_string());
    }
    let base = ctx.run().base.clone();
    let name = match &ctx.remote {
        Some(remote) => format!("{}/{}", remote.name, base.branch),
        None => base.branch,
    };
    let is_same_commit = ctx.repo.commit(&name).await?.as_ref() == Some(&base.commit);
    Ok(if is_same_commit { name } else { base.commit.to_string() })
}

fn command_problem(what: &str) -> Problem {
    Problem::failed(format!("AUTOPILOT_WORKTREE_CMD {what}")).hint(
        "the command gets the branch and the base; have it make a worktree on that branch, and print its path last",
    )
}
