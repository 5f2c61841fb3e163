//! The plan and implement steps of a goal: from words to a predicate, and the loop until it holds.

use anyhow::{Context, Result};

use super::implement::implement;
use crate::agent::answer::Document;
use crate::agent::prompt::PromptData;
use crate::config::{Globs, Value};
use crate::flow::agents::{self, Agents};
use crate::flow::briefs;
use crate::flow::context::RunContext;
use crate::flow::{attempt, checks, deliver, notify};
use crate::gate::screen;
use crate::model::goal::{Archetype, Move, Proposal, Verdict};
use crate::model::{Event, Kind, Phase, Problem, Role, Subject};
use crate::report::{goal, terminal};

/// A predicate that the user gave needs no call.
pub async fn plan_goal(ctx: &RunContext, agents: &Agents) -> Result<()> {
    let run = ctx.run();
    let goal = run.goal.as_ref().context("the run has no goal")?;
    if !goal.asked.terms.has_predicate() {
        let context = PromptData { terms: goal::given(&goal.asked.terms), ..briefs::brief(ctx).await? };
        let proposal = agents
            .consult(ctx, agents::question(&ctx.run(), Role::Goal, &run.grant.to_string(), context))
            .await?;
        vet(&proposal)?;
        ctx.record(Event::GoalProposed { proposal })?;
    }
    ctx.recorder.advance(Phase::PlanDone)
}

pub async fn implement_goal(ctx: &RunContext, agents: &Agents) -> Result<()> {
    let goal = ctx.run().goal.clone().context("the run has no goal")?;
    goal.proposal.iter().filter(|_| !goal.asked.terms.has_predicate()).try_for_each(vet)?;
    match goal.aim.context("the goal has no aim")?.archetype {
        Archetype::Document => implement(ctx, agents).await,
        archetype if archetype.loops() => run_cycles(ctx, agents).await,
        archetype => {
            let context = PromptData { template: archetype.to_string(), ..briefs::brief(ctx).await? };
            let Document { markdown } =
                agents.consult(ctx, agents::question(&ctx.run(), Role::Research, "report", context)).await?;
            ctx.record(Event::GoalReported { markdown })?;
            if archetype == Archetype::WhatToBuild && goal::first_plan(&ctx.run()).is_none() {
                tracing::warn!("the report holds no plan; draft one for an idea with `autopilot plan`");
            }
            ctx.recorder.advance(Phase::ImplementDone)
        }
    }
}

async fn run_cycles(ctx: &RunContext, agents: &Agents) -> Result<()> {
    checks::take_baselines(ctx).await?;
    let mut is_first = true;
    loop {
        let next = ctx.run().goal_move().context("the goal has no loop")?;
        match next {
            Move::Measure => checks::measure_head(ctx).await?,
            Move::Attempt(hop) => {
                if std::mem::take(&mut is_first) {
                    checks::show_reach(ctx).await?;
                }
                attempt::attempt(ctx, agents, Subject::Cycle { hop }).await?;
                notify::write_goal_report(&ctx.run())?;
                goal::evaluation(&ctx.run(), ctx.options.evals).iter().for_each(|line| terminal::show(line));
            }
            Move::Confirm => checks::confirm_goal(ctx).await?,
            Move::End(Verdict::Converged) => break,
            Move::End(verdict) => return Err(goal::problem(&ctx.run(), verdict).into()),
        }
    }
    deliver::full_check(ctx, agents).await?;
    ctx.recorder.advance(Phase::ImplementDone)
}

/// What an agent proposed is screened before it is pinned, and again in every start that runs it.
fn vet(proposal: &Proposal) -> Result<(), Problem> {
    let refused = |why: String| {
        Problem::new(Kind::Refused, why)
            .hint("run the same command for another proposal, or give --check or --metric")
    };
    for command in
        proposal.terms.commands().filter(|command| proposal.archetype.loops() && !command.trim().is_empty())
    {
        screen::screen(command)
            .map_err(|refusal| refused(format!("a proposed command will not be run, because {refusal}")))?;
    }
    Globs::parse(&proposal.terms.scope().join("\n"))
        .map(drop)
        .map_err(|expected| refused(format!("the proposed scope is not {expected}")))
}
