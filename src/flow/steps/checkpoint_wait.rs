//! Gets the answer to a checkpoint: from the inbox or from the terminal, whichever has one first.

use anyhow::Result;
use jiff::Timestamp;

use crate::config::Mode;
use crate::flow::checkouts;
use crate::flow::context::{self, RunContext, inbox};
use crate::flow::notify;
use crate::model::{Pause, Problem, Reply, Revision, Run, Step};
use crate::process::secrets;
use crate::report::{checkpoint, clock, goal, terminal};

#[derive(Debug, PartialEq, Eq)]
pub enum Heard {
    Reply(Reply),
    /// The person has typed `stop`, or has not answered in time.
    Stop,
    /// A revision has arrived, so the work will change before anything is approved.
    Revision,
    /// The run does not pause, and no answer was sent.
    NotAsked,
}

#[derive(Debug, PartialEq, Eq)]
enum Typed {
    Answer(Heard),
    Diff,
}

pub fn is_interactive(ctx: &RunContext) -> bool {
    ctx.options.mode.unwrap_or(ctx.settings().mode) == Mode::Interactive
}

/// Returns the answer to the checkpoint `step`. An answer that was sent earlier holds even if this start does not pause.
pub async fn hear(ctx: &RunContext, step: Step) -> Result<Heard> {
    if !is_interactive(ctx) {
        show_goal(ctx, step);
        return Ok(sent_answer(&ctx.run())?.unwrap_or(Heard::NotAsked));
    }
    loop {
        let description = checkpoint::describe(&ctx.repo, &ctx.run(), step).await?;
        // Nothing is awaited from here until the pause is recorded, since the pause forgets any earlier answer.
        if let Some(heard) = sent_answer(&ctx.run())? {
            return Ok(heard);
        }
        terminal::drop_typed_ahead();
        show_goal(ctx, step);
        terminal::show(&description);
        if ctx.options.is_in_background {
            terminal::show(&checkpoint::how_to_answer(&ctx.run(), step));
        }
        let what = if step == Step::PlanCheckpoint { "the plan" } else { "the reviewed work" };
        notify::pause(ctx, Pause { reason: format!("{what} awaits your answer"), until: None }).await?;
        if let Some(heard) = wait(ctx, step).await? {
            return Ok(heard);
        }
        if let Some(heard) = sent_answer(&ctx.run())? {
            return Ok(heard);
        }
    }
}

/// Shows a goal's terms, which are its plan.
fn show_goal(ctx: &RunContext, step: Step) {
    if step == Step::PlanCheckpoint && ctx.run().goal.is_some() {
        terminal::show(&format!("\n{}", goal::banner(&ctx.run(), &ctx.settings(), context::action(ctx))));
    }
}

/// Returns what the inbox has brought for the open checkpoint. An answer to another text of the plan does not count.
fn sent_answer(run: &Run) -> Result<Option<Heard>> {
    if !run.due_revisions().is_empty() {
        return Ok(Some(Heard::Revision));
    }
    let Some(answer) = run.checkpoint_answer() else { return Ok(None) };
    if answer.reply == Reply::Go && answer.plan_sum != checkouts::plan_sum(run)? {
        terminal::note("the plan was edited after it was approved, so that approval does not count");
        return Ok(None);
    }
    Ok(Some(Heard::Reply(answer.reply.clone())))
}

/// Returns a typed answer, or `None` once the inbox has brought something.
async fn wait(ctx: &RunContext, step: Step) -> Result<Option<Heard>> {
    let has_news = |run: &Run| if run.waiting_checkpoint().is_none() { Some(()) } else { None };
    if ctx.options.is_in_background {
        let limit = ctx.settings().max_wait;
        if inbox::wait_for(ctx, Some(Timestamp::now().saturating_add(limit)?), has_news).await?.is_some() {
            return Ok(None);
        }
        let waited = clock::span(limit.as_secs_f64());
        terminal::note(&format!("no answer came within {waited}, which is AUTOPILOT_MAX_WAIT"));
        return Ok(Some(Heard::Stop));
    }
    let question = match step {
        Step::PlanCheckpoint => "go, changes <text>, or stop",
        _ => "diff, changes <text>, merge, pr, preview, or hold",
    };
    loop {
        let line = tokio::select! {
            biased;
            news = inbox::wait_for(ctx, None, has_news) => {
                // This ends the line of the question, which got no answer here.
                terminal::show("");
                return news.map(|_| None);
            }
            line = terminal::ask(question) => line?,
        };
        // The end of the input counts as `stop`.
        let Some(line) = line else { return Ok(Some(Heard::Stop)) };
        match parse(&secrets::mask(&line), step, &ctx.run()) {
            Ok(Typed::Answer(heard)) => return Ok(Some(heard)),
            Ok(Typed::Diff) => {
                let run = ctx.run();
                let shown = checkouts::show_diff(&ctx.repo, &run, &checkouts::DiffOptions::default()).await;
                notify::warn_if_failed("the change could not be shown", shown);
            }
            Err(problem) => terminal::problem(&problem),
        }
    }
}

