//! Where work comes from: tickets and plan files.

mod folder;
mod input;
mod issue;
pub mod linear;
pub mod markdown;
mod order;
mod prd;
mod tick;
mod wish;

pub use folder::read_folder;
pub use input::{Input, PlanFile, read_plan};
pub use tick::{differs_only_in_ticks, tick};

const TITLE_WIDTH: usize = 200;
