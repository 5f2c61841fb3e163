//! Takes up what a person changed in the worktree while the driver was away.

use anyhow::Result;

use super::message::commit_message;
use super::plan_file;
use crate::config::Globs;
use crate::flow::context::{RunContext, privacy};
use crate::forge::GitHub;
use crate::gate::{self, rules};
use crate::git::{Commit, CommitOutcome};
use crate::model::{Action, Event, Phase, Problem, text};
use crate::process::secrets::env_file;
use crate::report::terminal;

/// What differs from the head while the driver was away is a person's work, and is kept.
pub async fn take_up_changes(ctx: &RunContext) -> Result<()> {
    let (run, checkout) = (ctx.run(), ctx.worktree.checkout()?);
    let place = run.worktree.display();
    if let Some(operation) = checkout.operation() {
        let problem = Problem::usage(format!("a git {operation} is unfinished in {place}"));
        return Err(problem.hint("finish or abort it, and run the same command again").into());
    }
    let tip = ctx.repo.branch_tip(&run.branch).await?;
    let Some(mut tip) = tip else {
        return Err(Problem::usage(format!("the run's branch {} is gone", run.branch))
            .hint(format!("run `git switch -c {}` in {place}", run.branch))
            .into());
    };
    if !checkout.is_on_branch().await? {
        let problem = Problem::usage(format!("{place} is not on the run's branch"));
        return Err(problem.hint(format!("run `git switch {}` there", run.branch)).into());
    }
    checkout.trust_index()?;
    let committed = ctx.repo.tree(&tip).await?;
    let tree = snapshot_without_env_files(ctx, &committed).await?;
    if (tree != committed || tip != run.head) && has_landed(ctx).await? {
        tracing::warn!(
            "the worktree has changed since the run was merged or closed; --action delivers that too"
        );
        return Ok(());
    }
    if tree != committed {
        let paths = vet(ctx, &committed, &tree).await?;
        terminal::note(&format!("committing your changes to {}", text::list(&paths, 8, ", ")));
        let message = commit_message(&ctx.run(), &ctx.settings(), "manual", "Keep the changes made by hand");
        let commit =
            Commit { parent: &tip, merges: None, message: &message, limit: ctx.settings().check_timeout };
        tip = match checkout.commit(&ctx.repo, &commit).await? {
            CommitOutcome::Committed(commit) => commit,
            CommitOutcome::RefusedByHook(said) => {
                let problem =
                    Problem::failed(format!("the pre-commit hook refused your changes in {place}: {said}"));
                return Err(problem.hint("commit or undo them, and run the same command again").into());
            }
        };
    }
    if tip != run.head {
        let edit = plan_file::plan_edited_by(ctx, &tip).await?;
        ctx.recorder.record_all(edit.into_iter().chain([Event::HeadMoved { commit: tip }]))?;
        follow_merged_base(ctx).await?;
    }
    Ok(())
}

/// A person puts an env file into the worktree to try the app. It stays there, and out of every commit.
async fn snapshot_without_env_files(ctx: &RunContext, committed: &str) -> Result<String> {
    let checkout = ctx.worktree.checkout()?;
    for path in checkout.untracked_excluded().await? {
        if env_file::is_env_file(&path) {
            privacy::consider_file(&checkout.path.join(path));
        }
    }
    let tree = checkout.snapshot().await?;
    let mut added = Vec::new();
    for entry in ctx.repo.changes(committed, &tree).await? {
        let Some(new) = entry.new.filter(|new| env_file::is_env_file(&new.path)) else { continue };
        // The secret rule then keeps a new secret out of an env file that the project tracks.
        privacy::consider_file(&checkout.path.join(&new.path));
        if entry.old.is_none_or(|old| old.path != new.path) {
            added.push(new.path);
        }
    }
    if added.is_empty() {
        return Ok(tree);
    }
    terminal::note(&format!("an env file is never committed for you: {}", text::list(&added, 8, ", ")));
    checkout.leave_untracked(added).await?;
    checkout.snapshot().await
}

/// A person may have merged the base, or rebased onto it. Its commits are not the run's work.
pub async fn follow_merged_base(ctx: &RunContext) -> Result<()> {
    let run = ctx.run();
    let name = match &ctx.remote {
        Some(remote) => format!("refs/remotes/{}/{}", remote.name, run.base.branch),
        None => format!("refs/heads/{}", run.base.branch),
    };
    let Some(forked) = ctx.repo.merge_base(&name, &run.head).await? else { return Ok(()) };
    // After a rebase onto a base that was rewritten, the head no longer has the old base.
    if forked != run.base.commit
        && forked != run.head
        && (ctx.repo.is_ancestor(&run.base.commit, &forked).await?
            || !ctx.repo.is_ancestor(&run.base.commit, &run.head).await?)
    {
        ctx.record(Event::BaseMerged { base: forked, commit: run.head.clone() })?;
    }
    Ok(())
}

/// After the work has landed, a file that is lying about is no reason to deliver again.
async fn has_landed(ctx: &RunContext) -> Result<bool> {
    let run = ctx.run();
    let done = run.delivery.as_ref().filter(|_| run.phase == Phase::Merged && ctx.options.action.is_none());
    Ok(match (done.map(|delivery| delivery.action), &ctx.remote) {
        (Some(Action::Merge), _) => true,
        (Some(Action::Pr), Some(remote)) => GitHub::of(remote).await?.find(&run.branch).await?.is_none(),
        _ => false,
    })
}

/// The paths about to be committed in a person's name. What they never meant to publish is refused.
async fn vet(ctx: &RunContext, from: &str, tree: &str) -> Result<Vec<String>> {
    let (run, none) = (ctx.run(), Globs::default());
    let rules = rules::Rules { allowed: &none, locked: &none, scripts: &[] };
    let (mut paths, mut violations) = (Vec::new(), Vec::new());
    gate::each_change(&ctx.repo, from, tree, |change| {
        paths.push(change.path().to_owned());
        violations.extend(rules.check(change));
    })
    .await?;
    let bases = [run.base.commit.clone()];
    violations.extend(gate::secrets::in_change(&ctx.repo, from, tree, &bases).await?);
    violations.retain(|violation| violation.rule != rules::Rule::Locked && !run.is_waived(&violation.id()));
    let Some(rejection) = rules::rejection(&violations) else { return Ok(paths) };
    let problem = Problem::usage(format!(
        "your changes in {} were not committed: {}",
        run.worktree.display(),
        rejection.reason
    ));
    let hint = format!(
        "remove that, or allow it with `autopilot waive {} REASON --name {}`; then run the same command again",
        shell_words::quote(&violations[0].id()),
        run.name
    );
    Err(problem.hint(hint).into())
}
