//! One file for each step. A step may be entered again at any point, and goes on from the ledger.

mod checkpoint;
mod evidence;
mod goal;
mod implement;
mod plan;
mod review;
mod ticket;
mod verify;
mod visual;
mod worktree;

pub use checkpoint::{is_interactive, plan_checkpoint, review_checkpoint};
pub use goal::{implement_goal, plan_goal};
pub use implement::implement;
pub use plan::{plan, research};
pub use review::review;
pub use ticket::{fetch, place};
pub use verify::verify;
pub use visual::verify_visually;
pub use worktree::make_worktree;
