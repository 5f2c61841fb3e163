//! Many runs, by their blocker graph. The rules are in `model::factory`; this is what looks and acts.

mod cancelled;
mod control;
mod feed;
mod project;
mod recovery;
mod reviews;
mod supervisor;
mod tickets;
mod workers;

pub use cancelled::cancelled_runs;
pub use control::{preview, retry, set_paused, status, stop};
pub use project::Project;
pub use supervisor::{Ending, Options, Supervisor};
pub use workers::Terms;
