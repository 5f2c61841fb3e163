//! Undoes an agent's writes into the user's own checkout. The user may be editing there at the same time, so only
//! the writes that the agent's output reports are touched.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io, slice};

use anyhow::{Context, Result};

use crate::agent::{FileChange, FileWrite, WriteStatus};
use crate::git::{FileState, Repo, Uncommitted};
use crate::model::Run;
use crate::process::secrets::env_file::is_env_file;
use crate::process::{self, Site};

/// How to undo an agent's changes to one file.
#[derive(Debug, PartialEq, Eq)]
enum Undo {
    NothingChanged,
    /// Give the file this content. `None` removes the file.
    Restore(Option<Vec<u8>>),
    /// The agent's change cannot be told from the user's.
    Impossible,
}

/// Backs up the uncommitted work in the user's checkouts, so that [`undo`] knows each file's earlier content. Call it
/// before an agent works at `site`.
pub async fn keep_users_work(repo: &Repo, run: &Run, site: &Site) -> Result<Vec<Uncommitted>> {
    let prefix = format!("refs/autopilot/{}/uncommitted", run.name);
    // The plan needs no backup, since the ledger has it. An env file must not get into any commit.
    let is_excluded = |path: &str| Some(path) == run.plan_file() || is_env_file(path);
    let mut kept = Vec::new();
    for top in &site.users {
        kept.extend(repo.keep_uncommitted(top, &prefix, is_excluded).await?);
    }
    Ok(kept)
}

/// Undoes those of `writes` that went into one of the user's checkouts, and warns of each. `kept` is what
/// [`keep_users_work`] returned before the call.
pub async fn undo(
    repo: &Repo,
    run: &Run,
    site: &Site,
    kept: &[Uncommitted],
    writes: &[FileWrite],
) -> Result<()> {
    let mut by_file: BTreeMap<_, Vec<&FileChange>> = BTreeMap::new();
    for write in writes.iter().filter(|write| write.status != WriteStatus::Refused) {
        by_file.entry(process::real_path(&write.path)).or_default().push(&write.change);
    }
    for (file, changes) in by_file {
        let Some(path) = site.in_users_checkout(&file) else { continue };
        let Some(work) = kept.iter().find(|work| work.top.join(&path) == file) else { continue };
        undo_in_file(repo, run, work, &path, &changes).await?;
    }
    Ok(())
}

/// Undoes the agent's `changes` to the file `path` of the checkout that `work` backs up. The file as the agent left it
/// is kept under a ref.
async fn undo_in_file(
    repo: &Repo,
    run: &Run,
    work: &Uncommitted,
    path: &Path,
    changes: &[&FileChange],
) -> Result<()> {
    let file = work.top.join(path);
    let path = path.to_string_lossy().into_owned();
    let now = if file.is_file() { Some(fs::read(&file)?) } else { None };
    let before = repo.earlier_state(work, &path).await?;
    match plan_undo(&before, now.as_deref(), changes) {
        Undo::NothingChanged => {}
        Undo::Restore(content) => {
            let sum = crc32fast::hash(&[path.as_bytes(), &now.unwrap_or_default()].concat());
            let backup = format!("refs/autopilot/{}/stray-{sum:08x}", run.name);
            let message = "An agent's write outside its worktree";
            repo.keep_files(&backup, &work.top, slice::from_ref(&path), message).await?;
            write_or_remove(&file, content).with_context(|| format!("cannot restore {}", file.display()))?;
            tracing::warn!(
                "the agent changed {path} in your own checkout; that is undone, and {backup} has it"
            );
        }
        Undo::Impossible => {
            let advice = match work.backup_of(&path) {
                Some(backup) => format!("check the file against `git show {backup}:{path}`"),
                None => "check the file".into(),
            };
            tracing::warn!(
                "the agent changed {path} in your own checkout, and that could not be undone safely; {advice}"
            );
        }
    }
    Ok(())
}

fn write_or_remove(file: &Path, content: Option<Vec<u8>>) -> io::Result<()> {
    let Some(content) = content else { return fs::remove_file(file) };
    fs::create_dir_all(file.parent().unwrap_or(file))?;
    fs::write(file, content)
}

