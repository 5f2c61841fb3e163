//! A check, which is one command that the driver ran on one tree, and what checks have established.

use serde::{Deserialize, Serialize};

use super::branch::PinnedSetUp;
use super::lint::LintResult;
use super::{CommitId, Run, Subject, TreeId};

/// The commands that judge a run, with secrets masked. No call can change them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Commands {
    /// The command that runs the project's tests. `None` leaves the run unverified.
    pub verify: Option<String>,
    /// The verify command came from the project's files, not from a setting.
    pub detected: bool,
    /// A quicker command that judges attempts in place of the verify command.
    pub task_verify: Option<String>,
    /// A command that shows the work, and that the final gate runs too.
    pub demo: Option<String>,
    /// Globs of the JUnit XML files that the verify command writes.
    pub reports: Vec<String>,
    /// The commands that lint, check types or check the format. Each is a line that a person could type.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lint: Vec<String>,
    /// The commands that format files. Each gets the files as arguments.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub format: Vec<String>,
    /// Only a run that judges a person's branch has this. All its commands were then detected on the base, and none
    /// is detected again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub setup: Option<PinnedSetUp>,
}

/// Why a check was run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum Purpose {
    #[strum(to_string = "baseline")]
    Baseline,
    #[strum(to_string = "check")]
    Attempt,
    /// The same check again, to tell a flaky test or a broken environment from a fault of the change.
    #[strum(to_string = "once more")]
    Again,
    /// The base again, to see whether the base has the failure too.
    #[strum(to_string = "on the base")]
    BaseAgain,
    /// The last accepted tree once more, to see whether any test still runs there.
    #[strum(to_string = "on the last accepted tree")]
    AcceptedAgain,
    /// A format command, on the files that an attempt changed.
    #[strum(to_string = "formatter")]
    Format,
    #[strum(to_string = "criterion")]
    Criterion,
    /// The command that a reviewer gave with a finding.
    #[strum(to_string = "a finding's check")]
    Finding,
    #[strum(to_string = "new tests on the base")]
    #[serde(rename = "bite")]
    NewTests,
    #[strum(to_string = "final gate")]
    FinalGate,
    /// A lint command on an attempt's change.
    #[strum(to_string = "lint")]
    Lint,
    /// A lint command on the base or the head, to see which diagnostics are old.
    #[strum(to_string = "lint before the change")]
    LintBefore,
    #[strum(to_string = "final gate, lint")]
    FinalLint,
    #[strum(to_string = "guard")]
    Guard,
    #[strum(to_string = "metric")]
    Metric,
    #[strum(to_string = "test plan")]
    TestPlan,
    /// The user's local base branch, with the work merged into it.
    #[strum(to_string = "on the local base")]
    Merged,
}

impl Commands {
    /// Returns the command that judges an attempt at `subject`.
    pub fn for_attempt_at(&self, subject: &Subject) -> Option<&String> {
        match subject {
            Subject::Tasks { .. } | Subject::Cycle { .. } | Subject::Findings { .. } => {
                self.task_verify.as_ref().or(self.verify.as_ref())
            }
            Subject::Conflict { .. } | Subject::FinalGate { .. } | Subject::Branch => self.verify.as_ref(),
        }
    }
}

impl Purpose {
    /// Whether the command's output is read for diagnostics, and not for tests.
    pub fn is_lint(self) -> bool {
        matches!(self, Self::Lint | Self::LintBefore | Self::FinalLint)
    }

    /// Whether an earlier pass on the same tree makes another run unnecessary.
    pub fn allows_reuse(self) -> bool {
        matches!(self, Self::Baseline | Self::Attempt | Self::Criterion | Self::NewTests | Self::Guard)
    }
}

/// How many tests a check passed, failed and skipped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    /// The check's number within the run, from 1. It names the check's log and its file of results.
    pub id: usize,
    pub purpose: Purpose,
    pub command: String,
    pub tree: TreeId,
    /// The exit code. `None` if the command was ended for taking too long.
    pub exit: Option<i32>,
    pub seconds: f64,
    /// `None` if no test results could be read from the output.
    pub counts: Option<Counts>,
    /// The output gave the name of every test.
    pub named: bool,
    pub sandboxed: bool,
    /// The other run that ran the command, if this is a baseline that it has shared.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shared_by: Option<String>,
}

/// The results that the next change is compared with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LastAccepted {
    /// The number of the check.
    pub check: usize,
    /// The base that the checked tree was built on.
    pub base: CommitId,
    /// A person has changed the branch since.
    pub stale: bool,
}

/// Tests that an agent said it had to remove or skip.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Removal {
    pub reason: String,
    pub tests: Vec<String>,
    /// How many passing tests were lost. `None` if the command that ran does not show that.
    pub count: Option<usize>,
}

/// What came of running the new tests against the base's source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NewTestCheck {
    /// The new tests that pass without the change, and so do not test it.
    #[serde(rename = "idle")]
    pub pass_on_base: Vec<String>,
    /// Why some or all new tests were not tried.
    pub unchecked: Option<String>,
    /// Some test that passes with the change fails without it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_failing: bool,
    /// The commit whose tests were tried. Records of 0.1.0 do not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<CommitId>,
}

impl NewTestCheck {
    /// Returns the new tests that pass on the base, unless another test fails there. They then only guard old
    /// behaviour, which is good practice.
    pub fn of_concern(&self) -> &[String] {
        if self.has_failing { &[] } else { &self.pass_on_base }
    }

