//! What one run of one runner reported, and the sum of several.

use std::collections::BTreeMap;

use super::{Counts, Family, Results, TestStatus};

pub(super) type Test = (String, TestStatus);

/// Follows one runner's format through the output.
pub(super) trait Runner: Send {
    /// Takes a line without colour or trailing space, and gives the suite that it ends.
    fn line(&mut self, line: &str) -> Option<Suite>;

    fn state(&self) -> State;

    /// What is left when the output ends.
    fn end(&mut self) -> Option<Suite>;
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum State {
    Idle,
    /// It holds lines that any program might have printed.
    Unsure,
    /// A run of this runner has begun.
    Open,
}

impl State {
    pub fn open_if(is_open: bool) -> Self {
        if is_open { Self::Open } else { Self::Idle }
    }
}

#[derive(Default)]
pub(super) struct Suite {
    pub tests: Vec<Test>,
    pub counts: Option<Counts>,
    pub build_failed: bool,
    pub stopped_early: bool,
    /// What stopped early was a group whose set-up hook failed, and not the runner.
    pub at_hook: bool,
    /// Its summary never came, so nobody knows at which line it ended.
    pub is_cut: bool,
}

impl Suite {
    pub fn counted(tests: Vec<Test>, counts: Counts) -> Self {
        Self { tests, counts: Some(counts), ..Self::default() }
    }

    /// A suite whose every test is named.
    pub fn named(tests: Vec<Test>) -> Self {
        let counts = tally(&tests);
        Self::counted(tests, counts)
    }

    /// A run that crashed or was killed. With no test named, its start may have been a lookalike.
    pub fn cut_short(tests: Vec<Test>) -> Option<Self> {
        (!tests.is_empty()).then(|| Self { stopped_early: true, is_cut: true, ..Self::named(tests) })
    }

    /// A run that ended before any test, because its code did not build.
    pub fn unbuilt() -> Self {
        Self { build_failed: true, stopped_early: true, ..Self::default() }
    }

    /// Adds a failure that the runner counts as no test, such as a file that did not load.
    pub fn add_failure(&mut self, key: String) {
        self.tests.push((key, TestStatus::Failed));
        self.counts = self.counts.map(|counts| counts.plus(Counts { failed: 1, ..Counts::default() }));
    }
}

pub(super) fn tally(tests: &[Test]) -> Counts {
    let count = |wanted| tests.iter().filter(|(_, status)| *status == wanted).count();
    Counts {
        passed: count(TestStatus::Passed),
        failed: count(TestStatus::Failed),
        skipped: count(TestStatus::Skipped),
    }
}

/// Records a verdict on a test that may get several, of which the worst holds.
pub(super) fn worsen(tests: &mut BTreeMap<String, TestStatus>, key: &str, status: TestStatus) {
    let held = tests.entry(key.to_owned()).or_insert(status);
    *held = status.min(*held);
}

#[derive(Default)]
pub(super) struct Sum {
    tests: Vec<Test>,
    suites: Vec<Family>,
    totals: Totals,
}

/// All of a sum but the names, which is enough to take it back to an earlier point.
#[derive(Clone, Copy, Default)]
pub(super) struct Totals {
    named: usize,
    suites: usize,
    counts: Option<Counts>,
    has_uncounted: bool,
    has_unnamed: bool,
    build_failed: bool,
    stopped_early: bool,
    has_halted: bool,
}

impl Sum {
    pub fn add_of(&mut self, family: Family, suite: Suite) {
        self.suites.push(family);
        self.totals.suites = self.suites.len();
        self.add(suite);
    }

    pub fn add(&mut self, suite: Suite) {
        let totals = &mut self.totals;
        if let Some(counts) = suite.counts {
            let named = tally(&suite.tests);
            totals.has_unnamed |= named.total() != counts.total() || named.failed != counts.failed;
            totals.counts = Some(totals.counts.unwrap_or_default().plus(counts));
        } else {
            totals.has_uncounted = true;
        }
        totals.build_failed |= suite.build_failed;
        totals.stopped_early |= suite.stopped_early;
        totals.has_halted |= suite.stopped_early && !suite.at_hook;
        self.tests.extend(suite.tests);
        totals.named = self.tests.len();
    }

    pub fn totals(&self) -> Totals {
        self.totals
    }

    pub fn rewind(&mut self, totals: Totals) {
        self.tests.truncate(totals.named);
        self.suites.truncate(totals.suites);
        self.totals = totals;
    }

    pub fn finish(self) -> Results {
        let Totals { counts, has_uncounted, has_unnamed, build_failed, stopped_early, .. } = self.totals;
        // "Nothing passed" would be a false claim while some suite did not say.
        let counts = counts.filter(|counts| counts.passed > 0 || !has_uncounted);
        let complete = counts.is_some() && !has_uncounted && !has_unnamed;
        let only_hooks_stopped = stopped_early && !self.totals.has_halted;
        Results {
            tests: numbered(self.tests),
            counts,
            complete,
            build_failed,
            stopped_early,
            only_hooks_stopped,
            suites: self.suites,
        }
    }
}

/// Keeps repeated keys apart as `key`, `key #2`, and so on.
///
/// They are numbered worst first, not as they came: threads finish in any order, and this way a new
/// passing namesake changes no verdict on an existing key.
fn numbered(mut tests: Vec<Test>) -> BTreeMap<String, TestStatus> {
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
