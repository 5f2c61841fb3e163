//! The run's worktree. A change to it is recorded before it is made, and a reset loses nothing.
//!
//! The ledger says whether the worktree is *settled*. While it is settled, only a person changes it, and the next
//! start commits those changes. While it is unsettled, an agent or a check may change it, and the next start sets
//! those changes aside.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use anyhow::{Context, Result};
use tokio::sync::{Mutex, MutexGuard};

use super::recorder::Recorder;
use crate::config::Settings;
use crate::git::{Checkout, Displaced, Repo};
use crate::model::{CommitId, Event, Run, TreeId, text};
use crate::report::terminal;
use crate::setup::LocalFiles;

pub const CHANGED_BY_READER: &str = "an agent that may only read changed the worktree";

pub struct Worktree {
    repo: Rc<Repo>,
    opened: OnceCell<Opened>,
    turn: Mutex<()>,
    /// The tree that the driver itself last put into the worktree.
    expected_tree: RefCell<Option<TreeId>>,
    /// The paths that the latest note to the user named as set aside.
    paths_last_reported: RefCell<Vec<String>>,
}

struct Opened {
    checkout: Checkout,
    local_files: LocalFiles,
}

/// What to do with the changes that a reset overwrites.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnReset {
    /// The changes are expected, as those of an attempt or a check are. A person may have saved a file meanwhile,
    /// so changes that no commit or attempt holds are still kept under a ref.
    Discard,
    /// The changes are unexpected. Keep them under a ref, and warn the user with this reason.
    Backup(&'static str),
}

impl Worktree {
    pub fn new(repo: Rc<Repo>) -> Self {
        Self {
            repo,
            opened: OnceCell::new(),
            turn: Mutex::new(()),
            expected_tree: RefCell::default(),
            paths_last_reported: RefCell::default(),
        }
    }

    /// Opens the worktree, which has to exist on disk. A second call does nothing.
    pub async fn open(&self, run: &Run, settings: &Settings) -> Result<()> {
        if self.is_open() {
            return Ok(());
        }
        let local_files = if self.repo.distrusts_checkouts() {
            LocalFiles::default()
        } else {
            LocalFiles::find(&self.repo, settings, &run.worktree, &run.base.commit).await?
        };
        let checkout =
            Checkout::open(&self.repo, &run.worktree, run.own_branch(), local_files.paths.clone())?;
        self.opened.get_or_init(|| Opened { checkout, local_files });
        Ok(())
    }

    pub fn is_open(&self) -> bool {
        self.opened.get().is_some()
    }

    pub fn checkout(&self) -> Result<&Checkout> {
        Ok(&self.opened()?.checkout)
    }

    /// The untracked files of the main checkout that every checkout of this run gets a copy of.
    pub fn local_files(&self) -> Result<&LocalFiles> {
        Ok(&self.opened()?.local_files)
    }

    fn opened(&self) -> Result<&Opened> {
        self.opened.get().context("the run has no worktree yet")
    }

    /// Waits until no other parallel task uses the worktree. Turns are granted in the order of asking.
    pub async fn take_turn(&self) -> MutexGuard<'_, ()> {
        self.turn.lock().await
    }

    /// Records that something other than a person is about to change the worktree.
    pub fn unsettle(&self, recorder: &Recorder) -> Result<()> {
        if !recorder.run().unsettled {
            recorder.record(Event::Unsettled)?;
        }
        Ok(())
    }

    /// Puts the worktree back to the run's head, and records that it is settled.
    pub async fn settle(&self, recorder: &Recorder, on_reset: OnReset) -> Result<()> {
        self.reset_to_head(recorder, on_reset).await?;
        recorder.record(Event::Settled)
    }

    pub async fn reset_to_head(&self, recorder: &Recorder, on_reset: OnReset) -> Result<()> {
        let head = recorder.run().head.clone();
        self.reset(recorder, &head, &self.repo.tree(&head).await?, on_reset).await
    }

    /// Puts the run's branch at `commit`, with the working files of `tree`.
    pub async fn reset(
        &self,
        recorder: &Recorder,
        commit: &CommitId,
        tree: &TreeId,
        on_reset: OnReset,
    ) -> Result<()> {
        let Opened { checkout, local_files } = self.opened()?;
        let run = recorder.run();
        // The private index goes on naming this tree's files, so `git gc` must not remove them.
        self.repo.hold(&run.name, tree);
        self.repo.write_pending_refs().await?;
        let keep =
            async |displaced: Displaced| self.keep_displaced(&recorder.run(), &displaced, on_reset).await;
        checkout.reset(&self.repo, commit, tree, keep).await?;
        self.expect_tree(tree);
        local_files.copy_into(&self.repo, &checkout.path).await
    }

    /// Notes that the driver itself has put `tree` into the worktree, so that a reset does not report it as a
    /// person's change.
    pub fn expect_tree(&self, tree: &TreeId) {
        self.expected_tree.replace(Some(tree.clone()));
    }

    async fn keep_displaced(&self, run: &Run, displaced: &Displaced, on_reset: OnReset) -> Result<()> {
        // Nobody works in the worktree of a temporary run, so what differs there is only a by-product.
        if run.is_temporary() {
            return Ok(());
        }
        let why = match on_reset {
            OnReset::Backup(why) => why,
            // Restoring a .gitignore has uncovered these files, so no earlier snapshot holds them.
            OnReset::Discard if displaced.was_ignored => "files were left that git had been told to ignore",
            OnReset::Discard => return self.keep_unknown_changes(run, displaced).await,
        };
        let backup = run.backup_ref("set-aside", &displaced.tree);
        self.repo.keep(&backup, &displaced.tree, &displaced.on, why).await?;
        tracing::warn!("{why}; that is undone, and `git show {backup}` has it");
        Ok(())
    }

    /// Keeps the displaced files, unless they are only what the driver itself had put there or recorded.
    async fn keep_unknown_changes(&self, run: &Run, displaced: &Displaced) -> Result<()> {
        let committed = self.repo.tree(&displaced.on).await?;
        let expected = self.expected_tree.borrow().clone();
        let of_attempts =
            run.attempts.iter().flat_map(|attempt| [&attempt.snapshot, &attempt.kept]).flatten();
        let is_known = of_attempts.chain([&committed]).chain(&expected).any(|tree| *tree == displaced.tree);
        let backup = run.backup_ref("set-aside", &displaced.tree);
        if is_known || self.repo.resolve(&backup).await?.is_some() {
            return Ok(());
        }
        self.repo
            .keep(&backup, &displaced.tree, &displaced.on, "Files that changed outside an attempt")
            .await?;

        let before = match expected {
            Some(expected) if displaced.on == run.head => expected,
            _ => committed,
        };
        let changes = self.repo.changes(&before, &displaced.tree).await?;
        let paths: Vec<String> =
            changes.into_iter().filter_map(|entry| Some(entry.new.or(entry.old)?.path)).collect();
        // A test that leaves a file behind does so in every check, and the user is told only once.
        if self.paths_last_reported.replace(paths.clone()) != paths {
            let listed = text::list(&paths, 5, ", ");
            terminal::note(&format!(
                "a check, a hook or a person changed {listed}; that is set aside in {backup}"
            ));
        }
        Ok(())
    }
}
