//! Restores the user's branches that an agent deleted or moved.

use std::path::Path;

use anyhow::Result;

use super::trace::Trace;
use crate::git::Repo;
use crate::model::CommitId;

impl Repo {
    /// Returns each local branch with its commit.
    pub(super) async fn local_branches(&self) -> Result<Vec<(String, CommitId)>> {
        let mut branches = Vec::new();
        if let Some(libgit2) = &self.libgit2 {
            for (branch, _) in libgit2.branches(Some(git2::BranchType::Local))?.flatten() {
                if let Ok(Some(name)) = branch.name()
                    && let Some(commit) = branch.get().target()
                {
                    branches.push((name.into(), CommitId::from_git(commit.to_string())));
                }
            }
            return Ok(branches);
        }
        let args = ["for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads"];
        for line in self.git.text(&args).await?.lines() {
            if let Some((name, commit)) = line.split_once(' ') {
                branches.push((name.into(), CommitId::from_git(commit)));
            }
        }
        Ok(branches)
    }

    /// Puts back those branches of `before` that have changed and that a command of the agent at `top` named.
    pub(super) async fn restore_branches(
        &self,
        before: &[(String, CommitId)],
        top: &Path,
        trace: &Trace,
    ) -> Result<()> {
        for (branch, commit) in before {
            if !trace.named_branch(top, branch) {
                continue;
            }
            let has_changed = self.branch_tip(branch).await?.as_ref() != Some(commit);
            // A branch that is checked out is left alone, because commits in its checkout move it too.
            if has_changed && self.worktree_of(branch).await?.is_none() {
                self.git.try_text(&["update-ref", &format!("refs/heads/{branch}"), commit.as_str()]).await?;
                tracing::warn!("the agent deleted or moved your branch {branch}; that is undone");
            }
        }
        Ok(())
    }
}
