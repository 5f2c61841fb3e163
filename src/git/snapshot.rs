//! Turns a checkout's working files into a tree, without touching git's own index.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::Result;

use super::checkout::{SNAPSHOT_INDEX, TRUSTED_INDEX};
use super::command::split_nul;
use super::excluded_paths::BY_PRODUCTS;
use super::generated::{has_marker, is_generated};
use super::{Checkout, Repo};
use crate::model::TreeId;
use crate::process::interrupt;

/// How `git ls-files -t` starts the item of an untracked file.
const UNTRACKED_TAG: &[u8] = b"? ";

/// The hash with which an index file ends.
type Checksum = [u8; 20];

/// What a checkout remembers of its latest snapshot.
#[derive(Default)]
pub(super) struct LatestSnapshot {
    nested_repositories: Vec<String>,
    generated_folders: Vec<String>,
    cached_tree: Option<CachedTree>,
}

/// The tree that was written from the index with this checksum.
struct CachedTree {
    checksum: Checksum,
    tree: TreeId,
}

impl Checkout {
    /// Returns the working files as a tree.
    pub async fn snapshot(&self) -> Result<TreeId> {
        self.repair_git_file()?;
        match self.snapshot_from_trusted_index().await {
            Err(error) if !interrupt::requested() => {
                tracing::debug!("{error:#}");
                self.rebuild_trusted_index().await?;
                self.snapshot_from_trusted_index().await
            }
            result => result,
        }
    }

    /// Replaces a damaged index. The index holds nothing that the head lacks, so this costs only time.
    async fn rebuild_trusted_index(&self) -> Result<()> {
        self.latest_snapshot.borrow_mut().cached_tree = None;
        for name in [TRUSTED_INDEX, &format!("{TRUSTED_INDEX}.lock")] {
            let _ = fs::remove_file(self.git_dir.join(name));
        }
        self.with_trusted_index().run(&["reset", "--quiet"]).await
    }

    pub(super) async fn snapshot_from_trusted_index(&self) -> Result<TreeId> {
        self.copy_index(TRUSTED_INDEX, SNAPSHOT_INDEX)?;
        let git = self.with_snapshot_index();
        let list_changed = ["ls-files", "-z", "-t", "--others", "--modified", "--exclude-standard"];
        let listing = git.bytes(&[&list_changed[..], &BY_PRODUCTS[..]].concat()).await?;
        let excluded = self.excluded_paths();
        let gitmodules = fs::read_to_string(self.path.join(".gitmodules")).unwrap_or_default();
        let mut generated = self.find_generated_folders(&listing).await?;

        let mut paths = Vec::new();
        let mut nested = Vec::new();
        for item in split_nul(&listing) {
            let Some((tag, raw_path)) = item.split_at_checked(UNTRACKED_TAG.len()) else { continue };
            let path = String::from_utf8_lossy(raw_path);
            let is_in_generated = || generated.iter().any(|folder| Path::new(&*path).starts_with(folder));
            if tag == UNTRACKED_TAG && (excluded.contains(&path) || is_in_generated()) {
                continue;
            }
            // git lists a folder only if it is a repository, and that belongs in the tree only as a submodule.
            if let Some(folder) = path.strip_suffix('/')
                && !gitmodules.contains(&format!("= {folder}\n"))
            {
                nested.push(folder.to_owned());
            } else {
                paths.push(raw_path.strip_suffix(b"/").unwrap_or(raw_path));
            }
        }
        generated.retain(|folder| !excluded.contains(folder));
        self.latest_snapshot.borrow_mut().nested_repositories = nested;
        self.latest_snapshot.borrow_mut().generated_folders = generated;

        if !paths.is_empty() {
            // git lists removals last. They must be applied first, in case a folder became a file or a link.
            paths.reverse();
            let update = ["update-index", "--add", "--remove", "--replace", "-z", "--stdin"];
            git.with_stdin(&update, paths.join(&0)).await?;
        }
        self.latest_snapshot_tree().await
    }

    /// Returns the folders around a listing's untracked files that a tool has filled and that hold no tracked
    /// file. Of two such folders within each other, only the outer is returned.
    async fn find_generated_folders(&self, listing: &[u8]) -> Result<Vec<String>> {
        let mut examined = BTreeSet::new();
        let mut found: Vec<String> = Vec::new();
        for path in split_nul(listing).filter_map(|item| item.strip_prefix(UNTRACKED_TAG)) {
            let path = String::from_utf8_lossy(path);
            for (end, _) in path.match_indices('/') {
                let folder = &path[..end];
                if found.iter().any(|generated| generated == folder) {
                    break;
                }
                if !examined.insert(folder.to_owned()) {
                    continue;
                }
                let full_path = self.path.join(folder);
                if is_generated(Path::new(folder), |marker| has_marker(&full_path, marker))
                    && !self.has_tracked_files(folder).await?
                {
                    found.push(folder.into());
                    break;
                }
            }
        }
        Ok(found)
    }

    async fn has_tracked_files(&self, folder: &str) -> Result<bool> {
        let job = self.with_trusted_index().job(&["--literal-pathspecs", "ls-files", "--", folder]);
        Ok(!job.output_within(1).await?.stdout.is_empty())
    }

    /// Returns the tree of the latest snapshot. Most snapshots find nothing changed, so the tree is written
    /// only if the index differs from the one that the last tree was written from.
    pub(super) async fn latest_snapshot_tree(&self) -> Result<TreeId> {
        let checksum = self.snapshot_index_checksum();
        if let Some(cached) = &self.latest_snapshot.borrow().cached_tree
            && Some(cached.checksum) == checksum
        {
            return Ok(cached.tree.clone());
        }
        let tree = self.with_snapshot_index().tree_id(&["write-tree"]).await?;
        // Writing the tree also rewrites the index, so the checksum is read again.
        self.latest_snapshot.borrow_mut().cached_tree =
            self.snapshot_index_checksum().map(|checksum| CachedTree { checksum, tree: tree.clone() });
        Ok(tree)
    }

    /// Returns the hash at the end of the snapshot's index. With `index.skipHash` git writes zeros there, which
    /// identify nothing.
    fn snapshot_index_checksum(&self) -> Option<Checksum> {
        let index = File::open(self.git_dir.join(SNAPSHOT_INDEX)).ok()?;
        let mut checksum = Checksum::default();
        let offset = index.metadata().ok()?.len().checked_sub(checksum.len() as u64)?;
        index.read_exact_at(&mut checksum, offset).ok()?;
        if checksum == Checksum::default() { None } else { Some(checksum) }
    }

    /// Returns the folders that the latest snapshot left out because a tool had filled them.
    pub fn generated_folders(&self) -> Vec<String> {
        self.latest_snapshot.borrow().generated_folders.clone()
    }

    /// Returns the repositories that the latest snapshot left out because they are not submodules. Those among
    /// the excluded paths are not named.
    pub fn nested_repositories(&self) -> Vec<String> {
        self.latest_snapshot.borrow().nested_repositories.clone()
    }

    /// Takes a snapshot, and returns the files of `tree` that have been changed or deleted.
    pub async fn changed_since(&self, repo: &Repo, tree: &TreeId) -> Result<Vec<String>> {
        let changes = repo.changes(tree, &self.snapshot().await?).await?;
        Ok(changes.into_iter().filter_map(|change| change.old).map(|old| old.path).collect())
    }
}
