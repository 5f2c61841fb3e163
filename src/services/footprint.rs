//! Finds the files that a service creates in the worktree as it starts, such as a database, a log or a build.
//!
//! These files are nobody's work, so they are excluded: no commit takes them, and no reset deletes them while the
//! service needs them.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::git::{Checkout, Repo};
use crate::model::Run;

/// The worktree as it was before a service started.
pub struct Footprint {
    checkout: Checkout,
    untracked_before: BTreeSet<String>,
    attempts_before: usize,
}

impl Footprint {
    /// Notes the worktree's untracked files. Returns `None` while an attempt is open, since an agent's new files could
    /// not be told from the service's.
    pub async fn watch(repo: &Repo, run: &Run) -> Result<Option<Self>> {
        if run.open_attempt().is_some() {
            return Ok(None);
        }
        let checkout = Checkout::open(repo, &run.worktree, Some(&run.branch), Vec::new())?;
        let untracked_before = checkout.untracked().await?;
        Ok(Some(Self { checkout, untracked_before, attempts_before: run.attempts.len() }))
    }

    /// Excludes the untracked files that are new, unless an attempt has begun meanwhile. `run` is the run as it stands
    /// after the service's start.
    pub async fn exclude_new_files(self, run: &Run) -> Result<()> {
        if run.attempts.len() != self.attempts_before {
            return Ok(());
        }
        self.checkout.exclude_set_up_paths(&self.untracked_before).await
    }
}
