//! `reports.jsonl`: a line for each step that has run, and for each note. Nothing is decided from it.

use std::fs::{self, File};
use std::path::PathBuf;

use anyhow::Result;
use serde_json::Value;

use super::{Store, views};
use crate::model::Run;
use crate::process::files;

const FILE: &str = "reports.jsonl";

impl Store {
    /// Appends a report, which needs no lease. The worktree gets a copy of the file, so an agent that damages
    /// the copy does no harm.
    pub fn add_report(&self, run: &Run, report: &Value) -> Result<()> {
        let path = self.reports_path();
        let append = || {
            let mut file = File::options().create(true).read(true).append(true).open(&path)?;
            file.lock()?;
            super::append_line(&mut file, &report.to_string())?;
            Ok((file, fs::read(&path)?))
        };
        let (_lock, all) = append().map_err(|error| files::cannot_write(&path, &error))?;
        if run.checked_out && run.worktree.is_dir() {
            files::replace(&views::folder(&run.worktree).join(FILE), all)?;
        }
        Ok(())
    }

    /// Returns all reports, oldest first.
    pub fn reports(&self) -> Vec<Value> {
        let all = fs::read(self.reports_path()).unwrap_or_default();
        all.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect()
    }

    pub(super) fn reports_path(&self) -> PathBuf {
        self.folder.join(FILE)
    }
}
