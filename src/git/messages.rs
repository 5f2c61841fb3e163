//! Reads what shows a project's rules for commit messages, and tries a message against its hooks.

use std::fs;
use std::time::Duration;

use anyhow::Result;

use super::command::split_nul_text;
use super::{Checkout, Repo};
use crate::model::CommitId;
use crate::process::Job;
use crate::process::secrets::Published;

impl Repo {
    /// Returns the paths of what lies directly in `folders`. Each folder ends in a slash.
    pub async fn entries(&self, commit: &CommitId, folders: &[&str]) -> Result<Vec<String>> {
        let mut args = vec!["ls-tree", "-z", "--name-only", "--full-tree", commit.as_str(), "--"];
        args.extend(folders);
        Ok(split_nul_text(&self.git.bytes(&args).await?).collect())
    }

    /// Returns the subjects of up to `count` of the latest commits that are neither merges nor a bot's.
    pub async fn recent_subjects(&self, commit: &CommitId, count: usize) -> Result<Vec<String>> {
        let most = format!("--max-count={}", count * 4);
        let args = [
            "log",
            "-z",
            "--no-merges",
            "--no-show-signature",
            "--format=%an%n%s",
            &most,
            commit.as_str(),
            "--",
        ];
        let mut subjects = Vec::new();
        for entry in split_nul_text(&self.git.bytes(&args).await?) {
            if let Some((author, subject)) = entry.split_once('\n')
                && !author.ends_with("[bot]")
            {
                subjects.push(subject.to_owned());
            }
        }
        subjects.truncate(count);
        Ok(subjects)
    }
}

impl Checkout {
    /// Gives `message` to the hooks that a commit would give it to, and makes no commit. Returns what a hook
    /// printed if that hook refused the message.
    pub async fn try_message(
        &self,
        repo: &Repo,
        message: &Published,
        limit: Duration,
    ) -> Result<Option<String>> {
        // Some hooks ignore their argument, and read this file by its usual name.
        let file = self.git_dir.join("COMMIT_EDITMSG");
        fs::write(&file, format!("{}\n", message.as_str()))?;
        let file = file.to_string_lossy();
        let site = repo.site(&self.path).await?;
        // The first hook may add what the second asks for, such as a ticket's id or a sign-off.
        for hook in [&["prepare-commit-msg", "--", &file, "message"][..], &["commit-msg", "--", &file]] {
            let add_args = |job: Job| job.args(["hook", "run", "--ignore-missing"]).args(hook).limit(limit);
            let output = self.run_with_hooks(repo, &site, add_args).await?;
            if !output.ok() {
                return Ok(Some(output.error_text()));
            }
        }
        Ok(None)
    }
}
