//! Writes a command's answer to stdout.

use std::io::{ErrorKind, IsTerminal, Write};
use std::sync::OnceLock;

use anyhow::Result;
use console::Term;

use super::screen;
use crate::model::{Problem, text};
use crate::process::{self, Job, secrets};
use crate::report::wrap::wrap_for;

/// The first error in writing the answer. It is reported when the command ends.
static WRITE_ERROR: OnceLock<String> = OnceLock::new();

#[derive(Clone, Copy)]
pub struct Size {
    pub rows: usize,
    pub columns: usize,
}

/// Prints text as it is, apart from secrets and escape sequences.
pub fn answer(text: &str) {
    if !screen::is_muted() {
        write(&text::plain(&secrets::mask(text)));
    }
}

/// Prints text that only people read, wrapped to the terminal's width.
pub fn answer_wrapped(text: &str) {
    // Secrets are masked first, because a secret with a line break in it is not recognised.
    answer(&wrap_for(&Term::stdout(), &secrets::mask(text)));
}

/// Prints a value as JSON. JSON escapes control characters, so nothing needs to be removed.
pub fn answer_json(value: &impl serde::Serialize) -> Result<()> {
    write(&(serde_json::to_string_pretty(value)? + "\n"));
    Ok(())
}

/// Prints text that the caller has made safe for a terminal, through the shell command `pager` if there is one.
pub async fn page(text: &str, pager: Option<&str>) -> Result<()> {
    if screen::is_muted() {
        return Ok(());
    }
    if let Some(pager) = pager {
        screen::end_live_view();
        let mut job = Job::new("sh").args(["-c", pager]);
        // As under git, less and lv show colours, and less does not wait after a text that fits the screen.
        for (name, value) in [("LESS", "FRX"), ("LV", "-c")] {
            if std::env::var_os(name).is_none() {
                job = job.env(name, value);
            }
        }
        // With these two codes the shell says that it could not start the pager.
        if !matches!(process::run_on_terminal(&job, text.as_bytes()).await?, Some(126 | 127)) {
            return Ok(());
        }
    }
    write(text);
    Ok(())
}

fn write(text: &str) {
    let mut stdout = std::io::stdout();
    let written = stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush());
    // A broken pipe is no error, because a reader such as `head` closes the pipe once it has enough.
    if let Err(error) = written
        && error.kind() != ErrorKind::BrokenPipe
    {
        WRITE_ERROR.get_or_init(|| error.to_string());
    }
}

/// Fails if a part of the answer could not be written.
pub fn check_answer() -> Result<(), Problem> {
    match WRITE_ERROR.get() {
        None => Ok(()),
        Some(error) => Err(Problem::failed(format!("cannot write the answer: {error}"))
            .hint("free some space where the output goes, and run the same command again")),
    }
}

/// Returns the size of the terminal on stdout, or `None` if stdout is not a terminal.
pub fn answer_size() -> Option<Size> {
    let (rows, columns) = Term::stdout().size_checked()?;
    Some(Size { rows: rows.into(), columns: columns.into() })
}

/// Separates the next answer from the previous answer. It clears a terminal, and gives a pipe an empty line.
pub fn new_screen() {
    let mut stdout = std::io::stdout();
    let _ = stdout.write_all(if stdout.is_terminal() { b"\x1b[H\x1b[2J" } else { b"\n" });
}
