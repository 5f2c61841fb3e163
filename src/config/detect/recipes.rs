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

pub(super) fn is_recipe_file(name: &str) -> bool {
    is_justfile(name) || Dialect::Make.file_names().contains(&name)
}

fn is_justfile(name: &str) -> bool {
    name.strip_prefix('.').unwrap_or(name).eq_ignore_ascii_case("justfile")
}

/// Chooses `test` before `check`, and for either name a justfile before a Makefile.
fn test_target(files: &Files) -> Option<TestTarget> {
    let mut candidates = Vec::new();
    if let Some(name) = files.names("").into_iter().find(|name| is_justfile(name)) {
        candidates.push(("just", Makefile::parse(&files.text(&name), Dialect::Just)));
    }
    if let Some(name) = files.first(&Dialect::Make.file_names()) {
        candidates.push(("make -k", Makefile::parse(&files.text(name), Dialect::Make)));
    }
    for name in ["test", "check"] {
        for (program, file) in &candidates {
            let Some(target) = file.target(name) else { continue };
            // A target that watches files never ends, so it cannot serve as a check.
            let never_ends = target.commands.iter().any(|command| watches(command));
            if !target.needs_arguments && !never_ends {
                return Some(TestTarget { command: format!("{program} {name}"), body: target.commands });
            }
        }
    }
    None
}
