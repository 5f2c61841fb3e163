//! Ctrl-C, SIGTERM and SIGHUP, counted together. The first asks for an orderly stop; the second kills.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;

use crate::model::Problem;

static SIGNAL_COUNT: AtomicU32 = AtomicU32::new(0);
static RAISED: AtomicBool = AtomicBool::new(false);
static ARRIVED: Notify = Notify::const_new();

tokio::task_local! {
    static CANCELLED: Rc<Cell<bool>>;
}

/// An interrupt that reaches one future alone. That future's jobs are ended in order, which dropping it would not do.
#[derive(Default)]
pub struct Cancel(Rc<Cell<bool>>);

impl Cancel {
    /// Awaits `work`, for which [`Cancel::cancel`] counts as a request to stop.
    pub async fn scope<T>(&self, work: impl Future<Output = T>) -> T {
        CANCELLED.scope(self.0.clone(), work).await
    }

    pub fn cancel(&self) {
        self.0.set(true);
        ARRIVED.notify_waiters();
    }
}

/// Starts counting those signals, which then no longer end the driver by themselves. Call it once.
pub fn listen() -> Result<()> {
    for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
        let mut signals = signal(kind)?;
        tokio::spawn(async move {
            while signals.recv().await.is_some() {
                SIGNAL_COUNT.fetch_add(1, Ordering::Relaxed);
                ARRIVED.notify_waiters();
            }
        });
    }
    Ok(())
}

/// Ends all running jobs as a signal would. The interrupt lasts until [`withdraw`] is called.
pub fn raise() {
    RAISED.store(true, Ordering::Relaxed);
    ARRIVED.notify_waiters();
}

/// Takes back the interrupt of [`raise`]. A real signal that came in the meantime still counts.
pub fn withdraw() {
    RAISED.store(false, Ordering::Relaxed);
}

/// Whether a signal, [`raise`] or a [`Cancel`] has asked for a stop.
pub fn requested() -> bool {
    SIGNAL_COUNT.load(Ordering::Relaxed) > 0
        || RAISED.load(Ordering::Relaxed)
        || CANCELLED.try_with(|cancelled| cancelled.get()).unwrap_or(false)
}

/// Whether a real signal has come. [`raise`] does not count.
pub(super) fn signalled() -> bool {
    SIGNAL_COUNT.load(Ordering::Relaxed) > 0
}

pub(super) fn signalled_twice() -> bool {
    SIGNAL_COUNT.load(Ordering::Relaxed) > 1
}

/// Returns the "interrupted" error if a stop has been requested.
pub fn check() -> Result<()> {
    if requested() { Err(Problem::interrupted().into()) } else { Ok(()) }
}

/// Waits until a stop is requested.
pub(super) async fn arrival() {
    // A notification may be meant for another future, so the request is looked at again after each.
    loop {
        let arrived = ARRIVED.notified();
        if requested() {
            return;
        }
        arrived.await;
    }
}

/// Returns the future's result, or the "interrupted" error if a stop is requested first.
pub async fn unless<T>(future: impl Future<Output = T>) -> Result<T> {
    tokio::select! {
        biased;
        () = arrival() => Err(Problem::interrupted().into()),
        value = future => Ok(value),
    }
}
