//! Runs a goal's predicate: at round 0, as the last check of a cycle's gate, and in a fresh checkout.

use anyhow::{Context, Result};

use super::rerun::{self, Required};
use super::run::{check, recall};
use crate::flow::checkouts;
use crate::flow::context::{OnReset, RunContext};
use crate::gate::final_checks;
use crate::gate::ratchet::evidence;
use crate::gate::results::TestStatus;
use crate::git::Checkout;
use crate::model::goal::{GUARD, Goal, GoalTerms, Reading, words};
use crate::model::{Event, Kind, Problem, Purpose, Rejection, Run, text};

/// A metric that gives one value so many times at round 0 is taken to be exact.
const TRIALS: usize = 3;

/// A noisy one is run so many times for each reading.
const SAMPLES: usize = 5;

pub fn goal(run: &Run) -> Result<(Goal, GoalTerms)> {
    let goal = run.goal.clone().context("the run has no goal")?;
    let terms = goal.spec.clone().context("the goal has no check or metric yet")?.terms;
    Ok((goal, terms))
}

/// Round 0, or the new standing after a change that no cycle made.
pub async fn measure_head(ctx: &RunContext) -> Result<()> {
    checkouts::prepare_worktree(ctx).await?;
    let (checkout, head) = (ctx.worktree.checkout()?, ctx.run().head.clone());
    let reading = take_reading(ctx, checkout, &head, Purpose::Criterion).await?;
    let goal = goal(&ctx.run())?.0;
    let guarded = if goal.best.is_none() { guard(ctx, &head).await? } else { None };
    ctx.worktree.settle(&ctx.recorder, OnReset::Discard).await?;
    let flaw = reading.flaw.clone().map(|flaw| Rejection::new(flaw, &reading.output));
    if let Some(Rejection { reason, output, .. }) = flaw.or(guarded) {
        let when = if goal.cycles.is_empty() { "before any cycle" } else { "on the branch as it stands" };
        let problem =
            Problem::usage(format!("{when}, {reason}\n{}", text::last_lines(&output, 25)).trim_end());
        let hint = if goal.asked.terms.has_predicate() {
            "give a --check, --metric or --guard that works in a checkout of the default branch, and run the same goal again"
        } else {
            "run the same goal with --from 03-plan for another proposal, or with your own --check or --metric"
        };
        return Err(problem.hint(hint).into());
    }
    ctx.record(Event::Measured { reading })
}

pub async fn guard(ctx: &RunContext, commit: &str) -> Result<Option<Rejection>> {
    let Some(guard) = ctx.run().goal_guard().cloned() else { return Ok(None) };
    let base = ctx.run().base.commit.clone();
    let required = Required {
        label: GUARD,
        command: &guard,
        purpose: Purpose::Guard,
        tree: &ctx.repo.tree(commit).await?,
        commit,
        base: &base,
        users_checkout: None,
    };
    let rejection = rerun::require(ctx, required, evidence::Terms::exit_zero()).await?;
    Ok(rejection.map(|rejection| Rejection { broke: true, ..rejection }))
}

/// Measures the head in a fresh checkout, unless that is done. If the predicate fails there after a
/// review's fix, the run is back in its loop.
pub async fn confirm_goal(ctx: &RunContext) -> Result<()> {
    let run = ctx.run();
    let Some(goal) = run
        .goal
        .as_ref()
        .filter(|goal| run.goal_move().is_some() && goal.confirmed.as_ref() != Some(&run.head))
    else {
        return Ok(());
    };
    let was_measured = goal.best.as_ref().filter(|best| best.commit == run.head);
    let reading = match was_measured.filter(|_| run.head == run.base.commit) {
        // The worktree was a fresh checkout at round 0.
        Some(start) => start.clone(),
        None => {
            let fresh = checkouts::in_fresh_checkout(ctx, &run.head, async |checkout| {
                take_reading(ctx, checkout, &run.head, Purpose::FinalGate).await
            });
            fresh.await.and_then(|prepared| Ok(checkouts::require_set_up(prepared)?))?
        }
    };
    ctx.record(Event::MeasuredAfresh { reading: reading.clone() })?;
    ctx.worktree.settle(&ctx.recorder, OnReset::Discard).await?;
    if was_measured.is_none() || goal.is_proved_by(&reading, goal.noise()) {
        return Ok(());
    }
    let message = format!(
        "the goal is met in the worktree, and not in a fresh checkout\n{}",
        text::last_lines(&reading.output, 25)
    );
    let hint = "look for a file that git ignores, or see AUTOPILOT_SETUP_CMD; the same command goes on from the fresh value";
    Err(Problem::new(Kind::Blocked, message.trim_end()).hint(hint).into())
}

/// `checkout` holds `commit`. `purpose` is that of the check; the metric is always run anew.
pub async fn take_reading(
    ctx: &RunContext,
    checkout: &Checkout,
    commit: &str,
    purpose: Purpose,
) -> Result<Reading> {
    let ((goal, terms), tree) = (goal(&ctx.run())?, ctx.repo.tree(commit).await?);
    let mut reading = Reading { commit: commit.into(), ..Reading::default() };
    if let Some(command) = &terms.check {
        // The worker is to see what fails, and a check that is reused has no output.
        let is_red = ctx.run().passed(command, &tree).is_some_and(|earlier| earlier.exit != Some(0));
        let checked =
            check(ctx, checkout, command, &tree, if is_red { Purpose::Again } else { purpose }).await?;
        let (measure, counts) = (&checked.measure, checked.measure.counts());
        let best = goal.best.as_ref().and_then(|best| recall(ctx, best.check?)).unwrap_or_default().measure;
        let has_passed = |name: &&String| best.results.tests.get(*name) == Some(&TestStatus::Passed);
        reading.regressions = measure.with(TestStatus::Failed).filter(has_passed).count();
        (reading.check, reading.passing) = (Some(checked.id), counts.passed);
        if !measure.is_green() {
            (reading.failing, reading.output) =
                (counts.failed.max(1), text::abridge(&checked.output, 8000).into());
            reading.is_unnamed = counts.failed == 0;
            reading.is_cut_off =
                !measure.ran_tests() || measure.results.build_failed || measure.results.stopped_early;
        }
        // Acceptance tests that are yet to be written may well be a script that is missing.
        if matches!(measure.exit, None | Some(126..)) && !goal.awaits_tests() {
            return Ok(Reading {
                flaw: Some(final_checks::failed("the check", command, measure.exit)),
                ..reading
            });
        }
    }
    let Some(metric) = &terms.metric else { return Ok(reading) };
    let wanted = |so_far: &Reading| match goal.start {
        _ if goal.noise() > 0.0 || so_far.noise() > 0.0 => SAMPLES,
        None => TRIALS,
        Some(_) => 1,
    };
    let mut said = String::new();
    while reading.samples.len() < wanted(&reading) && reading.flaw.is_none() {
        let checked = check(ctx, checkout, metric, &tree, Purpose::Metric).await?;
        match (checked.measure.exit, words::last_number(&checked.output)) {
            (Some(0), Some(value)) => reading.samples.push(value),
            (Some(1), _) if words::counted_none(metric, &checked.output) => reading.samples.push(0.0),
            (Some(0), None) => {
                reading.flaw = Some(format!("the metric, `{}`, printed no number", text::line(metric, 200)))
            }
            (exit, _) => reading.flaw = Some(final_checks::failed("the metric", metric, exit)),
        }
        said = checked.output;
    }
    reading.output = format!("{}\n{}", reading.output, text::tail(&said, 3000)).trim().into();
    Ok(reading)
}
