//! A diff for a person to read, and the user's git settings for showing it.

use anyhow::Result;

use super::Repo;
use super::command::require_success;
use crate::model::CommitId;
use crate::process;

impl Repo {
    /// Returns the first `limit` bytes of what `git diff-tree` prints with `options`. Being plumbing, that command
    /// runs no diff program that the change's own attributes name.
    pub async fn diff_text(
        &self,
        from: &CommitId,
        to: &CommitId,
        options: &[&str],
        pathspecs: &[String],
        limit: usize,
    ) -> Result<Vec<u8>> {
        let job = self.git.job(&["-c", "core.quotePath=false", "diff-tree", "-r", "-M"]).args(options);
        let job = job.args([from.as_str(), to.as_str(), "--"]).args(pathspecs);
        Ok(require_success("diff-tree", job.output_within(limit).await?)?.stdout)
    }

    /// Returns the shell command through which `git diff` would show its output on a terminal, if any.
    pub async fn pager(&self) -> Result<Option<String>> {
        // `pager.diff` is either a boolean or a command. `git var` knows of all the other ways to choose a pager.
        let as_boolean = self.git.try_text(&["config", "--type=bool", "pager.diff"]).await?;
        let pager = match (as_boolean.as_deref(), self.config().await?.get("pager.diff")) {
            (Some("false"), _) => None,
            (None, Some(command)) if process::var("GIT_PAGER").is_none() => Some(command.to_owned()),
            _ => self.git.try_text(&["var", "GIT_PAGER"]).await?,
        };
        Ok(pager.filter(|command| !["", "cat"].contains(&command.as_str())))
    }

    /// Whether `git diff` would use colours on a terminal.
    pub async fn colours_diffs(&self) -> Result<bool> {
        let answer = self.git.try_text(&["config", "--get-colorbool", "color.diff", "true"]).await?;
        Ok(answer.as_deref() == Some("true"))
    }
}
