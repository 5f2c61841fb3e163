//! Decides what a failing command means: what to run next, and then whose fault the failure is.
//!
//! Attempts, criteria, guards, the local merge, the final gate and `audit --rerun` all ask [`assess`].

use std::collections::BTreeSet;

use super::{MAX_LISTED_TESTS, TestRun};
use crate::gate::results::TestStatus;
use crate::model::{ended, text};

/// How often a command runs on one tree for one verdict. Three runs let two flaky tests fail once each. A
/// failure in the last run counts as a repeated failure.
const MAX_RUNS: usize = 3;

/// One recorded run of the command. A later run has a greater `id`, whichever tree it ran on.
#[derive(Clone, Debug)]
pub struct RecordedRun {
    pub id: usize,
    pub test_run: TestRun,
}

/// All the runs of one command. Each list has its oldest run first.
#[derive(Clone, Debug, Default)]
pub struct RunHistory {
    /// The runs on the tree that is being judged. The verdict is about the last run.
    pub tree: Vec<RecordedRun>,
    /// The runs on the base commit.
    pub base: Vec<RecordedRun>,
    /// The runs on earlier trees, for each tree that ran often enough to show an intermittent failure.
    pub earlier: Vec<Vec<RecordedRun>>,
    /// For each time that a person started the run again after a failure, the last `id` before that start.
    pub restarts: Vec<usize>,
    /// How many of the runs on the tree were made for this one verdict.
    pub runs_now: usize,
}

/// What a command has to show in order to pass.
#[derive(Clone, Debug, Default)]
pub struct Requirement {
    /// Exit 0 is a pass, whatever the output says.
    pub by_exit_code: bool,
    /// The tests that failed before the change. They may still fail, if the base is seen to fail them too.
    pub old: BTreeSet<String>,
    /// The tests that were written before their code. They may fail until delivery.
    pub pending: BTreeSet<String>,
    /// The project is not set up yet, so the command may fail without naming a test.
    pub may_fail_unnamed: bool,
}

impl Requirement {
    pub fn exit_zero() -> Self {
        Self { by_exit_code: true, ..Self::default() }
    }

    pub fn no_new_failures(old: BTreeSet<String>) -> Self {
        Self { old, ..Self::default() }
    }

    /// Whether the run has a failure that only further runs could excuse.
    pub fn is_newly_failed_by(&self, test_run: &TestRun) -> bool {
        self.failures(test_run).any(|item| !matches!(item, Item::Test(name) if self.old.contains(name)))
    }

    fn failures<'m>(&self, test_run: &'m TestRun) -> impl Iterator<Item = Item<'m>> {
        let named = test_run.tests_with(TestStatus::Failed).map(|name| Item::Test(name));
        named.chain([Item::Command]).filter(|item| self.passes(*item, test_run) == Some(false))
    }

    /// Whether `item` passed in this run, or `None` if the run does not show it.
    fn passes(&self, item: Item, test_run: &TestRun) -> Option<bool> {
        if self.by_exit_code && test_run.exit == Some(0) {
            return Some(true);
        }
        let Item::Test(name) = item else {
            let is_empty = test_run.found_no_tests() && !self.by_exit_code;
            return Some(is_empty || !test_run.fails_unnamed());
        };
        match test_run.status(name) {
            Some(TestStatus::Skipped) => None,
            Some(status) => Some(status == TestStatus::Passed),
            None if test_run.results.complete || test_run.results.stopped_early => None,
            None if test_run.fails_unnamed() => None,
            // A quiet runner names only the tests that fail, so a test that it does not name has passed.
            None => Some(true),
        }
    }
}

/// Where the command has to run again before there can be a verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rerun {
    Tree,
    Base,
}

/// What the runs so far amount to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Assessment {
    Decided(Diagnosis),
    NeedsRun(Rerun),
}

/// The verdict on a command.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Diagnosis {
    /// Why the command does not pass, or `None` if it passes.
    pub fault: Option<Fault>,
    /// Old failures that are excused.
    pub tolerated: Vec<String>,
    pub flaky: Vec<String>,
}

