//! Reads the branch that the user has checked out, with its uncommitted edits. No file, index or ref changes.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result};

use super::checkout::{TRUSTED_INDEX, operation_in};
use super::command::{Git, require_success, split_nul_text};
use super::{Checkout, Repo};
use crate::model::{CommitId, TreeId};
use crate::process::secrets::Published;

/// The most commit messages that are read.
const MOST_MESSAGES: &str = "--max-count=2000";

/// The files of the user's checkout.
pub struct WorkingFiles {
    pub tree: TreeId,
    /// The submodules whose edits a tree cannot hold.
    pub edited_submodules: Vec<String>,
    /// The untracked folders that are repositories of their own, which the tree leaves out.
    pub nested_repositories: Vec<String>,
}

/// Who makes the commit of the uncommitted edits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Committer {
    /// The commit may be delivered, so it has the user's name, and is signed if their commits are.
    User,
    /// The commit is thrown away, so git needs to know nobody's name.
    Nobody,
}

impl Repo {
    /// Returns the branch of the checkout in which the user ran the command, unless its head is detached.
    pub async fn branch_here(&self) -> Result<Option<String>> {
        let name = Git::at(&self.here).try_text(&["symbolic-ref", "--quiet", "HEAD"]).await?;
        Ok(name.and_then(|name| name.strip_prefix("refs/heads/").map(String::from)))
    }

    /// Returns the git command, such as `rebase`, whose operation is unfinished in the user's checkout.
    pub async fn operation_here(&self) -> Result<Option<&'static str>> {
        let git_dir = Git::at(&self.here).text(&["rev-parse", "--absolute-git-dir"]).await?;
        Ok(operation_in(Path::new(&git_dir)))
    }

    pub fn is_shallow(&self) -> bool {
        self.common.join("shallow").exists()
    }

    /// Returns the names of the refs that match any of the patterns.
    pub async fn refs_matching(&self, patterns: &[&str]) -> Result<Vec<String>> {
        let listing = self.git.text(&[&["for-each-ref", "--format=%(refname)"], patterns].concat()).await?;
        Ok(listing.lines().map(String::from).collect())
    }

    /// Deletes the refs that match any of the patterns.
    pub async fn delete_refs(&self, patterns: &[&str]) -> Result<()> {
        let mut commands = String::new();
        for name in self.refs_matching(patterns).await? {
            commands += &format!("delete {name}\n");
        }
        if !commands.is_empty() {
            let _lock = self.lock().await?;
            self.git.with_stdin(&["update-ref", "--stdin"], commands.into()).await?;
        }
        Ok(())
    }

    /// Returns the messages of the commits that `tip` has and `base` lacks, oldest first and without merges.
    pub async fn messages_since(&self, base: &CommitId, tip: &CommitId) -> Result<Vec<String>> {
        let range = format!("{base}..{tip}");
        let options = ["log", "-z", "--reverse", "--no-merges", "--no-show-signature", "--format=%B"];
        let listing = self.git.bytes(&[&options[..], &[MOST_MESSAGES, &range, "--"]].concat()).await?;
        Ok(split_nul_text(&listing).map(|message| message.trim().to_owned()).collect())
    }

    /// Takes a snapshot of the user's checkout through a copy of its index. The untracked files among `local_paths`
    /// stay out, and so do those for which `is_private` is true.
    pub async fn working_files(
        &self,
        local_paths: Vec<String>,
        is_private: fn(&str) -> bool,
    ) -> Result<WorkingFiles> {
        let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
        let checkout = Checkout::of_user(self, folder.path());
        let index = self.here.join(checkout.git.text(&["rev-parse", "--git-path", "index"]).await?);
        if index.exists() {
            copy_with_time(&index, &folder.path().join(TRUSTED_INDEX)).context("cannot copy git's index")?;
        } else {
            checkout.with_trusted_index().run(&["read-tree", "HEAD"]).await?;
        }
        let private = checkout.untracked().await?.into_iter().filter(|path| is_private(path));
        checkout.exclude_paths(private.chain(local_paths))?;
        let tree = checkout.snapshot_from_trusted_index().await?;
        let nested_repositories = checkout.nested_repositories();
        Ok(WorkingFiles {
            tree,
            nested_repositories,
            edited_submodules: checkout.stranded_submodules().await?,
        })
    }

    /// Commits `tree` on top of `parent`. No hook runs, and no ref points to the commit.
    pub async fn commit_edits(
        &self,
        tree: &TreeId,
        parent: &CommitId,
        message: &Published,
        committer: Committer,
    ) -> Result<CommitId> {
        let mut job = self.git.job(&["commit-tree", tree.as_str(), "-p", parent.as_str()]);
        if committer == Committer::Nobody {
            for name in ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"] {
                job = job.env(name, "autopilot");
            }
        } else if self.git.try_text(&["config", "--type=bool", "commit.gpgsign"]).await?.as_deref()
            == Some("true")
        {
            job = job.args(["--gpg-sign"]);
        }
        let output = job.stdin(format!("{}\n", message.as_str().trim_end())).output().await?;
        Ok(CommitId::from_git(require_success("commit-tree", output)?.text()))
    }

    /// Returns the tracked paths at which the main checkout's head, index or files may differ from `base`.
    pub(super) async fn tracked_changes_since(&self, base: &CommitId) -> Result<BTreeSet<String>> {
        let mut paths = BTreeSet::new();
        // A bare repository has no files.
        if self.main == self.common {
            return Ok(paths);
        }
        let options = ["-z", "--name-only", "--no-renames", "--ignore-submodules=dirty", base.as_str()];
        let of_files = self.git.bytes(&[&["diff-index"], &options[..], &["--"]].concat()).await?;
        paths.extend(split_nul_text(&of_files));
        if let Some(head) = self.git.head("HEAD").await? {
            let args = [&["diff-tree", "-r"], &options[..], &[head.as_str(), "--"]].concat();
            paths.extend(split_nul_text(&self.git.bytes(&args).await?));
        }
        Ok(paths)
    }
}

/// Copies an index. git reads again each file that is as new as the index, so the copy has to keep that time.
fn copy_with_time(from: &Path, to: &Path) -> std::io::Result<()> {
    let modified = from.metadata()?.modified()?;
    fs::copy(from, to)?;
    File::open(to)?.set_modified(modified)
}
