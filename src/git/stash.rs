//! All worktrees share one stash, which is the user's. What an agent adds to it or takes from it is undone.

use std::path::Path;

use anyhow::Result;

use super::Repo;
use super::command::Git;
use crate::model::text;

pub struct Entry {
    id: String,
    time: i64,
    subject: String,
}

impl Repo {
    /// The newest first.
    pub async fn stash(&self) -> Result<Vec<Entry>> {
        if self.resolve("refs/stash").await?.is_none() {
            return Ok(Vec::new());
        }
        let entry = |line: &str| {
            let [id, time, subject] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else { return None };
            Some(Entry { id: id.into(), time: time.parse().ok()?, subject: subject.into() })
        };
        Ok(self
            .git
            .text(&["stash", "list", "--format=%H %ct %gs"])
            .await?
            .lines()
            .filter_map(entry)
            .collect())
    }

    /// Moves the entries that were made on `branch` since `since` under `prefix`.
    pub async fn unstash(&self, branch: &str, since: i64, prefix: &str) -> Result<()> {
        let openings = [format!("WIP on {branch}:"), format!("On {branch}:")];
        let is_own = |entry: &Entry| {
            entry.time >= since && openings.iter().any(|opening| entry.subject.starts_with(opening))
        };
        if !self.stash().await?.iter().any(is_own) {
            return Ok(());
        }
        // Entries are dropped by position, which another's dropping would shift.
        let _lock = self.lock().await?;
        for (position, entry) in
            self.stash().await?.iter().enumerate().rev().filter(|(_, entry)| is_own(entry))
        {
            self.set_ref(&format!("{prefix}/stash-{}", text::short(&entry.id)), &entry.id).await?;
            self.git.text(&["stash", "drop", "--quiet", &format!("stash@{{{position}}}")]).await?;
        }
        Ok(())
    }

    /// Puts back those entries of `before` that were popped into the checkout at `top`, takes their changes
    /// out of it, and names them. One whose changes are not there is taken to be the user's own doing.
    pub async fn restash(&self, before: &[Entry], top: &Path) -> Result<Vec<String>> {
        let now = if before.is_empty() { Vec::new() } else { self.stash().await? };
        let mut restored = Vec::new();
        for entry in before.iter().rev().filter(|old| now.iter().all(|own| own.id != old.id)) {
            let show = [
                "stash",
                "show",
                "--patch",
                "--binary",
                "--include-untracked",
                "--no-color",
                "--no-ext-diff",
            ];
            let patch = self
                .git
                .job(&show)
                .args(["--src-prefix=a/", "--dst-prefix=b/", &entry.id])
                .output()
                .await?
                .stdout;
            if Git::at(top)
                .job(&["apply", "--reverse"])
                .stdin(patch)
                .output()
                .await
                .is_ok_and(|output| output.ok())
            {
                self.git.text(&["stash", "store", "--quiet", "-m", &entry.subject, &entry.id]).await?;
                restored.push(entry.subject.clone());
            }
        }
        Ok(restored)
    }
}
