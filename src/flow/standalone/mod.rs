//! Commands that work on a run without driving it.

mod audit;
mod clean;
pub mod follow;
mod waive;

pub use audit::{find_receipt, rerun};
pub use clean::{CleanOptions, Cleaned, clean, is_cancelled};
pub use waive::{only_a_person, waive};
