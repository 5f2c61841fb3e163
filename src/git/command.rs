//! Runs the `git` command, with nothing left to prompt for and nothing left running.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::model::Problem;
use crate::process::{Job, Output};

#[derive(Clone, Debug)]
pub(super) struct Git {
    folder: PathBuf,
    index: Option<PathBuf>,
}

impl Git {
    pub fn at(folder: &Path) -> Self {
        Self { folder: folder.into(), index: None }
    }

    pub fn with_index(&self, index: &Path) -> Self {
        Self { index: Some(index.into()), ..self.clone() }
    }

    pub fn job(&self, args: &[&str]) -> Job {
        // Background maintenance would be swept up halfway, and leave its locks.
        let quiet = ["-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "core.fsmonitor=false"];
        let job = Job::new("git").args(quiet).args(args).cwd(&self.folder).plumbing();
        // No local command takes this long unless it is stuck, as on a named pipe.
        let job = job.limit(std::time::Duration::from_secs(30 * 60));
        let job = job.env("GIT_TERMINAL_PROMPT", "0").env("GIT_EDITOR", "true").env("LANGUAGE", "en");
        match &self.index {
            Some(index) => job.env("GIT_INDEX_FILE", index),
            None => job,
        }
    }

    /// Its stdout. Failure is an error.
    pub async fn text(&self, args: &[&str]) -> Result<String> {
        Ok(succeeded(args, self.job(args).output().await?)?.text())
    }

    pub async fn bytes(&self, args: &[&str], stdin: Vec<u8>) -> Result<Vec<u8>> {
        Ok(succeeded(args, self.job(args).stdin(stdin).output().await?)?.stdout)
    }

    /// Its stdout, or `None` where failure is git's way to say no.
    pub async fn ask(&self, args: &[&str]) -> Result<Option<String>> {
        let output = self.job(args).output().await?;
        Ok(output.ok().then(|| output.text()))
    }
}

pub(super) fn succeeded(args: &[&str], output: Output) -> Result<Output> {
    if output.ok() {
        return Ok(output);
    }
    let problem = Problem::failed(format!("git {} failed: {}", args[0], output.complaint()));
    Err(problem.hint("put that right, and run the same command again").into())
}

/// The items of a `-z` listing.
pub(super) fn items(listing: &[u8]) -> impl Iterator<Item = &[u8]> {
    listing.split(|byte| *byte == 0).filter(|item| !item.is_empty())
}
