//! Runs a failing command again, and runs the base, until the evidence says whose fault the failure is.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::Result;

use super::run::{Checked, check, is_worktree_idle, recall, with_ignores_of};
use crate::flow::checkouts;
use crate::flow::context::{self, OnReset, RunContext};
use crate::gate::ratchet::TestRun;
use crate::gate::ratchet::evidence::{
    Assessment, Diagnosis, Fault, RecordedRun, Requirement, Rerun, RunHistory, assess,
};
use crate::gate::results::failing_lines;
use crate::model::{Check, CommitId, Event, Problem, Purpose, Rejection, Run, TreeId, text};
use crate::setup::Prepared;

/// A command that a tree has to pass.
#[derive(Clone, Copy)]
pub struct Required<'a> {
    /// What the command stands for, such as "the guard".
    pub label: &'a str,
    pub command: &'a str,
    pub purpose: Purpose,
    pub tree: &'a TreeId,
    /// The commit that the run's worktree holds.
    pub commit: &'a CommitId,
    /// The commit on which the command is run to see whether a failure is an old one.
    pub base: &'a CommitId,
    /// The user's own checkout, if the tree is there and not in the worktree. That checkout is never reset.
    pub users_checkout: Option<&'a Path>,
}

impl Required<'_> {
    /// Returns the rejection for the finding's fault, or `None` if the tree has passed.
    pub fn rejection(&self, checked: Checked, diagnosis: &Diagnosis) -> Option<Rejection> {
        let fault = diagnosis.fault.as_ref()?;
        let subject = format!("{}, `{}`,", self.label, text::line(self.command, 200));
        let reason = fault.reason_of(&subject, checked.test_run.exit);
        Some(Rejection::new(reason, checked.failures.report(&checked.test_run, fault.tests())))
    }
}

/// Runs the required command, and returns the rejection if the tree is to blame for a failure. A flaky test is
/// recorded, and a broken environment is an error.
pub async fn require(
    ctx: &RunContext,
    required: Required<'_>,
    requirement: Requirement,
) -> Result<Option<Rejection>> {
    let first = check_required(ctx, required, required.purpose).await?;
    let (checked, diagnosis) = gather_evidence(ctx, required, first, |_| requirement.clone()).await?;
    Ok(required.rejection(checked, &diagnosis))
}

/// Starts from the check `first`, and runs the tree or the base again until the results allow a finding. Returns the
/// tree's last check with that finding. A broken environment is an error.
pub async fn gather_evidence(
    ctx: &RunContext,
    required: Required<'_>,
    first: Checked,
    requirement: impl Fn(&TestRun) -> Requirement,
) -> Result<(Checked, Diagnosis)> {
    let Required { label, command, tree, commit, base, .. } = required;
    let base_tree = ctx.repo.tree(base).await?;
    let mut checked = first;
    let mut runs_now = 1;
    let diagnosis = loop {
        let recorded = history(ctx, (command, tree), (command, &base_tree));
        let history = RunHistory { runs_now, ..recorded };
        match assess(&history, &requirement(&checked.test_run)) {
            Assessment::Decided(diagnosis) => break diagnosis,
            Assessment::NeedsRun(Rerun::Base) => {
                run_base(ctx, command, base, commit).await?;
            }
            Assessment::NeedsRun(Rerun::Tree) => {
                if required.users_checkout.is_none() {
                    ctx.worktree.reset(&ctx.recorder, commit, tree, OnReset::Discard).await?;
                }
                checked = check_required(ctx, required, Purpose::Again).await?;
                runs_now += 1;
            }
        }
    };
    note_flaky(ctx, &diagnosis.flaky)?;
    if let Some(fault @ Fault::Environment { .. }) = &diagnosis.fault {
        let reason = fault.reason(label, checked.test_run.exit);
        return Err(broken_environment(&ctx.run(), &reason, &checked.output));
    }
    Ok((checked, diagnosis))
}

/// Returns what the ledger knows of a command on a tree, and of the base's command on the base's tree.
pub fn history(
    ctx: &RunContext,
    (command, tree): (&str, &TreeId),
    (base_command, base_tree): (&str, &TreeId),
) -> RunHistory {
    let run = ctx.run();
    let mut by_tree = BTreeMap::<&TreeId, Vec<&Check>>::new();
    for check in run.checks_of(command) {
        by_tree.entry(&check.tree).or_default().push(check);
    }
    let on_tree = by_tree.remove(tree).unwrap_or_default();
    // With no failure to explain, the other results need not be read from disk.
    if on_tree.iter().all(|check| check.passed()) {
        return RunHistory { tree: recall_all(ctx, on_tree.last().copied()), ..RunHistory::default() };
    }
    // Another tree says something about flaky tests only if it was checked several times.
    by_tree.retain(|other, checks| *other != base_tree && checks.len() > 2);
    RunHistory {
        tree: recall_all(ctx, on_tree),
        base: recall_all(ctx, run.checks_of(base_command).filter(|check| check.tree == *base_tree)),
        earlier: by_tree.into_values().map(|checks| recall_all(ctx, checks)).collect(),
        restarts: run.restarts.clone(),
        runs_now: 0,
    }
}

