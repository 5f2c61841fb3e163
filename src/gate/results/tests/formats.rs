//! Corners of the formats, on input written for the purpose and not recorded.

use super::{junit, read, show};

#[track_caller]
fn check(output: &str, expected: &str) {
    assert_eq!(show(&read(output)), expected, "{output}");
}

#[test]
fn unknown_runners_are_read_by_their_count_lines() {
    for (line, expected) in [
        ("12 passed, 1 failed", "12 passed, 1 failed, 0 skipped"),
        ("12 examples, 1 failure, 2 pending", "9 passed, 1 failed, 2 skipped"),
        ("5 runs, 9 assertions, 1 failures, 1 errors, 1 skips", "2 passed, 2 failed, 1 skipped"),
        ("Results: 3 tests passed; 0 tests failed", "3 passed, 0 failed, 0 skipped"),
        ("OK (5 tests, 7 assertions)", "5 passed, 0 failed, 0 skipped"),
        ("Tests: 5, Assertions: 7, Failures: 1.", "4 passed, 1 failed, 0 skipped"),
        (
            "Failed!  - Failed: 1, Passed: 4, Skipped: 0, Total: 5, Duration: 9 ms",
            "4 passed, 1 failed, 0 skipped",
        ),
        ("PASS first\nFAIL second\n  1 failed\n  2 passed (1.2s)", "2 passed, 1 failed, 0 skipped"),
        ("Test files: 3 passed", "no counts"),
        ("2 errors, 1 warning", "no counts"),
        ("the server said that 3 passed", "no counts"),
        ("ok\nok then\nrunning 3 tests\n  - a list\n", "no counts"),
        ("Setting up python3 (3.11.3) ...", "no counts"),
        ("", "no counts"),
    ] {
        check(line, expected);
    }
}

#[test]
fn namesakes_are_numbered_worst_first_and_never_lost() {
    let expected =
        "3 passed, 1 failed, 0 skipped; complete\n  Failed a\n  Passed a #2\n  Passed a #3\n  Passed a #4";
    check("ok 1 - a\nnot ok 2 - a\nok 3 - a #2\nok 4 - a\n1..4", expected);
    check("ok 1 - a #2\nok 2 - a\nok 3 - a\nnot ok 4 - a\n1..4", expected);
}

#[test]
fn a_cargo_target_that_fails_without_naming_a_test_is_a_failure() {
    let header = "     Running tests/ui.rs (target/debug/deps/ui-0123456789abcdef)\n";
    let error = "error: test failed, to rerun pass `--test ui`\nerror: 1 target failed:";
    check(&format!("{header}{error}"), "0 passed, 1 failed, 0 skipped; complete\n  Failed tests/ui.rs");
    check(
        &format!("{header}running 2 tests\ntest a ... ok\n{error}"),
        "1 passed, 1 failed, 0 skipped; complete; stopped early\n  Failed tests/ui.rs\n  Passed tests/ui.rs > a",
    );
}

#[test]
fn output_of_cargo_s_other_threads_hides_no_result() {
    check(
        "running 3 tests\nhalf a linetest a ... ok\ntest b ... oknoise\ntest c ... ok\n\
         test result: ok. 3 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out",
        "3 passed, 0 failed, 0 skipped; complete\n  Passed a\n  Passed b\n  Passed c",
    );
}

#[test]
fn an_object_that_a_mocha_test_logs_is_no_suite() {
    check(
        "\n  a\n    b\n{\n  id: {\n    at: 17\n  }\n}\n      ✔ c\nError: x\n    at f (a.js:1:1)\n      ✔ d\n\n  2 passing (1ms)\n",
        "2 passed, 0 failed, 0 skipped; complete\n  Passed a > b > c\n  Passed a > b > d",
    );
}

#[test]
fn doctests_under_unittest_are_named() {
    let tests = "calc ()\nDoctest: calc ... ok\nadd (calc)\nDoctest: calc.add ... ok";
    check(
        &format!("{tests}\n\n{}\nRan 2 tests in 0.001s\n\nOK", "-".repeat(70)),
        "2 passed, 0 failed, 0 skipped; complete\n  Passed calc\n  Passed calc.add",
    );
}

#[test]
fn surefire_3_failures_are_keyed_as_in_its_reports() {
    check(
        "[ERROR] app.A.adds(int)[2] -- Time elapsed: 0.01 s <<< FAILURE!\n\
         [ERROR] Tests run: 3, Failures: 1, Errors: 0, Skipped: 0",
        "2 passed, 1 failed, 0 skipped\n  Failed app.A > adds(int)",
    );
}

#[test]
fn report_dialects() {
    for (xml, expected) in [
        ("<testsuites/>", "0 passed, 0 failed, 0 skipped; complete"),
        (r#"<testsuite tests="5" failures="1" skipped="1"/>"#, "3 passed, 1 failed, 1 skipped"),
        (
            r#"<testsuite name="/home/a/s"><testcase name="a &amp; b" status="notrun"/></testsuite>"#,
            "0 passed, 0 failed, 1 skipped; complete\n  Skipped s > a & b",
        ),
        (
            "\u{feff}<testsuite><testcase classname='A' name='[2] x'><system-out><![CDATA[<failure/>]]></system-out></testcase></testsuite>",
            "1 passed, 0 failed, 0 skipped; complete\n  Passed A > x",
        ),
    ] {
        assert_eq!(show(&junit(&[xml]).unwrap()), expected, "{xml}");
    }
}
