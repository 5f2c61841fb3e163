//! Parses the spec reporter of `node --test`. The tree of subtests here also serves the parser of TAP.

use std::mem::take;

use super::scan::{MAX_DEPTH, indented, is_script, key, number, portable_path, split_duration};
use super::suite::{Runner, State, Suite, Test};
use super::{Counts, TestStatus};

#[derive(Default)]
pub(super) struct Spec {
    tree: Tree,
    /// How many results were seen, of tests and of suites, to compare with the summary.
    verdicts: usize,
    /// A result had a time with a fraction, which is how Node differs from Mocha.
    is_certain: bool,
    /// The previous line was a location, so the next line repeats a failure that was counted already.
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
        let with_reason = text.rfind("ms) # ").and_then(|at| split_duration(&text[..at + "ms)".len()]));
        let status = if with_reason.is_some() { TestStatus::Skipped } else { status };
        let (name, time) = with_reason.or_else(|| split_duration(text))?;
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
        if run.is_certain { Suite::cut_short(run.tree.into_node_suite().tests) } else { None }
    }
}

impl Spec {
    fn summary(&mut self, text: &str) -> Option<Suite> {
        let (label, value) = text.split_once(' ')?;
        let (n, _) = number(value)?;
        let sum = match label {
            "tests" | "suites" => &mut self.announced,
            "pass" => &mut self.counts.passed,
            "fail" | "cancelled" => &mut self.counts.failed,
            "skipped" | "todo" => &mut self.counts.skipped,
            "duration_ms" => {
                let run = take(self);
                let suite = run.tree.into_node_suite();
                let counts = if run.verdicts == run.announced { suite.counts } else { Some(run.counts) };
                return Some(Suite { counts, ..suite });
            }
            _ => return None,
        };
        *sum = sum.saturating_add(n);
        None
    }
}

/// Builds the keys of tests from results in which children come before their parent.
///
/// The spec reporter prints a suite just as it prints a test with subtests. So a parent counts as a test only
/// if it fails while none of its children does.
#[derive(Default)]
pub(super) struct Tree {
    /// Each test, with the depth of the outermost group that its key has so far.
    tests: Vec<(usize, Test)>,
}

impl Tree {
    /// Records a result at `depth`, and returns whether it is that of a test without children.
    pub fn verdict(&mut self, depth: usize, name: &str, status: TestStatus) -> bool {
        let depth = depth.min(MAX_DEPTH);
        let mut is_leaf = true;
        let mut has_failed_child = false;
        for (child_depth, (child, status)) in
            self.tests.iter_mut().rev().take_while(|(child_depth, _)| *child_depth > depth)
        {
            *child_depth = depth;
            *child = key(name, child);
            is_leaf = false;
            has_failed_child |= *status == TestStatus::Failed;
        }
        if is_leaf || status == TestStatus::Failed && !has_failed_child {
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

    /// Returns the tree as a suite of Node's. Node reports a file as a test if the file has no tests or fails
    /// outside them. Such an entry is kept only if it failed.
    pub fn into_node_suite(self) -> Suite {
        let (files, tests): (Vec<Test>, Vec<Test>) =
            self.tests().into_iter().partition(|(name, _)| is_file(name));
        let mut suite = Suite::named(tests);
        for (file, _) in files.iter().filter(|(_, status)| *status == TestStatus::Failed) {
            suite.build_failed = true;
            suite.add_failure(portable_path(file).to_owned());
        }
        suite
    }
}

/// Whether a name in Node's output is that of a test file rather than a test.
pub(super) fn is_file(name: &str) -> bool {
    let is_relative = || !name.contains(' ') && (name.contains("test") || name.contains("spec"));
    is_script(name) && !name.contains(" > ") && (name.starts_with('/') || is_relative())
}
