//! Parses the output of pytest. Names come from its verbose progress, with or without xdist, and from its
//! short summary.

use std::collections::BTreeMap;
use std::mem::take;

use super::scan::{is_duration, number, sum_labelled};
use super::suite::{Runner, State, Suite, Test, count_statuses, record_worst};
use super::{Counts, TestStatus};

#[derive(Default)]
pub(super) struct Pytest {
    section: Section,
    /// The width of the opening banner, or 0 with `-q`, which prints none. A narrower banner is a test's
    /// output.
    width: usize,
    /// How many other pytest sessions are open inside the output of this session's tests.
    nested: usize,
    /// The width of the latest nested session's opening banner.
    nested_width: usize,
    tests: BTreeMap<String, TestStatus>,
    /// The test whose name was printed last without a verdict.
    running: Option<String>,
    /// How many `PASSED` results were seen, to compare with the summary. A test may pass and then fail its
    /// teardown.
    passes: usize,
    is_verbose: bool,
    shows_failures: bool,
    build_failed: bool,
    stopped_early: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Section {
    #[default]
    Outside,
    Progress,
    /// Tracebacks, warnings and captured output.
    Report,
    ShortSummary,
}

impl Runner for Pytest {
    fn line(&mut self, line: &str) -> Option<Suite> {
        if let Some(title) = banner(line, '=') {
            return self.banner(title, line.len());
        }
        if self.nested > 0 {
            return None;
        }
        if self.width == 0
            && let Some(suite) = self.summary(line)
        {
            return Some(suite);
        }
        if self.section == Section::Outside {
            let is_unbuilt = line.starts_with("ImportError while loading conftest");
            return if is_unbuilt { Some(Suite::unbuilt()) } else { None };
        }
        if banner(line, '!').is_some() {
            self.stopped_early = true;
        } else if self.section == Section::Progress {
            self.progress(without_progress(line));
        } else if self.section == Section::ShortSummary {
            self.short_summary(line);
        } else if let Some(file) = banner(line, '_').and_then(|title| title.strip_prefix("ERROR collecting "))
        {
            self.not_collected(file);
        }
        None
    }

    fn state(&self) -> State {
        State::open_if(self.section != Section::Outside)
    }

    fn end(&mut self) -> Option<Suite> {
        let mut run = take(self);
        run.tests.extend(run.running.map(|id| (id, TestStatus::Failed)));
        let suite = Suite::cut_short(run.tests.into_iter().collect())?;
        let counts = if run.is_verbose { suite.counts } else { None };
        // `-qq` prints neither a banner nor a summary, so a missing summary means a crash only after a
        // banner.
        let stopped_early = run.stopped_early || run.width > 0;
        Some(Suite { counts, stopped_early, build_failed: run.build_failed, ..suite })
    }
}

impl Pytest {
    fn banner(&mut self, title: &str, width: usize) -> Option<Suite> {
        match title {
            "test session starts" if self.section == Section::Outside => {
                self.section = Section::Progress;
                self.width = width;
            }
            "test session starts" => {
                self.nested += 1;
                self.nested_width = width;
            }
            _ if self.nested > 0 => {
                let ends_nested_session = width >= self.nested_width && counts(title).is_some();
                if ends_nested_session {
                    self.nested -= 1;
                }
            }
            _ if width < self.width => {}
            "FAILURES" | "ERRORS" => {
                self.section = Section::Report;
                self.shows_failures = true;
            }
            "PASSES" | "XFAILURES" | "XPASSES" | "warnings summary" => self.section = Section::Report,
            "short test summary info" => self.section = Section::ShortSummary,
            _ => return self.summary(title),
        }
        None
    }

    fn progress(&mut self, line: &str) {
        if let Some(rest) = line.strip_prefix("[gw") {
            // xdist prints `[gw0] [ 50%] PASSED id`.
            let rest = rest.split_once("] ").map_or("", |(_, rest)| rest);
            let rest =
                rest.strip_prefix('[').and_then(|rest| rest.split_once("] ")).map_or(rest, |cut| cut.1);
            if let Some((id, _)) = reported_id(rest) {
                self.verdict(id, rest);
            }
        } else if let Some((id, rest)) = split_id(line) {
            // `-vv` names the file that an inherited test comes from.
            let inherited = rest.strip_prefix("<- ").map(|rest| rest.split_once(' ').map_or("", |cut| cut.1));
            self.after_name(id.to_owned(), inherited.unwrap_or(rest));
        } else if let Some(id) = self.running.take() {
            self.after_name(id, line);
        }
    }

    /// Reads the text after a test's name. With `-s` or live logs, the test's output comes before its result.
    fn after_name(&mut self, id: String, text: &str) {
        let (word, reason) = text.split_once(" (").unwrap_or((text, ")"));
        let is_result = status(word).is_some()
            && (word.starts_with("SUB") || (!word.contains(' ') && reason.ends_with(')')));
        if is_result {
            self.verdict(&id, text);
        } else if let Some(word) = ["PASSED", "FAILED", "XFAIL"].into_iter().find(|word| text.ends_with(word))
        {
            // The test's output had no line end, so the result follows it directly.
            self.verdict(&id, word);
        } else {
            self.running = Some(id);
        }
    }

