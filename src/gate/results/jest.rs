//! Parses the output of Jest. Each file has a heading, a tree of its tests if Jest is verbose, and then its
//! failures.

use std::collections::BTreeSet;
use std::mem::take;

use super::scan::{MAX_DEPTH, indented, is_script, key, path, sum_labelled, without_duration};
use super::suite::{Runner, State, Suite, Test};
use super::{Counts, TestStatus};

#[derive(Default)]
pub(super) struct Jest {
    section: Section,
    /// The current file, then the `describe` blocks that are open in it.
    groups: Vec<String>,
    file_has_tree: bool,
    tests: Vec<Test>,
    /// The failures that are known only from their messages. One test may have several messages.
    failures: BTreeSet<String>,
    /// The test files that failed to load.
    unloaded: BTreeSet<String>,
    stopped_early: bool,
}

#[derive(Default, PartialEq)]
enum Section {
    #[default]
    Outside,
    /// From a file's heading to the first blank line. Tests cannot print here.
    Tree,
    Messages,
    /// A long run repeats its failures at the end.
    Recap,
}

impl Runner for Jest {
    fn line(&mut self, line: &str) -> Option<Suite> {
        if let Some(list) = line.strip_prefix("Test Suites: ") {
            let total = list.rsplit_once(" of ").map_or(0, |(_, total)| sum_labelled(total, &["total"]));
            self.stopped_early = sum_labelled(list, &["failed", "passed", "skipped"]) < total;
            self.section = Section::Recap;
        } else if self.section == Section::Recap
            && let Some(list) = line.strip_prefix("Tests: ")
        {
            return Some(take(self).summary(list));
        } else if line.starts_with("No tests found, exiting with code") {
            return Some(Suite::named(Vec::new()));
        } else if line == "Summary of all failing tests" {
            self.section = Section::Recap;
        } else if self.section != Section::Recap
            && let Some(file) = heading(line)
        {
            self.section = Section::Tree;
            self.groups = vec![file];
            self.file_has_tree = false;
        } else if matches!(self.section, Section::Tree | Section::Messages) {
            if let Some(title) = line.strip_prefix("  ● ") {
                self.section = Section::Messages;
                self.message(title);
            } else if line.is_empty() {
                self.section = Section::Messages;
            } else if self.section == Section::Tree {
                self.tree(line);
            }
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

impl Jest {
    fn tree(&mut self, line: &str) {
        let (indent @ 2.., text) = indented(line) else { return };
        self.groups.truncate((indent / 2).min(MAX_DEPTH));
        let (mark, name) = text.split_once(' ').unwrap_or((text, ""));
        let (name, status) = match mark {
            "✓" | "√" => (without_duration(name), TestStatus::Passed),
            "✕" | "×" => (without_duration(name), TestStatus::Failed),
            "○" => (name.strip_prefix("skipped ").unwrap_or(name), TestStatus::Skipped),
            "✎" => (name.strip_prefix("todo ").unwrap_or(name), TestStatus::Skipped),
            _ => {
                self.groups.push(text.to_owned());
                return;
            }
        };
        self.file_has_tree = true;
        self.tests.push((path(&self.groups, name), status));
    }

    fn message(&mut self, title: &str) {
        let file = self.groups.first().map_or("", String::as_str);
        if title == "Test suite failed to run" {
            self.unloaded.insert(file.to_owned());
        } else if !self.file_has_tree && title != "Console" {
            self.failures.insert(key(file, &title.replace(" › ", " > ")));
        }
    }

    fn summary(mut self, list: &str) -> Suite {
        let counts = Counts {
            passed: sum_labelled(list, &["passed"]),
            failed: sum_labelled(list, &["failed"]),
            skipped: sum_labelled(list, &["skipped", "todo"]),
        };
        // Warnings have the same bullet as failures, so the messages count only if the summary has a failure.
        if counts.failed > 0 {
            self.tests.extend(self.failures.into_iter().map(|key| (key, TestStatus::Failed)));
        }
        let build_failed = !self.unloaded.is_empty();
        let stopped_early = self.stopped_early;
        let mut suite = Suite { build_failed, stopped_early, ..Suite::counted(self.tests, counts) };
        for file in self.unloaded {
            suite.add_failure(file);
        }
        suite
    }
}

/// Returns the file in `PASS project ./a.test.js (5.1 s, 30 MB heap size)`, with its project if it has one.
fn heading(line: &str) -> Option<String> {
    let line = line.strip_prefix(' ').unwrap_or(line);
    let rest = line.strip_prefix("PASS ").or_else(|| line.strip_prefix("FAIL "))?;
    let file = rest.strip_suffix(')').and_then(|rest| rest.rsplit_once(" (")).map_or(rest, |(file, _)| file);
    let words = file.split_whitespace().map(|word| word.trim_start_matches("./"));
    if is_script(file) { Some(words.collect::<Vec<_>>().join(" ")) } else { None }
}
