//! Combines the ratchet, which sees one run, with the evidence of repeated runs into the verdict on an
//! attempt.

use super::evidence::{Fault, Terms};
use super::{Facts, Measure, Ruling, judge};

/// Returns what the verify command has to show on an attempt. `before` is the run on the last accepted tree,
/// and `after` is the attempt's first run.
pub fn attempt_terms(base: &Measure, before: &Measure, after: &Measure, facts: Facts) -> Terms {
    let ruling = judge(before, after, facts);
    // A timeout or a compiler error would only happen again, so neither is worth a second run.
    let is_conclusive =
        after.exit.is_none() || (after.results.build_failed && !after.ran_tests() && before.ran_tests());
    if is_conclusive || matches!(ruling, Ruling::Broken | Ruling::Red) {
        // This requirement is always met, so nothing runs again and the ratchet alone decides.
        return Terms { owed: after.failing(), may_fail_unnamed: true, ..Terms::default() };
    }
    let on_base = base.failing();
    let (old, added_since_base) = before.failing().into_iter().partition(|name| on_base.contains(name));
    Terms {
        owed: if facts.in_debt { added_since_base } else { Default::default() },
        may_fail_unnamed: matches!(ruling, Ruling::Accepted { .. }),
        ..Terms::no_new_failures(old)
    }
}

/// Returns the ratchet's verdict, unless the evidence found a `fault` that one run does not show.
pub fn judge_with_evidence(before: &Measure, after: &Measure, facts: Facts, fault: Option<&Fault>) -> Ruling {
    let ruling = judge(before, after, facts);
    match fault {
        None => ruling,
        // A later task or cycle may fix these tests. The final gate rejects the work if none does.
        Some(Fault::Unexcused { .. }) if facts.tasks_remain || facts.may_stay_broken => ruling,
        Some(_) if matches!(ruling, Ruling::Failing(_) | Ruling::Rejected(_)) => ruling,
        Some(fault) => Ruling::Failing(fault.reason("the verify command", after.exit)),
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::measure;
    use super::*;

    #[test]
    fn only_a_failure_of_the_base_that_was_never_fixed_is_old() {
        let tests_pending = Facts { in_debt: true, ..Facts::default() };
        for (base, before, facts, old, owed) in [
            ("1: a !x", "1: a !x", Facts::default(), true, false),
            ("1: a !x", "0: a x", Facts::default(), false, false),
            ("0: a x", "1: a !x", Facts::default(), false, false),
            ("0: a", "1: a !x", tests_pending, false, true),
        ] {
            let terms = attempt_terms(&measure(base), &measure(before), &measure("1: a !x"), facts);
            assert_eq!((terms.old.contains("x"), terms.owed.contains("x")), (old, owed), "{base}, {before}");
        }
    }

    #[test]
    fn a_failure_without_an_excuse_has_until_the_last_task() {
        let failing = measure("1: !x");
        let fault = Fault::Unexcused { tests: vec!["x".into()], why: "no test passes".into() };
        for tasks_remain in [true, false] {
            let facts = Facts { tasks_remain, ..Facts::default() };
            let ruling = judge_with_evidence(&failing, &failing, facts, Some(&fault));
            assert_eq!(matches!(ruling, Ruling::Accepted { .. }), tasks_remain);
        }
    }
}
