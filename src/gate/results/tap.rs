//! Parses the Test Anything Protocol with indented subtests, as `node --test`, tape and Perl print it.

use std::mem::take;

use super::TestStatus;
use super::node::Tree;
use super::scan::{indented, key, number};
use super::suite::{Runner, State, Suite};

#[derive(Default)]
pub(super) struct Tap {
    has_header: bool,
    /// The number of tests that a line `1..N` has announced.
    plan: Option<usize>,
    /// Test points outside subtests, which is what the plan counts.
    points: usize,
    tree: Tree,
    has_started: bool,
    /// The latest comment, which is how tape names the test that its assertions belong to.
    comment: String,
    previous: Previous,
    last_was_leaf: bool,
    is_node: bool,
}

/// What the previous line was.
#[derive(Clone, Copy, Default, PartialEq)]
enum Previous {
    #[default]
    Other,
    Point,
    /// Inside the YAML block that opened at this indentation.
    Yaml(usize),
}

impl Runner for Tap {
    fn line(&mut self, line: &str) -> Option<Suite> {
        let (indent, text) = indented(line);
        match take(&mut self.previous) {
            Previous::Point if text == "---" => self.previous = Previous::Yaml(indent),
            Previous::Yaml(opened) if indent == opened && text == "..." => {}
            Previous::Yaml(opened) if indent >= opened || text.is_empty() => {
                self.previous = Previous::Yaml(opened);
                self.is_node |= indent == opened && text.starts_with("duration_ms: ");
                if indent == opened && text == "type: 'suite'" && take(&mut self.last_was_leaf) {
                    self.tree.drop_empty_suite();
                }
            }
            _ => return self.statement(indent, text),
        }
        None
    }

    fn state(&self) -> State {
        if self.has_header {
            State::Open
        } else if self.has_started || self.plan.is_some() {
            State::Unsure
        } else {
            State::Idle
        }
    }

    fn end(&mut self) -> Option<Suite> {
        // Shell scripts often print test points and no plan, so a missing end means a crash only after a
        // header or a plan.
        let stopped_early = self.has_header || self.plan.is_some();
        let run = take(self);
        if run.points == 0 {
            return None;
        }
        Some(Suite { stopped_early, is_cut_short: true, ..run.suite() })
    }
}

impl Tap {
    fn statement(&mut self, indent: usize, text: &str) -> Option<Suite> {
        if let Some((status, rest)) = point(text) {
            self.point(indent, status, rest)?;
            let is_last = self.plan == Some(self.points);
            return if is_last { Some(take(self).suite()) } else { None };
        }
        if text.starts_with("Bail out!") {
            return Some(Suite { stopped_early: true, ..take(self).suite() });
        }
        if indent > 0 {
            return None;
        }
        if text.starts_with("TAP version ") {
            let unfinished = self.end();
            self.has_header = true;
            return unfinished;
        }
        if let Some((plan, rest)) = text.strip_prefix("1..").and_then(number)
            && (rest.is_empty() || rest.starts_with(" #"))
        {
            if self.plan.is_some() {
                let unfinished = self.end();
                self.plan = Some(plan);
                return unfinished;
            }
            if self.points > 0 || plan == 0 {
                return Some(Suite { stopped_early: self.points < plan, ..take(self).suite() });
            }
            self.plan = Some(plan);
        } else if self.has_header
            && let Some(comment) = text.strip_prefix("# ")
        {
            comment.clone_into(&mut self.comment);
        }
        None
    }

    /// Records a test point. Returns `None` if the line only looks like one.
    fn point(&mut self, indent: usize, status: TestStatus, rest: &str) -> Option<()> {
        let numbered = number(rest).filter(|(_, rest)| rest.is_empty() || rest.starts_with(' '));
        let is_expected = self.has_header || self.plan.is_some();
        // "ok" is a common word. So without a header or a plan, the point needs the next number or a dash.
        let is_in_turn = numbered.map_or(rest.starts_with("- "), |(n, _)| indent > 0 || n == self.points + 1);
        if !is_expected && !is_in_turn || !indent.is_multiple_of(4) {
            return None;
        }
        let (description, is_skipped) = directive(numbered.map_or(rest, |(_, rest)| rest));
        let name = match description.strip_prefix("- ") {
            Some(name) => name.to_owned(),
            None if description.is_empty() || description == "-" => "(unnamed)".to_owned(),
            None => key(&self.comment, description),
        };
        let status = if is_skipped { TestStatus::Skipped } else { status };
        self.last_was_leaf =
            self.tree.verdict(indent / 4, &name.replace("\\#", "#").replace("\\\\", "\\"), status);
        self.points += usize::from(indent == 0);
        self.has_started = true;
        self.previous = Previous::Point;
        Some(())
    }

    fn suite(self) -> Suite {
        if self.is_node { self.tree.into_node_suite() } else { Suite::named(self.tree.tests()) }
    }
}

/// Returns the status and the rest of a line that starts with `ok` or `not ok`.
fn point(text: &str) -> Option<(TestStatus, &str)> {
    let (status, rest) = match text.strip_prefix("not ok") {
        Some(rest) => (TestStatus::Failed, rest),
        None => (TestStatus::Passed, text.strip_prefix("ok")?),
    };
    Some((status, if rest.is_empty() { rest } else { rest.strip_prefix(' ')? }))
}

/// Returns a description without its directive, and whether the directive skips the test or expects it to
/// fail.
fn directive(text: &str) -> (&str, bool) {
    for (at, _) in text.match_indices('#').filter(|(at, _)| !text[..*at].ends_with('\\')) {
        let word = text[at + 1..].trim_start().get(..4).unwrap_or_default();
        let skips = word.eq_ignore_ascii_case("skip") || word.eq_ignore_ascii_case("todo");
        if skips || text[at..].starts_with("# time=") {
            return (text[..at].trim(), skips);
        }
    }
    (text.trim(), false)
}
