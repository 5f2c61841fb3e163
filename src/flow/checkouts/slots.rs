//! The checkouts in which tasks work side by side. A slot is set up once, and serves one task after another.
//!
//! No work lives only in a slot: before a slot is removed, its attempt's files are saved and recorded.

use std::cell::{Cell, OnceCell};
use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use super::attempts::{abandon, keep_attempt, save_unfinished, unstash};
use super::prepare::{checkout_spec, must_postpone_teardown, remove, require_set_up, set_up, set_up_problem};
use crate::config::Settings;
use crate::flow::context::RunContext;
use crate::git::{Checkout, Repo};
use crate::model::{Attempt, CommitId, Event, Place, Run, TreeId};
use crate::process::files;
use crate::setup;
use crate::store::{Store, views};

pub struct Slot {
    pub n: usize,
    checkout: OnceCell<Checkout>,
    is_unusable: Cell<bool>,
}

impl Slot {
    pub fn new(n: usize) -> Self {
        Self { n, checkout: OnceCell::new(), is_unusable: Cell::new(false) }
    }

    /// Notes that the checkout holds changes that a reset cannot remove, such as those inside a submodule.
    pub fn mark_unusable(&self) {
        self.is_unusable.set(true);
    }

    /// Returns the slot for the next task to use. An unusable checkout is forgotten, so that it is made anew.
    pub fn for_next_task(self) -> Self {
        if self.is_unusable.get() { Self::new(self.n) } else { self }
    }
}

/// Makes the slot ready for the attempt, and records that the attempt works there.
///
/// The slot gets the attempt's commit. Its working files are those of `tree`, if the attempt continues earlier work.
pub async fn prepare_slot<'a>(
    ctx: &RunContext,
    attempt: &Attempt,
    slot: &'a Slot,
    tree: Option<&TreeId>,
) -> Result<&'a Checkout> {
    let head_tree = ctx.repo.tree(&attempt.head).await?;
    let checkout = match slot.checkout.get() {
        Some(checkout) => {
            reset_slot(ctx, checkout, &attempt.head, &head_tree).await?;
            if let Some(failure) = set_up(ctx, checkout).await? {
                return Err(set_up_problem(&failure).into());
            }
            checkout
        }
        None => {
            let checkout = create_slot(ctx, slot.n, &attempt.head).await?;
            slot.checkout.get_or_init(|| checkout)
        }
    };
    reset_slot(ctx, checkout, &attempt.head, tree.unwrap_or(&head_tree)).await?;
    views::copy_into(&ctx.run(), &checkout.path)?;
    ctx.record(Event::AttemptPlaced { attempt: attempt.n, slot: slot.n })?;
    Ok(checkout)
}

/// Saves the work that the slots hold, and removes them. No agent may be running.
pub async fn clear_slots(ctx: &RunContext) -> Result<()> {
    let open: Vec<Attempt> = ctx.run().open_attempts().cloned().collect();
    for attempt in open {
        match (attempt.place, &attempt.snapshot) {
            (Place::Unplaced, Some(tree)) => keep_attempt(ctx, &attempt, tree, &attempt.head).await?,
            (Place::Slot(n), _) => save_from_slot(ctx, &attempt, n).await?,
            _ => {}
        }
    }
    if must_postpone_teardown(&ctx.settings()) {
        return Ok(());
    }
    for n in marked_slots(ctx.recorder.store()) {
        remove_slot(ctx, n).await?;
    }
    Ok(())
}

/// Returns the folder and the branch in which a call works: those of the slot, or else the run's own.
pub fn place_of(run: &Run, slot: Option<usize>) -> (PathBuf, String) {
    match slot {
        None => (run.worktree.clone(), run.branch.clone()),
        Some(n) => (
            run.worktree.with_file_name(format!("{}.slot-{n}", run.name)),
            format!("{}.autopilot-{n}", run.branch),
        ),
    }
}

/// Makes a new checkout of `commit` for slot `n`, in place of any earlier checkout.
async fn create_slot(ctx: &RunContext, n: usize, commit: &CommitId) -> Result<Checkout> {
    remove_slot(ctx, n).await?;
    let (path, branch) = place_of(&ctx.run(), Some(n));
    files::replace(&slot_marker(ctx.recorder.store(), n), "")?;
    let spec = checkout_spec(ctx)?;
    let prepared = setup::prepare(&ctx.repo, &path, Some(&branch), commit, &spec).await?;
    Ok(require_set_up(prepared)?)
}

/// Resets a slot and keeps no backup: its last attempt is recorded already, and no person works there.
async fn reset_slot(ctx: &RunContext, checkout: &Checkout, commit: &CommitId, tree: &TreeId) -> Result<()> {
    checkout.reset(&ctx.repo, commit, tree, async |_| Ok(())).await
}

/// Saves the attempt's files from slot `n`, or abandons the attempt if the slot's checkout is gone.
async fn save_from_slot(ctx: &RunContext, attempt: &Attempt, n: usize) -> Result<()> {
    let (path, branch) = place_of(&ctx.run(), Some(n));
    if !ctx.repo.has_checkout_at(&path) {
        return abandon(ctx, attempt);
    }
    let local_paths = ctx.worktree.local_files()?.paths.clone();
    let checkout = Checkout::open(&ctx.repo, &path, Some(&branch), local_paths)?;
    save_unfinished(ctx, attempt, &checkout).await
}

async fn remove_slot(ctx: &RunContext, n: usize) -> Result<()> {
    let store = ctx.recorder.store();
    if !slot_marker(store, n).exists() {
        return Ok(());
    }
    let (_, branch) = place_of(&ctx.run(), Some(n));
    unstash(ctx, &branch, 0).await?;
    remove_marked_slot(&ctx.repo, &ctx.settings(), store, &ctx.run(), n).await
}

/// Removes the checkout, the branch and the marker of slot `n`. Its work has to be saved already.
pub async fn remove_marked_slot(
    repo: &Repo,
    settings: &Settings,
    store: &Store,
    run: &Run,
    n: usize,
) -> Result<()> {
    let (path, branch) = place_of(run, Some(n));
    remove(repo, settings, &path).await?;
    repo.delete_branch(&branch).await?;
    Ok(fs::remove_file(slot_marker(store, n))?)
}

/// Returns the numbers of the slots that have a marker, including those that a crashed start left.
pub fn marked_slots(store: &Store) -> Vec<usize> {
    let Ok(markers) = fs::read_dir(marker_folder(store)) else { return Vec::new() };
    markers.flatten().filter_map(|marker| marker.file_name().to_str()?.parse().ok()).collect()
}

/// Returns the path of a file that exists from before slot `n` is made until after the slot is gone.
fn slot_marker(store: &Store, n: usize) -> PathBuf {
    marker_folder(store).join(n.to_string())
}

fn marker_folder(store: &Store) -> PathBuf {
    store.folder.join("slots")
}
