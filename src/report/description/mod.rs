//! Writes a pull request's description. autopilot owns one marked block of it, and people own the rest.

mod block;
mod template;
mod unmarked;

pub use self::block::Surroundings;
pub use self::template::around_template;
pub use self::unmarked::around_unmarked;
