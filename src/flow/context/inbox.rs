//! The driver's end of the inbox: it records a person's messages as they arrive, and waits for one.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::run_context::{RunContext, may_go_on};
use crate::model::Run;
use crate::process::interrupt;

const POLL: Duration = Duration::from_millis(100);

/// Records every message that is in the inbox now.
pub fn take_messages(ctx: &RunContext) -> Result<()> {
    ctx.recorder.store().inbox().take(&ctx.run(), |event| ctx.record(event))
}

/// Awaits `work`, and records the messages that arrive meanwhile.
pub async fn while_listening<T>(ctx: &RunContext, work: impl Future<Output = T>) -> T {
    tokio::select! {
        biased;
        value = work => value,
        never = listen(ctx) => match never {},
    }
}

async fn listen(ctx: &RunContext) -> Infallible {
    loop {
        // A message that cannot be recorded stays in the inbox. The next call takes it, or reports the error.
        if let Err(error) = take_messages(ctx) {
            tracing::debug!("a message was not recorded: {error:#}");
        }
        tokio::time::sleep(POLL).await;
    }
}

/// Waits until `find` finds what a message has left in the run, and returns that. Returns `None` once the time
/// `until` has come. Fails if the user interrupts or stops the run. Dropping the future loses nothing.
pub async fn wait_for<T>(
    ctx: &RunContext,
    until: Option<Timestamp>,
    find: impl Fn(&Run) -> Option<T>,
) -> Result<Option<T>> {
    loop {
        take_messages(ctx)?;
        if let Some(found) = find(&ctx.run()) {
            return Ok(Some(found));
        }
        if until.is_some_and(|until| until <= Timestamp::now()) {
            return Ok(None);
        }
        may_go_on(ctx)?;
        interrupt::unless(tokio::time::sleep(POLL)).await?;
    }
}
