//! The views: the files in a worktree's `.autopilot/`, which show the ledger to people, scripts and agents.

mod read;
mod write;

use std::path::{Path, PathBuf};

pub use read::{
    State, changed_plan, is_plan_of, read_creation, read_feedback, read_state, read_text, read_ticket,
};
pub use write::{copy_into, follow, touches_all, write};

/// The format version of `state.json` and `run-config.json`.
const STATE_VERSION: u32 = 1;

/// Returns the folder that holds the views of a checkout.
pub fn folder(worktree: &Path) -> PathBuf {
    worktree.join(".autopilot")
}
