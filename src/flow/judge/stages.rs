//! Takes an attempt's tree through the gate: rules, the user's hooks, checks, and a veto.

use anyhow::Result;

use super::halt::Halt;
use super::veto::veto;
use super::{change_rules, goal, tests_ratchet};
use crate::agent::answer::{Fixes, Work, WorkStatus};
use crate::agent::prompt::Context;
use crate::config::CommitReview;
use crate::flow::agents::Agents;
use crate::flow::checks::{self, Required};
use crate::flow::context::{CHANGED_BY_READER, OnReset, RunContext};
use crate::flow::{briefs, checkouts};
use crate::gate::ratchet::evidence::Terms;
use crate::git::{Checkout, Commit};
use crate::model::{
    Acceptance, Attempt, CallEnd, Ending, Event, Kind, Purpose, Rejection, Remedy, ReviewPath, Subject,
    Verdict, text,
};

/// What a worker or a fixer has answered. Whatever its role does not say is empty.
fn read_answer(end: &CallEnd) -> (Work, String) {
    let work: Work = serde_json::from_value(end.answer.clone().unwrap_or_default()).unwrap_or_default();
    let note = text::head(work.note.as_deref().unwrap_or_default().trim(), 4000).to_owned();
    (work, note)
}

/// The verdict on an attempt whose tree is not worth a look.
pub fn without_gate(attempt: &Attempt, end: &CallEnd) -> Option<Verdict> {
    let (work, note) = read_answer(end);
    if !matches!(end.ending, Ending::Answered | Ending::Invalid) {
        Some(Verdict::CutShort {
            reason: format!("the agent {}\n{}", end.ending, end.detail).trim_end().into(),
        })
    } else if work.status == Some(WorkStatus::Blocked) {
        Some(Verdict::Blocked { question: if note.is_empty() { "it gave no reason".into() } else { note } })
    } else {
        attempt.stranded.clone().map(Verdict::Rejected)
    }
}

/// Work that no commit would carry, and that would otherwise be dropped without a word.
pub async fn beyond_the_snapshot(checkout: &Checkout) -> Result<Option<Rejection>> {
    let found = [
        (
            "changes inside a submodule cannot be delivered, and have to be undone",
            checkout.stranded_submodules().await?,
        ),
        (
            "a folder with a .git of its own cannot be committed; remove that .git, or the folder",
            checkout.nested_repositories(),
        ),
    ];
    let found = found.into_iter().find(|(_, paths)| !paths.is_empty());
    Ok(found.map(|(why, paths)| Rejection::new(format!("{why}: {}", text::list(&paths, 5, ", ")), "")))
}

/// The worktree holds `tree`, and the latest snapshot is of it.
pub async fn judge(
    ctx: &RunContext,
    agents: &Agents,
    attempt: &Attempt,
    tree: &str,
    end: &CallEnd,
) -> Result<Verdict> {
    let (work, note) = read_answer(end);
    let fixes = serde_json::from_value::<Fixes>(end.answer.clone().unwrap_or_default());
    let resolutions = fixes.map(|fixes| fixes.resolutions).unwrap_or_default();
    let may_be_empty = match &attempt.subject {
        Subject::Tasks { keys } => {
            work.status == Some(WorkStatus::Unchanged) || ctx.run().tasks_of(keys).all(|task| task.redo)
        }
        Subject::Cycle { .. } => false,
        _ if end.answer.is_none() => {
            return Ok(Verdict::Rejected(Rejection::new("the fixer gave no valid answer", &end.detail)));
        }
        Subject::Findings { .. } if ctx.run().review.mended_by_hand.is_some() => true,
        Subject::Findings { .. } => resolutions.iter().all(|resolution| resolution.status != Remedy::Fixed),
        _ => false,
    };
    let declared = work.removes_tests.filter(|reason| !reason.trim().is_empty());
    if let Some(rejection) = beyond_the_snapshot(ctx.worktree.checkout()?).await? {
        return Ok(Verdict::Rejected(rejection));
    }
    let gated = if tree == checkouts::tree_before(ctx, attempt).await? && !may_be_empty {
        let mut output = end.detail.clone();
        for folder in ctx.worktree.checkout()?.generated() {
            output += &format!(
                "\n{folder} looks like a tool's output, and the base tracks nothing there, so it is left out."
            );
        }
        Err(Rejection { output, ..Rejection::of_nothing() }.into())
    } else {
        gate(ctx, agents, attempt, tree, declared, &note).await
    };
    match gated {
        Ok(acceptance) => Ok(Verdict::Accepted(Acceptance {
            note,
            resolutions,
            suits_inline: work.review == Some(ReviewPath::Inline),
            ..acceptance
        })),
        Err(Halt::Rejected(rejection)) => Ok(Verdict::Rejected(rejection)),
        Err(Halt::Failed(error)) => Err(error),
    }
}

