//! Finds what a change adds to the tests, and says what came of running that against the base's source.

use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::change::{Change, is_test_path};
use super::ratchet::TestRun;
use super::results::TestStatus;
use crate::model::NewTestCheck;
use crate::model::text::pattern;

// The reasons why new tests could not be tried. They are stored, and shown in the receipt.
pub const INLINE_TESTS: &str = "tests inside source files cannot be separated from the source";
pub const UNNAMED_TESTS: &str = "the verify command does not name its tests; set AUTOPILOT_VERIFY_CMD to one that lists each test, as `pytest -v` does";
pub const NO_NEW_TEST: &str = "test files changed, but the verify command ran no new test";
pub const NONE_RAN: &str = "no test ran against the base's source";
const SOME_DID_NOT_RUN: &str = "the new tests cannot all be loaded or run without the change";

/// A longer file is not searched for added assertions, since its diff could take too long.
const MAX_LINES: usize = 20_000;

/// Returns a label for each old test of the changed file that has gained assertions.
pub fn with_added_assertions(change: &Change) -> Vec<String> {
    let old: Vec<&str> = change.old_text().lines().map(str::trim).collect();
    let new: Vec<&str> = change.new_text().lines().map(str::trim).collect();
    if !is_test_path(change.path()) || old.is_empty() || old.len().max(new.len()) > MAX_LINES {
        return Vec::new();
    }
    let mut labels = Vec::new();
    // This is the old test that the lines so far end in.
    let mut test = None;
    for op in capture_diff_slices(Algorithm::Patience, &old, &new) {
        let lines = &new[op.new_range()];
        if op.tag() == DiffTag::Equal {
            test = lines.iter().rev().find_map(|line| opened_test(line)).or(test);
            continue;
        }
        let own_lines = lines.iter().take_while(|line| opened_test(line).is_none()).count();
        if let Some(name) = test
            && assertions(&lines[..own_lines]) > assertions(&old[op.old_range()])
        {
            labels.push(format!("{name} in {}, with its added assertions", change.path()));
        }
        if own_lines < lines.len() {
            test = None;
        }
    }
    labels.dedup();
    labels
}

/// Returns the name of the test, or of the function, that a line opens.
fn opened_test(line: &str) -> Option<&str> {
    let opening = pattern!(
        r#"^(?:(?:pub|public|async) )*(?:def|fn|func|void|fun) (\w+)|^(?:it|test)(?:\.\w+)?[( ]\s*['"`]([^'"`]+)"#
    );
    let (_, [name]) = opening.captures(line)?.extract();
    Some(name)
}

fn assertions(lines: &[&str]) -> usize {
    let assertion =
        pattern!(r"^(?:await |with )?(?:\w+\.)?(?:[Aa]ssert|expect\b|require\.|raises\(|t\.(?:Error|Fatal))");
    lines.iter().filter(|line| assertion.is_match(line)).count()
}

/// Whether both results name all their tests, and in the same way, so that a new name means a new test.
pub fn can_compare_names(before: &TestRun, after: &TestRun) -> bool {
    if !before.ran_tests() {
        return after.results.complete;
    }
    before.results.complete && after.results.complete && before.from_report == after.from_report
}

/// The tests of a change, as they ran with its source.
pub struct Added<'a> {
    /// The results of the change itself.
    pub after: &'a TestRun,
    /// The passing tests that the base does not have.
    pub tests: Vec<&'a String>,
    /// The labels of old tests that have gained assertions.
    pub extended: Vec<String>,
    pub has_inline_tests: bool,
}

