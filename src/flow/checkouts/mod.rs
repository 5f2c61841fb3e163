//! The run's worktree, its slots and its fresh checkouts: preparing, tidying and committing in them.

mod attempts;
mod by_hand;
mod message;
mod plan_file;
mod prepare;
mod slots;
mod worktree;

pub use attempts::{abandon, keep_attempt, tree_before, unstash};
pub use by_hand::{follow_merged_base, take_up_changes};
pub use message::{merge_message, message_for};
pub use plan_file::{
    edited_plan, is_progress, mention_edited_file, notes_pathspec, plan_files, progress_file, reconcile_plan,
    spare_plan, tick, tick_own_copy,
};
pub use prepare::{
    export_hints, gate_path, in_fresh_checkout, prepare_worktree, remember_worktree, remove,
    remove_gate_checkout, require_set_up, set_up,
};
pub use slots::{Slot, clear_slots, place_of, prepare_slot};
pub use worktree::{base_tip, is_empty, rebuild_worktree, tidy};
