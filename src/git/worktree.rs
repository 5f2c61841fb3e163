//! Makes, finds and removes worktrees.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::command::{Git, require_success, split_nul_text};
use super::{Activity, Repo};
use crate::model::{CommitId, Problem};
use crate::process::{Job, Site, crash_point};

/// With a setting that starts like one of these, libgit2 would check out other files than git does.
const SETTINGS_THAT_NEED_GIT: [&str; 8] = [
    "extensions.",
    "filter.",
    "hook.",
    "index.",
    "worktree.",
    "core.sparsecheckout",
    "core.splitindex",
    "core.hookspath",
];
/// The same holds if the shared git folder has one of these files.
const FILES_THAT_NEED_GIT: [&str; 3] = ["shallow", "hooks/post-checkout", "info/attributes"];
const GIT_CRYPT_KEYS: &str = "git-crypt/keys";

impl Repo {
    /// Checks `commit` out at `path`, on `branch` if there is one. A branch that exists is left where it is.
    pub async fn add_worktree(&self, path: &Path, branch: Option<&str>, commit: &CommitId) -> Result<()> {
        let folder = path.parent().unwrap_or(path);
        DirBuilder::new().recursive(true).mode(self.widest_mode(folder)).create(folder).map_err(|error| {
            Problem::failed(format!("cannot make {}: {error}", folder.display()))
                .hint("set AUTOPILOT_WORKTREE_BASE to a folder that you can write to")
        })?;
        let lock = self.lock().await?;
        self.prune_worktree(path)?;
        if let Some(branch) = branch
            && self.branch_tip(branch).await?.is_none()
        {
            self.set_ref(&format!("refs/heads/{branch}"), commit).await?;
        }
        if let Some(libgit2) = &self.libgit2
            && let Some(branch) = branch
            && !self.checkout_needs_git(commit).await?
        {
            self.add_with_libgit2(libgit2, path, branch).map_err(|error| {
                Problem::failed(format!("cannot make the worktree: {error}")).hint(
                    "if its branch is checked out elsewhere, switch away from it there, or run `git worktree prune`",
                )
            })?;
        } else {
            let site = self.site(path).await?;
            self.guard(&site, Activity::Hook, self.add_with_git(&site, path, branch, commit)).await?;
        }
        self.restrict_permissions(path)?;
        drop(lock);
        crash_point();
        Git::at(path).update_submodules(path).await
    }

    /// Whether libgit2 would check out `commit` differently from git.
    async fn checkout_needs_git(&self, commit: &CommitId) -> Result<bool> {
        let needs_git = |key: &String| {
            SETTINGS_THAT_NEED_GIT.iter().any(|prefix| key.starts_with(prefix)) || key.ends_with(".promisor")
        };
        Ok(self.config().await?.keys().any(needs_git)
            || FILES_THAT_NEED_GIT.iter().any(|name| self.common.join(name).exists())
            || self.file(commit, ".gitattributes").await?.is_some()
            || self.file(commit, ".gitmodules").await?.is_some())
    }

    async fn add_with_git(
        &self,
        site: &Site,
        path: &Path,
        branch: Option<&str>,
        commit: &CommitId,
    ) -> Result<()> {
        // git-crypt looks for its keys in the worktree's own git folder. So with git-crypt, the worktree is
        // added empty, gets the keys, and is checked out only then.
        let keys = self.git_crypt_keys();
        let mut add = self.git.job(&["worktree", "add", "--quiet"]).at(site).cwd(&self.main);
        if keys.is_some() {
            add = add.args(["--no-checkout"]);
        }
        add = add.args([path]);
        add = match branch {
            Some(branch) => add.args([branch]),
            None => add.args(["--detach", commit.as_str()]),
        };
        run_part_of_add(add).await?;

        let Some(keys) = keys else { return Ok(()) };
        let Some(git_dir) = self.git_dirs_of(path).pop() else { return Ok(()) };
        copy_keys(&keys, &git_dir.join(GIT_CRYPT_KEYS))?;
        let git = Git::at(path);
        run_part_of_add(git.job(&["reset", "--quiet", "--hard", "--no-recurse-submodules"])).await?;
        // `--no-checkout` skipped this hook. git gives it an id of zeros as the previous head of a new worktree.
        let zeros = "0".repeat(commit.as_str().len());
        let hook = ["hook", "run", "--ignore-missing", "post-checkout", "--", &zeros, commit.as_str(), "1"];
        run_part_of_add(git.job(&hook).at(site)).await
    }

    /// Returns the folder with the user's git-crypt keys, if the repository is unlocked.
    fn git_crypt_keys(&self) -> Option<PathBuf> {
        let mut git_dirs = self.git_dirs_of(&self.here);
        git_dirs.push(self.common.clone());
        git_dirs.iter().map(|git_dir| git_dir.join(GIT_CRYPT_KEYS)).find(|keys| keys.is_dir())
    }

