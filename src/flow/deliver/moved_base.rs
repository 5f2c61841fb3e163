//! Brings a run up to date with a base branch that people have moved or rewritten.

use anyhow::Result;

use crate::flow::agents::Agents;
use crate::flow::context::{self, OnReset, RunContext};
use crate::flow::{attempt, checkouts};
use crate::git::{Commit, CommitOutcome, RebaseOutcome};
use crate::model::{Action, CommitId, Event, Kind, Problem, Subject, text};
use crate::report::commit::Content;
use crate::report::terminal;

/// Merges `base`, which is the new tip of the base branch, into the run's branch. A conflict gets one fixer attempt.
pub async fn merge_in_base(ctx: &RunContext, agents: &Agents, base: &CommitId) -> Result<()> {
    leave_rewritten_base(ctx, base).await?;
    let checkout = ctx.worktree.checkout()?;
    let head = ctx.run().head.clone();
    let old_base = ctx.run().base.commit.clone();
    let is_squashed = ctx.run().builds_on_squashed_base();
    // If the new base is merely behind the old one, the head has it already, but the old base's changes still have to go.
    let is_behind_old_base = is_squashed
        && ctx.repo.is_ancestor(base, &old_base).await?
        && ctx.repo.is_ancestor(&old_base, &head).await?
        && *base != old_base;
    if !is_behind_old_base && ctx.repo.is_ancestor(base, &head).await? {
        if is_squashed {
            ctx.record(Event::BaseMerged { base: base.clone(), commit: head })?;
        }
        return Ok(());
    }
    // A plain merge would take the old base's changes for the run's own, and bring back what was undone since.
    let other = if is_squashed { ctx.repo.as_if_merged(base, &old_base).await? } else { base.clone() };
    ctx.worktree.unsettle(&ctx.recorder)?;
    let conflicts = checkouts::reconcile_plan(ctx, base, checkout.merge(&other).await?).await?;
    let tree = checkout.snapshot().await?;
    ctx.worktree.expect_tree(&tree);
    if conflicts.is_empty() {
        return commit_merge(ctx, &head, base).await;
    }
    ctx.worktree.settle(&ctx.recorder, OnReset::Discard).await?;
    let listed = text::line(&conflicts.join(", "), 300);
    let subject = Subject::Conflict { base: base.clone(), tree, paths: conflicts };
    if !ctx.run().exhausted(&subject, 1) {
        attempt::attempt(ctx, agents, subject.clone()).await?;
    }
    if let Some(why) = ctx.run().last_failure(&subject).and_then(|attempt| attempt.failure()) {
        let message = format!("the base conflicts in {listed}, and the fixer did not resolve it: {why}");
        return Err(not_merged(message).into());
    }
    Ok(())
}

