//! Runs the lint commands on a commit, and on earlier commits where a failure has to be explained.

use anyhow::Result;

use super::rerun::check_older_tree;
use super::run::{Checked, check, is_worktree_idle, recall};
use crate::flow::checkouts;
use crate::flow::context::{OnReset, RunContext};
use crate::gate::lint::{self, Comparison, LintRun};
use crate::gate::lint_check::{compare_commits, undo_fixes};
use crate::git::Checkout;
use crate::model::lint::{LINTERS, LintResult};
use crate::model::{Check, CommitId, Purpose, Rejection, Run, TreeId};
use crate::setup::Prepared;

/// Runs each lint command on `commit`, which the worktree holds, and returns its comparison and its output. The change
/// is to blame only for what none of the `earlier` commits has.
pub async fn lint_change(
    ctx: &RunContext,
    earlier: &[CommitId],
    commit: &CommitId,
) -> Result<Vec<(Comparison, String)>> {
    let tree = ctx.repo.tree(commit).await?;
    let mut compared = Vec::new();
    for command in lint_commands(&ctx.run()) {
        let checked = match remembered(ctx, &command, &tree, |check| check.passed()) {
            Some(pass) => pass,
            None => lint_in(ctx, ctx.worktree.checkout()?, &command, commit, Purpose::Lint).await?,
        };
        let linted = Linted { command: &command, commit, run: lint_run(&checked), is_fresh: false };
        compared.push((linted.compare_with_all(ctx, earlier).await?, checked.output));
    }
    Ok(compared)
}

/// Runs the final gate's lint commands in `checkout`, which holds `commit`. Call it before the tests, whose leftovers
/// a linter would read. [`judge_final_lint`] finds the results in the ledger.
pub async fn run_final_lint(ctx: &RunContext, checkout: &Checkout, commit: &CommitId) -> Result<()> {
    let tree = ctx.repo.tree(commit).await?;
    for command in lint_commands(&ctx.run()) {
        if final_run(ctx, &command, &tree).is_none() {
            lint_in(ctx, checkout, &command, commit, Purpose::FinalLint).await?;
        }
    }
    Ok(())
}

/// Compares the final gate's lint commands on the head with the base. Returns their results, and the rejection if
/// any of them refuses the work.
pub async fn judge_final_lint(ctx: &RunContext) -> Result<(Vec<LintResult>, Option<Rejection>)> {
    let run = ctx.run();
    let tree = ctx.repo.tree(&run.head).await?;
    let is_fresh = ctx.settings().fresh_checkout;
    let mut compared = Vec::new();
    for command in lint_commands(&run) {
        let checked = match final_run(ctx, &command, &tree) {
            Some(checked) => checked,
            // With no other command to run, the final gate has made no checkout.
            None => {
                let purpose = Purpose::FinalLint;
                let prepared = lint_elsewhere(ctx, &command, &run.head, purpose, is_fresh, &run.head).await?;
                checkouts::require_set_up(prepared)?
            }
        };
        let linted = Linted { command: &command, commit: &run.head, run: lint_run(&checked), is_fresh };
        let comparison = linted.compare_with_all(ctx, std::slice::from_ref(&run.base.commit)).await?;
        compared.push((comparison, checked.output));
    }
    let rejection = lint::rejection(&compared);
    Ok((compared.into_iter().map(|(comparison, _)| comparison.result).collect(), rejection))
}

/// Returns the lint commands that judge the run now.
fn lint_commands(run: &Run) -> Vec<String> {
    if run.is_waived(LINTERS) { Vec::new() } else { run.commands.lint.clone() }
}

/// A lint command's run on the commit that is being judged.
struct Linted<'a> {
    command: &'a str,
    commit: &'a CommitId,
    run: LintRun,
    /// The command ran in a fresh checkout, and not in the worktree.
    is_fresh: bool,
}

