//! Asks the user for one line of input.

use std::io::{BufRead, Write};
use std::sync::LazyLock;

use anstyle::Style;
use anyhow::Result;
use tokio::sync::oneshot::error::TryRecvError;
use tokio::sync::{Mutex, oneshot};

use super::screen;
use crate::process::interrupt;

/// The read that has not returned its line yet. A question that is given up leaves its read here, for the next
/// question to go on with. A second read would lose a line to the first.
static READ: LazyLock<Mutex<Option<oneshot::Receiver<Option<String>>>>> = LazyLock::new(Mutex::default);

/// Asks a question, to which it adds the question mark. Returns the answer, or `None` at the end of input.
pub async fn ask(question: &str) -> Result<Option<String>> {
    read_line(&format!("{question}?")).await
}

/// Shows `prompt`, and returns the line that is typed, or `None` at the end of input. The future may be dropped.
pub async fn read_line(prompt: &str) -> Result<Option<String>> {
    let mut read = READ.lock().await;
    // A line that was typed for a question that was given up is no answer to this one.
    read.take_if(|earlier| earlier.try_recv() != Err(TryRecvError::Empty));
    screen::end_live_view();
    let bold = Style::new().bold();
    let _ = write!(anstream::stderr(), "{bold}{prompt}{bold:#} ");
    let receiver = read.get_or_insert_with(|| {
        let (sender, receiver) = oneshot::channel();
        // A read from stdin cannot be cancelled, so it gets its own thread, which an interrupt does not wait for.
        std::thread::spawn(move || sender.send(read_stdin_line()));
        receiver
    });
    let line = interrupt::unless(receiver).await?.unwrap_or_default();
    *read = None;
    Ok(line)
}

fn read_stdin_line() -> Option<String> {
    let mut line = Vec::new();
    match std::io::stdin().lock().read_until(b'\n', &mut line) {
        Ok(0) | Err(_) => None,
        Ok(_) => Some(String::from_utf8_lossy(&line).trim().to_owned()),
    }
}
