//! Notices a full disk, so that no change is blamed for it and no paid answer is lost to it.

use std::env;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::time::sleep;

use super::run_context::RunContext;
use crate::model::{Event, Problem};
use crate::process::interrupt;
use crate::report::terminal;

/// With fewer bytes than this left, most programs fail to write.
const MIN_FREE_BYTES: u64 = 1 << 20;

/// Fails if a disk that calls and checks write to is full. Call it before blaming a failure on a change.
pub fn check_disks(ctx: &RunContext) -> Result<(), Problem> {
    for folder in [ctx.run().worktree.clone(), ctx.recorder.store().folder.clone(), env::temp_dir()] {
        if is_full(&folder) {
            let problem = Problem::failed(format!("the disk that holds {} is full", folder.display()));
            return Err(problem.hint("free some space, and run the same command again; no attempt was spent"));
        }
    }
    Ok(())
}

/// Records an event that was paid for. While the disk is full, tries again for up to `AUTOPILOT_MAX_WAIT`.
pub async fn record_when_there_is_room(ctx: &RunContext, event: Event) -> Result<()> {
    let folder = &ctx.recorder.store().folder;
    let began = Instant::now();
    let mut has_warned = false;
    loop {
        let seq_before = ctx.run().seq;
        let result = ctx.record(event.clone());
        // If only the views could not be written, the ledger has the event and must not get it twice.
        let is_in_ledger = ctx.run().seq > seq_before;
        if result.is_ok() || is_in_ledger || began.elapsed() >= ctx.settings().max_wait {
            return result;
        }
        if !is_full(folder) {
            // Room may have been made just after the failure, so try one last time.
            return ctx.record(event);
        }
        if !has_warned {
            has_warned = true;
            tracing::warn!(
                "the disk that holds {} is full; waiting for room to record the agent's answer",
                folder.display()
            );
        }
        terminal::doing("waiting", "for room on the disk");
        interrupt::unless(sleep(Duration::from_millis(500))).await?;
    }
}

fn is_full(folder: &Path) -> bool {
    let Ok(disk) = rustix::fs::statvfs(folder) else { return false };
    // Some file systems report a total of zero blocks or inodes, which means that they do not count them.
    let lacks_bytes = disk.f_blocks > 0 && disk.f_bavail.saturating_mul(disk.f_frsize) < MIN_FREE_BYTES;
    let lacks_inodes = disk.f_files > 0 && disk.f_favail == 0;
    lacks_bytes || lacks_inodes
}
