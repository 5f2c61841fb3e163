//! `go test`, as text or with `-json`. Each package is a suite.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;

use serde::Deserialize;

use super::TestStatus;
use super::scan::{indented, key, timed};
use super::suite::{Runner, State, Suite, Test};

/// Text names the package only after its tests.
#[derive(Default)]
pub(super) struct Text {
    package: Package,
    is_verbose: bool,
}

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
enum Ending {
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
            let ending = match word {
                _ if rest.ends_with(" [build failed]") || rest.ends_with(" [setup failed]") => {
                    Ending::Unbuilt
                }
                "FAIL" => Ending::Failed,
                _ => Ending::Passed,
            };
            let run = take(self);
            let suite = run.package.close(rest.split(['\t', ' ']).next()?, ending);
            // Without `-v`, nothing says how many tests passed.
            let is_counted = run.is_verbose || ending == Ending::Unbuilt || rest.contains("[no test");
            return Some(Suite { counts: suite.counts.filter(|_| is_counted), ..suite });
        }
        if is_event(line) {
            return None;
        }
        // A test's log is indented. What it prints with no line end comes before the next marker.
        let (indent, text) = indented(line);
        if let Some((_, name)) = text.split_once("=== RUN   ").filter(|_| indent == 0) {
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
        run.is_verbose.then(|| run.package.close("", Ending::Passed))
    }
}

fn verdict(text: &str) -> Option<(&str, TestStatus)> {
    let (word, name) = timed(text)?.0.rsplit_once("--- ")?.1.split_once(": ")?;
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
            let ending = match status? {
                _ if event.failed_build.is_some() => Ending::Unbuilt,
                TestStatus::Failed => Ending::Failed,
                _ => Ending::Passed,
            };
            return Some(
                self.packages.remove(&event.package).unwrap_or_default().close(&event.package, ending),
            );
        };
        let package = self.packages.entry(event.package).or_default();
        match status {
            Some(status) if package.running.remove(&test) => package.tests.push((test, status)),
            // A benchmark that passes gets no verdict.
            None if event.action == "run" && !test.starts_with("Benchmark") => {
                package.running.insert(test);
            }
            _ => package.has_panicked |= event.action == "output",
        }
        None
    }

    /// Packages interleave, and tests print only inside events, so there is no span to guard.
    fn state(&self) -> State {
        State::Idle
    }

    fn end(&mut self) -> Option<Suite> {
        let unfinished = take(&mut self.packages).into_iter();
        Suite::cut_short(
            unfinished.flat_map(|(name, package)| package.close(&name, Ending::Passed).tests).collect(),
        )
    }
}

impl Package {
    fn close(self, name: &str, ending: Ending) -> Suite {
        let stopped_early = !self.running.is_empty() || self.has_panicked && ending == Ending::Failed;
        let tests =
            self.tests.into_iter().chain(self.running.into_iter().map(|test| (test, TestStatus::Failed)));
        let mut suite = Suite::named(tests.map(|(test, status)| (key(name, &test), status)).collect());
        if ending != Ending::Passed && suite.counts.is_some_and(|counts| counts.failed == 0) {
            suite.add_failure(name.to_owned());
        }
        Suite { build_failed: ending == Ending::Unbuilt, stopped_early, ..suite }
    }
}
