//! A worktree that autopilot works in: its head, its branch and its private indexes.
//!
//! Snapshots and resets go through the private indexes, so nothing that an agent did with git affects them.

use std::cell::RefCell;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Repo;
use super::command::{Git, is_object_id};
use super::snapshot::LatestSnapshot;
use crate::model::{CommitId, Problem};
use crate::process::files::{Readers, write_atomically};

/// The index that git itself uses in the checkout. An agent can change it.
pub(super) const GIT_INDEX: &str = "index";
/// The index as the driver last left it. Each snapshot starts from a copy.
pub(super) const TRUSTED_INDEX: &str = "autopilot-known.index";
/// The index of the latest snapshot.
pub(super) const SNAPSHOT_INDEX: &str = "autopilot-scratch.index";

/// The files by which git marks an unfinished operation, each with the command that ends the operation.
const OPERATION_MARKERS: [(&str, &str); 7] = [
    ("rebase-apply/applying", "am"),
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
    ("MERGE_HEAD", "merge"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("sequencer", "cherry-pick"),
];

/// Returns the git command whose operation is unfinished in the checkout that has `git_dir`.
pub(super) fn operation_in(git_dir: &Path) -> Option<&'static str> {
    let (_, command) = OPERATION_MARKERS.iter().find(|(file, _)| git_dir.join(file).exists())?;
    Some(command)
}

pub struct Checkout {
    pub path: PathBuf,
    pub(super) git: Git,
    /// The git folder of this checkout alone.
    pub(super) git_dir: PathBuf,
    /// The git folder that all checkouts share.
    common: PathBuf,
    /// `None` for a detached checkout.
    branch: Option<String>,
    pub(super) latest_snapshot: RefCell<LatestSnapshot>,
}

impl AsRef<Path> for Checkout {
    fn as_ref(&self) -> &Path {
        &self.path
    }
}

impl Checkout {
    /// Opens the worktree at `path`. `local_paths` were linked or copied into it, and stay out of its snapshots.
    pub fn open(repo: &Repo, path: &Path, branch: Option<&str>, local_paths: Vec<String>) -> Result<Self> {
        let git_dir = repo.git_dirs_of(path).pop().ok_or_else(|| {
            Problem::failed(format!("{} is not a worktree of this repository", path.display())).hint(
                "move that folder away and run the same command again; the worktree is then rebuilt from the branch",
            )
        })?;
        let checkout = Self {
            path: path.into(),
            git: Git::at(path),
            git_dir,
            common: repo.common.clone(),
            branch: branch.map(String::from),
            latest_snapshot: RefCell::default(),
        };
        checkout.exclude_paths(local_paths)?;
        checkout.repair_git_file()?;
        repo.restrict_permissions(path)?;
        if !checkout.git_dir.join(TRUSTED_INDEX).exists() && checkout.git_dir.join(GIT_INDEX).exists() {
            checkout.trust_index()?;
        }
        Ok(checkout)
    }

    /// Returns the checkout in which the user ran the command, with its private indexes in `folder`. It is only for
    /// reading: a reset or a repair would destroy the user's files.
    pub(super) fn of_user(repo: &Repo, folder: &Path) -> Self {
        Self {
            path: repo.here.clone(),
            git: Git::at(&repo.here),
            git_dir: folder.into(),
            common: repo.common.clone(),
            branch: None,
            latest_snapshot: RefCell::default(),
        }
    }

    /// Makes the checkout's `.git` file point to its git folder. Without that file, git would find some other
    /// repository, or none.
    pub(super) fn repair_git_file(&self) -> Result<()> {
        let git_file = self.path.join(".git");
        if git_file.is_dir() {
            // Someone ran `git init` here. That repository is moved aside, or deleted if it cannot be moved.
            let aside = tempfile::Builder::new().prefix("autopilot-stray-").tempdir_in(&self.git_dir)?.keep();
            if fs::rename(&git_file, aside).is_err() {
                fs::remove_dir_all(&git_file)?;
            }
        }
        // After the repository has been moved, the file points to a folder that no longer exists.
        let content = fs::read_to_string(&git_file).unwrap_or_default();
        let target = content.strip_prefix("gitdir: ");
        let is_valid = target.is_some_and(|target| self.path.join(target.trim_end()).exists());
        if !is_valid && self.path.is_dir() {
            fs::write(&git_file, format!("gitdir: {}\n", self.git_dir.display()))?;
        }
        Ok(())
    }

    /// Returns the commit that the checkout's branch is at, or the head of a detached checkout.
    pub async fn tip(&self, repo: &Repo) -> Result<Option<CommitId>> {
        match &self.branch {
            Some(branch) => repo.branch_tip(branch).await,
            None => Ok(self.head(repo).await.ok()),
        }
    }

