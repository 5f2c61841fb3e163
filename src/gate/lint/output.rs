//! Reads the whole output of a lint command, which may come from several tools.

use std::collections::BTreeSet;

use serde_json::Value;

use super::command::LintCommand;
use super::diagnostic::{Diagnostic, LintRun};
use super::json;
use super::lines::LineReader;
use crate::model::text::{self, pattern};
use crate::process::secrets;

/// Further diagnostics are only counted.
const MAX_DIAGNOSTICS: usize = 50_000;
const MESSAGE_WIDTH: usize = 400;
/// Only this much of a line of text is read.
const LINE_BYTES: usize = 4000;

/// Reads what `command` printed in the checkout at `top`.
pub fn read(command: &LintCommand<'_>, top: &str, exit: Option<i32>, output: &str) -> LintRun {
    let mut run = LintRun { exit, may_skip_steps: command.for_reading.is_none(), ..LintRun::default() };
    // What a command printed before its time ran out is only a part, and proves nothing.
    if exit.is_none() {
        return run;
    }
    let output = text::plain(output).replace(&format!("{top}/"), "");
    let lines: Vec<&str> = output.lines().map(without_task_prefix).collect();
    let mut found: BTreeSet<Diagnostic> =
        diagnostics(command, &lines).into_iter().filter_map(tidied).collect();
    // A project's CI fails on any file that gofmt lists.
    if run.passed() && command.only_lists_files() && found.iter().any(Diagnostic::is_about_format) {
        run.exit = Some(1);
    }
    // Prettier and Biome read the run's own files in the worktree, which are never committed. A script may have
    // stopped at them, so only a plain call is taken to have passed.
    let is_own_error = |found: &Diagnostic| !found.is_warning && found.path.starts_with(".autopilot/");
    if !run.may_skip_steps && errors_of_cut_list(&output) == 0 && found.iter().any(is_own_error) {
        found.retain(|found| !is_own_error(found));
        if found.iter().all(|found| found.is_warning) {
            run.exit = Some(0);
        }
    }
    let errors = found.iter().filter(|found| !found.is_warning).count();
    run.diagnostics = found.into_iter().take(MAX_DIAGNOSTICS).collect();
    let listed = run.diagnostics.iter().filter(|found| !found.is_warning).count();
    if !run.passed() {
        run.unlisted = errors.max(errors_of_cut_list(&output)) - listed;
    }
    run.stopped_early = !run.passed() && has_stopped_early(command, &run, &output);
    // An earlier step of a script may have printed warnings before the shell missed a tool.
    run.is_missing =
        (errors == 0 && matches!(exit, Some(126 | 127))) || (run.is_unreadable() && says_missing(&output));
    run
}

fn diagnostics(command: &LintCommand<'_>, lines: &[&str]) -> Vec<Diagnostic> {
    // npm and make print a command before they run it.
    let lists_files =
        |line: &&str| line.contains("prettier") && pattern!(r" (?:-l|--list-different)\b").is_match(line);
    let prettier_lists_files = lists_files(&command.given) || lines.iter().any(lists_files);
    let mut reader = LineReader { prettier_lists_files, heading: "" };
    let mut found = Vec::new();
    let mut rest = lines;
    while let Some((line, following)) = rest.split_first() {
        if let Some((value, length)) = json_at_start(rest) {
            found.extend(json::diagnostics(&value));
            rest = &rest[length..];
        } else {
            found.extend(reader.read(text::head(line, LINE_BYTES), following));
            rest = following;
        }
    }
    found
}

/// Returns the JSON value with which the lines start, and how many lines it has.
fn json_at_start(lines: &[&str]) -> Option<(Value, usize)> {
    let first = *lines.first()?;
    let length = match first {
        "{" | "[" => lines.iter().skip(1).position(|line| !line.starts_with(' '))? + 2,
        _ if first.starts_with(['{', '[']) => 1,
        _ => return None,
    };
    Some((serde_json::from_str(&lines[..length].concat()).ok()?, length))
}

/// Removes what Turborepo or pnpm puts before each line of a package's script.
fn without_task_prefix(line: &str) -> &str {
    let prefix =
        pattern!(r"^[\w@./-]+[: ](?:lint|type-?check|types|check|format|tsc)(?:[:-][a-z]+)*:(?: |$)");
    prefix.find(line).map_or(line, |prefix| &line[prefix.end()..]).trim_end()
}

/// Returns the diagnostic as it is stored, or `None` if its file lies outside the checkout.
fn tidied(found: Diagnostic) -> Option<Diagnostic> {
    if found.path.starts_with('/') {
        return None;
    }
    let path = text::line(&secrets::mask(found.path.trim_start_matches("./")), 1000);
    if found.is_about_format() {
        return Some(Diagnostic::unformatted(&path));
    }
    let message = text::line(&secrets::mask(&found.message), MESSAGE_WIDTH);
    Some(Diagnostic { path, message, rule: text::line(&secrets::mask(&found.rule), 100), ..found })
}

/// Returns how many errors Biome says there are, if it has not shown them all.
fn errors_of_cut_list(output: &str) -> usize {
    let Some((_, summary)) = output.split_once("Diagnostics not shown: ") else { return 0 };
    pattern!(r"Found (\d{{1,9}}) error")
        .captures(summary)
        .and_then(|found| found[1].parse().ok())
        .unwrap_or(0)
}

fn has_stopped_early(command: &LintCommand<'_>, run: &LintRun, output: &str) -> bool {
    let says_so = ["errors prevented further checking", "could not compile `", "\nvet: ", " (typecheck)\n"];
    // tsc checks no types while there is an error of syntax or in its options.
    let stops = |found: &Diagnostic| pattern!(r"^(?:TS1[01]\d\d|TS5\d+|syntax)$").is_match(&found.rule);
    // In JSON, only the exit code tells that mypy has stopped.
    let has_mypy_stopped = command.given.contains("mypy") && run.exit == Some(2) && !run.may_skip_steps;
    says_so.iter().any(|words| output.contains(words))
        || run.diagnostics.iter().any(stops)
        || has_mypy_stopped
}

fn says_missing(output: &str) -> bool {
    let words = pattern!(
        r"(?x) :\ (?:command\ )?not\ found | :\ No\ module\ named\ [\w.]+\n | no\ such\ (?:sub)?command
            | is\ not\ installed\ for | Command\ \S+\ not\ found | could\ not\ determine\ executable
            | Failed\ to\ spawn | \]\ Error\ 127"
    );
    words.is_match(output)
}
