//! Lists and stops the services that a run has running.

use std::path::Path;

use anyhow::Result;

use super::preconditions::safe_name;
use crate::process::{Identity, service};
use crate::store::services::{Record, Service};
use crate::store::{Store, ports};

/// Returns the services that are running now, in the order in which they were started.
pub fn live(store: &Store) -> Vec<Service> {
    still_running(&store.services())
}

/// Ends all of the run's services and frees its ports. Returns the services that were running.
pub async fn stop_all(store: &Store, state: Option<&Path>) -> Result<Vec<Service>> {
    let mut stopped = Vec::new();
    if store.may_have_services() {
        // The services are ended even if their file cannot be locked, so that error is returned only afterwards.
        let locked = store.lock_services().await;
        let records = store.services();
        stopped = still_running(&records);
        service::end(&keepers(&records), &store.folder, None).await;
        locked?.delete()?;
    }
    if let Some(state) = state {
        ports::release(state, store).await?;
    }
    Ok(stopped)
}

/// Like [`stop_all`], but a failure is only a warning. Returns how many services were running.
pub async fn end_all(store: &Store, state: Option<&Path>) -> usize {
    match stop_all(store, state).await {
        Ok(stopped) => stopped.len(),
        Err(error) => {
            tracing::warn!("{error:#}");
            0
        }
    }
}

/// Ends one service, and returns it if it was running. Its port stays reserved.
pub async fn stop(store: &Store, name: &str) -> Result<Vec<Service>> {
    let name = safe_name(name)?;
    let mut locked = store.lock_services().await?;
    let records: Vec<Record> = locked.items.extract_if(.., |record| record.service.name == name).collect();
    let stopped = still_running(&records);
    service::end(&keepers(&records), &store.folder, Some(&name)).await;
    locked.save()?;
    Ok(stopped)
}

/// Returns the services whose keeper is alive. A service's keeper is the process that runs it and writes its log.
pub fn still_running(records: &[Record]) -> Vec<Service> {
    records.iter().filter(|record| record.keeper.is_alive()).map(|record| record.service.clone()).collect()
}

fn keepers(records: &[Record]) -> Vec<Identity> {
    records.iter().map(|record| record.keeper).collect()
}
