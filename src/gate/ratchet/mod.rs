//! The ratchet: a test that passed on the last accepted tree has to go on passing.
//!
//! [`judge`] compares two runs of the verify command. [`evidence`] decides about flaky tests and old
//! failures, and [`PassThreshold`] compares the finished work with the base.

mod attempt;
pub mod evidence;
#[cfg(test)]
mod tests;
mod threshold;

use std::collections::{BTreeMap, BTreeSet};

pub use attempt::{attempt_requirement, judge_with_evidence};
use serde::{Deserialize, Serialize};
pub use threshold::{PassThreshold, unusable_baseline};

use super::lint::LintRun;
use super::results::{Results, TestStatus};
use crate::model::{Counts, ended, text};

/// How many tests a message names.
const MAX_LISTED_TESTS: usize = 8;

/// The exit code and the test results of one run of a command.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestRun {
    /// The exit code, or `None` if the command was stopped for taking too long.
    pub exit: Option<i32>,
    pub results: Results,
    /// The results come from JUnit XML, where tests may have other names than in the output.
    pub from_report: bool,
    /// A clause that says which later check a failing test may have skipped or masked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hidden: Option<String>,
    /// The targets that make reported as failed.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub failed_targets: BTreeSet<String>,
    /// The diagnostics, if the command was run as a lint command.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lint: Option<LintRun>,
}

/// What the ratchet needs to know about an attempt and its run, beside the test results.
#[derive(Clone, Copy, Debug, Default)]
pub struct AttemptFacts {
    pub adds_tests: bool,
    pub only_adds_tests: bool,
    /// The plan has more tasks after this one.
    pub tasks_remain: bool,
    /// An earlier task was accepted with new tests that do not pass yet.
    pub has_pending_tests: bool,
    /// The agent said that it removed tests.
    pub declared: bool,
    /// The last accepted tree was run again, and no test runs there any more either.
    pub last_accepted_is_broken: bool,
    /// A goal may start from a broken build, and take several cycles to fix it.
    pub may_stay_broken: bool,
}

/// The ratchet's verdict on an attempt.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RatchetVerdict {
    /// The environment is at fault, not the change.
    Broken,
    /// Accepted although tests fail. They have to pass before delivery.
    Red,
    /// Tests fail that did not fail before. The attempt is rejected, unless they turn out to be flaky.
    Failing(String),
    /// Rejected for another reason, such as a timeout or a missing test.
    Rejected(String),
    Accepted {
        /// What a reviewer should look at.
        flags: Vec<String>,
        /// The tests that passed before, and are now missing or skipped.
        removed: Vec<String>,
        /// How many passing tests are gone, named or not.
        lost: usize,
    },
}

impl TestRun {
    pub fn counts(&self) -> Counts {
        self.results.counts.unwrap_or_default()
    }

    pub fn is_green(&self) -> bool {
        self.exit == Some(0) && self.counts().failed == 0
    }

    /// Whether any test ran. A file that failed to load is listed as a failure, but does not count as a test.
    pub fn ran_tests(&self) -> bool {
        let counts = self.counts();
        counts.passed > 0 || (counts.failed > 0 && !self.results.build_failed)
    }

    /// Whether pytest or unittest exited with 5, their code for finding no test.
    fn found_no_tests(&self) -> bool {
        self.exit == Some(5) && self.results.counts.is_some_and(|counts| counts.total() == 0)
    }

    /// Returns the names of the tests that have `status`.
    pub fn tests_with(&self, status: TestStatus) -> impl Iterator<Item = &String> {
        self.results.tests.iter().filter(move |(_, own)| **own == status).map(|(name, _)| name)
    }

    fn status(&self, name: &str) -> Option<TestStatus> {
        self.results.tests.get(name).copied()
    }

    fn names_its_failures(&self) -> bool {
        self.tests_with(TestStatus::Failed).count() >= self.counts().failed
    }

    /// Whether the command failed in a way that the named tests do not account for.
    pub fn fails_unnamed(&self) -> bool {
        let names_none = self.tests_with(TestStatus::Failed).next().is_none();
        self.exit.is_none() || !self.names_its_failures() || (self.exit != Some(0) && names_none)
    }

    /// Whether the runner says that it found no test, and nothing else is wrong.
    pub fn reports_no_tests(&self) -> bool {
        let is_empty = self.results.counts.is_some_and(|counts| counts.total() == 0);
        is_empty && self.exit.is_some() && !self.results.build_failed
    }

    pub fn failing(&self) -> BTreeSet<String> {
        self.tests_with(TestStatus::Failed).cloned().collect()
    }