async fn gate(
    ctx: &RunContext,
    agents: &Agents,
    attempt: &Attempt,
    tree: &str,
    declared: Option<String>,
    note: &str,
) -> Result<Acceptance, Halt> {
    let (checkout, before) = (ctx.worktree.checkout()?, checkouts::tree_before(ctx, attempt).await?);
    let mut survey = change_rules::apply_rules(ctx, attempt, &before, tree, &[]).await?;
    let ticked = checkouts::tick(ctx, attempt, note).await?;
    let tree = &if ticked.is_empty() { tree.into() } else { checkout.snapshot().await? };
    if *tree == before {
        return own_criteria(ctx, attempt, &attempt.head, tree).await.map(|()| Acceptance::default());
    }
    let message = checkouts::message_for(ctx, attempt);
    let merges =
        if let Subject::Conflict { base, .. } = &attempt.subject { Some(base.as_str()) } else { None };
    let commit =
        Commit { parent: &attempt.head, merges, message: &message, limit: ctx.settings().check_timeout };
    let refused = |said| Rejection::new("the pre-commit hook refused the change", said);
    let candidate = checkout.commit(&ctx.repo, &commit).await?.map_err(refused)?;
    let committed = ctx.repo.tree(&candidate).await?;
    if committed == before {
        return Err(Rejection::new("the commit hooks undid the whole change", "").into());
    }
    if committed != *tree {
        survey = change_rules::apply_rules(ctx, attempt, &before, &committed, &ticked).await?;
    }
    // A hook may leave edits that it did not stage, and the checks are to see the commit alone.
    if ctx.repo.may_have_hooks().await? {
        ctx.worktree.reset(&ctx.recorder, &candidate, &committed, OnReset::Discard).await?;
    }
    checkouts::set_up(ctx, checkout).await?.map_or(Ok(()), Err)?;
    if !survey.now_expected_to_fail.is_empty() {
        let reason = format!(
            "newly expected to fail, which is a skip: {}",
            text::list(&survey.now_expected_to_fail, 8, ", ")
        );
        if declared.is_none() {
            return Err(Rejection::new(reason, "").into());
        }
        survey.flags.push(format!("{reason}; the agent declared this"));
    }
    let (mut acceptance, results) =
        tests_ratchet::ratchet(ctx, attempt, &candidate, &survey, declared).await?;
    own_criteria(ctx, attempt, &candidate, &committed).await?;
    goal::judge_progress(ctx, attempt, &candidate, &survey).await?;
    acceptance.flags.extend(survey.flags);
    if !acceptance.flags.is_empty() || ctx.settings().commit_review == CommitReview::Veto {
        ctx.worktree.reset(&ctx.recorder, &candidate, &committed, OnReset::Discard).await?;
        let (flags, diff) = (acceptance.flags.clone(), Some(briefs::diff(ctx, &before, &committed).await?));
        let vetoed = veto(
            ctx,
            agents,
            &format!("attempt-{}-{}", attempt.n, text::short(&committed)),
            briefs::task_id(&ctx.run(), &ctx.settings(), &attempt.subject),
            Context {
                flags,
                diff,
                test_results: results,
                ..briefs::brief_subject(ctx, &attempt.subject).await?
            },
        )
        .await;
        ctx.worktree.reset(&ctx.recorder, &candidate, &committed, OnReset::Backup(CHANGED_BY_READER)).await?;
        vetoed?;
    }
    Ok(Acceptance { commit: Some(candidate), ..acceptance })
}

/// The worktree holds `commit`, whose tree is `tree`.
async fn own_criteria(ctx: &RunContext, attempt: &Attempt, commit: &str, tree: &str) -> Result<(), Halt> {
    let Subject::Tasks { keys } = &attempt.subject else { return Ok(()) };
    let site = ctx.repo.site(&ctx.run().worktree).await?;
    let commands = checks::newly_found(&ctx.run().criteria_of(keys), &site);
    // Recorded first, so that the next attempt gains nothing by deleting a script that fails.
    ctx.recorder.record_all((!commands.is_empty()).then_some(Event::CommandsFound { commands }))?;
    let run = ctx.run();
    for criterion in &run.criteria_of(keys) {
        for command in criterion.due() {
            checks::screened(&run, criterion, command, Kind::Refused).map_err(anyhow::Error::from)?;
            let required = Required {
                label: &format!("criterion {}", criterion.id),
                command,
                purpose: Purpose::Criterion,
                tree,
                commit,
                base: &run.base.commit,
                users_checkout: None,
            };
            // A narrower command has to pass outright, since the task may be there to mend that test.
            let terms = if run.commands.verify.as_ref() == Some(command) {
                let baseline = checks::baseline(ctx, command, &run.base.commit).await?;
                Terms {
                    by_exit_code: true,
                    ..Terms::no_new_failures(
                        checks::threshold(&ctx.run(), &ctx.settings(), &baseline).may_fail,
                    )
                }
            } else {
                Terms::exit_zero()
            };
            if let Some(rejection) = checks::require(ctx, required, terms).await? {
                return Err(Rejection { waivable: vec![criterion.id.clone()], ..rejection }.into());
            }
        }
    }
    Ok(())
}
