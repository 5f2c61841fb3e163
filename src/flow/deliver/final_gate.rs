//! Checks the work as a whole against the base. This happens before delivery, in a fresh checkout, and also after the
//! last task if the attempts ran a quicker command.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::config::detect;
use crate::flow::agents::Agents;
use crate::flow::context::{EarlyRound, OnReset, RoundTerms, RunContext};
use crate::flow::{attempt, checkouts, checks, judge};
use crate::gate::check::CheckOutput;
use crate::gate::final_checks::{CheckRound, FailureCause, FinalChecks, RequiredCommand, RoundRunner};
use crate::gate::ratchet::evidence::RunHistory;
use crate::gate::results::failing_lines;
use crate::git::Checkout;
use crate::model::{Event, FinalPass, Kind, Problem, Purpose, Rejection, Run, Step, Subject, TreeId};
use crate::process::secrets;
use crate::setup::Prepared;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// Only the verify command runs, in the run's worktree.
    AfterTasks,
    Final,
}

/// Returns once the head has passed the final gate, in this start or in an earlier start.
pub async fn final_gate(ctx: &RunContext, agents: &Agents) -> Result<()> {
    if ctx.run().valid_pass().is_none() {
        let pass = check_and_fix(ctx, agents, Stage::Final).await?;
        ctx.record(Event::FinalGatePassed { pass })?;
    }
    checks::confirm_goal(ctx).await?;
    if ctx.run().next() == Some(Step::Implement) {
        let message = "the goal is no longer met, after a change that came after the review";
        let hint = "run the same command again to go on with its cycles";
        return Err(Problem::new(Kind::NotDelivered, message).hint(hint).into());
    }
    Ok(())
}

/// Runs the full verify command after the last task, if the attempts were judged by a quicker command.
pub async fn full_check(ctx: &RunContext, agents: &Agents) -> Result<()> {
    if ctx.run().commands.task_verify.is_some() && !checkouts::is_empty(ctx).await? {
        check_and_fix(ctx, agents, Stage::AfterTasks).await?;
    }
    Ok(())
}

/// Runs the final gate's first round on the head, and keeps it for [`final_gate`] to judge. It leaves the worktree
/// alone, so reviewers may be reading there.
pub async fn run_first_round(ctx: &RunContext) -> Result<()> {
    if ctx.run().valid_pass().is_some() {
        return Ok(());
    }
    checks::screen_all(&ctx.run(), Kind::Refused)?;
    let (final_checks, _) = final_checks(ctx, Stage::Final).await?;
    let mut runner = HeadRunner::new(ctx, Stage::Final).await?;
    let round = runner.round(&final_checks, &BTreeSet::new()).await?;
    let terms = runner.terms(&final_checks);
    ctx.side_work.early_round.replace(Some(EarlyRound { terms, round, checks: runner.pass.checks }));
    Ok(())
}

/// Checks the head until it passes. A failure that neither the base nor flakiness explains gets one fixer attempt.
async fn check_and_fix(ctx: &RunContext, agents: &Agents, stage: Stage) -> Result<FinalPass> {
    loop {
        checks::pin_criteria(ctx).await?;
        checks::try_unfixed_findings(ctx).await?;
        let head = ctx.run().head.clone();
        let (final_checks, baseline) = final_checks(ctx, stage).await?;
        let mut runner = HeadRunner::new(ctx, stage).await?;
        let mut result = final_checks.run(&mut runner).await?;
        let mut pass = runner.pass;
        if let Some(command) = &final_checks.verify
            && checks::replace_shared_baseline(ctx, command, &head, &result.test_run).await?
        {
            continue;
        }
        checks::note_flaky(ctx, &result.flaky)?;
        if let Some(failure) = &result.failure
            && result.cause == FailureCause::Environment
        {
            return Err(checks::broken_environment(&ctx.run(), &failure.reason, &failure.output));
        }
        if result.failure.is_none() && stage == Stage::Final {
            (pass.lint, result.failure) = checks::judge_final_lint(ctx).await?;
        }
        if result.failure.is_none()
            && let Some(check) = pass.checks.first()
        {
            result.failure = judge::ratchet_full_suite(ctx, agents, *check, &result.test_run).await?;
        }
        let Some(failure) = result.failure else {
            return Ok(FinalPass {
                baseline,
                min_passing: final_checks.threshold.min_passing,
                tolerated: result.tolerated,
                stopped_early: result.test_run.results.stopped_early,
                ..pass
            });
        };
        let subject = Subject::FinalGate { failure: failure.clone(), early: stage == Stage::AfterTasks };
        if !ctx.run().exhausted(&subject, 1) {
            attempt::attempt(ctx, agents, subject).await?;
        }
        if ctx.run().head == head {
            return Err(not_passed(&ctx.run(), stage, pass.fresh, &failure, result.cause).into());
        }
    }
}