/// Whose fault a failure is. `tests` is empty if the command failed without naming a test.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The base fails in the same way now, though it did not before.
    Environment { tests: Vec<String> },
    /// The change is at fault. With `is_unsteady`, the test failed twice but also passed after a failure.
    Change { tests: Vec<String>, is_unsteady: bool },
    /// The tests failed before the change too, but the evidence does not excuse them.
    Unexcused { tests: Vec<String>, why: String },
}

impl Fault {
    pub fn tests(&self) -> &[String] {
        let (Self::Environment { tests } | Self::Change { tests, .. } | Self::Unexcused { tests, .. }) = self;
        tests
    }

    /// Like [`Self::reason`], but the sentence starts with `what` even if it names tests.
    pub fn reason_of(&self, what: &str, exit: Option<i32>) -> String {
        let reason = self.reason(what, exit);
        if self.tests().is_empty() { reason } else { format!("{what} {}; {reason}", ended(exit)) }
    }

    /// Returns the fault as one sentence. `what` names the command, and `exit` is how its last run ended.
    pub fn reason(&self, what: &str, exit: Option<i32>) -> String {
        let failing = |tests: &[String]| match tests {
            [] if exit == Some(0) => format!("{what} failed"),
            [] => format!("{what} {}", ended(exit)),
            tests => format!("failing: {}", text::list(tests, MAX_LISTED_TESTS, ", ")),
        };
        match self {
            Self::Change { tests, is_unsteady: false } => failing(tests),
            Self::Change { tests, is_unsteady: true } => {
                format!("{}, more than once though not every time, and the base does not", failing(tests))
            }
            Self::Environment { tests } => format!("{}, and now on the base too", failing(tests)),
            Self::Unexcused { tests, why } => {
                format!("{}, as before the change; that is not tolerated, because {why}", failing(tests))
            }
        }
    }
}

/// What can fail: a test, or the command in a way that no named test accounts for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Item<'a> {
    Test(&'a str),
    Command,
}

/// The verdict on one item.
#[derive(PartialEq, Eq)]
enum ItemVerdict {
    Needs(Rerun),
    /// The item passes, or is allowed to fail for now.
    Clear,
    Flaky,
    /// The test fails on the base too, and its failure hides nothing.
    Tolerated,
    /// The test failed before the change, but is not tolerated for this reason.
    Unexcused(String),
    /// The change broke the item.
    Broken {
        is_unsteady: bool,
    },
    /// The item used to pass on the base, and now fails there too.
    Environment,
}

/// Returns the verdict on the last run of the tree, or the run that is needed before there can be one.
pub fn assess(history: &RunHistory, requirement: &Requirement) -> Assessment {
    let Some(current) = history.tree.last() else { return Assessment::NeedsRun(Rerun::Tree) };
    let evidence = Evidence { history, requirement, current };
    let items: BTreeSet<Item> =
        history.tree.iter().flat_map(|run| requirement.failures(&run.test_run)).collect();
    let verdicts: Vec<(Item, ItemVerdict)> =
        items.into_iter().map(|item| (item, evidence.verdict(item))).collect();
    let has = |wanted: ItemVerdict| verdicts.iter().any(|(_, verdict)| *verdict == wanted);
    for rerun in [Rerun::Tree, Rerun::Base] {
        if has(ItemVerdict::Needs(rerun)) {
            return Assessment::NeedsRun(rerun);
        }
    }
    let tests = |is_wanted: fn(&ItemVerdict) -> bool| -> Vec<String> {
        let name = |(item, verdict): &(Item, ItemVerdict)| match item {
            Item::Test(name) if is_wanted(verdict) => Some((*name).to_owned()),
            _ => None,
        };
        verdicts.iter().filter_map(name).collect()
    };
    let mut flaky = tests(|verdict| *verdict == ItemVerdict::Flaky);
    if verdicts.contains(&(Item::Command, ItemVerdict::Flaky)) {
        flaky.push("a check that does not name what failed".into());
    }
    let is_steadily_broken = has(ItemVerdict::Broken { is_unsteady: false });
    let unexcused = verdicts.iter().find_map(|(_, verdict)| match verdict {
        ItemVerdict::Unexcused(why) => Some(why.clone()),
        _ => None,
    });
    let fault = if has(ItemVerdict::Environment) {
        Some(Fault::Environment { tests: tests(|verdict| *verdict == ItemVerdict::Environment) })
    } else if is_steadily_broken || has(ItemVerdict::Broken { is_unsteady: true }) {
        let tests = tests(|verdict| matches!(verdict, ItemVerdict::Broken { .. }));
        Some(Fault::Change { tests, is_unsteady: !is_steadily_broken })
    } else {
        unexcused
            .map(|why| Fault::Unexcused { tests: tests(|own| matches!(own, ItemVerdict::Unexcused(_))), why })
    };
    Assessment::Decided(Diagnosis {
        fault,
        tolerated: tests(|verdict| *verdict == ItemVerdict::Tolerated),
        flaky,
    })
}

