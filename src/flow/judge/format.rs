//! Formats the files that an agent changed, so that no attempt is spent on layout.
//!
//! A formatter works in the run's worktree, where the project's tools are installed. Of what it does, only its edits
//! of those files are kept. Nothing is recorded until the end, so after a crash the attempt's snapshot is put back and
//! formatted anew.

use std::collections::BTreeSet;
use std::time::Instant;

use anyhow::Result;

use crate::config::detect::Formatter;
use crate::flow::context::{self, OnReset, RunContext};
use crate::flow::{checkouts, checks};
use crate::gate::check::CheckRunner;
use crate::gate::{self, formatting};
use crate::git::Activity;
use crate::model::{Attempt, Check, Event, Purpose, Subject, TreeId};
use crate::process::Log;
use crate::report::terminal;

/// A command line has a limited length, so a formatter gets this many files at a time.
const FILES_AT_ONCE: usize = 200;

/// Runs each format command on the change from `before` to `tree`, which the worktree holds. Returns the formatted
/// tree, which the worktree then holds and which has become the attempt's snapshot.
pub async fn format_change(
    ctx: &RunContext,
    attempt: &Attempt,
    before: &TreeId,
    tree: &TreeId,
) -> Result<TreeId> {
    let commands = ctx.run().commands.format.clone();
    if commands.is_empty() {
        return Ok(tree.clone());
    }
    let paths = paths_to_format(ctx, attempt, before, tree).await?;
    let mut formatted = tree.clone();
    for command in &commands {
        let formatter = Formatter::new(&ctx.run().worktree, checks::unmask(&ctx.settings(), command));
        formatted = Formatting { ctx, attempt, command, formatter }.apply(&formatted, &paths).await?;
    }
    if formatted != *tree {
        ctx.record(Event::AttemptSnapshotted {
            attempt: attempt.n,
            tree: formatted.clone(),
            slot_rejection: None,
        })?;
    }
    Ok(formatted)
}

/// Returns the changed files that the driver may rewrite. For a conflict, `before` is git's own merge, so the files
/// that only the base brought in are not among them.
async fn paths_to_format(
    ctx: &RunContext,
    attempt: &Attempt,
    before: &TreeId,
    tree: &TreeId,
) -> Result<Vec<String>> {
    let (locks, _) = checks::locked_scripts(ctx).await?;
    let plan_files = checkouts::plan_files(ctx, &attempt.head).await?;
    let mut paths: Vec<String> = Vec::new();
    gate::each_change(&ctx.repo, before, tree, |change| {
        if formatting::may_format(change) {
            paths.push(change.path().into());
        }
    })
    .await?;
    let settings = ctx.settings();
    paths.retain(|path| {
        !locks.paths.contains(path) && !plan_files.contains(path) && !settings.locked_paths.matches(path)
    });
    Ok(paths)
}

/// One format command at work on one attempt.
struct Formatting<'a> {
    ctx: &'a RunContext,
    attempt: &'a Attempt,
    /// The command as the ledger has it.
    command: &'a str,
    formatter: Formatter,
}