    /// Returns the run as it would be if the `flaky` tests had passed.
    pub fn with_passed(&self, flaky: &[String]) -> Self {
        let mut test_run = self.clone();
        for name in flaky.iter().filter(|name| self.status(name) == Some(TestStatus::Failed)) {
            test_run.results.tests.insert(name.clone(), TestStatus::Passed);
            if let Some(counts) = &mut test_run.results.counts {
                counts.passed = counts.passed.saturating_add(1);
                counts.failed = counts.failed.saturating_sub(1);
                if counts.failed == 0 {
                    test_run.exit = Some(0);
                }
            }
        }
        test_run
    }

    /// Predicts the run on this tree after a merge with the base, whose own run changed from `old` to `new`.
    pub fn merged(&self, old: &Self, new: &Self) -> Self {
        let mut tests: BTreeMap<String, TestStatus> = new.results.tests.clone();
        // Start from the new base's tests, drop those that this tree removed, and apply what this tree changed.
        tests.retain(|name, _| self.status(name).is_some() || old.status(name).is_none());
        let own = self.results.tests.iter().filter(|(name, status)| old.status(name) != Some(**status));
        tests.extend(own.map(|(name, status)| (name.clone(), *status)));
        let shift = |part: fn(Counts) -> usize| {
            part(new.counts()).saturating_add(part(self.counts())).saturating_sub(part(old.counts()))
        };
        let named = |status| tests.values().filter(|own| **own == status).count();
        let complete = self.results.complete && new.results.complete;
        let counts = if complete {
            Counts {
                passed: named(TestStatus::Passed),
                failed: named(TestStatus::Failed),
                skipped: named(TestStatus::Skipped),
            }
        } else {
            Counts { passed: shift(|c| c.passed), failed: shift(|c| c.failed), skipped: shift(|c| c.skipped) }
        };
        let counts = if self.results.counts.is_some() { Some(counts) } else { None };
        let results = Results { tests, counts, complete, ..Results::default() };
        Self {
            exit: if new.is_green() { self.exit } else { new.exit },
            results,
            from_report: self.from_report,
            ..Self::default()
        }
    }
}

/// Compares the run on an attempt, `after`, with the run on the last accepted tree, `before`.
///
/// The cases are those of the table in `docs/gate.md`, in the same order.
pub fn judge(before: &TestRun, after: &TestRun, facts: AttemptFacts) -> RatchetVerdict {
    if facts.last_accepted_is_broken && before.ran_tests() && !after.ran_tests() {
        return RatchetVerdict::Broken;
    }
    if after.exit.is_none() {
        return RatchetVerdict::Rejected(format!("the verify command {}", ended(None)));
    }
    let lost_coverage = lost_coverage(before, after);
    let is_still_broken =
        facts.may_stay_broken && !before.is_green() && !before.ran_tests() && !after.is_green();
    if is_still_broken || is_tests_first(before, after, facts, lost_coverage.is_some()) {
        return RatchetVerdict::Red;
    }
    if let Some(reason) = new_failures(before, after) {
        return RatchetVerdict::Failing(reason);
    }
    // A failing exit code is acceptable if old failures explain it, or if the project is still being set up.
    let is_still_empty =
        !before.ran_tests() && !after.ran_tests() && (facts.tasks_remain || after.found_no_tests());
    let breaks_the_build = after.results.build_failed && !before.results.build_failed;
    let is_explained =
        before.exit != Some(0) && (after.counts().failed > 0 || is_still_empty) && !breaks_the_build;
    if after.exit != Some(0) && !is_explained {
        let how = if after.results.build_failed { ", as the project does not build" } else { "" };
        return RatchetVerdict::Rejected(format!("the verify command {}{how}", ended(after.exit)));
    }
    let missing_tests = missing_tests(before, after);
    let lost = before.counts().passed.saturating_sub(after.counts().passed);
    let mut flags = Vec::new();
    match lost_coverage {
        Some(reason) if !facts.declared => return RatchetVerdict::Rejected(reason),
        Some(reason) => flags.push(format!("{reason}; the author declared this")),
        None if !missing_tests.is_empty() => {
            flags.push(format!("no longer run: {}", text::list(&missing_tests, MAX_LISTED_TESTS, ", ")))
        }
        None => {}
    }
    flags.extend(changed_exit_flag(before, after));
    flags.extend(new_skipped_tests_flag(before, after));
    RatchetVerdict::Accepted { flags, lost: lost.max(missing_tests.len()), removed: missing_tests }
}

/// Flags a command that fails as many tests as before, but with another exit code.
fn changed_exit_flag(before: &TestRun, after: &TestRun) -> Option<String> {
    let fails_differently = after.exit != Some(0) && after.exit != before.exit;
    if !fails_differently || after.counts().failed != before.counts().failed || !after.ran_tests() {
        return None;
    }
    Some(format!(
        "the verify command {} before and {} now, so a tolerated failure may hide a new one",
        ended(before.exit),
        ended(after.exit)
    ))
}

