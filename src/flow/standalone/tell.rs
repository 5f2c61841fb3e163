//! Gives a run a person's guidance, and finds out what will become of it.

use anyhow::{Context, Result};

use super::post::{Posted, post, refuse_jobs};
use crate::git::Repo;
use crate::model::{GivenGuidance, Guidance, GuidanceEffect, Message, Run};
use crate::store::Store;

const ACTION: &str = "give a run guidance";

pub struct TellRequest<'a> {
    pub text: &'a str,
    /// The id of the task that the text is about.
    pub task: Option<&'a str>,
    /// End the running calls that the text concerns.
    pub now: bool,
}

pub struct Told {
    /// The run with the guidance in it.
    pub run: Run,
    pub given: GivenGuidance,
    pub effect: GuidanceEffect,
}

pub async fn tell(repo: &Repo, store: &Store, run: &Run, request: &TellRequest<'_>) -> Result<Told> {
    refuse_jobs(repo, ACTION)?;
    let guidance = Guidance::new(run, request.text, request.task, request.now)?;
    let Posted { id, run, is_driven } = match run.repeated_guidance(&guidance) {
        Some(given) => Posted { id: given.id.clone(), run: run.clone(), is_driven: store.holder().is_some() },
        None => post(repo, store, ACTION, &Message::Guidance(guidance)).await?,
    };
    // If another process has just repeated these words, its message stands for this one.
    let given = run.guidance.iter().find(|given| given.id == id).or(run.guidance.last()).cloned();
    let given = given.context("the guidance is not in the ledger")?;
    Ok(Told { effect: run.effect_of(&given, is_driven), run, given })
}
