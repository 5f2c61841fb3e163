//! Gets a person's answers to workers' questions: sends the notices, asks on the terminal, and waits.
//!
//! Every answer arrives through the inbox or the plan, and the fold unblocks its work. This file only has to notice that.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::convert::Infallible;
use std::io::IsTerminal;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::checkpoint::take_up_edits;
use super::is_interactive;
use super::live_plan::{PlanEdit, take_up_plan_edit};
use crate::flow::agents::Agents;
use crate::flow::context::{self, OnReset, RunContext, inbox};
use crate::flow::{checks, notify};
use crate::model::{Event, Guidance, Message, Outcome, Pause, Run, Stop, WorkerQuestion};
use crate::process::{files, interrupt};
use crate::report::{clock, questions, terminal};

/// How often the terminal looks for a new question.
const POLL: Duration = Duration::from_millis(100);
/// How often a waiting run looks at the plan file and the settings.
const LOOK_INTERVAL: Duration = Duration::from_secs(1);

/// What one step has done about its questions. Each is known by the number of the attempt that asked it.
#[derive(Default)]
pub struct Questions {
    announced: RefCell<BTreeSet<usize>>,
    /// The person at the terminal has chosen not to answer these.
    skipped: RefCell<BTreeSet<usize>>,
}

#[derive(Debug, PartialEq, Eq)]
enum Typed<'a> {
    Nothing,
    Skip,
    Stop,
    Answer(&'a str),
}

impl Questions {
    /// Awaits `work`. Meanwhile an interactive run asks each question on the terminal.
    pub async fn while_asking<T>(&self, ctx: &RunContext, work: impl Future<Output = T>) -> T {
        if !asks_on_terminal(ctx) {
            return work.await;
        }
        tokio::select! {
            biased;
            value = work => value,
            never = self.ask_each(ctx) => match never {},
        }
    }

    /// Sends a notice for each question that has had none in this step.
    pub async fn announce(&self, ctx: &RunContext) {
        let run = ctx.run();
        for asked in run.waiting_questions() {
            let is_new = self.announced.borrow_mut().insert(asked.attempt);
            if is_new {
                let reason = Some(questions::asks(&run, asked));
                notify::notify(ctx, &Stop { outcome: Outcome::Waiting, reason, hint: None }).await;
            }
        }
    }

    /// Waits for an answer, in a run that has nothing else to do. Returns whether work can go on.
    pub async fn wait(&self, ctx: &RunContext, agents: &Agents) -> Result<bool> {
        let waiting = waiting_in(&ctx.run());
        inbox::take_messages(ctx)?;
        if is_any_closed(&ctx.run(), &waiting) {
            return Ok(true);
        }
        if waiting.is_empty() || wait_limit(ctx) == Some(Duration::ZERO) {
            return Ok(false);
        }
        // The person may put something right in the worktree, and only in a settled one is that known to be theirs.
        settle(ctx, "the worktree differed from its branch when the run began to wait").await?;
        if !self.wait_for_change(ctx, agents, &waiting).await? {
            return Ok(false);
        }
        // Under a master the worktree never settles, since any change may be the master's.
        settle(ctx, "the worktree was changed while a master was running").await?;
        take_up_edits(ctx, []).await?;
        checks::pin_criteria(ctx).await?;
        Ok(true)
    }

    /// Returns `true` once one of the questions in `waiting` is closed or the plan is edited, and `false` once the
    /// time is over or the person has skipped every question.
    async fn wait_for_change(&self, ctx: &RunContext, agents: &Agents, waiting: &[usize]) -> Result<bool> {
        let began = Timestamp::now();
        loop {
            let until = wait_limit(ctx).map(|limit| began.checked_add(limit)).transpose()?;
            let pause = Pause { reason: questions::waiting_reason(&ctx.run()), until };
            if ctx.run().pause.as_ref() != Some(&pause) && !is_any_closed(&ctx.run(), waiting) {
                ctx.record(Event::Paused { pause })?;
                self.announce(ctx).await;
                ctx.ticket_sync.update(&ctx.recorder, &ctx.settings()).await;
            }
            let next_look = Timestamp::now().checked_add(LOOK_INTERVAL)?;
            let find = |run: &Run| {
                if is_any_closed(run, waiting) {
                    Some(true)
                } else if self.next_to_ask(run).is_none() {
                    Some(false)
                } else {
                    None
                }
            };
            let found = inbox::wait_for(ctx, Some(next_look.min(until.unwrap_or(next_look))), find).await?;
            context::may_go_on(ctx)?;
            if let Some(is_answered) = found {
                return Ok(is_answered);
            }
            if take_up_plan_edit(ctx, &[]).await? == PlanEdit::TakenUp {
                return Ok(true);
            }
            if let Some(until) = until {
                let left = until.duration_since(Timestamp::now()).as_secs_f64();
                if left <= 0.0 {
                    return Ok(is_any_closed(&ctx.run(), waiting));
                }
                terminal::doing("waiting", &format!("{} to go for your answer", clock::span(left)));
            }
            agents.refresh_settings(ctx).await?;
        }
    }

