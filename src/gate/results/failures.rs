//! Picks the reports of failures out of a command's output, for the prompt of the next attempt.
//!
//! The output is cut into blocks. A runner's report of a failed test is one block, and so are the lines around any
//! other mention of a failure. Lines about passing tests, repeats and all else are left out. The output may be huge,
//! so it is read line by line, in bounded memory.

use std::collections::{HashMap, HashSet, VecDeque};

use super::failure_lines::{self, LineKind};
use crate::gate::ratchet::TestRun;
use crate::model::text::{self, pattern};
use crate::process::secrets;

/// This much output is only stored. Most commands pass, and nobody then asks for their failures.
const UNREAD_BYTES: usize = 256 << 10;
/// The most bytes of the result.
const RESULT_BYTES: usize = 8000;
const STORED_LINE_BYTES: usize = 1000;
const SHOWN_LINE_BYTES: usize = 400;
/// The most blocks that are kept of each kind.
const MAX_BLOCKS: usize = 100;
/// A long block keeps this many lines of its start, and as many of its end.
const BLOCK_END_LINES: usize = 30;
/// A line is noise if the command has printed this many like it outside of any block.
const NOISE_REPEATS: usize = 5;
const MAX_SHAPES: usize = 2000;

/// Collects the failures in one command's output.
#[derive(Clone, Debug, Default)]
pub struct Failures {
    unread: String,
    blocks: Vec<Block>,
    /// How many more lines the last block takes.
    lines_left: usize,
    /// The last block ends at a line that its runner prints, whatever a test has printed inside it.
    awaits_end: bool,
    /// The latest lines that are in no block, since the last line about another test.
    before: VecDeque<String>,
    /// The Go test that is printing. Its messages come before its result, and perhaps between those of others.
    go_test: Option<String>,
    /// The latest lines since the last block, without those about passing tests.
    tail: VecDeque<String>,
    /// How often each shape of line was seen outside of any block.
    shapes: HashMap<String, usize>,
}

#[derive(Clone, Debug)]
struct Block {
    kind: BlockKind,
    /// The Go test whose messages these are. The block is dropped if that test passes.
    go_test: Option<String>,
    start: Vec<String>,
    end: VecDeque<String>,
    is_abridged: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum BlockKind {
    /// A known runner's account of one failure.
    Report,
    /// A line that only says that a test has failed, which a report repeats.
    Status,
    /// Any other mention of a failure, which may be only a log line of a test that passed.
    Mention,
}

impl Block {
    fn push(&mut self, line: String) {
        if self.start.len() < BLOCK_END_LINES {
            self.start.push(line);
        } else {
            self.is_abridged |= self.end.len() == BLOCK_END_LINES;
            push_latest(&mut self.end, line, BLOCK_END_LINES);
        }
    }
}

impl Failures {
    pub fn line(&mut self, line: &str) {
        self.unread.extend([text::head(line, STORED_LINE_BYTES), "\n"]);
        if self.unread.len() > UNREAD_BYTES {
            self.read_stored();
        }
    }

    /// Returns what an agent needs to read of the run `test_run`. `tests` are the failures that are held against
    /// the agent, if only some are.
    pub fn report(mut self, test_run: &TestRun, tests: &[String]) -> String {
        self.read_stored();
        let has_reports = self.blocks.iter().any(|block| block.kind == BlockKind::Report);
        let reports_suffice = has_reports
            && !test_run.is_green()
            && !test_run.fails_unnamed()
            && !test_run.results.build_failed;
        let mut seen = HashSet::new();
        let mut parts = Vec::new();
        for block in &self.blocks {
            let is_wanted = match block.kind {
                BlockKind::Report => true,
                BlockKind::Status => !has_reports,
                BlockKind::Mention => !reports_suffice,
            };
            if is_wanted {
                let part = self.show(block);
                if seen.insert(without_run_details(&part)) {
                    parts.push(part);
                }
            }
        }
        let parts = about(without_bare_repeats(&parts), tests);
        // Without a report, nothing says that the cause has been found. Most programs give it last.
        let ending = if has_reports && test_run.exit.is_some() { String::new() } else { self.ending(&parts) };
        format!("{}{ending}", within_limit(&parts)).trim_end().into()
    }

    fn read_stored(&mut self) {
        for line in std::mem::take(&mut self.unread).lines() {
            let plain = text::plain(line);
            if let Some(line) = failure_lines::without_json(&plain) {
                self.read(line.trim_end());
            }
        }
    }

