//! What a run keeps on disk: the ledger that is its truth, the views of it, and the lease.

mod lease;
mod ledger;
pub mod views;

use std::fs::{self, DirBuilder};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
pub use lease::Lease;
pub use ledger::Ledger;

use crate::git::Repo;
use crate::model::{Problem, Run};

/// The folder of one run, inside the repository's git folder.
#[derive(Clone, Debug)]
pub struct Store {
    pub folder: PathBuf,
}

impl Store {
    pub fn of(repo: &Repo, name: &str) -> Self {
        Self { folder: repo.store().join("runs").join(name) }
    }

    /// Every run's store, by name.
    pub fn all(repo: &Repo) -> Vec<Self> {
        let entries = fs::read_dir(repo.store().join("runs")).into_iter().flatten().flatten();
        let mut folders: Vec<PathBuf> = entries.map(|entry| entry.path()).filter(|path| path.is_dir()).collect();
        folders.sort();
        folders.into_iter().map(|folder| Self { folder }).collect()
    }

    /// The run as recorded, if there is one. It needs no lease.
    pub fn read(&self) -> Result<Option<Run>> {
        Ok(Some(ledger::replay(&self.ledger_path())?.run).filter(|run| run.seq > 0))
    }

    fn ledger_path(&self) -> PathBuf {
        self.folder.join("ledger.jsonl")
    }

    /// Sets the ledger aside, so that the name starts anew.
    pub fn archive(&self, _: &Lease) -> Result<()> {
        let mut names = (1..).map(|n| self.folder.join(format!("ledger-{n}.jsonl")));
        let free = names.find(|path| !path.exists()).unwrap_or_default();
        fs::rename(self.ledger_path(), &free).map_err(|error| cannot_write(&free, &error))
    }
}

/// Replaces a file whole, so that a reader sees the old content or the new. Only the user can read it.
pub fn replace(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    let write = || {
        private_folder(folder)?;
        let mut file = tempfile::Builder::new().prefix(".part").tempfile_in(folder)?;
        file.write_all(content.as_ref())?;
        if path.is_dir() && !path.is_symlink() {
            fs::remove_dir_all(path)?;
        }
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    write().map_err(|error| cannot_write(path, &error))
}

pub fn private_folder(path: &Path) -> std::io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

fn cannot_write(path: &Path, error: &std::io::Error) -> anyhow::Error {
    let hint = match error.kind() {
        std::io::ErrorKind::StorageFull | std::io::ErrorKind::QuotaExceeded => "free some disk space",
        _ => "check the folder's permissions",
    };
    Problem::failed(format!("cannot write {}: {error}", path.display()))
        .hint(format!("{hint}, and run the same command again"))
        .into()
}
