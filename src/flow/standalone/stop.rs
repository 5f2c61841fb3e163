//! Stops a run from outside its driver, or cleans up after a driver that was killed.

use anyhow::Result;

use crate::flow::deliver::roll_back_abandoned;
use crate::git::Repo;
use crate::model::Run;
use crate::store::Store;
use crate::{config, process, services};

pub enum StopResult {
    /// The driver has exited.
    Stopped,
    /// The driver will stop after its current attempt.
    Requested,
    NotRunning,
    /// There was no driver, but the run's services were still running.
    EndedServices,
    /// The driver had been killed, and had left processes running.
    EndedLeftovers,
}

/// Stops the run after its current attempt, or at once with `now`.
pub async fn stop(repo: &Repo, store: &Store, run: &Run, now: bool) -> Result<StopResult> {
    let Some(driver) = store.holder() else { return clean_up(repo, store, run).await };
    // A full disk must not keep a run from being stopped, so a failure to write this is ignored.
    let _ = store.note_stop_by_person(driver);
    // At a checkpoint there is no attempt to wait for.
    let is_at_checkpoint = run.pause.as_ref().is_some_and(|pause| pause.until.is_none());
    if now || is_at_checkpoint {
        driver.terminate();
        process::wait_for_exit(&format!("process {}", driver.pid), || !driver.is_alive()).await?;
        Ok(StopResult::Stopped)
    } else {
        process::files::replace(&store.stop_request(), "")?;
        Ok(StopResult::Requested)
    }
}

/// Ends what a run without a driver still has running, and undoes a local merge that was cut off.
async fn clean_up(repo: &Repo, store: &Store, run: &Run) -> Result<StopResult> {
    let _lease = store.lease().await?;
    process::adopt_run(&store.folder, &[]);
    let was_killed = run.stop.is_none();
    let ended_processes = if was_killed { process::end_leftovers().await } else { 0 };
    let ended_services = services::end_all(store, config::state_folder().as_deref()).await;
    roll_back_abandoned(repo).await?;
    if ended_processes > 0 {
        Ok(StopResult::EndedLeftovers)
    } else if ended_services > 0 {
        Ok(StopResult::EndedServices)
    } else {
        Ok(StopResult::NotRunning)
    }
}
