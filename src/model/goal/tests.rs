//! A goal's words, its scale, and its loop.

use jiff::Timestamp;
use proptest::prelude::*;

use super::*;
use crate::model::{Acceptance, Base, CommitId, Event, Rejection, Run, Source, Subject};

#[test]
fn the_value_is_the_last_number() {
    for (output, value) in [
        ("2 files, size: 80\n", Some(80.0)),
        ("took 1,234.5 ms.", Some(1234.5)),
        ("1,2,3", Some(3.0)),
        ("delta: -0.25", Some(-0.25)),
        ("run-7", Some(7.0)),
        ("loss 1e-3", Some(0.001)),
        ("ratio .5", Some(0.5)),
        ("\x1b[32m91.5%\x1b[0m", Some(91.5)),
        ("1e999", None),
        ("none", None),
    ] {
        assert_eq!(words::last_number(output), value, "{output}");
    }
}

#[test]
fn labelled_parts_leave_the_text() {
    let (goal, asked) = words::read(
        "Shrink it Scope: src/**, *.{js,css}\nMetric: size (lower is better)\nverify: `du -s x`\nGently.",
    );
    assert_eq!(goal.split_whitespace().collect::<Vec<_>>(), ["Shrink", "it", "Gently."]);
    let GoalTerms { metric, label, direction, scope, .. } = asked.terms;
    assert_eq!(
        (metric.unwrap(), label.unwrap(), direction),
        ("du -s x".into(), "size".into(), Some(Direction::Lower))
    );
    assert_eq!(scope.unwrap(), ["src/**", "*.{js,css}"]);
    assert_eq!(words::read("please verify: that it works").1, GoalRequest::default());
}

#[test]
fn a_label_is_read_as_it_was_meant_or_left_in_the_text() {
    let terms = |text| words::read(text).1.terms;
    assert_eq!(terms("x\nDirection: minimize").direction, Some(Direction::Lower));
    assert_eq!(terms("x\nDirection: higher_is_better").direction, Some(Direction::Higher));
    assert_eq!(terms("x\nMetric: size (smaller is better)").direction, Some(Direction::Lower));
    assert_eq!(terms("x\nMetric: max latency of lowercase names").direction, None);
    assert_eq!(terms("x\nTarget: under 200ms at p95").target, Some(200.0));
    assert_eq!(terms("x\nTarget: -1.5").target, Some(-1.5));
    assert_eq!(words::read("x Target: the v2 API"), ("x\nTarget: the v2 API".into(), GoalRequest::default()));
}

#[test]
fn only_whole_words_tell_the_archetype() {
    use Archetype::*;
    for (goal, expected) in [
        ("close the security hole", Harden),
        ("add a prefix", BuildFeature),
        ("make the address check pass", FixBroken),
        ("make the build pass", FixBroken),
        ("make this shippable", ShipReady),
    ] {
        assert_eq!(words::archetype(goal), expected, "{goal}");
    }
}

#[test]
fn what_measures_better() {
    use Archetype::*;
    use Progress::*;
    let reading = |(failing, passing, is_cut_off, value): (usize, usize, bool, Option<f64>)| Reading {
        failing,
        passing,
        is_cut_off,
        samples: Vec::from_iter(value),
        ..Reading::default()
    };
    for (archetype, best, new, expected) in [
        (FixBroken, (2, 5, false, None), (1, 6, false, None), Some(Gain)),
        (FixBroken, (2, 5, false, None), (2, 6, false, None), None),
        (FixBroken, (2, 5, false, None), (0, 5, false, None), None),
        (FixBroken, (1, 0, true, None), (4, 9, false, None), Some(Gain)),
        (FixBroken, (1, 0, true, None), (0, 0, false, None), Some(Gain)),
        (FixBroken, (4, 9, false, None), (1, 0, true, None), None),
        (BuildFeature, (2, 5, false, None), (2, 5, false, None), Some(Scaffolding)),
        (BuildFeature, (2, 5, false, None), (2, 4, false, None), None),
        (OptimizeMetric, (0, 0, false, Some(50.0)), (0, 0, false, Some(47.0)), Some(Gain)),
        (OptimizeMetric, (0, 0, false, Some(50.0)), (0, 0, false, Some(48.0)), None),
        (OptimizeMetric, (0, 3, false, Some(50.0)), (1, 3, false, Some(10.0)), None),
        (OptimizeMetric, (1, 3, false, Some(50.0)), (0, 4, false, Some(55.0)), Some(Gain)),
        (OptimizeMetric, (1, 3, false, Some(50.0)), (0, 4, false, Some(70.0)), None),
    ] {
        let terms =
            GoalTerms { direction: Some(Direction::Lower), target: Some(10.0), ..GoalTerms::default() };
        let spec = GoalSpec { archetype, terms, ..GoalSpec::default() };
        assert_eq!(
            spec.judge_progress(&reading(best), &reading(new), 2.0).ok(),
            expected,
            "{archetype} {best:?} to {new:?}"
        );
    }
}

