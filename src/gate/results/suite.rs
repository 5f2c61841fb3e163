//! What one run of one runner reported, and the sum of several.

use std::collections::BTreeMap;

use super::{Counts, Results, RunnerFamily, TestStatus};

/// A test's key and its status.
pub(super) type Test = (String, TestStatus);

/// Parses one runner's format, line by line.
pub(super) trait Runner: Send {
    /// Reads a line that has no colour codes or trailing space. Returns a suite if the line ends one.
    fn line(&mut self, line: &str) -> Option<Suite>;

    fn state(&self) -> State;

    /// Returns the suite that is still unreported when the output ends.
    fn end(&mut self) -> Option<Suite>;
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum State {
    /// The parser is in no suite.
    Idle,
    /// The parser has collected lines, but any program might have printed them.
    Unsure,
    /// A run of this runner has begun.
    Open,
}

impl State {
    pub fn open_if(is_open: bool) -> Self {
        if is_open { Self::Open } else { Self::Idle }
    }
}

/// What one run of one runner reported.
#[derive(Default)]
pub(super) struct Suite {
    pub tests: Vec<Test>,
    pub counts: Option<Counts>,
    pub build_failed: bool,
    pub stopped_early: bool,
    /// Only a group of tests stopped early, because its set-up hook failed. The runner itself went on.
    pub stopped_at_hook: bool,
    /// The suite's summary never came, so the line at which it ended is unknown.
    pub is_cut_short: bool,
}

impl Suite {
    /// Returns a suite with the runner's own counts, which may include tests that are not named.
    pub fn counted(tests: Vec<Test>, counts: Counts) -> Self {
        Self { tests, counts: Some(counts), ..Self::default() }
    }

    /// Returns a suite in which every test is named.
    pub fn named(tests: Vec<Test>) -> Self {
        let counts = count_statuses(&tests);
        Self::counted(tests, counts)
    }

    /// Returns the suite of a run that crashed or was killed.
    ///
    /// Returns `None` if no test is named, because the output may then only have looked like the start of a run.
    pub fn cut_short(tests: Vec<Test>) -> Option<Self> {
        if tests.is_empty() {
            return None;
        }
        Some(Self { stopped_early: true, is_cut_short: true, ..Self::named(tests) })
    }

    /// Returns the suite of a run that ended before any test, because the code did not build.
    pub fn unbuilt() -> Self {
        Self { build_failed: true, stopped_early: true, ..Self::default() }
    }

    /// Adds a failure that the runner counts as no test, such as a file that did not load.
    pub fn add_failure(&mut self, key: String) {
        self.tests.push((key, TestStatus::Failed));
        self.counts = self.counts.map(|counts| counts.plus(Counts { failed: 1, ..Counts::default() }));
    }
}

pub(super) fn count_statuses(tests: &[Test]) -> Counts {
    let count = |wanted| tests.iter().filter(|(_, status)| *status == wanted).count();
    Counts {
        passed: count(TestStatus::Passed),
        failed: count(TestStatus::Failed),
        skipped: count(TestStatus::Skipped),
    }
}

/// Records a status for a test that may be reported several times. The worst status is kept.
pub(super) fn record_worst(tests: &mut BTreeMap<String, TestStatus>, key: &str, status: TestStatus) {
    let recorded = tests.entry(key.to_owned()).or_insert(status);
    *recorded = status.min(*recorded);
}

/// The sum of several suites.
#[derive(Default)]
pub(super) struct Sum {
    tests: Vec<Test>,
    suites: Vec<RunnerFamily>,
    totals: Totals,
}

/// Everything in a [`Sum`] except its lists. This is enough to take the sum back to an earlier point.
#[derive(Clone, Copy, Default)]
pub(super) struct Totals {
    /// The length of the sum's list of tests.
    named: usize,
    /// The length of the sum's list of suites.
    suites: usize,
    counts: Option<Counts>,
    has_uncounted: bool,
    has_unnamed: bool,
    build_failed: bool,
    stopped_early: bool,
    /// A runner itself stopped early, and not only a group of its tests.
    runner_stopped: bool,
}

impl Sum {
    pub fn add_from_runner(&mut self, family: RunnerFamily, suite: Suite) {
        self.suites.push(family);
        self.totals.suites = self.suites.len();
        self.add(suite);
    }

    pub fn add(&mut self, suite: Suite) {
        let totals = &mut self.totals;
        if let Some(counts) = suite.counts {
            let named = count_statuses(&suite.tests);
            totals.has_unnamed |= named.total() != counts.total() || named.failed != counts.failed;
            totals.counts = Some(totals.counts.unwrap_or_default().plus(counts));
        } else {
            totals.has_uncounted = true;
        }
        totals.build_failed |= suite.build_failed;
        totals.stopped_early |= suite.stopped_early;
        totals.runner_stopped |= suite.stopped_early && !suite.stopped_at_hook;
        self.tests.extend(suite.tests);
        totals.named = self.tests.len();
    }

    pub fn totals(&self) -> Totals {
        self.totals
    }

    /// Takes back all suites that were added after `totals` was taken.
    pub fn rewind(&mut self, totals: Totals) {
        self.tests.truncate(totals.named);
        self.suites.truncate(totals.suites);
        self.totals = totals;
    }

    pub fn finish(self) -> Results {
        let Totals { counts, has_uncounted, has_unnamed, build_failed, stopped_early, .. } = self.totals;
        // If a suite printed no counts, a total of 0 passed tests could be false, so no counts are given.
        let counts = counts.filter(|counts| counts.passed > 0 || !has_uncounted);
        let complete = counts.is_some() && !has_uncounted && !has_unnamed;
        let only_hooks_stopped = stopped_early && !self.totals.runner_stopped;
        Results {
            tests: number_duplicates(self.tests),
            counts,
            complete,
            build_failed,
            stopped_early,
            only_hooks_stopped,
            suites: self.suites,
        }
    }
}

/// Returns the tests by key, with repeated keys renamed to `key #2`, `key #3` and so on.
///
/// The tests of one key are numbered from the worst status to the best, because threads finish in any order.
/// A new passing test of the same name then changes the status of no existing key.
fn number_duplicates(mut tests: Vec<Test>) -> BTreeMap<String, TestStatus> {
    tests.sort_unstable();
    let mut repeats = Vec::new();
    tests.dedup_by(|later, first| {
        let is_repeat = later.0 == first.0;
        if is_repeat {
            repeats.push(std::mem::take(later));
        }
        is_repeat
    });
    let mut keyed: BTreeMap<_, _> = tests.into_iter().collect();
    for group in repeats.chunk_by(|a, b| a.0 == b.0) {
        let mut numbers = 2usize..;
        for (key, status) in group {
            let free = numbers.by_ref().map(|n| format!("{key} #{n}")).find(|key| !keyed.contains_key(key));
            keyed.extend(free.map(|key| (key, *status)));
        }
    }
    keyed
}
