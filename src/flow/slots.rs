//! The checkouts in which tasks work side by side. A slot is set up once, and serves one task after another.
//!
//! No work lives only here: before a slot is removed, the ledger gets what its attempt has done.

use std::cell::{Cell, OnceCell};
use std::path::PathBuf;

use anyhow::Result;

use super::checkouts::{self, set_up_problem};
use super::driver::Driver;
use crate::git::Checkout;
use crate::model::{Attempt, Event, Place, Run};
use crate::process::interrupt;
use crate::store::{self, views};

pub struct Slot {
    pub n: usize,
    checkout: OnceCell<Checkout>,
    spoiled: Cell<bool>,
}

impl Slot {
    pub fn new(n: usize) -> Self {
        Self { n, checkout: OnceCell::new(), spoiled: Cell::new(false) }
    }

    /// Says that its checkout holds what no reset removes.
    pub fn mark_unusable(&self) {
        self.spoiled.set(true);
    }

    /// The slot as the next task gets it.
    pub fn handed_on(self) -> Self {
        if self.spoiled.get() { Self::new(self.n) } else { self }
    }
}

/// The folder and the branch in which a call works: a slot's, or else the run's own.
pub fn site(run: &Run, slot: Option<usize>) -> (PathBuf, String) {
    match slot {
        None => (run.worktree.clone(), run.branch.clone()),
        Some(n) => (
            run.worktree.with_file_name(format!("{}.slot-{n}", run.name)),
            format!("{}.autopilot-{n}", run.branch),
        ),
    }
}

impl Driver {
    /// Puts the attempt's commit into the slot, with the working files of `tree` if there is one.
    pub(super) async fn prepare_slot<'a>(
        &self,
        attempt: &Attempt,
        slot: &'a Slot,
        tree: Option<&String>,
    ) -> Result<&'a Checkout> {
        let checkout = match slot.checkout.get() {
            Some(checkout) => checkout,
            None => {
                self.remove_slot(slot.n).await?;
                let (path, branch) = site(&self.run(), Some(slot.n));
                store::replace(&self.slot_note(slot.n), "")?;
                self.repo.add_worktree(&path, Some(&branch), &attempt.head).await?;
                let checkout = self.open_slot(slot.n).await?;
                slot.checkout.get_or_init(|| checkout)
            }
        };
        let clean = self.repo.tree(&attempt.head).await?;
        checkout.reset(&self.repo, &attempt.head, &clean, async |_| Ok(())).await?;
        self.copy_local_files(&checkout.path).await?;
        if let Some(failure) = self.set_up(checkout).await? {
            return Err(set_up_problem(&failure).into());
        }
        checkout.reset(&self.repo, &attempt.head, tree.unwrap_or(&clean), async |_| Ok(())).await?;
        views::copy_into(&self.run(), &checkout.path)?;
        self.record(Event::AttemptPlaced { attempt: attempt.n, slot: slot.n })?;
        Ok(checkout)
    }

    async fn open_slot(&self, n: usize) -> Result<Checkout> {
        let (path, branch) = site(&self.run(), Some(n));
        let local = self.local_files().await?.paths.clone();
        Checkout::open(&self.repo, &path, Some(&branch), local)
    }

    /// Saves what the slots hold, and removes them. No call may be running.
    pub(super) async fn clear_slots(&self) -> Result<()> {
        let open: Vec<Attempt> = self.run().open_attempts().cloned().collect();
        for attempt in open {
            match (attempt.place, &attempt.snapshot) {
                (Place::Aside, Some(tree)) => self.keep_attempt(&attempt, tree, &attempt.head).await?,
                (Place::Slot(n), _) if self.repo.has_checkout_at(&site(&self.run(), Some(n)).0) => {
                    self.shelve(&attempt, &self.open_slot(n).await?).await?;
                }
                (Place::Slot(_), _) => self.abandon(&attempt)?,
                _ => {}
            }
        }
        // After an interrupt the teardown command cannot run, so the next start sees to it.
        if interrupt::requested() && self.settings().teardown_cmd.is_some() {
            return Ok(());
        }
        let notes = std::fs::read_dir(self.store.folder.join("slots")).into_iter().flatten().flatten();
        for n in notes.filter_map(|note| note.file_name().to_str()?.parse().ok()).collect::<Vec<_>>() {
            self.remove_slot(n).await?;
        }
        Ok(())
    }

    async fn remove_slot(&self, n: usize) -> Result<()> {
        let (note, (path, branch)) = (self.slot_note(n), site(&self.run(), Some(n)));
        if !note.exists() {
            return Ok(());
        }
        self.unstash(&branch, 0).await?;
        checkouts::remove(&self.repo, &self.settings(), &path).await?;
        self.repo.delete_branch(&branch).await?;
        Ok(std::fs::remove_file(note)?)
    }

    /// A file that exists from before a slot is made until after it is gone.
    fn slot_note(&self, n: usize) -> PathBuf {
        self.store.folder.join(format!("slots/{n}"))
    }
}
