//! The attempt: reserve budget, call an agent, gate the tree that it left, keep it or set it aside, record.
//!
//! Each stage first looks whether the ledger has it already, so a crash anywhere repeats nothing. Calls may
//! work side by side in slots, but the gate is always in the run's worktree, and takes one at a time.

use anyhow::{Context as _, Result};

use crate::agent::answer::Lessons;
use crate::agent::prompt::Context;
use crate::config::Settings;
use crate::flow::agents::{self, Agents, Question};
use crate::flow::checkouts::{self, Slot};
use crate::flow::context::{self, OnReset, RunContext, disk};
use crate::flow::{briefs, checks, judge};
use crate::model::{Attempt, CallEnd, Event, Kind, Place, Problem, Role, Run, Subject, Verdict, text};
use crate::report::terminal;

/// Makes one attempt at `subject`, or finishes the one that is open. The verdict is in the ledger.
pub async fn attempt(ctx: &RunContext, agents: &Agents, subject: Subject) -> Result<()> {
    attempt_in(ctx, agents, None, subject).await
}

/// Without a slot, its call works in the run's worktree.
pub async fn attempt_in(
    ctx: &RunContext,
    agents: &Agents,
    slot: Option<&Slot>,
    subject: Subject,
) -> Result<()> {
    let open = ctx.run().open_attempts().find(|open| open.subject == subject).map(|open| open.n);
    let n = match open {
        Some(n) => n,
        None => open_attempt(ctx, agents, subject, slot.is_some()).await?,
    };
    let end = work(ctx, agents, &recorded(&ctx.run(), n)?.0, slot).await?;
    if let Some(verdict) = judge::without_gate(&recorded(&ctx.run(), n)?.0, &end) {
        return conclude(ctx, n, verdict).await;
    }
    slot.iter().for_each(|slot| terminal::doing_in(slot.n, "waiting for the gate"));
    let _turn = ctx.worktree.take_turn().await;
    if let Some(slot) = slot {
        terminal::doing_in(slot.n, "at the gate");
        // The gate failed on another attempt, which keeps the worktree until the next start.
        if ctx.run().open_attempt().is_some() {
            return Ok(());
        }
        if let Err(paths) = integrate(ctx, n).await? {
            return conclude(ctx, n, Verdict::Conflicted { paths }).await;
        }
    }
    let (attempt, tree) = recorded(&ctx.run(), n)?;
    let verdict = judge::judge(ctx, agents, &attempt, &tree, &end).await?;
    conclude(ctx, n, verdict).await
}

/// The attempt as the ledger has it now, and its snapshot if it has one.
fn recorded(run: &Run, n: usize) -> Result<(Attempt, String)> {
    let attempt = run.attempt(n).cloned().context("the attempt is not in the ledger")?;
    let tree = attempt.snapshot.clone().unwrap_or_default();
    Ok((attempt, tree))
}

async fn open_attempt(ctx: &RunContext, agents: &Agents, subject: Subject, aside: bool) -> Result<usize> {
    context::may_go_on(ctx)?;
    agents.refresh_settings(ctx).await?;
    agents::check_budget(&ctx.run(), &ctx.settings())?;
    check_passes(&ctx.run(), &ctx.settings())?;
    if !subject.keys().is_empty() {
        condense_journal(ctx, agents).await?;
    }
    if !aside {
        judge::last_accepted_for(ctx, &subject).await?;
    }
    let continues = ctx.run().to_continue(&subject);
    if continues.is_none() && !aside {
        checkouts::prepare_worktree(ctx).await?;
        // A repository that a check or a person left here is not this attempt's doing.
        if ctx.run().last_failure(&subject).is_none() {
            ctx.worktree.checkout()?.exclude_paths(ctx.worktree.checkout()?.nested_repositories())?;
        }
    }
    // Other slots may have taken the last attempt meanwhile.
    check_passes(&ctx.run(), &ctx.settings())?;
    ctx.record(Event::AttemptOpened { subject, continues, aside })?;
    Ok(ctx.run().attempts.len())
}

