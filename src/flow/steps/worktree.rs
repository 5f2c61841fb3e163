//! `01-worktree`: gives the run a checkout of its own.

use std::path::PathBuf;

use anyhow::Result;

use crate::flow::context::RunContext;
use crate::flow::{checkouts, checks};
use crate::model::{Event, Phase, Problem, Step, text};
use crate::process::{Exit, Job};
use crate::report::progress;
use crate::setup;

pub async fn make_worktree(ctx: &RunContext) -> Result<()> {
    let (run, settings) = (ctx.run(), ctx.settings());
    if !run.checked_out {
        let worktree = match &settings.worktree_cmd {
            Some(command) => delegate_worktree(ctx, command).await?,
            None => {
                // The path was free when the run was created, so what is there is a try that was cut off.
                if run.worktree.exists() {
                    ctx.repo.remove_worktree(&run.worktree).await?;
                }
                ctx.repo.add_worktree(&run.worktree, Some(&run.branch), &run.base.commit).await?;
                run.worktree.clone()
            }
        };
        if let Some(state) = ctx.options.state.as_ref().filter(|_| worktree != run.worktree) {
            checkouts::remember_worktree(state, &worktree);
        }
        ctx.record(Event::CheckedOut { worktree })?;
    }
    ctx.worktree.open(&ctx.run(), &ctx.settings()).await?;
    for path in &ctx.worktree.local_files()?.missing {
        tracing::warn!("{path} is not in the main checkout, so it is not copied");
    }
    checkouts::prepare_worktree(ctx).await?;
    checks::pin_commands(ctx)?;
    checks::can_be_verified(&ctx.run())?;
    checks::pin_criteria(ctx).await?;
    progress::criteria(&ctx.run());
    checks::take_baselines(ctx).await?;
    ctx.recorder.advance(if run.has_step(Step::Plan) { Phase::WorktreeDone } else { Phase::PlanApproved })
}

async fn delegate_worktree(ctx: &RunContext, command: &str) -> Result<PathBuf> {
    let run = ctx.run();
    let problem = |what: String| {
        Problem::failed(format!("AUTOPILOT_WORKTREE_CMD {what}")).hint(
            "it gets the branch and the base, makes a worktree on that branch, and prints its path last",
        )
    };
    let path = match ctx.repo.worktree_of(&run.branch).await? {
        Some(made_before) => made_before,
        None => {
            // A command that names its arguments gets them where it says; any other gets them at its end.
            let places_them = ["$1", "${1", "$@", "$*"].iter().any(|word| command.contains(word));
            let line = if places_them { command.into() } else { format!("{command} \"$@\"") };
            let base = base_name(ctx).await?;
            let job = Job::shell(&line).args(["autopilot", &run.branch, &base]).cwd(&ctx.repo.main);
            let job = job.limit(ctx.settings().check_timeout).env("AUTOPILOT_BASE", run.base_in_worktree());
            let (exit, output) = job.run_lasting(setup::server_mark(&run.worktree), None).await?;
            if exit != Exit::Code(0) {
                return Err(problem(format!("{exit}\n{}", text::last_lines(&output, 25))).into());
            }
            let printed = output.lines().rev().map(|line| ctx.repo.main.join(line.trim()));
            let mut made =
                printed.filter_map(|path| path.canonicalize().ok()).filter(|path| *path != ctx.repo.main);
            made.find(|path| ctx.repo.has_checkout_at(path))
                .ok_or_else(|| problem("printed no worktree's path".into()))?
        }
    };
    let tip = ctx.repo.branch_tip(&run.branch).await?;
    let is_on_branch = ctx.repo.worktree_of(&run.branch).await?.and_then(|path| path.canonicalize().ok())
        == path.canonicalize().ok();
    let tip = tip.filter(|_| is_on_branch && path != ctx.repo.main);
    let tip =
        tip.ok_or_else(|| problem(format!("did not check out {} in a worktree of its own", run.branch)))?;
    if tip != run.head {
        ctx.record(Event::BaseMerged { base: tip.clone(), commit: tip })?;
    }
    Ok(path)
}

/// The base as a script would write it, such as `origin/main`, where that is the commit meant.
async fn base_name(ctx: &RunContext) -> Result<String> {
    let base = ctx.run().base.clone();
    let name =
        ctx.remote.as_ref().map_or(base.branch.clone(), |remote| format!("{}/{}", remote.name, base.branch));
    Ok(if ctx.repo.commit(&name).await?.as_ref() == Some(&base.commit) { name } else { base.commit })
}
