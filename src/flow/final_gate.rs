//! Holds the work as a whole to the base's bar: after the last task if attempts ran a quicker command,
//! and in a fresh checkout before delivery.

use anyhow::Result;

use super::check::Checked;
use super::driver::{Driver, Leavings};
use crate::config::{Baseline, detect};
use crate::gate::check::Ran;
use crate::gate::ratchet::Bar;
use crate::gate::trial::{Demand, Held, Trial};
use crate::git::Checkout;
use crate::model::{Event, FinalPass, Kind, Problem, Purpose, Rejection, Step, Subject, text};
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
            if let (None, Some(check)) = (&held.failure, pass.checks.first()) {
                held.failure = self.catch_up(*check, &held.measure).await?;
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
                return Err(not_passed(stage, pass.fresh, &failure).into());
            }
        }
    }

    pub(super) fn bar(&self, baseline: &Checked) -> Bar {
        Bar::of(&baseline.measure, self.run().excused(), self.settings().baseline == Baseline::Strict)
    }

    /// What the head has to pass, and the baseline that the bar comes from.
    async fn trial(&self, stage: Stage) -> Result<(Trial, Option<usize>)> {
        let (commands, base) = (self.run().commands.clone(), self.run().base.commit.clone());
        let baseline = match &commands.verify {
            Some(command) => Some(self.baseline(command, &base).await?),
            None => None,
        };
        let (run, bar) = (self.run(), baseline.as_ref().map(|base| self.bar(base)).unwrap_or_default());
        let demo = commands.demo.map(|command| Demand {
            label: "the demo command".into(),
            command,
            tolerant: false,
        });
        let mut others = Vec::from_iter(demo);
        for criterion in run.criteria() {
            let (label, tolerant) = (format!("criterion {}", criterion.id), criterion.wish.task.is_none());
            others.extend(criterion.due().iter().map(|command| Demand {
                label: label.clone(),
                command: command.clone(),
                tolerant,
            }));
        }
        let demand = |(label, command): (&str, &String)| Demand {
            label: label.into(),
            command: command.clone(),
            tolerant: false,
        };
        others.extend(run.goal_demands().into_iter().map(demand));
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
        let setup = super::request::setup(&settings, &detect::detect(&self.run().worktree))
            .map(|setup| secrets::mask(&setup).into());
        Ok((held, FinalPass { commit, tree, fresh, setup, checks, ..FinalPass::default() }))
    }
}

fn not_passed(stage: Stage, fresh: bool, failure: &Rejection) -> Problem {
    let gate = if stage == Stage::Final { "the final gate" } else { "the full check after the last task" };
    let message = format!("{gate} failed: {}\n{}", failure.reason, text::last_lines(&failure.output, 25));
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
