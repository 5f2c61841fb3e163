//! Says whether a project has tests, whether or not any command for them is known.

use std::path::Path;

use super::files::{Files, base_name, is_foreign};
use crate::model::text::pattern;

const SOURCE_EXTENSIONS: &str = "bash bats c cc cjs clj cljs cpp cr cs cts cxx d dart el erl ex exs feature fs go \
    groovy hs java jl js jsx kt lua m mjs ml mts nim php pl ps1 py r rb rs scala sh swift t ts tsx zig zsh";

/// The names of files that a project's scaffolding puts in its test folder before there are any tests.
const SCAFFOLDING: &str = "__init__ common conftest helper helpers index mod rails_helper setup spec_helper \
    test-setup test-utils test_helper test_helpers test_utils util utils";

/// Whether any of these paths, from the top of a repository, is by its name a file of tests.
pub fn has_tests<'a>(tracked: impl IntoIterator<Item = &'a str>) -> bool {
    tracked.into_iter().any(is_test_file)
}

/// Returns a file of tests in this checkout, if there is one. Unlike [`has_tests`], it skips a file that has
/// a test's name and defines no test, such as the `tests.py` of a new Django app.
pub fn find_test_file(root: &Path) -> Option<String> {
    super::examine(root, |files| first_in(files, &tracked(root).unwrap_or_else(|| files.paths().to_vec())))
}

fn tracked(root: &Path) -> Option<Vec<String>> {
    let index = git2::Repository::open(root).ok()?.index().ok()?;
    Some(index.iter().filter_map(|entry| String::from_utf8(entry.path).ok()).collect())
}

/// Returns the first of the paths that has a test's name and defines a test.
pub(super) fn first_in(files: &Files, paths: &[String]) -> Option<String> {
    paths.iter().find(|path| is_test_file(path) && defines_tests(path, &files.text(path))).cloned()
}

fn defines_tests(path: &str, text: &str) -> bool {
    if path.ends_with(".py") { text.contains("def test") } else { !text.trim().is_empty() }
}

fn is_test_file(path: &str) -> bool {
    let test_folder = pattern!(r"^(?:[Tt]ests?|spec|__tests__|.+\.Tests)$");
    let test_stem = pattern!(r"^test[_-]|^tests?$|[._-](?:tests?|spec)$|[a-z0-9]Tests?$");
    let Some((stem, extension)) = base_name(path).rsplit_once('.') else { return false };
    let folders: Vec<&str> = path.split('/').rev().skip(1).collect();
    let is_source = SOURCE_EXTENSIONS.split(' ').any(|known| known.eq_ignore_ascii_case(extension));
    let is_scaffolding = SCAFFOLDING.split(' ').any(|known| known == stem)
        || stem.ends_with(".config")
        || stem == "setupTests";
    if !is_source || is_scaffolding || folders.iter().any(|folder| is_foreign(folder)) {
        return false;
    }
    extension == "bats"
        || test_stem.is_match(stem)
        || folders.iter().any(|folder| test_folder.is_match(folder))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_are_told_by_their_paths() {
        let tests = "tests/test_calc.sh test/calc.c api/calc_test.go src/a.spec.tsx spec/user_spec.rb cli.bats \
            src/test/java/CalcTest.java App.Tests/Calc.cs test.sh shop/tests.py tests/testthat/test-a.R";
        for path in tests.split(' ') {
            assert!(has_tests([path]), "{path}");
        }
        let others = "tests/.gitkeep tests/__init__.py tests/conftest.py tests/README.md spec/openapi.yaml \
            src/latest.py src/Contest.java docs/test-plan.md vendor/x/a_test.go tests/fixtures/a.py \
            src/setupTests.ts test/test_helper.rb .github/scripts/test.sh third_party/x/tests/a.c deploy.sh";
        for path in others.split(' ') {
            assert!(!has_tests([path]), "{path}");
        }
    }

    #[test]
    fn a_file_that_defines_no_test_does_not_count() {
        let project = tempfile::tempdir().unwrap();
        let file = project.path().join("tests.py");
        std::fs::write(&file, "from django.test import TestCase\n").unwrap();
        assert_eq!(find_test_file(project.path()), None);
        std::fs::write(&file, "def test_one(): pass\n").unwrap();
        assert_eq!(find_test_file(project.path()).as_deref(), Some("tests.py"));
    }
}
