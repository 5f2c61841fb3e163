//! Holds the work as a whole to the base's bar: after the last task if attempts ran a quicker command,
//! and in a fresh checkout before delivery.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::config::detect;
use crate::flow::agents::Agents;
use crate::flow::context::{OnReset, RunContext};
use crate::flow::{attempt, checkouts, checks, judge};
use crate::gate::check::Ran;
use crate::gate::final_checks::{FinalChecks, RequiredCommand, Round, RoundRunner};
use crate::gate::ratchet::evidence::History;
use crate::gate::results::failing_lines;
use crate::git::Checkout;
use crate::model::{Event, FinalPass, Kind, Problem, Purpose, Rejection, Step, Subject};
use crate::process::secrets;
use crate::setup::{self, Prepared};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    AfterTasks,
    Final,
}

pub async fn full_check(ctx: &RunContext, agents: &Agents) -> Result<()> {
    if ctx.run().commands.task_verify.is_some() && !checkouts::is_empty(ctx).await? {
        pass(ctx, agents, Stage::AfterTasks).await?;
    }
    Ok(())
}

/// Returns once the head has passed.
pub async fn final_gate(ctx: &RunContext, agents: &Agents) -> Result<()> {
    if ctx.run().valid_pass().is_none() {
        ctx.record(Event::FinalGatePassed { pass: pass(ctx, agents, Stage::Final).await? })?;
    }
    checks::confirm_goal(ctx).await?;
    if ctx.run().next() == Some(Step::Implement) {
        let problem = Problem::new(
            Kind::NotDelivered,
            "the goal is no longer met, after a change that came after the review",
        );
        return Err(problem.hint("run the same command again to go on with its cycles").into());
    }
    Ok(())
}

/// A failure that the evidence does not excuse gets one fixer attempt.
async fn pass(ctx: &RunContext, agents: &Agents, stage: Stage) -> Result<FinalPass> {
    loop {
        checks::pin_criteria(ctx).await?;
        let head = ctx.run().head.clone();
        let (final_checks, baseline) = final_checks(ctx, stage).await?;
        let mut rounds = Rounds::new(ctx, stage).await?;
        let mut result = final_checks.run(&mut rounds).await?;
        let pass = rounds.pass;
        checks::note_flaky(ctx, &result.flaky)?;
        if let Some(failure) = &result.failure
            && result.is_environment_broken
        {
            return Err(checks::broken_environment(&ctx.run(), &failure.reason, &failure.output));
        }
        if let (None, Some(check)) = (&result.failure, pass.checks.first()) {
            result.failure = judge::ratchet_full_suite(ctx, agents, *check, &result.measure).await?;
        }
        let Some(failure) = result.failure else {
            let stopped_early = result.measure.results.stopped_early;
            return Ok(FinalPass {
                baseline,
                min_passing: final_checks.threshold.min_passing,
                tolerated: result.tolerated,
                stopped_early,
                ..pass
            });
        };
        let subject = Subject::FinalGate { failure: failure.clone(), early: stage == Stage::AfterTasks };
        if !ctx.run().exhausted(&subject, 1) {
            attempt::attempt(ctx, agents, subject).await?;
        }
        if ctx.run().head == head {
            return Err(not_passed(stage, pass.fresh, &failure).into());
        }
    }
}

/// What the head has to pass, and the baseline that the bar comes from.
async fn final_checks(ctx: &RunContext, stage: Stage) -> Result<(FinalChecks, Option<usize>)> {
    let (commands, base) = (ctx.run().commands.clone(), ctx.run().base.commit.clone());
    let baseline = match &commands.verify {
        Some(command) => Some(checks::baseline(ctx, command, &base).await?),
        None => None,
    };
    let (run, threshold) = (
        ctx.run(),
        baseline
            .as_ref()
            .map(|base| checks::threshold(&ctx.run(), &ctx.settings(), base))
            .unwrap_or_default(),
    );
    let demo = commands.demo.map(|command| RequiredCommand {
        label: "the demo command".into(),
        command,
        tolerant: false,
    });
    let mut others = Vec::from_iter(demo);
    for criterion in run.criteria() {
        let label = format!("criterion {}", criterion.id);
        let is_of_plan = criterion.spec.task.is_none();
        others.extend(criterion.due().iter().map(|command| RequiredCommand {
            label: label.clone(),
            command: command.clone(),
            tolerant: is_of_plan || commands.verify.as_ref() == Some(command),
        }));
    }
    let required = |(label, command): (&str, &String)| RequiredCommand {
        label: label.into(),
        command: command.clone(),
        tolerant: false,
    };
    others.extend(run.goal_commands().into_iter().map(required));
    others.retain(|_| stage == Stage::Final);
    Ok((FinalChecks { verify: commands.verify, threshold, others }, baseline.map(|base| base.id)))
}