impl Formatting<'_> {
    /// Formats those of `paths` that are this command's. The worktree holds `tree` before, and the result after.
    async fn apply(&self, tree: &TreeId, paths: &[String]) -> Result<TreeId> {
        let mut paths = paths.to_vec();
        paths.retain(|path| self.formatter.argument_for(path).is_some());
        if paths.is_empty() {
            return Ok(tree.clone());
        }
        let began = Instant::now();
        let (exit, left) = self.run(&paths).await?;
        self.record(tree, exit, began)?;
        if left == *tree {
            return Ok(left);
        }
        // A formatter that failed may have stopped halfway through a file, so none of its edits count.
        let mut kept = if exit == Some(0) { self.edited(tree, &left, &paths).await? } else { Vec::new() };
        for earlier in self.earlier_trees().await? {
            let unformatted = self.unformatted_in(&earlier, tree, &kept).await?;
            kept.retain(|path| !unformatted.contains(path));
        }
        let formatted = self.ctx.worktree.checkout()?.revert_paths(tree, &left, &kept).await?;
        self.put_in_worktree(&formatted).await?;
        Ok(formatted)
    }

    /// Returns the trees that the attempt builds on. A merge has two, and git's own merge of them does not parse.
    async fn earlier_trees(&self) -> Result<Vec<TreeId>> {
        let mut trees = vec![self.ctx.repo.tree(&self.attempt.head).await?];
        if let Subject::Conflict { base, .. } = &self.attempt.subject {
            trees.push(self.ctx.repo.tree(base).await?);
        }
        Ok(trees)
    }

    /// Returns those of `paths` in `tree` whose versions in `earlier` the formatter would have changed too.
    ///
    /// The earlier files are formatted in their own places, because a path decides which settings apply.
    async fn unformatted_in(&self, earlier: &TreeId, tree: &TreeId, paths: &[String]) -> Result<Vec<String>> {
        let mut versions: Vec<(String, String)> = Vec::new();
        for change in self.ctx.repo.changes(earlier, tree).await? {
            if let (Some(old), Some(new)) = (change.old, change.new)
                && paths.contains(&new.path)
            {
                versions.push((old.path, new.path));
            }
        }
        // A file that is in both trees alike has just been seen to need formatting.
        let differing = self.differing_paths(earlier, tree).await?;
        let mut unformatted: Vec<String> =
            paths.iter().filter(|path| !differing.contains(*path)).cloned().collect();
        if versions.is_empty() {
            return Ok(unformatted);
        }
        let old_paths: Vec<String> = versions.iter().map(|(old, _)| old.clone()).collect();
        let earlier = checks::with_ignores_of(self.ctx, tree, earlier).await?;
        self.put_in_worktree(&earlier).await?;
        let (exit, left) = self.run(&old_paths).await?;
        let edited = self.edited(&earlier, &left, &old_paths).await?;
        for (old, new) in versions {
            // If the formatter failed, nothing shows that the file was formatted.
            if exit != Some(0) || edited.contains(&old) {
                unformatted.push(new);
            }
        }
        Ok(unformatted)
    }

    async fn differing_paths(&self, from: &TreeId, to: &TreeId) -> Result<BTreeSet<String>> {
        Ok(self
            .ctx
            .repo
            .changes(from, to)
            .await?
            .into_iter()
            .filter_map(|change| Some(change.new?.path))
            .collect())
    }

    /// Returns those of `paths` that `to` still has, with another content than `from`.
    async fn edited(&self, from: &TreeId, to: &TreeId, paths: &[String]) -> Result<Vec<String>> {
        let differing = self.differing_paths(from, to).await?;
        Ok(paths.iter().filter(|path| differing.contains(*path)).cloned().collect())
    }

    /// Runs the formatter on `paths` in the worktree. Returns its exit code and the tree that it left.
    async fn run(&self, paths: &[String]) -> Result<(Option<i32>, TreeId)> {
        let ctx = self.ctx;
        ctx.worktree.unsettle(&ctx.recorder)?;
        terminal::doing(&Purpose::Format.to_string(), self.command);
        let checkout = ctx.worktree.checkout()?;
        let site = ctx.repo.site(&checkout.path).await?;
        let settings = ctx.settings();
        let base = ctx.run().base_in_worktree().clone();
        let runner = CheckRunner {
            site: &site,
            base: &base,
            limit: settings.check_timeout,
            sandboxed: settings.check_sandbox,
            reports: &[],
        };
        let arguments: Vec<String> =
            paths.iter().filter_map(|path| self.formatter.argument_for(path)).collect();
        let at_once = if self.formatter.takes_files { FILES_AT_ONCE } else { usize::MAX };
        let mut exit = Some(0);
        for files in arguments.chunks(at_once) {
            let log = Log::append(&context::own_file(&ctx.run(), "logs/format.log"));
            let running = runner.run_on_files(&self.formatter.line, files, log);
            exit = ctx.repo.guard(&site, Activity::Check, running).await?;
            if exit != Some(0) {
                break;
            }
        }
        let left = checkout.snapshot().await?;
        // What the formatter left is the driver's own doing, so a reset need not set it aside or report it.
        ctx.worktree.expect_tree(&left);
        Ok((exit, left))
    }

    fn record(&self, tree: &TreeId, exit: Option<i32>, began: Instant) -> Result<()> {
        let check = Check {
            id: self.ctx.run().checks.len() + 1,
            purpose: Purpose::Format,
            command: self.command.into(),
            tree: tree.clone(),
            exit,
            seconds: began.elapsed().as_secs_f64(),
            counts: None,
            named: false,
            shared_by: None,
            sandboxed: self.ctx.settings().check_sandbox,
        };
        self.ctx.record(Event::CheckRan { check })
    }

    async fn put_in_worktree(&self, tree: &TreeId) -> Result<()> {
        self.ctx.worktree.reset(&self.ctx.recorder, &self.attempt.head, tree, OnReset::Discard).await
    }
}
