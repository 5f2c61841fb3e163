//! Has a reviewer read one change, and reject it for any finding above minor.

use anyhow::Result;

use super::halt::Halt;
use crate::agent::answer::Findings;
use crate::agent::prompt::PromptData;
use crate::flow::agents::{self, Agents, Question};
use crate::flow::checks;
use crate::flow::context::{CHANGED_BY_READER, OnReset, RunContext};
use crate::model::{
    CommitId, Event, Origin, ProofResult, Raised, Rejection, ReviewEvent, Role, Severity, text,
};

/// Rejects the change if the reviewer finds anything above minor. `topic` tells this change from any other of the run.
/// The worktree holds `commit`, which has the change.
pub async fn ask_for_veto(
    ctx: &RunContext,
    agents: &Agents,
    commit: &CommitId,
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
        let trial = try_check(ctx, finding, commit).await?;
        details += &format!("{}\n{}\n{trial}\n", finding.title, finding.detail);
    }
    if titles.is_empty() {
        return Ok(());
    }
    let reason = format!("a reviewer vetoed it: {}", text::list(&titles, 5, "; "));
    Err(Rejection::new(reason, text::head(&details, 12_000)).into())
}

/// Runs the finding's check, and returns what the next agent is told of it. If the check fails, the finding is kept
/// for the review, so that a later attempt cannot leave the fault in unseen.
async fn try_check(ctx: &RunContext, finding: &Raised, commit: &CommitId) -> Result<String> {
    let Some(command) = finding.check_command() else { return Ok(String::new()) };
    let tree = ctx.repo.tree(commit).await?;
    ctx.worktree.reset(&ctx.recorder, commit, &tree, OnReset::Backup(CHANGED_BY_READER)).await?;
    let proof = checks::try_check(ctx, &command, commit).await?;
    ctx.worktree.reset(&ctx.recorder, commit, &tree, OnReset::Discard).await?;
    match proof.result {
        ProofResult::Passes => Ok(format!("Its check passes already, and so proves nothing: {command}\n")),
        ProofResult::Inconclusive => Ok(format!("Its check proves nothing, since {}.\n", proof.detail)),
        ProofResult::Fails => {
            let told = format!("This check fails, and has to pass: {command}\n{}\n", proof.detail);
            let review = ReviewEvent::Proved { source: Origin::Commit, finding: finding.clone(), proof };
            ctx.record(Event::Review { review })?;
            Ok(told)
        }
    }
}
