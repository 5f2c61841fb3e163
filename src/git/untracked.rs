//! Lists the files that a checkout has and git does not track.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use super::command::split_nul_text;
use super::excluded_paths::BY_PRODUCTS;
use super::{Checkout, Repo};

impl Repo {
    /// Returns the ignored files of the main checkout that its `.worktreeinclude` asks for.
    pub async fn included_files(&self) -> Result<Vec<String>> {
        if !self.main.join(".worktreeinclude").is_file() {
            return Ok(Vec::new());
        }
        let args = ["ls-files", "-z", "--others", "--ignored", "--exclude-from=.worktreeinclude"];
        let requested = self.git.bytes(&args).await?;
        let ignored = self.git.job(&["check-ignore", "-z", "--stdin"]).stdin(requested).output().await?;
        // git lists a folder only if it is another repository, which is left out.
        Ok(split_nul_text(&ignored.stdout).filter(|path| !path.ends_with('/')).collect())
    }

    /// Returns what git does not track in the main checkout, ignored or not. A folder that has no tracked file
    /// is one item, which ends in a slash.
    pub async fn untracked_in_main(&self) -> Result<Vec<String>> {
        // The command fails in a bare repository, which has no files.
        let listing = self.git.try_text(&["ls-files", "-z", "--others", "--directory"]).await?;
        Ok(listing.unwrap_or_default().split_terminator('\0').map(String::from).collect())
    }

    /// Returns those of `paths` that git ignores in the main checkout.
    pub async fn ignored(&self, paths: &[&str]) -> Result<Vec<String>> {
        let listing = self.git.try_text(&[&["check-ignore", "--"], paths].concat()).await?;
        Ok(listing.unwrap_or_default().lines().map(String::from).collect())
    }
}

impl Checkout {
    /// Returns the files that are neither tracked nor ignored.
    pub async fn untracked(&self) -> Result<BTreeSet<String>> {
        let args = ["ls-files", "-z", "--others", "--exclude-standard", "--exclude=node_modules/"];
        let listing = self.with_trusted_index().bytes(&[&args[..], &BY_PRODUCTS[..]].concat()).await?;
        Ok(split_nul_text(&listing).map(without_trailing_slash).collect())
    }

    /// Returns the files that no snapshot holds because they are ignored or excluded. Folders for which
    /// `is_skipped` is true are not searched.
    pub async fn files_outside_snapshots(&self, is_skipped: impl Fn(&Path) -> bool) -> Result<Vec<String>> {
        let args = ["ls-files", "-z", "--others", "--directory", "--no-empty-directory"];
        let listing = self.with_trusted_index().bytes(&args).await?;
        let mut pending: Vec<String> = split_nul_text(&listing).map(without_trailing_slash).collect();
        let mut files = Vec::new();
        while let Some(path) = pending.pop() {
            let full_path = self.path.join(&path);
            if full_path.is_symlink() || !full_path.is_dir() {
                files.push(path);
            } else if !is_skipped(&full_path) {
                for entry in full_path.read_dir()? {
                    pending.push(format!("{path}/{}", entry?.file_name().to_string_lossy()));
                }
            }
        }
        files.sort();
        Ok(files)
    }
}

fn without_trailing_slash(path: String) -> String {
    path.trim_end_matches('/').to_owned()
}
