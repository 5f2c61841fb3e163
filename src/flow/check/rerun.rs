//! Runs a failing command again, and runs the base, until the evidence says whose fault the failure is.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use super::Checked;
use crate::flow::checkouts::set_up_problem;
use crate::flow::driver::{Driver, OnReset};
use crate::gate::ratchet::Measure;
use crate::gate::ratchet::evidence::{Fault, Finding, History, Rerun, Seen, Terms, weigh};
use crate::gate::results::failing_lines;
use crate::model::{Check, Event, Problem, Purpose, Rejection, text};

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

impl Driver {
    /// Checks the tree, and says why it does not pass, unless it does.
    pub(in crate::flow) async fn require(
        &self,
        required: Required<'_>,
        terms: Terms,
    ) -> Result<Option<Rejection>> {
        let first = self.check_required(required, required.purpose).await?;
        let (checked, finding) = self.gather_evidence(required, first, |_| terms.clone()).await?;
        Ok(required.rejection(checked, &finding))
    }

    /// Gives the last check of the tree, and the verdict on it. A broken environment is an error.
    pub(in crate::flow) async fn gather_evidence(
        &self,
        required: Required<'_>,
        first: Checked,
        terms: impl Fn(&Measure) -> Terms,
    ) -> Result<(Checked, Finding)> {
        let Required { label, command, tree, commit, base, .. } = required;
        let base_tree = self.repo.tree(base).await?;
        let mut checked = first;
        let mut runs_now = 1;
        let finding = loop {
            let history = History { runs_now, ..self.history((command, tree), (command, &base_tree)) };
            match weigh(&history, &terms(&checked.measure)) {
                Ok(finding) => break finding,
                Err(Rerun::Base) => self.run_base(command, base, commit).await?,
                Err(Rerun::Tree) => {
                    if required.users_checkout.is_none() {
                        self.reset(commit, tree, OnReset::Discard).await?;
                    }
                    checked = self.check_required(required, Purpose::Again).await?;
                    runs_now += 1;
                }
            }
        };
        self.note_flaky(&finding.flaky)?;
        if let Some(fault @ Fault::Environment { .. }) = &finding.fault {
            return Err(self.broken_environment(&fault.reason(label, checked.measure.exit), &checked.output));
        }
        Ok((checked, finding))
    }

    async fn check_required(&self, required: Required<'_>, purpose: Purpose) -> Result<Checked> {
        let folder = required.users_checkout.unwrap_or(&self.checkout()?.path);
        self.check(folder, required.command, required.tree, purpose).await
    }

    /// What the ledger knows of a command on a tree, and of a command on the base's tree.
    pub(in crate::flow) fn history(&self, (command, tree): (&str, &str), on_base: (&str, &str)) -> History {
        let run = self.run();
        let recall = |checks: Vec<&Check>| -> Vec<Seen> {
            let seen = |check: &Check| {
                let lost = || Measure { exit: check.exit, ..Measure::default() };
                Seen { id: check.id, measure: self.recall(check.id).map_or_else(lost, |known| known.measure) }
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
    pub(in crate::flow) async fn run_base(&self, command: &str, base: &str, commit: &str) -> Result<()> {
        let settings = self.settings();
        let tree = self.repo.tree(base).await?;
        // A fresh checkout has none of the change's build output. But its teardown would stop the services that
        // it shares with the worktree.
        let checked = if settings.fresh_checkout && settings.teardown_cmd.is_none() {
            let check = async |checkout: &_| self.check(checkout, command, &tree, Purpose::BaseAgain).await;
            self.in_fresh_checkout(base, check).await?
        } else {
            self.check_older_tree(command, &tree, Purpose::BaseAgain, commit).await?
        };
        if self.run().open_attempt().is_none() {
            self.settle(OnReset::Discard).await?;
        }
        checked.map(drop).map_err(|failure| set_up_problem(&failure).into())
    }

    /// Checks `tree` in the worktree, which holds `commit` before and after. The inner error is a failure of set-up.
    pub(in crate::flow) async fn check_older_tree(
        &self,
        command: &str,
        tree: &str,
        purpose: Purpose,
        commit: &str,
    ) -> Result<Result<Checked, Rejection>> {
        let checkout = self.checkout()?;
        self.unsettle()?;
        self.reset(commit, &self.with_ignores_of(commit, tree).await?, OnReset::Discard).await?;
        let checked = async {
            match self.set_up(checkout).await? {
                Some(failure) => Ok(Err(failure)),
                None => self.check(checkout, command, tree, purpose).await.map(Ok),
            }
        };
        let checked: Result<_> = checked.await;
        // Even after an interrupt, or the next start would take the older files for a person's edit.
        self.reset(commit, &self.repo.tree(commit).await?, OnReset::Discard).await?;
        let checked = checked?;
        self.set_up(checkout).await?;
        Ok(checked)
    }

    pub(in crate::flow) fn note_flaky(&self, tests: &[String]) -> Result<()> {
        let known = self.run().flaky.clone();
        let tests: Vec<String> =
            tests.iter().filter(|name| !known.contains(*name)).take(1000).cloned().collect();
        if tests.is_empty() { Ok(()) } else { self.record(Event::Flaky { tests }) }
    }

    pub(in crate::flow) fn broken_environment(&self, reason: &str, output: &str) -> anyhow::Error {
        // What set-up installed may be what is missing, so the next start installs it again.
        let _ = std::fs::remove_file(self.own_file("set-up"));
        let message = format!("the environment is broken: {reason}\n{}", failing_lines(output));
        Problem::failed(message.trim_end())
            .hint("mend it and run the same command again; the work is then judged with no new call")
            .into()
    }
}
