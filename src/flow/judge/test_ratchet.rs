//! Runs the tests on a candidate, as often as the ratchet needs in order to rule.

use anyhow::Result;

use super::halt::Halt;
use super::veto;
use crate::agent::prompt::PromptData;
use crate::flow::agents::Agents;
use crate::flow::briefs;
use crate::flow::checks::{self, Checked, Required};
use crate::flow::context::{CHANGED_BY_READER, OnReset, RunContext};
use crate::gate::flags::TestChanges;
use crate::gate::ratchet::evidence::Fault;
use crate::gate::ratchet::{
    AttemptFacts, RatchetVerdict, TestRun, attempt_requirement, judge, judge_with_evidence,
};
use crate::model::{
    Acceptance, Attempt, CommitId, Event, FEWER_TESTS, Purpose, Rejection, Removal, Run, Subject, text,
};
use crate::report::terminal;
use crate::setup::Prepared;

/// Compares the tests of `candidate`, which the worktree holds, with those of the last accepted tree. `declared` is
/// the agent's reason for removing tests.
///
/// Returns the ratchet's part of the acceptance, and the results in words for a reviewer.
pub async fn ratchet(
    ctx: &RunContext,
    attempt: &Attempt,
    candidate: &CommitId,
    test_changes: &TestChanges,
    declared: Option<String>,
) -> Result<(Acceptance, String), Halt> {
    let commands = checks::commands(&ctx.run(), &ctx.settings());
    let Some(command) = commands.for_attempt_at(&attempt.subject) else { return Ok(Default::default()) };
    let is_quick = commands.verify.as_ref() != Some(command);
    let declared =
        if is_quick { declared } else { declared.or_else(|| declared_under_quick_command(&ctx.run())) };

    let tree = ctx.repo.tree(candidate).await?;
    // A declared removal may change the verdict on the same results.
    if declared.is_none()
        && let Some(rejection) = ctx.run().standing_rejection(attempt, command, &tree)
    {
        terminal::note("these files have failed the tests twice already, and are not tested again");
        let output =
            format!("An earlier attempt left the very same files. They gave:\n\n{}", rejection.output);
        return Err(Rejection { output, ..rejection.clone() }.into());
    }
    compare(ctx, &attempt.subject, command, candidate, test_changes, declared).await
}

/// Does the work of [`ratchet`] with `command`, for any change that `subject` stands for.
pub(super) async fn compare(
    ctx: &RunContext,
    subject: &Subject,
    command: &str,
    candidate: &CommitId,
    test_changes: &TestChanges,
    declared: Option<String>,
) -> Result<(Acceptance, String), Halt> {
    let is_quick = checks::commands(&ctx.run(), &ctx.settings()).verify.as_deref() != Some(command);
    // What was declared for a person's branch holds for the fixers that make it pass, too.
    let declared =
        if *subject == Subject::Branch { declared.or(ctx.run().declared_for_branch()) } else { declared };
    let tree = ctx.repo.tree(candidate).await?;
    let mut before = last_accepted_for(ctx, subject).await?;
    let first = checks::check(ctx, ctx.worktree.checkout()?, command, &tree, Purpose::Attempt).await?;
    if checks::replace_shared_baseline(ctx, command, candidate, &first.test_run).await? {
        before = last_accepted_for(ctx, subject).await?;
    }
    let has_stopped_running = before.test_run.ran_tests() && !first.test_run.ran_tests();
    let last_accepted_is_broken = has_stopped_running && !still_runs(ctx, &before, candidate).await?;
    let facts = AttemptFacts {
        adds_tests: test_changes.adds_tests(),
        only_adds_tests: test_changes.only_adds_tests(),
        tasks_remain: work_remains_after(&ctx.run(), subject),
        may_stay_broken: matches!(subject, Subject::Cycle { .. }),
        has_pending_tests: ctx.run().has_failing_new_tests,
        declared: declared.is_some(),
        last_accepted_is_broken,
    };

    let base = base_of(&ctx.run(), subject);
    let baseline = ctx.run().baseline(command, &base).and_then(|check| checks::recall(ctx, check.id));
    let on_base = baseline.unwrap_or_default().test_run;
    let required = Required {
        label: "the verify command",
        command,
        purpose: Purpose::Attempt,
        tree: &tree,
        commit: candidate,
        base: &base,
        users_checkout: None,
    };
    let requirement = |after: &TestRun| attempt_requirement(&on_base, &before.test_run, after, facts);
    let (mut after, diagnosis) = checks::gather_evidence(ctx, required, first, requirement).await?;
    after.test_run = after.test_run.with_passed(&diagnosis.flaky);

    let old = before.test_run.counts();
    let new = after.test_run.counts();
    let results = match after.test_run.results.counts {
        Some(_) => format!("Before: {old}.\nNow: {new}."),
        None => "The command passed.".into(),
    };
    let acceptance =
        match judge_with_evidence(&before.test_run, &after.test_run, facts, diagnosis.fault.as_ref()) {
            RatchetVerdict::Broken => {
                let command = text::line(command, 200);
                let reason = format!("`{command}` runs no test, not even without the change");
                return Err(checks::broken_environment(&ctx.run(), &reason, &after.output).into());
            }
            RatchetVerdict::Failing(reason) | RatchetVerdict::Rejected(reason) => {
                let tests = diagnosis.fault.as_ref().map_or(&[][..], Fault::tests);
                let output = after.failures.report(&after.test_run, tests);
                return Err(Rejection { broke: true, ..Rejection::new(reason, output) }.into());
            }
            RatchetVerdict::Red => {
                // Later attempts are compared with these results only if the new failures did not hide old tests.
                let is_comparable = after.test_run.ran_tests() && new.failed > 0 && new.passed >= old.passed;
                let last_accepted = if is_comparable { Some(after.id) } else { None };
                Acceptance { leaves_tests_failing: true, last_accepted, ..Acceptance::default() }
            }
            RatchetVerdict::Accepted { flags, removed, lost } => Acceptance {
                removal: removal(declared, removed, lost, is_quick),
                flags,
                leaves_tests_failing: facts.has_pending_tests && !after.test_run.is_green(),
                last_accepted: Some(after.id),
                ..Acceptance::default()
            },
        };
    Ok((acceptance, results))
}