    fn read(&mut self, line: &str) {
        let is_inside_report = self.awaits_end && self.lines_left > 0;
        let kind = failure_lines::kind(line);
        match kind {
            LineKind::Frame => {}
            LineKind::Passing | LineKind::Progress if is_inside_report => {}
            LineKind::Passing => {
                self.close();
                if let Some(test) = failure_lines::ended_go_test(line) {
                    self.blocks.retain(|block| block.go_test.as_deref() != Some(test));
                }
            }
            LineKind::Progress => {
                self.close();
                self.go_test = failure_lines::running_go_test(line).map(String::from);
            }
            LineKind::End => {
                self.close();
                push_latest(&mut self.tail, line.into(), BLOCK_END_LINES);
            }
            LineKind::DelimitedReport => {
                self.open(BlockKind::Report, 0, line, usize::MAX);
                self.awaits_end = true;
            }
            LineKind::Captured if is_inside_report => {
                self.lines_left = 10;
                self.add(line);
            }
            _ if is_inside_report => self.add(line),
            LineKind::Report => self.open(BlockKind::Report, 0, line, 60),
            LineKind::ReportEnd => self.end_report(line),
            LineKind::GoLog => self.add_go_message(line),
            LineKind::Status => self.open(BlockKind::Status, 0, line, 0),
            LineKind::Mention if self.lines_left > 0 => {
                self.lines_left = self.lines_left.max(12);
                self.add(line);
            }
            LineKind::Mention => self.open(BlockKind::Mention, 3, line, 12),
            LineKind::Other | LineKind::Captured if self.lines_left > 0 => self.add(line),
            LineKind::Other | LineKind::Captured => self.pass_over(line),
        }
    }

    /// Returns the last block, if it still takes lines.
    fn open_block(&mut self) -> Option<&mut Block> {
        if self.lines_left > 0 { self.blocks.last_mut() } else { None }
    }

    fn add_go_message(&mut self, line: &str) {
        if self.open_block().is_none_or(|block| block.kind != BlockKind::Report) {
            let test = self.go_test.clone();
            self.open(BlockKind::Report, 0, test.as_deref().unwrap_or_default(), 60);
            if let Some(block) = self.open_block() {
                block.go_test = test;
            }
        }
        if self.lines_left > 0 {
            self.lines_left = 60;
            self.add(line);
        }
    }

    /// Makes a report of `line`, which names a failed test, and of the lines above it.
    fn end_report(&mut self, line: &str) {
        match self.open_block() {
            Some(block) if block.kind == BlockKind::Mention => {
                block.kind = BlockKind::Report;
                self.add(line);
            }
            _ => self.open(BlockKind::Report, BLOCK_END_LINES, line, 60),
        }
    }

    /// Begins a block with `line` and up to `before` lines above it. The block takes up to `after` more lines.
    fn open(&mut self, kind: BlockKind, before: usize, line: &str, after: usize) {
        let mut block =
            Block { kind, go_test: None, start: Vec::new(), end: VecDeque::new(), is_abridged: false };
        let above = self.before.split_off(self.before.len().saturating_sub(before));
        self.close();
        self.tail.clear();
        if self.blocks.iter().filter(|block| block.kind == kind).count() < MAX_BLOCKS {
            for line in above.into_iter().chain([line.into()]) {
                block.push(line);
            }
            self.blocks.push(block);
            self.lines_left = after;
        }
    }

    fn add(&mut self, line: &str) {
        self.lines_left -= 1;
        if let Some(block) = self.blocks.last_mut() {
            block.push(line.into());
        }
    }

    fn close(&mut self) {
        self.lines_left = 0;
        self.awaits_end = false;
        self.before.clear();
    }

    fn pass_over(&mut self, line: &str) {
        push_latest(&mut self.before, line.into(), BLOCK_END_LINES);
        if !line.is_empty() {
            push_latest(&mut self.tail, line.into(), BLOCK_END_LINES);
        }
        let shape = shape(line);
        if self.shapes.len() < MAX_SHAPES || self.shapes.contains_key(&shape) {
            *self.shapes.entry(shape).or_default() += 1;
        }
    }

    /// Whether the command prints such lines all the time. A linter's diagnostics look alike too, and are no noise.
    fn is_noise(&self, line: &str) -> bool {
        line.starts_with(|c: char| c.is_alphanumeric() || c == '[')
            && self.shapes.get(&shape(line)).is_some_and(|count| *count >= NOISE_REPEATS)
            && !pattern!(r"^\S+\.[A-Za-z]\w*[:(]\d+").is_match(line)
    }

