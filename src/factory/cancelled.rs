//! The runs whose tickets a factory has seen cancelled.

use super::project::factories;
use crate::git::Repo;
use crate::model::factory::Stage;
use crate::store::factory::Database;

/// By name. A factory that cannot be read names none.
pub fn cancelled_runs(repo: &Repo) -> Vec<String> {
    let mut runs = Vec::new();
    for entry in std::fs::read_dir(factories(repo)).into_iter().flatten().flatten() {
        let folder = entry.path();
        if !Database::path(&folder).exists() {
            continue;
        }
        match Database::open(&folder).and_then(|database| database.board()) {
            Ok(board) => {
                let jobs = board.0.into_values();
                let cancelled =
                    jobs.filter(|job| matches!(job.item.stage, Stage::Cancelled | Stage::Duplicate));
                runs.extend(cancelled.filter_map(|job| job.work.run));
            }
            Err(error) => tracing::warn!("{error:#}"),
        }
    }
    runs
}
