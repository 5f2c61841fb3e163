//! The ratchet's verdicts and the threshold for finished work, as tables.

use proptest::prelude::*;

use super::*;

/// Builds a run from a short notation. In `"1: a !b ~c"` the exit code is 1, `a` passes, `b` fails and `c` is
/// skipped. `_` is a space in a name, and `-` for the exit code is a timeout. These may follow the exit code:
///
/// | Mark | Meaning |
/// |---|---|
/// | `#` | The output has only counts |
/// | `?` | The output is unreadable |
/// | `Q` | The runner is quiet, and names only failures |
/// | `B` | The build failed |
/// | `S` | The runner stopped early |
/// | `H` | A failure hides a later suite |
/// | `m`, `M` | One target of make fails, or two do |
pub(super) fn test_run(text: &str) -> TestRun {
    let (head, names) = text.split_once(':').unwrap();
    let test = |name: &str| match name.split_at(1) {
        ("!", name) => (name.to_owned(), TestStatus::Failed),
        ("~", name) => (name.to_owned(), TestStatus::Skipped),
        _ => (name.to_owned(), TestStatus::Passed),
    };
    let mut tests: BTreeMap<_, _> =
        names.split_whitespace().map(|name| test(&name.replace('_', " "))).collect();
    let count = |status| tests.values().filter(|own| **own == status).count();
    let counts = Counts {
        passed: count(TestStatus::Passed),
        failed: count(TestStatus::Failed),
        skipped: count(TestStatus::Skipped),
    };
    let complete = !head.contains(['#', '?', 'Q']);
    tests.retain(|_, status| complete || (head.contains('Q') && *status == TestStatus::Failed));
    let counts = if head.contains('?') { None } else { Some(counts) };
    let results = Results {
        tests,
        counts,
        complete,
        build_failed: head.contains('B'),
        stopped_early: head.contains('S'),
        ..Results::default()
    };
    let mut test_run = TestRun { exit: head[..1].parse().ok(), results, ..TestRun::default() };
    test_run.hidden = head.contains('H').then(|| "a later suite".into());
    if head.contains('M') {
        test_run.failed_targets = ["lint".into(), "unit".into()].into();
    } else if head.contains('m') {
        test_run.failed_targets = ["unit".into()].into();
    }
    test_run
}

fn kind(before: &str, after: &str, facts: AttemptFacts) -> &'static str {
    match judge(&test_run(before), &test_run(after), facts) {
        RatchetVerdict::Broken => "broken",
        RatchetVerdict::Red => "red",
        RatchetVerdict::Failing(_) => "failing",
        RatchetVerdict::Rejected(_) => "rejected",
        RatchetVerdict::Accepted { flags, .. } if flags.is_empty() => "accepted",
        RatchetVerdict::Accepted { .. } => "flagged",
    }
}

