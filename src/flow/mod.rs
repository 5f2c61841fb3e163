//! Drives a run: the loop over its steps, and the attempt that the steps share.

mod attempt;
mod audit;
mod base;
mod bite;
mod brief;
mod by_hand;
mod call;
mod check;
mod checkouts;
mod clean;
mod criteria;
mod driver;
mod final_gate;
mod finish;
mod identify;
mod import;
mod judge;
mod opening;
mod plan_file;
pub mod preflight;
mod ratchet;
mod recover;
mod request;
mod slots;
pub mod runtime;
mod steps;
mod wait;
mod waive;
mod wishes;

use anyhow::Result;
pub use audit::{find_receipt, rerun};
pub use clean::{Cleaned, clean};
use driver::Driver;
pub use finish::Finish;
pub use request::{Drafting, Options, Request, setup};
pub use waive::{only_a_person, waive};

use crate::model::{Outcome, Phase, Run, Step, Stop};
use crate::report::progress;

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
        self.recover().await?;
        while let Some(step) = self.run().next() {
            // The planning of a later milestone comes after the review, whatever its number.
            let reached = if step == Step::Plan && self.run().phase >= Phase::ImplementDone {
                Step::ReviewCheckpoint
            } else {
                step
            };
            if let Some(last) = self.options.until.filter(|last| reached > *last) {
                return Ok(stopped_after(&self.run(), last));
            }
            self.may_go_on()?;
            progress::step(&self.run(), step);
            self.finish_open_attempt().await?;
            if self.perform(step).await?.is_break() {
                return Ok(waiting(format!("stopped at {step}"), "run the same command again"));
            }
        }
        let run = self.run();
        let delivery = run.delivery.as_ref();
        let outcome = delivery.map_or(Outcome::NotDelivered, |delivery| delivery.outcome());
        Ok(Stop { outcome, reason: delivery.and_then(|delivery| delivery.note.clone()), hint: None })
    }

    async fn perform(&self, step: Step) -> Result<std::ops::ControlFlow<()>> {
        match step {
            Step::Worktree => self.make_worktree().await?,
            Step::Research => self.research().await?,
            Step::Plan => self.plan().await?,
            Step::PlanCheckpoint => return self.plan_checkpoint().await,
            Step::Implement => self.implement().await?,
            Step::Review => self.review().await?,
            Step::ReviewCheckpoint => return self.review_checkpoint().await,
            Step::Deliver => self.deliver().await?,
        }
        Ok(std::ops::ControlFlow::Continue(()))
    }
}

fn stopped_after(run: &Run, last: Step) -> Stop {
    match last {
        Step::Plan if run.idea().is_some() => waiting(
            "the draft awaits your answer".into(),
            "accept it, edit it, or have it redrafted with `autopilot plan --change TEXT`",
        ),
        Step::PlanCheckpoint if run.idea().is_some() => waiting("the plan is accepted".into(), "start it"),
        _ => waiting(format!("stopped after {last}, as asked"), "run it again without --until"),
    }
}

fn waiting(reason: String, hint: &str) -> Stop {
    Stop { outcome: Outcome::Waiting, reason: Some(reason), hint: Some(hint.into()) }
}
