//! Runs the tests on a candidate, as often as the ratchet needs in order to rule.

use anyhow::Result;

use super::halt::Halt;
use super::veto::veto;
use crate::agent::prompt::Context;
use crate::flow::agents::Agents;
use crate::flow::briefs;
use crate::flow::checks::{self, Checked, Required};
use crate::flow::context::{CHANGED_BY_READER, OnReset, RunContext};
use crate::gate::flags::Survey;
use crate::gate::ratchet::{Facts, Measure, Ruling, attempt_terms, judge, judge_with_evidence};
use crate::model::{
    Acceptance, Attempt, Event, FEWER_TESTS, Purpose, Rejection, Removal, Run, Subject, text,
};
use crate::setup::Prepared;

/// The base that the result of an attempt at `subject` builds on.
fn base_of(subject: &Subject, run: &Run) -> String {
    if let Subject::Conflict { base, .. } = subject { base.clone() } else { run.base.commit.clone() }
}

/// What an attempt at `subject` will be compared with. A command that only this attempt makes detectable has no past.
pub async fn last_accepted_for(ctx: &RunContext, subject: &Subject) -> Result<Checked> {
    let commands = ctx.run().commands.clone();
    let base = base_of(subject, &ctx.run());
    match commands.for_attempt_at(subject) {
        Some(command) => checks::last_accepted(ctx, command, &base).await,
        None => {
            Ok(Checked { measure: Measure { exit: Some(0), ..Measure::default() }, ..Checked::default() })
        }
    }
}

/// The ratchet's part of the acceptance, and the results in words. The worktree holds `candidate`.
pub async fn ratchet(
    ctx: &RunContext,
    attempt: &Attempt,
    candidate: &str,
    survey: &Survey,
    declared: Option<String>,
) -> Result<(Acceptance, String), Halt> {
    let commands = checks::commands(&ctx.run(), &ctx.settings());
    let Some(command) = commands.for_attempt_at(&attempt.subject) else { return Ok(Default::default()) };
    let is_quick = commands.verify.as_ref() != Some(command);
    // The full command meets for the first time what was declared under the quick one.
    let inherited = ctx
        .run()
        .removals()
        .find(|removal| removal.count.is_none() && !is_quick)
        .map(|removal| removal.reason.clone());
    let (declared, tree) = (declared.or(inherited), ctx.repo.tree(candidate).await?);
    let before = last_accepted_for(ctx, &attempt.subject).await?;
    let first = checks::check(ctx, ctx.worktree.checkout()?, command, &tree, Purpose::Attempt).await?;
    let own = if let Subject::Tasks { keys } = &attempt.subject { keys.len() } else { usize::MAX };
    let is_cycle = matches!(attempt.subject, Subject::Cycle { .. });
    let owes_tests = ctx.run().goal.as_ref().is_some_and(|goal| goal.awaits_tests() || goal.tests.is_some());
    let facts = Facts {
        adds_tests: survey.adds_tests(),
        only_adds_tests: survey.only_adds_tests(),
        tasks_remain: ctx.run().open_tasks().count() > own || (is_cycle && owes_tests),
        may_stay_broken: is_cycle,
        in_debt: ctx.run().in_debt,
        declared: declared.is_some(),
        standard_is_broken: before.measure.ran_tests()
            && !first.measure.ran_tests()
            && !still_runs(ctx, &before, candidate).await?,
    };
    let base = base_of(&attempt.subject, &ctx.run());
    let baseline = ctx.run().baseline(command, &base).and_then(|check| checks::recall(ctx, check.id));
    let on_base = baseline.unwrap_or_default().measure;
    let required = Required {
        label: "the verify command",
        command,
        purpose: Purpose::Attempt,
        tree: &tree,
        commit: candidate,
        base: &base,
        users_checkout: None,
    };
    let terms = |after: &Measure| attempt_terms(&on_base, &before.measure, after, facts);
    let (mut after, finding) = checks::gather_evidence(ctx, required, first, terms).await?;
    after.measure = after.measure.with_passed(&finding.flaky);
    let ruling = judge_with_evidence(&before.measure, &after.measure, facts, finding.fault.as_ref());
    let (was, is) = (before.measure.counts(), after.measure.counts());
    let results = after
        .measure
        .results
        .counts
        .map_or("The command passed.".into(), |_| format!("Before: {was}.\nNow: {is}."));
    let acceptance = match ruling {
        Ruling::Broken => {
            let command = text::line(command, 200);
            let reason = format!("`{command}` runs no test, not even on the last accepted tree");
            return Err(checks::broken_environment(&ctx.run(), &reason, &after.output).into());
        }
        Ruling::Failing(reason) | Ruling::Rejected(reason) => {
            return Err(Rejection { broke: true, ..Rejection::new(reason, after.output) }.into());
        }
        Ruling::Red => {
            let is_readable = after.measure.ran_tests() && is.failed > 0 && is.passed >= was.passed;
            Acceptance { red: true, last_accepted: is_readable.then_some(after.id), ..Acceptance::default() }
        }
        Ruling::Accepted { flags, removed, lost } => Acceptance {
            removal: declared.filter(|_| lost > 0 || is_quick).map(|reason| Removal {
                reason: text::line(&reason, 500),
                tests: removed.into_iter().take(1000).collect(),
                count: Some(lost).filter(|_| !is_quick),
            }),
            flags,
            red: facts.in_debt && !after.measure.is_green(),
            last_accepted: Some(after.id),
            ..Acceptance::default()
        },
    };
    Ok((acceptance, results))
}

