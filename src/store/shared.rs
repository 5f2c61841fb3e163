//! A versioned list in a JSON file that several processes change. A lock file beside the list orders their
//! changes.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::model::Problem;
use crate::process::files;

const VERSION: u64 = 1;

/// The items of a list, with the lock that allows changing them. The lock is held until this is dropped.
pub struct Locked<T> {
    pub items: Vec<T>,
    path: PathBuf,
    _lock: File,
}

/// Reads the list. No lock is needed, since the file is replaced atomically. A missing or damaged file is an
/// empty list.
pub(super) fn read<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>> {
    Ok(serde_json::from_value(read_versioned(path, VERSION)?["items"].clone()).unwrap_or_default())
}

/// Reads a JSON file, and fails if its `version` is above `newest`. A missing or damaged file is null.
pub fn read_versioned(path: &Path, newest: u64) -> Result<Value> {
    let file: Value = serde_json::from_slice(&fs::read(path).unwrap_or_default()).unwrap_or_default();
    if file["version"].as_u64().is_some_and(|version| version > newest) {
        let problem = Problem::failed(format!("{} was written by a later autopilot", path.display()));
        return Err(problem.hint("upgrade autopilot").into());
    }
    Ok(file)
}

impl<T: Serialize + DeserializeOwned> Locked<T> {
    /// Waits for the list's lock, and then reads the list.
    pub(super) async fn open(path: PathBuf) -> Result<Self> {
        let lock_path = path.with_extension("lock");
        let folder = path.parent().unwrap_or(&path);
        files::create_private_folder(folder).map_err(|error| files::cannot_write(&lock_path, &error))?;
        let on_busy = |waited| {
            if waited < Duration::from_secs(30) {
                return Ok(());
            }
            let problem =
                Problem::failed(format!("{} has been locked for half a minute", lock_path.display()));
            Err(problem.hint("resume or end the autopilot command that is suspended, and try again").into())
        };
        let lock = files::lock(&lock_path, on_busy).await?;
        Ok(Self { items: read(&path)?, path, _lock: lock })
    }

    pub fn save(&self) -> Result<()> {
        let items = serde_json::to_value(&self.items)?;
        files::replace(&self.path, json!({"version": VERSION, "items": items}).to_string())
    }

    pub fn delete(self) -> Result<()> {
        match fs::remove_file(&self.path) {
            Err(error) if self.path.exists() => Err(files::cannot_write(&self.path, &error)),
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_file_is_empty_and_a_later_one_is_refused() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let items = |text: &str| {
            fs::write(file.path(), text).unwrap();
            read::<u16>(file.path()).ok()
        };
        assert_eq!(items(r#"{"version": 1, "items": [7]}"#), Some(vec![7]));
        assert_eq!([items("{"), items("[1]")], [Some(vec![]), Some(vec![])]);
        assert_eq!(items(r#"{"version": 2, "items": [7]}"#), None);
    }
}
