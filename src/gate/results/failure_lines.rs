//! Tells what part one line of a command's output plays in the account of a failure.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::RegexSet;

use self::LineKind::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineKind {
    /// Opens a report that goes on until the next such line, or until an `End`.
    DelimitedReport,
    /// Opens a report that any line about another test ends.
    Report,
    /// Names the failed test that the lines above it are about.
    ReportEnd,
    /// Is a message of the Go test that is running, which may yet pass.
    GoLog,
    /// Opens what a failed test has printed.
    Captured,
    /// Says that a test has failed, and no more.
    Status,
    /// Is a runner's summary, or in another way ends a report.
    End,
    /// Says that a test has passed or was skipped.
    Passing,
    /// Says what a runner or a build tool is doing.
    Progress,
    /// Is a stack frame of the runner itself, or its advice.
    Frame,
    /// Has a word that may be about a failure.
    Mention,
    Other,
}

/// The first row that matches a line decides.
#[rustfmt::skip]
const KINDS: &[(LineKind, &str)] = &[
    // unittest, pytest, cargo, Jest and Vitest.
    (DelimitedReport, r"^(?:FAIL|ERROR|UNEXPECTED SUCCESS): \S+ \("),
    (DelimitedReport, r"^_+ [^_ ].* _+$"),
    (DelimitedReport, r"^---- .* stdout ----$"),
    (End, r"^  ● Console$"),
    (DelimitedReport, r"^  ● "),
    (DelimitedReport, r"^ FAIL  \S"),
    (Captured, r"^-+ Captured "),
    (End, r"^Ran [0-9]+ tests? |^FAILED \(|^OK(?: \(.*)?$|^=+ .* =+$|^-+ generated xml|^!!!+ "),
    (End, r"^ *(?:failures:$|test result: )|^error: (?:test failed, to rerun|test run failed)"),
    (End, r"^(?:PASS|FAIL) \S+\.[cm]?[jt]sx?(?: |$)|^Test Suites: |^Summary of all failing|^⎯⎯|^ Test Files "),
    (End, r"^  [0-9]+ (?:passing|pending|failing)|^ℹ |^✖ failing tests:$|^ *1\.\.[0-9]+$"),
    (End, r"^FAIL(?:$|\t)|^[0-9]+ tests? completed|^(?:\[ERROR\] )?Tests run: .*[0-9]$"),
    // TAP, `node --test`, Mocha, Go, Maven and Gradle.
    (GoLog, r"^ {4,}\S+\.go:[0-9]+:(?: |$)"),
    (Progress, r"^ {4,}[0-9]+\) "),
    (Passing, r"^ *(?:not ok|✖) .*# TODO"),
    (Report, r"^ *not ok |^ *✖ .*ms\)$|^  [0-9]+\) \S|^ *thread '.* panicked at "),
    (Report, r"<<< (?:FAILURE|ERROR)!$|^\S.* > .* FAILED$|^panic: |^  process didn.t exit successfully"),
    (ReportEnd, r"^ *--- FAIL: |^\(fail\) "),
    (Status, r"\.\.\. (?:FAIL|FAILED|ERROR)$|^ *[✕×] |^ +(?:TRY [0-9]+ )?FAIL \["),
    // pytest repeats the results of these lines in its summary.
    (Progress, r"^\S+\.py::|\[ *[0-9]+%\]|^\S+\.py [.FEsxXR]+$"),
    (Progress, r"^(?:platform \S+ --|rootdir:|cachedir:|configfile:|testpaths:|plugins:|collect(?:ing|ed)) "),
    (Progress, r"^────|^ +Summary \["),
    (Passing, r"\.\.\. (?:ok$|ignored|skipped|expected failure$)|^ *(?:ok(?:$|[ \t])|[✓✔√○✎↓﹣] )"),
    (Passing, r"(?:^| )(?:PASSED|SKIPPED|XFAIL|XPASS)(?:$| )|--- (?:PASS|SKIP): |^PASS(?:$|[ :])"),
    (Passing, r"^ +(?:TRY [0-9]+ )?(?:PASS|SKIP) \[|^\((?:pass|skip|todo)\) |^\? +\t"),
    (Progress, r"^=== (?:RUN|PAUSE|CONT|NAME) |^ *# Subtest: |^ *▶ |^test at \S+$|^> Task |^\[INFO\]"),
    (Progress, r"^ *running [0-9]+ tests?$|^ +(?:Compiling|Checking|Finished|Running|Doc-tests) "),
    (Frame, r"^[ \t]+at (?:org\.junit|org\.apache\.maven|org\.gradle|java\.base/)|\(node:[a-z_/]+:[0-9]"),
    (Frame, r"^ *note: run with `RUST_BACKTRACE|^ *duration_ms: "),
    (Frame, r"^\[ERROR\](?:$| (?:-> )?\[Help | To see the full| Re-run Maven| For more information about)"),
    (Mention, r"FAIL|ERROR|FATAL|not ok|[Ee]rror(?:$|[:\[ ])|fatal:|Exception|Traceback \(|[Ff]ailed|Failure"),
    (Mention, r"not found|No such file|refused|[✖✗]|[Aa]ssert|[Ee]xpected|^\S+\.[A-Za-z][A-Za-z0-9]*[:(][0-9]+"),
];

pub fn kind(line: &str) -> LineKind {
    static PATTERNS: LazyLock<RegexSet> = LazyLock::new(|| {
        RegexSet::new(KINDS.iter().map(|(_, pattern)| pattern)).expect("the patterns are valid")
    });
    PATTERNS.matches(line).iter().next().map_or(Other, |row| KINDS[row].0)
}

/// Returns the text that an event of `go test -json` carries, or `None` if it has none. Any other line stays as it is.
pub fn without_json(line: &str) -> Option<Cow<'_, str>> {
    if !line.starts_with("{\"") || !line.contains("\"Action\":") {
        return Some(line.into());
    }
    let Ok(event) = serde_json::from_str::<serde_json::Value>(line) else { return Some(line.into()) };
    Some(crate::model::text::plain(event["Output"].as_str()?).into_owned().into())
}

/// Returns the Go test whose output follows this line.
pub fn running_go_test(line: &str) -> Option<&str> {
    ["=== RUN ", "=== CONT ", "=== NAME "].iter().find_map(|start| line.strip_prefix(start)).map(str::trim)
}

/// Returns the Go test that this line gives the result of.
pub fn ended_go_test(line: &str) -> Option<&str> {
    let (_, result) = line.split_once("--- ")?;
    result.split(' ').nth(1)
}
