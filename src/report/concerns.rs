//! Lists what a reviewer of the work should look at, and what the run did not verify.

use super::inert;
use crate::model::{Attempt, FinalPass, Phase, Purpose, Run, Severity, Step, Subject, ended, text};

/// Returns short phrases for what deserves a look beyond the change itself, the most serious first.
pub fn concerns(run: &Run) -> Vec<String> {
    let mut list = Concerns::default();
    if has_no_verify_command(run) {
        list.add("unverified: there is no verify command");
    }
    if (run.valid_pass().is_some() && run.ran_no_test()) || checked_branch_without_tests(run) {
        list.add("unverified: no test ran");
    }

    let open = |severity| run.review.open().filter(|finding| finding.severity == severity).count();
    let findings = run.review.feedback.items.iter();
    let dismissed = findings.filter(|finding| finding.is_dismissed_critical() && !run.is_waived(&finding.id));
    list.add_count(open(Severity::Critical), "critical finding", " open");
    list.add_count(dismissed.count(), "critical finding", " dismissed");
    let disproved = run.review.feedback.items.iter().filter(|finding| finding.is_dismissed_against_proof());
    list.add_count(disproved.count(), "finding", " dismissed in spite of a failing check");
    let unmet: Vec<String> = run.unmet_criteria().into_iter().map(|(criterion, _)| criterion.id).collect();
    if !unmet.is_empty() {
        list.add(format!("{} not met, says the reviewer", text::list(&unmet, 5, ", ")));
    }
    list.add_count(open(Severity::Important), "important finding", " open");

    for (label, inspection) in
        [("in a browser", run.visual_checks.last()), ("test plan", run.verification.as_ref())]
    {
        if let Some(inspection) = inspection
            && !inspection.is_clean()
        {
            list.add(format!("{label}: {}", inspection.summary()));
        }
    }
    if !run.earlier_verify.is_empty() {
        let commands: Vec<String> =
            run.earlier_verify.iter().map(|command| inert::command(command)).collect();
        list.add(format!("the verify command was changed during the run, from: {}", commands.join(", ")));
    }
    if run.imported {
        list.add("taken over from a state file, with earlier steps unrecorded");
    }
    list.add_count(run.waivers.len(), "waiver", "");
    if run.next().is_none_or(|next| next > Step::Review) {
        list.add_count(run.unread_guidance().count(), "instruction", " from a person that no call was given");
    }

    if let Some(pass) = run.valid_pass() {
        list.add_names("failing on the base, and still failing", &pass.tolerated);
    }
    if let Some(verdict) = &run.branch_verdict {
        if run.is_temporary() {
            list.add_names("failing on the base, and still failing", &verdict.tolerated);
        }
        list.add_names("against the rules for runs, and let through", &verdict.excused_rules);
    }
    if run.removals().any(|removal| removal.count != Some(0)) {
        list.add("tests were removed");
    }
    list.add_count(run.flags().count(), "flag", " on changes to the tests");
    list.add_count(run.remaining_shortcuts().len(), "flag", " on code that may fake a pass");
    if let Some(lines) = run.oversize() {
        list.add(format!("a large change: {lines} lines, not counting generated files"));
    }
    list.add_count(run.flaky.len(), "flaky test", "");
    if let Some(new_tests) = &run.new_tests {
        list.add_count(new_tests.of_concern().len(), "new test", " passing without the change");
    }

    let uncaught = run.mutants.trials.iter().filter(|trial| trial.has_caught_none());
    let uncaught: usize = uncaught.map(|trial| trial.mutants.len()).sum();
    if uncaught == 1 {
        list.add("the tests did not catch the one bug put into a changed line");
    } else if uncaught > 1 {
        list.add(format!("the tests caught none of {uncaught} bugs put into changed lines"));
    }

    let criteria = run.criteria();
    let unchecked = criteria
        .iter()
        .filter(|criterion| criterion.needs_reading() || (criterion.left_to_user && !criterion.waived))
        .filter(|criterion| run.verdict_on(criterion).is_none())
        .count();
    if unchecked > 0 {
        list.add(format!("{unchecked} of {} criteria not checked by a command", criteria.len()));
    }
    if changed_after_review(run) {
        list.add("changes made after the review");
    }
    list.0.extend(run.left_out_concerns());
    list.0
}

#[derive(Default)]
struct Concerns(Vec<String>);

impl Concerns {
    fn add(&mut self, concern: impl Into<String>) {
        self.0.push(concern.into());
    }

    /// Adds a phrase such as "2 critical findings open", unless the count is 0.
    fn add_count(&mut self, count: usize, noun: &str, rest: &str) {
        if count > 0 {
            self.add(format!("{}{rest}", text::count(count, noun)));
        }
    }

