//! Logs when autopilot or its children were writing into a checkout. `clean` uses the log to tell their
//! ignored files from a person's.

use std::fs::{self, DirBuilder, File};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Activity;
use crate::git::Repo;

/// A period in which autopilot or one of its children was writing into a checkout.
#[derive(Serialize, Deserialize)]
pub struct Busy {
    pub activity: Activity,
    pub since: Timestamp,
    pub until: Timestamp,
}

impl Repo {
    /// Logs that the driver or its children wrote into the checkout at `top` from `since` until now.
    pub fn note_busy(&self, top: &Path, activity: Activity, since: Timestamp) {
        // A missing entry only makes `clean` treat more files as a person's, so a failure stops nothing.
        if let Err(error) = self.append_busy(top, activity, since) {
            tracing::debug!(%error, "cannot log the time in which the checkout was busy");
        }
    }

    fn append_busy(&self, top: &Path, activity: Activity, since: Timestamp) -> std::io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(self.guards_folder())?;
        let mut file = File::options().create(true).append(true).open(self.busy_file(top))?;
        let busy = Busy { activity, since, until: Timestamp::now() };
        file.write_all(format!("{}\n", serde_json::to_string(&busy)?).as_bytes())
    }

    /// Returns the logged periods of the checkout at `top`.
    pub fn busy_times(&self, top: &Path) -> Vec<Busy> {
        let log = fs::read_to_string(self.busy_file(top)).unwrap_or_default();
        log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    pub(super) fn busy_file(&self, top: &Path) -> PathBuf {
        self.checkout_file(top, "busy")
    }
}
