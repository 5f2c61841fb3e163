//! Makes, lists and removes worktrees.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Repo;
use super::command::{Git, items, succeeded};
use crate::model::Problem;

/// Configuration under which libgit2 would check out something other than git does.
const BEYOND_LIBGIT2: [&str; 8] = [
    "extensions.",
    "filter.",
    "hook.",
    "index.",
    "worktree.",
    "core.sparsecheckout",
    "core.splitindex",
    "core.hookspath",
];

impl Repo {
    /// Checks `commit` out at `path`, on `branch` if there is one. A branch that exists is left where it is.
    pub async fn add_worktree(&self, path: &Path, branch: Option<&str>, commit: &str) -> Result<()> {
        let folder = path.parent().unwrap_or(path);
        fs::create_dir_all(folder).map_err(|error| {
            Problem::failed(format!("cannot make {}: {error}", folder.display()))
                .hint("set AUTOPILOT_WORKTREE_BASE to a folder that you can write to")
        })?;
        let lock = self.lock().await?;
        self.forget_worktree(path)?;
        if let Some(branch) = branch
            && self.branch_tip(branch).await?.is_none()
        {
            self.set_ref(&format!("refs/heads/{branch}"), commit).await?;
        }
        match (&self.library, branch) {
            (Some(library), Some(branch)) if self.is_ordinary(commit).await? => {
                self.add_with_library(library, path, branch).map_err(|error| {
                    Problem::failed(format!("cannot make the worktree: {error}"))
                        .hint("if its branch is checked out elsewhere, switch away from it there, or run `git worktree prune`")
                })?;
            }
            _ => {
                let target = branch.map_or(vec!["--detach", commit], |branch| vec![branch]);
                let job = self.git.job(&["worktree", "add", "--quiet"]).args([path]).args(target);
                succeeded(&["worktree add"], job.contained().output().await?)?;
            }
        }
        drop(lock);
        crate::process::crash_point();
        Git::at(path).update_submodules(path).await
    }

    async fn is_ordinary(&self, commit: &str) -> Result<bool> {
        let config = self.git.text(&["config", "--list", "--name-only"]).await?;
        let beyond = |key: &str| {
            BEYOND_LIBGIT2.iter().any(|start| key.starts_with(start)) || key.ends_with(".promisor")
        };
        let has_file =
            ["shallow", "hooks/post-checkout", "info/attributes"].map(|name| self.common.join(name).exists());
        Ok(!config.lines().any(beyond)
            && !has_file.contains(&true)
            && self.file(commit, ".gitattributes").await?.is_none()
            && self.file(commit, ".gitmodules").await?.is_none())
    }

    fn add_with_library(&self, library: &git2::Repository, path: &Path, branch: &str) -> Result<()> {
        let stem = path.file_name().unwrap_or_default().to_string_lossy();
        let mut names = (0..).map(|n| if n == 0 { stem.to_string() } else { format!("{stem}{n}") });
        let name = names.find(|name| !self.common.join("worktrees").join(name).exists()).unwrap_or_default();
        let reference = library.find_reference(&format!("refs/heads/{branch}"))?;
        // libgit2 insists on making the folder itself.
        let _ = fs::remove_dir(path);
        library.worktree(&name, path, Some(git2::WorktreeAddOptions::new().reference(Some(&reference))))?;
        // libgit2 writes a full path here, which moving the repository would break.
        fs::write(self.common.join("worktrees").join(name).join("commondir"), "../..\n")?;
        Ok(())
    }

    /// Deletes a worktree with all that is in it, also one that was only half made.
    pub async fn remove_worktree(&self, path: &Path) -> Result<()> {
        let _lock = self.lock().await?;
        if path.exists() {
            fs::remove_dir_all(path).with_context(|| format!("cannot remove {}", path.display()))?;
        }
        self.forget_worktree(path)?;
        crate::process::crash_point();
        Ok(())
    }

    /// `git worktree prune` for one path only, since the user's other worktrees may be on a disk that is away.
    fn forget_worktree(&self, path: &Path) -> Result<()> {
        for folder in self.records_of(path) {
            fs::remove_dir_all(&folder).with_context(|| format!("cannot remove {}", folder.display()))?;
        }
        Ok(())
    }

    /// Whether `path` is the top of one of this repository's checkouts.
    pub fn has_checkout_at(&self, path: &Path) -> bool {
        path == self.main || (path.join(".git").exists() && !self.records_of(path).is_empty())
    }

    /// The git folders that are registered for a worktree at `path`.
    pub(super) fn records_of(&self, path: &Path) -> Vec<PathBuf> {
        let real = |path: &Path| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
        let is_its = |folder: &PathBuf| {
            let link = fs::read_to_string(folder.join("gitdir")).unwrap_or_default();
            let link = folder.join(link.trim_end());
            link.parent()
                .is_some_and(|top| top == path || real(top).is_some_and(|top| Some(top) == real(path)))
        };
        let folders = fs::read_dir(self.common.join("worktrees")).into_iter().flatten().flatten();
        folders.map(|entry| entry.path()).filter(is_its).collect()
    }

    /// Where `branch` is checked out.
    pub async fn worktree_of(&self, branch: &str) -> Result<Option<PathBuf>> {
        let listing = self.git.bytes(&["worktree", "list", "--porcelain", "-z"], Vec::new()).await?;
        let mut path = None;
        for line in items(&listing).map(String::from_utf8_lossy) {
            if let Some(top) = line.strip_prefix("worktree ") {
                path = Some(PathBuf::from(top));
            } else if line.strip_prefix("branch refs/heads/") == Some(branch) {
                return Ok(path);
            }
        }
        Ok(None)
    }

    /// Moves a local branch forward, with its checkout if it has one. Git refuses if changes are in the way.
    pub async fn fast_forward(&self, branch: &str, from: &str, to: &str) -> Result<()> {
        let job = match self.worktree_of(branch).await? {
            Some(path) => Git::at(&path).job(&[
                "merge",
                "--quiet",
                "--ff-only",
                "--no-autostash",
                "--no-overwrite-ignore",
                to,
            ]),
            None => self.git.job(&["update-ref", &format!("refs/heads/{branch}"), to, from]),
        };
        succeeded(&[&format!("merge into {branch}")], job.contained().output().await?).map(drop)
    }
}

impl Git {
    pub async fn update_submodules(&self, top: &Path) -> Result<()> {
        if top.join(".gitmodules").is_file() {
            let job = self.job(&["submodule", "update", "--quiet", "--init", "--recursive"]);
            let output = job.contained().output().await?;
            if !output.ok() {
                tracing::warn!("submodules could not be checked out: {}", output.complaint());
            }
        }
        Ok(())
    }
}
