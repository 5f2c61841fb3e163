//! The merge into the user's own base branch that `--verify=full` asks for. It is never pushed, and it
//! stays only if the verification is carried to its end.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::flow::checks::{self, Required};
use crate::flow::context::RunContext;
use crate::gate::ratchet::evidence::Terms;
use crate::gate::results::failing_lines;
use crate::git::{MergeOutcome, Repo, TreeMerge};
use crate::model::{Kind, Mark, Observation, Probe, Problem, Purpose, Rejection, text};
use crate::process::{crash_point, files, interrupt};
use crate::report::terminal;
use crate::store;

const LOCK: &str = "verify.lock";

const VERSION: u64 = 1;

/// Written before the merge and removed after, beside the lock, so that any run can undo a crashed one's.
#[derive(Serialize, Deserialize)]
struct Pending {
    version: u64,
    branch: String,
    before: String,
    merged: String,
}

fn pending_file(repo: &Repo) -> PathBuf {
    repo.store().join("verify.json")
}

/// Where the base branch is checked out.
pub async fn base_checkout(repo: &Repo, branch: &str) -> Result<PathBuf> {
    let nowhere = Problem::new(
        Kind::Refused,
        format!("--verify=full merges into your checkout of {branch}, and there is none"),
    );
    let hint = format!("run `git switch {branch}` in {}, or use --verify=light", repo.main.display());
    Ok(repo.worktree_of(branch).await?.filter(|top| top.is_dir()).ok_or(nowhere.hint(hint))?)
}

/// Runs `work` with the head merged into the base's checkout, once the verify command has passed there.
pub async fn merged_locally(
    ctx: &RunContext,
    work: impl AsyncFnOnce(&Path, Option<Observation>) -> Result<()>,
) -> Result<()> {
    terminal::doing("waiting", "for any other full verification of this repository");
    let _lock = ctx.repo.lock_named(LOCK, "in a full verification").await?;
    roll_back(&ctx.repo).await?;
    let (branch, merged) = (ctx.run().base.branch.clone(), ctx.run().head.clone());
    let top = base_checkout(&ctx.repo, &branch).await?;
    let before = ctx.repo.branch_tip(&branch).await?.unwrap_or_default();
    must_merge_cleanly(ctx, &top, &branch, &before).await?;
    let pending = Pending { version: VERSION, branch, before, merged };
    files::replace(&pending_file(&ctx.repo), serde_json::to_vec(&pending)?)?;
    let result = async {
        merge_into(ctx, &top, &pending).await?;
        work(&top, gate_merge(ctx, &top, &pending).await?).await
    };
    match result.await {
        Ok(()) => Ok(std::fs::remove_file(pending_file(&ctx.repo))?),
        Err(error) => roll_back(&ctx.repo).await.and(Err(error)),
    }
}

async fn must_merge_cleanly(ctx: &RunContext, top: &Path, branch: &str, before: &str) -> Result<()> {
    let tree = match ctx.repo.merge_trees(before, &ctx.run().head.clone()).await? {
        TreeMerge::Clean(tree) => tree,
        TreeMerge::Conflicts(paths) => {
            let message =
                format!("the work conflicts with your local {branch} in {}", text::list(&paths, 8, ", "));
            let hint = format!(
                "run `git merge {branch}` in the worktree and the same command again, or use --verify=light"
            );
            return Err(Problem::new(Kind::NotDelivered, message).hint(hint).into());
        }
    };
    let theirs = ctx.repo.in_the_way(top, before, &tree).await?;
    if theirs.is_empty() {
        return Ok(());
    }
    let message = format!(
        "autopilot will not merge into {}, since that would overwrite your untracked {}",
        top.display(),
        text::list(&theirs, 8, ", ")
    );
    let hint = "move that away and run the same command again, or use --verify=light";
    Err(Problem::new(Kind::Refused, message).hint(hint).into())
}

async fn merge_into(ctx: &RunContext, top: &Path, pending: &Pending) -> Result<()> {
    let message = format!("Merge branch '{}'", ctx.run().branch);
    if let MergeOutcome::Refused(said) =
        ctx.repo.merge_into(top, &pending.merged, &message, ctx.settings().check_timeout).await?
    {
        let problem =
            Problem::new(Kind::Refused, format!("git will not merge into {}:\n{said}", top.display()));
        return Err(problem
            .hint("commit or stash what is in the way and run the same command again, or use --verify=light")
            .into());
    }
    crash_point();
    terminal::show(&format!("  merged into your local {}; nothing is pushed", pending.branch));
    Ok(())
}

/// The tests are not counted: the local branch may have fewer than the run's base, which is not the run's doing.
async fn gate_merge(ctx: &RunContext, top: &Path, pending: &Pending) -> Result<Option<Observation>> {
    let Pending { branch, before, .. } = pending;
    let Some(command) = ctx.run().commands.verify.clone() else { return Ok(None) };
    let base = ctx.run().base.commit.clone();
    let head = ctx.run().head.clone();
    let terms = Terms::no_new_failures(
        checks::threshold(&ctx.run(), &ctx.settings(), &checks::baseline(ctx, &command, &base).await?)
            .may_fail,
    );
    let required = Required {
        label: "the verify command",
        command: &command,
        purpose: Purpose::Merged,
        tree: &ctx.repo.tree(&format!("refs/heads/{branch}")).await?,
        commit: &head,
        base: &base,
        users_checkout: Some(top),
    };
    let verdict = checks::require(ctx, required, terms).await;
    if !matches!(verdict, Ok(None)) && !interrupt::requested() {
        undo_rewrites(ctx, top, before).await?;
    }
    if let Some(Rejection { reason, output, .. }) = verdict? {
        let message =
            format!("merged into your local {branch}, the work fails: {reason}\n{}", failing_lines(&output));
        let hint = format!("mend it in the worktree or in {}, and run the same command again", top.display());
        return Err(Problem::new(Kind::NotDelivered, message.trim_end()).hint(hint).into());
    }
    let passed =
        Observation::by_driver(&format!("The verify command, on {branch}"), Probe::Command, Mark::Passed, "");
    Ok(Some(Observation { command: Some(command), ..passed }))
}

/// A formatter or a generator among the checks must not keep a red merge on the user's branch.
async fn undo_rewrites(ctx: &RunContext, top: &Path, before: &str) -> Result<()> {
    let keep = async |commit: &str| {
        let name = ctx.run().backup_ref("set-aside", commit);
        ctx.repo.set_ref(&name, commit).await?;
        tracing::warn!(
            "merged files changed while the verify command ran; that is undone, and `git show {name}` has it"
        );
        Ok(())
    };
    ctx.repo.restore_merged_files(top, before, keep).await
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

/// The caller holds the lock.
async fn roll_back(repo: &Repo) -> Result<()> {
    let file = pending_file(repo);
    let Ok(Pending { branch, before, merged, .. }) =
        serde_json::from_value(store::read_versioned(&file, VERSION)?)
    else {
        return Ok(());
    };
    let short = text::short(&before);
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
