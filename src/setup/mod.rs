//! Makes a checkout fit to work in: its local files, its own environments, and what the set-up command installs.
//!
//! A run's worktree, the slots of parallel tasks, the final gate's checkout and an audit's all go through here.

mod checkout;
mod command;
mod local_files;
pub mod python;

pub use checkout::{
    CheckoutSpec, Prepared, SetUpCommand, end_servers, has_run, mark_unfinished, prepare, server_mark, set_up,
};
pub use command::set_up_command;
pub use local_files::{LocalFiles, is_dependencies};
