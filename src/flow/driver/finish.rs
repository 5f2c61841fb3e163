//! Closes a start, however it ended, and tells those who want to know.

use anyhow::Result;
use jiff::Timestamp;

use crate::flow::context::RunContext;
use crate::flow::{checkouts, notify};
use crate::model::{Event, Outcome, Problem, Run, Stop};
use crate::process::secrets;
use crate::report::terminal;
use crate::{services, store};

pub struct Finish {
    pub run: Run,
    pub exit_code: u8,
    pub failure: Option<Problem>,
    /// That of the last step taken, or why none was.
    pub report: Result<serde_json::Value>,
    /// Whoever follows the log reads on until the lease is gone, and is to see the summary.
    _lease: store::Lease,
}

pub async fn finish(
    owned: RunContext,
    result: Result<Stop>,
    last_report: Option<serde_json::Value>,
) -> Finish {
    let ctx = &owned;
    let failure = result.as_ref().err().map(Problem::of);
    let none_taken = || failure.clone().unwrap_or(Problem::failed("no step was taken")).into();
    let report = last_report.ok_or_else(none_taken);
    let (stop, mut exit_code) = match result {
        Ok(stop) => (stop, 0),
        Err(error) => {
            let Problem { kind, message, hint, .. } = Problem::of(&error);
            (
                Stop { outcome: kind.into(), reason: Some(secrets::mask(&message).into()), hint },
                kind.exit_code(),
            )
        }
    };
    // Whoever takes a run step by step wants its services for the next one.
    if ctx.options.only.is_none() || ctx.run().next().is_none() || stop.outcome == Outcome::Interrupted {
        services::end_all(ctx.recorder.store(), ctx.options.state.as_deref()).await;
    }
    notify::warn_if_failed("the worktree could not be tidied", checkouts::tidy(ctx).await);
    checkouts::mention_edited_file(&ctx.run());
    let recorded = ctx.record(Event::Ended { ending: stop.clone() });
    if recorded.is_err() && exit_code == 0 && stop.outcome == Outcome::Waiting {
        exit_code = 1;
    }
    notify::warn_if_failed("the end of this start could not be recorded", recorded);
    let mut run = Run::clone(&ctx.run());
    run.stop = Some(stop.clone());
    if run.checked_out && run.worktree.is_dir() {
        notify::warn_if_failed("no handover was written", notify::write_handover(ctx, &run).await);
    }
    notify::write_metrics(ctx, &stop, Timestamp::now()).await;
    notify::warn_if_failed("AUTOPILOT_QUEUE_DIR got no file", notify::enqueue(ctx, &stop));
    // Whoever asked for one step has its report.
    if ctx.options.only.is_none() || stop.outcome != Outcome::Waiting {
        notify::notify(ctx, &stop).await;
    }
    ctx.ticket_sync.update(&ctx.recorder, &ctx.settings()).await;
    let _ = std::fs::remove_file(ctx.recorder.store().stop_request());
    terminal::end_live_view();
    Finish { run, exit_code, failure, report, _lease: owned.recorder.into_lease() }
}
