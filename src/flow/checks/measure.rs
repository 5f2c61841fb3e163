//! Runs a goal's check, metric and guard: before the first cycle, in each cycle's gate, and in a fresh checkout.

use anyhow::{Context, Result};

use super::rerun::{self, Required};
use super::run::{Checked, check, recall};
use crate::flow::checkouts;
use crate::flow::context::{OnReset, RunContext};
use crate::gate::final_checks;
use crate::gate::ratchet::{TestRun, evidence};
use crate::gate::results::TestStatus;
use crate::git::Checkout;
use crate::model::goal::{GUARD, Goal, GoalTerms, Reading, words};
use crate::model::{CommitId, Event, Kind, Problem, Purpose, Rejection, Run, text};

/// A metric that gives the same value this many times in its first reading is taken to be exact.
const SAMPLES_TO_DETECT_NOISE: usize = 3;

/// A noisy metric is run this many times for each reading.
const SAMPLES_IF_NOISY: usize = 5;

/// Runs the goal's check and metric in `checkout`, which holds `commit`, and returns what they show.
///
/// `purpose` applies to the check. The metric is always run anew. If either command cannot give a result, the
/// reading has a `flaw`.
pub async fn take_reading(
    ctx: &RunContext,
    checkout: &Checkout,
    commit: &CommitId,
    purpose: Purpose,
) -> Result<Reading> {
    let (goal, terms) = goal(&ctx.run())?;
    let tree = ctx.repo.tree(commit).await?;
    let mut reading = Reading { commit: commit.clone(), ..Reading::default() };
    if let Some(command) = &terms.check {
        // A reused check has no output, and the worker has to see what fails. So a check with failures runs again.
        let had_failures = ctx.run().passed(command, &tree).is_some_and(|earlier| earlier.exit != Some(0));
        let purpose = if had_failures { Purpose::Again } else { purpose };
        let checked = check(ctx, checkout, command, &tree, purpose).await?;
        let best = goal.best.as_ref().and_then(|best| recall(ctx, best.check?)).unwrap_or_default();
        add_check(&mut reading, &checked, &best.test_run);
        // The command timed out, was not found or was killed. That is expected only while the acceptance tests are
        // still to be written, since the command may be their script.
        let could_not_run = matches!(checked.test_run.exit, None | Some(126..));
        if could_not_run && !goal.awaits_tests() {
            reading.flaw = Some(final_checks::failed("the check", command, checked.test_run.exit));
            return Ok(reading);
        }
    }
    if let Some(metric) = &terms.metric {
        let mut last_output = String::new();
        while reading.samples.len() < samples_wanted(&goal, &reading) && reading.flaw.is_none() {
            let checked = check(ctx, checkout, metric, &tree, Purpose::Metric).await?;
            match metric_value(metric, checked.test_run.exit, &checked.output) {
                Ok(value) => reading.samples.push(value),
                Err(flaw) => reading.flaw = Some(flaw),
            }
            last_output = checked.output;
        }
        reading.output = format!("{}\n{}", reading.output, text::tail(&last_output, 3000)).trim().into();
    }
    Ok(reading)
}

/// Measures the head and records the reading. It is called before the first cycle, and after a change that no cycle
/// made. Fails if the goal's commands do not work there.
pub async fn measure_head(ctx: &RunContext) -> Result<()> {
    checkouts::prepare_worktree(ctx).await?;
    let head = ctx.run().head.clone();
    let reading = take_reading(ctx, ctx.worktree.checkout()?, &head, Purpose::Criterion).await?;
    let (goal, _) = goal(&ctx.run())?;
    let guard_failure = if goal.best.is_none() { guard(ctx, &head).await? } else { None };
    ctx.worktree.settle(&ctx.recorder, OnReset::Discard).await?;
    if let Some(flaw) = &reading.flaw {
        return Err(cannot_measure(&goal, &Rejection::new(flaw.clone(), &reading.output)).into());
    }
    if let Some(failure) = guard_failure {
        return Err(cannot_measure(&goal, &failure).into());
    }
    ctx.record(Event::Measured { reading })
}

/// Runs the goal's guard on `commit`, which the worktree holds. Returns the rejection if the guard fails.
pub async fn guard(ctx: &RunContext, commit: &CommitId) -> Result<Option<Rejection>> {
    let Some(command) = ctx.run().goal_guard().cloned() else { return Ok(None) };
    let base = ctx.run().base.commit.clone();
    let required = Required {
        label: GUARD,
        command: &command,
        purpose: Purpose::Guard,
        tree: &ctx.repo.tree(commit).await?,
        commit,
        base: &base,
        users_checkout: None,
    };
    let rejection = rerun::require(ctx, required, evidence::Requirement::exit_zero()).await?;
    Ok(rejection.map(|rejection| Rejection { broke: true, ..rejection }))
}

