//! The ratchet for linters, type checkers and format checks. Everything here is pure.
//!
//! | File | Job |
//! |---|---|
//! | `command.rs` | Adds a tool's machine format to a plain call of it |
//! | `output.rs` | Reads a command's output, with `json.rs` and `lines.rs` for the formats |
//! | `paths.rs` | Finds the file that a diagnostic is about |
//! | `matching.rs` | Tells the old diagnostics of one file from the new ones |
//! | `ratchet.rs` | Compares two runs of a command |
//! | `refusal.rs` | Words a refusal |

mod command;
mod diagnostic;
mod json;
mod lines;
mod matching;
mod output;
mod paths;
mod ratchet;
mod refusal;
#[cfg(test)]
mod tests;

pub use command::LintCommand;
pub use diagnostic::{Diagnostic, LintRun};
pub use output::read;
pub use paths::locate;
pub use ratchet::{Comparison, Leeway, compare};
pub use refusal::rejection;
