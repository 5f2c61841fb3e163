//! Takes a person's branch through the stages of the gate, as one change on top of its base.
//!
//! Nobody repairs the change between two stages, so every stage runs, and all that fails is reported together. Nothing
//! is formatted or committed, and a flag goes to no reviewer.

use anyhow::Result;

use super::halt::Halt;
use super::{change_rules, stages, test_ratchet, whole_change};
use crate::flow::context::{OnReset, RunContext};
use crate::flow::{checkouts, checks};
use crate::gate::flags::{TestChanges, shortcuts};
use crate::gate::lint;
use crate::gate::ratchet::{self, AttemptFacts, RatchetVerdict};
use crate::gate::rules::{self, Violation};
use crate::model::branch::{BranchVerdict, Failure, GateStage};
use crate::model::{Event, FEWER_TESTS, GateRule, Rejection, Subject, WholeChange, text};

/// The most broken rules that are listed.
const MOST_VIOLATIONS: usize = 50;

/// Judges the change from the run's base to its head, which the worktree holds, and records the verdict.
pub async fn judge_branch(ctx: &RunContext) -> Result<()> {
    let run = ctx.run();
    let before = ctx.repo.tree(&run.base.commit).await?;
    let tree = ctx.repo.tree(&run.head).await?;
    let mut verdict =
        BranchVerdict { commit: run.head.clone(), attempts: run.attempts.len(), ..BranchVerdict::default() };

    let (violations, mut test_changes) =
        change_rules::find_violations(ctx, &Subject::Branch, &before, &tree, &[]).await?;
    let (locks, _) = checks::locked_scripts(ctx).await?;
    add_violations(&mut verdict, &violations, &locks.paths);

    let is_declared = run.declared_for_branch().is_some();
    if let Err(rejection) = stages::judge_expected_failures(&mut test_changes, is_declared) {
        let waivable = vec![FEWER_TESTS.into()];
        verdict.failures.push(Failure::new(GateStage::Tests, Rejection { waivable, ..rejection }));
    }

    let set_up_failure = checkouts::set_up(ctx, ctx.worktree.checkout()?).await?;
    ctx.worktree.settle(&ctx.recorder, OnReset::Discard).await?;
    match set_up_failure {
        Some(Rejection { reason, output, .. }) => {
            let rejection = Rejection::new(reason, text::last_lines(&output, 25));
            verdict.failures.push(Failure::new(GateStage::SetUp, rejection));
        }
        None => {
            judge_lint(ctx, &mut verdict).await?;
            judge_tests(ctx, &mut verdict, &test_changes).await?;
            ctx.worktree.settle(&ctx.recorder, OnReset::Discard).await?;
        }
    }

    verdict.noted.commit = Some(run.head.clone());
    verdict.noted.flags.extend(test_changes.flags);
    verdict.noted.shortcuts = shortcuts::between(&ctx.repo, &before, &tree, "", &[]).await?;
    verdict.noted.whole_change = WholeChange {
        shortcuts: verdict.noted.shortcuts.clone(),
        lines: whole_change::lines_if_many(ctx, &run.base.commit, &run.head).await?,
    };
    ctx.record(Event::BranchJudged { verdict: Box::new(verdict) })
}

/// Sorts the violations into those that fail the branch and those that are only shown. `scripts` are the locked
/// scripts that the checks run.
fn add_violations(verdict: &mut BranchVerdict, violations: &[Violation], scripts: &[String]) {
    for violation in violations {
        let Some(rejection) = rules::rejection(std::slice::from_ref(violation)) else { continue };
        match failing_stage(violation.rule, scripts.contains(&violation.path)) {
            Some(GateStage::Scripts) => {
                let path = text::line(&violation.path, 200);
                let reason = format!("{path} was changed, and it is a script that judges the change");
                verdict.failures.push(Failure::new(GateStage::Scripts, Rejection { reason, ..rejection }));
            }
            Some(stage) => verdict.failures.push(Failure::new(stage, rejection)),
            None => verdict.excused_rules.push(rejection.reason),
        }
    }
    verdict.failures.truncate(MOST_VIOLATIONS);
    verdict.excused_rules.truncate(MOST_VIOLATIONS);
}