/// Runs the loop from 100 downwards. Each attempt gives the next value, the last repeating, and `None` is a crash.
fn cycles(values: &[Option<u8>], target: Option<f64>, max_cycles: u32) -> (Run, GoalVerdict) {
    let mut run = Run::default();
    let apply = |run: &mut Run, event| run.apply(event, Timestamp::UNIX_EPOCH);
    let source = Source::Goal { text: "less".into() };
    let terms = GoalTerms {
        metric: Some("m".into()),
        direction: Some(Direction::Lower),
        target,
        ..GoalTerms::default()
    };
    apply(
        &mut run,
        Event::Created {
            name: "g".into(),
            source,
            worktree: "/w".into(),
            branch: "b".into(),
            base: Base::default(),
            imported: None,
        },
    );
    apply(&mut run, Event::GoalAsked { asked: GoalRequest { terms, max_cycles: Some(max_cycles) } });
    loop {
        let goal = run.goal.clone().unwrap();
        let attempt = run.attempts.len() + 1;
        match run.goal_move().unwrap() {
            Move::End(verdict) => return (run, verdict),
            Move::Measure => apply(
                &mut run,
                Event::Measured { reading: Reading { samples: vec![100.0], ..Reading::default() } },
            ),
            Move::Confirm => apply(&mut run, Event::MeasuredAfresh { reading: goal.best.unwrap() }),
            Move::Attempt(approach) => {
                let value = values[goal.cycles.len().min(values.len() - 1)];
                let commit = CommitId::fake(&attempt.to_string());
                let samples = Vec::from_iter(value.map(f64::from));
                let reading = Reading {
                    commit: commit.clone(),
                    samples,
                    flaw: value.is_none().then(String::new),
                    ..Reading::default()
                };
                let verdict = match goal.judge_progress(&reading) {
                    Ok(_) => crate::model::Verdict::Accepted(Acceptance {
                        commit: Some(commit),
                        ..Acceptance::default()
                    }),
                    Err(why) => crate::model::Verdict::Rejected(Rejection::new(why, "")),
                };
                apply(
                    &mut run,
                    Event::AttemptOpened {
                        subject: Subject::Cycle { approach },
                        continues: None,
                        in_slot: false,
                    },
                );
                apply(&mut run, Event::AttemptMeasured { reading, tests: Vec::new() });
                apply(&mut run, Event::AttemptJudged { attempt, verdict });
            }
        }
    }
}

#[test]
fn how_a_loop_ends() {
    use GoalVerdict::*;
    for (values, target, max_cycles, expected) in [
        (&[Some(80), Some(10)][..], Some(10.0), 2, (2, Converged)),
        (&[Some(80), Some(85)], Some(10.0), 50, (6, Plateau)),
        (&[Some(80), Some(85)], None, 50, (6, Converged)),
        (&[Some(100)], None, 50, (5, Plateau)),
        (&[Some(80), Some(70), Some(60)], None, 3, (3, Ceiling)),
        (&[Some(80), None], None, 50, (6, Blocked)),
        (&[None, None, None, None, Some(101)], Some(10.0), 50, (9, Plateau)),
        (&[Some(1)], Some(100.0), 50, (0, Converged)),
    ] {
        let (run, verdict) = cycles(values, target, max_cycles);
        assert_eq!((run.goal.unwrap().cycles.len(), verdict), expected, "{values:?} to {target:?}");
    }
}

proptest! {
    #![proptest_config(crate::model::seeded())]

    #[test]
    fn every_loop_ends_on_its_best(values in prop::collection::vec(prop::option::of(0..120_u8), 1..30), max_cycles in 1..40_u32) {
        let (run, verdict) = cycles(&values, Some(10.0), max_cycles);
        let goal = run.goal.unwrap();
        let best = goal.best.clone().unwrap();
let least = goal.history().into_iter().flatten().fold(f64::MAX, f64::min);
        prop_assert!(goal.cycles.len() <= max_cycles as usize);
        prop_assert_eq!((best.value(), best.commit), (Some(least), run.head));
        prop_assert_eq!(verdict == GoalVerdict::Converged, least <= 10.0);
    }

    #[test]
    fn no_text_is_a_fault(text in "(Verify: |Scope: |Metric: |\\PC|\n){0,30}") {
        prop_assert!(words::read(&text).0.len() <= text.len() * 2);
        prop_assert!(words::last_number(&text).is_none_or(f64::is_finite));
    }
}