/// Rebases the run's own commits onto `tip`, if the run's base was taken out of the base branch. Pushing the commits
/// as they are would publish the removed commits again. Returns whether the head moved.
pub async fn leave_rewritten_base(ctx: &RunContext, tip: &CommitId) -> Result<bool> {
    let run = ctx.run();
    // The user's own worktree command may have started from commits that the remote never had.
    let old_base = if ctx.settings().worktree_cmd.is_some() { &run.first_base } else { &run.base.commit };
    if !holds_removed(ctx, old_base, tip).await? {
        refuse_removed_commits(ctx, tip).await?;
        return Ok(false);
    }
    let rewritten = format!("{} was rewritten, and no longer has {}", run.base.branch, old_base.short());
    let rebase_by_hand = format!(
        "run `git rebase --onto {} {}` in {}",
        tip.short(),
        run.base.commit.short(),
        run.worktree.display()
    );
    // A branch that was pushed would need a forced push, which only a person may make.
    let was_pushed = run.delivery.as_ref().is_some_and(|delivery| delivery.action != Action::Hold);
    if was_pushed && context::action(ctx) != Action::Merge {
        let message = format!("{rewritten}, which {} still holds", run.branch);
        let hint = format!("{rebase_by_hand}, push that with force, and run the same command again");
        return Err(Problem::new(Kind::NotDelivered, message).hint(hint).into());
    }

    ctx.worktree.unsettle(&ctx.recorder)?;
    let checkout = ctx.worktree.checkout()?;
    let rebased = checkout.rebase(&ctx.repo, &run.base.commit, tip).await?;
    ctx.worktree.expect_tree(&checkout.snapshot().await?);
    let why = match rebased {
        RebaseOutcome::Rebased(commit) => {
            ctx.repo.set_ref(&run.backup_ref("replaced", &run.head), &run.head).await?;
            ctx.record(Event::BaseMerged { base: tip.clone(), commit })?;
            terminal::note(&format!("{rewritten}; the run's commits are moved onto it"));
            ctx.worktree.settle(&ctx.recorder, OnReset::Discard).await?;
            return Ok(true);
        }
        RebaseOutcome::Conflicts(paths) => format!("they conflict in {}", paths.join(", ")),
        RebaseOutcome::Failed(message) => message,
    };
    ctx.worktree.settle(&ctx.recorder, OnReset::Discard).await?;
    let message = format!("{rewritten}; the run's commits do not fit on it: {why}");
    let hint = format!("{rebase_by_hand}, and then run the same command again");
    Err(Problem::new(Kind::NotDelivered, message).hint(hint).into())
}

/// Commits the merge of `base` that the worktree holds.
async fn commit_merge(ctx: &RunContext, head: &CommitId, base: &CommitId) -> Result<()> {
    let message = checkouts::commit_message(ctx, &Content::of_base_merge(&ctx.run())).await?;
    let limit = ctx.settings().check_timeout;
    let commit = Commit { parent: head, merges: Some(base), message: &message, limit };
    match ctx.worktree.checkout()?.commit(&ctx.repo, &commit).await? {
        CommitOutcome::Committed(commit) => {
            ctx.record(Event::BaseMerged { base: base.clone(), commit })?;
            ctx.worktree.settle(&ctx.recorder, OnReset::Discard).await
        }
        CommitOutcome::RefusedByHook(said) => {
            ctx.worktree.settle(&ctx.recorder, OnReset::Discard).await?;
            Err(not_merged(format!("the pre-commit hook refused the merge of the base: {said}")).into())
        }
    }
}

/// Fails if the branch holds an earlier base of the run that the base branch no longer has. A person can bring such
/// a base back by merging the run's old branch.
async fn refuse_removed_commits(ctx: &RunContext, tip: &CommitId) -> Result<()> {
    let run = ctx.run();
    // With the user's own worktree command, only the first base is known to have come from the remote.
    let from_remote = if ctx.settings().worktree_cmd.is_some() { 1 } else { run.earlier_bases.len() };
    for earlier in run.earlier_bases.iter().take(from_remote) {
        if holds_removed(ctx, earlier, tip).await? {
            let removed = earlier.short();
            let message =
                format!("{} holds {removed}, which was taken out of {}", run.branch, run.base.branch);
            let hint = format!(
                "run `git rebase --interactive {}` in {}, drop the commits that are not the run's, and run the \
                 same command again",
                tip.short(),
                run.worktree.display()
            );
            return Err(Problem::new(Kind::NotDelivered, message).hint(hint).into());
        }
    }
    Ok(())
}

/// Whether the run's branch holds `commit`, although the base branch at `tip` has it neither itself nor squashed.
async fn holds_removed(ctx: &RunContext, commit: &CommitId, tip: &CommitId) -> Result<bool> {
    let run = ctx.run();
    for accepted in [tip].into_iter().chain(&run.squashed_bases) {
        if ctx.repo.is_ancestor(commit, accepted).await? {
            return Ok(false);
        }
    }
    ctx.repo.is_ancestor(commit, &run.head).await
}

fn not_merged(message: String) -> Problem {
    Problem::new(Kind::NotDelivered, message).hint(
        "merge the base in the worktree and run the same command again, or deliver with another --action",
    )
}