/// Returns a clause that says why the failure of the test `name` in this run could hide another failure.
pub fn why_not_tolerable(test_run: &TestRun, name: &str) -> Option<String> {
    let results = &test_run.results;
    // A shell reports a signal as 128 plus its number, and `timeout` exits with 124. Mocha exits with its
    // count of failures, so an exit code that equals the count is no signal.
    let is_signal =
        |exit: i32| matches!(exit, 124 | 129..160) && usize::try_from(exit) != Ok(test_run.counts().failed);
    if test_run.exit.is_none_or(is_signal) {
        Some("the command was killed before its end".into())
    } else if test_run.counts().passed == 0 {
        Some("no test passes".into())
    } else if let Some(hidden) = &test_run.hidden {
        Some(hidden.clone())
    } else if results.stopped_early && !results.only_hooks_stopped {
        Some("the runner stopped before its end".into())
    } else if results.has_duplicate_name(name) {
        Some("another test has the same name".into())
    } else {
        None
    }
}

/// What the verdict on each item is based on. `current` is the last run on the tree.
struct Evidence<'a> {
    history: &'a RunHistory,
    requirement: &'a Requirement,
    current: &'a RecordedRun,
}

/// How one item has failed in a list of runs.
#[derive(Default)]
struct FailureRecord {
    /// The ids of the runs in which the item failed.
    failures: Vec<usize>,
    /// The item passed after one of those failures.
    has_recovered: bool,
}

