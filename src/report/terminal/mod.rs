//! All output to the terminal, apart from the menu's lists.
//!
//! A command's answer goes to stdout. Everything else goes to stderr: above a live line on a terminal, and
//! as plain lines in a pipe. A closed stream never stops a run.

mod answer;
mod diagnostics;
mod live;
mod log;
mod prompt;
mod screen;

pub use answer::{Size, answer, answer_json, answer_size, answer_wrapped, check_answer, new_screen, page};
pub use diagnostics::start_tracing;
pub use log::log_to;
pub use prompt::{ask, drop_typed_ahead, read_line};
pub use screen::{
    SummaryTo, Tone, activity, add_slot_line, doing, doing_in, doing_with_output, end_live_view, hold_back,
    mute, note, on_own_line, problem, remove_slot_line, say, set_position, show, summary,
};
