//! Holds the work as a whole to the base's bar: after the last task if attempts ran a quicker command,
//! and in a fresh checkout before delivery.

use std::collections::BTreeSet;

use anyhow::Result;

use super::check::Checked;
use super::driver::{Driver, OnReset};
use crate::config::{Baseline, detect};
use crate::gate::check::Ran;
use crate::gate::final_checks::{FinalChecks, RequiredCommand, Round, RoundRunner};
use crate::gate::ratchet::PassThreshold;
use crate::gate::ratchet::evidence::History;
use crate::gate::results::failing_lines;
use crate::git::Checkout;
use crate::model::{Event, FinalPass, Kind, Problem, Purpose, Rejection, Step, Subject};
use crate::process::secrets;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    AfterTasks,
    Final,
}

impl Driver {
    pub(super) async fn full_check(&self) -> Result<()> {
        if self.run().commands.task_verify.is_some() && !self.is_empty().await? {
            self.pass(Stage::AfterTasks).await?;
        }
        Ok(())
    }

    /// Returns once the head has passed.
    pub(super) async fn final_gate(&self) -> Result<()> {
        if self.run().valid_pass().is_none() {
            self.record(Event::FinalGatePassed { pass: self.pass(Stage::Final).await? })?;
        }
        self.confirm_goal().await?;
        if self.run().next() == Some(Step::Implement) {
            let problem = Problem::new(
                Kind::NotDelivered,
                "the goal is no longer met, after a change that came after the review",
            );
            return Err(problem.hint("run the same command again to go on with its cycles").into());
        }
        Ok(())
    }

    /// A failure that the evidence does not excuse gets one fixer attempt.
    async fn pass(&self, stage: Stage) -> Result<FinalPass> {
        loop {
            self.pin_criteria().await?;
            let head = self.run().head.clone();
            let (final_checks, baseline) = self.final_checks(stage).await?;
            let mut rounds = Rounds::new(self, stage).await?;
            let mut result = final_checks.run(&mut rounds).await?;
            let pass = rounds.pass;
            self.note_flaky(&result.flaky)?;
            if let Some(failure) = &result.failure
                && result.is_environment_broken
            {
                return Err(self.broken_environment(&failure.reason, &failure.output));
            }
            if let (None, Some(check)) = (&result.failure, pass.checks.first()) {
                result.failure = self.ratchet_full_suite(*check, &result.measure).await?;
            }
            let Some(failure) = result.failure else {
                let stopped_early = result.measure.results.stopped_early;
                return Ok(FinalPass {
                    baseline,
                    min_passing: final_checks.threshold.min_passing,
                    tolerated: result.tolerated,
                    stopped_early,
                    ..pass
                });
            };
            let subject = Subject::FinalGate { failure: failure.clone(), early: stage == Stage::AfterTasks };
            if !self.run().exhausted(&subject, 1) {
                self.attempt(subject).await?;
            }
            if self.run().head == head {
                return Err(not_passed(stage, pass.fresh, &failure).into());
            }
        }
    }

    pub(super) fn threshold(&self, baseline: &Checked) -> PassThreshold {
        PassThreshold::of(
            &baseline.measure,
            self.run().excused(),
            self.settings().baseline == Baseline::Strict,
        )
    }

    /// What the head has to pass, and the baseline that the bar comes from.
    async fn final_checks(&self, stage: Stage) -> Result<(FinalChecks, Option<usize>)> {
        let (commands, base) = (self.run().commands.clone(), self.run().base.commit.clone());
        let baseline = match &commands.verify {
            Some(command) => Some(self.baseline(command, &base).await?),
            None => None,
        };
        let (run, threshold) =
            (self.run(), baseline.as_ref().map(|base| self.threshold(base)).unwrap_or_default());
        let demo = commands.demo.map(|command| RequiredCommand {
            label: "the demo command".into(),
            command,
            tolerant: false,
        });
        let mut others = Vec::from_iter(demo);
        for criterion in run.criteria() {
            let label = format!("criterion {}", criterion.id);
            let is_of_plan = criterion.wish.task.is_none();
            others.extend(criterion.due().iter().map(|command| RequiredCommand {
                label: label.clone(),
                command: command.clone(),
                tolerant: is_of_plan || commands.verify.as_ref() == Some(command),
            }));
        }
        let required = |(label, command): (&str, &String)| RequiredCommand {
            label: label.into(),
            command: command.clone(),
            tolerant: false,
        };
        others.extend(run.goal_demands().into_iter().map(required));
        others.retain(|_| stage == Stage::Final);
        Ok((FinalChecks { verify: commands.verify, threshold, others }, baseline.map(|base| base.id)))
    }
}

