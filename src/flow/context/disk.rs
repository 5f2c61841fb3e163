//! A full disk is the environment's fault, and not the change's.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::run_context::RunContext;
use crate::model::{Event, Problem};
use crate::process::interrupt;
use crate::report::terminal;

/// With less than this left, most programs fail to write.
const LEAST_FREE: u64 = 1 << 20;

/// Fails if a disk that calls and checks write to is full. Asked before a failure is blamed on anyone.
pub fn check_disks(ctx: &RunContext) -> Result<(), Problem> {
    let folders = [ctx.run().worktree.clone(), ctx.recorder.store().folder.clone(), std::env::temp_dir()];
    match folders.iter().find(|folder| is_full(folder)) {
        None => Ok(()),
        Some(folder) => Err(Problem::failed(format!("the disk that holds {} is full", folder.display()))
            .hint("free some space, and run the same command again; no attempt was spent")),
    }
}

/// Records an event that was paid for. If the disk is full, it is held until there is room again.
pub async fn record_when_there_is_room(ctx: &RunContext, event: Event) -> Result<()> {
    let began = Instant::now();
    let mut has_said = false;
    loop {
        let before = ctx.run().seq;
        let result = ctx.record(event.clone());
        let has_time = began.elapsed() < ctx.settings().max_wait;
        if result.is_ok() || ctx.run().seq > before || !has_time {
            return result;
        }
        if !is_full(&ctx.recorder.store().folder) {
            // Room may have been made just after the failure.
            return ctx.record(event);
        }
        if !std::mem::replace(&mut has_said, true) {
            let folder = ctx.recorder.store().folder.display();
            tracing::warn!(
                "the disk that holds {folder} is full; waiting for room to record the agent's answer"
            );
        }
        terminal::doing("waiting", "for room on the disk");
        interrupt::unless(tokio::time::sleep(Duration::from_millis(500))).await?;
    }
}

fn is_full(folder: &Path) -> bool {
    let Ok(disk) = rustix::fs::statvfs(folder) else { return false };
    // Some file systems report no size or no count of files at all.
    let has_no_room = disk.f_blocks > 0 && disk.f_bavail.saturating_mul(disk.f_frsize) < LEAST_FREE;
    has_no_room || (disk.f_files > 0 && disk.f_favail == 0)
}
