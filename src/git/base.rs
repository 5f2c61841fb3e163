//! Merges into a checkout of the user's, and takes such a merge back. Their own changes outlast both.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};

use super::Repo;
use super::command::Git;

impl Repo {
    /// The inner error is git's own account of what is in the way.
    pub async fn merge_into(
        &self,
        top: &Path,
        commit: &str,
        message: &str,
        limit: Duration,
    ) -> Result<Result<(), String>> {
        let options = [
            "merge",
            "--quiet",
            "--ff",
            "--commit",
            "--no-squash",
            "--no-autostash",
            "--no-overwrite-ignore",
        ];
        let job = Git::at(top).job(&options).args(["-m", message, commit]);
        let output = job.contained().limit(limit).output().await?;
        Ok(if output.ok() { Ok(()) } else { Err(output.complaint()) })
    }

    /// Puts `branch` back at `before`, if all that it has gained since is the merge of `merged`. Says whether it moved.
    pub async fn undo_merge(&self, branch: &str, before: &str, merged: &str) -> Result<bool> {
        let checkout = self.worktree_of(branch).await?.map(|top| Git::at(&top));
        if let Some(git) = &checkout
            && git.ask(&["rev-parse", "--quiet", "--verify", "MERGE_HEAD"]).await?.as_deref() == Some(merged)
        {
            git.text(&["merge", "--abort"]).await?;
        }
        let Some(tip) = self.branch_tip(branch).await?.filter(|tip| tip != before) else { return Ok(false) };
        if tip != merged
            && self.git.text(&["rev-parse", &format!("{tip}^@")]).await? != format!("{before}\n{merged}")
        {
            bail!("it has other commits since");
        }
        match checkout {
            Some(git) => git.text(&["reset", "--quiet", "--keep", before]).await?,
            None => self.git.text(&["update-ref", &format!("refs/heads/{branch}"), before, &tip]).await?,
        };
        Ok(true)
    }
}