fn check_passes(run: &Run, settings: &Settings) -> Result<()> {
    let cap = run.pass_cap(settings.max_passes.map(|cap| cap.0));
    if run.passes() + run.open_attempts().count() < cap {
        return Ok(());
    }
    let problem =
        Problem::new(Kind::Budget, format!("the run has reached its cap of {}", text::count(cap, "attempt")));
    Err(problem.hint("raise AUTOPILOT_MAX_PASSES, and run the same command again").into())
}

/// Has the attempt's call made and its tree recorded, and says how the call ended.
async fn work(ctx: &RunContext, agents: &Agents, attempt: &Attempt, slot: Option<&Slot>) -> Result<CallEnd> {
    let key = attempt.key();
    let last_call = ctx.run().calls.iter().rfind(|call| call.start.key == key).map(|call| call.end.clone());
    if let (Some(tree), Some(Some(end))) = (&attempt.snapshot, &last_call) {
        if slot.is_none() {
            retake(ctx, attempt, tree).await?;
        }
        return Ok(end.clone());
    }
    let start = starting_tree(ctx, attempt).await?;
    let checkout = match slot {
        Some(slot) => {
            checkouts::prepare_slot(ctx, attempt, slot, attempt.kept.as_ref().or(start.as_ref())).await?
        }
        None => ctx.worktree.checkout()?,
    };
    // A worktree that was rebuilt has lost the tree that the first call was given.
    if let Some(tree) = start.as_ref().filter(|_| slot.is_none())
        && (last_call.is_none() || checkout.snapshot().await? == ctx.repo.tree(&attempt.head).await?)
    {
        ctx.worktree.reset(&ctx.recorder, &attempt.head, tree, OnReset::Discard).await?;
    }
    let (task, context) = (
        briefs::task_id(&ctx.run(), &ctx.settings(), &attempt.subject),
        briefs::brief_attempt(ctx, attempt, start.is_some(), agents.has_cross_reviewer()).await?,
    );
    let end = agents
        .ask(
            ctx,
            Question {
                role: attempt.subject.role(),
                key,
                task,
                slot: slot.map(|slot| slot.n),
                token: None,
                context,
            },
        )
        .await?;
    let left = checkout.snapshot().await?;
    // The agent's own commits are about to leave the branch.
    if let Some(tip) = checkout.tip(&ctx.repo).await?.filter(|tip| *tip != attempt.head) {
        checkouts::keep_attempt(ctx, attempt, &left, &tip).await?;
    }
    let stranded = if slot.is_some() { judge::beyond_the_snapshot(checkout).await? } else { None };
    slot.filter(|_| stranded.is_some()).into_iter().for_each(Slot::mark_unusable);
    let tree = checkouts::spare_plan(ctx, attempt, &left).await?;
    ctx.record(Event::AttemptSnapshotted { attempt: attempt.n, tree: tree.clone(), stranded })?;
    ctx.repo.hold_waiting().await?;
    let generated = checkout.generated();
    if !generated.is_empty() {
        let listed = text::list(&generated, 30, ", ");
        terminal::note(&format!("what a tool made stays out of the commit: {listed}"));
    }
    if tree != left && slot.is_none() {
        ctx.worktree.reset(&ctx.recorder, &attempt.head, &tree, OnReset::Discard).await?;
    }
    Ok(end)
}

/// Puts what an attempt did aside into the run's worktree, on top of all that was accepted meanwhile.
/// The inner error names the paths in conflict.
async fn integrate(ctx: &RunContext, n: usize) -> Result<Result<(), Vec<String>>> {
    let ((attempt, tree), head) = (recorded(&ctx.run(), n)?, ctx.run().head.clone());
    crate::process::interrupt::check()?;
    let tree = match ctx.repo.carry(&tree, &attempt.head, &head).await? {
        Ok(tree) => tree,
        Err(paths) => return Ok(Err(paths)),
    };
    ctx.worktree.checkout()?.exclude_paths(ctx.worktree.checkout()?.nested_repositories())?;
    ctx.record(Event::AttemptIntegrated { attempt: n, tree: tree.clone() })?;
    ctx.worktree.reset(&ctx.recorder, &head, &tree, OnReset::Discard).await.map(Ok)
}