/// Returns what the head has to pass, and the id of the base's check that sets the threshold.
async fn final_checks(ctx: &RunContext, stage: Stage) -> Result<(FinalChecks, Option<usize>)> {
    let verify = ctx.run().commands.verify.clone();
    let base = ctx.run().base.commit.clone();
    let baseline = match &verify {
        Some(command) => Some(checks::baseline(ctx, command, &base).await?),
        None => None,
    };
    let threshold = match &baseline {
        Some(baseline) => checks::threshold(&ctx.run(), &ctx.settings(), baseline),
        None => Default::default(),
    };
    let others = match stage {
        Stage::AfterTasks => Vec::new(),
        Stage::Final => other_commands(&ctx.run()),
    };
    Ok((FinalChecks { verify, threshold, others }, baseline.map(|baseline| baseline.id)))
}

/// The commands that have to pass beside the verify command: the demo, the criteria, the checks of fixed
/// findings and the goal's commands.
fn other_commands(run: &Run) -> Vec<RequiredCommand> {
    let mut required = Vec::new();
    if let Some(command) = run.commands.demo.clone() {
        required.push(RequiredCommand {
            label: "the demo command".into(),
            command,
            tolerant: false,
            criterion_id: None,
        });
    }
    for criterion in run.criteria() {
        let label = format!("criterion {}", criterion.id);
        let is_of_whole_plan = criterion.spec.task.is_none();
        for command in criterion.due() {
            // A task may exist to fix a test that fails on the base, so its own narrower command has to pass.
            let tolerant = is_of_whole_plan || run.commands.verify.as_ref() == Some(command);
            required.push(RequiredCommand {
                label: label.clone(),
                command: command.clone(),
                tolerant,
                criterion_id: Some(criterion.id.clone()),
            });
        }
    }
    for finding in &run.review.feedback.items {
        if let Some(command) = finding.required_check() {
            required.push(RequiredCommand {
                label: format!("the check of the fixed finding {}", finding.id),
                command: command.clone(),
                tolerant: false,
                criterion_id: Some(finding.id.clone()),
            });
        }
    }
    for (label, command) in run.goal_commands() {
        required.push(RequiredCommand {
            label: label.into(),
            command: command.clone(),
            tolerant: false,
            criterion_id: None,
        });
    }
    required
}

fn not_passed(
    run: &Run,
    stage: Stage,
    was_fresh_checkout: bool,
    failure: &Rejection,
    cause: FailureCause,
) -> Problem {
    let gate = match stage {
        Stage::AfterTasks => "the full check after the last task",
        Stage::Final => "the final gate",
    };
    let message = format!("{gate} failed: {}\n{}", failure.reason, failing_lines(&failure.output));
    let mut hint =
        String::from("mend it in the worktree, or run the same command again for another fixer attempt");
    if let FailureCause::Criterion(id) = cause {
        hint += &format!("; if that command is wrong, run `autopilot waive {id} REASON --name {}`", run.name);
    } else if let Some(waive) = run.waive_command(failure) {
        hint += &format!("; if the linter is wrong, run `{waive}`");
    } else if was_fresh_checkout {
        hint += "; if it passes only in the worktree, see AUTOPILOT_SYMLINKS, AUTOPILOT_SETUP_CMD and \
                 AUTOPILOT_FRESH_CHECKOUT";
    }
    Problem::new(Kind::NotDelivered, message.trim_end()).hint(hint)
}

/// Runs the rounds of the final checks on the run's head, and records each check in the ledger.
struct HeadRunner<'a> {
    ctx: &'a RunContext,
    stage: Stage,
    base_tree: TreeId,
    /// The record of the pass, if the latest round turns out to be a pass.
    pass: FinalPass,
    is_first_round: bool,
}

