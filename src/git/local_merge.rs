//! Merges into a local branch of the user's, and undoes such a merge. The user's own changes survive both.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};

use super::Repo;
use super::command::{Git, require_success, split_nul, split_nul_text};
use crate::model::{CommitId, TreeId};

/// How many paths go on one command line.
const PATHS_PER_COMMAND: usize = 200;

#[must_use]
pub enum MergeOutcome {
    Merged,
    /// git did not merge. The text is git's message, which says what is in the way.
    Refused(String),
}

impl Repo {
    /// Returns the untracked files of the checkout at `top` that going from `before` to `tree` would overwrite.
    /// git cannot be left to check this, because it protects ignored files only in a fast-forward.
    pub async fn untracked_in_the_way(
        &self,
        top: &Path,
        before: &CommitId,
        tree: &TreeId,
    ) -> Result<Vec<String>> {
        let mut occupied = BTreeSet::new();
        for change in self.changes(before, tree).await? {
            let Some(new) = change.new else { continue };
            let is_new_path = change.old.is_none_or(|old| old.path != new.path);
            if is_new_path && let Some(path) = occupied_path(top, &new.path) {
                occupied.insert(path);
            }
        }
        let occupied: Vec<&str> = occupied.iter().map(String::as_str).collect();
        let mut untracked = Vec::new();
        for paths in occupied.chunks(PATHS_PER_COMMAND) {
            let args = [&["--literal-pathspecs", "ls-files", "-z", "--others", "--"], paths].concat();
            untracked.extend(split_nul_text(&Git::at(top).bytes(&args).await?));
        }
        Ok(untracked)
    }

    /// Restores the files at `top` that were merged since `before` and have been edited again. Such edits would
    /// make git refuse to undo the merge. `back_up` is first given a commit that holds the edits.
    pub async fn restore_merged_files(
        &self,
        top: &Path,
        before: &CommitId,
        back_up: impl AsyncFnOnce(&CommitId) -> Result<()>,
    ) -> Result<()> {
        let git = Git::at(top);
        let list_merged =
            ["diff", "-z", "--name-only", "--no-renames", "--diff-filter=d", before.as_str(), "HEAD", "--"];
        let merged = git.bytes(&list_merged).await?;
        let edited = git.bytes(&["diff", "-z", "--name-only", "--no-renames", "HEAD", "--"]).await?;
        let edited: BTreeSet<&[u8]> = split_nul(&edited).collect();
        let paths: Vec<&[u8]> = split_nul(&merged).filter(|path| edited.contains(path)).collect();
        if paths.is_empty() {
            return Ok(());
        }
        back_up(&git.commit_id(&["stash", "create"]).await?).await?;
        let restore = [
            "--literal-pathspecs",
            "checkout",
            "--quiet",
            "HEAD",
            "--pathspec-from-file=-",
            "--pathspec-file-nul",
        ];
        git.with_stdin(&restore, paths.join(&0)).await?;
        Ok(())
    }

    /// Merges `commit` into the branch that is checked out at `top`. Hooks may take up to `limit`.
    pub async fn merge_into(
        &self,
        top: &Path,
        commit: &CommitId,
        message: &str,
        limit: Duration,
    ) -> Result<MergeOutcome> {
        let args = [
            "merge",
            "--quiet",
            "--ff",
            "--commit",
            "--no-squash",
            "--no-autostash",
            "--no-overwrite-ignore",
            "-m",
            message,
            commit.as_str(),
        ];
        let output = Git::at(top).job(&args).contained().limit(limit).output().await?;
        if output.ok() { Ok(MergeOutcome::Merged) } else { Ok(MergeOutcome::Refused(output.error_text())) }
    }

    /// Moves `branch` back to `before`, and returns whether it had to move. It is an error if the branch has
    /// gained anything other than the merge of `merged`.
    pub async fn undo_merge(&self, branch: &str, before: &CommitId, merged: &CommitId) -> Result<bool> {
        let checkout = self.worktree_of(branch).await?.map(|top| Git::at(&top));
        if let Some(git) = &checkout {
            let merging = git.head("MERGE_HEAD").await?;
            if merging.as_ref() == Some(merged) {
                git.run(&["merge", "--abort"]).await?;
            }
        }
        let Some(tip) = self.branch_tip(branch).await? else { return Ok(false) };
        if tip == *before {
            return Ok(false);
        }
        let was_fast_forward = tip == *merged;
        if !was_fast_forward {
            let parents = self.git.text(&["rev-parse", &format!("{tip}^@")]).await?;
            if parents != format!("{before}\n{merged}") {
                bail!("{branch} has got other commits since the merge");
            }
        }
        match checkout {
            Some(git) => git.run(&["reset", "--quiet", "--keep", before.as_str()]).await?,
            None => {
                self.git
                    .run(&["update-ref", &format!("refs/heads/{branch}"), before.as_str(), tip.as_str()])
                    .await?
            }
        }
        Ok(true)
    }

    /// Moves a local branch forward, with its checkout if it has one. git refuses if changes are in the way.
    pub async fn fast_forward(&self, branch: &str, from: &CommitId, to: &CommitId) -> Result<()> {
        let job = match self.worktree_of(branch).await? {
            Some(top) => {
                let args =
                    ["merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", to.as_str()];
                Git::at(&top).job(&args)
            }
            None => {
                self.git.job(&["update-ref", &format!("refs/heads/{branch}"), to.as_str(), from.as_str()])
            }
        };
        require_success(&format!("merge into {branch}"), job.contained().output().await?)?;
        Ok(())
    }
}

/// Returns what creating the file `path` in the checkout at `top` would replace: a file that stands where one
/// of its folders must go, or else whatever is at `path` itself.
fn occupied_path(top: &Path, path: &str) -> Option<String> {
    let is_file = |path: &&Path| top.join(path).symlink_metadata().is_ok_and(|metadata| !metadata.is_dir());
    if let Some(file) = Path::new(path).ancestors().filter(is_file).last() {
        return Some(file.to_string_lossy().into_owned());
    }
    if top.join(path).exists() { Some(path.to_owned()) } else { None }
}
