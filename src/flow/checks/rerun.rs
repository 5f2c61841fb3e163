//! Runs a failing command again, and runs the base, until the evidence says whose fault the failure is.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use super::run::{Checked, check, recall, with_ignores_of};
use crate::flow::checkouts;
use crate::flow::context::{self, OnReset, RunContext};
use crate::gate::ratchet::Measure;
use crate::gate::ratchet::evidence::{Fault, Finding, History, Rerun, Seen, Terms, weigh};
use crate::gate::results::failing_lines;
use crate::model::{Check, Event, Problem, Purpose, Rejection, Run, text};
use crate::setup::Prepared;

/// A command that a tree has to pass.
#[derive(Clone, Copy)]
pub struct Required<'a> {
    /// What the command stands for, such as "the guard".
    pub label: &'a str,
    pub command: &'a str,
    pub purpose: Purpose,
    pub tree: &'a str,
    /// The commit that the run's worktree holds.
    pub commit: &'a str,
    pub base: &'a str,
    /// The user's own checkout, if the tree is there and not in the worktree. It is never reset.
    pub users_checkout: Option<&'a Path>,
}

impl Required<'_> {
    /// Why the tree does not pass, unless it does.
    pub fn rejection(&self, checked: Checked, finding: &Finding) -> Option<Rejection> {
        let what = format!("{}, `{}`,", self.label, text::line(self.command, 200));
        let reason = finding.fault.as_ref()?.reason_of(&what, checked.measure.exit);
        Some(Rejection::new(reason, checked.output))
    }
}

/// Checks the tree, and says why it does not pass, unless it does.
pub async fn require(ctx: &RunContext, required: Required<'_>, terms: Terms) -> Result<Option<Rejection>> {
    let first = check_required(ctx, required, required.purpose).await?;
    let (checked, finding) = gather_evidence(ctx, required, first, |_| terms.clone()).await?;
    Ok(required.rejection(checked, &finding))
}

/// Gives the last check of the tree, and the verdict on it. A broken environment is an error.
pub async fn gather_evidence(
    ctx: &RunContext,
    required: Required<'_>,
    first: Checked,
    terms: impl Fn(&Measure) -> Terms,
) -> Result<(Checked, Finding)> {
    let Required { label, command, tree, commit, base, .. } = required;
    let base_tree = ctx.repo.tree(base).await?;
    let mut checked = first;
    let mut runs_now = 1;
    let finding = loop {
        let history = History { runs_now, ..history(ctx, (command, tree), (command, &base_tree)) };
        match weigh(&history, &terms(&checked.measure)) {
            Ok(finding) => break finding,
            Err(Rerun::Base) => run_base(ctx, command, base, commit).await?,
            Err(Rerun::Tree) => {
                if required.users_checkout.is_none() {
                    ctx.worktree.reset(&ctx.recorder, commit, tree, OnReset::Discard).await?;
                }
                checked = check_required(ctx, required, Purpose::Again).await?;
                runs_now += 1;
            }
        }
    };
    note_flaky(ctx, &finding.flaky)?;
    if let Some(fault @ Fault::Environment { .. }) = &finding.fault {
        return Err(broken_environment(
            &ctx.run(),
            &fault.reason(label, checked.measure.exit),
            &checked.output,
        ));
    }
    Ok((checked, finding))
}

async fn check_required(ctx: &RunContext, required: Required<'_>, purpose: Purpose) -> Result<Checked> {
    let folder = required.users_checkout.unwrap_or(&ctx.worktree.checkout()?.path);
    check(ctx, folder, required.command, required.tree, purpose).await
}

