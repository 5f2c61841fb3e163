//! `clean`: removes the worktrees of runs that are finished, or whose tickets were cancelled.

use anyhow::Result;
use serde::Serialize;

use super::args::CommonArgs;
use super::project;
use crate::flow::{self, CleanOptions, Cleaned};
use crate::model::{Kind, Problem, Run};
use crate::report::{table, terminal};
use crate::store::Store;
use crate::store::baselines::Baselines;

/// What happened to one run's worktree.
#[derive(Serialize)]
struct Row {
    #[serde(rename = "ticket")]
    name: String,
    result: &'static str,
    detail: String,
}

pub async fn clean(dry_run: bool, common: &CommonArgs) -> Result<u8> {
    let repo = project::repo().await?;
    let settings = project::settings(&repo).await?;
    let stores = project::stores(&repo, common.name.as_deref())?;
    let cancelled_in_factories = crate::factory::cancelled_runs(&repo);
    let mut rows = Vec::new();
    let mut has_refused = false;
    let mut has_failed = false;
    for store in stores {
        let Some(run) = run_with_worktree(&store) else { continue };
        // The tracker is asked first, because a ticket may have been reopened since its factory last read it.
        let is_cancelled =
            flow::is_cancelled(&settings, &run).await.unwrap_or(cancelled_in_factories.contains(&run.name));
        let options = CleanOptions { dry_run, is_cancelled };
        let cleaned = match flow::clean(&repo, &settings, &store, &run, options).await {
            Ok(cleaned) => cleaned,
            Err(error) if Problem::of(&error).kind == Kind::Interrupted => return Err(error),
            Err(error) => {
                has_failed = true;
                Cleaned::Refused(Problem::of(&error).message)
            }
        };
        // Keeping an unfinished run counts as a refusal only if the user named that run.
        if matches!(cleaned, Cleaned::Refused(_)) || (cleaned == Cleaned::Unfinished && common.name.is_some())
        {
            has_refused = true;
        }
        rows.push(row(run, cleaned));
    }
    if !dry_run && common.name.is_none() {
        Baselines::of(&repo).clear();
    }
    if common.json {
        terminal::answer_json(&rows)?;
    } else if rows.is_empty() {
        terminal::show("There is no worktree to remove.");
    } else {
        terminal::answer(&table::for_answer(
            rows.into_iter().map(|row| [row.name, row.result.into(), row.detail]),
        ));
    }
    if has_failed {
        Ok(Kind::Failed.exit_code())
    } else if has_refused && !dry_run {
        Ok(Kind::Refused.exit_code())
    } else {
        Ok(0)
    }
}

/// Returns the store's run if it has a worktree. An unreadable run is skipped with a warning.
fn run_with_worktree(store: &Store) -> Option<Run> {
    match store.read() {
        Ok(run) => run.filter(|run| run.checked_out && run.worktree.exists()),
        Err(error) => {
            tracing::warn!("{error:#}");
            None
        }
    }
}

fn row(run: Run, cleaned: Cleaned) -> Row {
    let (result, detail) = match cleaned {
        Cleaned::Removed => ("removed", format!("the branch {} stays", run.branch)),
        Cleaned::WouldRemove => ("would be removed", run.worktree.display().to_string()),
        Cleaned::Unfinished => ("kept", "it is not finished".into()),
        Cleaned::Refused(why) => ("kept", why),
    };
    Row { name: run.name, result, detail }
}
