//! The plan and implement steps of a goal. The first turns the goal's words into a predicate, and the second works
//! until the predicate holds.

use anyhow::{Context, Result};

use super::implement::implement;
use super::questions::Questions;
use crate::agent::answer::Document;
use crate::agent::prompt::PromptData;
use crate::config::{Globs, Value};
use crate::flow::agents::{self, Agents};
use crate::flow::context::RunContext;
use crate::flow::{attempt, briefs, checks, deliver, notify};
use crate::gate::screen;
use crate::model::goal::{Archetype, GoalVerdict, Move, Proposal};
use crate::model::{Event, Kind, Phase, Problem, Role, Subject};
use crate::report::{goal, terminal};

/// Has an agent propose the goal's predicate, unless the user gave one.
pub async fn plan_goal(ctx: &RunContext, agents: &Agents) -> Result<()> {
    let run = ctx.run();
    let terms = &run.goal.as_ref().context("the run has no goal")?.asked.terms;
    if !terms.has_predicate() {
        let context = PromptData { terms: goal::given(terms), ..briefs::brief(ctx).await? };
        let question = agents::question(&ctx.run(), Role::Goal, &run.allowance.to_string(), context);
        let proposal = agents.consult(ctx, question).await?;
        screen_proposal(&proposal)?;
        ctx.record(Event::GoalProposed { proposal })?;
    }
    ctx.recorder.advance(Phase::PlanDone)
}

/// Works on the goal in the way that its archetype calls for: by tasks, by measured cycles, or by a report.
pub async fn implement_goal(ctx: &RunContext, agents: &Agents) -> Result<()> {
    let goal = ctx.run().goal.clone().context("the run has no goal")?;
    // A stored proposal is screened again in every start that runs its commands.
    if !goal.asked.terms.has_predicate()
        && let Some(proposal) = &goal.proposal
    {
        screen_proposal(proposal)?;
    }
    match goal.spec.context("the goal has no aim")?.archetype {
        Archetype::Document => implement(ctx, agents).await,
        archetype if archetype.loops() => run_cycles(ctx, agents).await,
        archetype => write_report(ctx, agents, archetype).await,
    }
}

/// Measures and attempts in turn, until the goal is met or the model's rules end the loop.
async fn run_cycles(ctx: &RunContext, agents: &Agents) -> Result<()> {
    checks::take_baselines(ctx).await?;
    let mut has_shown_reach = false;
    loop {
        let next = ctx.run().goal_move().context("the goal has no loop")?;
        match next {
            Move::Measure => checks::measure_head(ctx).await?,
            Move::Attempt(approach) => {
                if !has_shown_reach {
                    checks::show_locks_and_scope(ctx).await?;
                    has_shown_reach = true;
                }
                attempt::attempt(ctx, agents, Subject::Cycle { approach }).await?;
                notify::write_goal_report(&ctx.run())?;
                if let Some(interval) = ctx.options.evals
                    && let Some(evaluation) = goal::evaluation(&ctx.run(), interval)
                {
                    terminal::show(&evaluation);
                }
            }
            Move::Confirm => checks::confirm_goal(ctx).await?,
            Move::End(GoalVerdict::Converged) => break,
            Move::End(verdict) => {
                let questions = Questions::default();
                if !questions.while_asking(ctx, Box::pin(questions.wait(ctx, agents))).await? {
                    return Err(ctx.run().goal_problem(verdict).into());
                }
            }
        }
    }
    deliver::full_check(ctx, agents).await?;
    ctx.recorder.advance(Phase::ImplementDone)
}

async fn write_report(ctx: &RunContext, agents: &Agents, archetype: Archetype) -> Result<()> {
    let context = PromptData { template: archetype.to_string(), ..briefs::brief(ctx).await? };
    let question = agents::question(&ctx.run(), Role::Research, "report", context);
    let Document { markdown } = agents.consult(ctx, question).await?;
    ctx.record(Event::GoalReported { markdown })?;
    if archetype == Archetype::WhatToBuild && goal::first_plan(&ctx.run()).is_none() {
        tracing::warn!("the report holds no plan; draft one for an idea with `autopilot plan`");
    }
    ctx.recorder.advance(Phase::ImplementDone)
}

/// Refuses an agent's proposal if it would run a dangerous command, or if its scope cannot be read.
fn screen_proposal(proposal: &Proposal) -> Result<(), Problem> {
    let refused = |why: String| {
        Problem::new(Kind::Refused, why)
            .hint("run the same command for another proposal, or give --check or --metric")
    };
    // Only a goal with cycles runs its commands.
    if proposal.archetype.loops() {
        for command in proposal.terms.commands().filter(|command| !command.trim().is_empty()) {
            if let Err(refusal) = screen::screen(command) {
                return Err(refused(format!("a proposed command will not be run, because {refusal}")));
            }
        }
    }
    if let Err(expected) = Globs::parse(&proposal.terms.scope().join("\n")) {
        return Err(refused(format!("the proposed scope is not {expected}")));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_proposal_needs_harmless_commands_and_a_valid_scope() {
        for (archetype, check, scope, refusal) in [
            (Archetype::FixBroken, "cargo test", "src/**", None),
            (Archetype::FixBroken, " ", "src/**", None),
            (Archetype::FixBroken, "git push --force", "src/**", Some("will not be run")),
            (Archetype::DecideDesign, "git push --force", "src/**", None),
            (Archetype::FixBroken, "cargo test", "src/[", Some("proposed scope")),
        ] {
            let mut proposal = Proposal { archetype, ..Proposal::default() };
            proposal.terms.check = Some(check.into());
            proposal.terms.scope = Some(vec![scope.into()]);
            match (screen_proposal(&proposal), refusal) {
                (Ok(()), None) => {}
                (Err(problem), Some(words)) => assert!(problem.message.contains(words), "{problem:?}"),
                (result, _) => panic!("{archetype}, {check:?} and {scope:?} gave {result:?}"),
            }
        }
    }
}
