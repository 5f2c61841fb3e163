//! The final gate, and then the push, the pull request or the merge.

mod delivery;
mod description;
mod final_gate;
mod local_merge;
mod merge;
mod moved_base;
mod pull_request;
mod push;
mod replies;
mod round;
mod stacked;

pub use delivery::deliver;
pub use final_gate::{full_check, run_first_round};
pub use local_merge::{base_checkout, merged_locally, roll_back_abandoned};
pub use moved_base::merge_in_base;
pub use round::take_up_pushed_before_revision;
pub use stacked::follow_blocker;
