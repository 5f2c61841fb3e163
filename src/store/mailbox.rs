//! How a master's verbs reach the driver, which alone runs steps and records.
//!
//! Orders and answers are files in a private folder, since a sandbox may allow no socket. Only the master's
//! call is told the folder's name, which is therefore its token.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tempfile::TempDir;

use crate::model::{Kind, Problem, Step};

pub const TOKEN: &str = "AUTOPILOT_MASTER";
pub const POLL: Duration = Duration::from_millis(20);
/// The driver holds a lock on this file, which tells that it lives even across process namespaces.
const HELD: &str = "held";

#[derive(Debug, Serialize, Deserialize)]
pub struct Order {
    pub run: String,
    pub verb: Verb,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verb {
    Step(Step),
    Note(String),
}

pub struct Mailbox {
    folder: TempDir,
    _held: File,
}

/// Where the answer to one order goes.
pub struct Sender(PathBuf);

impl Mailbox {
    pub fn open() -> Result<Self> {
        let open = || {
            let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
            let folder = tempfile::Builder::new()
                .prefix("autopilot-master-")
                .rand_bytes(20)
                .permissions(private)
                .tempdir()?;
            let held = File::create(folder.path().join(HELD))?;
            held.lock().map(|()| Self { folder, _held: held })
        };
        open().context("cannot make a temporary folder")
    }

    pub fn token(&self) -> &Path {
        self.folder.path()
    }

    /// The next order, once there is one. Dropping the future loses none.
    pub async fn receive(&self) -> (Order, Sender) {
        loop {
            let files = fs::read_dir(self.token()).into_iter().flatten().flatten().map(|entry| entry.path());
            for path in files.filter(|path| path.extension().is_some_and(|kind| kind == "order")) {
                let order = fs::read(&path).ok().and_then(|json| serde_json::from_slice(&json).ok());
                if let Some(order) = order.filter(|_| fs::remove_file(&path).is_ok()) {
                    return (order, Sender(path.with_extension("answer")));
                }
            }
            tokio::time::sleep(POLL).await;
        }
    }
}

impl Sender {
    pub fn answer(self, answer: &Value) -> Result<()> {
        super::replace(&self.0, answer.to_string())
    }
}

/// Whether the driver that gave out this token lives.
pub fn is_held(token: &Path) -> bool {
    File::open(token.join(HELD)).is_ok_and(|file| file.try_lock_shared().is_err())
}

/// Sends an order, and waits for its answer. What was ordered goes on if this process ends.
pub async fn send(token: &Path, order: &Order) -> Result<Value> {
    let path = token.join(format!("{}-{}.order", jiff::Timestamp::now().as_nanosecond(), std::process::id()));
    if is_held(token) {
        super::replace(&path, serde_json::to_vec(order)?)?;
    }
    loop {
        let was_held = is_held(token);
        match fs::read(path.with_extension("answer")) {
            Ok(answer) => return Ok(serde_json::from_slice(&answer)?),
            Err(_) if was_held => tokio::time::sleep(POLL).await,
            Err(_) => {
                let problem = Problem::new(Kind::Refused, "the driver that started this master is gone");
                return Err(problem.hint("end now; a person can resume the run").into());
            }
        }
    }
}