/// Runs a trial on the head, with the ledger as its memory.
struct Rounds<'a> {
    ctx: &'a RunContext,
    stage: Stage,
    base_tree: String,
    /// What the last round would prove.
    pass: FinalPass,
    is_first: bool,
}

impl<'a> Rounds<'a> {
    async fn new(ctx: &'a RunContext, stage: Stage) -> Result<Self> {
        let run = ctx.run();
        let settings = ctx.settings();
        let setup = setup::set_up_command(&settings, &detect::detect(&run.worktree));
        let pass = FinalPass {
            commit: run.head.clone(),
            tree: ctx.repo.tree(&run.head).await?,
            fresh: stage == Stage::Final && settings.fresh_checkout,
            setup: setup.map(|setup| secrets::mask(&setup).into()),
            ..FinalPass::default()
        };
        Ok(Self { ctx, stage, base_tree: ctx.repo.tree(&run.base.commit).await?, pass, is_first: true })
    }
}

impl RoundRunner for Rounds<'_> {
    async fn round(&mut self, final_checks: &FinalChecks, excused: &BTreeSet<String>) -> Result<Round> {
        let ctx = self.ctx;
        let purpose = match self.stage {
            Stage::Final => Purpose::FinalGate,
            Stage::AfterTasks if self.is_first => Purpose::Attempt,
            Stage::AfterTasks => Purpose::Again,
        };
        self.is_first = false;
        let FinalPass { commit, tree, fresh, checks, .. } = &mut self.pass;
        checks.clear();
        let mut in_checkout = async |checkout: &Checkout| {
            let run = async |command: &str| {
                let checked = checks::check(ctx, checkout, command, tree, purpose).await?;
                checks.push(checked.id);
                Ok(Ran { measure: checked.measure, output: checked.output, seconds: 0.0 })
            };
            final_checks.round(&ctx.repo, checkout, tree, excused, run).await
        };
        let round = if final_checks.commands().is_empty() {
            Round::default()
        } else if *fresh {
            match checkouts::in_fresh_checkout(ctx, commit, in_checkout).await? {
                Prepared::Ready(round) => round,
                Prepared::SetUpFailed(failure) => Round::from(failure),
            }
        } else {
            checkouts::prepare_worktree(ctx).await?;
            in_checkout(ctx.worktree.checkout()?).await?
        };
        ctx.worktree.settle(&ctx.recorder, OnReset::Discard).await?;
        Ok(round)
    }

    async fn run_base(&mut self, command: &str) -> Result<()> {
        let base = self.ctx.run().base.commit.clone();
        checks::run_base(self.ctx, command, &base, &self.pass.commit).await
    }

    fn history(&self, command: &str, base_command: &str) -> History {
        checks::history(self.ctx, (command, &self.pass.tree), (base_command, &self.base_tree))
    }
}

fn not_passed(stage: Stage, fresh: bool, failure: &Rejection) -> Problem {
    let gate = if stage == Stage::Final { "the final gate" } else { "the full check after the last task" };
    let message = format!("{gate} failed: {}\n{}", failure.reason, failing_lines(&failure.output));
    let waive = if failure.reason.starts_with("criterion") {
        "; a wrong criterion can be waived with `autopilot waive`"
    } else if fresh {
        "; if it passes only in the worktree, see AUTOPILOT_SYMLINKS, AUTOPILOT_SETUP_CMD and AUTOPILOT_FRESH_CHECKOUT"
    } else {
        ""
    };
    Problem::new(Kind::NotDelivered, message.trim_end()).hint(format!(
        "mend it in the worktree, or run the same command again for another fixer attempt{waive}"
    ))
}