impl Evidence<'_> {
    fn has_passed(&self, item: Item, runs: &[RecordedRun]) -> bool {
        runs.iter().any(|run| self.requirement.passes(item, &run.test_run) == Some(true))
    }

    /// Returns how `item` has failed in `runs`.
    ///
    /// If the item failed every time until a person started the run again, those failures are forgotten. The
    /// person may have fixed a cause outside the tree.
    fn failure_record(&self, item: Item, runs: &[RecordedRun]) -> FailureRecord {
        let mut record = FailureRecord::default();
        for run in runs {
            if let Some(last) = record.failures.last()
                && !record.has_recovered
                && self.history.restarts.iter().any(|restart| (*last..run.id).contains(restart))
            {
                record.failures.clear();
            }
            match self.requirement.passes(item, &run.test_run) {
                Some(false) => record.failures.push(run.id),
                Some(true) => record.has_recovered |= !record.failures.is_empty(),
                None => {}
            }
        }
        record
    }

    /// Whether `item` failed intermittently on an earlier tree, while it never failed on the base.
    fn was_unsteady(&self, item: Item) -> bool {
        if !self.failure_record(item, &self.history.base).failures.is_empty() {
            return false;
        }
        self.history.earlier.iter().any(|runs| {
            let record = self.failure_record(item, runs);
            record.failures.len() > 1 && record.has_recovered
        })
    }

    fn verdict(&self, item: Item) -> ItemVerdict {
        let fails_now = self.requirement.passes(item, &self.current.test_run) == Some(false);
        match item {
            Item::Command if self.requirement.may_fail_unnamed && fails_now => ItemVerdict::Clear,
            Item::Test(name) if self.requirement.pending.contains(name) => ItemVerdict::Clear,
            Item::Test(name)
                if fails_now
                    && self.requirement.old.contains(name)
                    && !self.has_passed(item, &self.history.base) =>
            {
                self.judge_old_failure(name).unwrap_or_else(|| self.judge_new_failure(item, fails_now))
            }
            _ => self.judge_new_failure(item, fails_now),
        }
    }

    /// Returns the last run on the base, unless it is older than the current run on the tree.
    fn fresh_base_run(&self) -> Option<&TestRun> {
        self.history.base.last().filter(|run| run.id >= self.current.id).map(|run| &run.test_run)
    }

    /// Judges a test that failed before the change. It is tolerated once the base has failed it twice, if the
    /// failure hides nothing. Returns `None` if the base does not fail the test after all.
    fn judge_old_failure(&self, name: &str) -> Option<ItemVerdict> {
        let base = &self.history.base;
        let failed: Vec<&TestRun> = base
            .iter()
            .map(|run| &run.test_run)
            .filter(|test_run| test_run.status(name) == Some(TestStatus::Failed))
            .collect();
        let [.., _, on_base] = failed[..] else {
            return match self.fresh_base_run() {
                _ if failed.is_empty() && !base.is_empty() => None,
                Some(_) if base.len() > 1 => {
                    Some(ItemVerdict::Unexcused("the base has not failed it twice".into()))
                }
                _ => Some(ItemVerdict::Needs(Rerun::Base)),
            };
        };
        let last_run = base.last().map_or(0, |run| run.id);
        if why_not_tolerable(on_base, name).is_some()
            && self.history.restarts.iter().any(|restart| *restart >= last_run)
        {
            // A person has started the run again, and may have fixed what was wrong with the base's run.
            return Some(ItemVerdict::Needs(Rerun::Base));
        }
        let now = &self.current.test_run;
        // If no target failed on the base, the base's runs are those of another command, which does not run make.
        let newly_failed = if on_base.failed_targets.is_empty() {
            None
        } else {
            now.failed_targets.difference(&on_base.failed_targets).next()
        };
        let why = why_not_tolerable(now, name)
            .or_else(|| why_not_tolerable(on_base, name).map(|why| format!("on the base {why}")))
            .or_else(|| {
                newly_failed.map(|target| format!("make's target `{target}` fails too, and not on the base"))
            });
        Some(why.map_or(ItemVerdict::Tolerated, ItemVerdict::Unexcused))
    }

    /// Judges an item that is not known to fail on the base. One failure earns another run on the tree. A
    /// second failure earns a run on the base, which tells the change's fault from the environment's.
    fn judge_new_failure(&self, item: Item, fails_now: bool) -> ItemVerdict {
        let history = self.history;
        let FailureRecord { failures, has_recovered } = self.failure_record(item, &history.tree);
        let Some(first) = failures.first() else { return ItemVerdict::Clear };
        // Failures on earlier trees count too, or else any edit would give an intermittent test a new chance.
        let was_unsteady = self.was_unsteady(item);
        let may_run_again = history.runs_now < MAX_RUNS;
        if failures.len() == 1 && !was_unsteady {
            if !fails_now {
                return if has_recovered { ItemVerdict::Flaky } else { ItemVerdict::Clear };
            }
            if may_run_again {
                return ItemVerdict::Needs(Rerun::Tree);
            }
        }
        let broken = ItemVerdict::Broken { is_unsteady: has_recovered || was_unsteady };
        // If the item never passed on the base, as with a new test or an unmet criterion, a run there would
        // prove nothing.
        if !self.has_passed(item, &history.base) {
            let is_old = matches!(item, Item::Test(name) if self.requirement.old.contains(name));
            return if is_old && !fails_now { ItemVerdict::Flaky } else { broken };
        }
        let second = failures.get(1).unwrap_or(first);
        let mut since = history.base.iter().filter(|run| run.id >= *second);
        let base_fails = since.any(|run| self.requirement.passes(item, &run.test_run) == Some(false));
        if base_fails && self.has_passed(item, &history.tree) {
            let hides_nothing =
                matches!(item, Item::Test(name) if why_not_tolerable(&self.current.test_run, name).is_none());
            if !fails_now || hides_nothing {
                return ItemVerdict::Flaky;
            }
            // The test is flaky on the base too, but this failure may hide others. So a run without the
            // failure is needed.
            return if may_run_again { ItemVerdict::Needs(Rerun::Tree) } else { ItemVerdict::Environment };
        }
        match self.fresh_base_run() {
            None => ItemVerdict::Needs(Rerun::Base),
            Some(base) if self.requirement.passes(item, base) == Some(true) => broken,
            Some(_) => ItemVerdict::Environment,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::test_run;
    use super::*;

    /// Builds a history from runs in the order of time, separated by `/`. A run starts with `t` for the tree,
    /// `b` for the base or `e` for an earlier tree. `restart` is a new start by a person. The runs on the
    /// tree after `now` were made for this verdict.
    fn history(runs: &str) -> RunHistory {
        let mut history = RunHistory::default();
        for (id, entry) in runs.split(" / ").enumerate() {
            let run = || RecordedRun { id, test_run: test_run(&entry[2..]) };
            match entry {
                "restart" => history.restarts.push(id),
                "now" => history.runs_now = runs.split_once("now").unwrap().1.matches("/ t ").count(),
                _ if entry.starts_with('t') => history.tree.push(run()),
                _ if entry.starts_with('b') => history.base.push(run()),
                _ if history.earlier.is_empty() => history.earlier.push(vec![run()]),
                _ => history.earlier[0].push(run()),
            }
        }
        history
    }

    fn verdict(history: &RunHistory, requirement: &Requirement) -> String {
        let diagnosis = match assess(history, requirement) {
            Assessment::Decided(diagnosis) => diagnosis,
            Assessment::NeedsRun(rerun) => return format!("run {rerun:?}"),
        };
        match diagnosis.fault {
            Some(Fault::Environment { .. }) => "environment".into(),
            Some(Fault::Change { is_unsteady: true, .. }) => "unsteady".into(),
            Some(Fault::Change { .. }) => "rejected".into(),
            Some(Fault::Unexcused { why, .. }) => why,
            None if !diagnosis.tolerated.is_empty() => "tolerated".into(),
            None if !diagnosis.flaky.is_empty() => "flaky".into(),
            None => "passed".into(),
        }
    }

    #[test]
    fn a_test_that_passed_at_the_baseline() {
        for (runs, expected) in [
            ("t 0: a x", "passed"),
            ("t 1: a !x", "run Tree"),
            ("t 1: a !x / t 0: a x", "flaky"),
            ("t 1: a !x / t 1: a !x", "run Base"),
            ("t 1: a !x / t 1: a !x / b 0: a x", "rejected"),
            ("t 1: a !x / t 1: a !x / b 1: a !x", "environment"),
            ("t 1: a !x / t 1: a !x / b 1?:", "environment"),
            ("t 1: a !x !new / t 1: a !x !new / b 1: a !x", "environment"),
            ("t 1: a x !new / t 1: a x !new", "rejected"),
            ("t 0: a x / t 1: a !x", "run Tree"),
            ("t 1: a !x / t 0: a x / t 1: a !x", "run Base"),
            ("t 1: a !x / t 0: a x / t 1: a !x / b 0: a x", "unsteady"),
            ("t 1: a !x / t 0: a x / t 1: a !x / b 1: a !x", "flaky"),
            ("t 1: a !x / t 0: a x / t 1: a !x / t 0: a x / b 0: a x", "unsteady"),
            ("t 0: a x / t 1: a !x / t 1: a !x / b 0: a x", "rejected"),
            ("t 0: a x / t 1S: a !x / t 1S: a !x / b 1S: a !x", "run Tree"),
            ("t 0: a x / now / t 1: !a !x / t 1: !a !x / b 1: !a !x / t 1: !a !x", "environment"),
            ("now / t 1: !a x / t 1: a !x", "run Tree"),
            ("now / t 1: !a x / t 1: a !x / t 0: a x", "flaky"),
            ("now / t 1: !a x / t 1: a !x / t 1: a x !new", "rejected"),
            ("t 0: a x / t 1: a !x / t 1: a !x / b 0: a x / restart / t 0: a x", "passed"),
            ("t 1: a !x / t 0: a x / t 1: a !x / restart / t 0: a x / b 0: a x", "unsteady"),
            ("e 1: a !x / e 0: a x / e 1: a !x / t 0: a x", "passed"),
            ("e 1: a !x / e 0: a x / e 1: a !x / t 1: a !x / b 0: a x", "unsteady"),
            ("e 0: a x / e 1: a !x / e 1: a !x / t 1: a !x", "run Tree"),
            ("t 1?: / t 0: a x", "flaky"),
            ("t 1?: / t 1?: / b 0: a x", "rejected"),
            ("t 1?: / t 1?: / b 1?:", "environment"),
            ("t 0: a x / now / t -: a / t -: a / b -: a / t -: a", "environment"),
        ] {
            assert_eq!(
                verdict(&history(&format!("b 0: a x / {runs}")), &Requirement::default()),
                expected,
                "{runs}"
            );
        }
    }

    #[test]
    fn a_test_that_failed_at_the_baseline() {
        let requirement = Requirement::no_new_failures(["x".to_owned()].into());
        for (runs, expected) in [
            ("b 1: a !x / t 0: a x", "passed"),
            ("b 1: a !x / t 1: a !x", "run Base"),
            ("b 1: a !x / t 1: a !x / b 1: a !x", "tolerated"),
            ("b 1: a !x / b 1: a !x / t 1: a !x new", "tolerated"),
            ("b 1Q: a !x / b 1Q: a !x / t 1Q: a !x", "tolerated"),
            ("t 1: a !x / b 1: a !x", "run Base"),
            ("t 1: a !x / b 0: a / t 1: a !x", "rejected"),
            ("b 1: a !x / t 1: a !x / b 1?:", "the base has not failed it twice"),
            ("b 1: a !x / t 1: a !x / b 0: a x", "run Tree"),
            ("b 1Q: a !x / t 1Q: a !x / b 0Q: a x", "run Tree"),
            ("b 1: a !x / t 1: a !x / b 0: a x / t 1: a !x / b 0: a x", "rejected"),
            ("b 1: a !x / b 1: a !x / t 1: !a !x / t 1: !a !x / b 1: a !x", "rejected"),
            ("b 1: !x / b 1: !x / t 1: !x", "no test passes"),
            ("b 1: !x / b 1: !x / t 1: !x new", "on the base no test passes"),
            ("b 1: !a !x / b 1: !a !x / restart / t 1: a !x", "run Base"),
            ("b 1: !a !x / b 1: !a !x / restart / t 1: a !x / b 1: a !x", "tolerated"),
            ("b 1: !x / b 1: !x / t 0: x", "passed"),
            ("b 1: a !x / b 1: a !x / t 1S: a !x", "the runner stopped before its end"),
            ("b 1: a !x / b 1: a !x / t 1H: a !x", "a later suite"),
            ("b 1: a !x / b 1: a !x / t 1: a !x x_#2", "another test has the same name"),
            ("b 1: a !x x_#2 / b 1: a !x x_#2 / t 1: a !x", "on the base another test has the same name"),
            ("b 1m: a !x / b 1m: a !x / t 1M: a !x", "make's target `lint` fails too, and not on the base"),
            ("b 1: a !x / b 1: a !x / t 1m: a !x", "tolerated"),
            ("b 1: a !x / b 1: a !x / t -: a !x / t -: a !x / b 1: a !x", "rejected"),
        ] {
            assert_eq!(verdict(&history(runs), &requirement), expected, "{runs}");
        }
    }

    #[test]
    fn what_else_may_be_asked_of_a_command() {
        let pending = Requirement { pending: ["x".to_owned()].into(), ..Requirement::default() };
        let unfinished = Requirement { may_fail_unnamed: true, ..Requirement::default() };
        for (runs, requirement, expected) in [
            ("t 0: !x", Requirement::exit_zero(), "passed"),
            ("t 5:", Requirement::exit_zero(), "run Tree"),
            ("t 5:", Requirement::default(), "passed"),
            ("t 1?: / t 0?:", Requirement::exit_zero(), "flaky"),
            ("t 1?: / t 1?:", Requirement::exit_zero(), "rejected"),
            ("b 1: a !x / t 1: a !x / t 1: a !x", Requirement::exit_zero(), "rejected"),
            ("b 0?: / t 1?: / t 1?: / b 1?:", Requirement::exit_zero(), "environment"),
            ("b 0: a / t 1: a !x", pending, "passed"),
            ("b 1?: / t 1?:", unfinished, "passed"),
        ] {
            assert_eq!(verdict(&history(runs), &requirement), expected, "{runs}");
        }
    }
}
