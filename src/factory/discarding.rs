//! Whether a factory can do without one of its runs.

use anyhow::Result;

use super::project::started_folders;
use crate::git::Repo;
use crate::model::factory::Progress;
use crate::model::{Kind, Problem};
use crate::store::Store;
use crate::store::factory::Database;

/// Fails if a running factory is still working on the run. Otherwise returns the ticket of the job that the run
/// belongs to, if there is one.
pub fn release_run(repo: &Repo, name: &str) -> Result<Option<String>> {
    let mut ticket = None;
    for folder in started_folders(repo) {
        // A factory that cannot be read is rebuilt from the runs that exist then.
        let Ok(board) = Database::open(&folder).and_then(|database| database.board()) else { continue };
        let Some(job) = board.0.into_values().find(|job| job.work.run.as_deref() == Some(name)) else {
            continue;
        };
        let is_over = matches!(job.work.progress, Progress::Failed | Progress::Landed { .. });
        if !is_over && (Store { folder }).holder().is_some() {
            let problem =
                Problem::new(Kind::Refused, format!("{name} is a job of a factory that is running"));
            return Err(problem.hint("run `autopilot factory stop`, and then the same command again").into());
        }
        ticket = Some(job.item.ticket);
    }
    Ok(ticket)
}
