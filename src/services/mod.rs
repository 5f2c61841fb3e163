//! A run's services and ports.
//!
//! Agents ask for them while the run's driver holds the lease. So nothing here takes the lease, writes the ledger or
//! evaluates a settings file.

mod clues;
mod context;
mod footprint;
mod port;
mod preconditions;
mod probe;
mod project;
mod running;
mod start;
mod wanted;

pub use context::context;
pub use port::reserve_port;
pub use probe::answers;
pub use project::{export_compose_name, project, project_of};
pub use running::{end_all, live, stop, stop_all};
pub use start::{drain, keep, start};
pub use wanted::Wanted;

pub use crate::store::services::Service;
