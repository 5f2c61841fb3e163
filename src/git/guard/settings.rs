//! Copies the shared files of git settings before a child runs, and restores the keys that the child changed.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::trace::Trace;
use crate::git::command::Git;
use crate::git::config::Config;
use crate::process;

/// `git init` changes these keys when it is given a worktree's `GIT_DIR`, and that breaks the user's checkout.
/// A change to them is undone without further evidence.
const ALWAYS_RESTORED: [&str; 2] = ["core.bare", "core.worktree"];

/// A file of settings that differs from its copy.
pub(super) struct ChangedFile<'a> {
    path: &'a Path,
    before: Vec<u8>,
    now: Vec<u8>,
}

/// Returns the repository's file of settings, and the user's global file.
pub(super) fn shared_files(common: &Path) -> Vec<PathBuf> {
    let mut files = vec![common.join("config")];
    if let Some(global) = process::var("GIT_CONFIG_GLOBAL") {
        files.push(global.into());
    } else if let Some(home) = process::var("HOME") {
        files.push(Path::new(&home).join(".gitconfig"));
    }
    files
}

fn copy_path(guard_folder: &Path, position: usize) -> PathBuf {
    guard_folder.join(format!("config-{position}"))
}

/// Copies `files` into a guard's folder. A missing file gets an empty copy.
pub(super) fn save_copies(files: &[PathBuf], guard_folder: &Path) -> std::io::Result<()> {
    for (position, file) in files.iter().enumerate() {
        fs::write(copy_path(guard_folder, position), fs::read(file).unwrap_or_default())?;
    }
    Ok(())
}

/// Returns those of `files` that differ from their copies, or `None` if a copy is gone.
pub(super) fn changed_files<'a>(files: &'a [PathBuf], guard_folder: &Path) -> Option<Vec<ChangedFile<'a>>> {
    let mut changed = Vec::new();
    for (position, path) in files.iter().enumerate() {
        let before = fs::read(copy_path(guard_folder, position)).ok()?;
        let now = fs::read(path).unwrap_or_default();
        if before != now {
            changed.push(ChangedFile { path, before, now });
        }
    }
    Some(changed)
}

impl ChangedFile<'_> {
    /// Restores the keys that the child at `top` changed, and returns their names.
    pub async fn undo(self, top: &Path, trace: &Trace) -> Result<Vec<String>> {
        // git runs outside the repository, because the change may have broken the repository.
        let git = Git::at(Path::new("/"));
        let list = ["config", "--file", "-", "--list", "-z"];
        let before = Config::parse(&git.with_stdin(&list, self.before).await?);
        let now = Config::parse(&git.with_stdin(&list, self.now).await?);
        let file = self.path.to_string_lossy();
        let keys = changed_by_child(&before, &now, top, trace);
        for key in &keys {
            git.try_text(&["config", "--file", &file, "--unset-all", "--", key]).await?;
            for value in before.values(key) {
                git.run(&["config", "--file", &file, "--add", "--", key, value]).await?;
            }
        }
        Ok(keys)
    }
}

/// Returns the changed keys for which there is evidence that the child at `top`, and not the user, changed them.
fn changed_by_child(before: &Config, now: &Config, top: &Path, trace: &Trace) -> Vec<String> {
    let top = top.to_string_lossy();
    let all_keys: BTreeSet<&String> = before.keys().chain(now.keys()).collect();
    let mut keys = Vec::new();
    for key in all_keys {
        if before.values(key) == now.values(key) {
            continue;
        }
        let mentions_checkout = now.values(key).iter().any(|value| value.contains(&*top));
        if ALWAYS_RESTORED.contains(&key.as_str()) || trace.wrote_setting(key) || mentions_checkout {
            keys.push(key.clone());
        }
    }
    keys
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_is_the_childs_only_with_evidence() {
        let before = Config::parse(b"core.bare\nfalse\0user.name\nDev\0user.email\ndev@example.com\0");
        let now = Config::parse(
            b"core.bare\ntrue\0user.name\nAgent\0user.email\nnew@example.com\0merge.own.driver\n/wt/run/merge\0\
              branch.mine.remote\norigin\0",
        );
        let trace = Trace::parse(["start git config user.name Agent".to_owned()].into_iter());
        let keys = changed_by_child(&before, &now, Path::new("/wt/run"), &trace);
        assert_eq!(keys, ["core.bare", "merge.own.driver", "user.name"]);
    }
}
