//! Combines the ratchet, which sees one run, with the evidence of repeated runs into the verdict on an
//! attempt.

use super::evidence::{Fault, Requirement};
use super::{AttemptFacts, RatchetVerdict, TestRun, judge};

/// Returns what the verify command has to show on an attempt. `before` is the run on the last accepted tree,
/// and `after` is the attempt's first run.
pub fn attempt_requirement(
    base: &TestRun,
    before: &TestRun,
    after: &TestRun,
    facts: AttemptFacts,
) -> Requirement {
    let verdict = judge(before, after, facts);
    // A timeout or a compiler error would only happen again, so neither is worth a second run.
    let is_conclusive =
        after.exit.is_none() || (after.results.build_failed && !after.ran_tests() && before.ran_tests());
    if is_conclusive || matches!(verdict, RatchetVerdict::Broken | RatchetVerdict::Red) {
        // This requirement is always met, so nothing runs again and the ratchet alone decides.
        return Requirement { pending: after.failing(), may_fail_unnamed: true, ..Requirement::default() };
    }
    let on_base = base.failing();
    let (old, added_since_base) = before.failing().into_iter().partition(|name| on_base.contains(name));
    Requirement {
        pending: if facts.has_pending_tests { added_since_base } else { Default::default() },
        may_fail_unnamed: matches!(verdict, RatchetVerdict::Accepted { .. }),
        ..Requirement::no_new_failures(old)
    }
}

/// Returns the ratchet's verdict, unless the evidence found a `fault` that one run does not show.
pub fn judge_with_evidence(
    before: &TestRun,
    after: &TestRun,
    facts: AttemptFacts,
    fault: Option<&Fault>,
) -> RatchetVerdict {
    let verdict = judge(before, after, facts);
    match fault {
        None => verdict,
        // A later task or cycle may fix these tests. The final gate rejects the work if none does.
        Some(Fault::Unexcused { .. }) if facts.tasks_remain || facts.may_stay_broken => verdict,
        Some(_) if matches!(verdict, RatchetVerdict::Failing(_) | RatchetVerdict::Rejected(_)) => verdict,
        Some(fault) => RatchetVerdict::Failing(fault.reason("the verify command", after.exit)),
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::test_run;
    use super::*;

    #[test]
    fn only_a_failure_of_the_base_that_was_never_fixed_is_old() {
        let tests_pending = AttemptFacts { has_pending_tests: true, ..AttemptFacts::default() };
        for (base, before, facts, old, pending) in [
            ("1: a !x", "1: a !x", AttemptFacts::default(), true, false),
            ("1: a !x", "0: a x", AttemptFacts::default(), false, false),
            ("0: a x", "1: a !x", AttemptFacts::default(), false, false),
            ("0: a", "1: a !x", tests_pending, false, true),
        ] {
            let requirement =
                attempt_requirement(&test_run(base), &test_run(before), &test_run("1: a !x"), facts);
            assert_eq!(
                (requirement.old.contains("x"), requirement.pending.contains("x")),
                (old, pending),
                "{base}, {before}"
            );
        }
    }

    #[test]
    fn a_failure_without_an_excuse_has_until_the_last_task() {
        let failing = test_run("1: !x");
        let fault = Fault::Unexcused { tests: vec!["x".into()], why: "no test passes".into() };
        for tasks_remain in [true, false] {
            let facts = AttemptFacts { tasks_remain, ..AttemptFacts::default() };
            let verdict = judge_with_evidence(&failing, &failing, facts, Some(&fault));
            assert_eq!(matches!(verdict, RatchetVerdict::Accepted { .. }), tasks_remain);
        }
    }
}
