//! Where work comes from: tickets and plan files.

mod input;
pub mod linear;
pub mod markdown;

pub use input::{Input, PlanFile, read_plan};