/// What the ledger knows of a command on a tree, and of a command on the base's tree.
pub fn history(ctx: &RunContext, (command, tree): (&str, &str), on_base: (&str, &str)) -> History {
    let run = ctx.run();
    let recall = |checks: Vec<&Check>| -> Vec<Seen> {
        let seen = |check: &Check| {
            let lost = || Measure { exit: check.exit, ..Measure::default() };
            Seen { id: check.id, measure: recall(ctx, check.id).map_or_else(lost, |known| known.measure) }
        };
        checks.into_iter().map(seen).collect()
    };
    let mut by_tree = BTreeMap::<&str, Vec<&Check>>::new();
    for check in run.checks_of(command) {
        by_tree.entry(&check.tree).or_default().push(check);
    }
    let own = by_tree.remove(tree).unwrap_or_default();
    if own.iter().all(|check| check.passed()) {
        return History { tree: recall(own.last().copied().into_iter().collect()), ..History::default() };
    }
    let (base_command, base_tree) = on_base;
    by_tree.retain(|other, checks| *other != base_tree && checks.len() > 2);
    History {
        tree: recall(own),
        base: recall(run.checks_of(base_command).filter(|check| check.tree == base_tree).collect()),
        earlier: by_tree.into_values().map(recall).collect(),
        restarts: run.restarts.clone(),
        runs_now: 0,
    }
}

/// Runs `command` on the base once more. The worktree holds `commit`, before and after.
pub async fn run_base(ctx: &RunContext, command: &str, base: &str, commit: &str) -> Result<()> {
    let settings = ctx.settings();
    let tree = ctx.repo.tree(base).await?;
    // A fresh checkout has none of the change's build output. But its teardown would stop the services that
    // it shares with the worktree.
    let checked = if settings.fresh_checkout && settings.teardown_cmd.is_none() {
        let check = async |checkout: &_| check(ctx, checkout, command, &tree, Purpose::BaseAgain).await;
        checkouts::in_fresh_checkout(ctx, base, check).await?
    } else {
        check_older_tree(ctx, command, &tree, Purpose::BaseAgain, commit).await?
    };
    if ctx.run().open_attempt().is_none() {
        ctx.worktree.settle(&ctx.recorder, OnReset::Discard).await?;
    }
    checkouts::require_set_up(checked)?;
    Ok(())
}

/// Checks `tree` in the worktree, which holds `commit` before and after.
pub async fn check_older_tree(
    ctx: &RunContext,
    command: &str,
    tree: &str,
    purpose: Purpose,
    commit: &str,
) -> Result<Prepared<Checked>> {
    let checkout = ctx.worktree.checkout()?;
    ctx.worktree.unsettle(&ctx.recorder)?;
    ctx.worktree
        .reset(&ctx.recorder, commit, &with_ignores_of(ctx, commit, tree).await?, OnReset::Discard)
        .await?;
    let checked = async {
        match checkouts::set_up(ctx, checkout).await? {
            Some(failure) => Ok(Prepared::SetUpFailed(failure)),
            None => check(ctx, checkout, command, tree, purpose).await.map(Prepared::Ready),
        }
    };
    let checked: Result<_> = checked.await;
    // Even after an interrupt, or the next start would take the older files for a person's edit.
    ctx.worktree.reset(&ctx.recorder, commit, &ctx.repo.tree(commit).await?, OnReset::Discard).await?;
    let checked = checked?;
    checkouts::set_up(ctx, checkout).await?;
    Ok(checked)
}

pub fn note_flaky(ctx: &RunContext, tests: &[String]) -> Result<()> {
    let known = ctx.run().flaky.clone();
    let tests: Vec<String> = tests.iter().filter(|name| !known.contains(*name)).take(1000).cloned().collect();
    if tests.is_empty() { Ok(()) } else { ctx.record(Event::Flaky { tests }) }
}

pub fn broken_environment(run: &Run, reason: &str, output: &str) -> anyhow::Error {
    // What set-up installed may be what is missing, so the next start installs it again.
    let _ = std::fs::remove_file(context::own_file(run, "set-up"));
    let message = format!("the environment is broken: {reason}\n{}", failing_lines(output));
    Problem::failed(message.trim_end())
        .hint("mend it and run the same command again; the work is then judged with no new call")
        .into()
}
