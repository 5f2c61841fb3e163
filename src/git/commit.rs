//! Commits, merges and rebases in a checkout, through the user's hooks, filters and signing.

use std::fs;
use std::time::Duration;

use anyhow::Result;

use super::checkout::{GIT_INDEX, SNAPSHOT_INDEX};
use super::command::{require_success, split_nul, split_nul_text};
use super::{Checkout, Repo};
use crate::model::{CommitId, Problem, TreeId, TreeIsh};
use crate::process::secrets::Published;
use crate::process::{Exit, Job};

/// A commit that is to be made.
pub struct Commit<'a> {
    pub parent: &'a CommitId,
    /// The second parent of a merge.
    pub merges: Option<&'a CommitId>,
    pub message: &'a Published,
    /// How long the hooks may take.
    pub limit: Duration,
}

#[must_use]
pub enum CommitOutcome {
    Committed(CommitId),
    /// The pre-commit hook refused the files. The text is what the hook printed.
    RefusedByHook(String),
}

/// How a rebase ended. Unless it succeeded, the checkout needs a reset.
#[must_use]
pub enum RebaseOutcome {
    /// The new tip of the branch.
    Rebased(CommitId),
    /// The paths that are in conflict.
    Conflicts(Vec<String>),
    /// The rebase stopped for another reason. The text is git's message.
    Failed(String),
}

impl Checkout {
    /// Commits the latest snapshot.
    pub async fn commit(&self, repo: &Repo, commit: &Commit<'_>) -> Result<CommitOutcome> {
        let tree = self.latest_snapshot_tree().await?;
        let mut outcome = self.commit_once(repo, commit).await?;
        // A formatter commonly rewrites the files and then fails, so that they are staged again. If the hook
        // changed the files, commit once more.
        if matches!(outcome, CommitOutcome::RefusedByHook(_)) && self.snapshot().await? != tree {
            outcome = self.commit_once(repo, commit).await?;
        }
        let CommitOutcome::Committed(id) = outcome else { return Ok(outcome) };
        let id = self.remove_excluded_from_commit(repo, id, &tree, commit.limit).await?;
        self.trust_index()?;
        Ok(CommitOutcome::Committed(id))
    }

    async fn commit_once(&self, repo: &Repo, commit: &Commit<'_>) -> Result<CommitOutcome> {
        self.remove_stale_locks();
        self.move_head(repo, commit.parent).await?;
        self.copy_index(SNAPSHOT_INDEX, GIT_INDEX)?;
        if let Some(second_parent) = commit.merges {
            fs::write(self.git_dir.join("MERGE_HEAD"), format!("{second_parent}\n"))?;
        }
        // git writes this file after the pre-commit hook has passed. If a commit fails and the file is
        // missing, the failure was that hook's.
        let message_file = self.git_dir.join("COMMIT_EDITMSG");
        let _ = fs::remove_file(&message_file);
        let args = ["commit", "--quiet", "--allow-empty", "--cleanup=whitespace", "--file=-"];
        let add_args = |job: Job| job.args(args).stdin(commit.message.as_str()).limit(commit.limit);
        let output = self.run_with_hooks(repo, &repo.site(&self.path).await?, add_args).await?;
        match output.exit {
            Exit::Code(0) => Ok(CommitOutcome::Committed(self.head(repo).await?)),
            Exit::Code(1) | Exit::TimedOut if !message_file.exists() => {
                Ok(CommitOutcome::RefusedByHook(output.error_text()))
            }
            _ => {
                let hint = "fix commit signing or the hook, or set AUTOPILOT_COMMIT_FORMAT to a subject that the hook \
                            accepts. Then run the same command again; no agent call is repeated";
                Err(Problem::failed(format!("git commit failed: {}", output.error_text())).hint(hint).into())
            }
        }
    }

