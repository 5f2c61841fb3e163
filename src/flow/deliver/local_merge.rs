//! Merges the work into the user's own checkout of the base branch, for `--verify=full`.
//!
//! The merge is never pushed, and it stays only if the verification is carried to its end.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::flow::checks::{self, Required};
use crate::flow::context::RunContext;
use crate::gate::ratchet::evidence::Requirement;
use crate::gate::results::failing_lines;
use crate::git::{MergeOutcome, Repo, TreeMerge};
use crate::model::{CommitId, Kind, Mark, Observation, Probe, Problem, Purpose, Rejection, text};
use crate::process::{crash_point, files, interrupt};
use crate::report::terminal;
use crate::store;

const LOCK: &str = "verify.lock";

const VERSION: u64 = 1;

/// A merge whose verification has not ended. It is stored for the whole repository from just before the merge, so
/// that any run can undo the merge of a run that crashed.
#[derive(Serialize, Deserialize)]
struct PendingMerge {
    version: u64,
    branch: String,
    /// The tip of `branch` before the merge.
    before: CommitId,
    /// The run's head.
    merged: CommitId,
}

/// Merges the head into the user's checkout, runs the verify command there, and then runs `work`. The merge is undone
/// if any of these fails.
///
/// `work` gets the checkout's path, and the result of the verify command if the run has such a command.
pub async fn merged_locally(
    ctx: &RunContext,
    work: impl AsyncFnOnce(&Path, Option<Observation>) -> Result<()>,
) -> Result<()> {
    terminal::doing("waiting", "for any other full verification of this repository");
    let _lock = ctx.repo.lock_named(LOCK, "in a full verification").await?;
    roll_back(&ctx.repo).await?;
    let branch = ctx.run().base.branch.clone();
    let checkout = base_checkout(&ctx.repo, &branch).await?;
    let before = ctx.repo.branch_tip(&branch).await?.unwrap_or_default();
    let pending = PendingMerge { version: VERSION, branch, before, merged: ctx.run().head.clone() };
    check_merge_is_clean(&ctx.repo, &checkout, &pending).await?;
    files::replace(&pending_file(&ctx.repo), serde_json::to_vec(&pending)?)?;
    let verifying = async {
        merge_into(ctx, &checkout, &pending).await?;
        let verified = run_verify_command(ctx, &checkout, &pending).await?;
        work(&checkout, verified).await
    };
    if let Err(error) = verifying.await {
        roll_back(&ctx.repo).await?;
        return Err(error);
    }
    Ok(std::fs::remove_file(pending_file(&ctx.repo))?)
}

/// Returns the path at which the user has `branch` checked out.
pub async fn base_checkout(repo: &Repo, branch: &str) -> Result<PathBuf> {
    if let Some(checkout) = repo.worktree_of(branch).await?
        && checkout.is_dir()
    {
        return Ok(checkout);
    }
    let message = format!("--verify=full merges into your checkout of {branch}, and there is none");
    let hint = format!("run `git switch {branch}` in {}, or use --verify=light", repo.main.display());
    Err(Problem::new(Kind::Refused, message).hint(hint).into())
}

/// Undoes the merge of a verification whose driver has died.
pub async fn roll_back_abandoned(repo: &Repo) -> Result<()> {
    if !pending_file(repo).exists() {
        return Ok(());
    }
    match repo.try_lock_named(LOCK)? {
        Some(_lock) => roll_back(repo).await,
        None => Ok(()),
    }
}

/// Fails if the merge would conflict, or would overwrite a file that the user has not committed.
async fn check_merge_is_clean(repo: &Repo, checkout: &Path, pending: &PendingMerge) -> Result<()> {
    let PendingMerge { branch, before, merged, .. } = pending;
    let tree = match repo.merge_trees(before, merged).await? {
        TreeMerge::Clean(tree) => tree,
        TreeMerge::Conflicts(paths) => {
            let message =
                format!("the work conflicts with your local {branch} in {}", text::list(&paths, 8, ", "));
            let hint = format!(
                "run `git merge {branch}` in the worktree and then the same command again, or use --verify=light"
            );
            return Err(Problem::new(Kind::NotDelivered, message).hint(hint).into());
        }
    };
    let in_the_way = repo.untracked_in_the_way(checkout, before, &tree).await?;
    if in_the_way.is_empty() {
        return Ok(());
    }
    let message = format!(
        "autopilot will not merge into {}, since that would overwrite your untracked {}",
        checkout.display(),
        text::list(&in_the_way, 8, ", ")
    );
    let hint = "move that away and run the same command again, or use --verify=light";
    Err(Problem::new(Kind::Refused, message).hint(hint).into())
}

