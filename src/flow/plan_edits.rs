//! Edits of the plan that are made while a start is working. That start does not take them up, and loses none.

use anyhow::Result;

use crate::model::{Run, Source};
use crate::process::secrets;
use crate::source::{self, PlanFile};
use crate::store::{self, Store, views};

/// Keeps what `plan.md` held, since the run's plan is about to replace it. Nothing tells a person's edit from
/// an agent's, and an agent must not choose its own tasks and criteria.
pub fn keep_plan_edit(store: &Store, run: &Run, edit: Option<String>) -> Result<()> {
    let Some(edit) = edit else { return Ok(()) };
    if run.plan.text.is_empty() || views::is_plan_of(run, &edit) {
        return Ok(());
    }
    let kept = store.folder.join(format!("plan-edit-{}.md", run.seq));
    store::replace(&kept, secrets::mask(&edit).as_bytes())?;
    let plan = views::folder(&run.worktree).join("plan.md");
    tracing::warn!(
        "plan.md was changed while the run was working, perhaps by an agent, so it is put back\n\
         the edit is kept; if it is yours, run `{}` once the run has stopped, and start it again",
        shell_words::join(["cp", &kept.to_string_lossy(), &plan.to_string_lossy()])
    );
    Ok(())
}

/// Says so if the user's own plan file is no longer the one that the run has followed.
pub fn mention_edited_file(run: &Run) {
    let Some(Source::Plan { path, key }) = &run.source else { return };
    if path.starts_with(&run.worktree) || run.plan.file_sum.is_none() {
        return;
    }
    let Ok(file) = PlanFile::read(path, &key.to_string_lossy()) else { return };
    let is_followed = run.plan.file_sum == Some(file.sum())
        || source::differs_only_in_ticks(file.text.as_bytes(), run.plan.text.as_bytes());
    if !is_followed {
        let command = shell_words::join(["autopilot", &path.to_string_lossy(), "--name", &run.name]);
        tracing::warn!("{} was edited after the run had read it; `{command}` takes that up", key.display());
    }
}
