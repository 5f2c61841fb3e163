//! Has a reviewer read one change, and reject it for any finding above minor.

use anyhow::Result;

use super::halt::Halt;
use crate::agent::answer::Findings;
use crate::agent::prompt::Context;
use crate::flow::agents;
use crate::flow::agents::{Agents, Question};
use crate::flow::context::RunContext;
use crate::model::{Rejection, Role, Severity, text};

/// `topic` tells this change from any other of the run.
pub async fn veto(
    ctx: &RunContext,
    agents: &Agents,
    topic: &str,
    task: Option<String>,
    context: Context,
) -> Result<(), Halt> {
    let question = Question { task, ..agents::question(&ctx.run(), Role::TaskReview, topic, context) };
    let Findings { mut findings, .. } = agents.answer(ctx, question).await?;
    findings.retain(|finding| finding.severity > Severity::Minor);
    if findings.is_empty() {
        return Ok(());
    }
    let titles: Vec<&String> = findings.iter().map(|finding| &finding.title).collect();
    let details: String =
        findings.iter().map(|finding| format!("{}\n{}\n\n", finding.title, finding.detail)).collect();
    Err(Rejection::new(
        format!("a reviewer vetoed it: {}", text::list(&titles, 5, "; ")),
        text::head(&details, 12_000),
    )
    .into())
}
