//! Gives a revision to a live run, or says that the run has to be started with it.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::approve::send_reply;
use super::post::{post, refuse_jobs};
use crate::flow::context::privacy;
use crate::git::Repo;
use crate::model::{Action, Message, Reply, Revision, RevisionEffect, Run};
use crate::process::secrets;
use crate::store::Store;

const ACTION: &str = "ask for a revision";

/// How long a driver that has no step left is given to take a revision, or to exit.
const ENDING_WAIT: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(50);

/// Checks a person's words, and masks their secrets. Fails if a call or a check is asking.
pub async fn read_revision(repo: &Repo, words: &str, action: Option<Action>) -> Result<Revision> {
    refuse_jobs(repo, ACTION)?;
    privacy::learn_secrets(repo).await?;
    Ok(Revision::new(&secrets::mask(words), action)?)
}

/// Sends `revision` to the run's live driver, and returns what it does there. Returns `None` if no driver will take
/// it. The caller then starts the run with the revision among its options.
pub async fn send_revision(
    repo: &Repo,
    store: &Store,
    run: &Run,
    revision: &Revision,
) -> Result<Option<RevisionEffect>> {
    let is_driven = store.holder().is_some();
    let effect = run.effect_of_revision(revision, is_driven)?;
    if !is_driven {
        return Ok(None);
    }
    match effect {
        RevisionEffect::Repeats => {}
        RevisionEffect::ChangesPlan => {
            let reply = Reply::Changes { text: revision.text.clone() };
            if !send_reply(repo, store, run, reply).await?.is_driven {
                return Ok(None);
            }
        }
        RevisionEffect::AddsTask => {
            post(repo, store, ACTION, &Message::Revision(revision.clone())).await?;
            if !is_driver_going_on(store).await? {
                return Ok(None);
            }
        }
    }
    Ok(Some(effect))
}

/// Whether the run has a driver with steps ahead. A driver that is ending its start takes no revision, so this waits
/// until that driver is gone.
async fn is_driver_going_on(store: &Store) -> Result<bool> {
    let began = Instant::now();
    while store.holder().is_some() && began.elapsed() < ENDING_WAIT {
        if store.read()?.is_some_and(|run| run.next().is_some() && run.stop.is_none()) {
            return Ok(true);
        }
        tokio::time::sleep(POLL).await;
    }
    Ok(false)
}
