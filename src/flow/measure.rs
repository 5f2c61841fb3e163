//! Runs a goal's predicate: at round 0, as the last check of a cycle's gate, and in a fresh checkout.

use anyhow::{Context, Result};

use super::check::Required;
use super::checkouts::set_up_problem;
use super::driver::{Driver, OnReset};
use super::judge::Halt;
use crate::gate::change::is_test_path;
use crate::gate::final_checks;
use crate::gate::flags::Survey;
use crate::gate::ratchet::evidence;
use crate::gate::results::TestStatus;
use crate::git::Checkout;
use crate::model::goal::{GUARD, Goal, Reading, Terms, words};
use crate::model::{Attempt, Event, Kind, Problem, Purpose, Rejection, Subject, text};

/// A metric that gives one value so many times at round 0 is taken to be exact.
const TRIALS: usize = 3;
/// A noisy one is run so many times for each reading.
const SAMPLES: usize = 5;

impl Driver {
    fn goal(&self) -> Result<(Goal, Terms)> {
        let goal = self.run().goal.clone().context("the run has no goal")?;
        let terms = goal.aim.clone().context("the goal has no aim")?.terms;
        Ok((goal, terms))
    }

    /// Round 0, or the new standing after a change that no cycle made.
    pub(super) async fn measure_head(&self) -> Result<()> {
        self.prepare().await?;
        let (checkout, head) = (self.checkout()?, self.run().head.clone());
        let reading = self.take_reading(checkout, &head, Purpose::Criterion).await?;
        let goal = self.goal()?.0;
        let guarded = if goal.best.is_none() { self.guard(&head).await? } else { None };
        self.settle(OnReset::Discard).await?;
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
        self.record(Event::Measured { reading })
    }

    /// The worktree holds `candidate`. Every attempt of a goal has to keep the guard; a cycle has to gain too.
    pub(super) async fn judge_progress(
        &self,
        attempt: &Attempt,
        candidate: &str,
        survey: &Survey,
    ) -> Result<(), Halt> {
        if self.run().goal_move().is_none() {
            return Ok(());
        }
        let (goal, is_cycle) = (self.goal()?.0, matches!(attempt.subject, Subject::Cycle { .. }));
        if is_cycle && goal.awaits_tests() && !survey.only_adds_tests() {
            return Err(Rejection::new("this cycle is to add acceptance tests, and nothing else", "").into());
        }
        self.guard(candidate).await?.map_or(Ok(()), Err)?;
        if !is_cycle {
            return Ok(());
        }
        // What the tests left behind is not to be measured.
        self.reset(candidate, &self.repo.tree(candidate).await?, OnReset::Discard).await?;
        let reading = self.take_reading(self.checkout()?, candidate, Purpose::Criterion).await?;
        let changed = self
            .repo
            .changes(&attempt.head, candidate)
            .await?
            .into_iter()
            .filter_map(|entry| Some(entry.new?.path));
        let tests = changed.filter(|path| goal.awaits_tests() && is_test_path(path)).collect();
        self.record(Event::AttemptMeasured { reading: reading.clone(), tests })?;
        goal.weigh(&reading).map(drop).map_err(|why| Rejection::new(why, reading.output).into())
    }

    async fn guard(&self, commit: &str) -> Result<Option<Rejection>> {
        let guard = self
            .run()
            .goal_demands()
            .into_iter()
            .find(|(label, _)| *label == GUARD)
            .map(|(_, guard)| guard.clone());
        let Some(guard) = guard else { return Ok(None) };
        let base = self.run().base.commit.clone();
        let required = Required {
            label: GUARD,
            command: &guard,
            purpose: Purpose::Guard,
            tree: &self.repo.tree(commit).await?,
            commit,
            base: &base,
            users_checkout: None,
        };
        let rejection = self.require(required, evidence::Terms::exit_zero()).await?;
        Ok(rejection.map(|rejection| Rejection { broke: true, ..rejection }))
    }

    /// Measures the head in a fresh checkout, unless that is done. If the predicate fails there after a
    /// review's fix, the run is back in its loop.
    pub(super) async fn confirm_goal(&self) -> Result<()> {
        let run = self.run();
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
                let fresh = self.in_fresh_checkout(&run.head, async |checkout| {
                    self.take_reading(checkout, &run.head, Purpose::FinalGate).await
                });
                fresh.await?.map_err(|failure| set_up_problem(&failure))?
            }
        };
        self.record(Event::MeasuredAfresh { reading: reading.clone() })?;
        self.settle(OnReset::Discard).await?;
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
    async fn take_reading(&self, checkout: &Checkout, commit: &str, purpose: Purpose) -> Result<Reading> {
        let ((goal, terms), tree) = (self.goal()?, self.repo.tree(commit).await?);
        let mut reading = Reading { commit: commit.into(), ..Reading::default() };
        if let Some(check) = &terms.check {
            // The worker is to see what fails, and a check that is reused has no output.
            let is_red = self.run().passed(check, &tree).is_some_and(|earlier| earlier.exit != Some(0));
            let checked =
                self.check(checkout, check, &tree, if is_red { Purpose::Again } else { purpose }).await?;
            let (measure, counts) = (&checked.measure, checked.measure.counts());
            let best =
                goal.best.as_ref().and_then(|best| self.recall(best.check?)).unwrap_or_default().measure;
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
                    flaw: Some(final_checks::failed("the check", check, measure.exit)),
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
            let checked = self.check(checkout, metric, &tree, Purpose::Metric).await?;
            match (checked.measure.exit, words::last_number(&checked.output)) {
                (Some(0), Some(value)) => reading.samples.push(value),
                (Some(1), _) if words::counted_none(metric, &checked.output) => reading.samples.push(0.0),
                (Some(0), None) => {
                    reading.flaw =
                        Some(format!("the metric, `{}`, printed no number", text::line(metric, 200)))
                }
                (exit, _) => reading.flaw = Some(final_checks::failed("the metric", metric, exit)),
            }
            said = checked.output;
        }
        reading.output = format!("{}\n{}", reading.output, text::tail(&said, 3000)).trim().into();
        Ok(reading)
    }
}