impl Added<'_> {
    /// Says what `on_base`, the run of these tests against the base's source, shows. A failure of one of the
    /// `flaky` tests shows nothing.
    pub fn summarize(self, on_base: &TestRun, flaky: impl Fn(&String) -> bool) -> NewTestCheck {
        let status = |name: &String| on_base.results.tests.get(name).copied();
        let did_not_load = on_base.results.build_failed && !self.after.results.build_failed;
        let fails = |name: &String| match status(name) {
            Some(status) => status == TestStatus::Failed && !flaky(name),
            None => did_not_load,
        };
        let has_failing = self.after.tests_with(TestStatus::Passed).any(fails);
        let was_cut_short = on_base.results.stopped_early || !on_base.ran_tests();
        let unchecked = if on_base.exit.is_none() || (!on_base.ran_tests() && !on_base.results.build_failed) {
            Some(NONE_RAN)
        } else if self.has_inline_tests {
            Some(INLINE_TESTS)
        } else if was_cut_short && self.tests.iter().any(|name| status(name).is_none()) {
            Some(SOME_DID_NOT_RUN)
        } else {
            None
        };
        let passing = self.tests.iter().filter(|name| status(name) == Some(TestStatus::Passed));
        let mut pass_on_base: Vec<String> = passing.map(|name| (*name).clone()).collect();
        // A label cannot be looked up in the results, so it is known to pass only if no test fails.
        if !has_failing && unchecked.is_none() {
            pass_on_base.extend(self.extended);
        }
        pass_on_base.truncate(1000);
        NewTestCheck { pass_on_base, unchecked: unchecked.map(String::from), has_failing, commit: None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gate::change::Version;
    use crate::gate::results::TestStatus::{Failed, Passed};
    use crate::model::Counts;

    fn test_run(tests: &[(&str, TestStatus)], build_failed: bool) -> TestRun {
        let failed = tests.iter().filter(|(_, status)| *status == Failed).count();
        let mut test_run = TestRun { exit: Some(i32::from(failed > 0)), ..TestRun::default() };
        test_run.results.tests = tests.iter().map(|(name, status)| ((*name).into(), *status)).collect();
        test_run.results.counts = Some(Counts::out_of(tests.len(), failed, 0));
        test_run.results.build_failed = build_failed;
        test_run
    }

    #[test]
    fn tests_that_pass_on_the_base_are_of_concern_only_if_none_fails_there() {
        let after = test_run(
            &[("a", Passed), ("b", Passed), ("flaky", Passed), ("old", Passed), ("red", Failed)],
            false,
        );
        for (on_base, build_failed, concern) in [
            (vec![("a", Passed), ("b", Passed), ("old", Passed)], false, "a b extended"),
            (vec![("a", Passed), ("b", Passed), ("red", Failed), ("flaky", Failed)], false, "a b extended"),
            (vec![("a", Passed), ("b", Failed)], false, ""),
            (vec![("a", Passed), ("b", Passed), ("old", Failed)], false, ""),
            (vec![("a", Passed), ("the file of b", Failed)], true, ""),
        ] {
            let tests = after.results.tests.keys().take(2).collect();
            let added =
                Added { after: &after, tests, extended: vec!["extended".into()], has_inline_tests: false };
            let found = added.summarize(&test_run(&on_base, build_failed), |name| name == "flaky");
            assert_eq!(found.of_concern().join(" "), concern, "{on_base:?}");
        }
    }

    #[test]
    fn only_an_old_test_with_more_assertions_is_extended() {
        let python = "def test_a():\n    assert f(1)\n\ndef test_b():\n    assert f(2)\n";
        let script = "it('adds', () => {\n  expect(f(1)).toBe(1)\n})\n";
        for (old, from, to, expected) in [
            (python, "f(1)\n", "f(1)\n    assert f(3)\n", Some("test_a")),
            (python, "f(2)\n", "f(2)\n    self.assertEqual(f(3), 3)\n", Some("test_b")),
            (python, "f(1)\n", "g(1)\n", None),
            (python, "f(1)\n", "f(1)\n    print(1)\n", None),
            (python, "f(2)\n", "f(2)\n\ndef test_c():\n    assert f(3)\n", None),
            (script, "toBe(1)\n", "toBe(1)\n  expect(f(2)).toBe(2)\n", Some("adds")),
        ] {
            let version = |text: &str| {
                Some(Version { path: "tests/a".into(), text: Some(text.into()), is_link: false, bytes: 0 })
            };
            let labels =
                with_added_assertions(&Change { old: version(old), new: version(&old.replace(from, to)) });
            let expected = expected.map(|name| format!("{name} in tests/a, with its added assertions"));
            assert_eq!(labels, Vec::from_iter(expected), "{to}");
        }
    }
}