/// Reads a typed line. The error is what to tell the person before asking again.
fn parse(line: &str, step: Step, run: &Run) -> Result<Typed, Problem> {
    let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let word = word.trim_end_matches(':').to_lowercase();
    let is_plan = step == Step::PlanCheckpoint;
    let reply = match (word.as_str(), rest.trim()) {
        ("stop", "") => return Ok(Typed::Answer(Heard::Stop)),
        ("diff", "") if !is_plan => return Ok(Typed::Diff),
        ("changes", "") => {
            return Err(
                Problem::usage("say what should change").hint("as in: changes use the existing cache")
            );
        }
        ("changes", words) => {
            if is_plan {
                run.may_change_plan()?;
            }
            Reply::Changes { text: Revision::new(words, None)?.text }
        }
        ("go", "") if is_plan => Reply::Go,
        _ if is_plan => return Err(Problem::usage("that is none of the answers")),
        _ => match line.parse() {
            Ok(action) => Reply::Deliver { action },
            Err(_) => {
                let problem = Problem::usage("that is none of the answers");
                return Err(problem.hint("`preview` pushes the branch and opens no PR; `stop` decides later"));
            }
        },
    };
    Ok(Typed::Answer(Heard::Reply(reply)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Action;
    use crate::model::goal::Goal;

    fn reply(reply: Reply) -> Option<Typed> {
        Some(Typed::Answer(Heard::Reply(reply)))
    }

    fn changes(text: &str) -> Option<Typed> {
        reply(Reply::Changes { text: text.into() })
    }

    #[test]
    fn a_plan_is_approved_changed_or_left() {
        for (line, typed) in [
            ("go", reply(Reply::Go)),
            ("GO", reply(Reply::Go)),
            ("stop", Some(Typed::Answer(Heard::Stop))),
            ("changes use the Cache", changes("use the Cache")),
            ("Changes:  fewer tasks ", changes("fewer tasks")),
            ("changes", None),
            ("go slowly", None),
            ("stop it", None),
            ("yes", None),
            ("pr", None),
            ("diff", None),
            ("", None),
        ] {
            assert_eq!(parse(line, Step::PlanCheckpoint, &Run::default()).ok(), typed, "{line:?}");
        }
    }

    #[test]
    fn no_agent_is_asked_to_change_the_users_own_predicate() {
        let mut goal = Goal::default();
        goal.asked.terms.check = Some("make test".into());
        let run = Run { goal: Some(goal), ..Run::default() };
        let refusal = parse("changes aim lower", Step::PlanCheckpoint, &run).unwrap_err();
        assert!(refusal.hint.unwrap().contains("other flags"));
        assert_eq!(parse("go", Step::PlanCheckpoint, &run).ok(), reply(Reply::Go));
        assert_eq!(parse("changes add a test", Step::ReviewCheckpoint, &run).ok(), changes("add a test"));
    }

    #[test]
    fn the_work_is_shown_changed_or_delivered() {
        let deliver = |action| reply(Reply::Deliver { action });
        for (line, typed) in [
            ("merge", deliver(Action::Merge)),
            ("PR", deliver(Action::Pr)),
            ("preview", deliver(Action::Preview)),
            ("hold", deliver(Action::Hold)),
            ("Stop", Some(Typed::Answer(Heard::Stop))),
            ("diff", Some(Typed::Diff)),
            ("changes merge the two loops", changes("merge the two loops")),
            ("merge the two loops", None),
            ("go", None),
            ("", None),
        ] {
            assert_eq!(parse(line, Step::ReviewCheckpoint, &Run::default()).ok(), typed, "{line:?}");
        }
    }
}