    fn show(&self, block: &Block) -> String {
        let mut lines: Vec<&str> = block.start.iter().map(String::as_str).collect();
        if block.is_abridged {
            lines.push("[…]");
        }
        lines.extend(block.end.iter().map(String::as_str));
        lines.retain(|line| !self.is_noise(line) && !is_rule(line));
        lines.dedup();
        text::abridge(&joined(&lines), RESULT_BYTES / 2).into_owned()
    }

    /// Returns the last lines of the output that follow `parts` and are no noise.
    fn ending(&self, parts: &[String]) -> String {
        let mut lines: Vec<&str> = self.tail.iter().map(String::as_str).collect();
        lines.retain(|line| !self.is_noise(line) && !is_rule(line));
        if lines.is_empty() && parts.is_empty() {
            lines.extend(self.tail.back().map(String::as_str));
        }
        let most = if parts.is_empty() { BLOCK_END_LINES } else { 8 };
        text::tail(text::last_lines(&joined(&lines), most), 3000).into()
    }
}

/// Leaves out each part of one line that only names a test whose report is another part.
fn without_bare_repeats(parts: &[String]) -> Vec<String> {
    let headings: Vec<&str> = parts.iter().filter_map(|part| Some(part.split_once('\n')?.0.trim())).collect();
    let is_repeat = |part: &str| {
        let name = failure_lines::ended_go_test(part).unwrap_or(part.trim());
        !part.contains('\n') && headings.contains(&name)
    };
    parts.iter().filter(|part| !is_repeat(part)).cloned().collect()
}

/// Puts the parts that name one of `tests` first. If each of `tests` is named, the other parts are about failures
/// that are tolerated, and are left out.
fn about(parts: Vec<String>, tests: &[String]) -> Vec<String> {
    let names: Vec<&str> = tests.iter().take(MAX_BLOCKS).map(|test| short_name(test)).collect();
    let (mut wanted, others): (Vec<String>, Vec<String>) =
        parts.into_iter().partition(|part| names.iter().any(|name| part.contains(name)));
    let is_each_named = names.iter().all(|name| wanted.iter().any(|part| part.contains(name)));
    let is_report_enough = wanted.iter().all(|part| part.contains('\n'));
    if names.is_empty() || !is_each_named || !is_report_enough {
        wanted.extend(others);
    }
    wanted
}

/// Joins as many of the parts as there is room for.
fn within_limit(parts: &[String]) -> String {
    let mut result = String::new();
    for (index, part) in parts.iter().enumerate() {
        if result.len() + part.len() > RESULT_BYTES {
            return format!("{result}[… and {} more]\n\n", parts.len() - index);
        }
        result.extend([part.as_str(), if part.contains('\n') { "\n\n" } else { "\n" }]);
    }
    result
}

/// Returns a test's own name, without its file, class and parameters, since runners word those in several ways.
fn short_name(test: &str) -> &str {
    let own = test.rsplit(" > ").next().unwrap_or(test);
    let own = own.split(['[', '/']).rfind(|part| part.contains("::")).unwrap_or(own);
    if own.contains(' ') { own } else { own.rsplit([':', '.']).next().unwrap_or(own) }
}

/// Joins lines for a prompt. Secrets are masked before a line is cut, so that no part of one is left.
fn joined(lines: &[&str]) -> String {
    let whole = lines.join("\n");
    let masked = secrets::mask(&whole);
    let cut: Vec<&str> = masked.lines().map(|line| text::head(line, SHOWN_LINE_BYTES)).collect();
    cut.join("\n").trim_matches('\n').into()
}

fn is_rule(line: &str) -> bool {
    line.len() > 20 && line.chars().all(|c| matches!(c, '-' | '=' | '_' | ' '))
}

/// Returns the start of a line without its digits, which is the same for lines that one statement has printed.
fn shape(line: &str) -> String {
    text::head(line, 120).replace(|c: char| c.is_ascii_digit(), "")
}

/// Returns a block without what differs when a runner tries a test again or repeats its report.
fn without_run_details(part: &str) -> String {
    pattern!(r"\([\d.]+ ?m?s?\)|Time elapsed: [\d.]+|\s").replace_all(part, "").into_owned()
}

fn push_latest(lines: &mut VecDeque<String>, line: String, most: usize) {
    if lines.len() == most {
        lines.pop_front();
    }
    lines.push_back(line);
}
