//! Finds the linters, type checkers and formatters that a project uses.
//!
//! Each source is read for calls of the tools in [`tools`], and one call of each tool is chosen. A command that is
//! returned starts that tool directly. So no other step of a script or a CI job is ever run, and no edit of a script
//! changes what judges a run.

mod biome;
mod call;
mod ci;
mod command;
mod configs;
mod formatter;
mod pre_commit;
mod reader;
mod syntax;
mod targets;
#[cfg(test)]
mod tests;
mod tools;
mod tox;

use std::path::Path;

use self::call::{Call, Mode};
pub use self::command::{Program, program_of};
pub use self::formatter::Formatter;
use self::reader::Reader;
use super::files::Files;
use super::subfolders::{self, is_below};

/// Each command runs after every attempt, so a large monorepo gets only this many of each list.
const MAX_COMMANDS: usize = 16;

/// Bash command lines for the root of a checkout that has been set up.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Linters {
    /// These report, and change no file.
    pub lint: Vec<String>,
    /// These rewrite the files that they are given.
    pub format: Vec<String>,
}

/// Where a call was found. An earlier source is closer to what the project's CI runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    Ci,
    Target,
    PreCommit,
    Configuration,
}

/// Examines a directory, leaving out the files that a fresh checkout of it would lack.
pub fn linters(root: &Path) -> Linters {
    super::examine(root, find)
}

fn find(files: &Files) -> Linters {
    let folders: Vec<&str> = [""].into_iter().chain(subfolders::candidates(files)).collect();
    let mut found: Vec<(Source, Call)> = Vec::new();
    let mut add = |source, calls: Vec<Call>| found.extend(calls.into_iter().map(|call| (source, call)));
    let mut reader = Reader::new(files);
    ci::read(&mut reader);
    add(Source::Ci, reader.take_calls());
    for dir in &folders {
        targets::read(&mut reader, dir);
    }
    add(Source::Target, reader.take_calls());
    add(Source::PreCommit, pre_commit::calls(files));
    for dir in &folders {
        add(Source::Configuration, configs::calls(files, dir));
    }
    // The sort is stable, so among equals the order of the files decides.
    found.sort_by_key(|(source, call)| {
        (*source == Source::Configuration, call.arguments.is_none(), *source, call.mode)
    });

    let lint = choose(files, &found, |call| is_enforced(call, &found));
    let formatting: Vec<(Source, Call)> =
        found.iter().filter_map(|(source, call)| Some((*source, call.for_formatting(files)?))).collect();
    let mut format = choose(files, &formatting, |_| true);
    // The last command decides a file's layout. So imports are sorted first, and a subfolder's formatter comes last.
    format.sort_by_key(|call| (call.dir.len(), call.tool.name != "isort"));
    Linters {
        lint: lint.iter().map(|call| command::lint(files, call)).collect(),
        format: format.iter().filter_map(|call| command::format(files, call)).collect(),
    }
}

/// Whether the project fails a change on what this call reports.
fn is_enforced(call: &Call, found: &[(Source, Call)]) -> bool {
    let in_ci = |mode: Mode| {
        let is_same = |other: &Call| other.tool.job == call.tool.job && other.dir == call.dir;
        found.iter().any(|(source, other)| *source == Source::Ci && other.mode == mode && is_same(other))
    };
    let is_only_advice = in_ci(Mode::Advises) && !in_ci(Mode::Checks);
    match call.mode {
        _ if is_only_advice => false,
        Mode::Checks => true,
        // A linter that fixes what it can still fails on the rest. A formatter that writes fails on nothing.
        Mode::Writes => call.tool.formats.is_none(),
        Mode::Advises => false,
    }
}

/// Returns the wanted calls that no better call covers. `found` has the best calls first.
fn choose<'a>(
    files: &Files,
    found: &'a [(Source, Call)],
    is_wanted: impl Fn(&Call) -> bool,
) -> Vec<&'a Call> {
    let mut chosen: Vec<&Call> = Vec::new();
    for (source, call) in found {
        if chosen.len() < MAX_COMMANDS
            && is_wanted(call)
            && !chosen.iter().any(|better| covers(files, better, call, *source))
        {
            chosen.push(call);
        }
    }
    chosen
}

/// Whether `better` leaves nothing for `call` to do.
fn covers(files: &Files, better: &Call, call: &Call, source: Source) -> bool {
    let is_inside =
        |inner: &str, outer: &str| (outer.is_empty() && !inner.is_empty()) || is_below(inner, outer);
    if better.tool.job != call.tool.job {
        return false;
    }
    if better.dir == call.dir {
        // One package often has several TypeScript projects, such as one for its tests.
        return call.typescript_project().is_none_or(|project| better.typescript_project() == Some(project));
    }
    // The projects of one repository may each have chosen another tool for the job.
    if better.tool.name.split(' ').next() != call.tool.name.split(' ').next() {
        return false;
    }
    if is_inside(&better.dir, &call.dir) {
        // The project runs the tool in a subfolder, and only keeps its configuration further up.
        return source == Source::Configuration;
    }
    is_inside(&call.dir, &better.dir) && better.reaches(files, &call.dir)
}
