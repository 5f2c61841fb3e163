//! Gives each line of output to the parser of every runner, and adds up the suites that the parsers report.
//!
//! A line is assigned to a runner only when a suite ends. A suite's first line proves nothing, because a test
//! may print a similar line, or the runner may crash after it.

use super::suite::{Runner, State, Suite, Sum, Totals};
use super::{
    Counts, Results, RunnerFamily, cargo, count_lines, go, gradle, jest, maven, mocha, nextest, node, pytest,
    tap, unittest, vitest,
};
use crate::model::text;

/// Reads a test command's merged stdout and stderr.
pub struct Reader {
    parsers: Vec<Parser>,
    sum: Sum,
    /// How many lines have been read.
    line_number: u64,
    /// The sum of lines such as "12 passed", which is used if no runner is recognised.
    generic_counts: Option<Counts>,
}

/// The parser of one runner's format.
struct Parser {
    family: RunnerFamily,
    runner: Box<dyn Runner>,
    /// Makes a parser that has read nothing yet.
    new_runner: fn() -> Box<dyn Runner>,
    /// Where the suite that the parser is reading began.
    start: Option<SuiteStart>,
}

#[derive(Clone, Copy)]
struct SuiteStart {
    line_number: u64,
    /// The sum of all suites before that line.
    totals: Totals,
}

impl Parser {
    fn of<R: Runner + Default + 'static>(family: RunnerFamily) -> Self {
        let new_runner = || Box::new(R::default()) as Box<dyn Runner>;
        Self { family, runner: new_runner(), new_runner, start: None }
    }

    fn reset(&mut self) {
        self.runner = (self.new_runner)();
        self.start = None;
    }
}

impl Default for Reader {
    fn default() -> Self {
        let parsers = vec![
            Parser::of::<cargo::Cargo>(RunnerFamily::Cargo),
            Parser::of::<nextest::Nextest>(RunnerFamily::Cargo),
            Parser::of::<pytest::Pytest>(RunnerFamily::Pytest),
            Parser::of::<unittest::Unittest>(RunnerFamily::Unittest),
            Parser::of::<jest::Jest>(RunnerFamily::Jest),
            Parser::of::<vitest::Vitest>(RunnerFamily::Vitest),
            Parser::of::<mocha::Mocha>(RunnerFamily::Mocha),
            Parser::of::<node::Spec>(RunnerFamily::Tap),
            Parser::of::<tap::Tap>(RunnerFamily::Tap),
            Parser::of::<go::Text>(RunnerFamily::Go),
            Parser::of::<go::Json>(RunnerFamily::Go),
            Parser::of::<maven::Maven>(RunnerFamily::Maven),
            Parser::of::<gradle::Gradle>(RunnerFamily::Gradle),
        ];
        Self { parsers, sum: Sum::default(), line_number: 0, generic_counts: None }
    }
}

impl Reader {
    pub fn line(&mut self, line: &str) {
        let has_control_codes = line.bytes().any(|byte| byte.is_ascii_control() && byte != b'\t');
        let line = if has_control_codes { text::plain(line) } else { line.into() };
        let line = line.trim_end();
        self.line_number += 1;
        for at in 0..self.parsers.len() {
            if let Some(suite) = self.parsers[at].runner.line(line) {
                self.add_suite(at, suite);
            }
            let parser = &mut self.parsers[at];
            if parser.runner.state() == State::Idle {
                parser.start = None;
            } else if parser.start.is_none() {
                parser.start = Some(SuiteStart { line_number: self.line_number, totals: self.sum.totals() });
            }
        }
        if let Some(counts) = count_lines::read(line) {
            self.generic_counts = Some(self.generic_counts.unwrap_or_default().plus(counts));
        }
    }

    pub fn finish(mut self) -> Results {
        for parser in &mut self.parsers {
            if let Some(suite) = parser.runner.end() {
                self.sum.add_from_runner(parser.family, suite);
            }
        }
        let mut results = self.sum.finish();
        // If a known runner named tests, a line of counts is most likely its own summary or a test's output,
        // and is ignored.
        if results.tests.is_empty() {
            results.counts = results.counts.or(self.generic_counts);
        }
        results
    }

    /// Adds the suite that the parser at index `at` has reported.
    ///
    /// What other parsers saw between the suite's start and its end was printed by its tests, and is taken back.
    fn add_suite(&mut self, at: usize, suite: Suite) {
        let start = self.parsers[at].start.take();
        // A suite that was cut short has no known end, so later output cannot be said to lie inside it.
        let start = if suite.is_cut_short { None } else { start };
        if let Some(start) = start {
            self.sum.rewind(start.totals);
        }
        for (index, parser) in self.parsers.iter_mut().enumerate() {
            let began_inside =
                parser.start.zip(start).is_some_and(|(own, outer)| own.line_number >= outer.line_number);
            if index != at && (began_inside || parser.runner.state() == State::Unsure) {
                parser.reset();
            }
        }
        self.sum.add_from_runner(self.parsers[at].family, suite);
    }
}
