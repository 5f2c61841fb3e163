//! Makes trees and commits without a checkout.

use anyhow::{Context, Result};

use super::Repo;
use super::command::{items, succeeded};
use crate::process::Exit;

impl Repo {
    /// `tree`, which builds on the commit `from`, as if it had built on `onto`. The inner error names the
    /// paths in conflict.
    pub async fn carry(&self, tree: &str, from: &str, onto: &str) -> Result<Result<String, Vec<String>>> {
        if from == onto {
            return Ok(Ok(tree.into()));
        }
        // Two children of `from` make it the merge's base, even after a person's rebase.
        let (ours, theirs) = (
            self.commit_tree(&self.tree(onto).await?, from, "ours").await?,
            self.commit_tree(tree, from, "theirs").await?,
        );
        self.merge_trees(&ours, &theirs).await
    }

    /// The tree that merging two commits gives. The inner error names the paths in conflict.
    pub async fn merge_trees(&self, ours: &str, theirs: &str) -> Result<Result<String, Vec<String>>> {
        let merge = ["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours, theirs];
        let output = self.git.job(&merge).contained().output().await?;
        let is_conflict = output.exit == Exit::Code(1) && !output.stdout.is_empty();
        let output = if is_conflict { output } else { succeeded(&merge, output)? };
        let mut said = items(&output.stdout).map(|item| String::from_utf8_lossy(item).into_owned());
        let merged = said.next().context("git merge-tree named no tree")?;
        Ok(if is_conflict { Err(said.collect()) } else { Ok(merged) })
    }

    pub(super) async fn commit_tree(&self, tree: &str, parent: &str, message: &str) -> Result<String> {
        self.git.text(&["commit-tree", "--no-gpg-sign", tree, "-p", parent, "-m", message]).await
    }

    /// Gives a repository without commits an empty one. No file changes, and nor does the index.
    pub async fn begin_history(&self) -> Result<()> {
        let empty = self.git.text(&["mktree"]).await?;
        let commit = self.git.text(&["commit-tree", &empty, "-m", "Start the project"]).await?;
        self.git.text(&["update-ref", "HEAD", &commit, ""]).await.map(drop)
    }
}
