//! Carries a master's commands to the driver, which alone runs steps and records.
//!
//! Requests and answers are files in a private folder, since a sandbox may allow no socket. Only the master's
//! call is told the folder's path, so that path is also the master's token.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tempfile::TempDir;

use crate::model::{Kind, Problem, Step};
use crate::process::files;

/// The environment variable that gives the master its token.
pub const TOKEN: &str = "AUTOPILOT_MASTER";
pub const POLL: Duration = Duration::from_millis(20);
/// The driver holds a lock on this file. The lock shows that the driver is alive, even from another process
/// namespace.
const LOCK_FILE: &str = "held";

/// A command that the master sends to the driver of `run`.
#[derive(Debug, Serialize, Deserialize)]
pub struct MasterRequest {
    pub run: String,
    pub verb: Verb,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verb {
    Step(Step),
    Note(String),
}

/// The driver's end. The folder is removed when this is dropped.
pub struct Mailbox {
    folder: TempDir,
    _lock: File,
}

/// The file to which the answer to one request goes.
pub struct ReplyTo(PathBuf);

impl Mailbox {
    pub fn open() -> Result<Self> {
        let open = || {
            let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
            let folder = tempfile::Builder::new()
                .prefix("autopilot-master-")
                .rand_bytes(20)
                .permissions(private)
                .tempdir()?;
            let lock = File::create(folder.path().join(LOCK_FILE))?;
            lock.lock()?;
            std::io::Result::Ok(Self { folder, _lock: lock })
        };
        open().context("cannot make a temporary folder")
    }

    pub fn token(&self) -> &Path {
        self.folder.path()
    }

    /// Waits for the next request. Dropping the future loses no request.
    pub async fn receive(&self) -> (MasterRequest, ReplyTo) {
        loop {
            for path in super::files_with_extension(self.token(), "order") {
                if let Ok(json) = fs::read(&path)
                    && let Ok(request) = serde_json::from_slice(&json)
                    && fs::remove_file(&path).is_ok()
                {
                    return (request, ReplyTo(path.with_extension("answer")));
                }
            }
            tokio::time::sleep(POLL).await;
        }
    }
}

impl ReplyTo {
    pub fn answer(self, answer: &Value) -> Result<()> {
        files::replace(&self.0, answer.to_string())
    }
}

/// Whether the driver that gave out this token is alive.
pub fn is_driver_alive(token: &Path) -> bool {
    File::open(token.join(LOCK_FILE)).is_ok_and(|file| file.try_lock_shared().is_err())
}

/// Sends a request, and waits for its answer. The driver carries the request out even if this process ends.
pub async fn send(token: &Path, request: &MasterRequest) -> Result<Value> {
    let path = token.join(format!("{}-{}.order", jiff::Timestamp::now().as_nanosecond(), std::process::id()));
    if is_driver_alive(token) {
        files::replace(&path, serde_json::to_vec(request)?)?;
    }
    loop {
        // The lock is looked at first, since the driver may answer and exit between the two looks.
        let was_alive = is_driver_alive(token);
        match fs::read(path.with_extension("answer")) {
            Ok(answer) => return Ok(serde_json::from_slice(&answer)?),
            Err(_) if was_alive => tokio::time::sleep(POLL).await,
            Err(_) => {
                let problem = Problem::new(Kind::Refused, "the driver that started this master is gone");
                return Err(problem.hint("end now; a person can resume the run").into());
            }
        }
    }
}
