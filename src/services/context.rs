//! What an agent needs to know to run the app: what changed, and how the projects around it are started.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use super::clues;
use crate::gate::{self, facing};
use crate::git::Repo;
use crate::model::Run;
use crate::process::secrets;
use crate::store::Store;

/// Bytes of compact JSON. The answer is read by a model, through a tool that cuts long output.
const FILES_ROOM: usize = 8 << 10;
const FOLDERS_ROOM: usize = 24 << 10;
const FOLDERS_SEARCHED: usize = 300;

#[derive(Serialize)]
struct Changed {
    path: String,
    status: &'static str,
    user_facing: bool,
}

pub async fn context(repo: &Repo, store: &Store, run: &Run) -> Result<Value> {
    super::must_have_worktree(run)?;
    let mut changed = Vec::new();
    gate::each_change(repo, &run.base.commit, &run.head, |change| {
        let status = match (&change.old, &change.new) {
            (None, _) => "added",
            (_, None) => "deleted",
            _ if change.paths().len() > 1 => "renamed",
            _ => "modified",
        };
        changed.push(Changed {
            path: change.path().into(),
            status,
            user_facing: facing::is_user_facing(change),
        });
    })
    .await?;
    // What has no room is then what matters least.
    changed.sort_by_key(|file| !file.user_facing);
    clues::learn_secrets(&run.worktree);
    let folders = folders(changed.iter().map(|file| file.path.as_str()));
    let described = folders.into_iter().filter_map(|folder| clues::describe(&run.worktree, folder));
    let (folders, folders_left_out) = within(described, FOLDERS_ROOM);
    let (files, files_left_out) = within(changed.iter().map(|file| json!(file)), FILES_ROOM);
    let mut answer = json!({
        "ticket": run.name,
        "worktree": run.worktree.to_string_lossy(),
        "base": run.base.commit,
        "head": run.head,
        "user_facing": changed.iter().any(|file| file.user_facing),
        "changed_files": files,
        "folders": folders,
        "left_out": {"changed_files": files_left_out, "folders": folders_left_out},
        "services": serde_json::to_value(super::live(store))?,
    });
    secrets::mask_json(&mut answer);
    Ok(answer)
}

/// The top, and then the folders above each path, the nearest first.
fn folders<'a>(paths: impl Iterator<Item = &'a str>) -> Vec<&'a Path> {
    let (above, mut seen) = (paths.flat_map(|path| Path::new(path).ancestors().skip(1)), HashSet::new());
    let all = [Path::new("")].into_iter().chain(above);
    all.filter(|folder| seen.insert(*folder)).take(FOLDERS_SEARCHED).collect()
}

/// The items that fit, and how many do not. The first always does.
fn within(items: impl Iterator<Item = Value>, mut room: usize) -> (Vec<Value>, usize) {
    let (mut kept, mut left_out) = (Vec::new(), 0);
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
        assert_eq!(within(items.into_iter(), 8), (vec![json!("1234"), json!(1)], 1));
    }
}
