//! The one rule for a failing command: what to run next, and whose fault the failure is.
//!
//! Attempts, criteria, guards, the local merge, the final gate and `audit --rerun` all ask [`weigh`].

use std::collections::BTreeSet;

use super::{LISTED, Measure};
use crate::gate::results::TestStatus;
use crate::model::{ended, text};

/// Two flaky tests may each fail once. After so many runs in a row, any failure counts as a second one.
const MOST_RUNS: usize = 3;

/// One run of the command. A later run has a greater `id`, whichever tree it was of.
#[derive(Clone, Debug)]
pub struct Seen {
    pub id: usize,
    pub measure: Measure,
}

/// All that is known of one command. Each list has its oldest run first.
#[derive(Clone, Debug, Default)]
pub struct History {
    /// The runs on the tree in question. The last is the one to judge.
    pub tree: Vec<Seen>,
    pub base: Vec<Seen>,
    /// The runs on the trees before it, for each tree that had enough of them to show a test that comes and goes.
    pub earlier: Vec<Vec<Seen>>,
    /// The last `id` before each time that a person started the run anew after a failure.
    pub restarts: Vec<usize>,
    /// How many of the runs on the tree were made for this one verdict.
    pub runs_now: usize,
}

/// What is asked of the command.
#[derive(Clone, Debug, Default)]
pub struct Terms {
    /// Exit 0 is a pass, whatever the output says.
    pub by_exit_code: bool,
    /// The tests that failed before the change. They may still fail, given the evidence.
    pub old: BTreeSet<String>,
    /// The tests that were written first, and have until delivery to pass.
    pub owed: BTreeSet<String>,
    /// The project is not set up yet, so the command may fail without naming a test.
    pub may_fail_unnamed: bool,
}

impl Terms {
    pub fn exit_zero() -> Self {
        Self { by_exit_code: true, ..Self::default() }
    }

    pub fn no_new_failures(old: BTreeSet<String>) -> Self {
        Self { old, ..Self::default() }
    }

    /// Whether the run has a failure that only further runs could excuse.
    pub fn is_newly_failed_by(&self, measure: &Measure) -> bool {
        self.failures(measure).any(|item| !matches!(item, Item::Test(name) if self.old.contains(name)))
    }

    fn failures<'m>(&self, measure: &'m Measure) -> impl Iterator<Item = Item<'m>> {
        let named = measure.with(TestStatus::Failed).map(|name| Item::Test(name));
        named.chain([Item::Command]).filter(|item| self.passes(*item, measure) == Some(false))
    }

    /// `None` if the run does not show.
    fn passes(&self, item: Item, measure: &Measure) -> Option<bool> {
        if self.by_exit_code && measure.exit == Some(0) {
            return Some(true);
        }
        let Item::Test(name) = item else {
            let is_empty = measure.found_no_tests() && !self.by_exit_code;
            return Some(is_empty || !measure.fails_unnamed());
        };
        match measure.status(name) {
            Some(TestStatus::Skipped) => None,
            Some(status) => Some(status == TestStatus::Passed),
            // A quiet runner names only the tests that fail.
            None if measure.results.complete || measure.results.stopped_early => None,
            None => (!measure.fails_unnamed()).then_some(true),
        }
    }
}

/// A run that the verdict has to wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rerun {
    Tree,
    Base,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Finding {
    pub fault: Option<Fault>,
    /// Old failures that are excused.
    pub tolerated: Vec<String>,
    pub flaky: Vec<String>,
}

/// Each list of tests is empty where the command failed without naming one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The base fails in the same way now, though it did not before.
    Environment { tests: Vec<String> },
    /// `is_unsteady` says that what failed twice has also passed after a failure.
    Change { tests: Vec<String>, is_unsteady: bool },
    /// The tests failed before the change too, but the evidence does not excuse them.
    Unexcused { tests: Vec<String>, why: String },
}

impl Fault {
    /// Like [`Self::reason`], but it opens with `what` even where tests are named.
    pub fn reason_of(&self, what: &str, exit: Option<i32>) -> String {
        let (Self::Environment { tests } | Self::Change { tests, .. } | Self::Unexcused { tests, .. }) = self;
        let reason = self.reason(what, exit);
        if tests.is_empty() { reason } else { format!("{what} {}; {reason}", ended(exit)) }
    }