    fn add_with_libgit2(&self, libgit2: &git2::Repository, path: &Path, branch: &str) -> Result<()> {
        let git_dirs = self.common.join("worktrees");
        let folder_name = path.file_name().unwrap_or_default().to_string_lossy();
        let mut name = folder_name.to_string();
        let mut suffix = 0;
        while git_dirs.join(&name).exists() {
            suffix += 1;
            name = format!("{folder_name}{suffix}");
        }
        let reference = libgit2.find_reference(&format!("refs/heads/{branch}"))?;
        // libgit2 fails if the folder exists, even if the folder is empty.
        let _ = fs::remove_dir(path);
        libgit2.worktree(&name, path, Some(git2::WorktreeAddOptions::new().reference(Some(&reference))))?;
        // libgit2 writes an absolute path here, which would break when the repository is moved.
        fs::write(git_dirs.join(name).join("commondir"), "../..\n")?;
        Ok(())
    }

    /// Deletes a worktree with all that is in it, even if it was only half made.
    pub async fn remove_worktree(&self, path: &Path) -> Result<()> {
        let _lock = self.lock().await?;
        self.refuse_foreign_worktree(path)?;
        if path.exists() {
            fs::remove_dir_all(path).with_context(|| format!("cannot remove {}", path.display()))?;
        }
        self.prune_worktree(path)?;
        self.remove_guard_files(path);
        crash_point();
        Ok(())
    }

    /// Fails if `path` is a worktree of another repository. Two clones of one project share the folder of their
    /// worktrees, so a path that was free when a run was created may since have been taken by the other clone.
    pub fn refuse_foreign_worktree(&self, path: &Path) -> Result<(), Problem> {
        let Ok(link) = fs::read_to_string(path.join(".git")) else { return Ok(()) };
        let Some(git_dir) = link.trim_end().strip_prefix("gitdir: ") else { return Ok(()) };
        let Ok(git_dir) = path.join(git_dir).canonicalize() else { return Ok(()) };
        if git_dir.starts_with(&self.common) || !belongs_to(&git_dir, path) {
            return Ok(());
        }
        let owner = git_dir.ancestors().nth(2).unwrap_or(&git_dir);
        let message = format!("{} is a worktree of another repository, {}", path.display(), owner.display());
        Err(Problem::usage(message).hint(
            "remove it from there with `git worktree remove`, or start another run with --name; \
             to keep two clones apart, give each its own AUTOPILOT_WORKTREE_BASE",
        ))
    }

    /// Does what `git worktree prune` does, for one path only. That command would also forget the user's
    /// worktrees on a disk that is not mounted.
    fn prune_worktree(&self, path: &Path) -> Result<()> {
        for git_dir in self.git_dirs_of(path) {
            fs::remove_dir_all(&git_dir).with_context(|| format!("cannot remove {}", git_dir.display()))?;
        }
        Ok(())
    }

    /// Whether `path` is the top of one of this repository's checkouts.
    pub fn has_checkout_at(&self, path: &Path) -> bool {
        path == self.main || (path.join(".git").exists() && !self.git_dirs_of(path).is_empty())
    }

    /// Whether a worktree is registered at `path`, even if its files are gone.
    pub fn knows_worktree(&self, path: &Path) -> bool {
        !self.git_dirs_of(path).is_empty()
    }

    /// Returns the git folders that are registered for a worktree at `path`.
    pub(super) fn git_dirs_of(&self, path: &Path) -> Vec<PathBuf> {
        let Ok(entries) = fs::read_dir(self.common.join("worktrees")) else { return Vec::new() };
        entries.flatten().map(|entry| entry.path()).filter(|git_dir| belongs_to(git_dir, path)).collect()
    }

    /// Returns the top of the checkout in which `branch` is checked out.
    pub async fn worktree_of(&self, branch: &str) -> Result<Option<PathBuf>> {
        let listing = self.git.bytes(&["worktree", "list", "--porcelain", "-z"]).await?;
        let mut top = None;
        for line in split_nul_text(&listing) {
            if let Some(path) = line.strip_prefix("worktree ") {
                top = Some(PathBuf::from(path));
            } else if line.strip_prefix("branch refs/heads/") == Some(branch) {
                return Ok(top);
            }
        }
        Ok(None)
    }
}

async fn run_part_of_add(job: Job) -> Result<()> {
    require_success("worktree add", job.contained().output().await?)?;
    Ok(())
}

fn copy_keys(from: &Path, to: &Path) -> std::io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(to)?;
    for key in fs::read_dir(from)? {
        let key = key?;
        fs::copy(key.path(), to.join(key.file_name()))?;
    }
    Ok(())
}

/// Whether `git_dir` is the git folder of a worktree at `path`. Its file `gitdir` names that worktree's `.git`.
fn belongs_to(git_dir: &Path, path: &Path) -> bool {
    let content = fs::read_to_string(git_dir.join("gitdir")).unwrap_or_default();
    let git_file = git_dir.join(content.trim_end());
    let Some(top) = git_file.parent() else { return false };
    top == path || with_real_parent(top).is_some_and(|top| Some(top) == with_real_parent(path))
}

/// Resolves the links above `path`. The path itself need not exist, since a worktree may have been deleted.
fn with_real_parent(path: &Path) -> Option<PathBuf> {
    Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
}