/// Flags tests that are new and already skipped.
fn new_skipped_tests_flag(before: &TestRun, after: &TestRun) -> Option<String> {
    if !before.results.complete || before.from_report != after.from_report {
        return None;
    }
    let names: Vec<&String> =
        after.tests_with(TestStatus::Skipped).filter(|name| before.status(name).is_none()).collect();
    if names.is_empty() {
        return None;
    }
    Some(format!("new, and skipped: {}", text::list(&names, MAX_LISTED_TESTS, ", ")))
}

/// Whether the attempt may leave tests failing, because the plan writes tests before their code.
///
/// A task that only adds tests may leave them failing. While those tests fail, later tasks are accepted too,
/// if they add no test and break none.
fn is_tests_first(before: &TestRun, after: &TestRun, facts: AttemptFacts, has_lost_coverage: bool) -> bool {
    let old_tests_still_pass = if before.results.complete {
        after.tests_with(TestStatus::Failed).all(|name| before.status(name) != Some(TestStatus::Passed))
    } else {
        !has_lost_coverage || !after.ran_tests()
    };
    let rest_was_cut_off =
        after.results.build_failed || after.results.stopped_early || after.results.counts.is_none();
    let is_worse = new_failures(before, after).is_some() || (!after.is_green() && after.counts().failed == 0);
    // Tests that could not be loaded before look like new failures once they load.
    let pending_tests_were_hidden = before.results.build_failed || before.is_green();
    facts.tasks_remain
        && (facts.only_adds_tests
            || (facts.has_pending_tests && (!facts.adds_tests || pending_tests_were_hidden)))
        && is_worse
        && old_tests_still_pass
        && (!has_lost_coverage || rest_was_cut_off)
}

/// Returns a sentence about the tests that fail now and did not fail before, if there are any.
fn new_failures(before: &TestRun, after: &TestRun) -> Option<String> {
    let is_comparable = before.names_its_failures()
        && (before.from_report == after.from_report || before.counts().failed == 0);
    let is_new = |name: &&String| is_comparable && before.status(name) != Some(TestStatus::Failed);
    let names: Vec<&String> = after.tests_with(TestStatus::Failed).filter(is_new).collect();
    let failed_before = before.counts().failed;
    let failed_now = after.counts().failed;
    match names.len() {
        0 if failed_now <= failed_before => None,
        0 if failed_now == 1 => Some(format!("1 test fails now, and {failed_before} did before")),
        0 => Some(format!("{failed_now} tests fail now, and {failed_before} did before")),
        1 => Some(format!("{} fails", names[0])),
        n => Some(format!("{n} tests fail: {}", text::list(&names, MAX_LISTED_TESTS, ", "))),
    }
}

/// Returns the tests that passed before, and are now missing or skipped.
fn missing_tests(before: &TestRun, after: &TestRun) -> Vec<String> {
    let is_comparable =
        before.from_report == after.from_report && (after.results.complete || !after.ran_tests());
    let is_gone = |name: &&String| {
        is_comparable && after.status(name).is_none_or(|status| status == TestStatus::Skipped)
    };
    before.tests_with(TestStatus::Passed).filter(is_gone).cloned().collect()
}

/// Returns a sentence about how the suite now proves less than before, if it does.
fn lost_coverage(before: &TestRun, after: &TestRun) -> Option<String> {
    let old = before.counts();
    let new = after.counts();
    let by_name =
        before.results.complete && after.results.complete && before.from_report == after.from_report;
    let was_run = |name: &&String| before.status(name).is_some_and(|status| status != TestStatus::Skipped);
    let skipped: Vec<&String> = after.tests_with(TestStatus::Skipped).filter(was_run).collect();
    // Some runners print counts only while a test fails. When they print none after a fix, nothing is lost.
    let was_readable = old.passed > 0 && (before.is_green() || before.results.complete);
    let lost_names = before.results.complete && !after.results.complete && after.ran_tests();
    if was_readable
        && (after.results.counts.is_none() || lost_names || (before.from_report && !after.from_report))
    {
        Some("the test results could be read before, and cannot now".into())
    } else if !skipped.is_empty() {
        Some(format!("newly skipped: {}", text::list(&skipped, MAX_LISTED_TESTS, ", ")))
    } else if new.passed < old.passed && after.results.counts.is_some() {
        let missing = missing_tests(before, after);
        let names = if missing.is_empty() {
            String::new()
        } else {
            format!("; missing: {}", text::list(&missing, MAX_LISTED_TESTS, ", "))
        };
        Some(format!("fewer tests pass, {} against {} before{names}", new.passed, old.passed))
    } else if !by_name && new.skipped > old.skipped && before.ran_tests() {
        Some(format!("more tests are skipped, {} against {} before", new.skipped, old.skipped))
    } else {
        None
    }
}