    /// One sentence. `what` names the command, and `exit` is how its last run ended.
    pub fn reason(&self, what: &str, exit: Option<i32>) -> String {
        let failing = |tests: &[String]| match tests {
            [] if exit == Some(0) => format!("{what} failed"),
            [] => format!("{what} {}", ended(exit)),
            tests => format!("failing: {}", text::list(tests, LISTED, ", ")),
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
enum Standing {
    Needs(Rerun),
    Clear,
    Flaky,
    Tolerated,
    Unexcused(String),
    Broken { is_unsteady: bool },
    Environment,
}

/// The verdict on the last run of the tree, or else the run that is needed first.
pub fn weigh(history: &History, terms: &Terms) -> Result<Finding, Rerun> {
    let current = history.tree.last().ok_or(Rerun::Tree)?;
    let case = Case { history, terms, current };
    let items: BTreeSet<Item> = history.tree.iter().flat_map(|seen| terms.failures(&seen.measure)).collect();
    let standings: Vec<(Item, Standing)> =
        items.into_iter().map(|item| (item, case.standing(item))).collect();
    let has = |wanted: Standing| standings.iter().any(|(_, standing)| *standing == wanted);
    for rerun in [Rerun::Tree, Rerun::Base] {
        if has(Standing::Needs(rerun)) {
            return Err(rerun);
        }
    }
    let tests = |is_wanted: fn(&Standing) -> bool| -> Vec<String> {
        let name = |(item, standing): &(Item, Standing)| match item {
            Item::Test(name) if is_wanted(standing) => Some((*name).to_owned()),
            _ => None,
        };
        standings.iter().filter_map(name).collect()
    };
    let mut flaky = tests(|standing| *standing == Standing::Flaky);
    if standings.contains(&(Item::Command, Standing::Flaky)) {
        flaky.push("a check that does not name what failed".into());
    }
    let is_steadily_broken = has(Standing::Broken { is_unsteady: false });
    let unexcused = standings.iter().find_map(|(_, standing)| match standing {
        Standing::Unexcused(why) => Some(why.clone()),
        _ => None,
    });
    let fault = if has(Standing::Environment) {
        Some(Fault::Environment { tests: tests(|standing| *standing == Standing::Environment) })
    } else if is_steadily_broken || has(Standing::Broken { is_unsteady: true }) {
        let tests = tests(|standing| matches!(standing, Standing::Broken { .. }));
        Some(Fault::Change { tests, is_unsteady: !is_steadily_broken })
    } else {
        unexcused
            .map(|why| Fault::Unexcused { tests: tests(|own| matches!(own, Standing::Unexcused(_))), why })
    };
    Ok(Finding { fault, tolerated: tests(|standing| *standing == Standing::Tolerated), flaky })
}

/// Why a failure of the test `name` in this run could hide something, as a clause.
pub fn obstacle(measure: &Measure, name: &str) -> Option<String> {
    let results = &measure.results;
    // A shell reports a signal as 128 and its number, and `timeout` exits 124. Mocha exits with its count of failures.
    let is_signal =
        |exit: i32| matches!(exit, 124 | 129..160) && usize::try_from(exit) != Ok(measure.counts().failed);
    if measure.exit.is_none_or(is_signal) {
        Some("the command was killed before its end".into())
    } else if measure.counts().passed == 0 {
        Some("no test passes".into())
    } else if let Some(hidden) = &measure.hidden {
        Some(hidden.clone())
    } else if results.stopped_early && !results.only_hooks_stopped {
        Some("the runner stopped before its end".into())
    } else if results.has_namesake(name) {
        Some("another test has the same name".into())
    } else {
        None
    }
}

struct Case<'a> {
    history: &'a History,
    terms: &'a Terms,
    current: &'a Seen,
}

impl Case<'_> {
    fn has_passed(&self, item: Item, runs: &[Seen]) -> bool {
        runs.iter().any(|seen| self.terms.passes(item, &seen.measure) == Some(true))
    }

    /// The runs in which it failed, and whether it passed after one of them.
    ///
    /// What failed without a break until the run stopped is forgotten when a person starts again, as they may
    /// have mended its cause outside the tree.
    fn record(&self, item: Item, runs: &[Seen]) -> (Vec<usize>, bool) {
        let mut failures: Vec<usize> = Vec::new();
        let mut has_recovered = false;
        for seen in runs {
            if let Some(last) = failures.last()
                && !has_recovered
                && self.history.restarts.iter().any(|restart| (*last..seen.id).contains(restart))
            {
                failures.clear();
            }
            match self.terms.passes(item, &seen.measure) {
                Some(false) => failures.push(seen.id),
                Some(true) => has_recovered |= !failures.is_empty(),
                None => {}
            }
        }
        (failures, has_recovered)
    }

    fn standing(&self, item: Item) -> Standing {
        let fails_now = self.terms.passes(item, &self.current.measure) == Some(false);
        match item {
            Item::Command if self.terms.may_fail_unnamed && fails_now => Standing::Clear,
            Item::Test(name) if self.terms.owed.contains(name) => Standing::Clear,
            Item::Test(name)
                if fails_now
                    && self.terms.old.contains(name)
                    && !self.has_passed(item, &self.history.base) =>
            {
                self.of_old_failure(name).unwrap_or_else(|| self.of_new_failure(item, fails_now))
            }
            _ => self.of_new_failure(item, fails_now),
        }
    }

    fn base_ran_since(&self) -> Option<&Measure> {
        self.history.base.last().filter(|seen| seen.id >= self.current.id).map(|seen| &seen.measure)
    }

    /// `None` if the base does not have the failure after all.
    fn of_old_failure(&self, name: &str) -> Option<Standing> {
        let base = &self.history.base;
        let failed: Vec<&Measure> = base
            .iter()
            .map(|seen| &seen.measure)
            .filter(|measure| measure.status(name) == Some(TestStatus::Failed))
            .collect();
        let [.., _, on_base] = failed[..] else {
            return match self.base_ran_since() {
                _ if failed.is_empty() && !base.is_empty() => None,
                Some(_) if base.len() > 1 => {
                    Some(Standing::Unexcused("the base has not failed it twice".into()))
                }
                _ => Some(Standing::Needs(Rerun::Base)),
            };
        };
        let last_run = base.last().map_or(0, |seen| seen.id);
        if obstacle(on_base, name).is_some()
            && self.history.restarts.iter().any(|restart| *restart >= last_run)
        {
            // A person may have mended what was wrong with the base's run.
            return Some(Standing::Needs(Rerun::Base));
        }
        let now = &self.current.measure;
        let mut newly_failed = now.failed_targets.difference(&on_base.failed_targets).next();
        if on_base.failed_targets.is_empty() {
            // The evidence is that of another command, which does not run make.
            newly_failed = None;
        }
        let why = obstacle(now, name)
            .or_else(|| obstacle(on_base, name).map(|why| format!("on the base {why}")))
            .or_else(|| {
                newly_failed.map(|target| format!("make's target `{target}` fails too, and not on the base"))
            });
        Some(why.map_or(Standing::Tolerated, Standing::Unexcused))
    }

    fn of_new_failure(&self, item: Item, fails_now: bool) -> Standing {
        let history = self.history;
        let (failures, has_recovered) = self.record(item, &history.tree);
        let Some(first) = failures.first() else { return Standing::Clear };
        // An edit that leaves the test coming and going has not earned it a fresh count.
        let is_steady_on_base = self.record(item, &history.base).0.is_empty();
        let was_unsteady = is_steady_on_base
            && history.earlier.iter().any(|runs| {
                let (failures, has_recovered) = self.record(item, runs);
                failures.len() > 1 && has_recovered
            });
        let may_run_again = history.runs_now < MOST_RUNS;
        if failures.len() == 1 && !was_unsteady {
            if !fails_now {
                return if has_recovered { Standing::Flaky } else { Standing::Clear };
            }
            if may_run_again {
                return Standing::Needs(Rerun::Tree);
            }
        }
        let broken = Standing::Broken { is_unsteady: has_recovered || was_unsteady };
        // The base says nothing about a test that it lacks, or about a criterion that it never met.
        if !self.has_passed(item, &history.base) {
            let is_old = matches!(item, Item::Test(name) if self.terms.old.contains(name));
            return if is_old && !fails_now { Standing::Flaky } else { broken };
        }
        let second = failures.get(1).unwrap_or(first);
        let mut since = history.base.iter().filter(|seen| seen.id >= *second);
        let base_fails = since.any(|seen| self.terms.passes(item, &seen.measure) == Some(false));
        if base_fails && self.has_passed(item, &history.tree) {
            let hides_nothing =
                matches!(item, Item::Test(name) if obstacle(&self.current.measure, name).is_none());
            if !fails_now || hides_nothing {
                return Standing::Flaky;
            }
            // A run that stopped at this failure is no pass, so only a whole one will do.
            return if may_run_again { Standing::Needs(Rerun::Tree) } else { Standing::Environment };
        }
        match self.base_ran_since() {
            None => Standing::Needs(Rerun::Base),
            Some(base) if self.terms.passes(item, base) == Some(true) => broken,
            Some(_) => Standing::Environment,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::measure;
    use super::*;

    /// Runs in the order of time, parted by `/`: `t` is of the tree, `b` of the base and `e` of an earlier tree.
    /// `restart` is a person's new start. All runs on the tree after `now` were made for this verdict.
    fn history(story: &str) -> History {
        let mut history = History::default();
        for (id, run) in story.split(" / ").enumerate() {
            let seen = || Seen { id, measure: measure(&run[2..]) };
            match run {
                "restart" => history.restarts.push(id),
                "now" => history.runs_now = story.split_once("now").unwrap().1.matches("/ t ").count(),
                _ if run.starts_with('t') => history.tree.push(seen()),
                _ if run.starts_with('b') => history.base.push(seen()),
                _ if history.earlier.is_empty() => history.earlier.push(vec![seen()]),
                _ => history.earlier[0].push(seen()),
            }
        }
        history
    }

    fn verdict(history: &History, terms: &Terms) -> String {
        match weigh(history, terms) {
            Err(rerun) => format!("run {rerun:?}"),
            Ok(Finding { fault: Some(fault), .. }) => match fault {
                Fault::Environment { .. } => "environment".into(),
                Fault::Change { is_unsteady, .. } => if is_unsteady { "unsteady" } else { "rejected" }.into(),
                Fault::Unexcused { why, .. } => why,
            },
            Ok(Finding { tolerated, .. }) if !tolerated.is_empty() => "tolerated".into(),
            Ok(Finding { flaky, .. }) => if flaky.is_empty() { "passed" } else { "flaky" }.into(),
        }
    }

    #[test]
    fn a_test_that_passed_at_the_baseline() {
        for (story, expected) in [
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
                verdict(&history(&format!("b 0: a x / {story}")), &Terms::default()),
                expected,
                "{story}"
            );
        }
    }

    #[test]
    fn a_test_that_failed_at_the_baseline() {
        let terms = Terms::no_new_failures(["x".to_owned()].into());
        for (story, expected) in [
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
            assert_eq!(verdict(&history(story), &terms), expected, "{story}");
        }
    }

    #[test]
    fn what_else_may_be_asked_of_a_command() {
        let owed = Terms { owed: ["x".to_owned()].into(), ..Terms::default() };
        let unfinished = Terms { may_fail_unnamed: true, ..Terms::default() };
        for (story, terms, expected) in [
            ("t 0: !x", Terms::exit_zero(), "passed"),
            ("t 5:", Terms::exit_zero(), "run Tree"),
            ("t 5:", Terms::default(), "passed"),
            ("t 1?: / t 0?:", Terms::exit_zero(), "flaky"),
            ("t 1?: / t 1?:", Terms::exit_zero(), "rejected"),
            ("b 1: a !x / t 1: a !x / t 1: a !x", Terms::exit_zero(), "rejected"),
            ("b 0?: / t 1?: / t 1?: / b 1?:", Terms::exit_zero(), "environment"),
            ("b 0: a / t 1: a !x", owed, "passed"),
            ("b 1?: / t 1?:", unfinished, "passed"),
        ] {
            assert_eq!(verdict(&history(story), &terms), expected, "{story}");
        }
    }
}
