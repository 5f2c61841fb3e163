//! Receipts as git keeps them: one file in a commit of its own, under a ref named after a tree.

use anyhow::Result;

use super::{Checkout, Push, Remote, Repo};
use crate::process::secrets::Published;

const FILE: &str = "receipt.json";

pub fn receipt_ref(tree: &str) -> String {
    format!("refs/autopilot/receipts/{tree}")
}

impl Repo {
    pub async fn store_receipt(&self, tree: &str, json: &Published) -> Result<()> {
        let id = |output: Vec<u8>| String::from_utf8_lossy(&output).trim().to_owned();
        let blob = id(self.git.bytes(&["hash-object", "-w", "--stdin"], json.as_str().into()).await?);
        let folder = id(self.git.bytes(&["mktree"], format!("100644 blob {blob}\t{FILE}\n").into()).await?);
        let commit = self
            .git
            .text(&["commit-tree", "--no-gpg-sign", &folder, "-m", &format!("Receipt for tree {tree}")])
            .await?;
        self.set_ref(&receipt_ref(tree), &commit).await
    }

    pub async fn receipt(&self, tree: &str) -> Result<Option<Vec<u8>>> {
        match self.commit(&receipt_ref(tree)).await? {
            Some(commit) => self.file(&commit, FILE).await,
            None => Ok(None),
        }
    }
}

impl Checkout {
    /// A later receipt for the same tree replaces the earlier. Hooks are for code, and have seen it already.
    pub async fn push_receipt(&self, repo: &Repo, remote: &Remote, tree: &str) -> Result<Push> {
        let name = receipt_ref(tree);
        self.push_with(repo, &["--no-verify"], remote, &format!("+{name}:{name}")).await
    }
}
