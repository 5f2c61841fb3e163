//! A run's checks: which commands, and what they showed.

use std::path::Path;

use anyhow::Result;

use crate::config::{Settings, detect};
use crate::flow::checkouts;
use crate::flow::context::{self, OnReset, RunContext, disk};
use crate::gate::change::file_name;
use crate::gate::check::{CheckRunner, Ran};
use crate::gate::ratchet::Measure;
use crate::git::Activity;
use crate::model::{Check, Commands, Event, Purpose, Run, text};
use crate::process::{Log, files, secrets};
use crate::report::terminal;
use crate::setup::python;

#[derive(Clone, Debug, Default)]
pub struct Checked {
    pub id: usize,
    pub measure: Measure,
    /// Empty for a check that was made earlier.
    pub output: String,
}

pub fn commands(run: &Run, settings: &Settings) -> Commands {
    context::choose_commands(settings, &run.commands, || detect::detect(&run.worktree).verify)
}

pub fn pin_commands(ctx: &RunContext) -> Result<()> {
    let commands = commands(&ctx.run(), &ctx.settings());
    ctx.recorder.record_all((commands != ctx.run().commands).then_some(Event::CommandsSet { commands }))
}

/// Checks `tree`, which `checkout` holds, unless an earlier check of it stands.
pub async fn check(
    ctx: &RunContext,
    checkout: impl AsRef<Path>,
    command: &str,
    tree: &str,
    purpose: Purpose,
) -> Result<Checked> {
    let base = match purpose {
        Purpose::AcceptedAgain => ctx.run().base.commit.clone(),
        _ => ctx.run().base_in_worktree().to_owned(),
    };
    check_against(ctx, &base, checkout.as_ref(), command, tree, purpose).await
}

/// The command is told that `tree` is built on `base`.
async fn check_against(
    ctx: &RunContext,
    base: &str,
    checkout: &Path,
    command: &str,
    tree: &str,
    purpose: Purpose,
) -> Result<Checked> {
    if purpose.allows_reuse()
        && let Some(earlier) = reusable(ctx, command, tree)
    {
        return Ok(earlier);
    }
    ctx.worktree.unsettle(&ctx.recorder)?;
    terminal::doing(&purpose.to_string(), command);
    let settings = ctx.settings();
    let commands = commands(&ctx.run(), &ctx.settings());
    let sandboxed = settings.check_sandbox;
    let site = ctx.repo.site(checkout).await?;
    let runner = CheckRunner {
        site: &site,
        base,
        limit: settings.check_timeout,
        sandboxed,
        reports: &commands.reports,
    };
    // The ledger has a command with its secrets masked; the setting still has them.
    let given = [&settings.verify_cmd, &settings.task_verify_cmd, &settings.demo_cmd];
    let whole = given
        .into_iter()
        .flatten()
        .find(|given| secrets::mask(given) == command)
        .map_or(command, String::as_str);
    let id = ctx.run().checks.len() + 1;
    python::check_command(whole, &site)?;
    let running =
        runner.run(whole, Log::append(&context::own_file(&ctx.run(), &format!("logs/check-{id:03}.log"))));
    let Ran { measure, output, seconds } = ctx.repo.guard(&site, Activity::Check, running).await?;
    if measure.exit != Some(0) {
        disk::check_disks(ctx)?;
    }
    files::replace(&ctx.recorder.store().results(id), serde_json::to_vec(&measure)?)?;
    let (exit, counts, named) = (measure.exit, measure.results.counts, measure.results.complete);
    let check = Check {
        id,
        purpose,
        command: command.into(),
        tree: tree.into(),
        exit,
        seconds,
        counts,
        named,
        sandboxed,
    };
    ctx.record(Event::CheckRan { check })?;
    Ok(Checked { id, measure, output })
}

/// `tree` with the ignore files of `commit`. A short visit to an older tree must not uncover, and then
/// clear away, what the worktree ignores now.
pub async fn with_ignores_of(ctx: &RunContext, commit: &str, tree: &str) -> Result<String> {
    let sides =
        ctx.repo.changes(tree, commit).await?.into_iter().flat_map(|entry| [entry.old, entry.new]).flatten();
    let ignores: Vec<String> =
        sides.map(|side| side.path).filter(|path| file_name(path) == ".gitignore").collect();
    ctx.worktree.checkout()?.revert_paths(tree, commit, &ignores).await
}

fn reusable(ctx: &RunContext, command: &str, tree: &str) -> Option<Checked> {
    recall(ctx, ctx.run().passed(command, tree)?.id)
}

pub fn recall(ctx: &RunContext, id: usize) -> Option<Checked> {
    let measure = serde_json::from_slice(&std::fs::read(ctx.recorder.store().results(id)).ok()?).ok()?;
    Some(Checked { id, measure, output: String::new() })
}

/// Checks the head or a base: in the worktree if that holds its tree, and else in a fresh checkout.
pub async fn check_commit(
    ctx: &RunContext,
    commit: &str,
    command: &str,
    purpose: Purpose,
) -> Result<Checked> {
    let (tree, head) = (ctx.repo.tree(commit).await?, ctx.run().head.clone());
    if let Some(earlier) = reusable(ctx, command, &tree) {
        return Ok(earlier);
    }
    let base = if commit == head { ctx.run().base.commit.clone() } else { commit.to_owned() };
    let is_idle = ctx.run().open_attempt().is_none();
    let checked = if is_idle && tree == ctx.repo.tree(&head).await? {
        checkouts::prepare_worktree(ctx).await?;
        check_against(ctx, &base, &ctx.worktree.checkout()?.path, command, &tree, purpose).await?
    } else {
        let checked = checkouts::in_fresh_checkout(ctx, commit, async |checkout| {
            check_against(ctx, &base, &checkout.path, command, &tree, purpose).await
        });
        checked.await.and_then(|prepared| Ok(checkouts::require_set_up(prepared)?))?
    };
    if is_idle && purpose == Purpose::Baseline {
        let tracked = ctx.worktree.checkout()?.changed_since(&ctx.repo, &ctx.repo.tree(&head).await?).await?;
        if !tracked.is_empty() {
            tracing::warn!(
                "the verify command changes tracked files, which the final gate refuses: {}",
                text::list(&tracked, 5, ", ")
            );
        }
    }
    if is_idle {
        ctx.worktree.settle(&ctx.recorder, OnReset::Discard).await?;
    }
    Ok(checked)
}
