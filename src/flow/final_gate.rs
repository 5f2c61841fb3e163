//! Holds the work as a whole to the base's bar: after the last task if attempts ran a quicker command,
//! and in a fresh checkout before delivery.

use anyhow::Result;

use super::driver::{Driver, Leavings};
use crate::config::{Baseline, detect};
use crate::gate::check::Ran;
use crate::gate::ratchet::Bar;
use crate::gate::trial::{Held, Trial};
use crate::git::Checkout;
use crate::model::{Event, FinalPass, Kind, Problem, Purpose, Rejection, Subject, text};
use crate::process::secrets;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    AfterTasks,
    Final,
}

impl Driver {
    pub(super) async fn full_check(&self) -> Result<()> {
        let commands = self.run().commands.clone();
        let Some(command) = commands.verify.filter(|_| commands.task_verify.is_some()) else { return Ok(()) };
        if !self.is_empty().await? {
            let pass = self.pass(Stage::AfterTasks).await?;
            self.record(Event::StandardSet { command, check: pass.checks.first().copied() })?;
        }
        Ok(())
    }

    /// Returns once the head has passed.
    pub(super) async fn final_gate(&self) -> Result<()> {
        if self.run().valid_pass().is_none() {
            self.record(Event::FinalGatePassed { pass: self.pass(Stage::Final).await? })?;
        }
        Ok(())
    }

    /// A failure is run once more, and then gets one fixer attempt.
    async fn pass(&self, stage: Stage) -> Result<FinalPass> {
        loop {
            self.pin_criteria()?;
            let (head, (trial, baseline)) = (self.run().head.clone(), self.trial(stage).await?);
            let (mut held, mut pass) = self.hold_trial(&trial, stage, Purpose::Attempt).await?;
            if held.failure.is_some() {
                let first = held.measure;
                (held, pass) = self.hold_trial(&trial, stage, Purpose::Again).await?;
                self.note_flaky(&first, &held.measure, held.failure.is_none())?;
            }
            let Some(failure) = held.failure else {
                let stopped_early = held.measure.results.stopped_early;
                return Ok(FinalPass {
                    baseline,
                    floor: trial.bar.floor,
                    tolerated: held.tolerated,
                    stopped_early,
                    ..pass
                });
            };
            let subject = Subject::FinalGate { failure: failure.clone(), early: stage == Stage::AfterTasks };
            if !self.run().exhausted(&subject, 1) {
                self.attempt(subject).await?;
            }
            if self.run().head == head {
                return Err(not_passed(stage, &failure).into());
            }
        }
    }

    /// What the head has to pass, and the baseline that the bar comes from.
    async fn trial(&self, stage: Stage) -> Result<(Trial, Option<usize>)> {
        let (commands, base) = (self.run().commands.clone(), self.run().base.commit.clone());
        let baseline = match &commands.verify {
            Some(command) => Some(self.baseline(command, &base).await?),
            None => None,
        };
        let (run, is_strict) = (self.run(), self.settings().baseline == Baseline::Strict);
        let bar = baseline
            .as_ref()
            .map(|base| Bar::of(&base.measure, run.excused(), is_strict))
            .unwrap_or_default();
        let mut others: Vec<(String, String)> =
            commands.demo.map(|demo| ("the demo command".into(), demo)).into_iter().collect();
        for criterion in run.criteria() {
            others.extend(
                criterion
                    .due()
                    .iter()
                    .map(|command| (format!("criterion {}", criterion.id), command.clone())),
            );
        }
        others.retain(|_| stage == Stage::Final);
        Ok((Trial { verify: commands.verify, bar, others }, baseline.map(|base| base.id)))
    }

    async fn hold_trial(&self, trial: &Trial, stage: Stage, purpose: Purpose) -> Result<(Held, FinalPass)> {
        let (commit, settings) = (self.run().head.clone(), self.settings());
        let (tree, fresh) =
            (self.repo.tree(&commit).await?, stage == Stage::Final && settings.fresh_checkout);
        let (purpose, mut checks) =
            (if stage == Stage::Final { Purpose::FinalGate } else { purpose }, Vec::new());
        let mut hold = async |checkout: &Checkout| {
            let run = async |command: &str| {
                let checked = self.check(checkout, command, &tree, purpose).await?;
                checks.push(checked.id);
                Ok(Ran { measure: checked.measure, output: checked.output, seconds: 0.0 })
            };
            trial.hold(&self.repo, checkout, &tree, run).await
        };
        let held = if trial.commands().is_empty() {
            Held::default()
        } else if fresh {
            let held = self.in_fresh_checkout(&commit, hold).await?;
            held.unwrap_or_else(|failure| Held { failure: Some(failure), ..Held::default() })
        } else {
            self.prepare().await?;
            hold(self.checkout()?).await?
        };
        self.settle(Leavings::Discard).await?;
        let setup = settings
            .setup_cmd
            .clone()
            .or(detect::detect(&self.run().worktree).setup)
            .map(|setup| secrets::mask(&setup).into());
        Ok((held, FinalPass { commit, tree, fresh, setup, checks, ..FinalPass::default() }))
    }
}

fn not_passed(stage: Stage, failure: &Rejection) -> Problem {
    let gate = if stage == Stage::Final { "the final gate" } else { "the full check after the last task" };
    let message = format!("{gate} failed: {}\n{}", failure.reason, text::tail(&failure.output, 2000));
    let waive = if failure.reason.starts_with("criterion") {
        "; a wrong criterion can be waived with `autopilot waive`"
    } else {
        ""
    };
    Problem::new(Kind::NotDelivered, message.trim_end()).hint(format!(
        "mend it in the worktree, or run the same command again for another fixer attempt{waive}"
    ))
}