/// Measures the head in a fresh checkout, unless that has been done.
///
/// Fails if the goal was met on this very commit in the worktree, and is not met afresh. If the commit is newer, as
/// after a review's fix, a reading that misses the goal only sends the run back to its cycles.
pub async fn confirm_goal(ctx: &RunContext) -> Result<()> {
    let run = ctx.run();
    let Some(goal) = &run.goal else { return Ok(()) };
    if run.goal_move().is_none() || goal.confirmed.as_ref() == Some(&run.head) {
        return Ok(());
    }
    let in_worktree = goal.best.as_ref().filter(|best| best.commit == run.head);
    let reading = match in_worktree {
        // Before any change, the worktree was itself a fresh checkout.
        Some(first) if run.head == run.base.commit => first.clone(),
        _ => {
            let prepared = checkouts::in_fresh_checkout(ctx, &run.head, async |checkout| {
                take_reading(ctx, checkout, &run.head, Purpose::FinalGate).await
            })
            .await?;
            checkouts::require_set_up(prepared)?
        }
    };
    ctx.record(Event::MeasuredAfresh { reading: reading.clone() })?;
    ctx.worktree.settle(&ctx.recorder, OnReset::Discard).await?;
    if in_worktree.is_none() || goal.is_proved_by(&reading, goal.noise()) {
        return Ok(());
    }
    let message = format!(
        "the goal is met in the worktree, and not in a fresh checkout\n{}",
        text::last_lines(&reading.output, 25)
    );
    let hint = "look for a file that git ignores, or see AUTOPILOT_SETUP_CMD; \
                the same command goes on from the fresh value";
    Err(Problem::new(Kind::Blocked, message.trim_end()).hint(hint).into())
}

/// Returns a copy of the run's goal, and the terms on which the goal is judged.
pub fn goal(run: &Run) -> Result<(Goal, GoalTerms)> {
    let goal = run.goal.clone().context("the run has no goal")?;
    let terms = goal.spec.clone().context("the goal has no check or metric yet")?.terms;
    Ok((goal, terms))
}

/// Adds the results of the goal's check to `reading`. `best` has the results of the best commit so far.
fn add_check(reading: &mut Reading, checked: &Checked, best: &TestRun) {
    let measure = &checked.test_run;
    let counts = measure.counts();
    let passed_before = |name: &&String| best.results.tests.get(*name) == Some(&TestStatus::Passed);
    reading.check = Some(checked.id);
    reading.passing = counts.passed;
    reading.regressions = measure.tests_with(TestStatus::Failed).filter(passed_before).count();
    if !measure.is_green() {
        reading.failing = counts.failed.max(1);
        reading.output = text::abridge(&checked.output, 8000).into();
        reading.is_unnamed = counts.failed == 0;
        reading.is_cut_off =
            !measure.ran_tests() || measure.results.build_failed || measure.results.stopped_early;
    }
}

/// Returns how often the metric has to run for a reading, given the samples that the reading has so far.
fn samples_wanted(goal: &Goal, so_far: &Reading) -> usize {
    if goal.noise() > 0.0 || so_far.noise() > 0.0 {
        SAMPLES_IF_NOISY
    } else if goal.start.is_none() {
        SAMPLES_TO_DETECT_NOISE
    } else {
        1
    }
}

/// Returns the value that one run of the metric gave, or why it gave none.
fn metric_value(metric: &str, exit: Option<i32>, output: &str) -> Result<f64, String> {
    match exit {
        Some(0) => words::last_number(output)
            .ok_or_else(|| format!("the metric, `{}`, printed no number", text::line(metric, 200))),
        // `grep -c` exits 1 when its count is zero.
        Some(1) if words::counted_none(metric, output) => Ok(0.0),
        _ => Err(final_checks::failed("the metric", metric, exit)),
    }
}

fn cannot_measure(goal: &Goal, failure: &Rejection) -> Problem {
    let when = if goal.cycles.is_empty() { "before any cycle" } else { "on the branch as it stands" };
    let message = format!("{when}, {}\n{}", failure.reason, text::last_lines(&failure.output, 25));
    let hint = if goal.asked.terms.has_predicate() {
        "give a --check, --metric or --guard that works in a checkout of the default branch, and run the same goal again"
    } else {
        "run the same goal with --from 03-plan for another proposal, or with your own --check or --metric"
    };
    Problem::usage(message.trim_end()).hint(hint)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_metric_gives_its_last_number_only_if_it_worked() {
        let cases = [
            ("./bench", Some(0), "3 runs, 12.5\n", Some(12.5)),
            ("./bench", Some(0), "done\n", None),
            ("./bench", Some(1), "12.5\n", None),
            ("./bench", None, "12.5\n", None),
            ("grep -c TODO main.c", Some(1), "0\n", Some(0.0)),
        ];
        for (metric, exit, output, expected) in cases {
            assert_eq!(metric_value(metric, exit, output).ok(), expected, "{metric} {exit:?} {output}");
        }
    }

    #[test]
    fn only_a_noisy_or_untried_metric_is_run_more_than_once() {
        let reading = |samples: &[f64]| Reading { samples: samples.to_vec(), ..Reading::default() };
        let cases = [
            (None, reading(&[4.0, 4.0]), SAMPLES_TO_DETECT_NOISE),
            (None, reading(&[4.0, 5.0, 7.0]), SAMPLES_IF_NOISY),
            (Some(reading(&[4.0, 4.0, 4.0])), reading(&[]), 1),
        ];
        for (start, so_far, expected) in cases {
            let mut goal = Goal::default();
            goal.start = start;
            assert_eq!(samples_wanted(&goal, &so_far), expected);
        }
    }
}
