//! The ratchet, as tables.

use super::run_of;
use crate::gate::change::Change;
use crate::gate::lint::{Comparison, Leeway, LintRun, compare, rejection};
use crate::model::lint::LintOutcome;

/// Returns the run of a linter that objects to each word that starts with `bad`, and names the line in its message.
fn lint(path: &str, text: &str) -> LintRun {
    let mut output = String::new();
    for (number, line) in (1..).zip(text.lines()) {
        for (column, word) in (1..).zip(line.split(' ')).filter(|(_, word)| word.starts_with("bad")) {
            output += &format!("{path}:{number}:{column}: B001 `{word}` on line {number}\n");
        }
    }
    run_of("flake8", i32::from(!output.is_empty()), &output)
}

fn new_lines(comparison: &Comparison) -> Vec<usize> {
    comparison.new.iter().map(|found| found.line).collect()
}

#[test]
fn an_old_diagnostic_is_tolerated_and_hides_no_new_one() {
    for (case, old, new, expected) in [
        ("lines are added above", "a\nuse bad\nb", "x\ny\na\nuse bad\nb", vec![]),
        ("it is indented", "a\nuse bad\nb", "a\nif x:\n    use bad\nb", vec![]),
        ("its line is edited", "a\nuse bad\nb", "a\nnow call bad twice\nb", vec![]),
        ("its line is wrapped", "a\ncall_a_function( bad )\nb", "a\ncall_a_function(\nbad\n)\nb", vec![]),
        ("it is moved", "use bad\na\nb\nc\nd", "a\nb\nc\nd\nuse bad", vec![]),
        ("it is fixed", "use bad\nbad2", "use good\nbad2", vec![]),
        ("the first one", "a", "a\nuse bad", vec![2]),
        ("a second one, above", "a\nb\nc\nuse bad", "call bad\na\nb\nc\nuse bad", vec![1]),
        ("a copy", "use bad\na", "use bad\na\nuse bad", vec![3]),
        ("a second one in its line", "use bad", "use bad bad", vec![1]),
        ("fixed here, added there", "use bad\na\nb\nc", "use good\na\nb\nc\ncall bad", vec![5]),
        (
            "fixed, and added just below",
            "a\nreturn the bad value",
            "a\nreturn the good value\ncall bad",
            vec![3],
        ),
        ("fixed, and added in a new function", "def f:\n  a bad", "def f:\n  1\n\ndef g:\n  b bad", vec![5]),
        ("the same, with braces", "f {\n  a bad\n}", "f {\n  1\n}\ng {\n  b bad\n}", vec![5]),
        ("fixed, and added further down", "total_x = bad", "total_x = 1.0\na\nb\nc\ntotal_y = bad", vec![5]),
        ("edited below new lines", "def f:\n  a bad", "def f:\n  c\n  d\n  e\n  if g:\n    b bad", vec![]),
        ("edited with its signature", "def f(a):\n  a bad", "def g:\n  1\ndef f(a, b):\n  b bad", vec![]),
        ("another in its place", "a\nuse bad\nb", "a\nuse bad_too\nb", vec![2]),
    ] {
        let comparison =
            compare("flake8", &lint("a.py", old), &lint("a.py", new), &[Change::of("a.py", old, new)]);
        assert_eq!((new_lines(&comparison), comparison.is_unexplained), (expected, false), "{case}");
    }
}

#[test]
fn a_diagnostic_follows_a_renamed_file_but_goes_to_no_other() {
    let (old, new) = ("a\nuse bad", "x\na\nuse bad");
    let removed = Change::of("a.py", old, "");
    let added = Change::of("b.py", "", new);
    let renamed = Change { old: removed.old.clone(), new: added.new.clone() };
    let judge = |changes: &[Change]| compare("flake8", &lint("a.py", old), &lint("b.py", new), changes);
    assert_eq!(judge(&[renamed]).result.tolerated, 1);
    assert_eq!(new_lines(&judge(&[Change::of("a.py", old, "a"), added])), [3]);
}

/// The change rewrites line 1 of `a.py`, and leaves its other lines and all other files alone.
fn judge(command: &str, (old_exit, old): (i32, &str), (new_exit, new): (i32, &str)) -> Comparison {
    let change = Change::of("a.py", "old\n2\n3\n4", "new\n2\n3\n4");
    compare(command, &run_of(command, old_exit, old), &run_of(command, new_exit, new), &[change])
}

#[test]
fn only_what_fails_the_command_counts() {
    let error = "b.py:1:1: error: e";
    let warning = "b.py:2:1: warning: w";
    let both = &format!("{error}\n{warning}");
    let two_warnings = &format!("{warning}\na.py:1:1: warning: w");
    for (case, before, after, expected) in [
        ("warnings, and exit 0", (0, ""), (0, warning), vec![]),
        ("a warning beside an old error", (1, error), (1, both), vec![]),
        ("a warning that fails the command", (0, ""), (1, warning), vec![2]),
        ("one warning too many", (0, warning), (1, two_warnings), vec![1]),
        ("an old warning once the error is fixed", (1, both), (1, warning), vec![]),
        ("an old error with other words", (1, "b.py:1:1: E1 not A"), (1, "b.py:1:1: E1 not B"), vec![]),
        ("a new error in a file that was not changed", (1, error), (1, "b.py:4:1: error: f"), vec![4]),
    ] {
        let comparison = judge("mypy", before, after);
        assert_eq!((new_lines(&comparison), comparison.is_unexplained), (expected, false), "{case}");
    }
}

