//! The loop over the steps of a start, with what comes before it and after it.

mod confirm;
mod finish;
mod managed;
mod recover;
mod stops;
mod walk;

pub use finish::Finish;
pub use recover::close_crashed_start;
pub use walk::Driver;
