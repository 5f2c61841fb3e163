//! Finds the runs and plans that exist when the menu opens. It evaluates no settings file, and changes nothing.

use anyhow::Result;

use super::plans::{self, FoundPlan};
use crate::cli::project;
use crate::report::status::ListedRun;
use crate::store::Store;

#[derive(Default)]
pub struct Facts {
    pub in_repository: bool,
    /// The most recently updated run is first.
    pub runs: Vec<ListedRun>,
    pub plans: Vec<FoundPlan>,
}

pub async fn gather() -> Result<Facts> {
    let here = project::current_folder()?;
    let Ok(repo) = project::repo().await else { return Ok(Facts::default()) };
    let runs = project::list_runs(Store::all(&repo));
    // The shell function leaves people in a run's worktree, which has only old copies of their plans. From
    // there, the plans of the main checkout are offered.
    let top = if Store::at(&repo, &repo.here).is_some() { &repo.main } else { &repo.here };
    let plans = plans::find(top, &here, dirs::home_dir().as_deref(), &runs);
    Ok(Facts { in_repository: true, runs, plans })
}
