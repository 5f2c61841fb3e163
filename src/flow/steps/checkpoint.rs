//! `03-checkpoint` and `07-checkpoint`: where an interactive run waits for a typed line.

use std::ops::ControlFlow;

use anyhow::Result;

use super::plan;
use crate::config::Mode;
use crate::flow::context::{self, Drafting, RunContext};
use crate::flow::{checkouts, checks, notify};
use crate::model::{Action, Event, Kind, Pause, Phase, Problem, Run, text};
use crate::process::secrets;
use crate::report::{checkpoint, goal, terminal};

pub fn is_interactive(ctx: &RunContext) -> bool {
    ctx.options.mode.unwrap_or(ctx.settings().mode) == Mode::Interactive
}

pub async fn plan_checkpoint(ctx: &RunContext) -> Result<ControlFlow<()>> {
    let run = ctx.run();
    if run.goal.is_some() {
        terminal::show(&format!("\n{}", goal::banner(&run, &ctx.settings(), context::action(ctx))));
    }
    if is_interactive(ctx) {
        notify::pause(ctx, Pause { reason: "the plan awaits your answer".into(), until: None }).await?;
        if run.goal.is_none() {
            terminal::show(&checkpoint::plan(&run));
            show_held_commands(&run);
        }
        let changes = loop {
            let Some(line) = terminal::ask("go, changes <text>, or stop").await? else {
                return Ok(ControlFlow::Break(()));
            };
            let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((&line, ""));
            match (word.trim_end_matches(':').to_lowercase().as_str(), rest.trim()) {
                ("go", "") => break None,
                ("stop", "") => return Ok(ControlFlow::Break(())),
                ("changes", _) if run.goal.as_ref().is_some_and(|goal| goal.asked.terms.has_predicate()) => {
                    terminal::show("The predicate is your own: stop, and run the goal with other flags.")
                }
                ("changes", "") => {
                    terminal::show("Say what should change, as in: changes use the existing cache")
                }
                ("changes", text) => break Some(secrets::mask(text).into_owned()),
                _ => terminal::show("That is none of the answers."),
            }
        };
        take_up_edits(ctx).await?;
        if let Some(text) = changes {
            return ctx.record(Event::ChangesRequested { text }).map(ControlFlow::Continue);
        }
    } else if ctx.run().idea().is_some() && ctx.options.drafting.is_none() && ctx.options.only.is_none() {
        let problem = Problem::new(Kind::Refused, "the draft is not accepted yet");
        return Err(problem.hint("read it with `autopilot plan`, and accept it").into());
    }
    let is_accepted = matches!(ctx.options.drafting, Some(Drafting::Accept));
    if ctx.run().holds_commands() && (is_interactive(ctx) || is_accepted) {
        ctx.record(Event::PlanApprovedByPerson)?;
        checks::pin_criteria(ctx).await?;
    }
    plan::adopt_drafted_commands(ctx)?;
    ctx.recorder.advance(Phase::PlanApproved).map(ControlFlow::Continue)
}

pub async fn review_checkpoint(ctx: &RunContext) -> Result<ControlFlow<()>> {
    let has_no_choice = ctx.run().goal.is_some() && checkouts::is_empty(ctx).await?;
    if is_interactive(ctx) && !ctx.run().checkpoint_answered && !has_no_choice {
        notify::pause(ctx, Pause { reason: "the reviewed work awaits your answer".into(), until: None })
            .await?;
        let run = ctx.run();
        terminal::show(&checkpoint::review(&run, &ctx.repo.diff_stat(&run.base.commit, &run.head).await?));
        let action = loop {
            let Some(line) = terminal::ask("merge, pr, preview, or hold").await? else {
                return Ok(ControlFlow::Break(()));
            };
            match line.parse::<Action>() {
                Ok(action) => break action,
                Err(_) if line.eq_ignore_ascii_case("stop") => return Ok(ControlFlow::Break(())),
                Err(_) => terminal::show(
                    "That is none of the answers. `preview` pushes the branch and opens no PR.",
                ),
            }
        };
        let edit = checkouts::edited_plan(&ctx.run())?;
        ctx.recorder.record_all([Event::ActionChosen { action }].into_iter().chain(edit))?;
        checkouts::take_up_changes(ctx).await?;
        // A task that was added to the plan meanwhile has sent the run back.
        if ctx.run().phase < Phase::ImplementDone {
            return Ok(ControlFlow::Continue(()));
        }
    }
    ctx.recorder.advance(Phase::ReviewApproved).map(ControlFlow::Continue)
}

/// While the driver waited, the plan and the worktree were the person's.
async fn take_up_edits(ctx: &RunContext) -> Result<()> {
    let edit = checkouts::edited_plan(&ctx.run())?;
    ctx.recorder.record_all(edit)?;
    checkouts::take_up_changes(ctx).await
}

/// Each is shown whole, since the person is about to allow it.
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
        for snippet in &criterion.wish.snippets {
            terminal::show(&format!(
                "  {}  {}",
                criterion.id,
                text::plain(snippet).replace('\n', "\n       ")
            ));
        }
    }
}
