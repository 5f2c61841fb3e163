//! Recognises a branch whose changes were merged under other commits, and helps to merge past it.

use anyhow::Result;

use super::command::require_success;
use super::{Repo, TreeMerge};
use crate::model::CommitId;

/// How many paths go on the command line. A squash changes all of a branch's paths, so any of them would do.
const MAX_PATHS: usize = 100;

/// How many commits are returned, since each costs a trial merge.
const MAX_COMMITS: usize = 50;

impl Repo {
    /// Returns the first commits of `tip`, since it parted from `side`, that change a file which `side` changed.
    pub async fn commits_on_same_files(&self, side: &CommitId, tip: &CommitId) -> Result<Vec<CommitId>> {
        let Some(fork_point) = self.merge_base(side, tip).await? else { return Ok(Vec::new()) };
        let changed = self.diff_stat(&fork_point, side).await?.files;
        if changed.is_empty() {
            return Ok(Vec::new());
        }
        let range = format!("{fork_point}..{tip}");
        let mut args = vec!["--literal-pathspecs", "rev-list", "--first-parent", "--reverse", &range, "--"];
        args.extend(changed.iter().take(MAX_PATHS).map(|file| file.path.as_str()));
        Ok(self.git.text(&args).await?.lines().take(MAX_COMMITS).map(CommitId::from_git).collect())
    }

    /// Whether `commit` has all the changes of `side`, so that merging `side` into it would change nothing.
    pub async fn has_changes_of(&self, commit: &CommitId, side: &CommitId) -> Result<bool> {
        if self.merge_base(commit, side).await?.is_none() {
            return Ok(false);
        }
        Ok(self.merge_trees(commit, side).await? == TreeMerge::Clean(self.tree(commit).await?))
    }

    /// Returns a temporary commit that has the files of `tip`, and `squashed` as a second parent. Merging it in place
    /// of `tip` makes git count only the changes since `squashed` as the other side's own.
    pub async fn as_if_merged(&self, tip: &CommitId, squashed: &CommitId) -> Result<CommitId> {
        let tree = self.tree(tip).await?;
        // The id ends up in conflict markers, by which a resumed run knows its open attempt. Fixed dates keep the id
        // the same in every start.
        let date = "2000-01-01T00:00:00Z";
        let job = self.git.job(&["commit-tree", "--no-gpg-sign", "-m", "base", tree.as_str()]);
        let job = job.args(["-p", tip.as_str(), "-p", squashed.as_str()]);
        let output = job.env("GIT_AUTHOR_DATE", date).env("GIT_COMMITTER_DATE", date).output().await?;
        Ok(CommitId::from_git(require_success("commit-tree", output)?.text().trim()))
    }
}
