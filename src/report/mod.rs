//! Turns a run and its events into what people and scripts read. Nothing here bears on a decision.

pub mod blocked;
pub mod checkpoint;
mod checks;
pub mod clock;
pub mod factory;
pub mod goal;
pub mod inert;
mod live;
pub mod metrics;
pub mod preview;
pub mod progress;
pub mod receipt;
pub mod reply;
pub mod stats;
pub mod status;
pub mod table;
pub mod terminal;
pub mod ticket;
pub mod verbs;
mod wrap;
