//! Keeps a run true to a remote that people change under it.

use anyhow::Result;

use crate::flow::agents::Agents;
use crate::flow::context::{self, OnReset, RunContext};
use crate::flow::{attempt, checkouts};
use crate::git::{Commit, CommitOutcome, RebaseOutcome};
use crate::model::{Action, Event, Kind, Problem, Subject, text};
use crate::report::terminal;

/// If commits of the run's base were taken out of the base branch, which is now at `tip`, moves the run's
/// own commits onto `tip`. Pushing them as they are would publish the removed commits again. Says whether
/// the head moved.
pub async fn leave_rewritten_base(ctx: &RunContext, tip: &str) -> Result<bool> {
    let run = ctx.run();
    // The user's own worktree command may have started from commits that the remote never had.
    let shared = if ctx.settings().worktree_cmd.is_some() { &run.first_base } else { &run.base.commit };
    if ctx.repo.is_ancestor(shared, tip).await? || !ctx.repo.is_ancestor(shared, &run.head).await? {
        return refuse_removed_commits(ctx, tip).await.map(|()| false);
    }
    let rewritten = format!("{} was rewritten, and no longer has {}", run.base.branch, text::short(shared));
    let rebase = format!(
        "run `git rebase --onto {} {}` in {}",
        text::short(tip),
        text::short(&run.base.commit),
        run.worktree.display()
    );
    if run.delivery.as_ref().is_some_and(|done| done.action != Action::Hold)
        && context::action(ctx) != Action::Merge
    {
        let problem =
            Problem::new(Kind::NotDelivered, format!("{rewritten}, which {} still holds", run.branch));
        return Err(problem
            .hint(format!("{rebase}, push that with force, and run the same command again"))
            .into());
    }
    ctx.worktree.unsettle(&ctx.recorder)?;
    let moved = ctx.worktree.checkout()?.rebase(&ctx.repo, &run.base.commit, tip).await?;
    ctx.worktree.expect_tree(&ctx.worktree.checkout()?.snapshot().await?);
    if let RebaseOutcome::Rebased(commit) = &moved {
        ctx.repo.set_ref(&run.backup_ref("replaced", &run.head), &run.head).await?;
        ctx.record(Event::BaseMerged { base: tip.into(), commit: commit.clone() })?;
        terminal::note(&format!("{rewritten}; the run's commits are moved onto it"));
    }
    ctx.worktree.settle(&ctx.recorder, OnReset::Discard).await?;
    let said = match moved {
        RebaseOutcome::Rebased(_) => return Ok(true),
        RebaseOutcome::Conflicts(paths) => format!("they conflict in {}", paths.join(", ")),
        RebaseOutcome::Failed(message) => message,
    };
    let problem =
        Problem::new(Kind::NotDelivered, format!("{rewritten}; the run's commits do not fit on it: {said}"));
    Err(problem.hint(format!("{rebase}, and the same command again")).into())
}

/// A person's merge of the run's old branch brings back a base that the run had left.
async fn refuse_removed_commits(ctx: &RunContext, tip: &str) -> Result<()> {
    let run = ctx.run();
    let shared = if ctx.settings().worktree_cmd.is_some() { 1 } else { usize::MAX };
    for earlier in run.earlier_bases.iter().take(shared) {
        if !ctx.repo.is_ancestor(earlier, tip).await? && ctx.repo.is_ancestor(earlier, &run.head).await? {
            let message = format!(
                "{} holds {}, which was taken out of {}",
                run.branch,
                text::short(earlier),
                run.base.branch
            );
            let hint = format!(
                "run `git rebase --interactive {}` in {}, drop the commits that are not the run's, and run the same command again",
                text::short(tip),
                run.worktree.display()
            );
            return Err(Problem::new(Kind::NotDelivered, message).hint(hint).into());
        }
    }
    Ok(())
}

/// Merges the moved base into the run's branch. A conflict gets one fixer attempt.
pub async fn merge_in_base(ctx: &RunContext, agents: &Agents, base: &str) -> Result<()> {
    leave_rewritten_base(ctx, base).await?;
    let (checkout, head) = (ctx.worktree.checkout()?, ctx.run().head.clone());
    if ctx.repo.is_ancestor(base, &head).await? {
        return Ok(());
    }
    ctx.worktree.unsettle(&ctx.recorder)?;
    let paths = checkouts::reconcile_plan(ctx, base, checkout.merge(base).await?).await?;
    let tree = checkout.snapshot().await?;
    ctx.worktree.expect_tree(&tree.clone());
    if paths.is_empty() {
        let message = checkouts::merge_message(&ctx.run());
        let commit = Commit {
            parent: &head,
            merges: Some(base),
            message: &message,
            limit: ctx.settings().check_timeout,
        };
        let committed = checkout.commit(&ctx.repo, &commit).await?;
        if let CommitOutcome::Committed(commit) = &committed {
            ctx.record(Event::BaseMerged { base: base.into(), commit: commit.clone() })?;
        }
        ctx.worktree.settle(&ctx.recorder, OnReset::Discard).await?;
        let CommitOutcome::RefusedByHook(said) = committed else { return Ok(()) };
        return Err(unmerged(format!("the pre-commit hook refused the merge of the base: {said}")).into());
    }
    ctx.worktree.settle(&ctx.recorder, OnReset::Discard).await?;
    let listed = text::line(&paths.join(", "), 300);
    let subject = Subject::Conflict { base: base.into(), tree, paths };
    if !ctx.run().exhausted(&subject, 1) {
        attempt::attempt(ctx, agents, subject.clone()).await?;
    }
    match ctx.run().last_failure(&subject).and_then(|attempt| attempt.failure()) {
        Some(why) => {
            Err(unmerged(format!("the base conflicts in {listed}, and the fixer did not resolve it: {why}"))
                .into())
        }
        None => Ok(()),
    }
}

fn unmerged(message: String) -> Problem {
    Problem::new(Kind::NotDelivered, message).hint(
        "merge the base in the worktree and run the same command again, or deliver with another --action",
    )
}
