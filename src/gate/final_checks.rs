//! What the finished work has to pass. The final gate and `audit --rerun` both hold this one trial.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::check::Ran;
use super::ratchet::evidence::{Fault, Finding, History, Rerun, Terms, weigh};
use super::ratchet::{Measure, PassThreshold};
use super::results::TestStatus;
use crate::git::{Checkout, Repo};
use crate::model::{Rejection, ended, text};

pub struct FinalChecks {
    pub verify: Option<String>,
    pub threshold: PassThreshold,
    pub others: Vec<RequiredCommand>,
}

/// A command that has to exit 0.
#[derive(Clone, Debug)]
pub struct RequiredCommand {
    /// What it stands for.
    pub label: String,
    pub command: String,
    /// It may fail if only tolerated tests do, as when a plan names the suite in its own words.
    pub tolerant: bool,
}

#[derive(Debug, Default)]
pub struct FinalResult {
    pub failure: Option<Rejection>,
    /// The failure is not the work's fault.
    pub is_environment_broken: bool,
    /// The verify command's results, with flaky tests as passes.
    pub measure: Measure,
    pub tolerated: Vec<String>,
    pub flaky: Vec<String>,
}

/// One pass through the commands, in one checkout.
#[derive(Default)]
pub struct Round {
    /// In the order of [`FinalChecks::commands`], as far as the round went.
    runs: Vec<Ran>,
    /// What was wrong with the checkout itself.
    failure: Option<Rejection>,
}

impl From<Rejection> for Round {
    fn from(failure: Rejection) -> Self {
        Self { runs: Vec::new(), failure: Some(failure) }
    }
}

/// Runs a trial's commands, and remembers what they showed.
pub(crate) trait RoundRunner {
    /// Prepares a checkout of the work, and calls [`FinalChecks::round`] in it.
    async fn round(&mut self, final_checks: &FinalChecks, excused: &BTreeSet<String>) -> Result<Round>;

    async fn run_base(&mut self, command: &str) -> Result<()>;

    /// The runs of `command` on the work, and those of `base_command` on the base.
    fn history(&self, command: &str, base_command: &str) -> History;
}

impl FinalChecks {
    /// Every command once, in the order in which they run.
    pub fn commands(&self) -> Vec<(&str, &str)> {
        let verify = self.verify.iter().map(|command| ("the verify command", command.as_str()));
        let mut seen = std::collections::HashSet::new();
        let all = verify
            .chain(self.others.iter().map(|required| (required.label.as_str(), required.command.as_str())));
        all.filter(|(_, command)| seen.insert(*command)).collect()
    }

    /// `checkout` holds `tree`. The round stops at a new failure, unless the command is one of `excused`.
    pub async fn round(
        &self,
        repo: &Repo,
        checkout: &Checkout,
        tree: &str,
        excused: &BTreeSet<String>,
        mut run: impl AsyncFnMut(&str) -> Result<Ran>,
    ) -> Result<Round> {
        let mut round = Round::default();
        for (_, command) in self.commands() {
            let ran = run(command).await?;
            let stops = self.terms(command).is_newly_failed_by(&ran.measure) && !excused.contains(command);
            round.runs.push(ran);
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

    /// Holds as many rounds, and runs the base as often, as the evidence needs.
    pub(crate) async fn run(&self, runner: &mut impl RoundRunner) -> Result<FinalResult> {
        let mut runs = BTreeMap::<&str, usize>::new();
        let mut excused = BTreeSet::new();
        let mut is_first = true;
        'rounds: loop {
            let may_retry = std::mem::take(&mut is_first);
            let round = runner.round(self, &excused).await?;
            let mut result = FinalResult { failure: round.failure, ..FinalResult::default() };
            for ((label, command), ran) in self.commands().into_iter().zip(round.runs) {
                let runs_now = *runs.entry(command).and_modify(|n| *n += 1).or_insert(1);
                let Some(finding) = self.weigh_run(runner, command, &ran.measure, runs_now).await? else {
                    continue 'rounds;
                };
                result.flaky.extend(finding.flaky.iter().cloned());
                if let Some(fault) = &finding.fault {
                    let reason = self.reason(label, command, fault, ran.measure.exit);
                    let is_environment_broken = matches!(fault, Fault::Environment { .. });
                    return Ok(FinalResult {
                        failure: Some(Rejection::new(reason, ran.output)),
                        is_environment_broken,
                        ..result
                    });
                }
                if self.terms(command).is_newly_failed_by(&ran.measure) && excused.insert(command.to_owned())
                {
                    // The round stopped at what has turned out to be a flaky test.
                    continue 'rounds;
                }
                if self.is_verify(command) {
                    result.measure = ran.measure.with_passed(&finding.flaky);
                    result.tolerated = finding.tolerated;
                    if let Err(reason) = self.threshold.judge(&result.measure) {
                        result.failure = Some(Rejection::new(reason, ran.output));
                    }
                }
            }
            if result.failure.is_none() || !may_retry {
                return Ok(result);
            }
        }
    }

    /// `None` if the work has to be run again first.
    async fn weigh_run(
        &self,
        runner: &mut impl RoundRunner,
        command: &str,
        measure: &Measure,
        runs_now: usize,
    ) -> Result<Option<Finding>> {
        let terms = self.terms(command);
        // A criterion that runs the suite in other words has the verify command's evidence for its tests.
        let names_failures = measure.with(TestStatus::Failed).next().is_some();
        let base_command = match &self.verify {
            Some(verify) if names_failures && self.strict_demand(command).is_none() => verify,
            _ => command,
        };
        loop {
            match weigh(&History { runs_now, ..runner.history(command, base_command) }, &terms) {
                Ok(finding) => return Ok(Some(finding)),
                Err(Rerun::Tree) => return Ok(None),
                Err(Rerun::Base) => runner.run_base(base_command).await?,
            }
        }
    }

    fn is_verify(&self, command: &str) -> bool {
        self.verify.as_deref() == Some(command)
    }

    fn strict_demand(&self, command: &str) -> Option<&RequiredCommand> {
        self.others.iter().find(|required| required.command == command && !required.tolerant)
    }

    fn terms(&self, command: &str) -> Terms {
        match self.strict_demand(command) {
            Some(_) => Terms::exit_zero(),
            None => Terms {
                by_exit_code: !self.is_verify(command),
                ..Terms::no_new_failures(self.threshold.may_fail.clone())
            },
        }
    }

    fn reason(&self, label: &str, command: &str, fault: &Fault, exit: Option<i32>) -> String {
        let label = match self.strict_demand(command) {
            Some(required) => &required.label,
            None if self.is_verify(command) => return fault.reason(label, exit),
            None => label,
        };
        fault.reason_of(&format!("{label}, `{}`,", text::line(command, 200)), exit)
    }
}

pub fn failed(label: &str, command: &str, exit: Option<i32>) -> String {
    format!("{label}, `{}`, {}", text::line(command, 200), ended(exit))
}
