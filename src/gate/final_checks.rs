//! The commands that the finished work has to pass. The final gate and `audit --rerun` both run them through
//! this file.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::check::CheckOutput;
use super::ratchet::evidence::{Assessment, Diagnosis, Fault, Requirement, Rerun, RunHistory, assess};
use super::ratchet::{PassThreshold, TestRun};
use super::results::TestStatus;
use crate::git::{Checkout, Repo};
use crate::model::{Rejection, TreeId, ended, text};

const VERIFY_LABEL: &str = "the verify command";

/// The verify command with its threshold, and the other commands that have to pass.
pub struct FinalChecks {
    pub verify: Option<String>,
    pub threshold: PassThreshold,
    pub others: Vec<RequiredCommand>,
}

/// A command that has to exit 0.
#[derive(Clone, Debug)]
pub struct RequiredCommand {
    /// What messages call the command, such as "the demo command".
    pub label: String,
    pub command: String,
    /// The command may fail if only tolerated tests fail, as when a plan's criterion runs the whole suite.
    pub tolerant: bool,
    /// The id by which a person can waive the acceptance criterion or the finding that the command belongs to.
    pub criterion_id: Option<String>,
}

/// What a failure of the final checks is due to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum FailureCause {
    /// The work fails something other than a criterion.
    #[default]
    Work,
    /// The work fails the command of the acceptance criterion, or of the finding, with this id.
    Criterion(String),
    /// The base now fails in the same way, so the work is not at fault.
    Environment,
}

#[derive(Debug, Default)]
pub struct FinalResult {
    pub failure: Option<Rejection>,
    /// What `failure` is due to, if there is one.
    pub cause: FailureCause,
    /// The verify command's results, with flaky tests as passes.
    pub test_run: TestRun,
    pub tolerated: Vec<String>,
    pub flaky: Vec<String>,
}

/// One pass through the commands, in one checkout.
#[derive(Default)]
pub struct CheckRound {
    /// The runs in the order of [`FinalChecks::commands`], up to the command at which the round stopped.
    runs: Vec<CheckOutput>,
    /// What was wrong with the checkout itself.
    failure: Option<Rejection>,
}

impl From<Rejection> for CheckRound {
    fn from(failure: Rejection) -> Self {
        Self { runs: Vec::new(), failure: Some(failure) }
    }
}

/// Provides the checkouts for [`FinalChecks::run`], and remembers what each run of a command showed.
pub(crate) trait RoundRunner {
    /// Prepares a checkout of the work, and calls [`FinalChecks::round`] in it.
    async fn round(&mut self, final_checks: &FinalChecks, excused: &BTreeSet<String>) -> Result<CheckRound>;

    /// Runs `command` on the base commit.
    async fn run_base(&mut self, command: &str) -> Result<()>;

    /// Returns the runs of `command` on the work, and those of `base_command` on the base.
    fn history(&self, command: &str, base_command: &str) -> RunHistory;
}

impl FinalChecks {
    /// Returns the label and the text of each command, once, in the order in which the commands run.
    pub fn commands(&self) -> Vec<(&str, &str)> {
        let mut commands = Vec::new();
        if let Some(verify) = &self.verify {
            commands.push((VERIFY_LABEL, verify.as_str()));
        }
        for required in &self.others {
            if commands.iter().all(|(_, command)| *command != required.command) {
                commands.push((&required.label, &required.command));
            }
        }
        commands
    }

    /// Runs the commands once in `checkout`, which holds `tree`. The round stops at the first new failure,
    /// unless the failing command is in `excused`.
    pub async fn round(
        &self,
        repo: &Repo,
        checkout: &Checkout,
        tree: &TreeId,
        excused: &BTreeSet<String>,
        mut run: impl AsyncFnMut(&str) -> Result<CheckOutput>,
    ) -> Result<CheckRound> {
        let mut round = CheckRound::default();
        for (_, command) in self.commands() {
            let checked = run(command).await?;
            let stops =
                self.requirement(command).is_newly_failed_by(&checked.test_run) && !excused.contains(command);
            round.runs.push(checked);
            if stops {
                return Ok(round);
            }
        }
        let tracked = checkout.changed_since(repo, tree).await?;
        if !tracked.is_empty() {
            let reason = format!(
                "the checks changed tracked files, so what passed is not what is committed: {}",
                text::list(&tracked, 8, ", ")
            );
            round.failure = Some(Rejection::new(reason, ""));
        }
        Ok(round)
    }

