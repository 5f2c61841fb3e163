//! The pause after a forge's rate limit. The limit is the user's, so all of the user's processes share one file for
//! each host.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::model::follow::BackOff;
use crate::model::text;
use crate::process::files;

fn file(state: &Path, host: &str) -> PathBuf {
    state.join(format!("rate-limit-v1-{}.json", text::slug(host)))
}

/// Reads the latest pause. A missing or damaged file holds nothing back.
pub fn read(state: &Path, host: &str) -> BackOff {
    let json = std::fs::read(file(state, host)).unwrap_or_default();
    serde_json::from_slice(&json).unwrap_or_default()
}

pub fn write(state: &Path, host: &str, back_off: &BackOff) -> Result<()> {
    files::replace(&file(state, host), serde_json::to_vec(back_off)?)
}
