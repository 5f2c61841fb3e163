//! Parses the output of Python's unittest, and of Django's runner, which builds on it.
//!
//! A test's output may come between its name and its result, so the closing report decides which tests
//! failed.

use std::collections::BTreeSet;
use std::mem::take;

use super::scan::number;
use super::suite::{Runner, State, Suite, Test, count_statuses};
use super::{Counts, TestStatus};

/// The length of the lines of `=` and `-` in the closing report.
const RULE_WIDTH: usize = 70;

#[derive(Default)]
pub(super) struct Unittest {
    previous: Previous,
    tests: Vec<Test>,
    last: Certainty,
    /// The tests in the closing report, each once however many of its subtests failed.
    failures: BTreeSet<String>,
    /// Failed `setUpClass` and the like, which are not among the tests that ran.
    fixtures: BTreeSet<String>,
    build_failed: bool,
}

/// What the previous line was.
#[derive(Default)]
enum Previous {
    #[default]
    Other,
    /// A name on a line of its own, as a test with a docstring has.
    Name(String),
    DoubleRule,
    Rule,
    Ran(usize),
}

/// How certain the result of the latest test is.
#[derive(Default, PartialEq)]
enum Certainty {
    Missing,
    /// The result came amid the test's output, and may be part of that output.
    Likely,
    #[default]
    Certain,
}

impl Runner for Unittest {
    fn line(&mut self, line: &str) -> Option<Suite> {
        let is_rule = |fill: u8| line.len() == RULE_WIDTH && line.bytes().all(|byte| byte == fill);
        match take(&mut self.previous) {
            _ if is_rule(b'=') => self.previous = Previous::DoubleRule,
            _ if is_rule(b'-') => self.previous = Previous::Rule,
            Previous::Ran(ran) if line.is_empty() => self.previous = Previous::Ran(ran),
            Previous::Ran(ran) => return self.summary(ran, line),
            Previous::Rule if line.starts_with("Ran ") => {
                self.previous =
                    number(&line["Ran ".len()..]).map_or(Previous::Other, |(n, _)| Previous::Ran(n));
            }
            Previous::DoubleRule if self.report(line).is_some() => {}
            _ if !self.failures.is_empty() || !self.fixtures.is_empty() => {}
            Previous::Name(key) if line.contains(" ...") && name(line).is_none() => {
                self.start(key, line.split_once(" ...")?.1);
            }
            _ => self.progress(line),
        }
        None
    }

    fn state(&self) -> State {
        State::open_if(!self.tests.is_empty() || !self.failures.is_empty() || !self.fixtures.is_empty())
    }

    fn end(&mut self) -> Option<Suite> {
        if self.last == Certainty::Missing
            && let Some(test) = self.tests.last_mut()
        {
            test.1 = TestStatus::Failed;
        }
        Suite::cut_short(take(&mut self.tests))
    }
}

impl Unittest {
    fn progress(&mut self, mut line: &str) {
        while let Some((key, rest)) = name(line) {
            let Some(rest) = rest.strip_prefix(" ...") else {
                self.previous = if rest.is_empty() { Previous::Name(key) } else { Previous::Other };
                return;
            };
            self.start(key, rest);
            // Before Python 3.11, a test with a failed subtest got neither a verdict nor a line end.
            line = rest.trim_start();
        }
        if self.last != Certainty::Certain
            && let Some(status) = verdict(line)
            && let Some(test) = self.tests.last_mut()
        {
            test.1 = status;
            self.last = Certainty::Likely;
        }
    }

    fn start(&mut self, key: String, rest: &str) {
        let rest = rest.trim_start();
        if is_fixture(&key) {
            self.last = Certainty::Certain;
            return;
        }
        let is_exact = ["ok", "FAIL", "ERROR", "expected failure", "unexpected success"].contains(&rest);
        self.last =
            if is_exact || rest.starts_with("skipped ") { Certainty::Certain } else { Certainty::Missing };
        self.tests.push((key, verdict(rest).unwrap_or(TestStatus::Passed)));
    }

