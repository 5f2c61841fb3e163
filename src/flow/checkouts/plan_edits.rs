//! Notices a person's edits of the plan: in `.autopilot/plan.md`, on the run's branch, or in the original file.

use std::path::Path;

use anyhow::Result;

use crate::agent::{FileWrite, WriteStatus};
use crate::flow::context::{self, RunContext};
use crate::model::{CommitId, Event, LeftOut, Problem, Run, Source, text};
use crate::process::{self, files, secrets};
use crate::report::terminal;
use crate::source::{self, PlanFile, mark_changed_tasks, read_plan};
use crate::store::views;

/// Returns the event that takes up a person's edit of `.autopilot/plan.md`, if that file was edited.
pub fn edited_plan(run: &Run) -> Result<Option<Event>> {
    if run.tasks.is_empty() || run.goal.is_some() {
        return Ok(None);
    }
    let path = context::own_file(run, "plan.md");
    let Some(text) = views::read_text(&path) else { return Ok(None) };
    let text = secrets::mask(&text).into_owned();
    let is_unchanged = text::decode(run.plan.text.as_bytes()).as_ref() == Some(&text);
    if is_unchanged || text.trim().is_empty() {
        return Ok(None);
    }
    // The text above was read lossily, so an edit that was saved in another encoding has to be refused here.
    source::decode_file(&std::fs::read(&path)?, &path.to_string_lossy())?;
    let plan = mark_changed_tasks(read_plan(&text, &path.to_string_lossy())?, run);
    Ok(Some(Event::PlanSet { plan, text, file_sum: None }))
}

/// Returns the checksum of the plan as a person sees it now, with their edit of `.autopilot/plan.md`.
pub fn plan_sum(run: &Run) -> Result<u32> {
    Ok(match edited_plan(run)? {
        Some(Event::PlanSet { text, .. }) => crc32fast::hash(text.as_bytes()),
        _ => crc32fast::hash(run.plan.text.as_bytes()),
    })
}

/// Returns the event that takes up a person's edit of the tracked plan file, if a commit between the run's head and
/// `tip` has edited that file.
pub async fn plan_edited_by(ctx: &RunContext, tip: &CommitId) -> Result<Option<Event>> {
    let run = ctx.run();
    let Some(path) = run.plan_file() else { return Ok(None) };
    let old = ctx.repo.file(&run.head, path).await?;
    let new = ctx.repo.file(tip, path).await?;
    if new == old {
        return Ok(None);
    }
    let Some(bytes) = new else { return Ok(None) };
    let text = source::decode_file(&bytes, path)?;
    let text = secrets::mask(&text).into_owned();

    // The run may follow an edit from the user's checkout. If the branch has that edit neither before nor after
    // these commits, taking up the branch's file would lose it.
    let old_text = old.and_then(|bytes| text::decode(&bytes));
    if run.plan.is_edited_file
        && !is_current_plan(&run, &text)
        && !old_text.is_some_and(|old_text| is_current_plan(&run, &old_text))
    {
        let message = format!("{path} was edited both in your checkout and in {}", run.worktree.display());
        let hint = "put all the edits into one of them, and copy it over the other";
        return Err(Problem::usage(message).hint(hint).into());
    }

    let plan = mark_changed_tasks(read_plan(&text, path)?, &run);
    // A finished task that was reworded under its tick must be done again, and not be delivered as done.
    let has_changed_task = plan.tasks.iter().any(|task| task.is_changed);
    if run.read_plan().continues_as(&plan) || has_changed_task {
        return Ok(Some(Event::PlanSet { text, plan, file_sum: None }));
    }
    Ok(None)
}

/// Returns the event that makes the run follow the user's plan file.
pub fn plan_set_from(file: &PlanFile, run: &Run) -> Event {
    Event::PlanSet {
        text: file.text.clone(),
        plan: mark_changed_tasks(file.plan.clone(), run),
        file_sum: Some(file.sum()),
    }
}

/// Tells the user where an edit of the plan among `changes` has an effect that they may not expect.
pub fn explain_plan_edits(run: &Run, changes: &[Event]) {
    for change in changes {
        let Event::PlanSet { plan, .. } = change else { continue };
        for (key, task) in plan.keys().into_iter().zip(&plan.tasks) {
            let is_cancelled = task.left_out == Some(LeftOut::Cancelled) && !task.done;
            if task.is_changed {
                terminal::note(&format!(
                    "task {} was finished and its text has changed, so it is done again",
                    task.id
                ));
            } else if is_cancelled && was_implemented(run, &key) {
                tracing::warn!(
                    "task {} is cancelled, but its work is on the branch already; add a task that takes it out",
                    task.id
                );
            }
        }
    }
}

fn was_implemented(run: &Run, key: &str) -> bool {
    run.tasks.iter().any(|old| old.key == key && old.accepted && old.task.left_out.is_none())
}

/// Returns the path of the user's original plan file, and its path within its checkout. A file in the run's own
/// worktree does not count, since agents work there.
pub fn users_plan_file(run: &Run) -> Option<(&Path, &Path)> {
    let Some(Source::Plan { path, key }) = &run.source else { return None };
    if path.starts_with(&run.worktree) || run.plan.file_sum.is_none() { None } else { Some((path, key)) }
}

/// Notes the state of the user's plan file if it is among a call's `writes`, so that it does not pass for an edit by
/// the person.
pub fn note_write_by_call(ctx: &RunContext, writes: &[FileWrite]) -> Result<()> {
    let run = ctx.run();
    let Some((path, key)) = users_plan_file(&run) else { return Ok(()) };
    if writes
        .iter()
        .any(|write| write.status != WriteStatus::Refused && process::real_path(&write.path) == path)
        && let Ok(file) = PlanFile::read(path, &key.to_string_lossy())
    {
        files::replace(&ctx.recorder.store().plan_written_by_call(), file.sum().to_string())?;
    }
    Ok(())
}

/// Whether `file` is as a call that wrote to it left it.
pub fn was_written_by_call(ctx: &RunContext, file: &PlanFile) -> bool {
    views::read_text(&ctx.recorder.store().plan_written_by_call()) == Some(file.sum().to_string())
}

/// Warns if the user's original plan file has been edited since the run read it.
pub fn mention_edited_file(run: &Run) {
    let Some((path, key)) = users_plan_file(run) else { return };
    let Ok(file) = PlanFile::read(path, &key.to_string_lossy()) else { return };
    if run.plan.file_sum == Some(file.sum()) || is_current_plan(run, &file.text) {
        return;
    }
    let mut command = shell_words::join(["autopilot", &path.to_string_lossy(), "--name", &run.name]);
    if run.start.as_ref().is_some_and(|start| !start.interactive) {
        command += " --full";
    }
    tracing::warn!(
        "{} was edited after the run had read it; run `{command}` to use the edited plan",
        key.display()
    );
}

/// Whether `text` is the plan that the run follows, apart from its ticks.
fn is_current_plan(run: &Run, text: &str) -> bool {
    source::differs_only_in_ticks(text.as_bytes(), run.plan.text.as_bytes())
}
