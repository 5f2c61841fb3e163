//! Compares a tree's test results with those of the last accepted tree, and with the base's.

mod attempt;
pub mod evidence;
#[cfg(test)]
mod tests;
mod threshold;

use std::collections::{BTreeMap, BTreeSet};

pub use attempt::{attempt_terms, judge_with_evidence};
use serde::{Deserialize, Serialize};
pub use threshold::{PassThreshold, unusable_baseline};

use super::results::{Results, TestStatus};
use crate::model::{Counts, ended, text};

const LISTED: usize = 8;

/// What one run of the verify command showed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Measure {
    /// `None` when it was ended for taking too long.
    pub exit: Option<i32>,
    pub results: Results,
    /// The results are from JUnit XML, whose names need not be those of the output.
    pub from_report: bool,
    /// What a failing test may have hidden, going by the command and the scripts that it runs, as a clause.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hidden: Option<String>,
    /// The targets that make reported as failed.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub failed_targets: BTreeSet<String>,
}

/// What else bears on the verdict.
#[derive(Clone, Copy, Debug, Default)]
pub struct Facts {
    pub adds_tests: bool,
    pub only_adds_tests: bool,
    pub tasks_remain: bool,
    /// The head was accepted as red.
    pub in_debt: bool,
    /// The agent said that it removed tests.
    pub declared: bool,
    /// No test runs any more on the last accepted tree either.
    pub standard_is_broken: bool,
    /// A goal may start from a broken build, and mend it in more than one go.
    pub may_stay_broken: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ruling {
    /// The environment is at fault, not the change.
    Broken,
    /// Accepted with failing tests, which the final gate will collect.
    Red,
    /// Rejected, unless the evidence excuses it.
    Failing(String),
    Rejected(String),
    Accepted {
        flags: Vec<String>,
        removed: Vec<String>,
        lost: usize,
    },
}

impl Measure {
    pub fn counts(&self) -> Counts {
        self.results.counts.unwrap_or_default()
    }

    pub fn is_green(&self) -> bool {
        self.exit == Some(0) && self.counts().failed == 0
    }

    /// A file that failed to load is listed as a failure, but is no test that ran.
    pub fn ran_tests(&self) -> bool {
        let counts = self.counts();
        counts.passed > 0 || (counts.failed > 0 && !self.results.build_failed)
    }

    /// pytest and unittest have an exit code of their own for this.
    fn found_no_tests(&self) -> bool {
        self.exit == Some(5) && self.results.counts.is_some_and(|counts| counts.total() == 0)
    }

    pub fn with(&self, status: TestStatus) -> impl Iterator<Item = &String> {
        self.results.tests.iter().filter(move |(_, own)| **own == status).map(|(name, _)| name)
    }

    fn status(&self, name: &str) -> Option<TestStatus> {
        self.results.tests.get(name).copied()
    }

    fn names_its_failures(&self) -> bool {
        self.with(TestStatus::Failed).count() >= self.counts().failed
    }

    /// Whether it failed in a way that the tests it names do not account for.
    pub fn fails_unnamed(&self) -> bool {
        let names_none = self.with(TestStatus::Failed).next().is_none();
        self.exit.is_none() || !self.names_its_failures() || (self.exit != Some(0) && names_none)
    }

    /// Whether the runner says that it found no test, and nothing else is wrong.
    pub fn reports_no_tests(&self) -> bool {
        let is_empty = self.results.counts.is_some_and(|counts| counts.total() == 0);
        is_empty && self.exit.is_some() && !self.results.build_failed
    }

    pub fn failing(&self) -> BTreeSet<String> {
        self.with(TestStatus::Failed).cloned().collect()
    }

    /// The results as they would be if these flaky tests had passed.
    pub fn with_passed(&self, flaky: &[String]) -> Self {
        let mut measure = self.clone();
        for name in flaky.iter().filter(|name| self.status(name) == Some(TestStatus::Failed)) {
            measure.results.tests.insert(name.clone(), TestStatus::Passed);
            if let Some(counts) = &mut measure.results.counts {
                counts.passed = counts.passed.saturating_add(1);
                counts.failed = counts.failed.saturating_sub(1);
                if counts.failed == 0 {
                    measure.exit = Some(0);
                }
            }
        }
        measure
    }

