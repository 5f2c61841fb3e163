//! Finds a `test` or `check` target in a justfile or a Makefile.

use super::files::Files;
use super::shell::watches;
use crate::model::makefile::{Dialect, Makefile};

/// A target that runs the project's tests.
struct TestTarget {
    /// The command that makes the target, such as `just test`.
    command: String,
    /// The target's own commands.
    body: Vec<String>,
}

/// Returns the command that makes the project's test target.
pub(super) fn find(files: &Files) -> Option<String> {
    test_target(files).map(|target| target.command)
}

/// Returns the commands inside the target that [`find`] chooses.
pub(super) fn test_commands(files: &Files) -> Vec<String> {
    test_target(files).map(|target| target.body).unwrap_or_default()
}

/// Reads the folder's Makefile or justfile, if it has one.
pub(super) fn parse(files: &Files, dialect: Dialect) -> Option<Makefile> {
    let name = match dialect {
        Dialect::Just => files.names("").into_iter().find(|name| is_justfile(name))?,
        Dialect::Make => files.first(&dialect.file_names())?.to_owned(),
    };
    Some(Makefile::parse(&files.text(&name), dialect))
}

pub(super) fn is_recipe_file(name: &str) -> bool {
    is_justfile(name) || Dialect::Make.file_names().contains(&name)
}

fn is_justfile(name: &str) -> bool {
    name.strip_prefix('.').unwrap_or(name).eq_ignore_ascii_case("justfile")
}

/// Chooses `test` before `check`, and for either name a justfile before a Makefile.
fn test_target(files: &Files) -> Option<TestTarget> {
    let candidates = [("just", parse(files, Dialect::Just)), ("make -k", parse(files, Dialect::Make))];
    for name in ["test", "check"] {
        for (program, file) in &candidates {
            let Some(target) = file.as_ref().and_then(|file| file.target(name)) else { continue };
            // A target that watches files never ends, so it cannot serve as a check.
            let never_ends = target.commands.iter().any(|command| watches(command));
            if !target.needs_arguments && !never_ends {
                return Some(TestTarget { command: format!("{program} {name}"), body: target.commands });
            }
        }
    }
    None
}
