//! The locks that all runs of one repository share.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use super::Repo;
use crate::process::{files, interrupt};

const WARN_AFTER: Duration = Duration::from_secs(3);

impl Repo {
    /// Takes the lock for changing worktrees, branches and the stash. Two such changes at the same time would
    /// fail on git's own locks for refs and settings.
    pub(super) async fn lock(&self) -> Result<File> {
        self.lock_named("repository.lock", "adding or removing a worktree").await
    }

    /// Waits for the lock `name`, which is held until the file is dropped. `activity` tells a user who has to
    /// wait what the holder of this lock does.
    pub async fn lock_named(&self, name: &str, activity: &str) -> Result<File> {
        let mut has_warned = false;
        let on_busy = |waited| {
            if !has_warned && waited > WARN_AFTER {
                tracing::warn!("waiting for another run of this repository, which is {activity}");
                has_warned = true;
            }
            interrupt::check()
        };
        files::lock(&self.lock_path(name)?, on_busy).await
    }

    /// Takes the lock `name` if it is free.
    pub fn try_lock_named(&self, name: &str) -> Result<Option<File>> {
        files::try_lock(&self.lock_path(name)?)
    }

    /// Returns the path of a lock file, and creates its folder.
    fn lock_path(&self, name: &str) -> Result<PathBuf> {
        let path = self.store().join(name);
        fs::create_dir_all(self.store()).map_err(|error| files::cannot_write(&path, &error))?;
        Ok(path)
    }
}
