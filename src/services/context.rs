//! What an agent needs to know to run the app: what changed, and how the projects around it are started.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use super::preconditions::must_have_worktree;
use super::{clues, running};
use crate::gate::{self, user_facing};
use crate::git::Repo;
use crate::model::Run;
use crate::process::secrets;
use crate::store::Store;

// The answer is limited, in bytes of compact JSON, because an agent reads it through a tool that cuts long output.
const MAX_BYTES_OF_FILES: usize = 8 << 10;
const MAX_BYTES_OF_FOLDERS: usize = 24 << 10;

const MAX_FOLDERS_SEARCHED: usize = 300;

#[derive(Serialize)]
struct ChangedFile {
    path: String,
    status: &'static str,
    user_facing: bool,
}

/// Returns the answer of `autopilot runtime-context`: the changed files, how the projects that hold them are run, and
/// the services that are running. Secrets are masked.
pub async fn context(repo: &Repo, store: &Store, run: &Run) -> Result<Value> {
    must_have_worktree(run)?;
    let mut changed = changed_files(repo, run).await?;
    // The files that a user can see come first, so that the list is cut where it matters least.
    changed.sort_by_key(|file| !file.user_facing);
    clues::learn_secrets(&run.worktree);
    let searched = folders(changed.iter().map(|file| file.path.as_str()));
    let described = searched.into_iter().filter_map(|folder| clues::describe(&run.worktree, folder));
    let (folders, folders_left_out) = take_what_fits(described, MAX_BYTES_OF_FOLDERS);
    let (files, files_left_out) = take_what_fits(changed.iter().map(|file| json!(file)), MAX_BYTES_OF_FILES);
    let mut answer = json!({
        "ticket": run.name,
        "worktree": run.worktree.to_string_lossy(),
        "base": run.base.commit,
        "head": run.head,
        "user_facing": changed.iter().any(|file| file.user_facing),
        "changed_files": files,
        "folders": folders,
        "left_out": {"changed_files": files_left_out, "folders": folders_left_out},
        "services": serde_json::to_value(running::live(store))?,
    });
    secrets::mask_json(&mut answer);
    Ok(answer)
}

async fn changed_files(repo: &Repo, run: &Run) -> Result<Vec<ChangedFile>> {
    let mut changed = Vec::new();
    gate::each_change(repo, &run.base.commit, &run.head, |change| {
        let status = match (&change.old, &change.new) {
            (None, _) => "added",
            (_, None) => "deleted",
            _ if change.paths().len() > 1 => "renamed",
            _ => "modified",
        };
        let user_facing = user_facing::is_user_facing(change);
        changed.push(ChangedFile { path: change.path().into(), status, user_facing });
    })
    .await?;
    Ok(changed)
}

/// Returns the top folder, and then the folders above each path, the nearest first. No folder is listed twice.
fn folders<'a>(paths: impl Iterator<Item = &'a str>) -> Vec<&'a Path> {
    let above = paths.flat_map(|path| Path::new(path).ancestors().skip(1));
    let mut seen = HashSet::new();
    let all = [Path::new("")].into_iter().chain(above);
    all.filter(|folder| seen.insert(*folder)).take(MAX_FOLDERS_SEARCHED).collect()
}

/// Returns the items that fit into `room` bytes, and how many were left out. The first item is always taken.
fn take_what_fits(items: impl Iterator<Item = Value>, mut room: usize) -> (Vec<Value>, usize) {
    let mut kept = Vec::new();
    let mut left_out = 0;
    for item in items {
        let size = item.to_string().len();
        if size <= room || kept.is_empty() {
            room = room.saturating_sub(size);
            kept.push(item);
        } else {
            left_out += 1;
        }
    }
    (kept, left_out)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_top_comes_first_and_no_folder_twice() {
        let found = folders(["web/src/a.ts", "web/b.ts", "c.md", "api/d.go"].into_iter());
        assert_eq!(found, ["", "web/src", "web", "api"].map(Path::new));
    }

    #[test]
    fn what_has_no_room_is_counted() {
        let items = [json!("1234"), json!("too long to fit"), json!(1)];
        assert_eq!(take_what_fits(items.into_iter(), 8), (vec![json!("1234"), json!(1)], 1));
    }
}