    /// Returns the commit that is checked out.
    pub async fn head(&self, repo: &Repo) -> Result<CommitId> {
        let content = self.read_head_file();
        if is_object_id(&content) {
            return Ok(CommitId::from_git(content));
        }
        if let Some(name) = content.strip_prefix("ref: ")
            && let Some(commit) = repo.commit(name).await?
        {
            return Ok(commit);
        }
        self.git.commit_id(&["rev-parse", "--verify", "HEAD"]).await
    }

    /// Ends any merge or rebase, and puts the checkout on its branch at `head`. No working file changes.
    pub(super) async fn move_head(&self, repo: &Repo, head: &CommitId) -> Result<()> {
        self.quit_operations().await?;
        let Some(branch) = &self.branch else {
            if self.read_head_file() != head.as_str() {
                self.git.run(&["update-ref", "--no-deref", "HEAD", head.as_str()]).await?;
            }
            return Ok(());
        };
        let name = format!("refs/heads/{branch}");
        if repo.branch_tip(branch).await?.as_ref() != Some(head) {
            repo.set_ref(&name, head).await?;
        }
        if !self.is_on_branch().await? {
            self.git.run(&["symbolic-ref", "HEAD", &name]).await?;
        }
        Ok(())
    }

    /// Ends each unfinished operation, and gives up at the first that git does not end.
    async fn quit_operations(&self) -> Result<()> {
        while let Some(operation) = self.operation() {
            let has_succeeded = self.git.try_text(&[operation, "--quit"]).await?.is_some();
            if !has_succeeded || self.operation() == Some(operation) {
                break;
            }
        }
        Ok(())
    }

    /// Whether the checkout's own branch is the one that is checked out.
    pub async fn is_on_branch(&self) -> Result<bool> {
        let name = format!("refs/heads/{}", self.branch.as_deref().unwrap_or_default());
        if self.read_head_file().strip_prefix("ref: ") == Some(&name) {
            return Ok(true);
        }
        Ok(self.git.try_text(&["symbolic-ref", "--quiet", "HEAD"]).await? == Some(name))
    }

    /// Reads the file `HEAD`, which saves starting git. In a reftable repository the file names no real ref, so
    /// callers ask git when the content does not answer their question.
    fn read_head_file(&self) -> String {
        fs::read_to_string(self.git_dir.join("HEAD")).unwrap_or_default().trim_end().into()
    }

    /// Returns the git command that was left unfinished here, such as `merge` or `rebase`.
    pub fn operation(&self) -> Option<&'static str> {
        operation_in(&self.git_dir)
    }

    /// Makes git's own index the starting point of snapshots. Call this only when the driver or a person, and
    /// no agent, wrote that index last.
    pub fn trust_index(&self) -> Result<()> {
        self.copy_index(GIT_INDEX, TRUSTED_INDEX)
    }

    /// Removes git's lock files for this checkout and its branch. The caller holds the lease and has ended its
    /// children, so only a dead process can have left such a file.
    pub(super) fn remove_stale_locks(&self) {
        for name in ["index.lock", "HEAD.lock", "ORIG_HEAD.lock"] {
            let _ = fs::remove_file(self.git_dir.join(name));
        }
        if let Some(branch) = &self.branch {
            let _ = fs::remove_file(self.common.join(format!("refs/heads/{branch}.lock")));
        }
    }

    pub(super) fn with_trusted_index(&self) -> Git {
        self.git.with_index(&self.git_dir.join(TRUSTED_INDEX))
    }

    /// Returns git with the snapshot's index, after removing the lock that a killed snapshot may have left.
    pub(super) fn with_snapshot_index(&self) -> Git {
        let _ = fs::remove_file(self.git_dir.join(format!("{SNAPSHOT_INDEX}.lock")));
        self.git.with_index(&self.git_dir.join(SNAPSHOT_INDEX))
    }

    /// Copies an index together with its modification time. git compares that time with each file's, to find
    /// the files that may have changed within the same instant and so must be read again.
    pub(super) fn copy_index(&self, from: &str, to: &str) -> Result<()> {
        let to = self.git_dir.join(to);
        let write = |copy: &mut File| {
            let mut original = File::open(self.git_dir.join(from))?;
            let metadata = original.metadata()?;
            std::io::copy(&mut original, copy)?;
            copy.set_permissions(metadata.permissions())?;
            copy.set_modified(metadata.modified()?)
        };
        write_atomically(&to, Readers::Owner, write).with_context(|| format!("cannot write {}", to.display()))
    }
}
