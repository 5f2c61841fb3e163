//! The two checkpoints, where an interactive run waits for a person to approve the plan or to choose the delivery.

use std::ops::ControlFlow;

use anyhow::Result;

use super::plan;
use crate::config::Mode;
use crate::flow::context::{self, Drafting, RunContext};
use crate::flow::{checkouts, checks, notify};
use crate::model::{Action, Event, Kind, Pause, Phase, Problem, Run, text};
use crate::process::secrets;
use crate::report::{checkpoint, goal, terminal};

#[derive(Debug, PartialEq, Eq)]
enum PlanAnswer {
    Go,
    Changes(String),
    Stop,
}

#[derive(Debug, PartialEq, Eq)]
enum DeliveryAnswer {
    Deliver(Action),
    Stop,
}

/// Approves the plan. An interactive run asks first, and `Break` means that the person chose to stop.
pub async fn plan_checkpoint(ctx: &RunContext) -> Result<ControlFlow<()>> {
    if ctx.run().goal.is_some() {
        terminal::show(&format!("\n{}", goal::banner(&ctx.run(), &ctx.settings(), context::action(ctx))));
    }
    if is_interactive(ctx) {
        match ask_about_plan(ctx).await? {
            PlanAnswer::Stop => return Ok(ControlFlow::Break(())),
            PlanAnswer::Go => take_up_edits(ctx).await?,
            PlanAnswer::Changes(text) => {
                take_up_edits(ctx).await?;
                ctx.record(Event::ChangesRequested { text: secrets::mask(&text).into_owned() })?;
                return Ok(ControlFlow::Continue(()));
            }
        }
    } else if ctx.run().idea().is_some() && ctx.options.drafting.is_none() && ctx.options.only.is_none() {
        let problem = Problem::new(Kind::Refused, "the draft is not accepted yet");
        return Err(problem.hint("read it with `autopilot plan`, and accept it").into());
    }
    let is_approved_by_person = is_interactive(ctx) || ctx.options.drafting == Some(Drafting::Accept);
    if is_approved_by_person && ctx.run().holds_commands() {
        ctx.record(Event::PlanApprovedByPerson)?;
        checks::pin_criteria(ctx).await?;
    }
    plan::adopt_drafted_commands(ctx)?;
    ctx.recorder.advance(Phase::PlanApproved)?;
    Ok(ControlFlow::Continue(()))
}

/// Approves the reviewed work. An interactive run asks how to deliver it, and `Break` means that the person chose
/// to stop.
pub async fn review_checkpoint(ctx: &RunContext) -> Result<ControlFlow<()>> {
    let is_goal_without_changes = ctx.run().goal.is_some() && checkouts::is_empty(ctx).await?;
    if is_interactive(ctx) && !ctx.run().checkpoint_answered && !is_goal_without_changes {
        let DeliveryAnswer::Deliver(action) = ask_about_delivery(ctx).await? else {
            return Ok(ControlFlow::Break(()));
        };
        let mut events = vec![Event::ActionChosen { action }];
        events.extend(checkouts::edited_plan(&ctx.run())?);
        ctx.recorder.record_all(events)?;
        checkouts::take_up_changes(ctx).await?;
        // If the person added a task to the plan meanwhile, the run has gone back to implement that task.
        if ctx.run().phase < Phase::ImplementDone {
            return Ok(ControlFlow::Continue(()));
        }
    }
    ctx.recorder.advance(Phase::ReviewApproved)?;
    Ok(ControlFlow::Continue(()))
}

pub fn is_interactive(ctx: &RunContext) -> bool {
    ctx.options.mode.unwrap_or(ctx.settings().mode) == Mode::Interactive
}

/// Shows the plan, and asks until the answer is valid. The end of the input counts as `stop`.
async fn ask_about_plan(ctx: &RunContext) -> Result<PlanAnswer> {
    let run = ctx.run();
    notify::pause(ctx, Pause { reason: "the plan awaits your answer".into(), until: None }).await?;
    if run.goal.is_none() {
        terminal::show(&checkpoint::plan(&run));
        show_held_commands(&run);
    }
    let has_own_predicate = run.goal.as_ref().is_some_and(|goal| goal.asked.terms.has_predicate());
    while let Some(line) = terminal::ask("go, changes <text>, or stop").await? {
        match parse_plan_answer(&line, has_own_predicate) {
            Ok(answer) => return Ok(answer),
            Err(advice) => terminal::show(advice),
        }
    }
    Ok(PlanAnswer::Stop)
}

