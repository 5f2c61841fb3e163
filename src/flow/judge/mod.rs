//! The gate that decides whether an attempt's change is accepted.

mod change_rules;
mod goal;
mod halt;
mod stages;
mod tests_ratchet;
mod veto;

pub use stages::{beyond_the_snapshot, judge, without_gate};
pub use tests_ratchet::{last_accepted_for, ratchet_full_suite};
