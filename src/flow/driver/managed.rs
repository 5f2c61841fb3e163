//! `--managed`: one master call chooses when each step runs. The driver keeps the run, takes the steps
//! itself, and holds the master to its limits.

use std::ops::ControlFlow;

use anyhow::Result;
use serde_json::Value;

use super::stops;
use crate::flow::agents;
use crate::flow::agents::{Agents, Question};
use crate::flow::context::{self, OnReset, RunContext};
use crate::flow::{briefs, checkouts};
use crate::model::{CallEnd, Event, Kind, Outcome, Problem, Role, Step, Stop, text};
use crate::process::interrupt;
use crate::report::{terminal, verbs};
use crate::store::mailbox::{self, Mailbox, Order, Sender, Verb};

/// How a step ended, and its report.
pub type Taken = (Result<ControlFlow<()>>, Value);

/// What the master's steps have come to.
#[derive(Default)]
struct Course {
    /// The worktree's files as the driver left them, if they are an open attempt's.
    left: Option<String>,
    /// Why the latest step failed, if it did.
    failure: Option<Problem>,
}

pub async fn manage(ctx: &RunContext, agents: &Agents, take: &impl AsyncFn(Step) -> Taken) -> Result<Stop> {
    let mailbox = Mailbox::open()?;
    let mut course = Course { left: open_files(ctx).await?, failure: None };
    let question = Question {
        token: Some(mailbox.token().into()),
        ..agents::question(
            &ctx.run(),
            Role::Master,
            &ctx.run().seq.to_string(),
            briefs::brief_master(ctx).await?,
        )
    };
    let (end, halt) = {
        let gone = tokio::sync::Notify::new();
        let master = async {
            let end = agents.ask(ctx, question).await;
            // Whichever of the two ends first takes the other along.
            interrupt::raise();
            gone.notify_one();
            end
        };
        let serving = async {
            let halt = serve(ctx, take, &mailbox, &mut course, &gone).await;
            interrupt::raise();
            halt
        };
        tokio::join!(Box::pin(master), Box::pin(serving))
    };
    interrupt::withdraw();
    undo_masters_edits(ctx, &course).await?;
    if ctx.run().next().is_none() {
        return Ok(stops::conclusion(&ctx.run()));
    }
    interrupt::check()?;
    match (halt?, ctx.options.until.filter(|last| ctx.run().is_past(*last))) {
        (Some(stop), _) => Ok(stop),
        (None, Some(last)) => Ok(stops::stopped_after(&ctx.run(), last)),
        (None, None) => Err(stopped_short(ctx.run().next(), &end?, course.failure).into()),
    }
}

/// Carries out orders until the master is gone, or until the user stops the run.
async fn serve(
    ctx: &RunContext,
    take: &impl AsyncFn(Step) -> Taken,
    mailbox: &Mailbox,
    course: &mut Course,
    gone: &tokio::sync::Notify,
) -> Result<Option<Stop>> {
    loop {
        let (order, sender) = tokio::select! {
            biased;
            () = gone.notified() => return Ok(None),
            received = mailbox.receive() => received,
            () = tokio::time::sleep(mailbox::POLL * 10) => {
                context::heed_stop_request(ctx)?;
                continue;
            }
        };
        let Some((step, sender)) = screen_order(ctx, order, sender)? else { continue };
        ctx.record(Event::Commissioned { step })?;
        let mut taking = Box::pin(take_for_master(ctx, take, step, course));
        let (flow, report) = loop {
            tokio::select! {
                taken = &mut taking => break taken?,
                (order, sender) = mailbox.receive() => drop(screen_order(ctx, order, sender)?),
            }
        };
        sender.answer(&report)?;
        if flow.is_break() {
            return Ok(Some(stops::stopped_at(step)));
        }
    }
}

/// The step to run for an order. Any other order is answered here.
fn screen_order(ctx: &RunContext, order: Order, sender: Sender) -> Result<Option<(Step, Sender)>> {
    let run = ctx.run();
    let answer = match order.verb {
        _ if order.run != run.name => {
            verbs::error(&Problem::new(Kind::Refused, format!("this master drives only {}", run.name)))
        }
        Verb::Note(words) => {
            let note = verbs::note(&words, "master");
            terminal::note(&format!("the master says: {}", text::line(&words, 400)));
            ctx.recorder.store().add_report(&run, &note).map(|()| note)?
        }
        Verb::Step(step) => match run.admit_for_master(step, ctx.options.until) {
            Ok(()) => return Ok(Some((step, sender))),
            Err(refusal) => verbs::error(&refusal),
        },
    };
    sender.answer(&answer).map(|()| None)
}

async fn take_for_master(
    ctx: &RunContext,
    take: &impl AsyncFn(Step) -> Taken,
    step: Step,
    course: &mut Course,
) -> Result<(ControlFlow<()>, Value)> {
    undo_masters_edits(ctx, course).await?;
    let (taken, report) = take(step).await;
    if taken.is_err() {
        checkouts::tidy(ctx).await?;
    }
    course.left = open_files(ctx).await?;
    let failure = taken.as_ref().err().map(Problem::of);
    ctx.record(Event::Reported { failure: failure.as_ref().map(|problem| Outcome::from(problem.kind)) })?;
    terminal::doing("master", "deciding");
    course.failure = failure.filter(|problem| problem.kind != Kind::Interrupted);
    Ok((taken.unwrap_or(ControlFlow::Continue(())), report))
}

async fn open_files(ctx: &RunContext) -> Result<Option<String>> {
    if ctx.run().open_attempt().is_none() {
        return Ok(None);
    }
    ctx.worktree.checkout()?.snapshot().await.map(Some)
}

async fn undo_masters_edits(ctx: &RunContext, course: &Course) -> Result<()> {
    let on_reset = OnReset::Backup("the master changed the worktree");
    match &course.left {
        Some(tree) => ctx.worktree.reset(&ctx.recorder, &ctx.run().head.clone(), tree, on_reset).await,
        None => ctx.worktree.settle(&ctx.recorder, on_reset).await,
    }
}

/// Whatever the master says, the ledger shows no delivery.
fn stopped_short(next: Option<Step>, end: &CallEnd, failure: Option<Problem>) -> Problem {
    let said = end.answer.as_ref().and_then(|answer| answer["diagnosis"].as_str());
    let master = match said.map(str::trim) {
        Some("") => "The master gave no diagnosis.".into(),
        Some(words) => format!("The master says: {words}"),
        None => format!("The master {}. {}", end.ending, end.detail),
    };
    let (step, again) = (next.unwrap_or(Step::Deliver), "resume it, with or without --managed");
    match failure {
        Some(Problem { kind, message, hint, is_transient, affects_every_run }) => {
            let kind = if matches!(kind, Kind::Blocked | Kind::Budget) { kind } else { Kind::NotDelivered };
            let message = format!("{message}\n{}", master.trim_end());
            Problem { kind, message, hint: hint.or(Some(again.into())), is_transient, affects_every_run }
        }
        None => Problem::new(
            Kind::NotDelivered,
            format!("the master ended before {step} was done\n{}", master.trim_end()),
        )
        .hint(again),
    }
}
