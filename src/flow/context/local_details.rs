//! Tells the masking what would give away details of this machine.

use std::env;

use crate::config::Settings;
use crate::model::Run;
use crate::process::secrets;

/// Keeps the run's folders, and the passwords in the settings' commands, out of published text.
pub fn hide_local_details(run: &Run, settings: &Settings) {
    for value in settings.given.values() {
        secrets::consider_command(value);
    }
    if let Some(home) = dirs::home_dir() {
        secrets::hide_folder(&home, "~");
    }
    secrets::hide_folder(&env::temp_dir(), "$TMPDIR");
    secrets::hide_folder(&run.worktree, ".");
}