/// Runs a trial on the head, with the ledger as its memory.
struct Rounds<'a> {
    driver: &'a Driver,
    stage: Stage,
    base_tree: String,
    /// What the last round would prove.
    pass: FinalPass,
    is_first: bool,
}

impl<'a> Rounds<'a> {
    async fn new(driver: &'a Driver, stage: Stage) -> Result<Self> {
        let run = driver.run();
        let settings = driver.settings();
        let setup = super::request::setup(&settings, &detect::detect(&run.worktree));
        let pass = FinalPass {
            commit: run.head.clone(),
            tree: driver.repo.tree(&run.head).await?,
            fresh: stage == Stage::Final && settings.fresh_checkout,
            setup: setup.map(|setup| secrets::mask(&setup).into()),
            ..FinalPass::default()
        };
        Ok(Self { driver, stage, base_tree: driver.repo.tree(&run.base.commit).await?, pass, is_first: true })
    }
}

impl RoundRunner for Rounds<'_> {
    async fn round(&mut self, final_checks: &FinalChecks, excused: &BTreeSet<String>) -> Result<Round> {
        let driver = self.driver;
        let purpose = match self.stage {
            Stage::Final => Purpose::FinalGate,
            Stage::AfterTasks if self.is_first => Purpose::Attempt,
            Stage::AfterTasks => Purpose::Again,
        };
        self.is_first = false;
        let FinalPass { commit, tree, fresh, checks, .. } = &mut self.pass;
        checks.clear();
        let mut in_checkout = async |checkout: &Checkout| {
            let run = async |command: &str| {
                let checked = driver.check(checkout, command, tree, purpose).await?;
                checks.push(checked.id);
                Ok(Ran { measure: checked.measure, output: checked.output, seconds: 0.0 })
            };
            final_checks.round(&driver.repo, checkout, tree, excused, run).await
        };
        let round = if final_checks.commands().is_empty() {
            Round::default()
        } else if *fresh {
            driver.in_fresh_checkout(commit, in_checkout).await?.unwrap_or_else(Round::from)
        } else {
            driver.prepare().await?;
            in_checkout(driver.checkout()?).await?
        };
        driver.settle(OnReset::Discard).await?;
        Ok(round)
    }

    async fn run_base(&mut self, command: &str) -> Result<()> {
        let base = self.driver.run().base.commit.clone();
        self.driver.run_base(command, &base, &self.pass.commit).await
    }

    fn history(&self, command: &str, base_command: &str) -> History {
        self.driver.history((command, &self.pass.tree), (base_command, &self.base_tree))
    }
}

fn not_passed(stage: Stage, fresh: bool, failure: &Rejection) -> Problem {
    let gate = if stage == Stage::Final { "the final gate" } else { "the full check after the last task" };
    let message = format!("{gate} failed: {}\n{}", failure.reason, failing_lines(&failure.output));
    let waive = if failure.reason.starts_with("criterion") {
        "; a wrong criterion can be waived with `autopilot waive`"
    } else if fresh {
        "; if it passes only in the worktree, see AUTOPILOT_SYMLINKS, AUTOPILOT_SETUP_CMD and AUTOPILOT_FRESH_CHECKOUT"
    } else {
        ""
    };
    Problem::new(Kind::NotDelivered, message.trim_end()).hint(format!(
        "mend it in the worktree, or run the same command again for another fixer attempt{waive}"
    ))
}
