//! Tells the product's source files from the files that nobody expects to be tested.

use super::lines::differ_in_code;
use crate::gate::change::{Change, is_generated, is_test_path};
use crate::gate::flags::test_code;
use crate::gate::syntax::Language;
use crate::model::text::{self, pattern};

/// Whether a change touches source, and whether it touches tests.
#[derive(Clone, Copy, Debug, Default)]
pub struct Touched {
    changes_source: bool,
    changes_tests: bool,
}

impl Touched {
    pub fn add(&mut self, change: &Change) {
        if change.paths().into_iter().any(is_test_path) {
            self.changes_tests = true;
            return;
        }
        if change.path().ends_with(".rs") {
            let edit = test_code::edit(change);
            self.changes_tests |= edit.adds_tests || edit.flag.is_some();
        }
        if !self.changes_source && is_source(change) {
            self.changes_source = differ_in_code(change.old_text(), change.new_text());
        }
    }

    /// Whether source changed and no test did.
    pub fn lacks_tests(self) -> bool {
        self.changes_source && !self.changes_tests
    }
}

/// Whether a mutant in this file says something about the tests. Code for another platform is never built here.
pub fn is_worth_mutating(change: &Change) -> bool {
    let is_for_some_platforms = pattern!(r"_(?:windows|darwin|linux|\w+bsd|plan9|js|wasm|arm64|amd64)\.go$")
        .is_match(change.path())
        || pattern!(r"(?m)^(?://go:build |#!\[cfg\()").is_match(text::head(change.new_text(), 4000));
    is_source(change) && !is_for_some_platforms
}

fn is_source(change: &Change) -> bool {
    let path = change.path();
    let is_code = Language::of(path).is_some()
        || pattern!(r"\.(?:kt|scala|rb|php|cs|c|cc|cpp|h|hpp|swift|ex|lua|dart|vue|svelte)$").is_match(path);
    let is_link = change.new.as_ref().is_some_and(|new| new.is_link);
    is_code
        && !is_link
        && !is_test_path(path)
        && !is_beside_the_product(path)
        && !is_generated(path, change.new_text())
}

/// Whether the path is that of an example, a benchmark, documentation, a migration, configuration or a build script.
fn is_beside_the_product(path: &str) -> bool {
    const FOLDERS: &str = r"(?:^|/)(?:\.[^/]+|examples|docs|bench(?:es|marks?)?|fuzz|migrations|fixtures|mocks|vendor|third_party|node_modules|buildSrc)/";
    const TOP_FOLDERS: &str = r"^(?:scripts?|example|samples?|demos?|doc|dist|build|xtask|ci)/";
    const NAMES: &str = r"(?:^|/)(?:\.[^/]+|build\.rs|(?:setup|conftest|noxfile|fabfile|manage|__main__|_*version_*)\.py|(?:[Gg]ulp|[Gg]runt|mage)file\.\w+|[^/]*\.(?:config|conf|setup|stories|bench|d)\.[cm]?[jt]sx?)$";
    // The folders under `java/` are a package's name, such as `com/example`.
    let outside_packages = path.split_inclusive("/java/").next().unwrap_or(path);
    pattern!("{FOLDERS}|{TOP_FOLDERS}|{NAMES}").is_match(outside_packages)
}
