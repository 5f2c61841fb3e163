//! Keeps the list of a checkout's paths that are not the project's: the driver's own files, linked and copied
//! files, and what set-up or a service made. They stay out of snapshots, so no commit has them and no reset
//! removes them.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::Result;

use super::Checkout;
use super::command::split_nul_text;
use crate::process::files::{Readers, write_atomically};

/// The list is stored in the checkout's git folder. A linked file stays in the checkout after the setting that
/// named it is removed, so the list cannot be worked out from the settings.
const LIST_FILE: &str = "autopilot-litter";

/// The options of `git ls-files` that exclude what running a project leaves behind, even where its `.gitignore`
/// does not.
pub(super) const BY_PRODUCTS: [&str; 5] = [
    "--exclude=__pycache__/",
    "--exclude=*.egg-info/",
    "--exclude=.DS_Store",
    "--exclude=*.pyc",
    "--exclude=.coverage",
];

/// If set-up writes into one of these folders, the whole folder is excluded, with what appears there later.
const TOOL_FOLDERS: [&str; 8] = [".venv", "venv", ".tox", "target", "_build", ".gradle", ".cache", ".bundle"];

/// The excluded paths of one checkout.
pub(super) struct ExcludedPaths(BTreeSet<String>);

impl ExcludedPaths {
    /// Whether `path` is excluded, or lies in an excluded folder.
    pub fn contains(&self, path: &str) -> bool {
        Path::new(path).ancestors().any(|ancestor| self.0.contains(&*ancestor.to_string_lossy()))
    }
}

impl Checkout {
    /// Excludes what set-up, or the start of a service, has made. `before` is the result of
    /// [`Checkout::untracked`] from before it ran.
    pub async fn exclude_set_up_paths(&self, before: &BTreeSet<String>) -> Result<()> {
        let now = self.untracked().await?;
        self.exclude_paths(now.difference(before).map(|path| widen_to_tool_folder(path)))
    }

    /// Adds `paths` to the stored list.
    pub fn exclude_paths(&self, paths: impl IntoIterator<Item = String>) -> Result<()> {
        let mut all = self.read_excluded_list();
        let count_before = all.len();
        all.extend(paths);
        if all.len() > count_before {
            // `runtime-start` adds to the list while a driver reads it, so the list is replaced atomically.
            let list = Vec::from_iter(all).join("\0");
            write_atomically(&self.git_dir.join(LIST_FILE), Readers::Umask, |file| {
                file.write_all(list.as_bytes())
            })?;
        }
        Ok(())
    }

    /// Returns the files that git does not ignore, and that stay out of commits because they are excluded.
    pub async fn untracked_excluded(&self) -> Result<Vec<String>> {
        let excluded = self.excluded_paths();
        Ok(self.untracked().await?.into_iter().filter(|path| excluded.contains(path)).collect())
    }

    /// Returns the stored list together with the driver's own folder.
    pub(super) fn excluded_paths(&self) -> ExcludedPaths {
        let mut paths = self.read_excluded_list();
        paths.insert(".autopilot".into());
        ExcludedPaths(paths)
    }

    fn read_excluded_list(&self) -> BTreeSet<String> {
        split_nul_text(&fs::read(self.git_dir.join(LIST_FILE)).unwrap_or_default()).collect()
    }
}

/// Returns the outermost tool folder that `path` lies in, or else `path` itself.
fn widen_to_tool_folder(path: &str) -> String {
    let is_tool_folder = |folder: &&Path| TOOL_FOLDERS.iter().any(|name| folder.ends_with(name));
    match Path::new(path).ancestors().filter(is_tool_folder).last() {
        Some(folder) => folder.to_string_lossy().into_owned(),
        None => path.to_owned(),
    }
}