/// Decides how to undo the agent's `changes`, which are in the order made. `before` and `now` are the file before and
/// after the call.
fn plan_undo(before: &FileState, now: Option<&[u8]>, changes: &[&FileChange]) -> Undo {
    if is_known_to_be(before, now) {
        return Undo::NothingChanged;
    }
    let mut states_before = Vec::new();
    let mut after = before.clone();
    for change in changes {
        let next = apply(&after, change);
        states_before.push(after);
        after = next;
    }
    let only_agent_wrote = matches!(after, FileState::Unknown) || is_known_to_be(&after, now);
    match before {
        FileState::Absent if only_agent_wrote => Undo::Restore(None),
        FileState::Content(content) if only_agent_wrote => Undo::Restore(Some(content.clone())),
        // The user has edited the file too, or its earlier content is not known.
        _ => match revert_each(now, changes, &states_before) {
            Some(text) => Undo::Restore(Some(text.into())),
            None => Undo::Impossible,
        },
    }
}

/// Whether `state` is known to be `content`, where `None` stands for no file.
fn is_known_to_be(state: &FileState, content: Option<&[u8]>) -> bool {
    match state {
        FileState::Absent => content.is_none(),
        FileState::Content(known) => content == Some(known),
        FileState::Unknown => false,
    }
}

/// Takes each change out of the text `now`, the last change first. `states_before` has the file before each change.
/// Returns `None` unless the new text of every change stands in exactly one place, and is surely the agent's.
fn revert_each(now: Option<&[u8]>, changes: &[&FileChange], states_before: &[FileState]) -> Option<String> {
    let mut text = str::from_utf8(now?).ok()?.to_owned();
    for (change, state) in changes.iter().zip(states_before).rev() {
        let text_before =
            if let FileState::Content(content) = state { str::from_utf8(content).ok() } else { None };
        let (old, new) = match change {
            FileChange::Replace { old, new, .. } => (old.as_str(), new),
            FileChange::Content(new) => (text_before?, new),
            _ => return None,
        };
        let was_there_before = text_before.is_some_and(|before| before.contains(new));
        if new.is_empty() || text.matches(new).count() != 1 || was_there_before {
            return None;
        }
        text = text.replacen(new, old, 1);
    }
    Some(text)
}

/// Returns the state of a file after `change`.
fn apply(state: &FileState, change: &FileChange) -> FileState {
    match (change, state) {
        (FileChange::Content(content), _) => FileState::Content(content.clone().into()),
        (FileChange::Delete, _) => FileState::Absent,
        (FileChange::Replace { old, new, all }, FileState::Content(content)) => {
            let count = if *all { usize::MAX } else { 1 };
            FileState::Content(String::from_utf8_lossy(content).replacen(old, new, count).into())
        }
        // Some agents create a file by editing a file that does not exist.
        (FileChange::Replace { new, .. }, FileState::Absent) => FileState::Content(new.clone().into()),
        _ => FileState::Unknown,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_agents_change_is_undone() {
        let had = |text: &str| FileState::Content(text.into());
        let restore = |text: &str| Undo::Restore(Some(text.into()));
        let write = || FileChange::Content("stray\n".into());
        let edit = || FileChange::Replace { old: "one".into(), new: "1".into(), all: false };
        let cases = [
            (had("mine\n"), write(), Some("stray\n"), restore("mine\n")),
            (had("mine\n"), write(), Some("mine\n"), Undo::NothingChanged),
            (had("mine\n"), write(), Some("stray\nlater\n"), restore("mine\nlater\n")),
            (had("mine\n"), write(), Some("typed again\n"), Undo::Impossible),
            (FileState::Absent, write(), Some("stray\n"), Undo::Restore(None)),
            (FileState::Absent, write(), Some("the user's\n"), Undo::Impossible),
            (FileState::Unknown, write(), Some("stray\n"), Undo::Impossible),
            (had("one two"), edit(), Some("1 two"), restore("one two")),
            (had("one two"), edit(), Some("1 two three"), restore("one two three")),
            (had("one two 1"), edit(), Some("one 2 1"), Undo::Impossible),
            (FileState::Unknown, edit(), Some("1 two"), restore("one two")),
            (had("mine\n"), FileChange::Delete, None, restore("mine\n")),
            (had("mine\n"), FileChange::Unknown, Some("patched\n"), restore("mine\n")),
        ];
        for (before, change, now, expected) in cases {
            let undo = plan_undo(&before, now.map(str::as_bytes), &[&change]);
            assert_eq!(undo, expected, "{before:?}, {change:?}, {now:?}");
        }
    }
}
