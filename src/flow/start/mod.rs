//! Works out which run a command means, checks all that is free to check, and opens the start.

mod base;
mod identify;
mod import;
mod opening;
pub mod preflight;
mod repair;
mod request;
mod requested_changes;

pub use identify::run_name;
pub use opening::drive;
pub use request::{StartRequest, preview};
pub use requested_changes::rewind_by_hand;