#[test]
fn what_comes_into_view_is_blamed_only_on_the_lines_that_were_written() {
    let now = "a.py:1: error: mine  [misc]\na.py:4: error: old  [misc]";
    for (command, before, expected, uncompared) in [
        ("mypy", "a.py:1: error: invalid  [syntax]", vec![1], 1),
        ("ruff check", "a.py:1:1: invalid-syntax: invalid", vec![1], 1),
        ("make lint", "a.py:1:1: F401 unused", vec![1], 1),
        ("flake8 && mypy", "a.py:1:1: F401 unused", vec![1, 4], 0),
        ("biome ci", "b.py:1:1: error: e\nDiagnostics not shown: 8.\nFound 9 errors.", vec![1], 1),
    ] {
        let comparison = judge(command, (1, before), (1, now));
        assert_eq!(
            (new_lines(&comparison), comparison.result.uncompared),
            (expected, uncompared),
            "{command}"
        );
    }
}

#[test]
fn a_command_that_may_hide_new_diagnostics_is_marked() {
    let error = "b.rs:1:1: error: e";
    let stopped = &format!("{error}\nerror: could not compile `b`");
    for (command, output, incomplete) in
        [("mypy", error, false), ("make lint", error, true), ("cargo clippy", stopped, true)]
    {
        assert_eq!(judge(command, (1, output), (1, output)).result.incomplete, incomplete, "{command}");
    }
}

#[test]
fn without_diagnostics_the_exit_codes_decide() {
    use LintOutcome::{Compared, CouldNotRun, NotCompared};
    let cut = |total| format!("b.py:1:1: error: e\nDiagnostics not shown: 5.\nFound {total} errors.");
    let (shorter, longer) = (&cut(6), &cut(7));
    let crash = (2, "bad configuration");
    for (case, command, before, after, expected) in [
        ("it breaks", "./style", (0, ""), crash, None),
        ("it is removed", "mypy", (0, ""), (127, ""), None),
        ("it crashes, where it had old errors", "mypy", (1, "a.py:1: error: e"), crash, None),
        ("a script crashes", "make lint", (1, "b.py:1: error: e"), crash, None),
        ("a script may have got further", "make lint", (1, "a.py:1: error: e"), crash, Some(NotCompared)),
        ("it fails on both sides", "./style", crash, crash, Some(NotCompared)),
        ("it is missing", "mypy", (127, ""), (127, ""), Some(CouldNotRun)),
        ("it was missing", "mypy", (127, ""), (1, "a.py:1: error: e"), Some(CouldNotRun)),
        ("a cut list grows", "biome ci", (1, shorter), (1, longer), None),
        ("a cut list shrinks", "biome ci", (1, longer), (1, shorter), Some(Compared)),
    ] {
        let comparison = judge(command, before, after);
        let outcome = if comparison.refuses() { None } else { Some(comparison.result.outcome) };
        assert_eq!(outcome, expected, "{case}");
    }
}

#[test]
fn an_attempt_may_leave_what_later_work_can_mend() {
    let now = "a.py:1: error: no f  [attr-defined]\ntest_a.py:2: error: no g  [attr-defined]\ntest_a.py:3:1: F401 unused";
    let clean = (0, "");
    let broken = (2, "a.py:1: error: invalid  [syntax]");
    let none = Leeway::default();
    for (before, leeway, expected) in [
        (clean, none, vec![1, 2, 3]),
        (clean, Leeway { adds_tests_first: true, ..none }, vec![3]),
        (clean, Leeway { has_pending_tests: true, ..none }, vec![1, 3]),
        (clean, Leeway { may_stay_broken: true, ..none }, vec![1, 2, 3]),
        (broken, none, vec![1]),
        (broken, Leeway { may_stay_broken: true, ..none }, vec![]),
    ] {
        let mut comparison = judge("mypy", before, (1, now));
        comparison.allow(leeway);
        assert_eq!(new_lines(&comparison), expected, "{leeway:?}");
    }
}

#[test]
fn what_any_earlier_commit_has_is_not_the_changes_doing() {
    let now = (1, "b.py:2:1: E1 e\nb.py:3:1: E2 e");
    let mut comparison = judge("flake8", (0, ""), now);
    comparison.confirm_with(&judge("flake8", (1, "b.py:2:1: E1 e"), now));
    assert_eq!(new_lines(&comparison), [3]);
}

#[test]
fn a_refusal_is_bounded_and_names_one_waiver_that_covers_it() {
    let many = compare("flake8", &lint("a.py", ""), &lint("a.py", &"bad\n".repeat(500)), &[]);
    let refusal = rejection(&[(many.clone(), String::new())]).unwrap();
    assert_eq!(refusal.reason, "`flake8` has 500 new diagnostics, such as a.py:1: `bad` on line 1 [B001]");
    assert!(refusal.output.ends_with("line 30 [B001]\nand 470 more"));
    assert_eq!(refusal.waivable, ["lint:a.py"]);

    let crashed = (judge("./style", (0, ""), (2, "")), "bad configuration".to_owned());
    let refusal = rejection(&[(many.clone(), String::new()), crashed]).unwrap();
    assert!(refusal.output.ends_with("$ ./style\nbad configuration"));
    assert_eq!(refusal.waivable, ["linters"]);

    let mut waived = many;
    waived.waive(|id| id == "lint:a.py");
    assert_eq!(rejection(&[(waived, String::new())]), None);
}
