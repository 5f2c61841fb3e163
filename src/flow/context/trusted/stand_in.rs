//! A temporary folder that mirrors a checkout with links to its files, so that some files can be replaced.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use tempfile::TempDir;

/// This many folders above the checkout are mirrored too, because a settings file may source `../shared.sh`.
const LEVELS_ABOVE: usize = 2;

/// The mode with which git records a symbolic link.
const LINK_MODE: u32 = 0o120_000;

pub struct StandIn {
    /// The folder that mirrors the top of the checkout.
    pub top: PathBuf,
    checkout: PathBuf,
    _folder: TempDir,
}

impl StandIn {
    /// Mirrors `checkout`, apart from the paths `left_out`, which are relative to its top.
    pub fn without(checkout: &Path, left_out: &BTreeSet<String>) -> io::Result<Self> {
        let folder = tempfile::tempdir()?;
        let top = mirror_surroundings(checkout, folder.path().canonicalize()?)?;
        let stand_in = Self { top, checkout: checkout.into(), _folder: folder };
        let files: HashSet<String> = left_out.iter().map(|path| comparable(path)).collect();
        let folders = files.iter().flat_map(|path| folders_above(path)).collect();
        stand_in.mirror(Path::new(""), &files, &folders)?;
        Ok(stand_in)
    }

    /// Writes `content` at a path that was left out. `mode` is the file's mode as git records it.
    pub fn put(&self, path: &str, content: &[u8], mode: u32) -> io::Result<()> {
        let place = self.top.join(path);
        fs::create_dir_all(place.parent().unwrap_or(&self.top))?;
        // Remove a link first, since writing to the link would change the user's file.
        if place.is_symlink() {
            fs::remove_file(&place)?;
        } else if place.is_dir() {
            fs::remove_dir_all(&place)?;
        }
        if mode == LINK_MODE {
            let target = Path::new(OsStr::from_bytes(content));
            return symlink(self.link_target(Path::new(path), target), place);
        }
        fs::write(&place, content)?;
        fs::set_permissions(&place, fs::Permissions::from_mode(mode & 0o777))
    }

    /// Links each entry of the checkout's `folder` into the stand-in, apart from `files`.
    ///
    /// `folders` are the folders above those files. Each is made anew or left out, and is never linked, so that `put`
    /// cannot write into the checkout.
    fn mirror(&self, folder: &Path, files: &HashSet<String>, folders: &HashSet<&str>) -> io::Result<()> {
        for entry in fs::read_dir(self.checkout.join(folder))? {
            let entry = entry?;
            let path = folder.join(entry.file_name());
            let name = comparable(&path.to_string_lossy());
            if folders.contains(name.as_str()) {
                if entry.file_type()?.is_dir() {
                    fs::create_dir(self.top.join(&path))?;
                    self.mirror(&path, files, folders)?;
                }
            } else if !files.contains(&name) {
                let target = match fs::read_link(entry.path()) {
                    Ok(target) => self.link_target(&path, &target),
                    Err(_) => entry.path(),
                };
                symlink(target, self.top.join(&path))?;
            }
        }
        Ok(())
    }

    /// Returns where the stand-in's link at `path` has to lead, if the checkout's link leads to `target`. A link
    /// that stays within the checkout stays within the stand-in.
    fn link_target(&self, path: &Path, target: &Path) -> PathBuf {
        let real = self.checkout.join(path.parent().unwrap_or(path)).join(target);
        let mut normalized = PathBuf::new();
        for part in real.components() {
            if part == Component::ParentDir {
                normalized.pop();
            } else {
                normalized.push(part);
            }
        }
        match normalized.strip_prefix(&self.checkout) {
            Ok(inside) => self.top.join(inside),
            Err(_) => real,
        }
    }
}

/// Links the neighbours of `checkout`, and those of its parent, into the empty folder `root`. Returns the new, empty
/// folder that takes the place of `checkout` among them.
fn mirror_surroundings(checkout: &Path, root: PathBuf) -> io::Result<PathBuf> {
    let mut top = root;
    let levels: Vec<&Path> = checkout.ancestors().take(LEVELS_ABOVE).collect();
    for level in levels.into_iter().rev() {
        let (Some(parent), Some(name)) = (level.parent(), level.file_name()) else { continue };
        // A folder above the project need not be readable.
        for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
            if entry.file_name() != name {
                symlink(entry.path(), top.join(entry.file_name()))?;
            }
        }
        top.push(name);
        fs::create_dir(&top)?;
    }
    Ok(top)
}

/// Returns `a` and `a/b` for the path `a/b/c`.
fn folders_above(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(at, _)| &path[..at])
}

/// Whether the two paths name the same file on this system.
pub fn is_same_path(one: &str, other: &str) -> bool {
    comparable(one) == comparable(other)
}

/// Returns the path in a form to compare. macOS ignores case, so there a branch's `.AUTOPILOTRC` is the settings file.
fn comparable(path: &str) -> String {
    if cfg!(target_os = "macos") { path.to_lowercase() } else { path.to_owned() }
}