impl<'a> HeadRunner<'a> {
    async fn new(ctx: &'a RunContext, stage: Stage) -> Result<Self> {
        let run = ctx.run();
        let settings = ctx.settings();
        let setup = checkouts::set_up_command(ctx).resolve(&detect::detect(&run.worktree));
        let pass = FinalPass {
            commit: run.head.clone(),
            tree: ctx.repo.tree(&run.head).await?,
            fresh: stage == Stage::Final && settings.fresh_checkout,
            setup: setup.map(|setup| secrets::mask(&setup).into()),
            ..FinalPass::default()
        };
        let base_tree = ctx.repo.tree(&run.base.commit).await?;
        Ok(Self { ctx, stage, base_tree, pass, is_first_round: true })
    }

    fn terms(&self, final_checks: &FinalChecks) -> RoundTerms {
        let run = self.ctx.run();
        RoundTerms {
            commit: self.pass.commit.clone(),
            base: run.base.commit.clone(),
            setup: self.pass.setup.clone(),
            run_commands: run.commands.clone(),
            commands: final_checks.commands().into_iter().map(|(_, command)| command.into()).collect(),
            threshold: final_checks.threshold.clone(),
            rewinds: run.rewinds,
        }
    }

    /// Takes the round that ran beside the reviewers, if it is the round that would run now.
    fn take_early_round(&self, final_checks: &FinalChecks) -> Option<EarlyRound> {
        let early = self.ctx.side_work.early_round.take()?;
        let run = self.ctx.run();
        // A verdict is about the last run of a command on the tree, so none may have come after the round's.
        let is_latest = |id: &usize| {
            let Some(check) = run.check(*id) else { return false };
            !run.checks_of(&check.command).any(|later| later.id > check.id && later.tree == check.tree)
        };
        let is_valid = self.pass.fresh && early.terms == self.terms(final_checks);
        if is_valid && early.checks.iter().all(is_latest) { Some(early) } else { None }
    }
}

impl RoundRunner for HeadRunner<'_> {
    async fn round(&mut self, final_checks: &FinalChecks, excused: &BTreeSet<String>) -> Result<CheckRound> {
        let ctx = self.ctx;
        let purpose = match self.stage {
            Stage::Final => Purpose::FinalGate,
            Stage::AfterTasks if self.is_first_round => Purpose::Attempt,
            Stage::AfterTasks => Purpose::Again,
        };
        self.is_first_round = false;
        if let Some(early) = self.take_early_round(final_checks) {
            self.pass.checks = early.checks;
            return Ok(early.round);
        }
        let FinalPass { commit, tree, fresh, checks: check_ids, .. } = &mut self.pass;
        check_ids.clear();
        let mut round_in = async |checkout: &Checkout| {
            if purpose == Purpose::FinalGate {
                checks::run_final_lint(ctx, checkout, commit).await?;
            }
            let run_command = async |command: &str| {
                let checked = checks::check(ctx, checkout, command, tree, purpose).await?;
                check_ids.push(checked.id);
                let checks::Checked { test_run, output, failures, .. } = checked;
                Ok(CheckOutput { test_run, output, failures, seconds: 0.0 })
            };
            final_checks.round(&ctx.repo, checkout, tree, excused, run_command).await
        };
        let round = if final_checks.commands().is_empty() {
            CheckRound::default()
        } else if *fresh {
            match checkouts::in_fresh_checkout(ctx, commit, round_in).await? {
                Prepared::Ready(round) => round,
                Prepared::SetUpFailed(failure) => CheckRound::from(failure),
            }
        } else {
            checkouts::prepare_worktree(ctx).await?;
            round_in(ctx.worktree.checkout()?).await?
        };
        if !ctx.side_work.is_active.get() {
            ctx.worktree.settle(&ctx.recorder, OnReset::Discard).await?;
        }
        Ok(round)
    }

    async fn run_base(&mut self, command: &str) -> Result<()> {
        let base = self.ctx.run().base.commit.clone();
        checks::run_base(self.ctx, command, &base, &self.pass.commit).await?;
        Ok(())
    }

    fn history(&self, command: &str, base_command: &str) -> RunHistory {
        checks::history(self.ctx, (command, &self.pass.tree), (base_command, &self.base_tree))
    }
}
