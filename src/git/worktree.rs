//! Makes, lists and removes worktrees.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::command::{Git, items, succeeded};
use super::{Activity, Repo};
use crate::model::Problem;
use crate::process::Job;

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
        DirBuilder::new().recursive(true).mode(self.widest_mode(folder)).create(folder).map_err(|error| {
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
            _ => self.add_with_git(path, branch, commit).await?,
        }
        self.restrict(path)?;
        drop(lock);
        crate::process::crash_point();
        Git::at(path).update_submodules(path).await
    }

    async fn add_with_git(&self, path: &Path, branch: Option<&str>, commit: &str) -> Result<()> {
        // git-crypt looks for its keys in the worktree's own git folder, so they go there before any file is read.
        let own_git_folders = self.records_of(&self.here).into_iter().chain([self.common.clone()]);
        let keys = own_git_folders.map(|folder| folder.join("git-crypt/keys")).find(|keys| keys.is_dir());
        let site = self.site(path).await?;
        let run = async |job: Job| succeeded(&["worktree add"], job.contained().output().await?).map(drop);
        let add = async {
            let job = self.git.job(&["worktree", "add", "--quiet"]).at(&site).cwd(&self.main);
            let target = branch.map_or(vec!["--detach", commit], |branch| vec![branch]);
            run(job.args(keys.as_ref().map(|_| "--no-checkout")).args([path]).args(target)).await?;
            let (Some(keys), Some(git_dir)) = (&keys, self.records_of(path).pop()) else { return Ok(()) };
            let own_keys = git_dir.join("git-crypt/keys");
            DirBuilder::new().recursive(true).mode(0o700).create(&own_keys)?;
            for key in fs::read_dir(keys)? {
                let key = key?;
                fs::copy(key.path(), own_keys.join(key.file_name()))?;
            }
            run(Git::at(path).job(&["reset", "--quiet", "--hard", "--no-recurse-submodules"])).await?;
            let nothing = "0".repeat(commit.len());
            let hook = ["hook", "run", "--ignore-missing", "post-checkout", "--", &nothing, commit, "1"];
            run(Git::at(path).job(&hook).at(&site)).await
        };
        self.guard(&site, Activity::Hook, add).await
    }

    /// The most that `folder` may allow, so that no one gets into it who cannot get into the project.
    fn widest_mode(&self, folder: &Path) -> u32 {
        let folder = crate::process::real_path(folder);
        let mode = |folder: &Path| folder.metadata().map_or(0o777, |about| about.permissions().mode());
        // The folders above both keep the same people out of both.
        let is_project_open = self
            .main
            .ancestors()
            .filter(|above| !folder.starts_with(above))
            .all(|above| mode(above) & 0o001 != 0);
        let own_above = folder.ancestors().skip(1).filter(|above| !self.main.starts_with(above));
        let is_closed_above = own_above.map(mode).any(|mode| mode & 0o011 == 0);
        match (is_closed_above, is_project_open) {
            (true, _) => 0o777,
            (false, true) => mode(&self.main) & 0o777 | 0o700,
            (false, false) => 0o700,
        }
    }

    pub(super) fn restrict(&self, top: &Path) -> Result<()> {
        let Ok(about) = top.metadata() else { return Ok(()) };
        let mode = about.permissions().mode() & 0o7777;
        let allowed = mode & (self.widest_mode(top) | 0o7000);
        if allowed != mode {
            fs::set_permissions(top, fs::Permissions::from_mode(allowed))
                .with_context(|| format!("cannot make {} as private as the project", top.display()))?;
        }
        Ok(())
    }

    async fn is_ordinary(&self, commit: &str) -> Result<bool> {
        let beyond = |key: &String| {
            BEYOND_LIBGIT2.iter().any(|start| key.starts_with(start)) || key.ends_with(".promisor")
        };
        let has_file =
            ["shallow", "hooks/post-checkout", "info/attributes"].map(|name| self.common.join(name).exists());
        Ok(!self.config().await?.keys().any(beyond)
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
        self.forget_guard_files(path);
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