impl Linted<'_> {
    /// Compares the run with those on the `earlier` commits, for as long as any blame is left.
    async fn compare_with_all(&self, ctx: &RunContext, earlier: &[CommitId]) -> Result<Comparison> {
        let Some((first, others)) = earlier.split_first() else {
            return Ok(Comparison::passed(self.command));
        };
        if self.run.passed() {
            return Ok(Comparison::passed(self.command));
        }
        let mut comparison = self.compare_with(ctx, first).await?;
        for other in others {
            if comparison.refuses() {
                comparison.confirm_with(&self.compare_with(ctx, other).await?);
            }
        }
        Ok(comparison)
    }

    /// A remembered run can excuse a failure, but cannot lay blame. Tools and ignored files may have changed since, so
    /// for that the earlier commit is checked now, in the same kind of checkout.
    async fn compare_with(&self, ctx: &RunContext, earlier: &CommitId) -> Result<Comparison> {
        let compare = async |before: LintRun| -> Result<Comparison> {
            let after = (self.commit, self.run.clone());
            let mut comparison = compare_commits(&ctx.repo, self.command, (earlier, before), after).await?;
            comparison.waive(|id| ctx.run().is_waived(id));
            Ok(comparison)
        };
        let tree = ctx.repo.tree(earlier).await?;
        if let Some(known) = remembered(ctx, self.command, &tree, |_| true) {
            let before = lint_run(&known);
            let was_installed_since = before.is_missing && !self.run.is_missing;
            let comparison = compare(before).await?;
            if !comparison.refuses() && !was_installed_since {
                return Ok(comparison);
            }
        }
        match lint_elsewhere(ctx, self.command, earlier, Purpose::LintBefore, self.is_fresh, self.commit)
            .await?
        {
            Prepared::Ready(checked) => compare(lint_run(&checked)).await,
            Prepared::SetUpFailed(_) => compare(LintRun { is_missing: true, ..LintRun::default() }).await,
        }
    }
}

/// Runs `command` in `checkout`, which holds `commit`, and undoes what the command changed.
async fn lint_in(
    ctx: &RunContext,
    checkout: &Checkout,
    command: &str,
    commit: &CommitId,
    purpose: Purpose,
) -> Result<Checked> {
    let tree = ctx.repo.tree(commit).await?;
    let checked = check(ctx, checkout, command, &tree, purpose).await?;
    if checkout.path == ctx.worktree.checkout()?.path {
        ctx.worktree.reset(&ctx.recorder, commit, &tree, OnReset::Discard).await?;
    } else {
        undo_fixes(&ctx.repo, checkout, commit, &tree).await?;
    }
    Ok(checked)
}

/// Runs `command` on `commit`, in a fresh checkout or else in the worktree, which holds `held` before and after.
async fn lint_elsewhere(
    ctx: &RunContext,
    command: &str,
    commit: &CommitId,
    purpose: Purpose,
    is_fresh: bool,
    held: &CommitId,
) -> Result<Prepared<Checked>> {
    let tree = ctx.repo.tree(commit).await?;
    let checked = if is_fresh {
        let work = async |checkout: &Checkout| check(ctx, checkout, command, &tree, purpose).await;
        checkouts::in_fresh_checkout(ctx, commit, work).await?
    } else {
        check_older_tree(ctx, command, &tree, purpose, held).await?
    };
    if is_worktree_idle(ctx) {
        ctx.worktree.settle(&ctx.recorder, OnReset::Discard).await?;
    }
    Ok(checked)
}

/// Returns the final gate's run of `command` on `tree`, unless a person has started the run again since it failed.
fn final_run(ctx: &RunContext, command: &str, tree: &TreeId) -> Option<Checked> {
    let restart = ctx.run().restarts.last().copied().unwrap_or(0);
    remembered(ctx, command, tree, |check| check.purpose == Purpose::FinalLint && check.id > restart)
}

/// Returns the latest run of `command` on `tree` among those that are wanted.
fn remembered(
    ctx: &RunContext,
    command: &str,
    tree: &TreeId,
    is_wanted: impl Fn(&Check) -> bool,
) -> Option<Checked> {
    let run = ctx.run();
    let is_same = |check: &Check| check.purpose.is_lint() && check.command == command && check.tree == *tree;
    recall(ctx, run.checks.iter().rfind(|check| is_same(check) && is_wanted(check))?.id)
}

fn lint_run(checked: &Checked) -> LintRun {
    checked.test_run.lint.clone().unwrap_or_default()
}