    fn next_to_ask(&self, run: &Run) -> Option<WorkerQuestion> {
        run.waiting_questions().find(|asked| !self.skipped.borrow().contains(&asked.attempt)).cloned()
    }

    async fn ask_each(&self, ctx: &RunContext) -> Infallible {
        loop {
            if let Some(asked) = self.next_to_ask(&ctx.run())
                && context::may_go_on(ctx).is_ok()
            {
                if let Err(error) = ask(ctx, &asked).await
                    && !interrupt::requested()
                {
                    tracing::warn!("the answer was not recorded: {error:#}");
                }
                // If the question is still open now, it got no answer here, and is not asked again.
                if !is_any_closed(&ctx.run(), &[asked.attempt]) {
                    self.skipped.borrow_mut().insert(asked.attempt);
                }
            }
            tokio::time::sleep(POLL).await;
        }
    }
}

/// Returns the numbers of the questions that hold up work.
pub fn waiting_in(run: &Run) -> Vec<usize> {
    run.waiting_questions().map(|asked| asked.attempt).collect()
}

/// Returns once one of the questions in `waiting` holds up work no longer. Dropping the future loses nothing.
pub async fn closing_of(ctx: &RunContext, waiting: &[usize]) -> Result<()> {
    if waiting.is_empty() {
        return std::future::pending().await;
    }
    inbox::wait_for(ctx, None, |run| if is_any_closed(run, waiting) { Some(()) } else { None }).await?;
    Ok(())
}

fn is_any_closed(run: &Run, waiting: &[usize]) -> bool {
    let still_waiting = waiting_in(run);
    waiting.iter().any(|attempt| !still_waiting.contains(attempt))
}

fn asks_on_terminal(ctx: &RunContext) -> bool {
    is_interactive(ctx) && !ctx.options.is_in_background && std::io::stdin().is_terminal()
}

/// Returns how long a run that has nothing else to do waits for an answer. `None` means as long as the person takes.
fn wait_limit(ctx: &RunContext) -> Option<Duration> {
    let settings = ctx.settings();
    if ctx.factory.is_some() {
        // The worker would keep another job from starting. The supervisor waits in its place.
        Some(Duration::ZERO)
    } else if asks_on_terminal(ctx) {
        None
    } else if is_interactive(ctx) && ctx.options.is_in_background {
        Some(settings.max_wait.max(settings.answer_wait.0))
    } else {
        Some(settings.answer_wait.0)
    }
}

async fn settle(ctx: &RunContext, why_it_differs: &'static str) -> Result<()> {
    if ctx.run().unsettled {
        ctx.worktree.settle(&ctx.recorder, OnReset::Backup(why_it_differs)).await?;
    }
    Ok(())
}

/// Asks on the terminal, until the question is skipped, or is answered there or elsewhere.
async fn ask(ctx: &RunContext, asked: &WorkerQuestion) -> Result<()> {
    let this_question = [asked.attempt];
    terminal::drop_typed_ahead();
    terminal::show(&questions::for_terminal(&ctx.run(), asked));
    loop {
        // The progress of other tasks would be written into the line that is being typed.
        let held = terminal::hold_back();
        let line = tokio::select! {
            biased;
            closed = closing_of(ctx, &this_question) => {
                held.end_line();
                return if context::may_go_on(ctx).is_ok() { closed } else { Ok(()) };
            }
            line = terminal::ask("your answer, skip, or stop") => line?,
        };
        drop(held);
        match parse(line.as_deref()) {
            Typed::Nothing => {}
            Typed::Skip => return Ok(()),
            Typed::Stop => return files::replace(&ctx.recorder.store().stop_request(), ""),
            Typed::Answer(words) => match Guidance::new(&ctx.run(), words, None, false) {
                Ok(guidance) => {
                    let answer = Message::Guidance(Guidance { answers: Some(asked.attempt), ..guidance });
                    ctx.recorder.store().inbox().add(&answer).await?;
                    return inbox::take_messages(ctx);
                }
                Err(problem) => terminal::problem(&problem),
            },
        }
    }
}

/// Reads a typed line. The end of the input counts as `skip`.
fn parse(line: Option<&str>) -> Typed<'_> {
    match line {
        None => Typed::Skip,
        Some("") => Typed::Nothing,
        Some(word) if word.eq_ignore_ascii_case("skip") => Typed::Skip,
        Some(word) if word.eq_ignore_ascii_case("stop") => Typed::Stop,
        Some(words) => Typed::Answer(words),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_word_alone_skips_or_stops() {
        for (line, typed) in [
            (None, Typed::Skip),
            (Some(""), Typed::Nothing),
            (Some("Skip"), Typed::Skip),
            (Some("stop"), Typed::Stop),
            (Some("skip the header row"), Typed::Answer("skip the header row")),
        ] {
            assert_eq!(parse(line), typed, "{line:?}");
        }
    }
}
