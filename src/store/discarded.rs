//! The note of where a discarded run's work was kept.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Store;
use crate::process::files;

/// It is written before anything is removed, so that a discard which was cut off still names all that it kept.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct DiscardNote {
    pub at: Timestamp,
    /// The time of the run's last record, which tells the run from a later one of the same name.
    pub run_updated_at: Timestamp,
    pub refs: Vec<String>,
}

impl Store {
    /// Returns the note of the latest discard under this name.
    pub fn discard_note(&self) -> Option<DiscardNote> {
        serde_json::from_slice(&fs::read(self.discard_note_path()).ok()?).ok()
    }

    pub fn write_discard_note(&self, note: &DiscardNote) -> Result<()> {
        files::replace(&self.discard_note_path(), serde_json::to_vec(note)?)
    }

    fn discard_note_path(&self) -> PathBuf {
        self.folder.join("discarded-v1.json")
    }
}