async fn merge_into(ctx: &RunContext, checkout: &Path, pending: &PendingMerge) -> Result<()> {
    let message = format!("Merge branch '{}'", ctx.run().branch);
    let limit = ctx.settings().check_timeout;
    if let MergeOutcome::Refused(said) =
        ctx.repo.merge_into(checkout, &pending.merged, &message, limit).await?
    {
        let message = format!("git will not merge into {}:\n{said}", checkout.display());
        let hint = "commit or stash what is in the way and run the same command again, or use --verify=light";
        return Err(Problem::new(Kind::Refused, message).hint(hint).into());
    }
    crash_point();
    terminal::show(&format!("  merged into your local {}; nothing is pushed", pending.branch));
    Ok(())
}

/// Runs the verify command on the merge, and fails if a test fails that passes on the base.
///
/// The tests are not counted. The user's branch may have fewer tests than the run's base, through no fault of the run.
async fn run_verify_command(
    ctx: &RunContext,
    checkout: &Path,
    pending: &PendingMerge,
) -> Result<Option<Observation>> {
    let PendingMerge { branch, before, merged, .. } = pending;
    let Some(command) = ctx.run().commands.verify.clone() else { return Ok(None) };
    let base = ctx.run().base.commit.clone();
    let baseline = checks::baseline(ctx, &command, &base).await?;
    let may_fail = checks::threshold(&ctx.run(), &ctx.settings(), &baseline).may_fail;
    let required = Required {
        label: "the verify command",
        command: &command,
        purpose: Purpose::Merged,
        tree: &ctx.repo.tree(&ctx.repo.tip(None, branch).await?).await?,
        commit: merged,
        base: &base,
        users_checkout: Some(checkout),
    };
    let rejection = checks::require(ctx, required, Requirement::no_new_failures(may_fail)).await;
    let has_passed = matches!(rejection, Ok(None));
    if !has_passed && !interrupt::requested() {
        restore_merged_files(ctx, checkout, before).await?;
    }
    if let Some(Rejection { reason, output, .. }) = rejection? {
        let message =
            format!("merged into your local {branch}, the work fails: {reason}\n{}", failing_lines(&output));
        let hint =
            format!("mend it in the worktree or in {}, and run the same command again", checkout.display());
        return Err(Problem::new(Kind::NotDelivered, message.trim_end()).hint(hint).into());
    }
    let title = format!("The verify command, on {branch}");
    let passed = Observation::by_driver(&title, Probe::Command, Mark::Passed, "");
    Ok(Some(Observation { command: Some(command), ..passed }))
}

/// Undoes what a formatter or a generator in the verify command did to the merged files. Git would otherwise refuse
/// to undo the failed merge.
async fn restore_merged_files(ctx: &RunContext, checkout: &Path, before: &CommitId) -> Result<()> {
    let keep = async |commit: &CommitId| {
        let backup = ctx.run().backup_ref("set-aside", commit);
        ctx.repo.set_ref(&backup, commit).await?;
        tracing::warn!(
            "merged files changed while the verify command ran; that is undone, and `git show {backup}` has it"
        );
        Ok(())
    };
    ctx.repo.restore_merged_files(checkout, before, keep).await
}

/// Undoes the pending merge, if there is any. The caller has to hold the lock.
async fn roll_back(repo: &Repo) -> Result<()> {
    let file = pending_file(repo);
    let stored = store::read_versioned(&file, VERSION)?;
    let Ok(PendingMerge { branch, before, merged, .. }) = serde_json::from_value(stored) else {
        return Ok(());
    };
    let short = before.short();
    match repo.undo_merge(&branch, &before, &merged).await {
        Ok(false) => {}
        Ok(true) => terminal::note(&format!("your local {branch} is back at {short}")),
        Err(error) => tracing::warn!(
            "the merge into your local {branch} is not undone: {error:#}\n\
             to undo it, put aside what is yours, and run `git reset --keep {short}` on {branch}"
        ),
    }
    Ok(std::fs::remove_file(file)?)
}

fn pending_file(repo: &Repo) -> PathBuf {
    repo.store().join("verify.json")
}
