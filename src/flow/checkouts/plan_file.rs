//! Keeps the plan the user's. Only the driver changes it, and only to say what is done.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::attempts::{keep_attempt, tree_before};
use crate::flow::context::RunContext;
use crate::model::{Attempt, Event, Problem, Rule, Run, Source, Splice, Subject, text};
use crate::process::{self, secrets};
use crate::report::terminal;
use crate::source::{self, PlanFile, mark_changed_tasks, read_plan};
use crate::store::views;

/// A PRD in a folder of this name keeps a log beside it, and is archived when it is complete.
const LOOP_FOLDER: &str = "codex-loop";

const PROGRESS: &str = "progress.txt";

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

/// The folder of such a PRD, from the top of the checkout.
fn loop_folder(run: &Run) -> Option<&str> {
    let (folder, _) = run.plan_file()?.rsplit_once('/')?;
    (run.plan.rule == Rule::Prd && Path::new(folder).ends_with(LOOP_FOLDER)).then_some(folder)
}

pub fn progress_file(run: &Run) -> Option<String> {
    loop_folder(run).map(|folder| format!("{folder}/{PROGRESS}"))
}

pub fn is_progress(path: &str) -> bool {
    Path::new(path).ends_with(PROGRESS) && path.split('/').any(|folder| folder == LOOP_FOLDER)
}

/// A pathspec for the files that quote workers, which reviewers are not to be shown.
pub fn notes_pathspec(run: &Run) -> Option<String> {
    loop_folder(run).map(|folder| format!("{folder}/*{PROGRESS}"))
}

/// The files in `commit` that are the driver's to write.
pub async fn plan_files(ctx: &RunContext, commit: &str) -> Result<Vec<String>> {
    let run = ctx.run();
    let Some(plan) = run.plan_file() else { return Ok(Vec::new()) };
    if ctx.repo.file(commit, plan).await?.is_none() {
        return Ok(Vec::new());
    }
    Ok([plan.into()].into_iter().chain(progress_file(&run)).collect())
}

/// `tree` without the agent's edits of the plan. Its own ticks would claim what only the gate can tell.
pub async fn spare_plan(ctx: &RunContext, attempt: &Attempt, tree: &str) -> Result<String> {
    let (before, mut edited, mut are_ticks) = (tree_before(ctx, attempt).await?, Vec::new(), true);
    for path in plan_files(ctx, &attempt.head).await? {
        let (old, new) = (ctx.repo.file(&before, &path).await?, ctx.repo.file(tree, &path).await?);
        let is_free = ctx.run().is_waived(&format!("locked:{path}"))
            || matches!(&attempt.subject, Subject::Conflict { paths, .. } if paths.contains(&path));
        if old != new && !is_free {
            are_ticks &= old.zip(new).is_some_and(|(old, new)| source::differs_only_in_ticks(&old, &new));
            edited.push(path);
        }
    }
    if !are_ticks {
        keep_attempt(ctx, attempt, tree, &attempt.head).await?;
        terminal::note(&format!(
            "the agent's edits of {} are undone, and `git show {}` has them; `autopilot waive locked:PATH REASON` allows such edits",
            edited.join(" and "),
            ctx.run().backup_ref(&attempt.key(), tree)
        ));
    }
    ctx.worktree.checkout()?.revert_paths(tree, &before, &edited).await
}

/// Marks the attempt's tasks as done in the worktree's plan, if git tracks one, and names the files written.
pub async fn tick(ctx: &RunContext, attempt: &Attempt, note: &str) -> Result<Vec<String>> {
    let (keys, mut written) = (attempt.subject.keys(), plan_files(ctx, &attempt.head).await?);
    let run = ctx.run();
    let is_plain = |path: &String| !run.worktree.join(path).is_symlink();
    let Some(plan) = written.first().filter(|_| written.iter().all(is_plain)).cloned() else {
        return Ok(Vec::new());
    };
    let path = run.worktree.join(&plan);
    let file = edited_original(&run).map(|file| source::tick(&file, &accepted(&run)).unwrap_or(file));
    let ticked = file.or(fs::read(&path).ok()).and_then(|file| source::tick(&file, keys));
    let Some(ticked) = ticked else { return Ok(Vec::new()) };
    fs::write(&path, ticked).with_context(|| format!("cannot write {}", path.display()))?;
    if let Some(folder) = loop_folder(&run) {
        let today = jiff::ZonedDateTime::now().date();
        let mut log = fs::read(run.worktree.join(folder).join(PROGRESS)).unwrap_or_default();
        log.extend(
            progress_entry(&run, keys, secrets::Published::new(note).as_str(), today, log.is_empty()).bytes(),
        );
        fs::write(run.worktree.join(folder).join(PROGRESS), log)?;
        if run.unfinished_tasks().all(|state| keys.contains(&state.key)) {
            let name = format!("{folder}/archive/{today}-{}-complete", run.branch.replace('/', "-"));
            written.extend(archive(&run.worktree, &written, &name)?);
        }
    }
    Ok(written)
}

