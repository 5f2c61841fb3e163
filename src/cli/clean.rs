//! `clean`: removes the worktrees of runs that are finished, or whose tickets were cancelled.

use anyhow::Result;
use serde_json::json;

use super::args::Common;
use crate::flow::{self, CleanOptions, Cleaned};
use crate::model::{Kind, Problem};
use crate::report::{table, terminal};
use crate::store::Store;

pub async fn clean(dry_run: bool, common: &Common) -> Result<u8> {
    let repo = super::repo().await?;
    let settings = super::load_settings(&repo).await?;
    let stores = match &common.name {
        Some(name) => vec![Store::find(&repo, Some(name))?.0],
        None => Store::all(&repo),
    };
    let (mut rows, mut refused) = (Vec::new(), false);
    let mut has_failed = false;
    let cancelled = crate::factory::cancelled_runs(&repo);
    for store in stores {
        let run = store.read().inspect_err(|error| tracing::warn!("{error:#}")).ok().flatten();
        let Some(run) = run.filter(|run| run.checked_out && run.worktree.exists()) else { continue };
        // A ticket may have been opened again since its factory last looked.
        let is_cancelled = flow::is_cancelled(&settings, &run).await.unwrap_or(cancelled.contains(&run.name));
        let cleaned =
            match flow::clean(&repo, &settings, &store, &run, CleanOptions { dry_run, is_cancelled }).await {
                Ok(cleaned) => cleaned,
                Err(error) if Problem::of(&error).kind == Kind::Interrupted => return Err(error),
                Err(error) => {
                    has_failed = true;
                    Cleaned::Refused(Problem::of(&error).message)
                }
            };
        refused |= matches!(cleaned, Cleaned::Refused(_))
            || (cleaned == Cleaned::Unfinished && common.name.is_some());
        let (result, why) = match cleaned {
            Cleaned::Removed => ("removed", format!("the branch {} stays", run.branch)),
            Cleaned::WouldRemove => ("would be removed", run.worktree.display().to_string()),
            Cleaned::Unfinished => ("kept", "it is not finished".into()),
            Cleaned::Refused(why) => ("kept", why),
        };
        rows.push([run.name, result.into(), why]);
    }
    if common.json {
        let all: Vec<_> = rows
            .iter()
            .map(|[name, result, why]| json!({"ticket": name, "result": result, "detail": why}))
            .collect();
        terminal::answer_json(&all)?;
    } else if rows.is_empty() {
        terminal::show("There is no worktree to remove.");
    } else {
        terminal::answer(&table::for_answer(rows));
    }
    if has_failed {
        return Ok(Kind::Failed.exit_code());
    }
    Ok(if refused && !dry_run { Kind::Refused.exit_code() } else { 0 })
}
