//! `reports.jsonl`: a line for each step that has run, and for each note. Nothing is decided from it.

use std::fs::{self, File};
use std::path::PathBuf;

use anyhow::Result;
use serde_json::Value;

use super::{Store, cannot_write, views};
use crate::model::Run;

const FILE: &str = "reports.jsonl";

impl Store {
    /// Needs no lease. The worktree gets a copy, which an agent may spoil without harm.
    pub fn add_report(&self, run: &Run, report: &Value) -> Result<()> {
        let path = self.reports_path();
        let append = || {
            let mut file = File::options().create(true).read(true).append(true).open(&path)?;
            file.lock()?;
            super::append_line(&mut file, &report.to_string())?;
            Ok((file, fs::read(&path)?))
        };
        let (_lock, all) = append().map_err(|error| cannot_write(&path, &error))?;
        if run.checked_out && run.worktree.is_dir() {
            super::replace(&views::folder(&run.worktree).join(FILE), all)?;
        }
        Ok(())
    }

    /// Oldest first.
    pub fn reports(&self) -> Vec<Value> {
        let all = fs::read(self.reports_path()).unwrap_or_default();
        all.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect()
    }

    pub(super) fn reports_path(&self) -> PathBuf {
        self.folder.join(FILE)
    }
}
