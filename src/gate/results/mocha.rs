//! Parses the output of Mocha: the spec reporter's tree, and the closing counts and failures that most
//! reporters share.
//!
//! Only indentation marks a suite's title, and tests print into the same stream. So a line is taken for a
//! title only where a title can stand.

use std::mem::take;

use super::scan::{MAX_DEPTH, indented, number, path, split_duration, without_duration};
use super::suite::{Runner, State, Suite, Test};
use super::{Counts, TestStatus};

#[derive(Default)]
pub(super) struct Mocha {
    groups: Vec<String>,
    /// An outermost suite is open. A blank line comes before the next outermost suite.
    is_in_suite: bool,
    /// The lines belong to an object that a test is logging.
    is_in_logged_object: bool,
    tests: Vec<Test>,
    failed: usize,
    epilogue: Option<Epilogue>,
}

/// The counts and the list of failures at the end of a run.
#[derive(Default)]
struct Epilogue {
    counts: Counts,
    failures: Vec<String>,
    /// The lines of the failure's title that have been read so far. Each names a suite that the test is in.
    title: Option<Vec<String>>,
}

impl Runner for Mocha {
    fn line(&mut self, line: &str) -> Option<Suite> {
        let (indent, text) = indented(line);
        if let Some(epilogue) = &mut self.epilogue {
            epilogue.line(indent, text);
            let is_over = text.is_empty() && epilogue.failures.len() >= epilogue.counts.failed;
            return if is_over { self.end() } else { None };
        }
        if indent == 2
            && let Some((passed, rest)) = number(text)
            && split_duration(rest).is_some_and(|(word, _)| word == " passing")
        {
            self.epilogue =
                Some(Epilogue { counts: Counts { passed, ..Counts::default() }, ..Epilogue::default() });
        } else if text.is_empty() {
            self.is_in_suite = false;
        } else if indent < 2 && text.starts_with("Exception during run: ") {
            return Some(Suite::unbuilt());
        } else if indent == 0 {
            self.is_in_logged_object = text.ends_with(['{', '[']);
        } else if indent % 2 == 0 {
            self.tree((indent / 2 - 1).min(MAX_DEPTH), text);
        }
        None
    }

    fn state(&self) -> State {
        match self.epilogue {
            Some(_) => State::Open,
            None if self.tests.is_empty() => State::Idle,
            None => State::Unsure,
        }
    }

    fn end(&mut self) -> Option<Suite> {
        let Self { mut tests, epilogue, .. } = take(self);
        let Epilogue { counts, failures, .. } = epilogue?;
        // A test's own output often starts with a dash or a number, so the epilogue decides about skipped and
        // failed tests.
        tests.retain(|(_, status)| match status {
            TestStatus::Passed => true,
            TestStatus::Skipped => counts.skipped > 0,
            TestStatus::Failed => failures.len() < counts.failed,
        });
        if failures.len() >= counts.failed {
            tests.extend(failures.into_iter().map(|key| (key, TestStatus::Failed)));
        }
        let is_hook = |(key, status): &Test| *status == TestStatus::Failed && key.ends_with("\" hook");
        // A failed hook outside every suite stops the whole run, and not only one group.
        let stopped_at_hook = tests.iter().filter(|test| is_hook(test)).all(|(key, _)| key.contains(" > "));
        Some(Suite {
            stopped_early: tests.iter().any(is_hook),
            stopped_at_hook,
            ..Suite::counted(tests, counts)
        })
    }
}

impl Mocha {
    fn tree(&mut self, depth: usize, text: &str) {
        let (name, status) = match (text.split_once(' '), number(text)) {
            (Some(("✔" | "✓" | "√", name)), _) => (without_duration(name), TestStatus::Passed),
            (Some(("-", name)), _) => (name, TestStatus::Skipped),
            (Some((_, name)), Some((n, rest))) if n == self.failed + 1 && rest.starts_with(") ") => {
                self.failed = n;
                (without_hook_target(name), TestStatus::Failed)
            }
            _ => return self.title(depth, text),
        };
        self.is_in_suite = depth > 0;
        self.is_in_logged_object = false;
        self.tests.push((path(&self.groups[..depth.min(self.groups.len())], name), status));
    }

    fn title(&mut self, depth: usize, text: &str) {
        let is_stack_frame = text.starts_with("at ") && text.contains(':');
        let is_misplaced = depth > self.groups.len() || depth == 0 && self.is_in_suite;
        if !self.is_in_logged_object && !is_stack_frame && !is_misplaced {
            self.groups.truncate(depth);
            self.groups.push(text.to_owned());
            self.is_in_suite = true;
        }
    }
}

impl Epilogue {
    fn line(&mut self, indent: usize, mut text: &str) {
        let leading_number = if indent == 2 { number(text) } else { None };
        match leading_number {
            Some((n, " pending")) => self.counts.skipped = n,
            Some((n, " failing")) => self.counts.failed = n,
            Some((n, rest)) if n == self.failures.len() + 1 && rest.starts_with(") ") => {
                self.title = Some(Vec::new());
                text = &rest[") ".len()..];
            }
            _ => {}
        }
        let Some(groups) = &mut self.title else { return };
        if let Some(name) = text.strip_suffix(':') {
            self.failures.push(path(groups, without_hook_target(name)));
            self.title = None;
        } else if groups.len() < MAX_DEPTH {
            groups.push(text.to_owned());
        }
    }
}

/// Cuts `"before all" hook for "first test"` after `hook`. Otherwise the key would change with the first test.
fn without_hook_target(name: &str) -> &str {
    let is_hook = name.starts_with("\"before ") || name.starts_with("\"after ");
    match name.find("\" hook") {
        Some(end) if is_hook => &name[..end + "\" hook".len()],
        _ => name,
    }
}