    /// Adds a label with a list of names, unless there are no names.
    fn add_names(&mut self, label: &str, names: &[String]) {
        if !names.is_empty() {
            self.add(format!("{label}: {}", text::list(names, 5, ", ")));
        }
    }
}

/// Returns a sentence for each thing that the run did not verify.
pub fn caveats(run: &Run) -> Vec<String> {
    let mut caveats: Vec<String> = Vec::new();
    if has_no_verify_command(run) {
        caveats.push("No verify command was set or found, so the work is unverified.".into());
    }
    if run.source_branch().is_some_and(|source| source.is_strangers) {
        caveats.push(
            "The branch has commits from outside this clone, so it ran without your own variables and local files. \
             If a test needs them, add `--trust`."
                .into(),
        );
    }
    if let Some(pass) = run.valid_pass() {
        caveats.extend(skipped_tests_caveat(run, pass).map(String::from));
        if !pass.fresh {
            caveats.push("The final gate ran in the run's worktree, not in a fresh checkout.".into());
        }
    }
    if let Some(why) = run.new_tests.as_ref().and_then(|new_tests| new_tests.unchecked.as_ref()) {
        caveats.push(format!("Whether the new tests fail without the change was not checked: {why}."));
    }
    caveats.extend(run.commands.format.iter().filter_map(|command| formatter_caveat(run, command)));
    if let Some(why) = run.mutants.trials.iter().rev().find_map(|trial| trial.gap) {
        caveats.push(format!("Some or all mutants were not tried, since {why}."));
    }
    let mut inspections = run.visual_checks.last().into_iter().chain(&run.verification);
    if let Some(outdated) = inspections.find(|inspection| inspection.commit != run.head) {
        let commit = outdated.commit.short();
        caveats.push(format!("The running app was tried at {commit}, and the branch has moved since."));
    }
    if let Some(why) = &run.review.cross_skipped {
        caveats.push(format!("The cross review was skipped: {why}"));
    }
    if changed_after_review(run) {
        let who = if run.attempts.iter().any(is_accepted_late_fix) { "A fixer" } else { "A person" };
        caveats.push(format!(
            "{who} changed the branch after the review, and no reviewer has read that change."
        ));
    }
    if run.imported {
        caveats.push(
            "The run was taken over from a state file. Only the final gate has checked the work of its earlier steps."
                .into(),
        );
    }
    if let Some(quick) = &run.commands.task_verify {
        caveats.push(format!(
            "Each attempt was checked with {}. The verify command checked only their combined result.",
            inert::command(quick)
        ));
    }
    caveats
}

/// Says that a format command did not do its work, if that is so for the last time that it ran.
fn formatter_caveat(run: &Run, command: &str) -> Option<String> {
    let last = run.checks_of(command).rfind(|check| check.purpose == Purpose::Format)?;
    let what = match last.exit {
        Some(0) => return None,
        // This is the shell's exit code for a command that it cannot find.
        Some(127) => "was not found".into(),
        exit => ended(exit),
    };
    Some(format!("The formatter {} {what}, so it formatted nothing.", inert::command(command)))
}

/// Warns that a tolerated failure has kept, or may have kept, other tests from running.
fn skipped_tests_caveat(run: &Run, pass: &FinalPass) -> Option<&'static str> {
    if pass.tolerated.is_empty() {
        None
    } else if pass.stopped_early {
        Some(
            "Some tests did not run. The verify command stops at its first failure, and one test already fails \
             on the base.",
        )
    } else if run.commands.detected {
        // A detected command uses a known test runner, whose output would have shown an early stop.
        None
    } else {
        Some(
            "Some tests already fail on the base. If the verify command stops at its first failure, the tests \
             after that failure did not run.",
        )
    }
}

/// Whether the run is known to have no verify command. The command is detected after the set-up, so a run
/// that has not passed its set-up may still get one.
fn has_no_verify_command(run: &Run) -> bool {
    let is_just_imported = run.imported && run.calls.is_empty() && run.next().is_some();
    run.commands.verify.is_none() && run.phase != Phase::None && !is_just_imported
}

/// Whether `check` has let a branch pass on which no test passed.
fn checked_branch_without_tests(run: &Run) -> bool {
    let check = run.branch_verdict.as_ref().and_then(|verdict| run.check(verdict.check?));
    let has_no_pass = check.and_then(|check| check.counts).is_some_and(|counts| counts.passed == 0);
    run.is_temporary() && run.has_branch_passed() && has_no_pass
}

/// Whether the branch changed after the review ended, other than by a clean merge of the base.
fn changed_after_review(run: &Run) -> bool {
    run.review.ended && run.changed_since_review
}

/// Whether the attempt is an accepted fix of a kind that is made after the review.
fn is_accepted_late_fix(attempt: &Attempt) -> bool {
    let is_late =
        matches!(attempt.subject, Subject::Conflict { .. } | Subject::FinalGate { early: false, .. });
    is_late && attempt.accepted().is_some()
}
