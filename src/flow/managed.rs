//! `--managed`: one master call chooses when each step runs. The driver keeps the run, takes the steps
//! itself, and holds the master to its limits.

use std::ops::ControlFlow;

use anyhow::Result;
use serde_json::Value;

use super::call::Question;
use super::driver::{Driver, OnReset};
use crate::agent::prompt::Context;
use crate::model::{CallEnd, Event, Kind, Outcome, Problem, Role, Step, Stop, text};
use crate::process::interrupt;
use crate::report::{terminal, verbs};
use crate::store::mailbox::{self, Mailbox, Order, Sender, Verb};

/// How many of the latest reports a new master is given.
const RECALLED: usize = 30;

/// What the master's steps have come to.
#[derive(Default)]
struct Course {
    /// The worktree's files as the driver left them, if they are an open attempt's.
    left: Option<String>,
    /// Why the latest step failed, if it did.
    failure: Option<Problem>,
}

impl Driver {
    pub(super) async fn manage(&self) -> Result<Stop> {
        let mailbox = Mailbox::open()?;
        let mut course = Course { left: self.open_files().await?, failure: None };
        let question = Question {
            token: Some(mailbox.token().into()),
            ..self.question(Role::Master, &self.run().seq.to_string(), self.brief_master().await?)
        };
        let (end, halt) = {
            let gone = tokio::sync::Notify::new();
            let master = async {
                let end = self.ask(question).await;
                // Whichever of the two ends first takes the other along.
                interrupt::raise();
                gone.notify_one();
                end
            };
            let serving = async {
                let halt = self.serve(&mailbox, &mut course, &gone).await;
                interrupt::raise();
                halt
            };
            tokio::join!(Box::pin(master), Box::pin(serving))
        };
        interrupt::withdraw();
        self.undo_masters_edits(&course).await?;
        if self.run().next().is_none() {
            return Ok(self.conclusion());
        }
        interrupt::check()?;
        match (halt?, self.options.until.filter(|last| self.run().is_past(*last))) {
            (Some(stop), _) => Ok(stop),
            (None, Some(last)) => Ok(super::stopped_after(&self.run(), last)),
            (None, None) => Err(stopped_short(self.run().next(), &end?, course.failure).into()),
        }
    }

    /// Carries out orders until the master is gone, or until the user stops the run.
    async fn serve(
        &self,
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
                    self.heed_stop_request()?;
                    continue;
                }
            };
            let Some((step, sender)) = self.screen_order(order, sender)? else { continue };
            self.record(Event::Commissioned { step })?;
            let mut taking = Box::pin(self.take_for_master(step, course));
            let (flow, report) = loop {
                tokio::select! {
                    taken = &mut taking => break taken?,
                    (order, sender) = mailbox.receive() => drop(self.screen_order(order, sender)?),
                }
            };
            sender.answer(&report)?;
            if flow.is_break() {
                return Ok(Some(super::stopped_at(step)));
            }
        }
    }

    /// The step to run for an order. Any other order is answered here.
    fn screen_order(&self, order: Order, sender: Sender) -> Result<Option<(Step, Sender)>> {
        let run = self.run();
        let answer = match order.verb {
            _ if order.run != run.name => {
                verbs::error(&Problem::new(Kind::Refused, format!("this master drives only {}", run.name)))
            }
            Verb::Note(words) => {
                let note = verbs::note(&words, "master");
                terminal::note(&format!("the master says: {}", text::line(&words, 400)));
                self.store.add_report(&run, &note).map(|()| note)?
            }
            Verb::Step(step) => match run.admit_for_master(step, self.options.until) {
                Ok(()) => return Ok(Some((step, sender))),
                Err(refusal) => verbs::error(&refusal),
            },
        };
        sender.answer(&answer).map(|()| None)
    }

    async fn take_for_master(&self, step: Step, course: &mut Course) -> Result<(ControlFlow<()>, Value)> {
        self.undo_masters_edits(course).await?;
        let (taken, report) = self.take(step).await;
        if taken.is_err() {
            self.tidy().await?;
        }
        course.left = self.open_files().await?;
        let failure = taken.as_ref().err().map(Problem::of);
        self.record(Event::Reported {
            failure: failure.as_ref().map(|problem| Outcome::from(problem.kind)),
        })?;
        terminal::doing("master", "deciding");
        course.failure = failure.filter(|problem| problem.kind != Kind::Interrupted);
        Ok((taken.unwrap_or(ControlFlow::Continue(())), report))
    }

    async fn open_files(&self) -> Result<Option<String>> {
        if self.run().open_attempt().is_none() {
            return Ok(None);
        }
        self.checkout()?.snapshot().await.map(Some)
    }

    async fn undo_masters_edits(&self, course: &Course) -> Result<()> {
        let on_reset = OnReset::Backup("the master changed the worktree");
        match &course.left {
            Some(tree) => self.reset(&self.run().head.clone(), tree, on_reset).await,
            None => self.settle(on_reset).await,
        }
    }

    async fn brief_master(&self) -> Result<Context> {
        let (all, run) = (self.store.reports(), self.run());
        let reports = all[all.len().saturating_sub(RECALLED)..].iter().map(Value::to_string).collect();
        let steps = run.ahead(self.options.until).iter().map(Step::to_string).collect();
        Ok(Context { reports, steps, ..self.brief_runtime(self.brief().await?) })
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
