//! Writes files atomically, and locks them. These are the two ways in which processes share a file safely.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use crate::model::Problem;

const LOCK_POLL: Duration = Duration::from_millis(10);

/// Who may read a new file.
#[derive(Clone, Copy)]
pub enum Readers {
    /// Only the user.
    Owner,
    /// Whoever the umask allows, as for any ordinary file.
    Umask,
}

/// Replaces the file at `path` with `content` atomically, and creates the folders above it. Only the user
/// can read the file and the new folders. A folder that stands at `path` is removed.
pub fn replace(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let write = || {
        create_private_folder(parent(path))?;
        write_atomically(path, Readers::Owner, |file| {
            file.write_all(content.as_ref())?;
            if path.is_dir() && !path.is_symlink() {
                fs::remove_dir_all(path)?;
            }
            Ok(())
        })
    };
    write().map_err(|error| cannot_write(path, &error))
}

/// Lets `fill` write a temporary file, and then renames that file to `path`. A reader therefore sees the
/// old content or the new, and a symbolic link at `path` is replaced instead of followed.
pub fn write_atomically(
    path: &Path,
    readers: Readers,
    fill: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    let mode = match readers {
        Readers::Owner => 0o600,
        Readers::Umask => 0o666,
    };
    let mut temporary = tempfile::Builder::new()
        .prefix(".part")
        .permissions(Permissions::from_mode(mode))
        .tempfile_in(parent(path))?;
    fill(temporary.as_file_mut())?;
    temporary.persist(path)?;
    Ok(())
}

/// Creates a folder, and those above it, that only the user can enter.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Waits for the exclusive lock on the file at `path`. The lock is held until the returned file is dropped.
///
/// Each time that the lock is found taken, `on_busy` gets the time waited so far. It ends the wait by
/// returning an error.
pub async fn lock(path: &Path, mut on_busy: impl FnMut(Duration) -> Result<()>) -> Result<File> {
    let mut waited = Duration::ZERO;
    loop {
        if let Some(file) = try_lock(path)? {
            return Ok(file);
        }
        on_busy(waited)?;
        tokio::time::sleep(LOCK_POLL).await;
        waited += LOCK_POLL;
    }
}

/// Takes the exclusive lock on the file at `path`, or returns `None` if the lock is taken. The file is
/// created if it is missing, and is open for appending. Its folder has to exist.
pub fn try_lock(path: &Path) -> Result<Option<File>> {
    let opened = File::options().create(true).append(true).open(path);
    let file = opened.map_err(|error| cannot_write(path, &error))?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => {
            Err(Problem::failed(format!("cannot lock {}: {error}", path.display()))
                .hint("keep that folder on a file system that has locks")
                .into())
        }
    }
}

/// Whether the file at `path` was written less than `age` ago. A time in the future does not count.
pub fn is_younger_than(path: &Path, age: Duration) -> bool {
    let Ok(written) = path.metadata().and_then(|metadata| metadata.modified()) else { return false };
    written.elapsed().is_ok_and(|elapsed| elapsed < age)
}

/// Makes the error for a failed write, with a hint that fits its cause.
pub fn cannot_write(path: &Path, error: &io::Error) -> anyhow::Error {
    let hint = match error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => "free some disk space",
        _ => "check the folder's permissions",
    };
    Problem::failed(format!("cannot write {}: {error}", path.display()))
        .hint(format!("{hint}, and run the same command again"))
        .into()
}

fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_or_a_folder_is_replaced_by_a_private_file() {
        let folder = tempfile::tempdir().unwrap();
        let [target, link, nested] = ["target", "link", "nested"].map(|name| folder.path().join(name));
        fs::write(&target, "old").unwrap();
        std::os::unix::fs::symlink(&target, &link).unwrap();
        fs::create_dir_all(nested.join("below")).unwrap();
        for path in [link, nested] {
            replace(&path, "new").unwrap();
            assert_eq!(fs::read_to_string(&path).unwrap(), "new");
            assert_eq!(path.symlink_metadata().unwrap().permissions().mode() & 0o777, 0o600);
        }
        assert_eq!(fs::read_to_string(target).unwrap(), "old");
    }

    #[test]
    fn a_failed_write_leaves_the_old_file_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        fs::write(&path, "old").unwrap();
        let written = write_atomically(&path, Readers::Umask, |file| {
            file.write_all(b"half")?;
            Err(io::ErrorKind::StorageFull.into())
        });
        assert!(written.is_err());
        assert_eq!(fs::read_to_string(&path).unwrap(), "old");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[tokio::test]
    async fn a_wait_ends_when_the_caller_gives_up_or_the_lock_is_free() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("lock");
        let mut holder = try_lock(&path).unwrap();
        assert!(lock(&path, |_| Err(anyhow::anyhow!("busy"))).await.is_err());
        let release = |_| {
            holder.take();
            Ok(())
        };
        let _held = lock(&path, release).await.unwrap();
        assert!(try_lock(&path).unwrap().is_none());
    }
}