/// Returns the stage at which a branch fails for breaking `rule`. The rules that keep an agent to its job do not bind
/// a person, but no branch may rewrite its own judge.
fn failing_stage(rule: GateRule, is_script: bool) -> Option<GateStage> {
    match rule {
        GateRule::Locked if is_script => Some(GateStage::Scripts),
        GateRule::Locked | GateRule::Allowed | GateRule::Path => None,
        GateRule::Markers | GateRule::Secret | GateRule::Size | GateRule::Symlink => Some(GateStage::Rules),
    }
}

async fn judge_lint(ctx: &RunContext, verdict: &mut BranchVerdict) -> Result<()> {
    let base = [ctx.run().base.commit.clone()];
    for compared in checks::lint_change(ctx, &base, &verdict.commit).await? {
        match lint::rejection(std::slice::from_ref(&compared)) {
            Some(rejection) => verdict.failures.push(Failure::new(GateStage::Lint, rejection)),
            None => verdict.lint.push(compared.0.result),
        }
    }
    Ok(())
}

/// Holds the head's tests to the ratchet. If they pass, later attempts are compared with them, and else with the base.
async fn judge_tests(
    ctx: &RunContext,
    verdict: &mut BranchVerdict,
    test_changes: &TestChanges,
) -> Result<()> {
    let Some(command) = ctx.run().commands.verify.clone() else { return Ok(()) };
    let base = ctx.run().base.commit.clone();
    let baseline = checks::baseline(ctx, &command, &base).await?;
    ctx.record(Event::LastAcceptedSet { command: command.clone(), check: Some(baseline.id) })?;
    let compared =
        test_ratchet::compare(ctx, &Subject::Branch, &command, &verdict.commit, test_changes, None).await;

    let tree = ctx.repo.tree(&verdict.commit).await?;
    verdict.check = ctx.run().checks_of(&command).rfind(|check| check.tree == tree).map(|check| check.id);
    let flaky = Vec::from_iter(ctx.run().flaky.iter().cloned());
    let after = verdict.check.and_then(|id| checks::recall(ctx, id)).unwrap_or_default().test_run;
    let after = after.with_passed(&flaky);
    // A baseline that another run had shared may have been replaced meanwhile.
    let baseline = checks::baseline(ctx, &command, &base).await?;

    let mut rejection = match compared {
        Err(Halt::Failed(error)) => return Err(error),
        Err(Halt::Rejected(rejection)) => rejection,
        Ok((acceptance, _)) => {
            ctx.record(Event::LastAcceptedSet { command, check: acceptance.last_accepted })?;
            verdict.noted = acceptance;
            let may_fail = checks::threshold(&ctx.run(), &ctx.settings(), &baseline).may_fail;
            let (tolerated, refused): (Vec<String>, Vec<String>) =
                after.failing().into_iter().partition(|name| may_fail.contains(name));
            verdict.tolerated = tolerated;
            if refused.is_empty() {
                return Ok(());
            }
            let names = text::list(&refused, 8, ", ");
            let reason = format!("failing on the base too, and not tolerated: {names}");
            verdict.failures.push(Failure::new(GateStage::Tests, Rejection::new(reason, "")));
            return Ok(());
        }
    };
    let as_declared = AttemptFacts { declared: true, ..AttemptFacts::default() };
    let has_only_lost_tests = after.exit == baseline.test_run.exit
        && matches!(
            ratchet::judge(&baseline.test_run, &after, as_declared),
            RatchetVerdict::Accepted { lost: 1.., .. }
        );
    if has_only_lost_tests {
        rejection.waivable = vec![FEWER_TESTS.into()];
        rejection.output.clear();
    }
    verdict.failures.push(Failure::new(GateStage::Tests, rejection));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_person_may_change_a_locked_file_unless_it_judges_the_change() {
        let cases = [
            (GateRule::Locked, true, Some(GateStage::Scripts)),
            (GateRule::Locked, false, None),
            (GateRule::Allowed, true, None),
            (GateRule::Path, false, None),
            (GateRule::Secret, false, Some(GateStage::Rules)),
            (GateRule::Markers, true, Some(GateStage::Rules)),
        ];
        for (rule, is_script, stage) in cases {
            assert_eq!(failing_stage(rule, is_script), stage, "{rule}");
        }
    }
}