    fn verdict(&mut self, id: &str, text: &str) {
        self.running = None;
        self.is_verbose = true;
        self.record(id, text);
    }

    fn record(&mut self, id: &str, text: &str) {
        if let Some(status) = status(text) {
            self.passes += usize::from(status == TestStatus::Passed);
            record_worst(&mut self.tests, id, status);
        }
    }

    fn short_summary(&mut self, line: &str) {
        let Some(status) = status(line) else { return };
        let subject = line.split(" - ").next().unwrap_or(line);
        if let Some(file) = subject.strip_prefix("ERROR ").filter(|file| !file.contains([' ', ':'])) {
            self.not_collected(file);
        } else if let Some((id, _)) = reported_id(line) {
            // Verbose progress has named every test already, so the summary only adds a failure whose result
            // line was garbled.
            if !self.is_verbose || status == TestStatus::Failed {
                self.record(id, line);
            }
        }
    }

    fn not_collected(&mut self, file: &str) {
        self.build_failed = true;
        record_worst(&mut self.tests, file, TestStatus::Failed);
    }

    fn summary(&mut self, text: &str) -> Option<Suite> {
        let counts = counts(text).filter(|counts| counts.failed > 0 || !self.shows_failures)?;
        let run = take(self);
        let tests: Vec<Test> = run.tests.into_iter().collect();
        let named = count_statuses(&tests);
        // pytest's own counts include phases, subtests and skipped files. If all tests are named, each is
        // counted once instead.
        let is_named = run.is_verbose
            && (named.passed..=run.passes).contains(&counts.passed)
            && (named.failed > 0) == (counts.failed > 0);
        let suite = Suite::counted(tests, if is_named { named } else { counts });
        Some(Suite { build_failed: run.build_failed, stopped_early: run.stopped_early, ..suite })
    }
}

/// Returns the title in a line such as `=== title ===`, where `fill` is the `=`.
fn banner(line: &str, fill: char) -> Option<&str> {
    line.strip_prefix(fill)?.strip_suffix(fill)?.trim_matches(fill).strip_prefix(' ')?.strip_suffix(' ')
}

/// Reads a summary such as `2 failed, 7 passed in 0.08s`. The time may also be `75.1s (0:01:15)`.
fn counts(text: &str) -> Option<Counts> {
    let is_empty = text.starts_with("no tests ran in ");
    if !is_empty && number(text).is_none() {
        return None;
    }
    let (list, _) =
        text.rsplit_once(" in ").filter(|(_, time)| time.split(" (").next().is_some_and(is_duration))?;
    let counts = Counts {
        passed: sum_labelled(list, &["passed"]),
        failed: sum_labelled(list, &["failed", "error", "errors"]),
        skipped: sum_labelled(list, &["skipped", "xfailed", "xpassed"]),
    };
    let is_summary =
        is_empty || counts.total() > 0 || sum_labelled(list, &["deselected", "warning", "warnings"]) > 0;
    if is_summary { Some(counts) } else { None }
}

/// Returns the status for the first word of `text`. A rerun, or a subtest that did not fail, has no status.
fn status(text: &str) -> Option<TestStatus> {
    match text.split([' ', '[', '(']).next()? {
        "PASSED" => Some(TestStatus::Passed),
        "FAILED" | "ERROR" | "SUBFAILED" | "SUBFAIL" => Some(TestStatus::Failed),
        "SKIPPED" | "XFAIL" | "XPASS" => Some(TestStatus::Skipped),
        _ => None,
    }
}

/// Returns the line without a closing `[ 50%]` or `[3/6]`.
fn without_progress(line: &str) -> &str {
    let is_progress = |inner: &str| inner.bytes().all(|byte| b"0123456789 %/".contains(&byte));
    let cut = line.strip_suffix(']').and_then(|line| line.rsplit_once(" ["));
    cut.filter(|(_, inner)| is_progress(inner)).map_or(line, |(rest, _)| rest.trim_end())
}

/// Returns the id in `RESULT id - message`, and the rest. A subtest's description may come before the id.
fn reported_id(line: &str) -> Option<(&str, &str)> {
    let head = &line[..line.find("::")?];
    let space = if line.starts_with("SUB") { head.rfind(' ') } else { head.find(' ') };
    split_id(&line[space? + 1..])
}

/// Returns the test id at the start of `text`, and the rest. The id's parameters may hold spaces, brackets
/// and words such as `PASSED`.
fn split_id(text: &str) -> Option<(&str, &str)> {
    let (file, name) = text.split_once("::")?;
    if !(file.ends_with(".py") || file.contains('.') && !file.contains(' ')) || file.contains(": ") {
        return None;
    }
    let mut end = name.find([' ', '[']).unwrap_or(name.len());
    if name[end..].starts_with('[') {
        let is_last = |at: &usize| {
            let rest = &name[at + 1..];
            rest.starts_with("- ") || rest.starts_with("<- ") || status(rest).is_some()
        };
        let mut closers = name.match_indices("] ").map(|(at, _)| at + 1);
        let whole = if name.ends_with(']') { Some(name.len()) } else { None };
        end = closers.clone().find(is_last).or(whole).or_else(|| closers.next()).unwrap_or(name.len());
    }
    let (id, rest) = text.split_at(file.len() + "::".len() + end);
    Some((id, rest.trim_start()))
}