    /// Records the test in a heading of the closing report. Returns `None` if the line is no such heading.
    fn report(&mut self, line: &str) -> Option<()> {
        let subject =
            ["FAIL: ", "ERROR: ", "UNEXPECTED SUCCESS: "].iter().find_map(|word| line.strip_prefix(word))?;
        let (key, _) = name(subject)?;
        self.build_failed |= subject.contains("(unittest.loader._FailedTest");
        let set = if is_fixture(&key) { &mut self.fixtures } else { &mut self.failures };
        set.insert(key);
        Some(())
    }

    fn summary(&mut self, ran: usize, line: &str) -> Option<Suite> {
        let (word, list) = line.split_once(" (").unwrap_or((line, ""));
        let is_green = matches!(word, "OK" | "NO TESTS RAN") && self.failures.is_empty();
        if !is_green && word != "FAILED" {
            return None;
        }
        let sum_labelled = |labels: &[&str]| {
            let items = list.split(", ").filter_map(|item| item.split_once('='));
            let figures = items.filter(|(label, _)| labels.contains(label)).filter_map(|(_, n)| number(n));
            figures.fold(0, |sum: usize, (n, _)| sum.saturating_add(n))
        };
        let Self { mut tests, mut failures, fixtures, build_failed, .. } = take(self);
        // Before Python 3.11 the report leaves out unexpected successes, so their result lines have to be
        // trusted.
        let trusts_verdicts = sum_labelled(&["unexpected successes"]) > 0;
        let mut listed = BTreeSet::new();
        for (key, status) in &mut tests {
            if failures.contains(key) {
                listed.insert(key.clone());
                *status = TestStatus::Failed;
            } else if *status == TestStatus::Failed && !trusts_verdicts {
                *status = TestStatus::Passed;
            }
        }
        failures.retain(|key| !listed.contains(key));
        tests.extend(failures.into_iter().map(|key| (key, TestStatus::Failed)));
        let named = count_statuses(&tests);
        let counts = if named.failed == 0 && fixtures.is_empty() && !is_green {
            let failed = sum_labelled(&["failures", "errors", "unexpected successes"]);
            Counts::out_of(ran, failed, sum_labelled(&["skipped", "expected failures"]))
        } else if named.total() == ran {
            named
        } else {
            Counts::out_of(ran, named.failed, sum_labelled(&["skipped", "expected failures"]))
        };
        let stopped_early = fixtures.iter().any(|key| key.contains(".setUp"));
        let mut suite =
            Suite { build_failed, stopped_early, stopped_at_hook: true, ..Suite::counted(tests, counts) };
        for key in fixtures {
            suite.add_failure(key);
        }
        Some(suite)
    }
}

/// Returns the key and the rest of a line that starts with `test_a (module.Class.test_a)`. Before Python
/// 3.11, the name is `test_a (module.Class)`.
fn name(line: &str) -> Option<(String, &str)> {
    let (method, rest) = line.split_once(" (")?;
    let (path, rest) = rest.split_once(')')?;
    let is_dotted =
        |text: &str| !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "._-<>".contains(c));
    // The doctest of a top-level module has nothing in its brackets.
    if path.is_empty() && rest.is_empty() && is_dotted(method) {
        return Some((method.to_owned(), rest));
    }
    if !is_dotted(path) || path.starts_with(|c: char| c.is_ascii_digit()) || method.starts_with(' ') {
        return None;
    }
    if path.starts_with("unittest.loader.") {
        return if is_dotted(method) { Some((method.to_owned(), rest)) } else { None };
    }
    // Output with no line end may come before the name.
    if path.rsplit_once('.').is_some_and(|(_, last)| method.ends_with(last)) {
        return Some((path.to_owned(), rest));
    }
    if is_dotted(method) { Some((format!("{path}.{method}"), rest)) } else { None }
}

fn is_fixture(key: &str) -> bool {
    [".setUpClass", ".tearDownClass", ".setUpModule", ".tearDownModule"].iter().any(|end| key.ends_with(end))
}

fn verdict(text: &str) -> Option<TestStatus> {
    if text.contains("skipped '") || text.contains("skipped \"") || text.ends_with("expected failure") {
        Some(TestStatus::Skipped)
    } else if ["FAIL", "ERROR", "unexpected success"].iter().any(|word| text.ends_with(word)) {
        Some(TestStatus::Failed)
    } else if text.ends_with("ok") {
        Some(TestStatus::Passed)
    } else {
        None
    }
}
