//! Takes up a person's edit of their plan file while the run works, between attempts and between steps.
//!
//! A file that cannot be used never stops the run. The user is told why, and the run goes on with the plan it has.

use std::path::{Path, PathBuf};
use std::slice;
use std::time::Duration;

use anyhow::{Result, bail, ensure};

use crate::flow::context::RunContext;
use crate::flow::{checkouts, checks};
use crate::model::{Event, Run, Step, Subject};
use crate::process::{files, interrupt, secrets};
use crate::report::terminal;
use crate::source::{self, PlanFile};

/// A file that was written more recently than this may still be being saved.
const SETTLING_TIME: Duration = Duration::from_millis(300);
const SETTLING_TRIES: usize = 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PlanEdit {
    /// There is no edit that can be used.
    None,
    TakenUp,
    /// The edit concerns an open attempt, which has to be judged first.
    Waiting,
}

/// Takes up an edit of the user's plan file. If the edit leaves a task to do, the run goes back to its tasks.
/// `running` has the subjects that are being worked on.
pub async fn take_up_plan_edit(ctx: &RunContext, running: &[Subject]) -> Result<PlanEdit> {
    let Some((path, key)) = watched_file(&ctx.run()) else { return Ok(PlanEdit::None) };
    let read = read_settled(ctx, &path, &key).await;
    interrupt::check()?;
    let (event, edited) = match read.and_then(|file| file.map(|file| foresee(ctx, file)).transpose()) {
        Ok(Some(edit)) => edit,
        Ok(None) => return Ok(PlanEdit::None),
        Err(why) => {
            let warning = format!(
                "{key} has changed, and the run goes on with the plan as it was, since {why}\n\
                 save the file again once that is put right, or stop the run and start it again with the file"
            );
            if ctx.plan_warning.replace(warning.clone()) != warning {
                tracing::warn!("{warning}");
            }
            return Ok(PlanEdit::None);
        }
    };
    let run = ctx.run();
    if !source::spares_attempts(&run, &edited, running) {
        return Ok(PlanEdit::Waiting);
    }
    terminal::note(&format!("{key} was edited, and the run follows the edit"));
    checkouts::explain_plan_edits(&run, slice::from_ref(&event));
    ctx.record(event)?;
    checkouts::tick_own_copy(ctx)?;
    checks::pin_criteria(ctx).await?;
    Ok(PlanEdit::TakenUp)
}

/// Returns the path of the plan file and its name for messages, if the run can follow an edit now.
fn watched_file(run: &Run) -> Option<(PathBuf, String)> {
    // A round on a pull request does only what the pull request asks for.
    if run.next().is_none_or(|next| next < Step::Implement) || run.following.round.is_some() {
        return None;
    }
    let (path, key) = checkouts::users_plan_file(run)?;
    // The file is missing while the user has another branch checked out, which is no edit.
    if path.exists() { Some((path.into(), key.display().to_string())) } else { None }
}

/// Returns the file if a person has edited it. The error says why a changed file cannot be used.
async fn read_settled(ctx: &RunContext, path: &Path, key: &str) -> Result<Option<PlanFile>> {
    for _ in 0..SETTLING_TRIES {
        let read = PlanFile::read(path, key);
        if read.as_ref().is_ok_and(|file| is_unedited(&ctx.run(), file)) {
            return Ok(None);
        }
        if !files::is_younger_than(path, SETTLING_TIME) {
            let file = read?;
            check_author(ctx, &file, key).await?;
            return Ok(Some(file));
        }
        tokio::time::sleep(SETTLING_TIME).await;
    }
    bail!("it is still being written")
}

fn is_unedited(run: &Run, file: &PlanFile) -> bool {
    if run.plan.file_sum == Some(file.sum()) {
        return true;
    }
    // The checksum is of the masked text, so it also changes when the run learns of a secret that the plan holds.
    let masked = secrets::mask(&run.plan.text);
    masked != run.plan.text && source::differs_only_in_ticks(masked.as_bytes(), file.text.as_bytes())
}

/// Fails if the change came from a call, from somebody else's commit, or from checking out an older version. A plan
/// holds commands, and the user has not named this version of it.
async fn check_author(ctx: &RunContext, file: &PlanFile, key: &str) -> Result<()> {
    ensure!(!checkouts::was_written_by_call(ctx, file), "an agent has written to it");
    if ctx.run().plan_file().is_none() {
        return Ok(());
    }
    let is_in_main_checkout = ctx.repo.main.join(key) == file.path;
    if is_in_main_checkout {
        let foreign = ctx.repo.foreign_changes(ctx.settings().base_branch.as_deref()).await?;
        ensure!(!foreign.paths.contains(key), "somebody else's commit has changed it");
    }
    if let Some(committed) = ctx.repo.committed_at(&file.path).await? {
        let began = ctx.run().start.as_ref().map_or(0, |start| start.at.as_second());
        ensure!(committed > began, "git has put an earlier version in its place");
        ensure!(is_in_main_checkout, "it is not known whose commit has changed it");
    }
    Ok(())
}

/// Returns the event that takes up `file`, and the run as it would then be. Fails if the run should not follow it.
fn foresee(ctx: &RunContext, file: PlanFile) -> Result<(Event, Run)> {
    let mut edited = Run::clone(&ctx.run());
    if let Some(doubt) = source::doubt_about_edit(&edited, &file) {
        bail!("{doubt}");
    }
    let event = checkouts::plan_set_from(&file, &edited);
    edited.apply(event.clone(), edited.updated_at);
    checks::screen_foreseen(&mut edited, &ctx.run().worktree)?;
    Ok((event, edited))
}
