//! One round on a pull request: the fix, and then, after its review, the push and the reply. People may push
//! to the branch, or end the pull request, at any time.

use anyhow::{Context, Result};

use super::push::{delivered, public_receipt, push, push_receipt, store_receipt};
use super::{final_gate, moved_base, pull_request};
use crate::flow::agents::Agents;
use crate::flow::context::{OnReset, RunContext, privacy};
use crate::flow::{attempt, checkouts};
use crate::forge::GitHub;
use crate::git::{Commit, CommitOutcome, Push, Remote};
use crate::model::round::Round;
use crate::model::{Action, Event, Finding, Fixing, Kind, Problem, Run, Subject, text};
use crate::process::secrets::Published;
use crate::report::reply;

/// How often a branch that moves during the final gate is merged in again.
const RACES: usize = 5;

/// The first half: people's commits, the base, and one fixer.
pub async fn fix_round(ctx: &RunContext, agents: &Agents, remote: &Remote, round: &Round) -> Result<()> {
    let base = ctx.repo.fetch_branch(remote, &ctx.run().base.branch.clone()).await?;
    take_up_pushed(ctx, remote).await?;
    moved_base::leave_rewritten_base(ctx, &base).await?;
    let mut unmerged = None;
    if round.reaction.merges_base && !ctx.repo.is_ancestor(&base, &ctx.run().head.clone()).await? {
        match moved_base::merge_in_base(ctx, agents, &base).await {
            Err(error) if Problem::of(&error).kind == Kind::NotDelivered => {
                unmerged = Some(text::line(&error.to_string(), 400))
            }
            merged => merged?,
        }
    }
    let subject = Subject::Findings { cycle: ctx.run().review.cycle(), by: Fixing::Pr };
    while round.findings(&ctx.run()).any(Finding::is_open)
        && ctx.run().may_fix(&subject, ctx.settings().task_attempts.0)
    {
        attempt::attempt(ctx, agents, subject.clone()).await?;
    }
    ctx.record(Event::RoundFixed { unmerged, needs_review: ctx.run().has_unreviewed_fix() })
}

/// The second half. Each outside effect in it can be repeated after a crash without being doubled.
pub async fn update_pull_request(ctx: &RunContext, agents: &Agents, remote: &Remote) -> Result<()> {
    let (run, github) = (ctx.run(), GitHub::of(remote).await?);
    for _ in 0..RACES {
        final_gate::final_gate(ctx, agents).await?;
        // The final gate has a fixer of its own.
        if ctx.run().has_unreviewed_fix() {
            let unmerged = run.following.round.as_ref().and_then(|round| round.unmerged.clone());
            return ctx.record(Event::RoundFixed { unmerged, needs_review: true });
        }
        let Some(open) = github.find(&run.branch).await? else {
            tracing::warn!("the pull request is no longer open, so the fix stays on the local branch");
            let delivery = run.delivery.clone().context("the run was never delivered")?;
            return ctx.record(Event::Delivered { delivery });
        };
        store_receipt(ctx).await?;
        if !take_up_pushed(ctx, remote).await?
            && push(ctx, remote, &run.branch, Some(&ctx.run().following.shared)).await? == Push::Done
        {
            push_receipt(ctx, remote).await?;
            let receipt = public_receipt(ctx).await?;
            let body = pull_request::description(&ctx.run(), &receipt, &github);
            github.describe(&open, &body).await.context("the receipt is not renewed yet")?;
            reply(ctx, &github).await.context("the reply is not posted yet")?;
            return delivered(ctx, Action::Pr, Some(open.url), None);
        }
    }
    let problem =
        Problem::failed(format!("{} moved during each of {RACES} runs of the final gate", run.branch));
    Err(problem.hint("run the same command again").into())
}

async fn reply(ctx: &RunContext, github: &GitHub) -> Result<()> {
    let run = ctx.run();
    let is_due = |round: &&Round| round.reaction.needs_work() || round.has_fix(&run);
    let Some(round) = run.following.round.as_ref().filter(is_due) else { return Ok(()) };
    let id = format!("round {:08x}", crc32fast::hash(round.reaction.keys.join("\n").as_bytes()));
    github
        .reply(run.pull_request_number()?, &id, &reply::to_round(&run, round, privacy::hides_ticket(ctx)))
        .await
}

/// Brings in what people have pushed to the branch, and says whether that moved the head.
async fn take_up_pushed(ctx: &RunContext, remote: &Remote) -> Result<bool> {
    let run = ctx.run();
    let (shared, theirs) = (&run.following.shared, ctx.repo.fetch_branch(remote, &run.branch).await?);
    let within = async |one: &str, other: &str| ctx.repo.is_ancestor(one, other).await;
    let is_rewritten = !within(shared, &theirs).await?;
    // Pushing would bring back the commits that a person has taken off the branch.
    let is_cut_back = is_rewritten && within(&theirs, shared).await? && within(shared, &run.head).await?;
    let commit = if within(&theirs, &run.head).await? && !is_cut_back {
        run.head.clone()
    } else if run.head == *shared || within(&run.head, &theirs).await? {
        // With nothing of its own to add, the run follows a rebase too.
        if is_rewritten {
            ctx.repo.set_ref(&run.backup_ref("replaced", &run.head), &run.head).await?;
        }
        ctx.worktree.unsettle(&ctx.recorder)?;
        theirs.clone()
    } else if is_rewritten {
        let onto = format!("git rebase --onto {} {}", text::short(&theirs), text::short(shared));
        return Err(diverged(&ctx.run(), "its history was rewritten", &onto).into());
    } else {
        merge_pushed(ctx, remote, &theirs).await?
    };
    let has_moved = commit != run.head;
    let seen = (theirs != *shared).then_some(Event::PushSeen { commit: theirs });
    ctx.recorder.record_all(has_moved.then_some(Event::HeadMoved { commit }).into_iter().chain(seen))?;
    if has_moved {
        ctx.worktree.settle(&ctx.recorder, OnReset::Discard).await?;
    }
    checkouts::follow_merged_base(ctx).await.map(|()| has_moved)
}

/// The commit that joins the run's unpushed work with a person's.
async fn merge_pushed(ctx: &RunContext, remote: &Remote, theirs: &str) -> Result<String> {
    let (run, checkout) = (ctx.run(), ctx.worktree.checkout()?);
    ctx.worktree.unsettle(&ctx.recorder)?;
    let conflicts = checkout.merge(theirs).await?;
    checkout.snapshot().await?;
    let message = Published::new(&format!("Merge remote-tracking branch '{}/{}'", remote.name, run.branch));
    let limit = ctx.settings().check_timeout;
    let commit = Commit { parent: &run.head, merges: Some(theirs), message: &message, limit };
    let why = if conflicts.is_empty() {
        match checkout.commit(&ctx.repo, &commit).await? {
            CommitOutcome::Committed(merged) => return Ok(merged),
            CommitOutcome::RefusedByHook(said) => said,
        }
    } else {
        format!("they conflict in {}", text::list(&conflicts, 5, ", "))
    };
    ctx.worktree.settle(&ctx.recorder, OnReset::Discard).await?;
    Err(diverged(&ctx.run(), &why, &format!("git merge {}", text::short(theirs))).into())
}

fn diverged(run: &Run, why: &str, remedy: &str) -> Problem {
    let message = format!("the fix does not fit what was pushed to {} meanwhile: {why}", run.branch);
    Problem::new(Kind::NotDelivered, message).hint(format!(
        "run `{remedy}` in {}, and then `autopilot follow --name {}`",
        run.worktree.display(),
        run.name
    ))
}