async fn conclude(ctx: &RunContext, n: usize, verdict: Verdict) -> Result<()> {
    let (attempt, tree) = recorded(&ctx.run(), n)?;
    if !matches!(verdict, Verdict::Accepted(_)) {
        disk::check_disks(ctx)?;
        checkouts::keep_attempt(ctx, &attempt, &tree, &attempt.head).await?;
    }
    ctx.record(Event::AttemptJudged { attempt: n, verdict })?;
    if attempt.place == Place::Worktree {
        checkouts::tick_own_copy(ctx)?;
        ctx.worktree.settle(&ctx.recorder, OnReset::Discard).await?;
        checks::pin_commands(ctx)?;
    }
    Ok(())
}

/// Puts the tree to judge into the worktree, for an attempt whose call finished in an earlier start.
async fn retake(ctx: &RunContext, attempt: &Attempt, snapshot: &str) -> Result<()> {
    let (found, clean) = (ctx.worktree.checkout()?.snapshot().await?, ctx.repo.tree(&attempt.head).await?);
    let tree = if attempt.handed_back && found != clean { found.clone() } else { snapshot.into() };
    let why = "the worktree had changed since the unjudged attempt's snapshot";
    let on_reset = if found == tree || found == clean { OnReset::Discard } else { OnReset::Backup(why) };
    ctx.worktree.reset(&ctx.recorder, &attempt.head, &tree, on_reset).await?;
    let mended = Event::AttemptSnapshotted { attempt: attempt.n, tree, stranded: None };
    ctx.recorder.record_all(attempt.handed_back.then_some(mended))
}

/// The files that the attempt's first call finds, where they are not the head's.
async fn starting_tree(ctx: &RunContext, attempt: &Attempt) -> Result<Option<String>> {
    let earlier = attempt.continues.and_then(|n| ctx.run().attempt(n).cloned());
    let Some((earlier, mut tree)) = earlier.and_then(|earlier| Some((earlier.clone(), earlier.snapshot?)))
    else {
        return Ok(if let Subject::Conflict { tree, .. } = &attempt.subject {
            Some(tree.clone())
        } else {
            None
        });
    };
    if let Some(Verdict::Rejected(rejection)) = &earlier.verdict {
        let paths = ctx.run().to_restore(rejection);
        tree = ctx
            .worktree
            .checkout()?
            .revert_paths(&tree, &checkouts::tree_before(ctx, &earlier).await?, &paths)
            .await?;
    }
    Ok(ctx.repo.carry(&tree, &earlier.head, &attempt.head).await?.ok())
}

/// Lessons are a help, so the run goes on without a good answer.
async fn condense_journal(ctx: &RunContext, agents: &Agents) -> Result<()> {
    if !ctx.run().journal.has_outgrown_its_place() {
        return Ok(());
    }
    let _turn = ctx.worktree.take_turn().await;
    let journal = ctx.run().journal.clone();
    if !journal.has_outgrown_its_place() || ctx.run().open_attempt().is_some() {
        return Ok(());
    }
    let entries = journal.entries.len();
    let context = Context {
        journal: journal.fresh().into(),
        lessons: journal.lessons.clone(),
        ..briefs::brief(ctx).await?
    };
    let lessons = match agents
        .consult(ctx, agents::question(&ctx.run(), Role::Lessons, &entries.to_string(), context))
        .await
    {
        Ok(Lessons { lessons }) => lessons,
        Err(error) if Problem::of(&error).kind == Kind::Failed => {
            tracing::warn!("the newest notes stand in for lessons, since {error}");
            journal.newest()
        }
        Err(error) => return Err(error),
    };
    ctx.record(Event::Condensed { lessons, entries })?;
    agents::check_budget(&ctx.run(), &ctx.settings())
}
