//! Finds the repository, and reads its refs and history.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::command::Git;
use super::config::Config;
use super::recent::Recent;
use crate::model::Problem;
use crate::process::{files, interrupt};

pub struct Repo {
    /// The git folder that all checkouts share.
    pub common: PathBuf,
    /// The top of the main checkout.
    pub main: PathBuf,
    /// The top of the checkout that the user stands in.
    pub here: PathBuf,
    pub(super) git: Git,
    /// `None` for the formats that libgit2 cannot open.
    pub(super) library: Option<git2::Repository>,
    pub(super) recent: Recent,
    pub(super) config: tokio::sync::OnceCell<Config>,
    /// Refs that are still to be written, each with its object.
    pub(super) to_hold: RefCell<BTreeMap<String, String>>,
    /// Its checkouts hold someone else's code.
    pub(super) audits: Cell<bool>,
}

impl Repo {
    pub async fn find(folder: &Path) -> Result<Self> {
        let (common, here) = match git2::Repository::discover(folder) {
            Ok(repo) => (repo.commondir().to_owned(), repo.workdir().map(Path::to_owned)),
            Err(_) => find_with_git(folder).await?,
        };
        let common = common.canonicalize()?;
        let library = git2::Repository::open(&common).ok();
        let here = here.and_then(|here| here.canonicalize().ok());
        let beside = common.parent().filter(|_| common.ends_with(".git"));
        let own = library.as_ref().and_then(|repo| repo.workdir()?.canonicalize().ok());
        // A bare repository has no main checkout; the user's own stands in, never a run's.
        let main = (own.filter(|own| own.join(".git").exists()).or(beside.map(Path::to_owned)))
            .or(here.clone().filter(|here| !here.join(".autopilot").exists()))
            .unwrap_or(common.clone());
        let (git, here) = (Git::at(&main), here.unwrap_or(main.clone()));
        Ok(Self {
            git,
            here,
            common,
            main,
            library,
            recent: Recent::default(),
            config: Default::default(),
            to_hold: RefCell::default(),
            audits: Cell::new(false),
        })
    }

    /// Makes `folder` a repository.
    pub async fn init(folder: &Path) -> Result<Self> {
        Git::at(folder).text(&["init", "--quiet"]).await?;
        Self::find(folder).await
    }

    /// Where the driver keeps its records, out of reach of `git clean`.
    pub fn store(&self) -> PathBuf {
        self.common.join("autopilot")
    }

    /// The commit that a revision names.
    pub async fn commit(&self, revision: &str) -> Result<Option<String>> {
        self.resolve(&format!("{revision}^{{commit}}")).await
    }

    /// Like [`Repo::commit`], with `HEAD` as the checkout that the user stands in has it.
    pub async fn commit_here(&self, revision: &str) -> Result<Option<String>> {
        Git::at(&self.here)
            .ask(&["rev-parse", "--quiet", "--verify", "--end-of-options", &format!("{revision}^{{commit}}")])
            .await
    }

    pub async fn branch_tip(&self, branch: &str) -> Result<Option<String>> {
        self.commit(&format!("refs/heads/{branch}")).await
    }

    pub async fn tree(&self, commit: &str) -> Result<String> {
        let gone = || Problem::failed(format!("commit {commit} is no longer in the repository"));
        Ok(self.resolve(&format!("{commit}^{{tree}}")).await?.ok_or_else(gone)?)
    }

    pub async fn resolve(&self, revision: &str) -> Result<Option<String>> {
        match self.library.as_ref().map(|repo| repo.revparse_single(revision)) {
            Some(Ok(object)) => Ok(Some(object.id().to_string())),
            Some(Err(error))
                if error.code() == git2::ErrorCode::NotFound && revision.starts_with("refs/") =>
            {
                Ok(None)
            }
            _ => self.git.ask(&["rev-parse", "--quiet", "--verify", "--end-of-options", revision]).await,
        }
    }

    /// A file of a commit or tree.
    pub async fn file(&self, revision: &str, path: &str) -> Result<Option<Vec<u8>>> {
        let name = format!("{revision}:{path}");
        if let Some(repo) = &self.library {
            let tree = repo.revparse_single(revision).and_then(|object| object.peel_to_tree());
            match tree.map(|tree| tree.get_path(Path::new(path)).map(|entry| repo.find_blob(entry.id()))) {
                Ok(Ok(Ok(blob))) => return Ok(Some(blob.content().into())),
                Ok(Err(_)) => return Ok(None),
                // A partial clone has yet to fetch it.
                _ => {}
            }
        }
        let output = self.git.job(&["cat-file", "blob", &name]).output().await?;
        Ok(output.ok().then_some(output.stdout))
    }

    pub async fn is_ancestor(&self, ancestor: &str, commit: &str) -> Result<bool> {
        Ok(ancestor == commit
            || self.git.ask(&["merge-base", "--is-ancestor", ancestor, commit]).await?.is_some())
    }

    pub async fn is_on_a_remote(&self, commit: &str) -> Result<bool> {
        Ok(!self
            .git
            .text(&["for-each-ref", "--count=1", "--contains", commit, "refs/remotes"])
            .await?
            .is_empty())
    }

    pub async fn merge_base(&self, one: &str, other: &str) -> Result<Option<String>> {
        self.git.ask(&["merge-base", one, other]).await
    }

