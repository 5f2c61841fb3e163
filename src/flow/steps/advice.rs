//! Asks the agents whose answers only advise, so that their failure stops no run.

use anyhow::Result;
use serde::de::DeserializeOwned;

use crate::flow::agents::{Agents, Question};
use crate::flow::context::RunContext;
use crate::model::{Kind, Problem, text};

pub enum Advice<T> {
    Given(T),
    /// The call failed, or there was no budget for it. The text says why.
    Missing(String),
}

/// Returns the agent's answer, or why there is none. An interrupt or a stop by the user is still an error.
pub async fn ask_for_advice<T: DeserializeOwned>(
    ctx: &RunContext,
    agents: &Agents,
    question: Question,
) -> Result<Advice<T>> {
    match agents.consult(ctx, question).await {
        Ok(answer) => Ok(Advice::Given(answer)),
        Err(error) if matches!(Problem::of(&error).kind, Kind::Failed | Kind::Budget) => {
            Ok(Advice::Missing(text::line(&error.to_string(), 400)))
        }
        Err(error) => Err(error),
    }
}
