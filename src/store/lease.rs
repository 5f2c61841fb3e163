//! Keeps two drivers out of one run.

use std::fs::{File, TryLockError};
use std::io::Write;
use std::time::Duration;

use anyhow::Result;

use super::{Store, cannot_write, private_folder};
use crate::model::{Kind, Problem};
use crate::process::Identity;

/// The kernel drops the lock when its holder dies, however it dies. The file names the holder for
/// readers, who take no lock and so never keep a driver out.
pub struct Lease(File);

impl Store {
    pub fn lease(&self) -> Result<Lease> {
        let path = self.folder.join("lease");
        let open = || {
            private_folder(&self.folder).and_then(|()| File::options().create(true).append(true).open(&path))
        };
        let mut file = open().map_err(|error| cannot_write(&path, &error))?;
        // A dead driver's child holds the lock for the instant between its fork and its exec.
        for patience in (0..50).rev() {
            match file.try_lock() {
                Ok(()) => break,
                Err(TryLockError::WouldBlock) if patience > 0 && self.holder().is_none() => {
                    std::thread::sleep(Duration::from_millis(20));
                }
                Err(TryLockError::WouldBlock) => return Err(self.refusal().into()),
                Err(TryLockError::Error(error)) => return Err(cannot_write(&path, &error)),
            }
        }
        let identity = serde_json::to_vec(&Identity::of(std::process::id() as i32))?;
        file.set_len(0)
            .and_then(|()| file.write_all(&identity))
            .map_err(|error| cannot_write(&path, &error))?;
        Ok(Lease(file))
    }

    /// The live driver of this run.
    pub fn holder(&self) -> Option<Identity> {
        let json = std::fs::read(self.folder.join("lease")).ok()?;
        serde_json::from_slice(&json).ok().filter(Identity::is_alive)
    }

    pub fn refusal(&self) -> Problem {
        let name = self.name();
        let holder = self.holder().map_or(String::new(), |holder| format!(" as process {}", holder.pid));
        Problem::new(Kind::Refused, format!("{name} is already running{holder}"))
            .hint(format!("follow it with `autopilot logs -f --name {name}`"))
            .transient()
    }

    /// Notes that a person has asked `driver` to stop, so that a factory does not start the run again.
    pub fn dismiss(&self, driver: Identity) -> Result<()> {
        super::replace(&self.folder.join("dismissed"), serde_json::to_vec(&driver)?)
    }

    pub fn dismissed(&self) -> Option<Identity> {
        serde_json::from_slice(&std::fs::read(self.folder.join("dismissed")).ok()?).ok()
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let _ = self.0.set_len(0);
    }
}
