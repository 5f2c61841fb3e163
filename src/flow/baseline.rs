//! What a change is compared with: the results at the base, and those of the last accepted tree.

use anyhow::Result;

use super::check::Checked;
use super::driver::Driver;
use crate::config::Baseline;
use crate::gate::change::is_test_path;
use crate::gate::ratchet::{self, Facts, Measure, Ruling, unusable_baseline};
use crate::gate::results::TestStatus;
use crate::model::{Event, Problem, Purpose, Step, ended, text};

impl Driver {
    pub(super) async fn baseline(&self, command: &str, base: &str) -> Result<Checked> {
        if let Some(known) = self.run().baseline(command, base).and_then(|check| self.recall(check.id)) {
            return Ok(known);
        }
        let checked = self.check_commit(base, command, Purpose::Baseline).await?;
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
            if self.run().standards.contains_key(command) || self.run().baseline(command, &base).is_some() {
                continue;
            }
            let checked = self.check_commit(&base, command, Purpose::Baseline).await?;
            // A goal may be there to mend just that.
            if self.run().goal.is_none()
                && let Some(flaw) = self.flaw(command, &base, &checked).await?
                && (head == base
                    || self
                        .flaw(command, &head, &self.check_commit(&head, command, Purpose::Baseline).await?)
                        .await?
                        .is_some())
            {
                let message = format!(
                    "before any change, `{}` {flaw}:\n{}",
                    text::line(command, 200),
                    text::last_lines(&checked.output, 25)
                );
                let hint = "mend that, or set AUTOPILOT_VERIFY_CMD to a command that passes or names its failing tests \
                            (and AUTOPILOT_SETUP_CMD or AUTOPILOT_SYMLINKS to what it needs)";
                return Err(Problem::failed(message.trim_end().trim_end_matches(':')).hint(hint).into());
            }
            let standard = Event::StandardSet { command: command.clone(), check: Some(checked.id) };
            self.record_all((head == base).then_some(standard))?;
            self.record(Event::BaselineSet { check: checked.id, base: base.clone() })?;
            let failing: Vec<&String> = checked.measure.with(TestStatus::Failed).collect();
            if self.run().goal.is_some() {
                continue;
            } else if failing.is_empty() && !checked.measure.is_green() {
                tracing::warn!(
                    "the project has no tests yet, and the verify command {}; it has to pass by the last task",
                    ended(checked.measure.exit)
                );
            } else if checked.measure.results.counts.is_some_and(|counts| counts.total() == 0)
                && self.repo.has_path(&base, is_test_path).await?
            {
                tracing::warn!(
                    "the project has test files, but the verify command runs no test; see AUTOPILOT_VERIFY_CMD"
                );
            } else if !failing.is_empty() {
                let fate = if self.settings().baseline == Baseline::Strict {
                    "must pass before delivery"
                } else {
                    "tolerated"
                };
                tracing::warn!("failing before any change, and {fate}: {}", text::list(&failing, 8, ", "));
            }
        }
        Ok(())
    }

    async fn flaw(&self, command: &str, commit: &str, checked: &Checked) -> Result<Option<String>> {
        if checked.measure.is_green() {
            return Ok(None);
        }
        // A missing script may be the plan's to write; a missing program is not.
        let lacks_program = checked.measure.exit == Some(127)
            && !command.contains('/')
            && crate::gate::scripts::run_by(command).is_empty();
        Ok(unusable_baseline(
            &checked.measure,
            lacks_program || self.repo.has_path(commit, is_test_path).await?,
        ))
    }

    /// The results that a change on top of the head, merged with `base`, has to keep.
    pub(super) async fn standard(&self, command: &str, base: &str) -> Result<Checked> {
        let own = self.run().standards.get(command).cloned();
        let known = own.and_then(|own| Some((self.recall(own.check)?, own)));
        let (head, own_base) = (self.run().head.clone(), self.run().base.commit.clone());
        let (mut standard, mut measured_on, stale) = match known {
            Some((checked, own)) => (checked, own.base, own.stale),
            None => {
                let baseline = self.baseline(command, &own_base).await?;
                self.record(Event::StandardSet { command: command.into(), check: Some(baseline.id) })?;
                (baseline, own_base.clone(), head != own_base)
            }
        };
        if stale {
            // A person's changes set the standard, unless they broke something, which still has to be mended.
            let now = self.check_commit(&head, command, Purpose::Baseline).await?;
            let expected = self.rebased(&standard.measure, command, &measured_on, &own_base).await?;
            let holds = matches!(
                ratchet::judge(&expected, &now.measure, Facts { declared: true, ..Facts::default() }),
                Ruling::Accepted { .. }
            );
            self.record(Event::StandardSet { command: command.into(), check: holds.then_some(now.id) })?;
            if holds {
                (standard, measured_on) = (now, own_base);
            }
        }
        Ok(Checked {
            measure: self.rebased(&standard.measure, command, &measured_on, base).await?,
            ..standard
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
