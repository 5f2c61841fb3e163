//! The only place that starts processes, and the place that ends them.

mod environment;
pub mod interrupt;
mod job;
mod lines;
mod os;
pub mod secrets;
pub mod service;
mod supervise;
mod sweep;

pub use environment::{export, find_program, var};
pub use job::{Exit, Job, Output};
pub use lines::{Lines, Log, Logged};
pub use os::{Identity, ephemeral_ports};
pub use supervise::{Pipe, Sink, detach, supervise};
pub use sweep::{adopt_run, end_leftovers, end_marked};

/// Dies as under `kill -9` on passing the point that `AUTOPILOT_CRASH_AT` counts to. The crash tests
/// walk through these points; a release build has none.
pub fn crash_point() {
    #[cfg(debug_assertions)]
    {
        use std::sync::atomic::{AtomicU64, Ordering};
        static PASSED: AtomicU64 = AtomicU64::new(0);
        let point = PASSED.fetch_add(1, Ordering::Relaxed) + 1;
        if std::env::var("AUTOPILOT_CRASH_AT").is_ok_and(|at| at.parse() == Ok(point)) {
            let _ = nix::sys::signal::raise(nix::sys::signal::Signal::SIGKILL);
        }
    }
}
