//! Asks the user for one line of input.

use std::io::{BufRead, Write};

use anstyle::Style;
use anyhow::Result;

use super::screen;
use crate::process::interrupt;

/// Asks a question, to which it adds the question mark. Returns the answer, or `None` at the end of input.
pub async fn ask(question: &str) -> Result<Option<String>> {
    read_line(&format!("{question}?")).await
}

/// Shows `prompt`, and returns the line that is typed, or `None` at the end of input.
pub async fn read_line(prompt: &str) -> Result<Option<String>> {
    screen::end_live_view();
    let bold = Style::new().bold();
    let _ = write!(anstream::stderr(), "{bold}{prompt}{bold:#} ");
    let (sender, receiver) = tokio::sync::oneshot::channel();
    // A read from stdin cannot be cancelled, so it gets its own thread, which an interrupt does not wait for.
    std::thread::spawn(move || sender.send(read_stdin_line()));
    Ok(interrupt::unless(receiver).await?.unwrap_or_default())
}

fn read_stdin_line() -> Option<String> {
    let mut line = Vec::new();
    match std::io::stdin().lock().read_until(b'\n', &mut line) {
        Ok(0) | Err(_) => None,
        Ok(_) => Some(String::from_utf8_lossy(&line).trim().to_owned()),
    }
}
