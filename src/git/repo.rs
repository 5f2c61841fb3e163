//! Finds and opens the repository.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use tokio::sync::OnceCell;

use super::command::Git;
use super::config::Config;
use super::diff_cache::DiffCache;
use crate::model::{CommitId, Problem};

pub struct Repo {
    /// The git folder that all checkouts share.
    pub common: PathBuf,
    /// The top of the main checkout.
    pub main: PathBuf,
    /// The top of the checkout in which the user ran the command.
    pub here: PathBuf,
    pub(super) git: Git,
    /// `None` if the repository has a format that libgit2 cannot open.
    pub(super) libgit2: Option<git2::Repository>,
    pub(super) diff_cache: DiffCache,
    pub(super) config: OnceCell<Config>,
    /// The refs that [`Repo::write_pending_refs`] has yet to write, each with its object's id.
    pub(super) pending_refs: RefCell<BTreeMap<String, String>>,
    /// Whether the checkouts hold someone else's code, as in an audit.
    pub(super) has_untrusted_checkouts: Cell<bool>,
    /// The only commit whose settings and prompts may be used, as while a person's branch is judged.
    pub(super) trusted_base: RefCell<Option<CommitId>>,
}

/// Where a search from some folder found the repository.
struct Location {
    common: PathBuf,
    /// The top of the checkout that the folder is in. A bare repository has none.
    top: Option<PathBuf>,
}

impl Repo {
    /// Opens the repository that `folder` is in.
    pub async fn find(folder: &Path) -> Result<Self> {
        let location = locate(folder).await?;
        let common = location.common.canonicalize()?;
        let libgit2 = git2::Repository::open(&common).ok();
        let here = location.top.and_then(|top| top.canonicalize().ok());
        let main = main_checkout(&common, libgit2.as_ref(), here.as_deref());
        Ok(Self {
            git: Git::at(&main),
            here: here.unwrap_or_else(|| main.clone()),
            common,
            main,
            libgit2,
            diff_cache: DiffCache::default(),
            config: OnceCell::new(),
            pending_refs: RefCell::default(),
            has_untrusted_checkouts: Cell::new(false),
            trusted_base: RefCell::default(),
        })
    }

    /// Makes `folder` a repository.
    pub async fn init(folder: &Path) -> Result<Self> {
        Git::at(folder).run(&["init", "--quiet"]).await?;
        Self::find(folder).await
    }

    /// Whether git has the names and addresses that a commit needs.
    pub async fn has_identity(&self) -> Result<bool> {
        let (author, committer) = tokio::join!(
            self.git.try_text(&["var", "GIT_AUTHOR_IDENT"]),
            self.git.try_text(&["var", "GIT_COMMITTER_IDENT"])
        );
        Ok(author?.and(committer?).is_some())
    }

    /// Returns the folder for autopilot's records. It is inside the git folder, where `git clean` removes nothing.
    pub fn store(&self) -> PathBuf {
        self.common.join("autopilot")
    }
}

/// Returns the top of the main checkout.
fn main_checkout(common: &Path, libgit2: Option<&git2::Repository>, here: Option<&Path>) -> PathBuf {
    if let Some(workdir) = libgit2.and_then(git2::Repository::workdir)
        && let Ok(top) = workdir.canonicalize()
        && top.join(".git").exists()
    {
        return top;
    }
    if common.ends_with(".git")
        && let Some(top) = common.parent()
    {
        return top.into();
    }
    // A bare repository has no main checkout. The user's current checkout is used, unless it is a run's worktree.
    match here {
        Some(here) if !here.join(".autopilot").exists() => here.into(),
        _ => common.into(),
    }
}

async fn locate(folder: &Path) -> Result<Location> {
    if let Ok(repo) = git2::Repository::discover(folder) {
        return Ok(Location { common: repo.commondir().into(), top: repo.workdir().map(Path::to_owned) });
    }
    let git = Git::at(folder);
    let output = git.job(&["rev-parse", "--git-common-dir"]).output().await?;
    if !output.ok() {
        let message = output.error_text();
        let problem = if message.contains("not a git repository") {
            Problem::usage(format!("{} is not in a git repository", folder.display()))
                .hint("run autopilot inside the project, or start one with `git init` and a first commit")
        } else {
            Problem::failed(format!("git cannot read this repository: {message}"))
        };
        return Err(problem.into());
    }
    let top = git.try_text(&["rev-parse", "--show-toplevel"]).await?;
    Ok(Location { common: folder.join(output.text()), top: top.map(PathBuf::from) })
}
