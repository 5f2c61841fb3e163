//! Waits for a process that was asked to stop, and that is not a child of this process.

use std::time::{Duration, Instant};

use crate::model::Problem;

const LIMIT: Duration = Duration::from_secs(90);
const POLL: Duration = Duration::from_millis(20);

/// Returns once `has_exited` is true, or fails after 90 seconds. `who` names the process in the error.
pub async fn wait_for_exit(who: &str, has_exited: impl Fn() -> bool) -> Result<(), Problem> {
    let began = Instant::now();
    while !has_exited() {
        if began.elapsed() > LIMIT {
            return Err(Problem::failed(format!("{who} has not stopped in {} seconds", LIMIT.as_secs()))
                .hint("end it with `kill -9`; the next start cleans up after it"));
        }
        tokio::time::sleep(POLL).await;
    }
    Ok(())
}
