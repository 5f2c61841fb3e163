//! Signs in a change that a green suite may mean less than it did. A flag never rejects; it asks for a review.

mod disarm;
mod expected;
mod steering;
mod test_code;
#[cfg(test)]
mod tests;

use regex::Regex;

use super::change::{Change, is_manifest, is_prose, is_test_path};
use crate::model::text;

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// What a whole change did to the tests.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Survey {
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

impl Survey {
    /// `scripts` are the files that the checks' commands run.
    pub fn add(&mut self, change: &Change, scripts: &[String]) {
        let path = change.path();
        let is_script = change.paths().iter().any(|path| scripts.iter().any(|script| script == path));
        // A script that is itself a test is judged as one: adding to it is no reason for doubt.
        let is_shell = super::scripts::is_own_shell_script(path, change.new_text().as_bytes());
        let steers = if is_script && (is_shell || !is_test_path(path)) {
            Some("a script that a check runs")
        } else {
            steering::changed(change)
        };
        let edit = test_code::edit(change);
        let flag = steers.map(|what| format!("{what} changed")).or(edit.doubt.map(String::from));
        self.flags.extend(flag.map(|flag| format!("{}: {flag}", change.paths().join(" → "))));
        let marked = expected::marked(change);
        if !marked.new.is_empty() {
            self.flags
                .push(format!("{path}: new, and expected to fail: {}", text::list(&marked.new, 8, ", ")));
        }
        self.now_expected_to_fail.extend(marked.old.iter().map(|name| format!("{name} in {path}")));
        let is_test = is_test_path(path);
        self.adds_test_files |= is_test && edit.adds_tests;
        self.adds_inline_tests |= !is_test && edit.adds_tests;
        if !is_test && steers.is_none() && !is_manifest(path) {
            self.sources.extend(change.paths().into_iter().map(String::from));
        }
        let is_neutral = is_manifest(path) || is_prose(path) || steers.is_some();
        self.changes_behaviour |= edit.doubt.is_some() || (edit.touches_source && !is_neutral);
    }

    pub fn adds_tests(&self) -> bool {
        self.adds_test_files || self.adds_inline_tests
    }

    pub fn only_adds_tests(&self) -> bool {
        self.adds_tests() && !self.changes_behaviour
    }
}
