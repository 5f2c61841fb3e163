//! How much of each subscription window is used, as any of the user's runs last saw it. There is one file for
//! each agent.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::model::Window;
use crate::process::files;

fn file(state: &Path, agent: &str) -> PathBuf {
    state.join(format!("usage-v1-{agent}.json"))
}

pub fn read(state: &Path, agent: &str) -> Vec<Window> {
    let json = std::fs::read(file(state, agent)).unwrap_or_default();
    serde_json::from_slice(&json).unwrap_or_default()
}

/// Stores the windows in `seen`, and keeps the stored windows that have other names.
pub fn update(state: &Path, agent: &str, seen: &[Window]) -> Result<()> {
    let mut windows = read(state, agent);
    windows.retain(|old| seen.iter().all(|new| new.name != old.name));
    windows.extend_from_slice(seen);
    files::replace(&file(state, agent), serde_json::to_vec(&windows)?)
}
