//! The ports that the user's runs have reserved, in all repositories.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Locked, Store, shared};

const FILE: &str = "ports.json";

#[derive(Serialize, Deserialize)]
pub struct Reservation {
    pub port: u16,
    /// The folder of the run's store.
    pub run: PathBuf,
}

impl Reservation {
    fn run_exists(&self) -> bool {
        Store { folder: self.run.clone() }.ledger_path().exists()
    }
}

/// Returns the reservations of the runs that still exist.
pub fn read(state: &Path) -> Vec<Reservation> {
    shared::read(&state.join(FILE)).unwrap_or_default().into_iter().filter(Reservation::run_exists).collect()
}

/// Locks the list in order to change it, and drops the reservations of runs that no longer exist.
pub async fn lock(state: &Path) -> Result<Locked<Reservation>> {
    let mut reserved = Locked::open(state.join(FILE)).await?;
    reserved.items.retain(Reservation::run_exists);
    Ok(reserved)
}

/// Frees all ports of one run.
pub async fn release(state: &Path, store: &Store) -> Result<()> {
    if read(state).iter().all(|reservation| reservation.run != store.folder) {
        return Ok(());
    }
    let mut reserved = lock(state).await?;
    reserved.items.retain(|reservation| reservation.run != store.folder);
    reserved.save()
}
