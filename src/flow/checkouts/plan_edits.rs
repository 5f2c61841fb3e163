//! Notices a person's edits of the plan: in `.autopilot/plan.md`, on the run's branch, or in the original file.

use anyhow::Result;

use crate::flow::context::{self, RunContext};
use crate::model::{CommitId, Event, Problem, Run, Source, text};
use crate::process::secrets;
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

/// Warns if the user's original plan file has been edited since the run read it.
pub fn mention_edited_file(run: &Run) {
    let Some(Source::Plan { path, key }) = &run.source else { return };
    if path.starts_with(&run.worktree) || run.plan.file_sum.is_none() {
        return;
    }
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
