//! Copies the shared hooks before a child runs, and restores those that the child changed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::trace::Trace;

/// Which changed hooks are restored. The user may have changed a hook while the child ran.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum HookPolicy {
    UndoAll,
    /// Only the changes for which [`HookChange::is_by_child`] is true.
    UndoWithEvidence,
}

#[derive(Debug, PartialEq, Eq)]
enum Hook {
    Link(PathBuf),
    File { content: Vec<u8>, mode: u32 },
}

/// A hook that was added, changed or deleted.
pub(super) struct HookChange {
    pub name: PathBuf,
    before: Option<Hook>,
    now: Option<Hook>,
}

pub(super) fn save_copies(hooks_folder: &Path, copies_folder: &Path) -> io::Result<()> {
    for (name, hook) in read_hooks(hooks_folder) {
        hook.write(&copies_folder.join(name))?;
    }
    Ok(())
}

/// Returns the hooks that differ from their copies.
pub(super) fn changes(copies_folder: &Path, hooks_folder: &Path) -> Vec<HookChange> {
    let mut before = read_hooks(copies_folder);
    let mut now = read_hooks(hooks_folder);
    let names: BTreeSet<PathBuf> = before.keys().chain(now.keys()).cloned().collect();
    let mut changes = Vec::new();
    for name in names {
        let change = HookChange { before: before.remove(&name), now: now.remove(&name), name };
        if change.before != change.now {
            changes.push(change);
        }
    }
    changes
}

impl HookChange {
    /// Whether there is evidence that the child at `top` made the change: the child looked up the hooks
    /// folder, or the hook now mentions the child's checkout.
    pub fn is_by_child(&self, top: &Path, trace: &Trace) -> bool {
        trace.looked_for_hooks() || self.now.as_ref().is_some_and(|hook| hook.mentions(top))
    }

    /// Copies the hook as it is now into `folder`, and returns whether there was a hook to copy.
    pub fn back_up(&self, folder: &Path) -> io::Result<bool> {
        let Some(hook) = &self.now else { return Ok(false) };
        hook.write(&folder.join(&self.name))?;
        Ok(true)
    }

    pub fn undo(&self, hooks_folder: &Path) -> Result<()> {
        let path = hooks_folder.join(&self.name);
        let result = match &self.before {
            Some(hook) => hook.write(&path),
            None => remove_if_present(&path),
        };
        result.with_context(|| format!("cannot restore {}", path.display()))
    }
}

impl Hook {
    fn read(path: &Path) -> Option<Self> {
        if let Ok(target) = fs::read_link(path) {
            return Some(Self::Link(target));
        }
        let metadata = path.metadata().ok().filter(fs::Metadata::is_file)?;
        Some(Self::File { content: fs::read(path).ok()?, mode: metadata.permissions().mode() })
    }

    fn write(&self, path: &Path) -> io::Result<()> {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        let _ = fs::remove_file(path);
        match self {
            Self::Link(target) => symlink(target, path),
            Self::File { content, mode } => {
                fs::write(path, content)?;
                fs::set_permissions(path, fs::Permissions::from_mode(*mode))
            }
        }
    }

    fn mentions(&self, folder: &Path) -> bool {
        match self {
            Self::Link(target) => target.starts_with(folder),
            Self::File { content, .. } => {
                memchr::memmem::find(content, folder.as_os_str().as_encoded_bytes()).is_some()
            }
        }
    }
}

/// Returns the hooks in `folder` by name, without git's samples.
fn read_hooks(folder: &Path) -> BTreeMap<PathBuf, Hook> {
    let mut hooks = BTreeMap::new();
    let Ok(entries) = fs::read_dir(folder) else { return hooks };
    for entry in entries.flatten() {
        let path = entry.path();
        let is_sample = path.extension().is_some_and(|extension| extension == "sample");
        if !is_sample && let Some(hook) = Hook::read(&path) {
            hooks.insert(entry.file_name().into(), hook);
        }
    }
    hooks
}

/// Removes a file, which another run's guard may have removed already.
fn remove_if_present(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if path.exists() => Err(error),
        _ => Ok(()),
    }
}
