//! The two checkpoints, where an interactive run waits for a person to approve the plan or to choose the delivery.

use std::ops::ControlFlow;

use anyhow::Result;

use super::checkpoint_wait::{Heard, hear};
use super::live_plan::take_up_plan_edit;
use super::plan;
use crate::flow::context::{Drafting, RunContext};
use crate::flow::{checkouts, checks};
use crate::model::{Action, Event, Kind, Phase, Problem, Reply, Revision, Step};
use crate::report::progress;

/// Approves the plan. An interactive run asks first, and `Break` means that the run stops without an answer.
pub async fn plan_checkpoint(ctx: &RunContext) -> Result<ControlFlow<()>> {
    let is_approved_by_person = match hear(ctx, Step::PlanCheckpoint).await? {
        Heard::Reply(Reply::Go) => {
            take_up_edits(ctx, None).await?;
            true
        }
        Heard::Reply(Reply::Changes { text }) => {
            take_up_edits(ctx, Some(Event::ChangesRequested { text })).await?;
            return Ok(ControlFlow::Continue(()));
        }
        Heard::NotAsked => {
            if ctx.run().idea().is_some() && ctx.options.drafting.is_none() && ctx.options.only.is_none() {
                let problem = Problem::new(Kind::Refused, "the draft is not accepted yet");
                return Err(problem.hint("read it with `autopilot plan`, and accept it").into());
            }
            ctx.options.drafting == Some(Drafting::Accept)
        }
        Heard::Stop | Heard::Revision | Heard::Reply(Reply::Deliver { .. }) => {
            return Ok(ControlFlow::Break(()));
        }
    };
    if is_approved_by_person && ctx.run().holds_commands() {
        ctx.record(Event::PlanApprovedByPerson)?;
        checks::pin_criteria(ctx).await?;
    }
    plan::adopt_drafted_commands(ctx)?;
    ctx.recorder.advance(Phase::PlanApproved)?;
    Ok(ControlFlow::Continue(()))
}

/// Approves the reviewed work. An interactive run asks how to deliver it, and `Break` means that the run stops
/// without an answer.
pub async fn review_checkpoint(ctx: &RunContext) -> Result<ControlFlow<()>> {
    let is_goal_without_changes = ctx.run().goal.is_some() && checkouts::is_empty(ctx).await?;
    if !ctx.run().checkpoint_answered && !is_goal_without_changes {
        match hear(ctx, Step::ReviewCheckpoint).await? {
            Heard::Reply(Reply::Deliver { action }) => take_up_approval(ctx, action).await?,
            Heard::Reply(Reply::Changes { text }) => {
                let revised = ctx.run().revised_event(&Revision { text, action: None });
                take_up_edits(ctx, Some(revised)).await?;
            }
            Heard::Revision => take_up_edits(ctx, ctx.run().due_revisions()).await?,
            Heard::NotAsked => {}
            Heard::Stop | Heard::Reply(Reply::Go) => return Ok(ControlFlow::Break(())),
        }
        // After a revision, or a task that the person added to the plan meanwhile, the run has gone back to its tasks.
        if ctx.run().phase < Phase::ImplementDone {
            return Ok(ControlFlow::Continue(()));
        }
    }
    ctx.recorder.advance(Phase::ReviewApproved)?;
    Ok(ControlFlow::Continue(()))
}

/// Records the chosen delivery, unless the person has added work to the plan while the run waited.
async fn take_up_approval(ctx: &RunContext, action: Action) -> Result<()> {
    let is_typed = ctx.run().approved_action().is_none();
    let own_edit = checkouts::edited_plan(&ctx.run())?;
    ctx.recorder.record_all(own_edit)?;
    take_up_plan_edit(ctx, &[]).await?;
    if ctx.run().next() == Some(Step::ReviewCheckpoint) {
        ctx.record(Event::ActionChosen { action })?;
    } else if is_typed {
        // The recorder has said this of an approval that came through the inbox.
        progress::approval_lapsed(action);
    }
    checkouts::take_up_changes(ctx).await
}

/// Makes tasks of the revisions that have come through the inbox. Call it between steps.
pub fn take_up_revisions(ctx: &RunContext) -> Result<()> {
    ctx.recorder.record_all(ctx.run().due_revisions())
}

/// Records the events of a person's answer, and what they changed in the plan and in the worktree while the run waited.
pub(super) async fn take_up_edits(ctx: &RunContext, answer: impl IntoIterator<Item = Event>) -> Result<()> {
    let edit = checkouts::edited_plan(&ctx.run())?;
    ctx.recorder.record_all(answer.into_iter().chain(edit))?;
    checkouts::take_up_changes(ctx).await
}
