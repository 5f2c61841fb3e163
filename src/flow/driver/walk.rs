//! The loop over the steps of a run. What each step does is in `steps/` and the modules that `steps/` imports.

use std::cell::RefCell;
use std::ops::ControlFlow;

use anyhow::Result;

use super::finish::{self, Finish};
use super::{confirm, managed, recover, stops};
use crate::flow::agents::{self, Agents};
use crate::flow::context::{self, RunContext, privacy};
use crate::flow::{checks, deliver, steps};
use crate::model::{Problem, Step, Stop, Ticket};
use crate::report::progress;
use crate::report::verbs::{StepReport, StepStart};

pub struct Driver {
    pub ctx: RunContext,
    agents: Agents,
    /// The ticket, if it was fetched before the run was created. That way a wrong id creates nothing.
    fetched: RefCell<Option<Ticket>>,
    /// The report of the last step that this start took.
    last_report: RefCell<Option<StepReport>>,
}

impl Driver {
    pub fn new(ctx: RunContext, agents: Agents, fetched: Option<Ticket>) -> Self {
        Self { ctx, agents, fetched: RefCell::new(fetched), last_report: RefCell::default() }
    }

    /// Takes steps until the run is finished, or until it has to stop.
    pub async fn walk(&self) -> Result<Stop> {
        let ctx = &self.ctx;
        agents::publish_usage(ctx).await?;
        privacy::learn_what_is_private(ctx).await?;
        steps::take_up_revisions(ctx)?;
        recover::recover(ctx).await?;
        if let Some(step) = ctx.options.only {
            // Recovery may have sent the run back to an earlier step, so the request is checked again.
            ctx.run().admit(step)?;
            let (taken, _) = self.take(step).await;
            return Ok(stops::after_single_step(&ctx.run(), step, taken?));
        }
        if ctx.run().next().is_none()
            && let Some(doubt) = confirm::confirm_delivery(ctx).await?
        {
            tracing::warn!("{doubt}");
            return Ok(Stop { reason: Some(doubt), ..stops::conclusion(&ctx.run()) });
        }
        while let Some(step) = ctx.run().next() {
            if let Some(last) = ctx.options.until
                && ctx.run().is_past(last)
            {
                return Ok(stops::stopped_after(&ctx.run(), last));
            }
            if ctx.options.managed && step != Step::Worktree {
                return managed::manage(ctx, &self.agents, &async |step| self.take(step).await).await;
            }
            let (taken, _) = self.take(step).await;
            if taken?.is_break() {
                return Ok(stops::stopped_at(step));
            }
        }
        Ok(stops::conclusion(&ctx.run()))
    }

    /// Takes the next step, and stores its report. The loop, the `step` verb and a master all come through here.
    async fn take(&self, step: Step) -> (Result<ControlFlow<()>>, StepReport) {
        let ctx = &self.ctx;
        let began = StepStart::now(&ctx.run());
        let taken = Box::pin(self.perform(step)).await;
        let failure = taken.as_ref().err().map(Problem::of);
        let report = StepReport::new(&ctx.run(), step, &began, failure.as_ref());
        if let Err(error) = ctx.recorder.store().add_report(&ctx.run(), &serde_json::json!(report)) {
            tracing::warn!("{error:#}");
        }
        self.last_report.replace(Some(report.clone()));
        (taken, report)
    }

    /// Performs one step. `Break` means that the user stopped at a checkpoint.
    async fn perform(&self, step: Step) -> Result<ControlFlow<()>> {
        let Self { ctx, agents, .. } = self;
        context::may_go_on(ctx)?;
        privacy::learn_what_is_private(ctx).await?;
        progress::step(&ctx.run(), step);
        if !ctx.ticket_sync.is_backing_off() {
            ctx.ticket_sync.update(&ctx.recorder, &ctx.settings()).await;
        }
        recover::finish_open_attempt(ctx, agents).await?;
        recover::merge_in_blockers(ctx, agents).await?;
        let is_goal = ctx.run().goal.is_some();
        match step {
            Step::Worktree => steps::make_worktree(ctx).await?,
            Step::Research => steps::research(ctx, agents, self.fetched.take()).await?,
            Step::Plan if is_goal => steps::plan_goal(ctx, agents).await?,
            Step::Plan => steps::plan(ctx, agents).await?,
            Step::PlanCheckpoint => return steps::plan_checkpoint(ctx).await,
            Step::Implement if is_goal && !ctx.run().implements_revision() => {
                steps::implement_goal(ctx, agents).await?
            }
            Step::Implement => steps::implement(ctx, agents).await?,
            Step::Review => {
                steps::review(ctx, agents).await?;
                // A review's fix may have undone what a goal had reached.
                checks::confirm_goal(ctx).await?;
            }
            Step::Visual => steps::verify_visually(ctx, agents).await?,
            Step::ReviewCheckpoint => return steps::review_checkpoint(ctx).await,
            Step::Verify => steps::verify(ctx, agents).await?,
            Step::Deliver => deliver::deliver(ctx, agents).await?,
        }
        steps::take_up_plan_edit(ctx, &[]).await?;
        steps::take_up_revisions(ctx)?;
        Ok(ControlFlow::Continue(()))
    }

    /// Closes the start, however `walk` ended.
    pub async fn finish(self, result: Result<Stop>) -> Finish {
        finish::finish(self.ctx, result, self.last_report.into_inner()).await
    }
}
