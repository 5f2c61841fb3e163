//! Reconciles the record with the worktree, before a start does anything else.

use anyhow::Result;

use crate::flow::agents::Agents;
use crate::flow::context::{OnReset, RunContext};
use crate::flow::{attempt, checkouts, checks, deliver, notify};
use crate::model::follow::PrEnd;
use crate::model::{
    Action, Attempt, CallEnd, Ending, Event, Kind, Outcome, Phase, Place, Problem, Step, Stop,
};
use crate::report::terminal;

/// Does the bookkeeping that a killed driver could not.
pub async fn close_crashed_start(ctx: &RunContext, agents: &Agents) -> Result<()> {
    let run = ctx.run();
    let lost =
        run.calls_in_flight().map(|call| Event::CallEnded { id: call.id, end: CallEnd::new(Ending::Lost) });
    ctx.recorder.record_all(lost)?;
    // A crash may also have come just after a call's end was recorded.
    for call in &run.calls {
        agents.undo_lost_writes(ctx, call).await?;
    }
    if let Some(first) = run.calls_in_flight().next() {
        checkouts::unstash(ctx, &run.branch, first.started_at.as_second()).await?;
    }
    if run.start.is_some() && run.stop.is_none() {
        let reason = Some("the driver was killed".into());
        notify::write_metrics(
            ctx,
            &Stop { outcome: Outcome::Interrupted, reason, hint: None },
            run.updated_at,
        )
        .await;
    }
    Ok(())
}

pub async fn recover(ctx: &RunContext) -> Result<()> {
    checkouts::export_hints(ctx);
    ctx.repo.undo_guarded_changes().await?;
    deliver::roll_back_abandoned(&ctx.repo).await?;
    if !ctx.run().checked_out {
        return Ok(());
    }
    if !ctx.run().worktree.exists() {
        let moved = ctx.repo.worktree_of(&ctx.run().branch.clone()).await?;
        ctx.recorder.record_all(
            moved
                .filter(|path| path.exists() && *path != ctx.repo.main)
                .map(|worktree| Event::CheckedOut { worktree }),
        )?;
    }
    let run = ctx.run();
    let tip = ctx.repo.branch_tip(&run.branch).await?;
    let is_finished = run.phase == Phase::Merged;
    let is_gone =
        !run.worktree.exists() || run.worktree.read_dir().is_ok_and(|mut entries| entries.next().is_none());
    let is_half_rebuilt = ctx.recorder.store().folder.join("rebuilding").exists();
    if is_gone && is_finished && tip.as_ref() == Some(&run.head) {
        return Ok(());
    }
    if is_gone || is_half_rebuilt {
        checkouts::rebuild_worktree(ctx).await?;
    }
    ctx.worktree.open(&ctx.run(), &ctx.settings()).await?;
    checkouts::clear_slots(ctx).await?;
    if let Some((attempt, tree)) =
        run.open_attempt().filter(|_| is_gone).and_then(|open| Some((open, open.kept.as_ref()?)))
    {
        ctx.worktree.reset(&ctx.recorder, &attempt.head, tree, OnReset::Discard).await?;
    }
    if run.open_attempt().is_none() {
        if run.unsettled {
            let why = "the last start was cut off while the worktree differed from its branch";
            ctx.worktree.settle(&ctx.recorder, OnReset::Backup(why)).await?;
        } else {
            checkouts::take_up_changes(ctx).await?;
        }
    }
    if ctx.run().next().is_some() {
        checkouts::remove_gate_checkout(ctx).await?;
        if ctx.run().open_attempt().is_none() {
            checkouts::prepare_worktree(ctx).await?;
        }
        checks::pin_commands(ctx)?;
        if ctx.run().next().is_some_and(|next| (Step::Research..=Step::Review).contains(&next)) {
            checks::take_baselines(ctx).await?;
        }
    }
    checkouts::tick_own_copy(ctx)?;
    ctx.recorder.restore_views()
}