/// Reads a typed line. The error is what to tell the person before asking again.
fn parse_plan_answer(line: &str, has_own_predicate: bool) -> Result<PlanAnswer, &'static str> {
    let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let word = word.trim_end_matches(':').to_lowercase();
    match (word.as_str(), rest.trim()) {
        ("go", "") => Ok(PlanAnswer::Go),
        ("stop", "") => Ok(PlanAnswer::Stop),
        ("changes", _) if has_own_predicate => Err(
            "You gave the predicate yourself. To change it, type stop, and run the goal with other flags.",
        ),
        ("changes", "") => Err("Say what should change, as in: changes use the existing cache"),
        ("changes", text) => Ok(PlanAnswer::Changes(text.into())),
        _ => Err("That is none of the answers."),
    }
}

/// Shows the reviewed work, and asks until the answer is valid. The end of the input counts as `stop`.
async fn ask_about_delivery(ctx: &RunContext) -> Result<DeliveryAnswer> {
    notify::pause(ctx, Pause { reason: "the reviewed work awaits your answer".into(), until: None }).await?;
    let run = ctx.run();
    let changes = ctx.repo.diff_stat(&run.base.commit, &run.head).await?;
    terminal::show(&checkpoint::review(&run, &changes));
    while let Some(line) = terminal::ask("merge, pr, preview, or hold").await? {
        match parse_delivery_answer(&line) {
            Some(answer) => return Ok(answer),
            None => {
                terminal::show("That is none of the answers. `preview` pushes the branch and opens no PR.")
            }
        }
    }
    Ok(DeliveryAnswer::Stop)
}

fn parse_delivery_answer(line: &str) -> Option<DeliveryAnswer> {
    if line.eq_ignore_ascii_case("stop") {
        return Some(DeliveryAnswer::Stop);
    }
    line.parse().ok().map(DeliveryAnswer::Deliver)
}

/// Records what the person changed in the plan and in the worktree while the run waited.
async fn take_up_edits(ctx: &RunContext) -> Result<()> {
    let edit = checkouts::edited_plan(&ctx.run())?;
    ctx.recorder.record_all(edit)?;
    checkouts::take_up_changes(ctx).await
}

/// Shows the commands that wait for approval. None is shortened, since the person is about to allow it.
fn show_held_commands(run: &Run) {
    let criteria = run.criteria();
    let held: Vec<_> = criteria.iter().filter(|criterion| criterion.is_held && !criterion.waived).collect();
    if held.is_empty() {
        return;
    }
    terminal::show(
        "\nThe issue's author has no write access. After `go`, autopilot runs the commands among these:",
    );
    for criterion in held {
        for snippet in &criterion.spec.snippets {
            let indented = text::plain(snippet).replace('\n', "\n       ");
            terminal::show(&format!("  {}  {indented}", criterion.id));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plan_is_approved_changed_or_left() {
        for (line, answer) in [
            ("go", Some(PlanAnswer::Go)),
            ("GO", Some(PlanAnswer::Go)),
            ("stop", Some(PlanAnswer::Stop)),
            ("changes use the Cache", Some(PlanAnswer::Changes("use the Cache".into()))),
            ("Changes:  fewer tasks ", Some(PlanAnswer::Changes("fewer tasks".into()))),
            ("changes", None),
            ("go slowly", None),
            ("stop it", None),
            ("yes", None),
            ("", None),
        ] {
            assert_eq!(parse_plan_answer(line, false).ok(), answer, "{line:?}");
        }
    }

    #[test]
    fn no_agent_is_asked_to_change_the_users_own_predicate() {
        assert!(parse_plan_answer("changes aim lower", true).unwrap_err().contains("other flags"));
        assert_eq!(parse_plan_answer("go", true), Ok(PlanAnswer::Go));
    }

    #[test]
    fn a_delivery_is_chosen_by_its_name() {
        for (line, answer) in [
            ("merge", Some(DeliveryAnswer::Deliver(Action::Merge))),
            ("PR", Some(DeliveryAnswer::Deliver(Action::Pr))),
            ("preview", Some(DeliveryAnswer::Deliver(Action::Preview))),
            ("hold", Some(DeliveryAnswer::Deliver(Action::Hold))),
            ("Stop", Some(DeliveryAnswer::Stop)),
            ("go", None),
            ("", None),
        ] {
            assert_eq!(parse_delivery_answer(line), answer, "{line:?}");
        }
    }
}
