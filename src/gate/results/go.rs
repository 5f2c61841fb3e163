//! Parses the output of `go test`, as text or with `-json`. Each package is a suite.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;

use serde::Deserialize;

use super::TestStatus;
use super::scan::{indented, key, split_duration};
use super::suite::{Runner, State, Suite, Test};

/// The parser of the text format, which names a package only after the package's tests.
#[derive(Default)]
pub(super) struct Text {
    package: Package,
    is_verbose: bool,
}

/// The parser of `-json`, in which the events of several packages are mixed.
#[derive(Default)]
pub(super) struct Json {
    packages: BTreeMap<String, Package>,
}

#[derive(Default)]
struct Package {
    tests: Vec<Test>,
    running: BTreeSet<String>,
    has_panicked: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum PackageResult {
    Passed,
    Failed,
    Unbuilt,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Event {
    action: String,
    package: String,
    test: Option<String>,
    failed_build: Option<String>,
}

impl Runner for Text {
    fn line(&mut self, line: &str) -> Option<Suite> {
        if let Some((word, rest)) = line.split_once('\t')
            && let "ok  " | "FAIL" | "?   " = word
        {
            let result = match word {
                _ if rest.ends_with(" [build failed]") || rest.ends_with(" [setup failed]") => {
                    PackageResult::Unbuilt
                }
                "FAIL" => PackageResult::Failed,
                _ => PackageResult::Passed,
            };
            let run = take(self);
            let suite = run.package.into_suite(rest.split(['\t', ' ']).next()?, result);
            // Without `-v`, nothing says how many tests passed.
            let is_counted = run.is_verbose || result == PackageResult::Unbuilt || rest.contains("[no test");
            return Some(if is_counted { suite } else { Suite { counts: None, ..suite } });
        }
        if is_event(line) {
            return None;
        }
        // A test's log is indented. Output without a line end may stand before a marker, on the same line.
        let (indent, text) = indented(line);
        if indent == 0
            && let Some((_, name)) = text.split_once("=== RUN   ")
        {
            self.is_verbose = true;
            self.package.running.insert(name.to_owned());
        } else if let Some((name, status)) =
            verdict(text).filter(|(name, _)| indent == 0 || name.contains('/'))
        {
            if self.package.running.remove(name) || !self.is_verbose && status == TestStatus::Failed {
                self.package.tests.push((name.to_owned(), status));
            }
        } else if line.starts_with("panic: ") && self.state() == State::Open {
            self.package.has_panicked = true;
        }
        None
    }

    fn state(&self) -> State {
        State::open_if(self.is_verbose || !self.package.tests.is_empty())
    }

    fn end(&mut self) -> Option<Suite> {
        // A test binary run by itself prints no package line.
        let run = take(self);
        if run.is_verbose { Some(run.package.into_suite("", PackageResult::Passed)) } else { None }
    }
}

fn verdict(text: &str) -> Option<(&str, TestStatus)> {
    let (word, name) = split_duration(text)?.0.rsplit_once("--- ")?.1.split_once(": ")?;
    match word {
        "PASS" => Some((name, TestStatus::Passed)),
        "FAIL" => Some((name, TestStatus::Failed)),
        "SKIP" => Some((name, TestStatus::Skipped)),
        _ => None,
    }
}

fn is_event(line: &str) -> bool {
    line.starts_with(r#"{"Time":"#) || line.starts_with(r#"{"Action":"#)
}

impl Runner for Json {
    fn line(&mut self, line: &str) -> Option<Suite> {
        if !is_event(line) {
            return None;
        }
        // Most events are output, which is not worth parsing.
        if line.contains(r#""Action":"output""#) && !line.contains(r#""Output":"panic: "#) {
            return None;
        }
        let event: Event = serde_json::from_str(line).ok()?;
        let status = match event.action.as_str() {
            "pass" => Some(TestStatus::Passed),
            "fail" => Some(TestStatus::Failed),
            "skip" => Some(TestStatus::Skipped),
            "run" | "output" => None,
            _ => return None,
        };
        let Some(test) = event.test else {
            let result = match status? {
                _ if event.failed_build.is_some() => PackageResult::Unbuilt,
                TestStatus::Failed => PackageResult::Failed,
                _ => PackageResult::Passed,
            };
            return Some(
                self.packages.remove(&event.package).unwrap_or_default().into_suite(&event.package, result),
            );
        };
        let package = self.packages.entry(event.package).or_default();
        match status {
            Some(status) if package.running.remove(&test) => package.tests.push((test, status)),
            // A benchmark that passes gets no result event, so it must not be recorded as running.
            None if event.action == "run" && !test.starts_with("Benchmark") => {
                package.running.insert(test);
            }
            _ => package.has_panicked |= event.action == "output",
        }
        None
    }

    /// Always idle. Tests print only inside events, so no other parser can mistake their output for a suite.
    fn state(&self) -> State {
        State::Idle
    }

    fn end(&mut self) -> Option<Suite> {
        let unfinished = take(&mut self.packages).into_iter();
        Suite::cut_short(
            unfinished
                .flat_map(|(name, package)| package.into_suite(&name, PackageResult::Passed).tests)
                .collect(),
        )
    }
}

impl Package {
    /// Returns the package's suite. A test that is still running has failed, and so has a failed package that
    /// names no failed test.
    fn into_suite(self, name: &str, result: PackageResult) -> Suite {
        let stopped_early = !self.running.is_empty() || self.has_panicked && result == PackageResult::Failed;
        let tests =
            self.tests.into_iter().chain(self.running.into_iter().map(|test| (test, TestStatus::Failed)));
        let mut suite = Suite::named(tests.map(|(test, status)| (key(name, &test), status)).collect());
        if result != PackageResult::Passed && suite.counts.is_some_and(|counts| counts.failed == 0) {
            suite.add_failure(name.to_owned());
        }
        Suite { build_failed: result == PackageResult::Unbuilt, stopped_early, ..suite }
    }
}