/// Settles a merge's conflict in the plan, if the branch has only added ticks to what `base` has or had.
/// Gives the conflicts that are left.
pub async fn reconcile_plan(ctx: &RunContext, base: &str, mut conflicts: Vec<String>) -> Result<Vec<String>> {
    let run = ctx.run();
    let Some(path) = run.plan_file().filter(|path| conflicts.iter().any(|own| own == path)) else {
        return Ok(conflicts);
    };
    let (ours, forked) =
        (ctx.repo.file(&run.head, path).await?, ctx.repo.file(&run.base.commit, path).await?);
    let Some((ours, theirs)) = ours.zip(ctx.repo.file(base, path).await?) else { return Ok(conflicts) };
    if forked.iter().chain([&theirs]).any(|other| source::differs_only_in_ticks(&ours, other)) {
        fs::write(run.worktree.join(path), source::tick(&theirs, &accepted(&run)).unwrap_or(theirs))?;
        conflicts.retain(|own| own != path);
    }
    Ok(conflicts)
}

/// Marks what was accepted in `.autopilot/plan.md`.
pub fn tick_own_copy(ctx: &RunContext) -> Result<()> {
    let run = ctx.run();
    let keys = accepted(&run);
    let ticked = Some(&keys)
        .filter(|keys| !keys.is_empty())
        .and_then(|keys| source::tick(run.plan.text.as_bytes(), keys));
    let splice = ticked
        .and_then(|bytes| String::from_utf8(bytes).ok())
        .map(|new| Splice::between(&run.plan.text, &new));
    drop(run);
    ctx.recorder.record_all(splice.map(|splice| Event::PlanTicked { splice }))
}

/// The plan as a person has edited its tracked file on the run's branch, between the head and `tip`.
pub async fn plan_edited_by(ctx: &RunContext, tip: &str) -> Result<Option<Event>> {
    let run = ctx.run();
    let Some(path) = run.plan_file() else { return Ok(None) };
    let (old, new) = (ctx.repo.file(&run.head, path).await?, ctx.repo.file(tip, path).await?);
    let Some(text) = new.as_ref().filter(|_| new != old).and_then(|bytes| text::decode(bytes)) else {
        return Ok(None);
    };
    let text = secrets::mask(&text).into_owned();
    let is_in_use = |file: &str| source::differs_only_in_ticks(file.as_bytes(), run.plan.text.as_bytes());
    if run.plan.is_edited_file
        && !is_in_use(&text)
        && !old.and_then(|old| text::decode(&old)).is_some_and(|old| is_in_use(&old))
    {
        let problem = Problem::usage(format!(
            "{path} was edited both in your checkout and in {}",
            run.worktree.display()
        ));
        return Err(problem.hint("put all the edits into one of them, and copy it over the other").into());
    }
    let plan = source::mark_changed_tasks(read_plan(&text, path)?, &run);
    // A finished task that is reworded under its tick would else be delivered as done.
    let is_taken_up = run.read_plan().continues_as(&plan) || plan.tasks.iter().any(|task| task.is_changed);
    Ok(is_taken_up.then_some(Event::PlanSet { text, plan, file_sum: None }))
}

fn accepted(run: &Run) -> Vec<String> {
    run.tasks.iter().filter(|state| state.accepted).map(|state| state.key.clone()).collect()
}

/// The user's file, if the run follows an edit of it that the branch may lack. One that holds a secret
/// has another sum than its masked text, and so stays with the user.
fn edited_original(run: &Run) -> Option<Vec<u8>> {
    let Some(Source::Plan { path, .. }) = run.source.as_ref().filter(|_| run.plan.is_edited_file) else {
        return None;
    };
    let is_followed =
        |file: &Vec<u8>| text::decode(file).map(|text| crc32fast::hash(text.as_bytes())) == run.plan.file_sum;
    fs::read(path).ok().filter(is_followed)
}

fn progress_entry(
    run: &Run,
    keys: &[String],
    note: &str,
    today: jiff::civil::Date,
    is_first: bool,
) -> String {
    let opening =
        if is_first { "## Codebase Patterns\n\nLasting knowledge about the code goes here.\n" } else { "" };
    let headings =
        run.tasks_of(keys).map(|state| format!("\n## {today} - {}\n{}\n", state.task.id, state.task.title));
    let note = Some(text::line(note, 1000))
        .filter(|note| !note.is_empty())
        .map(|note| format!("The worker's note: {note}\n"));
    [opening.into()].into_iter().chain(headings).chain(note).collect()
}

/// Moves `files` into a new folder named after `name`, and gives their new paths.
fn archive(top: &Path, files: &[String], name: &str) -> Result<Vec<String>> {
    let mut names = (1..).map(|n| if n == 1 { name.into() } else { format!("{name}-{n}") });
    let folder: String = names.find(|name| !top.join(name).exists()).unwrap_or_default();
    fs::create_dir_all(top.join(&folder))?;
    let moved = |file: &String| {
        let new = format!("{folder}/{}", crate::gate::change::file_name(file));
        fs::rename(top.join(file), top.join(&new)).with_context(|| format!("cannot archive {file}"))?;
        Ok(new)
    };
    files.iter().map(moved).collect()
}

/// A person's edit of `.autopilot/plan.md`.
pub fn edited_plan(run: &Run) -> Result<Option<Event>> {
    let path = views::folder(&run.worktree).join("plan.md");
    let text = views::read_text(&path).map(|text| process::secrets::mask(&text).into_owned());
    let is_edit = |text: &String| {
        !text.trim().is_empty()
            && !run.tasks.is_empty()
            && run.goal.is_none()
            && Some(text) != text::decode(run.plan.text.as_bytes()).as_ref()
    };
    let Some(text) = text.filter(is_edit) else { return Ok(None) };
    let plan = mark_changed_tasks(read_plan(&text, &path.to_string_lossy())?, run);
    Ok(Some(Event::PlanSet { plan, text, file_sum: None }))
}
