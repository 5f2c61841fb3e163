//! Undoes what an agent's stream says that it wrote into the user's own checkout. The user may be editing
//! there at the same time, so nothing else is touched.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::agent::{FileChange, FileWrite, WriteStatus};
use crate::git::{FileState, Repo, Uncommitted};
use crate::model::Run;
use crate::process::secrets::env_file::is_env_file;
use crate::process::{self, Site};

#[derive(Debug, PartialEq, Eq)]
enum Undo {
    NothingChanged,
    /// `None` removes the file.
    Put(Option<Vec<u8>>),
    /// The agent's change cannot be told from the user's.
    Impossible,
}

/// Keeps the user's uncommitted work, before a call that works at `site`.
pub async fn keep_users_work(repo: &Repo, run: &Run, site: &Site) -> Result<Vec<Uncommitted>> {
    let prefix = format!("refs/autopilot/{}/uncommitted", run.name);
    // The ledger has the plan, and an env file belongs in no commit.
    let stays_out = |path: &str| Some(path) == run.plan_file() || is_env_file(path);
    let mut kept = Vec::new();
    for top in &site.users {
        kept.extend(repo.keep_uncommitted(top, &prefix, stays_out).await?);
    }
    Ok(kept)
}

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
        let path = path.to_string_lossy().into_owned();
        let now = if file.is_file() { Some(fs::read(&file)?) } else { None };
        match plan_undo(&repo.earlier_state(work, &path).await?, now.as_deref(), &changes) {
            Undo::NothingChanged => {}
            Undo::Put(content) => {
                let sum = crc32fast::hash(&[path.as_bytes(), &now.unwrap_or_default()].concat());
                let name = format!("refs/autopilot/{}/stray-{sum:08x}", run.name);
                repo.keep_files(
                    &name,
                    &work.top,
                    std::slice::from_ref(&path),
                    "An agent's write outside its worktree",
                )
                .await?;
                put(&file, content).with_context(|| format!("cannot restore {}", file.display()))?;
                tracing::warn!(
                    "the agent changed {path} in your own checkout; that is undone, and {name} has it"
                );
            }
            Undo::Impossible => tracing::warn!(
                "the agent changed {path} in your own checkout, and that could not be undone safely; check the file{}",
                work.backup_of(&path)
                    .map(|name| format!(" against `git show {name}:{path}`"))
                    .unwrap_or_default()
            ),
        }
    }
    Ok(())
}

fn put(file: &Path, content: Option<Vec<u8>>) -> std::io::Result<()> {
    let Some(content) = content else { return fs::remove_file(file) };
    fs::create_dir_all(file.parent().unwrap_or(file))?;
    fs::write(file, content)
}

/// `before` and `now` are the file before and after the call, and `changes` are the agent's, in their order.
fn plan_undo(before: &FileState, now: Option<&[u8]>, changes: &[&FileChange]) -> Undo {
    let earlier = match before {
        FileState::Absent => Some(None),
        FileState::Content(content) => Some(Some(content.as_slice())),
        FileState::Unknown => None,
    };
    if earlier == Some(now) {
        return Undo::NothingChanged;
    }
    let mut states = vec![before.clone()];
    for change in changes {
        states.push(apply(&states[states.len() - 1], change));
    }
    let is_agents_alone = match &states[changes.len()] {
        FileState::Absent => now.is_none(),
        FileState::Content(content) => now == Some(content),
        FileState::Unknown => true,
    };
    if is_agents_alone && let Some(earlier) = earlier {
        return Undo::Put(earlier.map(Vec::from));
    }
    // The user has edited the file too, so each of the agent's changes is taken back where it still stands.
    let Some(mut text) = now.and_then(|now| String::from_utf8(now.into()).ok()) else {
        return Undo::Impossible;
    };
    for (change, state) in changes.iter().zip(&states).rev() {
        let old_text = if let FileState::Content(old) = state { str::from_utf8(old).ok() } else { None };
        let (old, new) = match (change, old_text) {
            (FileChange::Replace { old, new, .. }, _) => (old.as_str(), new),
            (FileChange::Content(new), Some(old)) => (old, new),
            _ => return Undo::Impossible,
        };
        if new.is_empty() || text.matches(new).count() != 1 || old_text.is_some_and(|old| old.contains(new)) {
            return Undo::Impossible;
        }
        text = text.replacen(new, old, 1);
    }
    Undo::Put(Some(text.into()))
}

fn apply(state: &FileState, change: &FileChange) -> FileState {
    match (change, state) {
        (FileChange::Content(content), _) => FileState::Content(content.clone().into()),
        (FileChange::Delete, _) => FileState::Absent,
        (FileChange::Replace { old, new, all }, FileState::Content(content)) => {
            let count = if *all { usize::MAX } else { 1 };
            FileState::Content(String::from_utf8_lossy(content).replacen(old, new, count).into())
        }
        // An edit of nothing is how some agents make a file.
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
        let put = |text: &str| Undo::Put(Some(text.into()));
        let write = || FileChange::Content("stray\n".into());
        let edit = || FileChange::Replace { old: "one".into(), new: "1".into(), all: false };
        let cases = [
            (had("mine\n"), write(), Some("stray\n"), put("mine\n")),
            (had("mine\n"), write(), Some("mine\n"), Undo::NothingChanged),
            (had("mine\n"), write(), Some("stray\nlater\n"), put("mine\nlater\n")),
            (had("mine\n"), write(), Some("typed again\n"), Undo::Impossible),
            (FileState::Absent, write(), Some("stray\n"), Undo::Put(None)),
            (FileState::Absent, write(), Some("the user's\n"), Undo::Impossible),
            (FileState::Unknown, write(), Some("stray\n"), Undo::Impossible),
            (had("one two"), edit(), Some("1 two"), put("one two")),
            (had("one two"), edit(), Some("1 two three"), put("one two three")),
            (had("one two 1"), edit(), Some("one 2 1"), Undo::Impossible),
            (FileState::Unknown, edit(), Some("1 two"), put("one two")),
            (had("mine\n"), FileChange::Delete, None, put("mine\n")),
            (had("mine\n"), FileChange::Unknown, Some("patched\n"), put("mine\n")),
        ];
        for (before, change, now, expected) in cases {
            let undo = plan_undo(&before, now.map(str::as_bytes), &[&change]);
            assert_eq!(undo, expected, "{before:?}, {change:?}, {now:?}");
        }
    }
}
