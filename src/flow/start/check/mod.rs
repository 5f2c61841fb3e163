//! `check`: the gate, with a person's branch as the source of the change.
//!
//! Without `--fix`, the branch is judged in a temporary run that no other command lists. With it, the branch is the
//! input of an ordinary run.

mod base;
mod branch;
mod temporary;

pub use branch::{Branch, CheckMode, Found, find_branch};
pub use temporary::check_branch;
