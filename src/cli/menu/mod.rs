//! The menu that a bare `autopilot` opens on a terminal. The menu does no work itself: each choice leads to a
//! command line, which is shown and then run as if it had been typed.

mod entry;
mod facts;
mod input;
mod offers;
mod picker;
mod plans;
mod screens;
mod settings;
#[cfg(test)]
mod tests;

pub use input::is_usable;
pub use screens::menu;