/// The results that an attempt at `subject` will be compared with. Where no command is known yet, the attempt may
/// add the first, and is compared with an empty pass.
pub async fn last_accepted_for(ctx: &RunContext, subject: &Subject) -> Result<Checked> {
    let commands = ctx.run().commands.clone();
    let base = base_of(&ctx.run(), subject);
    match commands.for_attempt_at(subject) {
        Some(command) => checks::last_accepted(ctx, command, &base).await,
        None => {
            Ok(Checked { test_run: TestRun { exit: Some(0), ..TestRun::default() }, ..Checked::default() })
        }
    }
}

/// If the attempts ran a quicker command, puts all their work through the ratchet of the full command. `after` is
/// what check `id` showed of the head.
pub async fn ratchet_full_suite(
    ctx: &RunContext,
    agents: &Agents,
    id: usize,
    after: &TestRun,
) -> Result<Option<Rejection>> {
    let run = ctx.run();
    let (Some(command), Some(_)) = (&run.commands.verify, &run.commands.task_verify) else { return Ok(None) };
    let before = checks::last_accepted(ctx, command, &run.base.commit).await?;
    let declared = run.removals().next().is_some() || run.is_waived(FEWER_TESTS);
    let flags = match judge(&before.test_run, after, AttemptFacts { declared, ..AttemptFacts::default() }) {
        RatchetVerdict::Failing(reason) | RatchetVerdict::Rejected(reason) => {
            return Ok(Some(Rejection::new(reason, "")));
        }
        RatchetVerdict::Accepted { flags, .. } => flags,
        RatchetVerdict::Broken | RatchetVerdict::Red => Vec::new(),
    };
    if !flags.is_empty() {
        let diff = Some(briefs::diff(ctx, &run.base.commit, &run.head).await?);
        let context = PromptData { flags: flags.clone(), diff, ..briefs::brief(ctx).await? };
        let vetoed =
            veto::ask_for_veto(ctx, agents, &run.head, &format!("whole-{}", run.head), None, context).await;
        ctx.worktree.settle(&ctx.recorder, OnReset::Backup(CHANGED_BY_READER)).await?;
        match vetoed {
            Ok(()) => ctx.record(Event::Flagged { flags })?,
            Err(Halt::Rejected(rejection)) => return Ok(Some(rejection)),
            Err(Halt::Failed(error)) => return Err(error),
        }
    }
    ctx.record(Event::LastAcceptedSet { command: command.clone(), check: Some(id) })?;
    Ok(None)
}

/// The base that the result of an attempt at `subject` builds on.
pub(super) fn base_of(run: &Run, subject: &Subject) -> CommitId {
    match subject {
        Subject::Conflict { base, .. } => base.clone(),
        _ => run.base.commit.clone(),
    }
}

/// The reason of a removal that only the quicker command has seen so far. It holds for the full command too.
fn declared_under_quick_command(run: &Run) -> Option<String> {
    run.removals().find(|removal| removal.count.is_none()).map(|removal| removal.reason.clone())
}

/// Whether a later attempt could still make tests pass that this attempt adds as failing.
pub fn work_remains_after(run: &Run, subject: &Subject) -> bool {
    match subject {
        Subject::Tasks { keys } => run.open_tasks().count() > keys.len(),
        Subject::Cycle { .. } => {
            run.goal.as_ref().is_some_and(|goal| goal.awaits_tests() || goal.tests.is_some())
        }
        _ => false,
    }
}

/// What to record of a declared removal. The quicker command cannot tell how many tests the full suite loses, so
/// under it the declaration is always kept, and has no count.
fn removal(declared: Option<String>, tests: Vec<String>, lost: usize, is_quick: bool) -> Option<Removal> {
    let reason = text::line(&declared?, 500);
    let count = match (is_quick, lost) {
        (true, _) => None,
        (false, 0) => return None,
        (false, lost) => Some(lost),
    };
    Some(Removal { reason, tests: tests.into_iter().take(1000).collect(), count })
}

/// Whether any test still runs on the last accepted tree. If none does, the environment is to blame.
async fn still_runs(ctx: &RunContext, last_accepted: &Checked, candidate: &CommitId) -> Result<bool> {
    let Some(check) = ctx.run().check(last_accepted.id).cloned() else { return Ok(true) };
    let checked =
        checks::check_older_tree(ctx, &check.command, &check.tree, Purpose::AcceptedAgain, candidate).await?;
    Ok(matches!(checked, Prepared::Ready(checked) if checked.test_run.ran_tests()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_removal_is_recorded_if_it_was_declared_and_may_have_cost_tests() {
        for (declared, lost, is_quick, expected_count) in [
            (None, 2, false, None),
            (Some("obsolete"), 0, false, None),
            (Some("obsolete"), 2, false, Some(Some(2))),
            (Some("obsolete"), 0, true, Some(None)),
            (Some("obsolete"), 2, true, Some(None)),
        ] {
            let found = removal(declared.map(String::from), Vec::new(), lost, is_quick);
            assert_eq!(found.map(|removal| removal.count), expected_count, "{declared:?} {lost} {is_quick}");
        }
    }
}