/// An attempt that a crash or an interrupt left in the worktree comes before anything else in its step.
pub async fn finish_open_attempt(ctx: &RunContext, agents: &Agents) -> Result<()> {
    let run = ctx.run();
    let is_unwanted = |open: &&Attempt| open.place != Place::Worktree && !run.wants(open);
    run.open_attempts().filter(is_unwanted).try_for_each(|open| checkouts::abandon(ctx, open))?;
    match run.open_attempt() {
        Some(attempt) if run.wants(attempt) => attempt::attempt(ctx, agents, attempt.subject.clone()).await,
        Some(attempt) => {
            ctx.worktree
                .reset_to_head(&ctx.recorder, OnReset::Backup("an unfinished attempt is no longer wanted"))
                .await?;
            checkouts::abandon(ctx, attempt)?;
            ctx.record(Event::Settled)
        }
        None => Ok(()),
    }
}

/// A run that was begun before a blocker of its ticket was merged goes on from that merge.
pub async fn take_in_blockers(ctx: &RunContext, agents: &Agents) -> Result<()> {
    let run = ctx.run();
    let can_merge = ctx.worktree.is_open() && run.open_attempt().is_none() && run.next().is_some();
    for need in ctx.factory.iter().flat_map(|member| &member.needs).filter(|_| can_merge) {
        let head = ctx.run().head.clone();
        if ctx.repo.commit(need).await?.is_some() && !ctx.repo.is_ancestor(need, &head).await? {
            let tip = checkouts::base_tip(ctx).await?;
            if !ctx.repo.is_ancestor(&tip, &head).await? {
                deliver::merge_in_base(ctx, agents, &tip).await?;
            }
        }
    }
    Ok(())
}

/// Before a finished run is called delivered once more, asks whether the remote still has its work. Gives
/// what to say beside that.
pub async fn confirm_delivery(ctx: &RunContext) -> Result<Option<String>> {
    let run = ctx.run();
    let (Some(delivery), Some(remote)) = (&run.delivery, &ctx.remote) else { return Ok(None) };
    if delivery.action == Action::Hold || matches!(run.following.end, Some(PrEnd::Merged { .. })) {
        return Ok(None);
    }
    let branch = if delivery.action == Action::Merge { &run.base.branch } else { &run.branch };
    let has_work = async {
        match ctx.repo.list_remote(remote, &[branch]).await?.tips.get(branch) {
            None => Ok(false),
            Some(tip) if *tip == delivery.commit => Ok(true),
            Some(_) => {
                ctx.repo.is_ancestor(&delivery.commit, &ctx.repo.fetch_branch(remote, branch).await?).await
            }
        }
    };
    let gone = format!("{branch} on {} no longer has the work", remote.name);
    match has_work.await {
        Ok(true) => Ok(None),
        Err(error) if Problem::of(&error).kind == Kind::Interrupted => Err(error),
        Err(_) => Ok(Some(format!("{} cannot be reached, so this is how the run left it", remote.name))),
        // People delete or rebase the branch of a pull request as a matter of course.
        Ok(false) if delivery.action == Action::Pr => {
            Ok(Some(format!("{gone} as it was pushed; see the pull request")))
        }
        Ok(false) if delivery.action == Action::Preview && ctx.options.action.is_some() => {
            terminal::note(&format!("{gone}, so it is pushed again"));
            ctx.record(Event::Rewound { phase: run.phase_before(Step::Deliver) })?;
            // The worktree may have been cleaned away, and a push needs one.
            recover(ctx).await.map(|()| None)
        }
        Ok(false) => {
            let again = format!(
                "autopilot --name {} --from {} --action {}",
                run.name,
                Step::Deliver,
                delivery.action
            );
            Err(Problem::new(Kind::NotDelivered, gone)
                .hint(format!("to deliver it again, run `{again}`"))
                .into())
        }
    }
}
