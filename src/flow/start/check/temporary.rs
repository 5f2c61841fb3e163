//! Judges a person's branch in a run that lasts as long as the command.
//!
//! The run has a ledger and a lease like any other, but no branch, and it sends no notice. Its checkouts and refs are
//! removed when it ends, or after a kill by the next check. Its ledger stays for a while, to share its baseline.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::branch::{Branch, CheckMode};
use crate::agent::models;
use crate::config::{ReviewMode, Settings};
use crate::flow::agents::Agents;
use crate::flow::context::{Options, RunContext, privacy, trusted};
use crate::flow::start::identify::Target;
use crate::flow::start::request::StartRequest;
use crate::flow::start::{opening, preflight};
use crate::flow::{checkouts, judge, notify, steps};
use crate::gate::check::probe_sandbox;
use crate::git::Repo;
use crate::model::{Event, Models, Outcome, Phase, Run, Source, Step, Stop};
use crate::process::{self, files};
use crate::report::receipt::Receipt;
use crate::report::{progress, terminal};
use crate::services;
use crate::store::Store;

/// How long the ledger of a finished check is kept. No baseline is shared for longer.
const KEPT_FOR: Duration = Duration::from_secs(3600);

/// Judges the branch, and returns the receipt. An error means that there is no verdict.
pub async fn check_branch(branch: Branch, mode: CheckMode, options: Options) -> Result<Receipt> {
    let (ctx, agents) = open(branch, mode, options).await?;
    let worktree = ctx.run().worktree.clone();
    let new_folders: Vec<&Path> =
        worktree.ancestors().skip(1).take_while(|folder| !folder.exists()).collect();

    let judged = Box::pin(judge_and_review(&ctx, &agents, mode)).await;

    terminal::doing("driver", "tidying up");
    if checkouts::must_postpone_teardown(&ctx.settings()) {
        terminal::note(&format!("{} stays until the next check can tear it down", worktree.display()));
    } else {
        let removed = remove_traces(&ctx.repo, &ctx.settings(), &ctx.run()).await;
        notify::warn_if_failed(
            "the check's checkouts could not be removed",
            removed.and_then(|()| ctx.record(ended())),
        );
        for folder in new_folders {
            // This fails if another run has begun to use the folder.
            let _ = fs::remove_dir(folder);
        }
    }
    terminal::end_live_view();
    judged
}

/// Checks what costs nothing to check, and records the run.
async fn open(branch: Branch, mode: CheckMode, options: Options) -> Result<(RunContext, Agents)> {
    let Branch { repo, mut settings, base, source } = branch;
    // No worker has a session that an inline review could resume, and the user's command would make a branch.
    settings.review_mode = ReviewMode::Phased;
    settings.worktree_cmd = None;
    if settings.check_sandbox {
        probe_sandbox().await?;
    }
    let mut cross_reviewer = None;
    if mode == CheckMode::Review {
        preflight::check_agents(&settings, &Models::default(), &repo.main).await?;
        cross_reviewer = preflight::cross_reviewer(&settings).await?;
    }
    let prompts = trusted::prompts(&repo, &settings).await?;
    clear_earlier_checks(&repo, &settings).await;

    let store = Store::for_new_check(&repo);
    let lease = store.lease().await?;
    process::adopt_run(&store.folder, &settings.keep_processes);
    let (ledger, run) = store.open(&lease)?;
    let name = store.name();
    let project = services::project_of(&repo).await?;
    let worktree = settings.worktree_base.join(project).join(&name);
    let source = Source::Branch(Box::new(source));
    let target = Target { name, store, source, worktree, branch: String::new(), file: None };

    let Target { name, source, worktree, branch, .. } = target.clone();
    let mut events = vec![Event::Created { name, source, worktree, branch, base, imported: None }];
    events.extend(options.waivers.iter().cloned().map(|waiver| Event::Waived { waiver }));
    if mode == CheckMode::Review {
        let chosen = models::follow(&settings, cross_reviewer.as_ref(), &run.models);
        events.extend(chosen.map(|models| Event::ModelsSet { models }));
    }
    let options = Options { until: Some(Step::Review), ..options };
    let request = StartRequest { repo, remote: None, upstream: None, settings, options, prompts, target };
    let (ctx, agents) = opening::into_context(request, lease, ledger, run, cross_reviewer);
    ctx.recorder.record_all(events)?;
    Ok((ctx, agents))
}

/// Runs the gate. What costs more, in time or money, follows only if the gate has passed.
async fn judge_and_review(ctx: &RunContext, agents: &Agents, mode: CheckMode) -> Result<Receipt> {
    privacy::learn_what_is_private(ctx).await?;
    checkouts::export_hints(ctx);
    progress::check(&ctx.run());
    steps::make_worktree(ctx).await?;
    judge::judge_branch(ctx).await?;
    if ctx.run().has_branch_passed() {
        ctx.recorder.advance(Phase::ImplementDone)?;
        if mode == CheckMode::Review {
            progress::step(&ctx.run(), Step::Review);
            steps::review_without_fixing(ctx, agents).await?;
        }
        steps::try_tests_of_change(ctx).await?;
    } else if mode == CheckMode::Review {
        terminal::note("no reviewer is called, since the gate has failed");
    }
    let run = ctx.run();
    Receipt::read(&ctx.repo, &run).await?.for_others(&run, false)
}

/// Removes what killed checks have left, and the ledgers that are too old to be of use.
async fn clear_earlier_checks(repo: &Repo, settings: &Settings) {
    for store in Store::of_checks(repo) {
        if store.holder().is_none() {
            let cleared = clear(repo, settings, &store).await;
            notify::warn_if_failed("what an earlier check left could not be removed", cleared);
        }
    }
}

async fn clear(repo: &Repo, settings: &Settings, store: &Store) -> Result<()> {
    let is_recent = files::is_younger_than(&store.folder, KEPT_FOR);
    let unfinished = match store.read().ok().flatten() {
        Some(run) if run.stop.is_none() => Some(run),
        // A folder without a ledger may belong to a check that is about to take its lease.
        _ if is_recent => return Ok(()),
        _ => None,
    };
    // Another check may be clearing the same folder.
    let Ok(_lease) = store.lease().await else { return Ok(()) };
    if let Some(run) = unfinished {
        process::adopt_run(&store.folder, &settings.keep_processes);
        process::end_leftovers().await;
        services::export_compose_name(&services::project(&repo.main, None), &run);
        repo.undo_guarded_changes().await?;
        // Whose code that check ran decides what its teardown gets, and not whose code this check runs.
        let repo = Repo::find(&repo.here).await?;
        if run.source_branch().is_some_and(|source| source.is_strangers) {
            repo.distrust_checkouts();
        }
        remove_traces(&repo, settings, &run).await?;
    }
    Ok(fs::remove_dir_all(&store.folder)?)
}

/// Removes the run's checkouts and its refs. A ref that keeps what a reviewer wrote into the user's checkout stays.
async fn remove_traces(repo: &Repo, settings: &Settings, run: &Run) -> Result<()> {
    checkouts::remove(repo, settings, &checkouts::gate_path(run)).await?;
    checkouts::remove(repo, settings, &run.worktree).await?;
    repo.write_pending_refs().await?;
    let held = format!("refs/autopilot-held/{}", run.name);
    repo.delete_refs(&[&held, &format!("refs/autopilot/{}/uncommitted-*", run.name)]).await
}

/// The record that tells later checks that nothing is left to remove.
fn ended() -> Event {
    Event::Ended { ending: Stop { outcome: Outcome::Held, reason: None, hint: None } }
}
