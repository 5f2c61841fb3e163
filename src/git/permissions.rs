//! Keeps a worktree as private as the project: nobody who cannot enter the project can enter the worktree.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};

use super::Repo;
use crate::process::real_path;

const OTHERS_MAY_ENTER: u32 = 0o001;
const GROUP_OR_OTHERS_MAY_ENTER: u32 = 0o011;
/// The set-user-id, set-group-id and sticky bits.
const SPECIAL_BITS: u32 = 0o7000;

impl Repo {
    /// Returns the most permissive mode that `folder` may have.
    pub(super) fn widest_mode(&self, folder: &Path) -> u32 {
        let folder = real_path(folder);
        // A folder that contains both the project and `folder` keeps the same people out of both, so only the
        // other folders on the two paths count.
        let mut above_folder = folder.ancestors().skip(1).filter(|above| !self.main.starts_with(above));
        if above_folder.any(|above| mode_of(above) & GROUP_OR_OTHERS_MAY_ENTER == 0) {
            return 0o777;
        }
        let mut around_project = self.main.ancestors().filter(|above| !folder.starts_with(above));
        if around_project.all(|above| mode_of(above) & OTHERS_MAY_ENTER != 0) {
            return mode_of(&self.main) & 0o777 | 0o700;
        }
        0o700
    }

    /// Removes the permissions of the worktree at `top` that go beyond [`Repo::widest_mode`].
    pub(super) fn restrict_permissions(&self, top: &Path) -> Result<()> {
        let Ok(metadata) = top.metadata() else { return Ok(()) };
        let mode = metadata.permissions().mode() & 0o7777;
        let allowed = mode & (self.widest_mode(top) | SPECIAL_BITS);
        if allowed != mode {
            fs::set_permissions(top, fs::Permissions::from_mode(allowed))
                .with_context(|| format!("cannot make {} as private as the project", top.display()))?;
        }
        Ok(())
    }
}

/// Returns a folder's mode. A folder that does not exist yet counts as open to all.
fn mode_of(folder: &Path) -> u32 {
    folder.metadata().map_or(0o777, |metadata| metadata.permissions().mode())
}
