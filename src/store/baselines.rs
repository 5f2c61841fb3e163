//! Says which run of a repository has taken a baseline, so that another run need not take it again.
//!
//! An entry holds no results. It points into that run's ledger, and is worth nothing unless the ledger agrees.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::git::Repo;
use crate::process::files;

const VERSION: u32 = 1;
/// The most files that are kept. Each entry has two.
const MAX_FILES: usize = 100;

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    version: u32,
    /// The name of the run that took the baseline.
    pub run: String,
    /// The number of the check in that run.
    pub check: usize,
}

pub struct Baselines {
    folder: PathBuf,
}

impl Baselines {
    pub fn of(repo: &Repo) -> Self {
        Self { folder: repo.store().join("baselines") }
    }

    /// Returns the entry for `digest`, unless it is damaged, of another version or older than `max_age`.
    pub fn find(&self, digest: &str, max_age: Duration) -> Option<Entry> {
        let file = self.folder.join(format!("{digest}.json"));
        if !files::is_younger_than(&file, max_age) {
            return None;
        }
        let entry: Entry = serde_json::from_slice(&fs::read(file).ok()?).ok()?;
        let is_name = !entry.run.contains('/') && !entry.run.starts_with('.');
        if entry.version == VERSION && is_name { Some(entry) } else { None }
    }

    /// Waits for the right to take the baseline of `digest`. A holder that is killed loses that right at once.
    pub async fn lock(&self, digest: &str, on_busy: impl FnMut(Duration) -> Result<()>) -> Result<File> {
        files::create_private_folder(&self.folder)?;
        files::lock(&self.folder.join(format!("{digest}.lock")), on_busy).await
    }

    /// Stores an entry, and removes the oldest files if there are too many.
    pub fn add(&self, digest: &str, run: &str, check: usize) -> Result<()> {
        let entry = Entry { version: VERSION, run: run.into(), check };
        files::replace(&self.folder.join(format!("{digest}.json")), serde_json::to_vec(&entry)?)?;
        let mut all = Vec::new();
        for file in fs::read_dir(&self.folder)?.flatten() {
            let written = file.metadata().and_then(|metadata| metadata.modified());
            all.push((written.unwrap_or(SystemTime::UNIX_EPOCH), file.path()));
        }
        all.sort();
        for (_, path) in all.iter().rev().skip(MAX_FILES) {
            let _ = fs::remove_file(path);
        }
        Ok(())
    }

    /// Removes every entry. At worst, a baseline that is being taken now is then taken twice.
    pub fn clear(&self) {
        let _ = fs::remove_dir_all(&self.folder);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    #[test]
    fn only_a_sound_and_recent_entry_is_found() {
        let folder = tempfile::tempdir().unwrap();
        let baselines = Baselines { folder: folder.path().into() };
        let file = folder.path().join("abc.json");
        for (text, age, is_found) in [
            (r#"{"version": 1, "run": "work", "check": 1}"#, HOUR / 2, true),
            (r#"{"version": 1, "run": "work", "check": 1}"#, HOUR * 2, false),
            (r#"{"version": 2, "run": "work", "check": 1}"#, Duration::ZERO, false),
            (r#"{"version": 1, "run": "../../work", "check": 1}"#, Duration::ZERO, false),
            (r#"{"version": 1, "run""#, Duration::ZERO, false),
        ] {
            fs::write(&file, text).unwrap();
            File::open(&file).unwrap().set_modified(SystemTime::now() - age).unwrap();
            assert_eq!(baselines.find("abc", HOUR).is_some(), is_found, "{text}, {age:?}");
        }
    }

    #[test]
    fn the_number_of_entries_is_bounded() {
        let folder = tempfile::tempdir().unwrap();
        let baselines = Baselines { folder: folder.path().into() };
        for n in 0..MAX_FILES + 5 {
            baselines.add(&format!("{n:03}"), "work", n).unwrap();
        }
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), MAX_FILES);
        assert_eq!(baselines.find("104", HOUR).map(|entry| entry.check), Some(104));
    }
}
