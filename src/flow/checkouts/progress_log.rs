//! Keeps the log beside a PRD in a `codex-loop` folder, and archives both files when the PRD is complete.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use jiff::ZonedDateTime;
use jiff::civil::Date;

use crate::gate::change::file_name;
use crate::model::{Rule, Run, text};
use crate::process::secrets::Published;

const LOOP_FOLDER: &str = "codex-loop";
const LOG_NAME: &str = "progress.txt";
const LOG_HEADER: &str = "## Codebase Patterns\n\nLasting knowledge about the code goes here.\n";

/// Logs the finished tasks `keys` with the worker's note, if the run's plan has a log.
///
/// If no other task is left, moves `plan_files` into the archive and returns their new paths.
pub fn log_tasks(run: &Run, keys: &[String], note: &str, plan_files: &[String]) -> Result<Vec<String>> {
    let Some(folder) = loop_folder(run) else { return Ok(Vec::new()) };
    let today = ZonedDateTime::now().date();
    let path = run.worktree.join(folder).join(LOG_NAME);
    let mut log = fs::read(&path).unwrap_or_default();
    if log.is_empty() {
        log.extend(LOG_HEADER.bytes());
    }
    log.extend(log_entry(run, keys, Published::new(note).as_str(), today).bytes());
    fs::write(&path, log)?;

    let is_complete = run.unfinished_tasks().all(|state| keys.contains(&state.key));
    if !is_complete {
        return Ok(Vec::new());
    }
    let name = format!("{folder}/archive/{today}-{}-complete", run.branch.replace('/', "-"));
    archive(&run.worktree, plan_files, &name)
}

/// Returns the path of the log within a checkout, if the run's plan has a log.
pub fn progress_file(run: &Run) -> Option<String> {
    loop_folder(run).map(|folder| format!("{folder}/{LOG_NAME}"))
}

/// Whether `path` is such a log, archived or not.
pub fn is_progress(path: &str) -> bool {
    Path::new(path).ends_with(LOG_NAME) && path.split('/').any(|folder| folder == LOOP_FOLDER)
}

/// Returns a pathspec for the logs. They quote workers, so reviewers are not shown them.
pub fn notes_pathspec(run: &Run) -> Option<String> {
    loop_folder(run).map(|folder| format!("{folder}/*{LOG_NAME}"))
}

/// Returns the plan's folder within a checkout, if the plan is a PRD in a `codex-loop` folder.
fn loop_folder(run: &Run) -> Option<&str> {
    let (folder, _) = run.plan_file()?.rsplit_once('/')?;
    if run.plan.rule == Rule::Prd && Path::new(folder).ends_with(LOOP_FOLDER) { Some(folder) } else { None }
}

fn log_entry(run: &Run, keys: &[String], note: &str, today: Date) -> String {
    let mut entry = String::new();
    for state in run.tasks_of(keys) {
        entry.push_str(&format!("\n## {today} - {}\n{}\n", state.task.id, state.task.title));
    }
    let note = text::line(note, 1000);
    if !note.is_empty() {
        entry.push_str(&format!("The worker's note: {note}\n"));
    }
    entry
}

/// Moves `files` into a new folder, and returns their new paths. The folder is `name`, with a number if `name` is
/// taken. All paths are relative to `top`.
fn archive(top: &Path, files: &[String], name: &str) -> Result<Vec<String>> {
    let mut folder = name.to_owned();
    let mut number = 1;
    while top.join(&folder).exists() {
        number += 1;
        folder = format!("{name}-{number}");
    }
    fs::create_dir_all(top.join(&folder))?;
    let mut archived = Vec::new();
    for file in files {
        let new_path = format!("{folder}/{}", file_name(file));
        fs::rename(top.join(file), top.join(&new_path)).with_context(|| format!("cannot archive {file}"))?;
        archived.push(new_path);
    }
    Ok(archived)
}
