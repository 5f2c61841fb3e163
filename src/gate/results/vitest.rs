//! Parses the output of Vitest. Its verbose reporter has a line for each test, and every reporter lists the
//! failures.

use std::collections::BTreeSet;
use std::mem::take;

use super::scan::{is_duration, number, sum_labelled};
use super::suite::{Runner, State, Suite, Test};
use super::{Counts, TestStatus};

#[derive(Default)]
pub(super) struct Vitest {
    section: Section,
    tests: Vec<Test>,
    failures: BTreeSet<String>,
    /// Failures that belong to no test: a file that did not load, a hook, or an unhandled error.
    other_failures: BTreeSet<String>,
    build_failed: bool,
    stopped_early: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Section {
    #[default]
    Outside,
    Progress,
    /// What a test logged, which ends with a blank line.
    Console,
    FailedSuites,
    FailedTests,
    Totals,
}

impl Runner for Vitest {
    fn line(&mut self, line: &str) -> Option<Suite> {
        match self.section {
            Section::Outside if line.starts_with(" RUN  v") => self.section = Section::Progress,
            Section::Outside => {}
            Section::Console if line.is_empty() => self.section = Section::Progress,
            Section::Console => {}
            Section::Totals => {
                let list = line.trim_start().strip_prefix("Tests ")?;
                return Some(take(self).summary(list));
            }
            _ if line.starts_with("No test files found") => return Some(take(self).summary("")),
            _ if line.starts_with(" Test Files ") => {
                self.section = Section::Totals;
                self.stopped_early = is_partial(&line[" Test Files ".len()..]);
            }
            _ if line.starts_with('⎯') => self.heading(line.trim_matches(['⎯', ' '])),
            Section::Progress if line.starts_with("stdout | ") || line.starts_with("stderr | ") => {
                self.section = Section::Console;
            }
            Section::Progress => self.tests.extend(result(line)),
            Section::FailedSuites => {
                let name = line.strip_prefix(" FAIL ")?.trim_start();
                let file = name.split_once(" [ ").map(|(file, _)| file);
                self.build_failed |= file.is_some();
                self.other_failures.insert(file.unwrap_or(name).to_owned());
            }
            Section::FailedTests => self.failures.extend(line.strip_prefix(" FAIL ").map(key)),
        }
        None
    }

    fn state(&self) -> State {
        State::open_if(self.section != Section::Outside)
    }

    fn end(&mut self) -> Option<Suite> {
        Suite::cut_short(take(&mut self.tests))
    }
}

impl Vitest {
    fn heading(&mut self, title: &str) {
        if title.starts_with("Failed Suites") {
            self.section = Section::FailedSuites;
        } else if title.starts_with("Failed Tests") {
            self.section = Section::FailedTests;
        } else if title == "Unhandled Errors" {
            self.other_failures.insert("Vitest's unhandled errors".to_owned());
        }
    }

    fn summary(mut self, list: &str) -> Suite {
        let counts = Counts {
            passed: sum_labelled(list, &["passed"]),
            failed: sum_labelled(list, &["failed"]),
            skipped: sum_labelled(list, &["skipped", "todo", "expected fail"]),
        };
        if !self.tests.iter().any(|(_, status)| *status == TestStatus::Failed) {
            self.tests.extend(self.failures.into_iter().map(|key| (key, TestStatus::Failed)));
        }
        let build_failed = self.build_failed;
        let stopped_early = self.stopped_early || is_partial(list);
        let mut suite = Suite { build_failed, stopped_early, ..Suite::counted(self.tests, counts) };
        for key in self.other_failures {
            suite.add_failure(key);
        }
        suite
    }
}

/// Whether the figures in `1 failed | 2 passed (10)` fall short of the total.
fn is_partial(list: &str) -> bool {
    let total = list.rsplit_once('(').and_then(|(_, total)| number(total));
    total.is_some_and(|(total, _)| {
        sum_labelled(list, &["passed", "failed", "skipped", "todo", "expected fail"]) < total
    })
}

/// Reads a line such as ` ✓ file > group > name 3ms (retry x1) 20 MB heap used`.
fn result(line: &str) -> Option<Test> {
    let (mark, mut name) = line.strip_prefix(' ')?.split_once(' ')?;
    let status = match mark {
        "✓" => TestStatus::Passed,
        "×" => TestStatus::Failed,
        "↓" | "□" => TestStatus::Skipped,
        _ => return None,
    };
    if status != TestStatus::Skipped {
        name = name
            .strip_suffix(" MB heap used")
            .and_then(|name| name.rsplit_once(' '))
            .map_or(name, |cut| cut.0);
        for note in [" (repeat x", " (retry x"] {
            name = name.rsplit_once(note).map_or(name, |(name, _)| name);
        }
        name = name.rsplit_once(' ').filter(|(_, time)| is_duration(time)).map_or(name, |(name, _)| name);
    }
    if name.contains(" > ") { Some((key(name), status)) } else { None }
}

/// Returns a test's key, without the line and column that `includeTaskLocation` adds to the file.
fn key(name: &str) -> String {
    let name = name.trim_start();
    let Some((file, rest)) = name.split_once(" > ") else { return name.to_owned() };
    [file.trim_end_matches(|c: char| c.is_ascii_digit() || c == ':'), " > ", rest].concat()
}
