//! The points at which the crash tests kill the driver. A release build has none.
//!
//! `AUTOPILOT_CRASH_AT` says where to die. A number counts the points from the beginning of the start.
//! A path names a list: the driver dies at the first point whose name is not in that file, and adds it.

/// A point that is named by its place in the code.
#[track_caller]
pub fn crash_point() {
    crash_point_of(String::new);
}

/// A point that is named by its place, and by the kind of thing that is passing through it.
#[track_caller]
pub fn crash_point_of(kind: impl FnOnce() -> String) {
    use std::sync::atomic::{AtomicU64, Ordering};
    static PASSED: AtomicU64 = AtomicU64::new(0);

    if !cfg!(debug_assertions) {
        return;
    }
    let Ok(wanted) = std::env::var("AUTOPILOT_CRASH_AT") else { return };
    let number = PASSED.fetch_add(1, Ordering::Relaxed) + 1;
    let place = std::panic::Location::caller();
    let is_due = match wanted.parse::<u64>() {
        Ok(wanted) => wanted == number,
        Err(_) => add_if_new(&wanted, format!("{}:{} {}", place.file(), place.line(), kind()).trim_end()),
    };
    if is_due {
        let _ = nix::sys::signal::raise(nix::sys::signal::Signal::SIGKILL);
    }
}

/// Says whether the name was added. The list has to exist, so that a stray value makes no file.
fn add_if_new(list: &str, name: &str) -> bool {
    let Ok(known) = std::fs::read_to_string(list) else { return false };
    !known.lines().any(|line| line == name) && std::fs::write(list, format!("{known}{name}\n")).is_ok()
}