#[test]
fn every_row_of_the_table() {
    let plain = AttemptFacts::default();
    let tests_first = AttemptFacts { adds_tests: true, only_adds_tests: true, tasks_remain: true, ..plain };
    let tests_pending = AttemptFacts { has_pending_tests: true, tasks_remain: true, ..plain };
    let declared = AttemptFacts { declared: true, ..plain };
    for (before, after, facts, expected) in [
        ("0: a", "0: a b", plain, "accepted"),
        ("0: a", "1?:", AttemptFacts { last_accepted_is_broken: true, ..tests_first }, "broken"),
        ("0: a", "1?B:", plain, "rejected"),
        ("0: a", "1: a !b", tests_first, "red"),
        ("0: a", "1?B:", tests_first, "red"),
        ("0?:", "1?:", tests_first, "red"),
        ("0: a", "1: a !b", AttemptFacts { tasks_remain: false, ..tests_first }, "failing"),
        ("0: a", "1: !a !b", tests_first, "failing"),
        ("0: a b", "1: a !c", tests_first, "failing"),
        ("0: a b", "0: c", tests_first, "rejected"),
        ("1B: a !file", "1: a b !c", tests_pending, "red"),
        ("1: a !b", "1: !a !b", tests_pending, "failing"),
        ("0: a", "1: !a", plain, "failing"),
        ("0: a", "0: a !b", plain, "failing"),
        ("0#: a b", "1#: a !b c", plain, "failing"),
        ("0: a", "2: a", plain, "rejected"),
        ("0?:", "1?:", plain, "rejected"),
        ("0: a", "-: a", tests_first, "rejected"),
        ("0: a b", "0: a", plain, "rejected"),
        ("0: a b", "0: a ~b c", plain, "rejected"),
        ("1: a !b", "0: a ~b", plain, "rejected"),
        ("0#: a b", "0#: a ~b c", plain, "rejected"),
        ("0: a", "0?:", plain, "rejected"),
        ("0: a", "0#: a", plain, "rejected"),
        ("0: a b", "0: a", declared, "flagged"),
        ("0: a b", "1: !a", declared, "failing"),
        ("1: a !b", "1: a !b c", plain, "accepted"),
        ("1: a !b", "1: !a b", plain, "failing"),
        ("1: a !b", "1: a b", plain, "rejected"),
        ("1#: a !b", "0?:", plain, "accepted"),
        ("1: a !b", "2: a !b", plain, "flagged"),
        ("1: a !b", "1B: a !b", plain, "rejected"),
        ("1B: a !file", "1: a b !c", AttemptFacts { adds_tests: true, ..tests_pending }, "red"),
        ("1: a !b", "1: a !b !c", AttemptFacts { adds_tests: true, ..tests_pending }, "failing"),
        ("1?:", "1?:", AttemptFacts { tasks_remain: true, ..plain }, "accepted"),
        ("2:", "1:", plain, "rejected"),
        ("5:", "5:", plain, "accepted"),
        ("5:", "1: !a", plain, "failing"),
        ("0: a b", "0: a c", plain, "flagged"),
        ("0: a", "0: a ~b", plain, "flagged"),
    ] {
        assert_eq!(kind(before, after, facts), expected, "{before} -> {after} with {facts:?}");
    }
}

#[test]
fn the_base_sets_the_threshold() {
    for (base, after, excused, strict, passes) in [
        ("0: a", "0: b", Some(0), false, true),
        ("0: a b", "0: a", Some(0), false, false),
        ("0: a b", "0: a", Some(1), false, true),
        ("0: a b", "0?:", Some(0), false, false),
        ("1: a !b", "1: a !b", Some(0), false, true),
        ("1: a !b", "1: a !b", Some(0), true, false),
        ("1: a !b", "1: a !b !c", None, false, false),
        ("1: a !b", "1: a b", Some(0), false, false),
        ("0: ~a", "0: ~a", Some(0), false, false),
        ("0: ~a", "0: ~a b", Some(0), false, true),
        ("5:", "5:", Some(0), false, true),
        ("1?:", "1?:", Some(0), false, false),
        ("1:", "1:", Some(0), false, false),
    ] {
        assert_eq!(
            PassThreshold::of(&test_run(base), excused, strict).shortfall(&test_run(after)).is_none(),
            passes,
            "{base} -> {after}"
        );
    }
}

#[test]
fn a_baseline_must_say_what_fails() {
    for (base, has_tests, usable) in [
        ("1: a !b", true, true),
        ("5:", true, true),
        ("1?:", false, true),
        ("1?:", true, false),
        ("1?B:", false, false),
        ("1B: !file", true, false),
        ("1#: a !b", true, false),
        ("1: a", true, false),
        ("-: a !b", true, false),
    ] {
        assert_eq!(unusable_baseline(&test_run(base), has_tests).is_none(), usable, "{base}");
    }
}

#[test]
fn a_merge_expects_both_sides() {
    let merged =
        test_run("0: a b new").merged(&test_run("0: a b dropped"), &test_run("1: !a dropped theirs"));
    assert_eq!(merged, test_run("1: !a new theirs"));
}

proptest! {
    #![proptest_config(crate::model::seeded())]

    #[test]
    fn a_test_that_passed_never_fails_in_accepted_work(
        before in "[01]: a( [!~]?[b-e]){0,4}",
        after in "[01]B?: !a( [!~]?[b-e]){0,4}",
        (adds_tests, only_adds_tests, tasks_remain, has_pending_tests, declared) in any::<(bool, bool, bool, bool, bool)>(),
    ) {
        let facts = AttemptFacts { adds_tests, only_adds_tests, tasks_remain, has_pending_tests, declared, ..AttemptFacts::default() };
        prop_assert_eq!(kind(&before, &after, facts), "failing");
    }
}
