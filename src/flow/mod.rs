//! Drives a run: the loop over its steps, and the attempt that the steps share.

mod attempt;
mod audit;
mod base;
mod baseline;
mod brief;
mod by_hand;
mod call;
mod check;
mod checkouts;
mod clean;
mod criteria;
mod disk;
mod driver;
mod evidence;
mod factory;
mod final_gate;
mod finish;
pub mod follow;
mod goal_locks;
mod identify;
mod import;
mod judge;
mod local_files;
mod local_merge;
mod managed;
mod measure;
mod message;
mod moved_base;
mod new_tests;
mod opening;
mod plan_edits;
mod plan_file;
pub mod preflight;
mod privacy;
mod python;
mod ratchet;
mod recover;
mod repair;
mod request;
mod requested_changes;
mod round;
mod rules;
pub mod runtime;
mod slots;
mod steps;
mod stray_writes;
mod ticket;
pub mod trusted;
mod wait;
mod waive;
mod writeback;

use std::ops::ControlFlow;

use anyhow::Result;
pub use audit::{find_receipt, rerun};
pub use clean::{CleanOptions, Cleaned, clean, is_cancelled};
use driver::Driver;
pub use finish::Finish;
pub use identify::run_name;
pub use local_merge::roll_back_abandoned;
pub use privacy::learn_secrets;
pub use request::{Drafting, Options, Request, setup};
pub use requested_changes::{edited_plan, rewind_by_hand};
pub use waive::{only_a_person, waive};
pub use writeback::TicketSync;

use crate::model::{Outcome, Problem, Run, Step, Stop};
use crate::report::{progress, verbs};

impl Request {
    /// Takes the run as far as it will go. An error means that it never started, and nothing was spent.
    pub async fn drive(self, started: impl FnOnce(&str)) -> Result<Finish> {
        let driver = self.open().await?;
        started(&driver.run().name);
        let result = driver.walk().await;
        Ok(driver.finish(result).await)
    }
}

impl Driver {
    async fn walk(&self) -> Result<Stop> {
        self.publish_usage().await?;
        self.learn_what_is_private().await?;
        self.recover().await?;
        if let Some(step) = self.options.only {
            // What recovery took up may have sent the run back.
            self.run().admit(step)?;
            let is_stopped = self.take(step).await.0?.is_break();
            return Ok(match self.run().next() {
                None => self.conclusion(),
                Some(_) if is_stopped => stopped_at(step),
                Some(next) => {
                    waiting(format!("{step} is done"), &format!("go on with `autopilot step {next}`"))
                }
            });
        }
        if self.run().next().is_none()
            && let Some(doubt) = self.confirm_delivery().await?
        {
            tracing::warn!("{doubt}");
            return Ok(Stop { reason: Some(doubt), ..self.conclusion() });
        }
        while let Some(step) = self.run().next() {
            if let Some(last) = self.options.until.filter(|last| self.run().is_past(*last)) {
                return Ok(stopped_after(&self.run(), last));
            }
            if self.options.managed && step != Step::Worktree {
                return self.manage().await;
            }
            if self.take(step).await.0?.is_break() {
                return Ok(stopped_at(step));
            }
        }
        Ok(self.conclusion())
    }

    /// How a run ends that has no step left.
    fn conclusion(&self) -> Stop {
        let run = self.run();
        let delivery = run.delivery.as_ref();
        let outcome = delivery.map_or(Outcome::NotDelivered, |delivery| delivery.outcome());
        Stop { outcome, reason: delivery.and_then(|delivery| delivery.note.clone()), hint: None }
    }

    /// Takes the next step, for the loop, the `step` verb and a master alike, and reports it.
    async fn take(&self, step: Step) -> (Result<ControlFlow<()>>, serde_json::Value) {
        let mark = verbs::Mark::of(&self.run());
        let taken = Box::pin(self.perform(step)).await;
        let report = verbs::step(&self.run(), step, &mark, taken.as_ref().err().map(Problem::of).as_ref());
        if let Err(error) = self.store.add_report(&self.run(), &report) {
            tracing::warn!("{error:#}");
        }
        self.last_report.replace(Some(report.clone()));
        (taken, report)
    }

    async fn perform(&self, step: Step) -> Result<ControlFlow<()>> {
        self.may_go_on()?;
        self.learn_what_is_private().await?;
        progress::step(&self.run(), step);
        self.update_ticket_before_step().await;
        self.finish_open_attempt().await?;
        self.take_in_blockers().await?;
        match step {
            Step::Worktree => self.make_worktree().await?,
            Step::Research => self.research().await?,
            Step::Plan if self.run().goal.is_some() => self.plan_goal().await?,
            Step::Plan => self.plan().await?,
            Step::PlanCheckpoint => return self.plan_checkpoint().await,
            Step::Implement if self.run().goal.is_some() => self.implement_goal().await?,
            Step::Implement => self.implement().await?,
            Step::Review => {
                self.review().await?;
                self.confirm_goal().await?;
            }
            Step::Visual => self.verify_visually().await?,
            Step::ReviewCheckpoint => return self.review_checkpoint().await,
            Step::Verify => self.verify().await?,
            Step::Deliver => self.through_outages(async || Box::pin(self.deliver()).await).await?,
        }
        Ok(ControlFlow::Continue(()))
    }
}

fn stopped_after(run: &Run, last: Step) -> Stop {
    match last {
        Step::Plan if run.idea().is_some() && run.has_waiting_draft() => waiting(
            "the draft awaits your answer".into(),
            "accept it, edit it, or have it redrafted with `autopilot plan --change TEXT`",
        ),
        Step::PlanCheckpoint if run.idea().is_some() => waiting("the plan is accepted".into(), "start it"),
        _ => waiting(format!("stopped after {last}, as asked"), "run it again without --until"),
    }
}

fn stopped_at(checkpoint: Step) -> Stop {
    waiting(format!("stopped at {checkpoint}"), "run the same command again")
}

fn waiting(reason: String, hint: &str) -> Stop {
    Stop { outcome: Outcome::Waiting, reason: Some(reason), hint: Some(hint.into()) }
}
