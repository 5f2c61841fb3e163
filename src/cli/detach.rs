//! Starts this program again in the background, and waits until the new process says that it has started.
//!
//! The new process makes its own checks. Until they have passed, its output is shown to the user.

use std::ffi::OsStr;
use std::io::Read;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use tempfile::NamedTempFile;

use super::args::CommonArgs;
use crate::model::Kind;
use crate::process::{self, Identity, Job, interrupt};
use crate::report::terminal;

/// The variable that names the file into which the new process writes its name, once it has started.
const READY_FILE: &str = "AUTOPILOT_DETACHED";
const POLL: Duration = Duration::from_millis(20);

pub enum Detached {
    Started {
        name: String,
        pid: Option<i32>,
    },
    /// The process ended before it had started. The user has been shown why.
    Exited {
        code: u8,
    },
}

/// Runs `autopilot` with `args` in the background.
pub async fn detach(
    args: impl IntoIterator<Item = impl AsRef<OsStr>>,
    common: &CommonArgs,
) -> Result<Detached> {
    let ready_file = NamedTempFile::new()?;
    let mut output = NamedTempFile::new()?;
    let job = Job::own_program()?.args(args).env(READY_FILE, ready_file.path());
    interrupt::listen()?;
    let mut child = process::detach(&job.lasting("detached".into(), output.reopen()?))?;
    let identity = child.id().and_then(|pid| Identity::of(pid as i32));
    loop {
        // The exit is checked first, so that all that the process wrote before it exited is read below.
        let exit = child.try_wait()?;
        let ready = std::fs::read_to_string(ready_file.path())?;
        let mut new_output = Vec::new();
        output.read_to_end(&mut new_output)?;
        if !new_output.is_empty() {
            terminal::show(&String::from_utf8_lossy(&new_output));
        }
        if let Some(name) = ready.strip_suffix('\n') {
            return Ok(Detached::Started { name: name.into(), pid: identity.map(|identity| identity.pid) });
        }
        if let Some(exit) = exit {
            if common.json {
                terminal::answer_json(&json!({"error": "it did not start; stderr says why"}))?;
            }
            return Ok(Detached::Exited {
                code: exit.code().map_or(Kind::Failed.exit_code(), |code| code as u8),
            });
        }
        if let Err(interrupted) = interrupt::unless(tokio::time::sleep(POLL)).await {
            if let Some(identity) = identity {
                identity.terminate();
            }
            return Err(interrupted);
        }
    }
}

/// Whether this process was started by `detach`.
pub fn is_detached() -> bool {
    std::env::var_os(READY_FILE).is_some()
}

/// If this process was started by `detach`, lets the waiting process return. Later output goes only to the log.
pub fn report_started(name: &str) {
    if let Some(file) = std::env::var_os(READY_FILE) {
        terminal::mute();
        // The file is gone if the waiting process was killed, which is no reason to stop the run.
        let _ = std::fs::write(file, format!("{name}\n"));
    }
}
