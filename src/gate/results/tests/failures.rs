//! What the next attempt is told of each runner's output, and of output that no reader knows.

use proptest::prelude::*;

use super::{fixture, fixtures, read};
use crate::gate::ratchet::TestRun;
use crate::gate::results::Failures;

fn report(output: &str, tests: &[&str]) -> String {
    let mut failures = Failures::default();
    for line in output.lines() {
        failures.line(line);
    }
    let tests: Vec<String> = tests.iter().map(|test| (*test).into()).collect();
    failures.report(&TestRun { exit: Some(1), results: read(output), ..TestRun::default() }, &tests)
}

fn noise(lines: usize) -> String {
    (0..lines).map(|n| format!("benchmark {n} took 3 ms\n")).collect()
}

#[test]
fn recorded_failures() {
    let shown =
        fixtures(".txt").into_iter().map(|(name, text)| format!("#### {name}\n{}\n", report(&text, &[])));
    insta::assert_snapshot!(shown.collect::<String>());
}

#[test]
fn no_runner_loses_its_failure_in_noise() {
    for (name, text) in fixtures(".txt") {
        let told = report(&format!("{0}{text}\n{0}", noise(100)), &[]);
        assert!(!told.contains("benchmark") || text.len() < 400, "{name}: {told}");
        if read(&text).counts.is_some_and(|counts| counts.failed > 0) && text.contains("breaks") {
            assert!(told.contains("breaks"), "{name}: {told}");
        }
        for passing in ["... ok\n", " PASSED", "--- PASS", "✓ a", "✔"] {
            assert!(!told.contains(passing), "{name}: {told}");
        }
    }
}

#[test]
fn unreadable_output_gives_the_mentions_of_failure_and_the_end() {
    let noise = noise(12_000);
    for (output, expected) in [
        (
            format!("{noise}lib.c:3: error: no such type\n  3 | foo x;\n{noise}"),
            "lib.c:3: error: no such type\n  3 | foo x;",
        ),
        (format!("{noise}wanted 5, got 6\n"), "wanted 5, got 6"),
        (format!("ok add\nsub ... FAIL\nok mul\n{noise}giving up\n"), "sub ... FAIL\ngiving up"),
        (noise.clone(), "benchmark 11999 took 3 ms"),
        (String::new(), ""),
    ] {
        assert_eq!(report(&output, &[]), expected);
    }
}

#[test]
fn only_a_failed_go_test_keeps_its_messages() {
    for name in ["go.txt", "go-json.txt"] {
        let told = report(&fixture(name), &[]);
        assert!(
            told.contains("TestBreaks\n    a_test.go:4: no") && !told.contains("not now"),
            "{name}: {told}"
        );
    }
}

#[test]
fn failures_that_are_tolerated_are_left_out() {
    for (name, test, other) in [
        ("unittest.txt", "tests.test_a.A.test_breaks", "test_errs"),
        ("pytest.txt", "tests/test_a.py::test_breaks", "test_each"),
        ("cargo.txt", "alpha src/lib.rs > tests::breaks", "flaky"),
        ("go.txt", "example.test/m/a > TestBreaks", "TestTable"),
        ("mocha.txt", "math > breaks", "hooked"),
    ] {
        let told = report(&fixture(name), &[test]);
        assert!(told.to_lowercase().contains("breaks") && !told.contains(other), "{name}: {told}");
    }
}

proptest! {
    #![proptest_config(crate::model::seeded())]

    #[test]
    fn any_output_gives_a_bounded_report(lines in prop::collection::vec("(FAIL: a \\(|not ok |--- FAIL: |ok |-- Captured |error: |)[a-zé0-9 ]{0,9}", 0..40), repeats in 1usize..8) {
        prop_assert!(report(&lines.join("\n").repeat(repeats), &["é"]).len() < 12_000);
    }
}
