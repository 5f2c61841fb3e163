//! Answers the checkpoint at which a run waits, whether the run is live or stopped.

use anyhow::{Context, Result};

use super::post::{Posted, post, refuse_jobs};
use crate::flow::checkouts;
use crate::flow::context::privacy;
use crate::git::Repo;
use crate::model::{CheckpointAnswer, Kind, Message, Problem, Reply, Run};
use crate::store::Store;

const ACTION: &str = "answer a checkpoint";

pub struct Answered {
    /// The run with the answer in it.
    pub run: Run,
    pub answer: CheckpointAnswer,
    /// A live driver holds the run, and goes on by itself.
    pub is_driven: bool,
}

/// Approves the plan or the work that `run` shows. If the run has moved on since it was read, nothing is approved.
pub async fn approve(repo: &Repo, store: &Store, run: &Run, word: Option<&str>) -> Result<Answered> {
    refuse_jobs(repo, ACTION)?;
    send_reply(repo, store, run, run.approval(word)?).await
}

/// Sends `reply` to the open checkpoint of `run`. Fails if it comes too late to count.
pub(super) async fn send_reply(repo: &Repo, store: &Store, run: &Run, reply: Reply) -> Result<Answered> {
    let checkpoint = run.open_checkpoint().context("the run is at no checkpoint")?.clone();
    // The checksum is of the masked plan, so the secrets must be known first.
    privacy::learn_secrets(repo).await?;
    let replaces = run.checkpoint_answer().is_some() && store.holder().is_none();
    let answer = CheckpointAnswer { checkpoint, plan_sum: checkouts::plan_sum(run)?, reply, replaces };
    let Posted { id, run, is_driven } =
        post(repo, store, ACTION, &Message::Checkpoint(answer.clone())).await?;
    let has_counted = run.checkpoints.answers.iter().any(|(own, given)| *own == id || *given == answer);
    if !has_counted {
        let problem = Problem::new(Kind::Refused, "the checkpoint was answered first in another way");
        return Err(problem.hint(format!("see `autopilot status --name {}`", run.name)).into());
    }
    let is_driven = is_driven && run.stop.is_none();
    Ok(Answered { run, answer, is_driven })
}
