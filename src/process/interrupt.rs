//! Ctrl-C, SIGTERM and SIGHUP, counted together. The first asks for an orderly stop; the second kills.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;

use crate::model::Problem;

static COUNT: AtomicU32 = AtomicU32::new(0);
static RAISED: AtomicBool = AtomicBool::new(false);
static ARRIVED: Notify = Notify::const_new();

/// From here on, those signals no longer end the driver by themselves. Call it once.
pub fn listen() -> Result<()> {
    for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
        let mut signals = signal(kind)?;
        tokio::spawn(async move {
            while signals.recv().await.is_some() {
                COUNT.fetch_add(1, Ordering::Relaxed);
                ARRIVED.notify_waiters();
            }
        });
    }
    Ok(())
}

/// Ends all that is running as a signal would, until [`withdraw`].
pub fn raise() {
    RAISED.store(true, Ordering::Relaxed);
    ARRIVED.notify_waiters();
}

/// A signal that came meanwhile still counts.
pub fn withdraw() {
    RAISED.store(false, Ordering::Relaxed);
}

pub fn requested() -> bool {
    COUNT.load(Ordering::Relaxed) > 0 || RAISED.load(Ordering::Relaxed)
}

/// Whether a signal has come, as against [`raise`].
pub(super) fn signalled() -> bool {
    COUNT.load(Ordering::Relaxed) > 0
}

pub(super) fn insisted() -> bool {
    COUNT.load(Ordering::Relaxed) > 1
}

pub fn check() -> Result<()> {
    if requested() { Err(Problem::interrupted().into()) } else { Ok(()) }
}

pub(super) async fn arrival() {
    let arrived = ARRIVED.notified();
    if !requested() {
        arrived.await;
    }
}

/// The future's result, unless an interrupt comes first.
pub async fn unless<T>(future: impl Future<Output = T>) -> Result<T> {
    tokio::select! {
        biased;
        () = arrival() => Err(Problem::interrupted().into()),
        value = future => Ok(value),
    }
}
