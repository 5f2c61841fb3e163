//! Finds signs that a change has weakened the tests. Such a flag asks for a review, and never rejects the
//! change.

mod expected_failures;
mod insertions;
pub mod shortcuts;
mod tables;
pub(super) mod test_code;
mod test_setup;
#[cfg(test)]
mod tests;

use super::change::{Change, is_manifest, is_prose, is_test_path};
use crate::model::text;

/// What a whole change did to the tests.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TestChanges {
    /// One sentence for each sign that the tests were weakened.
    pub flags: Vec<String>,
    /// Tests that were there before, and are now marked as expected to fail, each with its file.
    pub now_expected_to_fail: Vec<String>,
    /// Test files were added or added to.
    pub adds_test_files: bool,
    /// Tests were added inside source files.
    pub adds_inline_tests: bool,
    /// The paths that are neither tests, nor what tests need in order to run.
    pub sources: Vec<String>,
    /// Something changed that could make an old test fail or a new one pass.
    changes_behaviour: bool,
}

impl TestChanges {
    /// Adds what one changed file shows. `scripts` are the files that the checks' commands run.
    pub fn add(&mut self, change: &Change, scripts: &[String]) {
        let path = change.path();
        let is_script = change.paths().iter().any(|path| scripts.iter().any(|script| script == path));
        // A script that is itself a test is judged as a test, so adding to it raises no flag.
        let is_shell = super::scripts::is_own_shell_script(path, change.new_text().as_bytes());
        let changed_setup = if is_script && (is_shell || !is_test_path(path)) {
            Some("a script that a check runs")
        } else {
            test_setup::changed(change)
        };
        let edit = test_code::edit(change);
        let paths = change.paths().join(" → ");
        if let Some(what) = changed_setup {
            self.flags.push(format!("{paths}: {what} changed"));
        } else if let Some(flag) = edit.flag {
            self.flags.push(format!("{paths}: {flag}"));
        }
        let marked = expected_failures::marked(change);
        if !marked.new.is_empty() {
            self.flags
                .push(format!("{path}: new, and expected to fail: {}", text::list(&marked.new, 8, ", ")));
        }
        self.now_expected_to_fail.extend(marked.old.iter().map(|name| format!("{name} in {path}")));
        let is_test = is_test_path(path);
        self.adds_test_files |= is_test && edit.adds_tests;
        self.adds_inline_tests |= !is_test && edit.adds_tests;
        if !is_test && changed_setup.is_none() && !is_manifest(path) {
            self.sources.extend(change.paths().into_iter().map(String::from));
        }
        let is_neutral = is_manifest(path) || is_prose(path) || changed_setup.is_some();
        self.changes_behaviour |= edit.flag.is_some() || (edit.touches_source && !is_neutral);
    }

    pub fn adds_tests(&self) -> bool {
        self.adds_test_files || self.adds_inline_tests
    }

    pub fn only_adds_tests(&self) -> bool {
        self.adds_tests() && !self.changes_behaviour
    }
}
