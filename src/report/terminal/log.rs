//! Keeps a copy of the progress lines in a file, which `autopilot logs` prints.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::process::Log;

fn current() -> MutexGuard<'static, Option<Log>> {
    static LOG: Mutex<Option<Log>> = Mutex::new(None);
    LOG.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Copies all later progress into a file.
pub fn log_to(path: PathBuf) {
    // The file is opened before the lock is taken, because a failure to open it is itself logged.
    let log = Log::append(&path);
    *current() = Some(log);
}

/// Appends each line of `text` with the time, if there is a log.
pub(super) fn write(text: &str) {
    if let Some(log) = current().as_mut() {
        let time = jiff::ZonedDateTime::now().strftime("%m-%d %H:%M:%S").to_string();
        for line in text.lines().filter(|line| !line.is_empty()) {
            log.line(&format!("{time} {line}"));
        }
        log.flush();
    }
}