/// Where attempts ran a quicker command, puts all that they did through the ratchet of the full one.
/// `after` is what check `id` of the head showed.
pub async fn ratchet_full_suite(
    ctx: &RunContext,
    agents: &Agents,
    id: usize,
    after: &Measure,
) -> Result<Option<Rejection>> {
    let run = ctx.run();
    let Some(command) = run.commands.verify.clone().filter(|_| run.commands.task_verify.is_some()) else {
        return Ok(None);
    };
    let before = checks::last_accepted(ctx, &command, &run.base.commit).await?;
    let declared = run.removals().next().is_some() || run.is_waived(FEWER_TESTS);
    let flags = match judge(&before.measure, after, Facts { declared, ..Facts::default() }) {
        Ruling::Failing(reason) | Ruling::Rejected(reason) => {
            return Ok(Some(Rejection::new(reason, "")));
        }
        Ruling::Accepted { flags, .. } => flags,
        Ruling::Broken | Ruling::Red => Vec::new(),
    };
    if !flags.is_empty() {
        let diff = Some(briefs::diff(ctx, &run.base.commit, &run.head).await?);
        let vetoed = veto(
            ctx,
            agents,
            &format!("whole-{}", run.head),
            None,
            Context { flags: flags.clone(), diff, ..briefs::brief(ctx).await? },
        )
        .await;
        ctx.worktree.settle(&ctx.recorder, OnReset::Backup(CHANGED_BY_READER)).await?;
        match vetoed {
            Ok(()) => ctx.record(Event::Flagged { flags })?,
            Err(Halt::Rejected(rejection)) => return Ok(Some(rejection)),
            Err(Halt::Failed(error)) => return Err(error),
        }
    }
    ctx.record(Event::LastAcceptedSet { command, check: Some(id) }).map(|()| None)
}

/// Whether any test still runs on the tree that set the standard.
async fn still_runs(ctx: &RunContext, last_accepted: &Checked, candidate: &str) -> Result<bool> {
    let Some(check) = ctx.run().check(last_accepted.id).cloned() else { return Ok(true) };
    let checked =
        checks::check_older_tree(ctx, &check.command, &check.tree, Purpose::AcceptedAgain, candidate).await?;
    Ok(matches!(checked, Prepared::Ready(checked) if checked.measure.ran_tests()))
}
