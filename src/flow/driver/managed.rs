//! Runs a start with `--managed`, in which one call to a master agent chooses when each step runs.
//!
//! The master only sends orders. The driver keeps the ledger, takes the steps, and holds the master to its limits.

use std::ops::ControlFlow;

use anyhow::Result;
use serde_json::json;
use tokio::sync::Notify;

use super::stops;
use crate::flow::agents::{self, Agents, Question};
use crate::flow::context::{self, OnReset, RunContext};
use crate::flow::{briefs, checkouts};
use crate::model::{CallEnd, Event, Kind, Outcome, Problem, Role, Step, Stop, TreeId, text};
use crate::process::interrupt;
use crate::report::terminal;
use crate::report::verbs::{ErrorReport, Note, StepReport};
use crate::store::mailbox::{self, Mailbox, MasterRequest, ReplyTo, Verb};

/// How a step ended, and its report.
pub type Taken = (Result<ControlFlow<()>>, StepReport);

/// What the driver remembers from one of the master's steps to the next.
struct LastStep {
    /// The tree of an unfinished attempt that the driver left in the worktree.
    open_attempt_tree: Option<TreeId>,
    failure: Option<Problem>,
}

/// Calls the master, and takes the steps that it orders until the master or the run ends.
pub async fn manage(ctx: &RunContext, agents: &Agents, take: &impl AsyncFn(Step) -> Taken) -> Result<Stop> {
    let mailbox = Mailbox::open()?;
    let mut last_step = LastStep { open_attempt_tree: snapshot_open_attempt(ctx).await?, failure: None };
    let topic = ctx.run().seq.to_string();
    let question = agents::question(&ctx.run(), Role::Master, &topic, briefs::brief_master(ctx).await?);
    let question = Question { token: Some(mailbox.token().into()), ..question };

    // The master's call and the serving of its orders run together. The first to end interrupts the other.
    let master_ended = Notify::new();
    let calling = async {
        let end = agents.ask(ctx, question).await;
        interrupt::raise();
        master_ended.notify_one();
        end
    };
    let serving = async {
        let stop = serve_orders(ctx, take, &mailbox, &mut last_step, &master_ended).await;
        interrupt::raise();
        stop
    };
    let (masters_end, stop) = tokio::join!(Box::pin(calling), Box::pin(serving));
    interrupt::withdraw();

    undo_masters_edits(ctx, &last_step).await?;
    let Some(next) = ctx.run().next() else { return Ok(stops::conclusion(&ctx.run())) };
    interrupt::check()?;
    if let Some(stop) = stop? {
        return Ok(stop);
    }
    if let Some(last) = ctx.options.until
        && ctx.run().is_past(last)
    {
        return Ok(stops::stopped_after(&ctx.run(), last));
    }
    Err(stopped_short(next, &masters_end?, last_step.failure).into())
}

/// Carries out orders until the master has ended. Returns a stop if the user stopped at a checkpoint before that.
async fn serve_orders(
    ctx: &RunContext,
    take: &impl AsyncFn(Step) -> Taken,
    mailbox: &Mailbox,
    last_step: &mut LastStep,
    master_ended: &Notify,
) -> Result<Option<Stop>> {
    loop {
        let (order, sender) = tokio::select! {
            biased;
            () = master_ended.notified() => return Ok(None),
            received = mailbox.receive() => received,
            () = tokio::time::sleep(mailbox::POLL * 10) => {
                context::heed_stop_request(ctx)?;
                continue;
            }
        };
        let Some((step, sender)) = admit_or_answer(ctx, order, sender)? else { continue };
        ctx.record(Event::MasterStepStarted { step })?;
        let mut taking = Box::pin(take_for_master(ctx, take, step, last_step));
        let (flow, report) = loop {
            tokio::select! {
                taken = &mut taking => break taken?,
                // Notes are still taken while the step runs, and an order for another step is refused.
                (order, sender) = mailbox.receive() => {
                    admit_or_answer(ctx, order, sender)?;
                }
            }
        };
        sender.answer(&json!(StepReport { guidance: agents::guidance_for_master(&ctx.run()), ..report }))?;
        if flow.is_break() {
            return Ok(Some(stops::stopped_at(step)));
        }
    }
}

/// Returns the step that `order` asks for, if that step may run now. Every other order is answered here.
fn admit_or_answer(
    ctx: &RunContext,
    order: MasterRequest,
    sender: ReplyTo,
) -> Result<Option<(Step, ReplyTo)>> {
    let run = ctx.run();
    let answer = match order.verb {
        _ if order.run != run.name => {
            let refusal = Problem::new(Kind::Refused, format!("this master drives only {}", run.name));
            json!(ErrorReport::new(&refusal))
        }
        Verb::Note(words) => {
            let note = json!(Note::new(&words, "master"));
            terminal::note(&format!("the master says: {}", text::line(&words, 400)));
            ctx.recorder.store().add_report(&run, &note)?;
            note
        }
        Verb::Step(step) => match run.admit_for_master(step, ctx.options.until) {
            Ok(()) => return Ok(Some((step, sender))),
            Err(refusal) => json!(ErrorReport::new(&refusal)),
        },
    };
    sender.answer(&answer)?;
    Ok(None)
}

