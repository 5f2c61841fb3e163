//! The checkouts in which tasks work side by side. A slot is set up once, and serves one task after another.
//!
//! No work lives only here: before a slot is removed, the ledger gets what its attempt has done.

use std::cell::{Cell, OnceCell};
use std::path::PathBuf;

use anyhow::Result;

use super::attempts::{abandon, keep_attempt, shelve, unstash};
use super::prepare::{checkout_spec, remove, require_set_up, set_up, set_up_problem};
use crate::flow::context::RunContext;
use crate::git::Checkout;
use crate::model::{Attempt, Event, Place, Run};
use crate::process::{files, interrupt};
use crate::setup;
use crate::store::views;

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
pub fn place_of(run: &Run, slot: Option<usize>) -> (PathBuf, String) {
    match slot {
        None => (run.worktree.clone(), run.branch.clone()),
        Some(n) => (
            run.worktree.with_file_name(format!("{}.slot-{n}", run.name)),
            format!("{}.autopilot-{n}", run.branch),
        ),
    }
}

/// Puts the attempt's commit into the slot, with the working files of `tree` if there is one.
pub async fn prepare_slot<'a>(
    ctx: &RunContext,
    attempt: &Attempt,
    slot: &'a Slot,
    tree: Option<&String>,
) -> Result<&'a Checkout> {
    let clean = ctx.repo.tree(&attempt.head).await?;
    let checkout = match slot.checkout.get() {
        Some(checkout) => {
            checkout.reset(&ctx.repo, &attempt.head, &clean, async |_| Ok(())).await?;
            if let Some(failure) = set_up(ctx, checkout).await? {
                return Err(set_up_problem(&failure).into());
            }
            checkout
        }
        None => {
            remove_slot(ctx, slot.n).await?;
            let (path, branch) = place_of(&ctx.run(), Some(slot.n));
            files::replace(&slot_note(ctx, slot.n), "")?;
            let spec = checkout_spec(ctx)?;
            let prepared = setup::prepare(&ctx.repo, &path, Some(&branch), &attempt.head, &spec).await?;
            let checkout = require_set_up(prepared)?;
            slot.checkout.get_or_init(|| checkout)
        }
    };
    checkout.reset(&ctx.repo, &attempt.head, tree.unwrap_or(&clean), async |_| Ok(())).await?;
    views::copy_into(&ctx.run(), &checkout.path)?;
    ctx.record(Event::AttemptPlaced { attempt: attempt.n, slot: slot.n })?;
    Ok(checkout)
}

async fn open_slot(ctx: &RunContext, n: usize) -> Result<Checkout> {
    let (path, branch) = place_of(&ctx.run(), Some(n));
    let local = ctx.worktree.local_files()?.paths.clone();
    Checkout::open(&ctx.repo, &path, Some(&branch), local)
}

/// Saves what the slots hold, and removes them. No call may be running.
pub async fn clear_slots(ctx: &RunContext) -> Result<()> {
    let open: Vec<Attempt> = ctx.run().open_attempts().cloned().collect();
    for attempt in open {
        match (attempt.place, &attempt.snapshot) {
            (Place::Unplaced, Some(tree)) => keep_attempt(ctx, &attempt, tree, &attempt.head).await?,
            (Place::Slot(n), _) if ctx.repo.has_checkout_at(&place_of(&ctx.run(), Some(n)).0) => {
                shelve(ctx, &attempt, &open_slot(ctx, n).await?).await?;
            }
            (Place::Slot(_), _) => abandon(ctx, &attempt)?,
            _ => {}
        }
    }
    // After an interrupt the teardown command cannot run, so the next start sees to it.
    if interrupt::requested() && ctx.settings().teardown_cmd.is_some() {
        return Ok(());
    }
    let notes = std::fs::read_dir(ctx.recorder.store().folder.join("slots")).into_iter().flatten().flatten();
    for n in notes.filter_map(|note| note.file_name().to_str()?.parse().ok()).collect::<Vec<_>>() {
        remove_slot(ctx, n).await?;
    }
    Ok(())
}

async fn remove_slot(ctx: &RunContext, n: usize) -> Result<()> {
    let (note, (path, branch)) = (slot_note(ctx, n), place_of(&ctx.run(), Some(n)));
    if !note.exists() {
        return Ok(());
    }
    unstash(ctx, &branch, 0).await?;
    remove(&ctx.repo, &ctx.settings(), &path).await?;
    ctx.repo.delete_branch(&branch).await?;
    Ok(std::fs::remove_file(note)?)
}

/// A file that exists from before a slot is made until after it is gone.
fn slot_note(ctx: &RunContext, n: usize) -> PathBuf {
    ctx.recorder.store().folder.join(format!("slots/{n}"))
}