    /// Runs rounds, and runs commands on the base, until there is enough evidence for a result.
    pub(crate) async fn run(&self, runner: &mut impl RoundRunner) -> Result<FinalResult> {
        let mut runs = BTreeMap::<&str, usize>::new();
        let mut excused = BTreeSet::new();
        let mut rounds = 0;
        'rounds: loop {
            rounds += 1;
            let round = runner.round(self, &excused).await?;
            let mut result = FinalResult { failure: round.failure, ..FinalResult::default() };
            for ((_, command), checked) in self.commands().into_iter().zip(round.runs) {
                let runs_now = *runs.entry(command).and_modify(|n| *n += 1).or_insert(1);
                let Some(diagnosis) = self.diagnose_run(runner, command, &checked.test_run, runs_now).await?
                else {
                    continue 'rounds;
                };
                result.flaky.extend(diagnosis.flaky.iter().cloned());
                if let Some(fault) = &diagnosis.fault {
                    result.failure = Some(Rejection::new(
                        self.reason(command, fault, checked.test_run.exit),
                        checked.failures.report(&checked.test_run, fault.tests()),
                    ));
                    result.cause = self.cause(command, fault);
                    return Ok(result);
                }
                if self.requirement(command).is_newly_failed_by(&checked.test_run)
                    && excused.insert(command.to_owned())
                {
                    // The round stopped at a test that has turned out to be flaky. The next round goes past
                    // the test.
                    continue 'rounds;
                }
                if self.is_verify(command) {
                    result.test_run = checked.test_run.with_passed(&diagnosis.flaky);
                    result.tolerated = diagnosis.tolerated;
                    if let Some(reason) = self.threshold.shortfall(&result.test_run) {
                        result.failure =
                            Some(Rejection::new(reason, checked.failures.report(&checked.test_run, &[])));
                    }
                }
            }
            // A failure of the checkout or of the threshold gets one more round, if this was the first.
            if result.failure.is_none() || rounds > 1 {
                return Ok(result);
            }
        }
    }

    /// Judges one run of `command`, and runs the base as often as that takes. Returns `None` if the command
    /// has to run again on the work first.
    async fn diagnose_run(
        &self,
        runner: &mut impl RoundRunner,
        command: &str,
        test_run: &TestRun,
        runs_now: usize,
    ) -> Result<Option<Diagnosis>> {
        let requirement = self.requirement(command);
        // A tolerant command that names failing tests is running the suite, so the verify command's runs on
        // the base serve as its evidence.
        let names_failures = test_run.tests_with(TestStatus::Failed).next().is_some();
        let base_command = match &self.verify {
            Some(verify) if names_failures && self.strict_entry(command).is_none() => verify,
            _ => command,
        };
        loop {
            match assess(&RunHistory { runs_now, ..runner.history(command, base_command) }, &requirement) {
                Assessment::Decided(diagnosis) => return Ok(Some(diagnosis)),
                Assessment::NeedsRun(Rerun::Tree) => return Ok(None),
                Assessment::NeedsRun(Rerun::Base) => runner.run_base(base_command).await?,
            }
        }
    }

    fn is_verify(&self, command: &str) -> bool {
        self.verify.as_deref() == Some(command)
    }

    /// Returns the entry that requires `command` to exit 0 with no failure tolerated, if there is one.
    fn strict_entry(&self, command: &str) -> Option<&RequiredCommand> {
        self.others.iter().find(|required| required.command == command && !required.tolerant)
    }

    fn requirement(&self, command: &str) -> Requirement {
        match self.strict_entry(command) {
            Some(_) => Requirement::exit_zero(),
            None => Requirement {
                by_exit_code: !self.is_verify(command),
                ..Requirement::no_new_failures(self.threshold.may_fail.clone())
            },
        }
    }

    /// Returns the entry of `others` that a failure of `command` is reported under. Returns `None` if the failure
    /// is the verify command's.
    fn failed_entry(&self, command: &str) -> Option<&RequiredCommand> {
        match self.strict_entry(command) {
            Some(required) => Some(required),
            None if self.is_verify(command) => None,
            None => self.others.iter().find(|required| required.command == command),
        }
    }

    fn reason(&self, command: &str, fault: &Fault, exit: Option<i32>) -> String {
        match self.failed_entry(command) {
            Some(required) => {
                fault.reason_of(&format!("{}, `{}`,", required.label, text::line(command, 200)), exit)
            }
            None => fault.reason(VERIFY_LABEL, exit),
        }
    }

    fn cause(&self, command: &str, fault: &Fault) -> FailureCause {
        if matches!(fault, Fault::Environment { .. }) {
            FailureCause::Environment
        } else if let Some(id) = self.failed_entry(command).and_then(|required| required.criterion_id.clone())
        {
            FailureCause::Criterion(id)
        } else {
            FailureCause::Work
        }
    }
}

/// Returns the sentence that says how a command failed.
pub fn failed(label: &str, command: &str, exit: Option<i32>) -> String {
    format!("{label}, `{}`, {}", text::line(command, 200), ended(exit))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_is_reported_under_the_entry_that_requires_the_command() {
        let required = |label: &str, command: &str, tolerant, id: Option<&str>| RequiredCommand {
            label: label.into(),
            command: command.into(),
            tolerant,
            criterion_id: id.map(String::from),
        };
        let checks = FinalChecks {
            verify: Some("suite".into()),
            threshold: PassThreshold::default(),
            others: vec![
                required("the demo command", "demo", false, None),
                required("criterion AC1", "suite", true, Some("AC1")),
                required("criterion AC2", "lint", true, Some("AC2")),
                required("criterion AC3", "demo", false, Some("AC3")),
            ],
        };
        let by_change = Fault::Change { tests: Vec::new(), is_unsteady: false };
        let by_environment = Fault::Environment { tests: Vec::new() };
        for (command, fault, cause, label) in [
            ("suite", &by_change, FailureCause::Work, "the verify command"),
            ("demo", &by_change, FailureCause::Work, "the demo command"),
            ("lint", &by_change, FailureCause::Criterion("AC2".into()), "criterion AC2"),
            ("lint", &by_environment, FailureCause::Environment, "criterion AC2"),
        ] {
            assert_eq!(checks.cause(command, fault), cause, "{command}");
            assert!(checks.reason(command, fault, Some(1)).starts_with(label), "{command}");
        }
    }
}