    /// The commits that `branch` has made since `base`, each after its first parent.
    pub async fn first_parents(&self, base: &str, branch: &str) -> Result<Vec<(String, String)>> {
        let range = format!("{base}..refs/heads/{branch}");
        let listing = self.git.ask(&["rev-list", "--first-parent", "--parents", &range, "--"]).await?;
        let pair = |line: &str| {
            let mut ids = line.split(' ').map(String::from);
            let commit = ids.next()?;
            Some((ids.next()?, commit))
        };
        Ok(listing.unwrap_or_default().lines().filter_map(pair).collect())
    }

    pub async fn has_commits(&self) -> Result<bool> {
        if self.commit("HEAD").await?.is_some() {
            return Ok(true);
        }
        Ok(!self.git.text(&["rev-list", "--max-count=1", "--all"]).await?.is_empty())
    }

    pub async fn has_identity(&self) -> Result<bool> {
        let (author, committer) = tokio::join!(
            self.git.ask(&["var", "GIT_AUTHOR_IDENT"]),
            self.git.ask(&["var", "GIT_COMMITTER_IDENT"])
        );
        Ok(author?.and(committer?).is_some())
    }

    /// The local branch that would collide with `branch`: itself, one above it, or one below it.
    pub async fn branch_in_the_way(&self, branch: &str) -> Result<Option<String>> {
        let top = format!("refs/heads/{}", branch.split('/').next().unwrap_or(branch));
        let names = self.git.text(&["for-each-ref", "--format=%(refname:lstrip=2)", &top]).await?;
        Ok(names.lines().find(|name| collide(name, branch)).map(String::from))
    }

    /// Without a remote to ask: `main`, `master`, or the branch that the main checkout is on.
    pub async fn local_default_branch(&self) -> Result<Option<String>> {
        for name in ["main", "master"] {
            if self.branch_tip(name).await?.is_some() {
                return Ok(Some(name.into()));
            }
        }
        self.git.ask(&["symbolic-ref", "--quiet", "--short", "HEAD"]).await
    }

    /// Those of `paths` that git ignores in the main checkout.
    pub async fn ignored(&self, paths: &[&str]) -> Result<Vec<String>> {
        let listing = self.git.ask(&[&["check-ignore", "--"], paths].concat()).await?;
        Ok(listing.unwrap_or_default().lines().map(String::from).collect())
    }

    /// Saves `tree` under a ref as a commit on `parent`, where no reset can reach it.
    pub async fn keep(&self, name: &str, tree: &str, parent: &str, why: &str) -> Result<()> {
        self.set_ref(name, &self.commit_tree(tree, parent, why).await?).await
    }

    pub async fn set_ref(&self, name: &str, commit: &str) -> Result<()> {
        // Only the holder of a run's lease writes its refs, so a lock here is a dead process's.
        let _ = std::fs::remove_file(self.common.join(format!("{name}.lock")));
        self.git.text(&["update-ref", name, commit]).await?;
        crate::process::crash_point();
        Ok(())
    }

    pub async fn delete_branch(&self, branch: &str) -> Result<()> {
        let (_lock, name) = (self.lock().await?, format!("refs/heads/{branch}"));
        let _ = std::fs::remove_file(self.common.join(format!("{name}.lock")));
        self.git.text(&["update-ref", "-d", &name]).await.map(drop)
    }

    /// Concurrent changes to worktrees, branches and the stash trip over each other's ref and config locks.
    pub(super) async fn lock(&self) -> Result<File> {
        self.lock_named("repository.lock", "adding or removing a worktree").await
    }

    /// A lock for all runs of the repository. It is held until the file is dropped. `activity` is what its
    /// holder is doing.
    pub async fn lock_named(&self, name: &str, activity: &str) -> Result<File> {
        let mut has_warned = false;
        let on_busy = |waited| {
            if !has_warned && waited > Duration::from_secs(3) {
                tracing::warn!("waiting for another run of this repository, which is {activity}");
                has_warned = true;
            }
            interrupt::check()
        };
        files::lock(&self.lock_path(name)?, on_busy).await
    }

    pub fn try_lock_named(&self, name: &str) -> Result<Option<File>> {
        files::try_lock(&self.lock_path(name)?)
    }

    /// Returns the path of a lock file, and creates its folder.
    fn lock_path(&self, name: &str) -> Result<PathBuf> {
        let path = self.store().join(name);
        std::fs::create_dir_all(self.store()).map_err(|error| files::cannot_write(&path, &error))?;
        Ok(path)
    }
}

pub fn is_branch_name(name: &str) -> bool {
    git2::Branch::name_is_valid(name).unwrap_or(false) && !name.starts_with("refs/")
}

/// Branches are paths, so `a` and `a/b` cannot both exist.
pub fn collide(one: &str, other: &str) -> bool {
    Path::new(one).starts_with(other) || Path::new(other).starts_with(one)
}

async fn find_with_git(folder: &Path) -> Result<(PathBuf, Option<PathBuf>)> {
    let git = Git::at(folder);
    let common = git.job(&["rev-parse", "--git-common-dir"]).output().await?;
    if !common.ok() {
        let said = common.complaint();
        let problem = if said.contains("not a git repository") {
            Problem::usage(format!("{} is not in a git repository", folder.display()))
                .hint("run autopilot inside the project, or start one with `git init` and a first commit")
        } else {
            Problem::failed(format!("git cannot read this repository: {said}"))
        };
        return Err(problem.into());
    }
    let top = git.ask(&["rev-parse", "--show-toplevel"]).await?;
    Ok((folder.join(common.text()), top.map(PathBuf::from)))
}
