//! Ticks finished tasks in the plan file, and undoes an agent's edits of that file.
//!
//! The plan is the user's. Only the driver changes it, and only to say what is done.

use std::fs;

use anyhow::{Context, Result};

use super::attempts::{keep_attempt, tree_before};
use super::progress_log;
use crate::flow::context::RunContext;
use crate::model::{Attempt, CommitId, Event, GateRule, Run, Source, Splice, Subject, TreeId, text};
use crate::report::terminal;
use crate::source;

/// Ticks the attempt's tasks in the worktree's plan file, if git tracks one. Returns the paths that it changed.
/// `note` is the worker's note, for a plan that has a progress log.
pub async fn tick(ctx: &RunContext, attempt: &Attempt, note: &str) -> Result<Vec<String>> {
    let keys = attempt.subject.keys();
    let mut files = plan_files(ctx, &attempt.head).await?;
    let run = ctx.run();
    let Some(plan) = files.first() else { return Ok(Vec::new()) };
    // A write through a link could change a file outside the worktree.
    if files.iter().any(|file| run.worktree.join(file).is_symlink()) {
        return Ok(Vec::new());
    }
    let path = run.worktree.join(plan);
    let content = match edited_original(&run) {
        Some(original) => Some(with_accepted_ticked(&run, original)),
        None => fs::read(&path).ok(),
    };
    let Some(ticked) = content.and_then(|content| source::tick(&content, keys)) else {
        return Ok(Vec::new());
    };
    fs::write(&path, ticked).with_context(|| format!("cannot write {}", path.display()))?;
    let archived = progress_log::log_tasks(&run, keys, note, &files)?;
    files.extend(archived);
    Ok(files)
}

/// Ticks the accepted tasks in `.autopilot/plan.md`.
pub fn tick_own_copy(ctx: &RunContext) -> Result<()> {
    let Some(splice) = missing_ticks(&ctx.run()) else { return Ok(()) };
    ctx.record(Event::PlanTicked { splice })
}

/// Returns `tree` without the agent's edits of the plan files. Even the agent's ticks are undone, because only the
/// gate can say that a task is done. Any other edit is kept under a ref, and the user is told.
pub async fn undo_plan_edits(ctx: &RunContext, attempt: &Attempt, tree: &TreeId) -> Result<TreeId> {
    let before = tree_before(ctx, attempt).await?;
    let mut edited = Vec::new();
    let mut has_only_ticks = true;
    for path in plan_files(ctx, &attempt.head).await? {
        let old = ctx.repo.file(&before, &path).await?;
        let new = ctx.repo.file(tree, &path).await?;
        if old == new || may_edit(&ctx.run(), &attempt.subject, &path) {
            continue;
        }
        has_only_ticks &= old.zip(new).is_some_and(|(old, new)| source::differs_only_in_ticks(&old, &new));
        edited.push(path);
    }
    if !has_only_ticks {
        keep_attempt(ctx, attempt, tree, &attempt.head).await?;
        terminal::note(&format!(
            "the agent's edits of {} are undone, and `git show {}` has them; \
             `autopilot waive locked:PATH REASON` allows such edits",
            edited.join(" and "),
            ctx.run().backup_ref(&attempt.key(), tree)
        ));
    }
    ctx.worktree.checkout()?.revert_paths(tree, &before, &edited).await
}

/// Resolves a merge conflict in the plan file, if the run's branch has changed only ticks. The file becomes that of
/// `base`, with the accepted tasks ticked. Returns the conflicts that remain.
pub async fn reconcile_plan(
    ctx: &RunContext,
    base: &CommitId,
    mut conflicts: Vec<String>,
) -> Result<Vec<String>> {
    let run = ctx.run();
    let Some(path) = run.plan_file() else { return Ok(conflicts) };
    if !conflicts.iter().any(|conflict| conflict == path) {
        return Ok(conflicts);
    }
    let ours = ctx.repo.file(&run.head, path).await?;
    let at_old_base = ctx.repo.file(&run.base.commit, path).await?;
    let theirs = ctx.repo.file(base, path).await?;
    let (Some(ours), Some(theirs)) = (ours, theirs) else { return Ok(conflicts) };
    let has_only_ticks = at_old_base.is_some_and(|old| source::differs_only_in_ticks(&ours, &old))
        || source::differs_only_in_ticks(&ours, &theirs);
    if has_only_ticks {
        fs::write(run.worktree.join(path), with_accepted_ticked(&run, theirs))?;
        conflicts.retain(|conflict| conflict != path);
    }
    Ok(conflicts)
}

/// Returns the files that only the driver may write: the plan file, and then its progress log if it has one. The
/// list is empty if `commit` has no plan file.
pub async fn plan_files(ctx: &RunContext, commit: &CommitId) -> Result<Vec<String>> {
    let run = ctx.run();
    let Some(plan) = run.plan_file() else { return Ok(Vec::new()) };
    if ctx.repo.file(commit, plan).await?.is_none() {
        return Ok(Vec::new());
    }
    let mut files = vec![plan.to_owned()];
    files.extend(progress_log::progress_file(&run));
    Ok(files)
}

/// Whether an agent may edit this plan file: the user has waived its lock, or the agent is to resolve a conflict
/// in it.
fn may_edit(run: &Run, subject: &Subject, path: &String) -> bool {
    run.is_rule_waived(GateRule::Locked, path)
        || matches!(subject, Subject::Conflict { paths, .. } if paths.contains(path))
}

/// Returns the edit that ticks the accepted tasks in the run's own copy of the plan.
fn missing_ticks(run: &Run) -> Option<Splice> {
    let keys = accepted_keys(run);
    if keys.is_empty() {
        return None;
    }
    let ticked = String::from_utf8(source::tick(run.plan.text.as_bytes(), &keys)?).ok()?;
    Some(Splice::between(&run.plan.text, &ticked))
}

fn with_accepted_ticked(run: &Run, plan: Vec<u8>) -> Vec<u8> {
    source::tick(&plan, &accepted_keys(run)).unwrap_or(plan)
}

fn accepted_keys(run: &Run) -> Vec<String> {
    run.tasks.iter().filter(|state| state.accepted).map(|state| state.key.clone()).collect()
}

/// Reads the user's original plan file, if the run follows an edit of that file which the branch may lack.
///
/// The file has to match the run's checksum, which is of the masked text. A file that holds a secret does not match,
/// and so is never committed.
fn edited_original(run: &Run) -> Option<Vec<u8>> {
    let Some(Source::Plan { path, .. }) = &run.source else { return None };
    if !run.plan.is_edited_file {
        return None;
    }
    let content = fs::read(path).ok()?;
    let sum = text::decode(&content).map(|text| crc32fast::hash(text.as_bytes()));
    if sum == run.plan.file_sum { Some(content) } else { None }
}
