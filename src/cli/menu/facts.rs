//! What exists when the menu opens. Finding out evaluates no settings file, and changes nothing.

use std::cmp::Reverse;

use anyhow::Result;

use super::plans::{self, Found};
use crate::model::Run;
use crate::store::Store;

#[derive(Default)]
pub struct Facts {
    pub in_repository: bool,
    /// The newest first, each with whether a driver holds it.
    pub runs: Vec<(Run, bool)>,
    pub plans: Vec<Found>,
}

pub async fn gather() -> Result<Facts> {
    let here = crate::cli::current_folder()?;
    let Ok(repo) = crate::cli::repo().await else { return Ok(Facts::default()) };
    let mut runs = Vec::new();
    for store in Store::all(&repo) {
        match (store.holder(), store.read()) {
            (driver, Ok(run)) => runs.extend(run.map(|run| (run, driver.is_some()))),
            (_, Err(error)) => tracing::warn!("{error:#}"),
        }
    }
    runs.sort_by_key(|(run, _)| Reverse(run.updated_at));
    // The shell wrapper leaves people in a run's worktree, which has only old copies of their plans.
    let top = if Store::at(&repo, &repo.here).is_some() { &repo.main } else { &repo.here };
    let plans = plans::find(top, &here, dirs::home_dir().as_deref(), &runs);
    Ok(Facts { in_repository: true, runs, plans })
}