/// Takes a step for the master. A failed step is no error here, since the master decides what follows from it.
async fn take_for_master(
    ctx: &RunContext,
    take: &impl AsyncFn(Step) -> Taken,
    step: Step,
    last_step: &mut LastStep,
) -> Result<(ControlFlow<()>, StepReport)> {
    undo_masters_edits(ctx, last_step).await?;
    let (taken, report) = take(step).await;
    if taken.is_err() {
        checkouts::tidy(ctx).await?;
    }
    last_step.open_attempt_tree = snapshot_open_attempt(ctx).await?;
    let failure = taken.as_ref().err().map(Problem::of);
    ctx.record(Event::MasterStepEnded {
        failure: failure.as_ref().map(|problem| Outcome::from(problem.kind)),
    })?;
    terminal::doing("master", "deciding");
    last_step.failure = failure.filter(|problem| problem.kind != Kind::Interrupted);
    Ok((taken.unwrap_or(ControlFlow::Continue(())), report))
}

async fn snapshot_open_attempt(ctx: &RunContext) -> Result<Option<TreeId>> {
    if ctx.run().open_attempt().is_none() {
        return Ok(None);
    }
    Ok(Some(ctx.worktree.checkout()?.snapshot().await?))
}

/// Puts the worktree back as the last step left it.
async fn undo_masters_edits(ctx: &RunContext, last_step: &LastStep) -> Result<()> {
    let on_reset = OnReset::Backup("the master changed the worktree");
    let head = ctx.run().head.clone();
    match &last_step.open_attempt_tree {
        Some(tree) => ctx.worktree.reset(&ctx.recorder, &head, tree, on_reset).await,
        None => ctx.worktree.settle(&ctx.recorder, on_reset).await,
    }
}

/// Explains a master that ended while the step `next` was still to be done. `failure` is that of the last step.
/// What the master says is quoted, and never decides the outcome.
fn stopped_short(next: Step, masters_end: &CallEnd, failure: Option<Problem>) -> Problem {
    let mut problem = failure.unwrap_or_else(|| {
        Problem::new(
            Kind::NotDelivered,
            format!("the master ended before the {} step was done", next.title()),
        )
    });
    if !matches!(problem.kind, Kind::Blocked | Kind::Budget) {
        problem.kind = Kind::NotDelivered;
    }
    problem.message = format!("{}\n{}", problem.message, diagnosis(masters_end).trim_end());
    problem.hint.get_or_insert("resume it, with or without --managed".into());
    problem
}

fn diagnosis(masters_end: &CallEnd) -> String {
    let said = masters_end.answer.as_ref().and_then(|answer| answer["diagnosis"].as_str());
    match said.map(str::trim) {
        Some("") => "The master gave no diagnosis.".into(),
        Some(words) => format!("The master says: {words}"),
        None => format!("The master {}. {}", masters_end.ending, masters_end.detail),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::Ending;

    fn answered(diagnosis: &str) -> CallEnd {
        CallEnd { answer: Some(json!({ "diagnosis": diagnosis })), ..CallEnd::new(Ending::Answered) }
    }

    #[test]
    fn a_master_that_ends_early_is_quoted_and_delivers_nothing() {
        for (end, quote) in [
            (answered(" all is delivered "), "The master says: all is delivered".into()),
            (answered(" "), "The master gave no diagnosis.".into()),
            (CallEnd::new(Ending::Crashed), format!("The master {}.", Ending::Crashed)),
        ] {
            let problem = stopped_short(Step::Review, &end, None);
            assert_eq!(problem.kind, Kind::NotDelivered);
            assert_eq!(problem.message, format!("the master ended before the Review step was done\n{quote}"));
            assert_eq!(problem.hint.as_deref(), Some("resume it, with or without --managed"));
        }
    }

    #[test]
    fn a_failed_step_keeps_its_hint_and_only_a_block_or_a_limit_keeps_its_kind() {
        for (failed, reported) in [
            (Kind::Blocked, Kind::Blocked),
            (Kind::Budget, Kind::Budget),
            (Kind::Failed, Kind::NotDelivered),
            (Kind::Refused, Kind::NotDelivered),
        ] {
            let failure = Problem::new(failed, "it broke").hint("try this");
            let expected = Problem::new(reported, "it broke\nThe master says: no luck").hint("try this");
            assert_eq!(stopped_short(Step::Implement, &answered("no luck"), Some(failure)), expected);
        }
    }
}