    /// Amends the commit `id` if a hook added excluded paths to `tree`, and returns the resulting commit.
    /// A hook that runs `git add -A` would otherwise commit the user's linked secret files.
    async fn remove_excluded_from_commit(
        &self,
        repo: &Repo,
        id: CommitId,
        tree: &TreeId,
        limit: Duration,
    ) -> Result<CommitId> {
        if repo.tree(&id).await? == *tree {
            return Ok(id);
        }
        let added = self
            .git
            .bytes(&["diff-tree", "-r", "-z", "--name-only", "--diff-filter=A", tree.as_str(), id.as_str()])
            .await?;
        let excluded = self.excluded_paths();
        let to_remove: Vec<&[u8]> =
            split_nul(&added).filter(|path| excluded.contains(&String::from_utf8_lossy(path))).collect();
        if to_remove.is_empty() {
            return Ok(id);
        }
        self.remove_from_index(to_remove.join(&0)).await?;
        let args = ["commit", "--quiet", "--amend", "--allow-empty", "--no-verify", "--no-edit"];
        let add_args = |job: Job| job.args(args).limit(limit);
        let output = self.run_with_hooks(repo, &repo.site(&self.path).await?, add_args).await?;
        require_success("commit", output)?;
        self.head(repo).await
    }

    /// Keeps these new files out of snapshots from now on, even if someone has staged them.
    pub async fn leave_untracked(&self, paths: Vec<String>) -> Result<()> {
        self.remove_from_index(paths.join("\0").into()).await?;
        self.trust_index()?;
        self.exclude_paths(paths)
    }

    /// Removes paths, which are separated by NUL bytes, from git's own index.
    async fn remove_from_index(&self, paths: Vec<u8>) -> Result<()> {
        self.git.with_stdin(&["update-index", "--force-remove", "-z", "--stdin"], paths).await?;
        Ok(())
    }

    /// Merges `other` into the working files without committing, and returns the paths in conflict.
    pub async fn merge(&self, other: &CommitId) -> Result<Vec<String>> {
        let options =
            ["--quiet", "--no-commit", "--no-ff", "--no-squash", "--no-autostash", "--no-rerere-autoupdate"];
        let output =
            self.git.job(&["merge"]).args(options).args([other.as_str()]).contained().output().await?;
        let conflicts = self.git.bytes(&["diff", "-z", "--name-only", "--diff-filter=U"]).await?;
        if conflicts.is_empty() {
            require_success("merge", output)?;
        } else {
            let stage = ["update-index", "--add", "--remove", "-z", "--stdin"];
            self.git.with_stdin(&stage, conflicts.clone()).await?;
        }
        // The merge may add files that are ignored or lie outside a sparse checkout. Only git's index has
        // those, so snapshots must start from it.
        self.trust_index()?;
        Ok(split_nul_text(&conflicts).collect())
    }

    /// Moves the commits that the branch has made since `base` onto `onto`.
    pub async fn rebase(&self, repo: &Repo, base: &CommitId, onto: &CommitId) -> Result<RebaseOutcome> {
        let options = ["--quiet", "--no-autostash", "--no-autosquash", "--no-update-refs", "--no-fork-point"];
        let add_args =
            |job: Job| job.args(["rebase"]).args(options).args(["--onto", onto.as_str(), base.as_str()]);
        let output = self.run_with_hooks(repo, &repo.site(&self.path).await?, add_args).await?;
        self.trust_index()?;
        if output.ok() {
            return Ok(RebaseOutcome::Rebased(self.head(repo).await?));
        }
        let conflicts = self.git.text(&["diff", "--name-only", "--diff-filter=U"]).await?;
        if conflicts.is_empty() {
            return Ok(RebaseOutcome::Failed(output.error_text()));
        }
        Ok(RebaseOutcome::Conflicts(conflicts.lines().map(String::from).collect()))
    }

    /// Returns a tree that is like `tree`, except that `paths` are as they are in `source`.
    pub async fn revert_paths(
        &self,
        tree: &TreeId,
        source: &impl TreeIsh,
        paths: &[String],
    ) -> Result<TreeId> {
        if paths.is_empty() {
            return Ok(tree.clone());
        }
        // Parallel tasks may call this at the same time, so each call has an index of its own.
        let folder = tempfile::Builder::new().prefix("autopilot-revert-").tempdir_in(&self.git_dir)?;
        let git = self.git.with_index(&folder.path().join("index"));
        git.run(&["read-tree", tree.as_str()]).await?;
        let pathspecs: Vec<String> = paths.iter().map(|path| format!(":(literal){path}")).collect();
        let reset = ["reset", "--quiet", source.as_str(), "--pathspec-from-file=-", "--pathspec-file-nul"];
        git.with_stdin(&reset, pathspecs.join("\0").into()).await?;
        git.tree_id(&["write-tree"]).await
    }
}
