//! The plan step, which has an agent turn a ticket, an idea or a milestone into tasks.

use anyhow::{Context, Result};

use crate::agent::answer::Document;
use crate::agent::prompt::PromptData;
use crate::config::detect;
use crate::flow::agents::{self, Agents};
use crate::flow::context::{self, RunContext};
use crate::flow::{briefs, checks};
use crate::gate::screen;
use crate::model::{Event, Kind, Phase, Plan, Problem, Role, Rule, Run, text};
use crate::process::secrets;
use crate::report::progress;
use crate::setup;
use crate::source::read_plan;

/// A draft with more tasks gets a warning. The planner is told to use milestones above about 15 tasks.
const LARGE_DRAFT: usize = 20;

/// What the planner wrote.
struct Draft {
    text: String,
    plan: Plan,
}

/// Drafts the run's plan. Once a milestone is implemented, drafts the tasks of the next milestone instead.
pub async fn plan(ctx: &RunContext, agents: &Agents) -> Result<()> {
    if ctx.run().phase >= Phase::ImplementDone {
        return plan_milestone(ctx, agents).await;
    }
    let draft = ask_planner(ctx, agents, briefs::brief(ctx).await?).await?;
    let tasks = draft.plan.tasks.len();
    if ctx.run().idea().is_some() && tasks > LARGE_DRAFT {
        tracing::warn!(
            "the draft has {tasks} tasks at once; `autopilot plan --change` can ask for milestones"
        );
    }
    set_plan(ctx, draft.text)?;
    ctx.recorder.advance(Phase::PlanDone)?;
    checks::pin_criteria(ctx).await?;
    progress::criteria(&ctx.run());
    Ok(())
}

/// Adopts the verify and demo commands that the draft names. They count only where the project has no such command,
/// so that a planner cannot narrow the gate.
pub fn adopt_drafted_commands(ctx: &RunContext) -> Result<()> {
    let run = ctx.run();
    let commands = run.commands_once_accepted();
    if commands == run.commands {
        return Ok(());
    }
    for (new, old) in [(&commands.verify, &run.commands.verify), (&commands.demo, &run.commands.demo)] {
        if new != old
            && let Some(command) = new
            && let Err(refusal) = screen::screen(command)
        {
            let message = format!("a command of the draft will not be run, because {refusal}");
            let file = context::own_file(&run, "plan.md");
            let hint = format!("change it in {}, or with `autopilot plan --change`", file.display());
            return Err(Problem::new(Kind::Refused, message).hint(hint).into());
        }
    }
    ctx.record(Event::CommandsSet { commands })
}

/// Adds the next milestone's tasks to the plan. The new tasks send the run back to the implement step.
async fn plan_milestone(ctx: &RunContext, agents: &Agents) -> Result<()> {
    let run = ctx.run();
    let milestone = run.plan.milestones.first().context("the plan has no further milestone")?;
    let context = PromptData { milestone: milestone.title.clone(), ..briefs::brief(ctx).await? };
    let draft = ask_planner(ctx, agents, context).await?;
    let text = milestone.filled(&run.plan.text, &run.read_plan(), &draft.plan);
    if read_plan(&text, "the plan")?.tasks.len() <= run.plan_tasks().len() {
        let message = format!("the planner drafted no new task for {}", milestone.title);
        let hint = format!(
            "run the same command again, or edit {} to write the milestone's tasks or to remove the milestone",
            context::own_file(&run, "plan.md").display()
        );
        return Err(Problem::new(Kind::Blocked, message).hint(hint).into());
    }
    set_plan(ctx, text)
}

async fn ask_planner(ctx: &RunContext, agents: &Agents, context: PromptData) -> Result<Draft> {
    let topic = topic(&ctx.run(), &context.milestone);
    let detected = detect::detect(&ctx.run().worktree);
    let setup = setup::set_up_command(&ctx.settings(), &detected).unwrap_or_default();
    let context = PromptData {
        verify: ctx.run().commands.verify.clone().unwrap_or_default(),
        setup: secrets::mask(&setup).into(),
        ..context
    };
    let question = agents::question(&ctx.run(), Role::Plan, &topic, context);
    let Document { markdown } = agents.consult(ctx, question).await?;
    let plan = read_plan(&markdown, "the plan")?;
    if plan.rule == Rule::WholeFile && ctx.run().idea().is_some() {
        let message = format!("the planner wrote no tasks, but this: {}", text::line(&markdown, 400));
        let hint = "say more about what you want, or run the same command again";
        return Err(Problem::new(Kind::Blocked, message).hint(hint).into());
    }
    Ok(Draft { text: markdown, plan })
}

/// Returns the topic under which the planner's answer is stored.
///
/// An answer about an idea can block the run. The topic then includes the run's grant of attempts, so that the
/// planner is asked again when the user starts the blocked run again.
fn topic(run: &Run, milestone: &str) -> String {
    match run.idea() {
        Some(_) => format!("{}-{}", run.allowance, text::slug(milestone)),
        None => "ticket".into(),
    }
}

fn set_plan(ctx: &RunContext, text: String) -> Result<()> {
    let plan = read_plan(&text, "the plan")?;
    progress::plan_warnings(&plan);
    ctx.record(Event::PlanSet { plan, text, file_sum: None })
}
