//! The repository, its checkouts and their snapshots.
//!
//! git2 finds the repository, reads refs, and makes the worktrees of ordinary repositories. Whatever
//! involves hooks, filters, signing or the network goes through the `git` command.

mod base;
mod checkout;
mod command;
mod commit;
mod config;
mod diff;
mod excluded_paths;
mod generated;
mod guard;
mod held;
mod hooks;
mod instructions;
mod local;
mod objects;
mod patch;
mod provenance;
mod receipt;
mod recent;
mod remote;
mod repo;
mod stash;
mod trace;
mod trees;
mod uncommitted;
mod worktree;

pub use checkout::{Checkout, Displaced};
pub use commit::Commit;
pub use diff::{DiffStat, Side};
pub use guard::{Activity, Busy};
pub use receipt::receipt_ref;
pub use remote::{Push, Remote};
pub use repo::{Repo, collide, is_branch_name};
pub use uncommitted::{FileState, Uncommitted};