    /// What to expect of this tree once merged with a base that moved from `old` to `new`.
    pub fn merged(&self, old: &Self, new: &Self) -> Self {
        let mut tests: BTreeMap<String, TestStatus> = new.results.tests.clone();
        tests.retain(|name, _| self.status(name).is_some() || old.status(name).is_none());
        let own = self.results.tests.iter().filter(|(name, status)| old.status(name) != Some(**status));
        tests.extend(own.map(|(name, status)| (name.clone(), *status)));
        let shift = |part: fn(Counts) -> usize| {
            part(new.counts()).saturating_add(part(self.counts())).saturating_sub(part(old.counts()))
        };
        let named = |status| tests.values().filter(|own| **own == status).count();
        let complete = self.results.complete && new.results.complete;
        let counts = match complete {
            true => Counts {
                passed: named(TestStatus::Passed),
                failed: named(TestStatus::Failed),
                skipped: named(TestStatus::Skipped),
            },
            false => Counts {
                passed: shift(|c| c.passed),
                failed: shift(|c| c.failed),
                skipped: shift(|c| c.skipped),
            },
        };
        let results =
            Results { tests, counts: self.results.counts.map(|_| counts), complete, ..Results::default() };
        Self {
            exit: if new.is_green() { self.exit } else { new.exit },
            results,
            from_report: self.from_report,
            ..Self::default()
        }
    }
}

/// The table of `docs/gate.md`, row by row.
pub fn judge(before: &Measure, after: &Measure, facts: Facts) -> Ruling {
    if facts.standard_is_broken && before.ran_tests() && !after.ran_tests() {
        return Ruling::Broken;
    }
    if after.exit.is_none() {
        return Ruling::Rejected(format!("the verify command {}", ended(None)));
    }
    let loss = loss(before, after);
    let is_still_broken =
        facts.may_stay_broken && !before.is_green() && !before.ran_tests() && !after.is_green();
    if is_still_broken || is_tests_first(before, after, facts, loss.is_some()) {
        return Ruling::Red;
    }
    if let Some(reason) = new_failures(before, after) {
        return Ruling::Failing(reason);
    }
    // A failing exit is accounted for by old failures, or by a project that is still being set up.
    let is_still_empty =
        !before.ran_tests() && !after.ran_tests() && (facts.tasks_remain || after.found_no_tests());
    let breaks_the_build = after.results.build_failed && !before.results.build_failed;
    let is_explained =
        before.exit != Some(0) && (after.counts().failed > 0 || is_still_empty) && !breaks_the_build;
    if after.exit != Some(0) && !is_explained {
        let how = if after.results.build_failed { ", as the project does not build" } else { "" };
        return Ruling::Rejected(format!("the verify command {}{how}", ended(after.exit)));
    }
    let (gone, lost) = (gone(before, after), before.counts().passed.saturating_sub(after.counts().passed));
    let mut flags = Vec::new();
    match loss {
        Some(reason) if !facts.declared => return Ruling::Rejected(reason),
        Some(reason) => flags.push(format!("{reason}; the agent declared this")),
        None if !gone.is_empty() => flags.push(format!("no longer run: {}", text::list(&gone, LISTED, ", "))),
        None => {}
    }
    if after.exit != Some(0)
        && after.exit != before.exit
        && after.counts().failed == before.counts().failed
        && after.ran_tests()
    {
        let (was, is) = (ended(before.exit), ended(after.exit));
        flags.push(format!(
            "the verify command {was} before and {is} now, so a tolerated failure may hide a new one"
        ));
    }
    let is_new = |name: &&String| before.results.complete && before.status(name).is_none();
    let unborn: Vec<&String> = after.with(TestStatus::Skipped).filter(is_new).collect();
    if !unborn.is_empty() && before.from_report == after.from_report {
        flags.push(format!("new, and skipped: {}", text::list(&unborn, LISTED, ", ")));
    }
    Ruling::Accepted { flags, lost: lost.max(gone.len()), removed: gone }
}

/// A task that only adds tests may leave them failing. Until they pass, so may one that adds none.
fn is_tests_first(before: &Measure, after: &Measure, facts: Facts, has_loss: bool) -> bool {
    let old_tests_hold = match before.results.complete {
        true => after.with(TestStatus::Failed).all(|name| before.status(name) != Some(TestStatus::Passed)),
        false => !has_loss || !after.ran_tests(),
    };
    let rest_was_cut_off =
        after.results.build_failed || after.results.stopped_early || after.results.counts.is_none();
    let is_worse = new_failures(before, after).is_some() || (!after.is_green() && after.counts().failed == 0);
    // Tests that did not even load show up as new failures once they do.
    let debt_was_hidden = before.results.build_failed || before.is_green();
    facts.tasks_remain
        && (facts.only_adds_tests || (facts.in_debt && (!facts.adds_tests || debt_was_hidden)))
        && is_worse
        && old_tests_hold
        && (!has_loss || rest_was_cut_off)
}

fn new_failures(before: &Measure, after: &Measure) -> Option<String> {
    let is_comparable = before.names_its_failures()
        && (before.from_report == after.from_report || before.counts().failed == 0);
    let is_new = |name: &&String| is_comparable && before.status(name) != Some(TestStatus::Failed);
    let names: Vec<&String> = after.with(TestStatus::Failed).filter(is_new).collect();
    let (was, is) = (before.counts().failed, after.counts().failed);
    match names.len() {
        0 if is > was => Some(format!(
            "{} now, and {was} did before",
            if is == 1 { "1 test fails".into() } else { format!("{is} tests fail") }
        )),
        0 => None,
        1 => Some(format!("{} fails", names[0])),
        n => Some(format!("{n} tests fail: {}", text::list(&names, LISTED, ", "))),
    }
}

/// Tests that passed, and now are missing or skipped.
fn gone(before: &Measure, after: &Measure) -> Vec<String> {
    let is_comparable =
        before.from_report == after.from_report && (after.results.complete || !after.ran_tests());
    let is_gone = |name: &&String| {
        is_comparable && after.status(name).is_none_or(|status| status == TestStatus::Skipped)
    };
    before.with(TestStatus::Passed).filter(is_gone).cloned().collect()
}

fn loss(before: &Measure, after: &Measure) -> Option<String> {
    let (was, is) = (before.counts(), after.counts());
    let by_name =
        before.results.complete && after.results.complete && before.from_report == after.from_report;
    let was_run = |name: &&String| before.status(name).is_some_and(|status| status != TestStatus::Skipped);
    let skipped: Vec<&String> = after.with(TestStatus::Skipped).filter(was_run).collect();
    // Some runners count only while something fails, and so fall silent when all is mended.
    let was_readable = was.passed > 0 && (before.is_green() || before.results.complete);
    let lost_names = before.results.complete && !after.results.complete && after.ran_tests();
    if was_readable
        && (after.results.counts.is_none() || lost_names || (before.from_report && !after.from_report))
    {
        Some("the test results could be read before, and cannot now".into())
    } else if !skipped.is_empty() {
        Some(format!("newly skipped: {}", text::list(&skipped, LISTED, ", ")))
    } else if is.passed < was.passed && after.results.counts.is_some() {
        let names = Some(gone(before, after)).filter(|gone| !gone.is_empty());
        let names =
            names.map(|gone| format!("; missing: {}", text::list(&gone, LISTED, ", "))).unwrap_or_default();
        Some(format!("fewer tests pass, {} against {} before{names}", is.passed, was.passed))
    } else if !by_name && is.skipped > was.skipped && before.ran_tests() {
        Some(format!("more tests are skipped, {} against {} before", is.skipped, was.skipped))
    } else {
        None
    }
}
