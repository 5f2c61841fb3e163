//! Asks the user for one line of input.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use anstyle::Style;
use anyhow::Result;
use nix::sys::termios::{FlushArg, tcflush};
use nix::unistd::{getpgrp, tcgetpgrp};
use tokio::sync::oneshot::error::TryRecvError;
use tokio::sync::{Mutex, oneshot};

use super::screen;
use crate::process::interrupt;

/// The read that has not returned its line yet. A question that is given up leaves its read here, for the next
/// question to go on with. A second read would lose a line to the first.
static READ: LazyLock<Mutex<Option<Read>>> = LazyLock::new(Mutex::default);
/// Whether earlier input has been dropped for the next question, so that any line since then is its answer.
static IS_INPUT_FRESH: AtomicBool = AtomicBool::new(false);

type Read = oneshot::Receiver<Option<String>>;

/// Drops all that was typed so far. Call it before any text of a question is shown, and not before asking again.
pub fn drop_typed_ahead() {
    let stdin = std::io::stdin();
    // The input of a shell's background job belongs to the shell, and a flush would suspend the job.
    let is_background_job = tcgetpgrp(&stdin).is_ok_and(|group| group != getpgrp());
    if !is_background_job {
        // This fails if stdin is no terminal, and then nothing was typed.
        let _ = tcflush(&stdin, FlushArg::TCIFLUSH);
    }
    if let Ok(mut read) = READ.try_lock() {
        drop_finished(&mut read);
    }
    IS_INPUT_FRESH.store(true, Ordering::Relaxed);
}

/// A line that was typed for a question that was given up is no answer to the next one.
fn drop_finished(read: &mut Option<Read>) {
    read.take_if(|earlier| earlier.try_recv() != Err(TryRecvError::Empty));
}

/// Asks a question, to which it adds the question mark. Returns the answer, or `None` at the end of input.
pub async fn ask(question: &str) -> Result<Option<String>> {
    read_line(&format!("{question}?")).await
}

/// Shows `prompt`, and returns the line that is typed, or `None` at the end of input. The future may be dropped.
pub async fn read_line(prompt: &str) -> Result<Option<String>> {
    let mut read = READ.lock().await;
    if !IS_INPUT_FRESH.swap(false, Ordering::Relaxed) {
        drop_finished(&mut read);
    }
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
    // Reading byte by byte leaves all later input with the terminal, where it can be dropped.
    let stdin = File::from(std::io::stdin().as_fd().try_clone_to_owned().ok()?);
    match BufReader::with_capacity(1, stdin).read_until(b'\n', &mut line) {
        Ok(0) | Err(_) => None,
        Ok(_) => Some(String::from_utf8_lossy(&line).trim().to_owned()),
    }
}