    /// Whether the result holds for `head` too. A fixer may have added the test that was missing.
    pub fn holds_for(&self, head: &CommitId) -> bool {
        self.has_failing || self.commit.as_ref().is_none_or(|commit| commit == head)
    }
}

/// The evidence that a commit passed the final gate.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FinalPass {
    pub commit: CommitId,
    pub tree: TreeId,
    /// The gate ran in a fresh checkout, not in the run's worktree.
    pub fresh: bool,
    /// The set-up command that prepared the checkout.
    pub setup: Option<String>,
    /// The numbers of the gate's checks.
    pub checks: Vec<usize>,
    /// The number of the base's check that the results were compared with.
    pub baseline: Option<usize>,
    /// The fewest passing tests that the gate would have accepted.
    #[serde(rename = "floor")]
    pub min_passing: usize,
    /// Tests that failed at the base, and still do.
    pub tolerated: Vec<String>,
    /// The output shows that a tolerated failure kept other tests from running.
    pub stopped_early: bool,
    /// The result of each lint command.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lint: Vec<LintResult>,
}

impl Counts {
    pub fn total(self) -> usize {
        self.passed.saturating_add(self.failed).saturating_add(self.skipped)
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            passed: self.passed.saturating_add(other.passed),
            failed: self.failed.saturating_add(other.failed),
            skipped: self.skipped.saturating_add(other.skipped),
        }
    }

    /// Works out the passes, for runners that print only a total, the failures and the skips.
    pub fn out_of(total: usize, failed: usize, skipped: usize) -> Self {
        Self { passed: total.saturating_sub(failed).saturating_sub(skipped), failed, skipped }
    }
}

impl std::fmt::Display for Counts {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} passed", self.passed)?;
        if self.failed > 0 {
            write!(f, ", {} failed", self.failed)?;
        }
        if self.skipped > 0 {
            write!(f, ", {} skipped", self.skipped)?;
        }
        Ok(())
    }
}

impl Check {
    pub fn passed(&self) -> bool {
        self.exit == Some(0) && self.counts.is_none_or(|counts| counts.failed == 0)
    }
}

/// Returns how a command ended, as words that follow the command in a sentence.
pub fn ended(exit: Option<i32>) -> String {
    exit.map_or("did not finish within AUTOPILOT_CHECK_TIMEOUT".into(), |code| format!("exited {code}"))
}

impl Run {
    pub fn check(&self, id: usize) -> Option<&Check> {
        self.checks.get(id.checked_sub(1)?)
    }

    /// Returns the checks of `command` that are evidence about their trees. A metric's run is none. Nor is a
    /// test plan's, which ran beside the app's services, or a shared baseline that the run's own has replaced.
    /// A lint command's run has no test results, so it is left out too.
    pub fn checks_of(&self, command: &str) -> impl DoubleEndedIterator<Item = &Check> {
        let is_evidence = |check: &&Check| {
            let is_replaced = check.shared_by.is_some() && !self.baselines.values().any(|id| *id == check.id);
            !is_replaced
                && !check.purpose.is_lint()
                && !matches!(check.purpose, Purpose::TestPlan | Purpose::Metric)
        };
        self.checks.iter().filter(move |check| check.command == command).filter(is_evidence)
    }

    /// Returns the last check of `tree` if it need not be run again. That is so if the check passed, or if
    /// its failures were accepted and have been seen twice.
    pub fn passed(&self, command: &str, tree: &TreeId) -> Option<&Check> {
        let of_tree: Vec<&Check> = self.checks_of(command).filter(|check| check.tree == *tree).collect();
        let (last, earlier) = of_tree.split_last()?;
        let last_accepted = self.last_accepted.get(command).map(|last_accepted| last_accepted.check);
        let is_accepted = of_tree.iter().any(|check| Some(check.id) == last_accepted);
        let is_repeat =
            earlier.last().is_some_and(|check| check.exit == last.exit && check.counts == last.counts);
        if last.passed() || (is_accepted && is_repeat) { Some(*last) } else { None }
    }

    /// Returns the base commit that the worktree's files build on. While a conflict is being resolved, that
    /// is the new base.
    pub fn base_in_worktree(&self) -> &CommitId {
        match self.open_attempt().map(|attempt| &attempt.subject) {
            Some(Subject::Conflict { base, .. }) => base,
            _ => &self.base.commit,
        }
    }

    /// Returns the baseline check of `command` at the commit `base`.
    pub fn baseline(&self, command: &str, base: &CommitId) -> Option<&Check> {
        self.check(*self.baselines.get(&(command.into(), base.clone()))?)
    }

    /// Returns the final gate's pass, if the commit that passed is the head.
    pub fn valid_pass(&self) -> Option<&FinalPass> {
        self.final_pass.as_ref().filter(|pass| pass.commit == self.head)
    }

    /// Returns every flag that a reviewer has let pass.
    pub fn flags(&self) -> impl Iterator<Item = &String> {
        self.acceptances().flat_map(|accepted| &accepted.flags).chain(&self.late_flags)
    }

    pub fn removals(&self) -> impl Iterator<Item = &Removal> {
        self.acceptances().filter_map(|accepted| accepted.removal.as_ref())
    }

    /// Returns how many fewer tests may pass than at the base. `None` means any number.
    pub fn allowed_test_losses(&self) -> Option<usize> {
        if self.is_waived(super::FEWER_TESTS) {
            return None;
        }
        self.removals().map(|removal| removal.count).sum()
    }
}
