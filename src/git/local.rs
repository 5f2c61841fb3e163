//! Lists the files that a checkout has and git does not track.

use std::path::Path;

use anyhow::Result;

use super::command::items;
use super::{Checkout, Repo};

impl Repo {
    /// The ignored files of the main checkout that its `.worktreeinclude` asks for.
    pub async fn included_files(&self) -> Result<Vec<String>> {
        if !self.main.join(".worktreeinclude").is_file() {
            return Ok(Vec::new());
        }
        let list = ["ls-files", "-z", "--others", "--ignored", "--exclude-from=.worktreeinclude"];
        let listed = self.git.bytes(&list, Vec::new()).await?;
        let ignored = self.git.job(&["check-ignore", "-z", "--stdin"]).stdin(listed).output().await?;
        let paths = items(&ignored.stdout).map(|path| String::from_utf8_lossy(path).into_owned());
        // A listed folder is a repository of its own.
        Ok(paths.filter(|path| !path.ends_with('/')).collect())
    }
}

impl Checkout {
    /// The files that no snapshot holds: the ignored ones, and the litter. `is_skipped` names folders to leave out.
    pub async fn files_outside_snapshots(&self, is_skipped: impl Fn(&Path) -> bool) -> Result<Vec<String>> {
        let list = ["ls-files", "-z", "--others", "--directory", "--no-empty-directory"];
        let listing = self.known().bytes(&list, Vec::new()).await?;
        let mut waiting: Vec<String> =
            items(&listing).map(|path| String::from_utf8_lossy(path).trim_end_matches('/').into()).collect();
        let mut files = Vec::new();
        while let Some(path) = waiting.pop() {
            let place = self.path.join(&path);
            if place.is_symlink() || !place.is_dir() {
                files.push(path);
            } else if !is_skipped(&place) {
                for entry in place.read_dir()? {
                    waiting.push(format!("{path}/{}", entry?.file_name().to_string_lossy()));
                }
            }
        }
        files.sort();
        Ok(files)
    }
}
