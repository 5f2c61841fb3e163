//! A temporary folder that looks like a checkout, by links to its files, but for some that are left out.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use tempfile::TempDir;

/// So many folders above the checkout are mirrored too, for a settings file that sources `../shared.sh`.
const LEVELS_ABOVE: usize = 2;
const LINK_MODE: u32 = 0o120_000;

pub struct StandIn {
    /// What stands for the top of the checkout.
    pub top: PathBuf,
    checkout: PathBuf,
    _folder: TempDir,
}

impl StandIn {
    /// `left_out` has paths from the top of the checkout.
    pub fn without(checkout: &Path, left_out: &BTreeSet<String>) -> io::Result<Self> {
        let folder = tempfile::tempdir()?;
        let mut top = folder.path().canonicalize()?;
        let levels: Vec<&Path> = checkout.ancestors().take(LEVELS_ABOVE).collect();
        for level in levels.into_iter().rev() {
            let Some((above, name)) = level.parent().zip(level.file_name()) else { continue };
            // A folder above the project need not be readable.
            for entry in fs::read_dir(above).into_iter().flatten().flatten() {
                if entry.file_name() != name {
                    symlink(entry.path(), top.join(entry.file_name()))?;
                }
            }
            top.push(name);
            fs::create_dir(&top)?;
        }
        let stand_in = Self { top, checkout: checkout.into(), _folder: folder };
        let files: HashSet<String> = left_out.iter().map(|path| comparable(path)).collect();
        let folders =
            files.iter().flat_map(|path| path.match_indices('/').map(|(at, _)| &path[..at])).collect();
        stand_in.mirror(Path::new(""), &files, &folders)?;
        Ok(stand_in)
    }

    /// Gives a path that was left out this content. `mode` is as git records it.
    pub fn put(&self, path: &str, content: &[u8], mode: u32) -> io::Result<()> {
        let place = self.top.join(path);
        fs::create_dir_all(place.parent().unwrap_or(&self.top))?;
        // Writing to a link would change the file that it leads to.
        if place.is_symlink() {
            fs::remove_file(&place)?;
        } else if place.is_dir() {
            fs::remove_dir_all(&place)?;
        }
        if mode == LINK_MODE {
            return symlink(self.target(Path::new(path), Path::new(OsStr::from_bytes(content))), place);
        }
        fs::write(&place, content)?;
        fs::set_permissions(&place, fs::Permissions::from_mode(mode & 0o777))
    }

    /// Each of `folders` is made anew or left out, and is never a link, so `put` cannot reach the checkout.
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
                    Ok(target) => self.target(&path, &target),
                    Err(_) => entry.path(),
                };
                symlink(target, self.top.join(&path))?;
            }
        }
        Ok(())
    }

    /// Where the link at `path` is to lead. One that stays within the checkout stays within the stand-in.
    fn target(&self, path: &Path, target: &Path) -> PathBuf {
        let real = self.checkout.join(path.parent().unwrap_or(path)).join(target);
        let mut plain = PathBuf::new();
        for part in real.components() {
            if part == Component::ParentDir {
                plain.pop();
            } else {
                plain.push(part);
            }
        }
        plain.strip_prefix(&self.checkout).map_or(real, |inside| self.top.join(inside))
    }
}

pub fn is_same_path(one: &str, other: &str) -> bool {
    comparable(one) == comparable(other)
}

/// On macOS a branch's `.AUTOPILOTRC` is the settings file too.
fn comparable(path: &str) -> String {
    if cfg!(target_os = "macos") { path.to_lowercase() } else { path.to_owned() }
}
