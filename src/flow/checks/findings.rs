//! Tries the findings that carry proof, and records what each trial showed.

use std::collections::BTreeSet;

use anyhow::Result;

use super::mutants::retry_mutants;
use super::run::{Checked, check, recall};
use crate::flow::checkouts;
use crate::flow::context::{OnReset, RunContext};
use crate::gate::check::CheckOutput;
use crate::gate::finding_check;
use crate::model::{CommitId, Event, Finding, Proof, ProofResult, Purpose, ReviewEvent, Run};

/// The most findings of one run that may be proven by a check. Each is run again on every later head.
const MAX_PROVEN: usize = 20;

/// Tries each finding that has not been tried on the head.
pub async fn try_findings(ctx: &RunContext) -> Result<()> {
    let run = ctx.run();
    for finding in run.review.awaiting_proof(&run.head) {
        try_finding(ctx, finding).await?;
    }
    Ok(())
}

/// Like [`try_findings`], for a head that came after the review. The final gate runs the fixed findings' checks.
pub async fn try_unfixed_findings(ctx: &RunContext) -> Result<()> {
    let run = ctx.run();
    if run.open_attempt().is_some() {
        return Ok(());
    }
    for finding in run.review.awaiting_proof(&run.head).filter(|finding| finding.required_check().is_none()) {
        try_finding(ctx, finding).await?;
    }
    Ok(())
}

async fn try_finding(ctx: &RunContext, finding: &Finding) -> Result<()> {
    let head = ctx.run().head.clone();
    let proof = match &finding.check {
        Some(command) => {
            checkouts::prepare_worktree(ctx).await?;
            let proof = try_check(ctx, command, &head).await?;
            ctx.worktree.settle(&ctx.recorder, OnReset::Discard).await?;
            proof
        }
        None => retry_mutants(ctx).await?,
    };
    ctx.record(Event::Review { review: ReviewEvent::Tried { id: finding.id.clone(), proof } })
}

/// Screens a reviewer's check, and runs it in the run's worktree, which holds `commit`.
///
/// A failure counts only when it is seen twice, since a flaky check would prove a fault and then its fix.
pub async fn try_check(ctx: &RunContext, command: &str, commit: &CommitId) -> Result<Proof> {
    if let Some(why) = why_not_run(&ctx.run(), command) {
        return Ok(inconclusive(commit, &why));
    }
    let first = run_once(ctx, command, commit).await?;
    if first.result != ProofResult::Fails {
        return Ok(first);
    }
    ctx.worktree.reset(&ctx.recorder, commit, &ctx.repo.tree(commit).await?, OnReset::Discard).await?;
    let second = run_once(ctx, command, commit).await?;
    if second.result == ProofResult::Passes {
        return Ok(inconclusive(commit, "it failed, and then passed on the same commit"));
    }
    Ok(second)
}

fn why_not_run(run: &Run, command: &str) -> Option<String> {
    if run.is_outsiders_command(command) {
        return Some("it comes from an outsider's issue, and no person has approved the plan".into());
    }
    let proven: Vec<&Finding> = run.review.feedback.items.iter().filter(|item| item.is_proven).collect();
    let is_new = proven.iter().all(|item| item.check.as_deref() != Some(command));
    if is_new && proven.len() >= MAX_PROVEN {
        return Some(format!("{MAX_PROVEN} other findings have a check already"));
    }
    finding_check::why_not_run(command)
}

async fn run_once(ctx: &RunContext, command: &str, commit: &CommitId) -> Result<Proof> {
    let tree = ctx.repo.tree(commit).await?;
    let checkout = ctx.worktree.checkout()?;
    let Checked { test_run, output, failures, .. } =
        check(ctx, checkout, command, &tree, Purpose::Finding).await?;
    // The final gate refuses such a command, so the finding could never be delivered as fixed.
    if !checkout.changed_since(&ctx.repo, &tree).await?.is_empty() {
        return Ok(inconclusive(commit, "it changes tracked files"));
    }
    let (result, detail) =
        finding_check::read(CheckOutput { test_run, output, failures, seconds: 0.0 }, &old_failures(ctx));
    Ok(Proof { commit: commit.clone(), result, detail })
}

/// Returns the tests that fail at the baseline. A check that runs the whole suite fails for them alone.
fn old_failures(ctx: &RunContext) -> BTreeSet<String> {
    let run = ctx.run();
    let baseline = run.commands.verify.as_ref().and_then(|command| run.baseline(command, &run.base.commit));
    baseline.and_then(|check| recall(ctx, check.id)).unwrap_or_default().test_run.failing()
}

fn inconclusive(commit: &CommitId, why: &str) -> Proof {
    Proof { commit: commit.clone(), result: ProofResult::Inconclusive, detail: why.into() }
}
