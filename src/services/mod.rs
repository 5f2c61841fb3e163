//! A run's services and ports. Calls ask for them while a driver holds the lease, so nothing here takes
//! it, writes the ledger or evaluates a settings file.

mod clues;
mod context;
mod footprint;
mod port;
mod probe;
mod project;
mod start;
mod wanted;

use std::path::Path;

use anyhow::Result;
pub use context::context;
pub use port::reserve_port;
pub use probe::answers;
pub use project::{export_compose_name, project};
pub use start::{drain, keep, start};
pub use wanted::Wanted;

use crate::model::{Kind, Phase, Problem, Run, text};
use crate::process::{Identity, service};
use crate::store::services::Record;
pub use crate::store::services::Service;
use crate::store::{Store, ports};

/// The services that are running now, in the order of their starts.
pub fn live(store: &Store) -> Vec<Service> {
    running(store.services())
}

fn running(records: Vec<Record>) -> Vec<Service> {
    records.into_iter().filter(|record| record.keeper.is_alive()).map(|record| record.service).collect()
}

/// Ends the services, frees the ports, and says how many were running. A failure only warns.
pub async fn end_all(store: &Store, state: Option<&Path>) -> usize {
    let stopped = stop_all(store, state).await;
    stopped.inspect_err(|error| tracing::warn!("{error:#}")).map_or(0, |stopped| stopped.len())
}

/// Like [`end_all`], giving those that were running.
pub async fn stop_all(store: &Store, state: Option<&Path>) -> Result<Vec<Service>> {
    let mut stopped = Vec::new();
    if store.may_have_services() {
        // They end even if their record cannot be changed.
        let (locked, records) = (store.lock_services().await, store.services());
        let keepers: Vec<Identity> = records.iter().map(|record| record.keeper).collect();
        stopped = running(records);
        service::end(&keepers, &store.folder, None).await;
        locked?.delete()?;
    }
    if let Some(state) = state {
        ports::release(state, store).await?;
    }
    Ok(stopped)
}

/// Ends one service, and gives it if it was running. Its port stays reserved.
pub async fn stop(store: &Store, name: &str) -> Result<Vec<Service>> {
    let (name, mut locked) = (safe_name(name)?, store.lock_services().await?);
    let records: Vec<Record> = locked.items.extract_if(.., |record| record.service.name == name).collect();
    let keepers: Vec<Identity> = records.iter().map(|record| record.keeper).collect();
    let stopped = running(records);
    service::end(&keepers, &store.folder, Some(&name)).await;
    locked.save()?;
    Ok(stopped)
}

/// A name becomes part of a path and of a mark.
fn safe_name(name: &str) -> Result<String, Problem> {
    Some(text::slug(name))
        .filter(|name| !name.is_empty())
        .ok_or_else(|| Problem::usage("a service's name needs a letter or a digit").hint("try `web`"))
}

/// No later start would end what a finished run was given.
fn must_be_unfinished(run: &Run) -> Result<(), Problem> {
    if run.phase != Phase::Merged {
        return Ok(());
    }
    Err(Problem::new(Kind::Refused, format!("{} is finished, and gets no more services or ports", run.name))
        .hint(format!("start the app yourself in {}", run.worktree.display())))
}

fn must_have_worktree(run: &Run) -> Result<(), Problem> {
    if run.checked_out && run.worktree.is_dir() {
        return Ok(());
    }
    Err(Problem::new(Kind::Refused, format!("{} has no worktree", run.name))
        .hint(format!("make it with `autopilot --name {} --until 01-worktree`", run.name)))
}
