//! Puts a checkout back to a known commit and tree, and lets the caller save whatever that overwrites.

use anyhow::Result;

use super::checkout::{GIT_INDEX, SNAPSHOT_INDEX, TRUSTED_INDEX};
use super::{Checkout, Repo};
use crate::model::{CommitId, TreeId};
use crate::process::crash_point;

/// Restoring a `.gitignore` can uncover files that the snapshot before it did not see, so a reset repeats.
const MAX_ROUNDS: usize = 4;

/// The working files that a reset is about to overwrite.
pub struct Displaced {
    pub tree: TreeId,
    /// The commit that the checkout was on.
    pub on: CommitId,
    /// The files were ignored until the reset restored a `.gitignore`.
    pub was_ignored: bool,
}

impl Checkout {
    /// Puts the branch and the index at `head`, and makes the working files those of `tree`. Ignored
    /// files stay. `back_up` is first given whatever would be lost.
    pub async fn reset(
        &self,
        repo: &Repo,
        head: &CommitId,
        tree: &TreeId,
        back_up: impl AsyncFn(Displaced) -> Result<()>,
    ) -> Result<()> {
        self.repair_git_file()?;
        self.remove_stale_locks();
        let tip = self.tip(repo).await?.unwrap_or_else(|| head.clone());
        for round in 0..MAX_ROUNDS {
            let current = self.snapshot().await?;
            let loses_commits = round == 0 && tip != *head;
            if current != *tree || loses_commits {
                back_up(Displaced { tree: current.clone(), on: tip.clone(), was_ignored: round > 0 }).await?;
            }
            if current == *tree {
                break;
            }
            self.with_snapshot_index().run(&["read-tree", "--reset", "-u", tree.as_str()]).await?;
            self.copy_index(SNAPSHOT_INDEX, TRUSTED_INDEX)?;
            self.with_snapshot_index().update_submodules(&self.path).await?;
            crash_point();
        }
        self.move_head(repo, head).await?;
        self.copy_index(SNAPSHOT_INDEX, GIT_INDEX)?;
        if repo.tree(head).await? != *tree {
            // The copied index has `tree` staged. This unstages it, and leaves the working files alone.
            self.git.run(&["reset", "--quiet"]).await?;
        }
        self.trust_index()
    }
}
