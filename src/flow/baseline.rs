//! What a change is compared with: the results at the base, and those of the last accepted tree.

use anyhow::Result;

use super::check::Checked;
use super::driver::Driver;
use crate::config::{Baseline, detect};
use crate::gate::change::is_test_path;
use crate::gate::ratchet::evidence::obstacle;
use crate::gate::ratchet::{self, Facts, Measure, Ruling, unusable_baseline};
use crate::gate::results::{TestStatus, failing_lines};
use crate::model::{Event, Problem, Purpose, Step, ended, text};

/// What a person should know of a baseline that is not simply green.
fn warning(base: &Measure, baseline: Baseline) -> Option<String> {
    let failing: Vec<&String> = base.with(TestStatus::Failed).collect();
    if failing.is_empty() && !base.is_green() {
        let ended = ended(base.exit);
        return Some(format!(
            "the project has no tests yet, and the verify command {ended}; it has to pass by the last task"
        ));
    }
    if failing.is_empty() {
        let is_all_skipped = base.counts().passed == 0 && base.counts().skipped > 0;
        return is_all_skipped
            .then(|| "every test is skipped, and at least one must pass before delivery".into());
    }
    let names = text::list(&failing, 8, ", ");
    Some(match failing.iter().find_map(|name| obstacle(base, name)) {
        Some(why) => {
            format!("failing before any change: {names}\nthat must be mended before delivery, because {why}")
        }
        None if baseline == Baseline::Strict => {
            format!("failing before any change, and must pass before delivery: {names}")
        }
        None => format!("failing before any change, and tolerated: {names}"),
    })
}

impl Driver {
    pub(super) async fn baseline(&self, command: &str, base: &str) -> Result<Checked> {
        if let Some(known) = self.run().baseline(command, base).and_then(|check| self.recall(check.id)) {
            return Ok(known);
        }
        let checked = self.check_as_baseline(base, command).await?;
        self.record(Event::BaselineSet { check: checked.id, base: base.into() })?;
        Ok(checked)
    }

    /// Before any call: a suite that cannot run, or cannot say what fails, would make every verdict worthless.
    pub(super) async fn take_baselines(&self) -> Result<()> {
        let run = self.run();
        let (base, head, commands) = (run.base.commit.clone(), run.head.clone(), run.commands.clone());
        let has_work = run.has_step(Step::Plan) || run.open_tasks().next().is_some() || head != base;
        drop(run);
        for command in commands.verify.iter().chain(&commands.task_verify).filter(|_| has_work) {
            if self.run().last_accepted.contains_key(command) || self.run().baseline(command, &base).is_some()
            {
                continue;
            }
            let checked = self.check_as_baseline(&base, command).await?;
            if let Some(problem) = self.flaw(command, &base, &checked).await? {
                // A person may have mended it on the branch.
                if head == base {
                    return Err(problem.into());
                }
                let now = self.check_as_baseline(&head, command).await?;
                if self.flaw(command, &head, &now).await?.is_some() {
                    return Err(problem.into());
                }
            }
            let last_accepted = Event::LastAcceptedSet { command: command.clone(), check: Some(checked.id) };
            self.record_all((head == base).then_some(last_accepted))?;
            self.record(Event::BaselineSet { check: checked.id, base: base.clone() })?;
            if self.run().goal.is_none()
                && let Some(warning) = warning(&checked.measure, self.settings().baseline)
            {
                tracing::warn!("{warning}");
            }
        }
        Ok(())
    }

    /// A failure that names no test may be a passing one, such as a download, so it is run once more.
    async fn check_as_baseline(&self, commit: &str, command: &str) -> Result<Checked> {
        let first = self.check_commit(commit, command, Purpose::Baseline).await?;
        if first.measure.fails_unnamed() && !first.measure.reports_no_tests() {
            return self.check_commit(commit, command, Purpose::Baseline).await;
        }
        Ok(first)
    }

    /// Why no change could be judged against these results of `commit`, if that is so.
    async fn flaw(&self, command: &str, commit: &str, checked: &Checked) -> Result<Option<Problem>> {
        let run = self.run();
        let problem = |flaw: &str| {
            let lines = failing_lines(&checked.output);
            let message = format!("before any change, `{}` {flaw}:\n{lines}", text::line(command, 200));
            Problem::failed(message.trim_end().trim_end_matches(':'))
        };
        // The quicker command may well pick only the tests that a change touches.
        if checked.measure.reports_no_tests()
            && run.commands.verify.as_deref() == Some(command)
            && let Some(file) = detect::find_test_file(&run.worktree)
            && detect::has_tests(self.repo.paths(commit).await?.iter().map(String::as_str))
        {
            let problem = problem(&format!("runs no test, though the project has tests such as {file}"));
            return Ok(Some(problem.hint("set AUTOPILOT_VERIFY_CMD to a command that runs them")));
        }
        // A goal may be there to mend a broken build.
        if checked.measure.is_green() || run.goal.is_some() {
            return Ok(None);
        }
        // A missing script may be the plan's to write; a missing program is not.
        let lacks_program = checked.measure.exit == Some(127)
            && !command.contains('/')
            && crate::gate::scripts::run_by(command).is_empty();
        let has_tests = lacks_program || self.repo.has_path(commit, is_test_path).await?;
        let hint = "mend that, or set AUTOPILOT_VERIFY_CMD to a command that passes or names its failing tests \
                    (and AUTOPILOT_SETUP_CMD or AUTOPILOT_SYMLINKS to what it needs)";
        Ok(unusable_baseline(&checked.measure, has_tests).map(|flaw| problem(&flaw).hint(hint)))
    }

    /// The results that a change on top of the head, merged with `base`, has to keep.
    pub(super) async fn last_accepted(&self, command: &str, base: &str) -> Result<Checked> {
        let own = self.run().last_accepted.get(command).cloned();
        let known = own.and_then(|own| Some((self.recall(own.check)?, own)));
        let (head, own_base) = (self.run().head.clone(), self.run().base.commit.clone());
        let (mut last_accepted, mut measured_on, stale) = match known {
            Some((checked, own)) => (checked, own.base, own.stale),
            None => {
                let baseline = self.baseline(command, &own_base).await?;
                self.record(Event::LastAcceptedSet { command: command.into(), check: Some(baseline.id) })?;
                (baseline, own_base.clone(), head != own_base)
            }
        };
        if stale {
            // A person's changes set the standard, unless they broke something, which still has to be mended.
            let now = self.check_commit(&head, command, Purpose::Baseline).await?;
            let expected = self.rebased(&last_accepted.measure, command, &measured_on, &own_base).await?;
            let holds = matches!(
                ratchet::judge(&expected, &now.measure, Facts { declared: true, ..Facts::default() }),
                Ruling::Accepted { .. }
            );
            self.record(Event::LastAcceptedSet { command: command.into(), check: holds.then_some(now.id) })?;
            if holds {
                (last_accepted, measured_on) = (now, own_base);
            }
        }
        Ok(Checked {
            measure: self.rebased(&last_accepted.measure, command, &measured_on, base).await?,
            ..last_accepted
        })
    }

    async fn rebased(&self, measure: &Measure, command: &str, from: &str, to: &str) -> Result<Measure> {
        if from == to {
            return Ok(measure.clone());
        }
        Ok(measure
            .merged(&self.baseline(command, from).await?.measure, &self.baseline(command, to).await?.measure))
    }
}
