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
    fn holds(&self) -> bool {
        Store { folder: self.run.clone() }.ledger_path().exists()
    }
}

/// Without those of runs that are gone.
pub fn read(state: &Path) -> Vec<Reservation> {
    shared::read(&state.join(FILE)).unwrap_or_default().into_iter().filter(Reservation::holds).collect()
}

/// The same, to be changed.
pub async fn lock(state: &Path) -> Result<Locked<Reservation>> {
    let mut reserved = Locked::open(state.join(FILE)).await?;
    reserved.items.retain(Reservation::holds);
    Ok(reserved)
}

pub async fn release(state: &Path, store: &Store) -> Result<()> {
    if read(state).iter().all(|reservation| reservation.run != store.folder) {
        return Ok(());
    }
    let mut reserved = lock(state).await?;
    reserved.items.retain(|reservation| reservation.run != store.folder);
    reserved.save()
}
