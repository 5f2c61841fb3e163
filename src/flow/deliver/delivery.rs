//! `06-merged`: passes the final gate, and then holds, pushes, opens a pull request or merges.

use anyhow::Result;

use super::push::{delivered, publish, push, push_receipt, store_receipt};
use super::{final_gate, moved_base, pull_request, round};
use crate::flow::agents::Agents;
use crate::flow::checkouts;
use crate::flow::context::{self, RunContext, privacy};
use crate::git::{Push, Remote, TreeMerge};
use crate::model::{Action, BACK_OFF_SECONDS, Finding, Kind, Problem, Step, text};
use crate::report::terminal;

/// How often a base that moves during the final gate is merged in again.
const RACES: usize = 5;

async fn deliver_once(ctx: &RunContext, agents: &Agents) -> Result<()> {
    privacy::learn_again_what_is_private(ctx).await?;
    let round = ctx.run().following.round.clone().zip(ctx.remote.as_ref());
    if let Some((round, remote)) = round.as_ref().filter(|(round, _)| !round.is_fixed) {
        round::fix_round(ctx, agents, remote, round).await?;
        if ctx.run().next() != Some(Step::Deliver) {
            return Ok(());
        }
    }
    if ctx.run().review.open().any(Finding::withholds) {
        return Err(ctx.run().withheld().into());
    }
    let action = context::action(ctx);
    if let Some((_, remote)) = round.filter(|_| action != Action::Merge) {
        return round::update_pull_request(ctx, agents, remote).await;
    }
    if !checkouts::is_empty(ctx).await? || ctx.run().spent_attempts() > 0 {
        // The merge has a final gate of its own, but the gate's fixer may yet give empty work something to merge.
        if action != Action::Merge || checkouts::is_empty(ctx).await? {
            follow_edited_plan(ctx, agents, action).await?;
            final_gate::final_gate(ctx, agents).await?;
        }
        if action == Action::Merge && !checkouts::is_empty(ctx).await? && merge(ctx, agents).await? {
            return Ok(());
        }
    }
    if let Some(remote) = &ctx.remote
        && matches!(action, Action::Pr | Action::Preview)
        && !checkouts::is_empty(ctx).await?
    {
        gate_on_present_base(ctx, agents, remote).await?;
    }
    if checkouts::is_empty(ctx).await? {
        return delivered(
            ctx,
            Action::Hold,
            None,
            Some("nothing had to change, so there is nothing to deliver"),
        );
    }
    match (&ctx.remote, action) {
        (Some(remote), Action::Pr) => {
            let url = pull_request::open_pull_request(ctx, remote).await?;
            delivered(ctx, action, Some(url), None)
        }
        (Some(remote), Action::Preview) => {
            publish(ctx, remote).await?;
            delivered(ctx, action, None, None)
        }
        (remote, _) => {
            store_receipt(ctx).await?;
            let note = remote.is_none().then_some("there is no remote, so the work stays on its branch");
            delivered(ctx, Action::Hold, None, note)
        }
    }
}

/// The base may have been rewritten at any time up to the push.
async fn gate_on_present_base(ctx: &RunContext, agents: &Agents, remote: &Remote) -> Result<()> {
    let base = ctx.run().base.clone();
    let listing = ctx.repo.list_remote(remote, &[&base.branch]).await?;
    match listing.tips.get(&base.branch) {
        Some(tip) if *tip == base.commit => {
            return moved_base::leave_rewritten_base(ctx, tip).await.map(drop);
        }
        // A branch can be pushed without its base, and a pull request cannot be opened.
        None if context::action(ctx) == Action::Preview => return Ok(()),
        _ => {}
    }
    if moved_base::leave_rewritten_base(ctx, &checkouts::base_tip(ctx).await?).await? {
        final_gate::final_gate(ctx, agents).await?;
    }
    Ok(())
}

/// If the user has pushed an edit of the plan to the base, the pull request would conflict in its ticks.
async fn follow_edited_plan(ctx: &RunContext, agents: &Agents, action: Action) -> Result<()> {
    let run = ctx.run();
    let is_due = run.plan.is_edited_file && action == Action::Pr;
    let Some((remote, path)) = ctx.remote.as_ref().zip(run.plan_file()).filter(|_| is_due) else {
        return Ok(());
    };
    if ctx.repo.file(&run.head, path).await?.is_none() {
        return Ok(());
    }
    let tip = ctx.repo.fetch_branch(remote, &run.base.branch).await?;
    let is_only_conflict =
        ctx.repo.merge_trees(&run.head, &tip).await? == TreeMerge::Conflicts(vec![path.into()]);
    if is_only_conflict { moved_base::merge_in_base(ctx, agents, &tip).await } else { Ok(()) }
}

/// The base branch moves only by a fast-forward to a commit that has passed the final gate. Says whether
/// there was anything to merge.
async fn merge(ctx: &RunContext, agents: &Agents) -> Result<bool> {
    let branch = ctx.run().base.branch.clone();
    // Runs of one repository take turns, so that none has its final gate overtaken by another's.
    terminal::doing("merge", "waiting for its turn");
    let _turn = ctx.repo.lock_named("merge.lock", "merging").await?;
    for _ in 0..RACES {
        let tip = checkouts::base_tip(ctx).await?;
        let head = ctx.run().head.clone();
        // A crash may have come between the push and its record.
        let has_landed = ctx.repo.is_ancestor(&head, &tip).await?;
        if !has_landed {
            moved_base::merge_in_base(ctx, agents, &tip).await?;
        }
        if checkouts::is_empty(ctx).await? {
            return Ok(false);
        }
        final_gate::final_gate(ctx, agents).await?;
        if !has_landed && let Some(refusal) = ctx.run().merge_refusal() {
            return Err(refusal.into());
        }
        let gated = ctx.run().head.clone();
        let is_done = match &ctx.remote {
            _ if has_landed => gated == head,
            Some(remote) => push(ctx, remote, &branch, Some(&tip)).await? == Push::Done,
            None if ctx.repo.branch_tip(&branch).await?.as_ref() != Some(&tip) => false,
            None => ctx.repo.fast_forward(&branch, &tip, &gated).await.map(|()| true)?,
        };
        if is_done {
            store_receipt(ctx).await?;
            if let Some(remote) = &ctx.remote {
                push_receipt(ctx, remote).await?;
                pull_request::close_issue(ctx).await;
            }
            return delivered(ctx, Action::Merge, None, None).map(|()| true);
        }
    }
    let problem = Problem::failed(format!("{branch} moved during each of {RACES} runs of the final gate"));
    Err(problem
        .hint("run the same command again, or deliver with another --action")
        .affecting_every_run()
        .into())
}

/// Delivers the run, and tries again while that fails by an outage of the network or the forge.
pub async fn deliver(ctx: &RunContext, agents: &Agents) -> Result<()> {
    let step = async || Box::pin(deliver_once(ctx, agents)).await;
    let mut waited = 0;
    for seconds in BACK_OFF_SECONDS {
        let Err(error) = step().await else { return Ok(()) };
        let problem = Problem::of(&error);
        waited += seconds;
        if problem.kind != Kind::Failed || !problem.is_transient || waited > ctx.settings().max_wait.as_secs()
        {
            return Err(error);
        }
        tracing::warn!("{}", text::line(&problem.message, 300));
        agents.back_off(ctx, seconds, "the remote cannot be reached").await?;
    }
    step().await
}
