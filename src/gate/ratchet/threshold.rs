//! The test results that the finished work has to reach, as the base's results set them.

use std::collections::BTreeSet;

use super::{MAX_LISTED_TESTS, TestRun};
use crate::gate::results::TestStatus;
use crate::model::{FEWER_TESTS, ended, text};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PassThreshold {
    /// The fewest passing tests that are accepted.
    pub min_passing: usize,
    /// The tests that failed at the base, and may still fail.
    pub may_fail: BTreeSet<String>,
}

impl PassThreshold {
    /// Returns the threshold that the base's results set.
    ///
    /// `excused` is how many passing tests were removed with a reason. `None` excuses any number.
    /// With `is_strict`, no test may fail.
    pub fn of(base: &TestRun, excused: Option<usize>, is_strict: bool) -> Self {
        // Some runners print counts only when they fail. A green run could never be seen to reach such a count.
        let has_reliable_counts = base.is_green() || base.results.complete || !base.results.stopped_early;
        // If all of a project's tests are skipped, at least one has to pass before the work counts as verified.
        let wanted = base.counts().passed.max(base.counts().skipped.min(1));
        let min_passing = match excused {
            Some(excused) if has_reliable_counts => wanted.saturating_sub(excused),
            _ => 0,
        };
        let may_fail = if is_strict { BTreeSet::new() } else { base.failing() };
        Self { min_passing, may_fail }
    }

    /// Returns why `after` does not reach the threshold, or `None` if it does.
    ///
    /// The tests in `may_fail` are let through here. [`super::evidence`] decides whether they are tolerated.
    pub fn shortfall(&self, after: &TestRun) -> Option<String> {
        let (old_failures, new_failures): (Vec<&String>, Vec<&String>) =
            after.tests_with(TestStatus::Failed).partition(|name| self.may_fail.contains(*name));
        let counts = after.counts();
        let is_exit_explained = after.exit.is_some() && (!old_failures.is_empty() || after.found_no_tests());
        // A runner that prints counts only when it fails prints none once the old failures are fixed.
        let was_fixed = after.is_green() && after.results.counts.is_none() && !self.may_fail.is_empty();
        if !new_failures.is_empty() {
            Some(format!("failing: {}", text::list(&new_failures, MAX_LISTED_TESTS, ", ")))
        } else if counts.failed > old_failures.len() {
            Some(format!("the verify command reports {counts}"))
        } else if after.exit != Some(0) && !is_exit_explained {
            Some(format!("the verify command {}", ended(after.exit)))
        } else if counts.passed == 0 && counts.skipped > 0 && self.min_passing > 0 {
            Some(format!("every test is skipped (a person can waive `{FEWER_TESTS}`)"))
        } else if counts.passed < self.min_passing && !was_fixed {
            Some(format!(
                "fewer tests pass than at the base, {} against {} (a person can waive `{FEWER_TESTS}`)",
                counts.passed, self.min_passing
            ))
        } else {
            None
        }
    }
}

/// Returns why no change could be judged against the base's results, or `None` if they are usable.
pub fn unusable_baseline(base: &TestRun, project_has_tests: bool) -> Option<String> {
    let found_none = base.results.counts.is_some_and(|counts| counts.total() == 0) || !project_has_tests;
    let is_empty = found_none && !base.ran_tests() && !base.results.build_failed && base.exit.is_some();
    let names_failures =
        base.ran_tests() && base.counts().failed > 0 && base.names_its_failures() && base.exit.is_some();
    if base.is_green() || is_empty || names_failures {
        return None;
    }
    let why = if base.results.build_failed && !base.ran_tests() {
        "no test could be run"
    } else {
        "it names no failing test"
    };
    Some(format!("{}, and {why}", ended(base.exit)))
}
