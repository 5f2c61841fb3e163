//! The plan and implement steps of a goal: from words to a predicate, and the loop until it holds.

use anyhow::{Context as _, Result};

use crate::agent::answer::Document;
use crate::agent::prompt::Context;
use crate::config::{Globs, Value};
use crate::flow::driver::Driver;
use crate::gate::screen;
use crate::model::goal::{Archetype, Move, Proposal, Verdict};
use crate::model::{Event, Kind, Phase, Problem, Role, Subject};
use crate::report::{goal, terminal};

impl Driver {
    /// A predicate that the user gave needs no call.
    pub(in crate::flow) async fn plan_goal(&self) -> Result<()> {
        let run = self.run();
        let goal = run.goal.as_ref().context("the run has no goal")?;
        if !goal.asked.terms.has_predicate() {
            let context = Context { terms: goal::given(&goal.asked.terms), ..self.brief().await? };
            let proposal = self.consult(self.question(Role::Goal, &run.grant.to_string(), context)).await?;
            vet(&proposal)?;
            self.record(Event::GoalProposed { proposal })?;
        }
        self.advance(Phase::PlanDone)
    }

    pub(in crate::flow) async fn implement_goal(&self) -> Result<()> {
        let goal = self.run().goal.clone().context("the run has no goal")?;
        goal.proposal.iter().filter(|_| !goal.asked.terms.has_predicate()).try_for_each(vet)?;
        match goal.aim.context("the goal has no aim")?.archetype {
            Archetype::Document => self.implement().await,
            archetype if archetype.loops() => self.run_cycles().await,
            archetype => {
                let context = Context { template: archetype.to_string(), ..self.brief().await? };
                let Document { markdown } =
                    self.consult(self.question(Role::Research, "report", context)).await?;
                self.record(Event::GoalReported { markdown })?;
                if archetype == Archetype::WhatToBuild && goal::first_plan(&self.run()).is_none() {
                    tracing::warn!("the report holds no plan; draft one for an idea with `autopilot plan`");
                }
                self.advance(Phase::ImplementDone)
            }
        }
    }

    async fn run_cycles(&self) -> Result<()> {
        self.take_baselines().await?;
        let mut is_first = true;
        loop {
            let next = self.run().goal_move().context("the goal has no loop")?;
            match next {
                Move::Measure => self.measure_head().await?,
                Move::Attempt(hop) => {
                    if std::mem::take(&mut is_first) {
                        self.show_reach().await?;
                    }
                    self.attempt(Subject::Cycle { hop }).await?;
                    self.write_goal_report(&self.run())?;
                    goal::evaluation(&self.run(), self.options.evals)
                        .iter()
                        .for_each(|line| terminal::show(line));
                }
                Move::Confirm => self.confirm_goal().await?,
                Move::End(Verdict::Converged) => break,
                Move::End(verdict) => return Err(goal::problem(&self.run(), verdict).into()),
            }
        }
        self.full_check().await?;
        self.advance(Phase::ImplementDone)
    }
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
