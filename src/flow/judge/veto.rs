//! Has a reviewer read one change, and reject it for any finding above minor.

use anyhow::Result;

use super::halt::Halt;
use crate::agent::answer::Findings;
use crate::agent::prompt::PromptData;
use crate::flow::agents::{self, Agents, Question};
use crate::flow::context::RunContext;
use crate::model::{Rejection, Role, Severity, text};

/// Rejects the change if the reviewer finds anything above minor. `topic` tells this change from any other of the run.
pub async fn ask_for_veto(
    ctx: &RunContext,
    agents: &Agents,
    topic: &str,
    task: Option<String>,
    context: PromptData,
) -> Result<(), Halt> {
    let question = Question { task, ..agents::question(&ctx.run(), Role::TaskReview, topic, context) };
    let Findings { findings, .. } = agents.answer(ctx, question).await?;
    let mut titles = Vec::new();
    let mut details = String::new();
    for finding in findings.iter().filter(|finding| finding.severity > Severity::Minor) {
        titles.push(&finding.title);
        details += &format!("{}\n{}\n\n", finding.title, finding.detail);
    }
    if titles.is_empty() {
        return Ok(());
    }
    let reason = format!("a reviewer vetoed it: {}", text::list(&titles, 5, "; "));
    Err(Rejection::new(reason, text::head(&details, 12_000)).into())
}
