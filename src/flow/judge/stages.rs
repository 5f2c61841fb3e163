//! Takes an attempt's tree through the stages of the gate. The stages that cost least come first.

use anyhow::Result;

use super::answer::Answer;
use super::halt::Halt;
use super::{change_rules, criteria, format, goal, linters, test_ratchet, veto, whole_change};
use crate::agent::prompt::PromptData;
use crate::config::CommitReview;
use crate::flow::agents::Agents;
use crate::flow::context::{CHANGED_BY_READER, OnReset, RunContext};
use crate::flow::{briefs, checkouts};
use crate::gate::flags::{TestChanges, shortcuts};
use crate::git::{Checkout, Commit, CommitOutcome};
use crate::model::{Acceptance, Attempt, CallEnd, CommitId, Rejection, Subject, TreeId, Verdict, text};
use crate::process::secrets::Published;

/// Judges the attempt whose call ended with `end`. The worktree holds `tree`, which is its latest snapshot.
pub async fn judge(
    ctx: &RunContext,
    agents: &Agents,
    attempt: &Attempt,
    tree: &TreeId,
    end: &CallEnd,
) -> Result<Verdict> {
    let answer = Answer::of(end);
    let is_fixer = !matches!(attempt.subject, Subject::Tasks { .. } | Subject::Cycle { .. });
    if is_fixer && end.answer.is_none() {
        return Ok(Verdict::Rejected(Rejection::new("the fixer gave no valid answer", &end.detail)));
    }
    let checkout = ctx.worktree.checkout()?;
    if let Some(rejection) = uncommittable_work(checkout).await? {
        return Ok(Verdict::Rejected(rejection));
    }
    let before = checkouts::tree_before(ctx, attempt).await?;
    let tree = &format::format_change(ctx, attempt, &before, tree).await?;
    if *tree == before && !answer.allows_no_change(&ctx.run(), &attempt.subject) {
        return Ok(Verdict::Rejected(nothing_changed(checkout, end)));
    }
    match run_stages(ctx, agents, attempt, &before, tree, &answer).await {
        Ok(acceptance) => Ok(Verdict::Accepted(Acceptance {
            note: answer.note,
            resolutions: answer.resolutions,
            suits_inline: answer.asks_for_inline_review,
            ..acceptance
        })),
        Err(Halt::Rejected(rejection)) => Ok(Verdict::Rejected(rejection)),
        Err(Halt::Failed(error)) => Err(error),
    }
}

/// Judges the change from the tree `before` to `tree`.
async fn run_stages(
    ctx: &RunContext,
    agents: &Agents,
    attempt: &Attempt,
    before: &TreeId,
    tree: &TreeId,
    answer: &Answer,
) -> Result<Acceptance, Halt> {
    let checkout = ctx.worktree.checkout()?;

    // 1. The rules read the change, and run nothing.
    let mut test_changes = change_rules::apply_rules(ctx, attempt, before, tree, &[]).await?;
    let message = checkouts::message_for(ctx, attempt, before, tree, &answer.resolutions).await?;
    let ticked = checkouts::tick(ctx, attempt, &answer.note).await?;
    let tree = if ticked.is_empty() { tree.clone() } else { checkout.snapshot().await? };
    // The answer allowed an empty change. There is nothing to commit or to test, so only the criteria count.
    if tree == *before {
        criteria::check_task_criteria(ctx, attempt, &attempt.head, &tree).await?;
        return Ok(Acceptance::default());
    }

    // 2. The user's commit hooks. What they rewrite has to pass the rules too.
    let candidate = commit(ctx, attempt, &message).await?;
    let committed = ctx.repo.tree(&candidate).await?;
    if committed == *before {
        return Err(Rejection::new("the commit hooks undid the whole change", "").into());
    }
    if committed != tree {
        test_changes = change_rules::apply_rules(ctx, attempt, before, &committed, &ticked).await?;
    }
    // A hook may leave edits that it did not stage, and the checks must see the commit alone.
    if ctx.repo.may_have_hooks().await? {
        ctx.worktree.reset(&ctx.recorder, &candidate, &committed, OnReset::Discard).await?;
    }

    // 3. Set-up runs again if the change touched a lockfile.
    if let Some(failure) = checkouts::set_up(ctx, checkout).await? {
        return Err(failure.into());
    }

    // 4. The linters, the tests, the task's criteria, and a goal's measurement.
    judge_expected_failures(&mut test_changes, answer.removes_tests.is_some())?;
    linters::judge_lint(ctx, attempt, &candidate, &test_changes).await?;
    let declared = answer.removes_tests.clone();
    let (mut acceptance, results) =
        test_ratchet::ratchet(ctx, attempt, &candidate, &test_changes, declared).await?;
    criteria::check_task_criteria(ctx, attempt, &candidate, &committed).await?;
    goal::judge_progress(ctx, attempt, &candidate, &test_changes).await?;

    // 5. A reviewer may veto a change that was flagged.
    acceptance.flags.extend(test_changes.flags);
    let reported = ctx.run().output_of_rejections();
    let checks = ctx.run().finding_checks();
    acceptance.shortcuts = shortcuts::between(&ctx.repo, before, &committed, &reported, &checks).await?;
    let flags = acceptance.all_flags();
    if !flags.is_empty() || ctx.settings().commit_review == CommitReview::Veto {
        // The reviewer is to see the commit, and not the files that the checks left.
        ctx.worktree.reset(&ctx.recorder, &candidate, &committed, OnReset::Discard).await?;
        let context = PromptData {
            flags,
            diff: Some(briefs::diff(ctx, before, &committed).await?),
            test_results: results,
            ..briefs::brief_subject(ctx, &attempt.subject).await?
        };
        let topic = format!("attempt-{}-{}", attempt.n, committed.short());
        let task = briefs::task_id(&ctx.run(), &ctx.settings(), &attempt.subject);
        let vetoed = veto::ask_for_veto(ctx, agents, &candidate, &topic, task, context).await;
        ctx.worktree.reset(&ctx.recorder, &candidate, &committed, OnReset::Backup(CHANGED_BY_READER)).await?;
        vetoed?;
    }
    let whole_change = whole_change::measure(ctx, attempt, &candidate, &acceptance.shortcuts).await?;
    Ok(Acceptance { commit: Some(candidate), whole_change, ..acceptance })
}

