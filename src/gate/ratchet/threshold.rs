//! What the base sets as the bar for the finished work.

use std::collections::BTreeSet;

use super::{LISTED, Measure};
use crate::gate::results::TestStatus;
use crate::model::{FEWER_TESTS, ended, text};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PassThreshold {
    /// The fewest passing tests that will do.
    pub min_passing: usize,
    pub may_fail: BTreeSet<String>,
}

impl PassThreshold {
    /// `excused` is how many passing tests were removed with a reason, or `None` for any number.
    pub fn of(base: &Measure, excused: Option<usize>, is_strict: bool) -> Self {
        // Counts that are printed only on failure would set a floor that a green run cannot be seen to reach.
        let is_steady = base.is_green() || base.results.complete || !base.results.stopped_early;
        // A project whose tests are all skipped is not verified until one of them runs.
        let wanted = base.counts().passed.max(base.counts().skipped.min(1));
        let min_passing = excused.filter(|_| is_steady).map_or(0, |excused| wanted.saturating_sub(excused));
        Self {
            min_passing,
            may_fail: base.with(TestStatus::Failed).filter(|_| !is_strict).cloned().collect(),
        }
    }

    /// The old failures that remain, or why the bar is not met. Whether they are excused is for the evidence to say.
    pub fn judge(&self, after: &Measure) -> Result<Vec<String>, String> {
        let (tolerated, new): (Vec<String>, Vec<String>) =
            after.with(TestStatus::Failed).cloned().partition(|name| self.may_fail.contains(name));
        let counts = after.counts();
        let is_explained = after.exit.is_some() && (!tolerated.is_empty() || after.found_no_tests());
        let was_mended = after.is_green() && after.results.counts.is_none() && !self.may_fail.is_empty();
        if !new.is_empty() {
            Err(format!("failing: {}", text::list(&new, LISTED, ", ")))
        } else if counts.failed > tolerated.len() {
            Err(format!("the verify command reports {counts}"))
        } else if after.exit != Some(0) && !is_explained {
            Err(format!("the verify command {}", ended(after.exit)))
        } else if counts.passed == 0 && counts.skipped > 0 && self.min_passing > 0 {
            Err(format!("every test is skipped (a person can waive `{FEWER_TESTS}`)"))
        } else if counts.passed < self.min_passing && !was_mended {
            let (passed, min_passing) = (counts.passed, self.min_passing);
            Err(format!(
                "fewer tests pass than at the base, {passed} against {min_passing} (a person can waive `{FEWER_TESTS}`)"
            ))
        } else {
            Ok(tolerated)
        }
    }
}

/// Why no change could be judged against this baseline, if that is so.
pub fn unusable_baseline(base: &Measure, project_has_tests: bool) -> Option<String> {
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
