//! The points at which the crash tests kill the driver. A release build has none.
//!
//! `AUTOPILOT_CRASH_AT` says where the driver is killed. A number counts the points since the process began.
//! A path names a file with a list: the driver is killed at the first point whose name is not in the list,
//! after adding that name.

/// Marks a crash point, which is named by its place in the code.
#[track_caller]
pub fn crash_point() {
    crash_point_of(String::new);
}

/// Marks a crash point, which is named by its place in the code and by `kind`, such as the kind of event that
/// is being recorded.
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

/// Adds the name to the list if it is new, and returns whether it was added. The list has to exist already,
/// so that a mistaken value of the variable creates no file.
fn add_if_new(list: &str, name: &str) -> bool {
    let Ok(known) = std::fs::read_to_string(list) else { return false };
    if known.lines().any(|line| line == name) {
        return false;
    }
    std::fs::write(list, format!("{known}{name}\n")).is_ok()
}
