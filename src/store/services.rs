//! The list of a run's services. The file is written before the first service starts, and is removed only
//! after the last one has ended.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Locked, Store, shared};
use crate::process::Identity;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Service {
    pub name: String,
    /// The command as a shell line, with secrets masked.
    pub command: String,
    pub cwd: PathBuf,
    pub port: Option<u16>,
    pub url: Option<String>,
    pub log: PathBuf,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    #[serde(flatten)]
    pub service: Service,
    /// The process that started the service and watches over it.
    pub keeper: Identity,
}

impl Store {
    fn services_path(&self) -> PathBuf {
        self.folder.join("services.json")
    }

    pub fn may_have_services(&self) -> bool {
        self.services_path().exists()
    }

    /// Returns the recorded services, including those that have exited by themselves.
    pub fn services(&self) -> Vec<Record> {
        shared::read(&self.services_path()).unwrap_or_default()
    }

    pub async fn lock_services(&self) -> Result<Locked<Record>> {
        Locked::open(self.services_path()).await
    }
}
