//! Decides whether an attempt's change is accepted. `stages.rs` has the order of the stages.
//!
//! The rules themselves are pure functions in `crate::gate`. This module gathers what they need, and runs the checks.

mod answer;
mod branch;
mod change_rules;
mod criteria;
mod format;
mod goal;
mod halt;
mod linters;
mod stages;
mod test_ratchet;
mod veto;
mod whole_change;

pub use answer::without_gate;
pub use branch::judge_branch;
pub use stages::{judge, uncommittable_work};
pub use test_ratchet::{last_accepted_for, ratchet_full_suite};