/// Runs `command` on the base once more. The worktree holds `commit`, before and after.
pub async fn run_base(
    ctx: &RunContext,
    command: &str,
    base: &CommitId,
    commit: &CommitId,
) -> Result<Checked> {
    let settings = ctx.settings();
    let tree = ctx.repo.tree(base).await?;
    // Prefer a fresh checkout, which has none of the change's build output. But with a teardown command, use the
    // worktree: tearing a fresh checkout down would stop the services that both checkouts share.
    let checked = if checkouts::can_use_second_checkout(&settings) {
        checkouts::in_fresh_checkout(ctx, base, async |checkout| {
            check(ctx, checkout, command, &tree, Purpose::BaseAgain).await
        })
        .await?
    } else {
        check_older_tree(ctx, command, &tree, Purpose::BaseAgain, commit).await?
    };
    if is_worktree_idle(ctx) {
        ctx.worktree.settle(&ctx.recorder, OnReset::Discard).await?;
    }
    Ok(checkouts::require_set_up(checked)?)
}

/// Puts `tree` into the worktree for one check, and then puts `commit` back.
pub async fn check_older_tree(
    ctx: &RunContext,
    command: &str,
    tree: &TreeId,
    purpose: Purpose,
    commit: &CommitId,
) -> Result<Prepared<Checked>> {
    let checkout = ctx.worktree.checkout()?;
    ctx.worktree.unsettle(&ctx.recorder)?;
    let older = with_ignores_of(ctx, commit, tree).await?;
    ctx.worktree.reset(&ctx.recorder, commit, &older, OnReset::Discard).await?;
    let result = set_up_and_check(ctx, command, tree, purpose).await;
    // Reset even after an error or an interrupt, or the next start would take the older files for a person's edit.
    let current = ctx.repo.tree(commit).await?;
    ctx.worktree.reset(&ctx.recorder, commit, &current, OnReset::Discard).await?;
    let checked = result?;
    checkouts::set_up(ctx, checkout).await?;
    Ok(checked)
}

/// Records those of `tests` that are not yet known to be flaky.
pub fn note_flaky(ctx: &RunContext, tests: &[String]) -> Result<()> {
    let is_new = |name: &&String| !ctx.run().flaky.contains(*name);
    let tests: Vec<String> = tests.iter().filter(is_new).take(1000).cloned().collect();
    if !tests.is_empty() {
        ctx.record(Event::Flaky { tests })?;
    }
    Ok(())
}

/// Returns the error for a failure that no change has caused, and makes the next start run set-up again.
pub fn broken_environment(run: &Run, reason: &str, output: &str) -> anyhow::Error {
    // What set-up installed may be what is missing, so remove the note that says that set-up is done.
    let _ = fs::remove_file(context::own_file(run, "set-up"));
    let message = format!("the environment is broken: {reason}\n{}", failing_lines(output));
    let hint =
        "fix the environment, and run the same command again; the work is then judged with no new call";
    Problem::failed(message.trim_end()).hint(hint).into()
}

async fn check_required(ctx: &RunContext, required: Required<'_>, purpose: Purpose) -> Result<Checked> {
    let folder = required.users_checkout.unwrap_or(&ctx.worktree.checkout()?.path);
    check(ctx, folder, required.command, required.tree, purpose).await
}

/// Sets the worktree up for `tree`, which it holds, and checks it.
async fn set_up_and_check(
    ctx: &RunContext,
    command: &str,
    tree: &TreeId,
    purpose: Purpose,
) -> Result<Prepared<Checked>> {
    let checkout = ctx.worktree.checkout()?;
    if let Some(failure) = checkouts::set_up(ctx, checkout).await? {
        return Ok(Prepared::SetUpFailed(failure));
    }
    Ok(Prepared::Ready(check(ctx, checkout, command, tree, purpose).await?))
}

/// Reads the stored results of `checks`. Where a file of results is lost, only the exit code is known.
fn recall_all<'a>(ctx: &RunContext, checks: impl IntoIterator<Item = &'a Check>) -> Vec<RecordedRun> {
    let mut seen = Vec::new();
    for check in checks {
        let test_run = match recall(ctx, check.id) {
            Some(stored) => stored.test_run,
            None => TestRun { exit: check.exit, ..TestRun::default() },
        };
        seen.push(RecordedRun { id: check.id, test_run });
    }
    seen
}
