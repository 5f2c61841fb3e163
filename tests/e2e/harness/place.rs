//! Where the worlds are made.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

const MEMORY: &str = "/dev/shm";

/// Worlds are made in memory if possible, where the ledger's syncs cost nothing. `TMPDIR` overrides that.
pub(super) static WORLDS: LazyLock<PathBuf> = LazyLock::new(|| {
    // The ignored tests run real agents, whose sandboxes hide all that is under /dev.
    let runs_real_programs = std::env::args().any(|word| word == "--ignored" || word == "--include-ignored");
    if std::env::var_os("TMPDIR").is_none() && !runs_real_programs && can_hold_worlds(Path::new(MEMORY)) {
        MEMORY.into()
    } else {
        std::env::temp_dir()
    }
});

/// A container's shared memory is often small, and mounted so that no program can be run from it.
fn can_hold_worlds(folder: &Path) -> bool {
    let Ok(trial) = tempfile::tempdir_in(folder) else { return false };
    let script = r#"echo '#!/bin/sh' > trial && chmod +x trial && ./trial &&
        [ "$(df -Pk . | awk 'NR == 2 { print $4 }')" -gt 1000000 ]"#;
    let ran = Command::new("sh").args(["-c", script]).current_dir(&trial).output();
    ran.is_ok_and(|output| output.status.success())
}