/// Commits the worktree's files with the user's hooks, and returns the commit.
async fn commit(ctx: &RunContext, attempt: &Attempt, message: &Published) -> Result<CommitId, Halt> {
    let merges = match &attempt.subject {
        Subject::Conflict { base, .. } => Some(base),
        _ => None,
    };
    let commit = Commit { parent: &attempt.head, merges, message, limit: ctx.settings().check_timeout };
    match ctx.worktree.checkout()?.commit(&ctx.repo, &commit).await? {
        CommitOutcome::Committed(commit) => Ok(commit),
        CommitOutcome::RefusedByHook(said) => {
            Err(Rejection::new("the pre-commit hook refused the change", said).into())
        }
    }
}

/// Marking a test as expected to fail skips it. That is rejected, or flagged if its author declared it.
pub(super) fn judge_expected_failures(
    test_changes: &mut TestChanges,
    is_declared: bool,
) -> Result<(), Rejection> {
    if test_changes.now_expected_to_fail.is_empty() {
        return Ok(());
    }
    let tests = text::list(&test_changes.now_expected_to_fail, 8, ", ");
    let reason = format!("newly expected to fail, which is a skip: {tests}");
    if !is_declared {
        return Err(Rejection::new(reason, ""));
    }
    test_changes.flags.push(format!("{reason}; the author declared this"));
    Ok(())
}

fn nothing_changed(checkout: &Checkout, end: &CallEnd) -> Rejection {
    let mut output = end.detail.clone();
    for folder in checkout.generated_folders() {
        output += &format!(
            "\n{folder} looks like a tool's output, and the base tracks nothing there, so it is left out."
        );
    }
    Rejection { output, ..Rejection::of_nothing() }
}

/// Rejects work that no commit would carry, and that would otherwise be dropped without a word.
pub async fn uncommittable_work(checkout: &Checkout) -> Result<Option<Rejection>> {
    let reject =
        |why: &str, paths: &[String]| Rejection::new(format!("{why}: {}", text::list(paths, 5, ", ")), "");
    let submodules = checkout.stranded_submodules().await?;
    if !submodules.is_empty() {
        return Ok(Some(reject(
            "changes inside a submodule cannot be delivered, and have to be undone",
            &submodules,
        )));
    }
    let nested = checkout.nested_repositories();
    if !nested.is_empty() {
        let why = "a folder with a .git of its own cannot be committed; remove that .git, or the folder";
        return Ok(Some(reject(why, &nested)));
    }
    Ok(None)
}
