//! `node --test` with its spec reporter, and the tree of subtests that TAP shares with it.

use std::mem::take;

use super::scan::{MAX_DEPTH, indented, is_script, key, number, portable, timed};
use super::suite::{Runner, State, Suite, Test};
use super::{Counts, TestStatus};

#[derive(Default)]
pub(super) struct Spec {
    tree: Tree,
    /// Verdicts on tests and suites alike, to compare with the summary.
    verdicts: usize,
    is_certain: bool,
    /// The previous line was a location, so this one repeats a failure.
    is_recap: bool,
    announced: usize,
    counts: Counts,
}

impl Runner for Spec {
    fn line(&mut self, line: &str) -> Option<Suite> {
        if std::mem::replace(&mut self.is_recap, line.starts_with("test at ")) {
            return None;
        }
        let (indent, text) = indented(line);
        if text.as_bytes().first().is_none_or(u8::is_ascii) {
            return None;
        }
        let (mark, text) = text.split_once(' ')?;
        let status = match mark {
            "ℹ" if indent == 0 => return self.summary(text),
            // Older versions close a suite with the mark that opened it.
            "✔" | "▶" => TestStatus::Passed,
            "✖" => TestStatus::Failed,
            "﹣" | "⚠" => TestStatus::Skipped,
            _ => return None,
        };
        // A reason may stand in place of the directive that marks a test as skipped or to do.
        let noted = || text.rfind("ms) # ").and_then(|at| timed(&text[..at + "ms)".len()]));
        let ((name, time), status) = match (noted(), timed(text)) {
            (Some(parts), _) => (parts, TestStatus::Skipped),
            (_, parts) => (parts?, status),
        };
        self.is_certain |= time.contains('.') && time.ends_with("ms");
        self.verdicts += 1;
        self.tree.verdict(indent / 2, name, status);
        None
    }

    fn state(&self) -> State {
        match self.verdicts {
            0 => State::Idle,
            _ if self.is_certain => State::Open,
            _ => State::Unsure,
        }
    }

    fn end(&mut self) -> Option<Suite> {
        let run = take(self);
        Suite::cut_short(run.tree.of_node().tests).filter(|_| run.is_certain)
    }
}

impl Spec {
    fn summary(&mut self, text: &str) -> Option<Suite> {
        let (label, figure) = text.split_once(' ')?;
        let (n, _) = number(figure)?;
        let sum = match label {
            "tests" | "suites" => &mut self.announced,
            "pass" => &mut self.counts.passed,
            "fail" | "cancelled" => &mut self.counts.failed,
            "skipped" | "todo" => &mut self.counts.skipped,
            "duration_ms" => {
                let run = take(self);
                let suite = run.tree.of_node();
                let counts = if run.verdicts == run.announced { suite.counts } else { Some(run.counts) };
                return Some(Suite { counts, ..suite });
            }
            _ => return None,
        };
        *sum = sum.saturating_add(n);
        None
    }
}

/// Tests from verdicts that come children first.
///
/// The spec reporter prints a suite just as it prints a test with subtests, so neither is a test here,
/// unless it fails while none of its children does.
#[derive(Default)]
pub(super) struct Tree {
    /// Each with the depth of the outermost group in its key so far.
    tests: Vec<(usize, Test)>,
}

impl Tree {
    /// Returns whether the verdict was on a test with no children.
    pub fn verdict(&mut self, depth: usize, name: &str, status: TestStatus) -> bool {
        let depth = depth.min(MAX_DEPTH);
        let (mut is_leaf, mut is_explained) = (true, false);
        for (below, (child, status)) in self.tests.iter_mut().rev().take_while(|(below, _)| *below > depth) {
            (*below, *child) = (depth, key(name, child));
            is_leaf = false;
            is_explained |= *status == TestStatus::Failed;
        }
        if is_leaf || status == TestStatus::Failed && !is_explained {
            self.tests.push((depth, (name.to_owned(), status)));
        }
        is_leaf
    }

    /// Takes back the latest test if it passed, now that it turns out to be an empty suite.
    pub fn drop_empty_suite(&mut self) {
        self.tests.pop_if(|(_, (_, status))| *status == TestStatus::Passed);
    }

    pub fn tests(self) -> Vec<Test> {
        self.tests.into_iter().map(|(_, test)| test).collect()
    }

    /// Node reports a file as a test when it has none, or fails outside them.
    pub fn of_node(self) -> Suite {
        let (files, tests): (Vec<Test>, Vec<Test>) =
            self.tests().into_iter().partition(|(name, _)| is_file(name));
        let mut suite = Suite::named(tests);
        for (file, _) in files.iter().filter(|(_, status)| *status == TestStatus::Failed) {
            suite.build_failed = true;
            suite.add_failure(portable(file).to_owned());
        }
        suite
    }
}

pub(super) fn is_file(name: &str) -> bool {
    let is_relative = || !name.contains(' ') && (name.contains("test") || name.contains("spec"));
    is_script(name) && !name.contains(" > ") && (name.starts_with('/') || is_relative())
}
