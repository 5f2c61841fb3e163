//! Merges a pull request.

use anyhow::Result;
use serde_json::Value;

use super::{GitHub, gh};
use crate::model::CommitId;

impl GitHub {
    /// Asks GitHub to merge the pull request if its head is still `head`. Success may only mean that the merge
    /// is queued.
    pub async fn merge(&self, number: u64, head: &CommitId) -> Result<()> {
        let methods = [
            ("mergeCommitAllowed", "--merge"),
            ("squashMergeAllowed", "--squash"),
            ("rebaseMergeAllowed", "--rebase"),
        ];
        let job = gh(&["repo", "view", &self.repo, "--json", &methods.map(|(field, _)| field).join(",")]);
        let allowed: Value = serde_json::from_slice(&self.run("see", job).await?.stdout).unwrap_or_default();
        let method =
            methods.into_iter().find(|(field, _)| allowed[field] == true).map_or("--merge", |(_, flag)| flag);
        let job = gh(&[
            "pr",
            "merge",
            &number.to_string(),
            "-R",
            &self.repo,
            method,
            "--match-head-commit",
            head.as_str(),
        ]);
        self.run("merge the pull request in", job).await?;
        Ok(())
    }
}
