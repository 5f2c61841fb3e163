//! `02-research` and `03-plan`: from a ticket or an idea to a plan.

use anyhow::{Context, Result};

use super::ticket;
use crate::agent::answer::{Document, Fetched};
use crate::agent::prompt::PromptData;
use crate::config::detect;
use crate::flow::agents::{self, Agents};
use crate::flow::context::{self, RunContext};
use crate::flow::{briefs, checks};
use crate::gate::screen;
use crate::model::{Event, Kind, Phase, Plan, Problem, Role, Rule, Source, Ticket, TicketRef, text};
use crate::process::{interrupt, secrets};
use crate::report::{progress, terminal};
use crate::setup;
use crate::source::{linear, markdown, read_plan};

/// The planner is asked for milestones above about 15 tasks.
const LARGE_DRAFT: usize = 20;

pub async fn research(ctx: &RunContext, agents: &Agents, fetched: Option<Ticket>) -> Result<()> {
    if let (None, Some(Source::Ticket(wanted))) = (&ctx.run().ticket, &ctx.run().source) {
        let mut ticket = serde_json::to_value(read_ticket(ctx, agents, wanted, fetched).await?)?;
        secrets::mask_json(&mut ticket);
        let ticket: Box<Ticket> = serde_json::from_value(ticket)?;
        let criteria = markdown::ticket_criteria(&ticket.description);
        ctx.record(Event::TicketRead { criteria, ticket })?;
    }
    checks::pin_criteria(ctx).await?;
    progress::criteria(&ctx.run());
    if ctx.run().criteria().iter().any(|criterion| criterion.is_held) {
        terminal::note(
            "the issue's author has no write access, so its commands run only if you approve the plan in an \
             interactive run; otherwise they go to the reviewers",
        );
    }
    let Document { markdown } = agents
        .consult(ctx, agents::question(&ctx.run(), Role::Research, "ticket", briefs::brief(ctx).await?))
        .await?;
    ctx.record(Event::Researched { markdown })?;
    ctx.recorder.advance(Phase::ResearchDone)
}

async fn read_ticket(
    ctx: &RunContext,
    agents: &Agents,
    wanted: &TicketRef,
    fetched: Option<Ticket>,
) -> Result<Ticket> {
    let fetched = match fetched {
        Some(ticket) => Some(ticket),
        None => ticket::fetch(&ctx.settings(), ctx.remote.as_ref(), wanted).await?,
    };
    let Some(ticket) = fetched else {
        let Fetched { title, description, url, .. } = agents
            .consult(ctx, agents::question(&ctx.run(), Role::Fetch, "ticket", briefs::brief(ctx).await?))
            .await?;
        let (description, url) = (description.unwrap_or_default(), url.unwrap_or_default());
        return Ok(Ticket {
            identifier: wanted.identifier.clone(),
            title,
            description,
            url,
            ..Ticket::default()
        });
    };
    let linear = if wanted.issue.is_none() { linear::client(&ctx.settings())? } else { None };
    let Some(client) = linear else { return Ok(ticket) };
    let images =
        interrupt::unless(client.save_images(&ticket, &context::own_file(&ctx.run(), "criteria"))).await?;
    images.skipped.iter().for_each(|why| tracing::warn!("{why}"));
    Ok(Ticket { images: images.saved, ..ticket })
}

pub async fn plan(ctx: &RunContext, agents: &Agents) -> Result<()> {
    if ctx.run().phase >= Phase::ImplementDone {
        return plan_milestone(ctx, agents).await;
    }
    let (text, plan) = draft(ctx, agents, briefs::brief(ctx).await?).await?;
    if ctx.run().idea().is_some() && plan.tasks.len() > LARGE_DRAFT {
        tracing::warn!(
            "the draft has {} tasks at once; `autopilot plan --change` can ask for milestones",
            plan.tasks.len()
        );
    }
    set_plan(ctx, text)?;
    ctx.recorder.advance(Phase::PlanDone)?;
    checks::pin_criteria(ctx).await?;
    progress::criteria(&ctx.run());
    Ok(())
}

/// The new tasks send the run back to the implement step.
async fn plan_milestone(ctx: &RunContext, agents: &Agents) -> Result<()> {
    let run = ctx.run();
    let milestone = run.plan.milestones.first().context("the plan has no further milestone")?;
    let context = PromptData { milestone: milestone.title.clone(), ..briefs::brief(ctx).await? };
    let text = milestone.filled(&run.plan.text, &run.read_plan(), &draft(ctx, agents, context).await?.1);
    if read_plan(&text, "the plan")?.tasks.len() <= run.tasks.len() {
        let problem =
            Problem::new(Kind::Blocked, format!("the planner drafted no new task for {}", milestone.title));
        let file = context::own_file(&ctx.run(), "plan.md");
        return Err(problem
            .hint(format!(
                "run the same command again, or write its tasks or remove it in {}",
                file.display()
            ))
            .into());
    }
    set_plan(ctx, text)
}

/// The planner's text, and what it reads as.
async fn draft(ctx: &RunContext, agents: &Agents, context: PromptData) -> Result<(String, Plan)> {
    // An answer that stopped the run is asked for anew with the next allowance, and any other never.
    let topic = match ctx.run().idea() {
        Some(_) => format!("{}-{}", ctx.run().grant, text::slug(&context.milestone)),
        None => "ticket".into(),
    };
    let setup =
        setup::set_up_command(&ctx.settings(), &detect::detect(&ctx.run().worktree)).unwrap_or_default();
    let context = PromptData {
        verify: ctx.run().commands.verify.clone().unwrap_or_default(),
        setup: secrets::mask(&setup).into(),
        ..context
    };
    let Document { markdown } =
        agents.consult(ctx, agents::question(&ctx.run(), Role::Plan, &topic, context)).await?;
    let plan = read_plan(&markdown, "the plan")?;
    if plan.rule == Rule::WholeFile && ctx.run().idea().is_some() {
        let problem = Problem::new(
            Kind::Blocked,
            format!("the planner wrote no tasks, but this: {}", text::line(&markdown, 400)),
        );
        return Err(problem.hint("say more about what you want, or run the same command again").into());
    }
    Ok((markdown, plan))
}

fn set_plan(ctx: &RunContext, text: String) -> Result<()> {
    let plan = read_plan(&text, "the plan")?;
    progress::plan_warnings(&plan);
    ctx.record(Event::PlanSet { plan, text, file_sum: None })
}

/// A draft's commands serve where the project has none, so that a planner cannot narrow the gate.
pub fn adopt_drafted_commands(ctx: &RunContext) -> Result<()> {
    let run = ctx.run();
    let commands = run.commands_once_accepted();
    let pairs = [(&commands.verify, &run.commands.verify), (&commands.demo, &run.commands.demo)];
    for command in pairs.into_iter().filter(|(new, old)| new != old).filter_map(|(new, _)| new.as_ref()) {
        screen::screen(command).map_err(|refusal| {
            Problem::new(Kind::Refused, format!("a command of the draft will not be run, because {refusal}"))
                .hint(format!(
                    "change it in {}, or with `autopilot plan --change`",
                    context::own_file(&ctx.run(), "plan.md").display()
                ))
        })?;
    }
    ctx.recorder.record_all((commands != run.commands).then_some(Event::CommandsSet { commands }))
}
