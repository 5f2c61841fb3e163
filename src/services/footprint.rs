//! What a service makes in the worktree as it starts: a database, a log, a build. That is nobody's work, so
//! it is never committed, and no reset takes it from under the service.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::git::{Checkout, Repo};
use crate::model::Run;

pub struct Footprint {
    checkout: Checkout,
    before: BTreeSet<String>,
    attempts: usize,
}

impl Footprint {
    /// `None` while an agent may edit, since its files could not be told from the service's.
    pub async fn watch(repo: &Repo, run: &Run) -> Result<Option<Self>> {
        if run.open_attempt().is_some() {
            return Ok(None);
        }
        let checkout = Checkout::open(repo, &run.worktree, Some(&run.branch), Vec::new())?;
        let before = checkout.untracked().await?;
        Ok(Some(Self { checkout, before, attempts: run.attempts.len() }))
    }

    /// `run` is the run as it stands after the start.
    pub async fn note(self, run: &Run) -> Result<()> {
        if run.attempts.len() != self.attempts {
            return Ok(());
        }
        self.checkout.exclude_set_up_paths(&self.before).await
    }
}
