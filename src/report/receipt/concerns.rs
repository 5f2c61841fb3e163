//! What should worry a reviewer, and where the proof ends.

use crate::model::{Attempt, Phase, Run, Severity, Subject, text};

/// Short phrases, the gravest first. None means that there is nothing to look at beyond the change itself.
pub fn concerns(run: &Run) -> Vec<String> {
    let counted =
        |n: usize, noun: &str, rest: &str| (n > 0).then(|| format!("{}{rest}", text::count(n, noun)));
    let named = |what: &str, names: &[String]| {
        (!names.is_empty()).then(|| format!("{what}: {}", text::list(names, 5, ", ")))
    };
    let open = |severity| run.review.open().filter(|item| item.severity == severity).count();
    let dismissed = run
        .review
        .feedback
        .items
        .iter()
        .filter(|item| item.is_dismissed_critical() && !run.is_waived(&item.id));
    let criteria = run.criteria();
    let unchecked =
        criteria.iter().filter(|own| own.needs_reading() || (own.left_to_user && !own.waived)).count();
    let all = [
        has_no_verify_command(run).then(|| "unverified: there is no verify command".into()),
        (run.valid_pass().is_some() && run.ran_no_test()).then(|| "unverified: no test ran".into()),
        counted(open(Severity::Critical), "critical finding", " open"),
        counted(dismissed.count(), "critical finding", " dismissed"),
        counted(open(Severity::Important), "important finding", " open"),
        run.visual_checks
            .last()
            .filter(|seen| !seen.is_clean())
            .map(|seen| format!("in a browser: {}", seen.summary())),
        run.verification
            .as_ref()
            .filter(|seen| !seen.is_clean())
            .map(|seen| format!("test plan: {}", seen.summary())),
        named("the verify command was changed during the run, from", &run.earlier_verify),
        run.imported.then(|| "taken over from a state file, with earlier steps unrecorded".into()),
        counted(run.waivers.len(), "waiver", ""),
        named("failing at the base and still", run.valid_pass().map_or(&[], |pass| &pass.tolerated)),
        run.removals().any(|removal| removal.count != Some(0)).then(|| "tests were removed".into()),
        counted(run.flags().count(), "flag", " on changes to the tests"),
        counted(run.flaky.len(), "flaky test", ""),
        counted(
            run.new_tests.as_ref().map_or(0, |new_tests| new_tests.pass_on_base.len()),
            "new test",
            " passing without the change",
        ),
        (unchecked > 0)
            .then(|| format!("{unchecked} of {} criteria not checked by a command", criteria.len())),
        is_unreviewed(run).then(|| "changes made after the review".into()),
    ];
    all.into_iter().flatten().chain(run.left_out_concerns()).collect()
}

/// The command is looked for after the set-up, so nothing is known of it while that has never passed.
fn has_no_verify_command(run: &Run) -> bool {
    let is_just_imported = run.imported && run.calls.is_empty() && run.next().is_some();
    run.commands.verify.is_none() && run.phase != Phase::None && !is_just_imported
}

/// Whether anything but a clean merge of the base came after the last reviewer.
fn is_unreviewed(run: &Run) -> bool {
    run.review.ended && run.changed_since_review
}

pub(super) fn caveats(run: &Run) -> Vec<String> {
    let pass = run.valid_pass();
    let hides = pass.filter(|pass| !pass.tolerated.is_empty()).and_then(|pass| {
        match (pass.stopped_early, run.commands.detected) {
            (true, _) => {
                Some("The verify command stopped at a tolerated failure, so the tests after it did not run.")
            }
            (_, false) => Some(
                "If the verify command stops at a failure, a tolerated one may hide whatever comes after it.",
            ),
            _ => None,
        }
    });
    let by_fixer = |attempt: &&Attempt| {
        matches!(attempt.subject, Subject::Conflict { .. } | Subject::FinalGate { early: false, .. })
    };
    let late_fix = run.attempts.iter().filter(by_fixer).any(|attempt| attempt.accepted().is_some());
    let all = [
        has_no_verify_command(run).then(|| "No verify command was set or found, so the work is unverified.".into()),
        hides.map(String::from),
        pass.filter(|pass| !pass.fresh)
            .map(|_| "The final gate ran in the run's worktree, not in a fresh checkout.".into()),
        run.new_tests
            .as_ref()
            .and_then(|new_tests| new_tests.unchecked.as_ref())
            .map(|why| format!("Whether the new tests fail without the change was not checked: {why}.")),
        run.visual_checks.last().into_iter().chain(&run.verification).find(|seen| seen.commit != run.head).map(|seen| {
            format!("The running app was tried at {}, and the branch has moved since.", text::short(&seen.commit))
        }),
        run.review.cross_skipped.as_ref().map(|why| format!("The cross review was skipped: {why}")),
        is_unreviewed(run).then(|| {
            let who = if late_fix { "A fixer" } else { "A person" };
            format!("{who} changed the branch after the review, and no reviewer has read that.")
        }),
        run.imported.then(|| "The run was taken over from a state file, so only the final gate vouches for its earlier steps.".into()),
        run.commands.task_verify.as_ref().map(|quick| format!("Attempts ran `{quick}`, and the verify command judged them only together.")),
];
    all.into_iter().flatten().collect()
}
