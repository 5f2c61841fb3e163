//! Merges into a checkout of the user's, and takes such a merge back. Their own changes outlast both.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};

use super::Repo;
use super::command::{Git, items};
use super::diff::Entry;

/// How many paths go on one command line.
const BATCH: usize = 200;

impl Repo {
    /// The untracked files at `top` that going from `before` to `tree` would overwrite. git spares the
    /// ignored ones only in a fast-forward, whatever it is told.
    pub async fn in_the_way(&self, top: &Path, before: &str, tree: &str) -> Result<Vec<String>> {
        let obstacle = |path: String| {
            let is_file = |above: &&Path| top.join(above).symlink_metadata().is_ok_and(|it| !it.is_dir());
            let file = Path::new(&path).ancestors().filter(is_file).last();
            let file = file.map(|file| file.to_string_lossy().into_owned());
            file.or_else(|| top.join(&path).exists().then_some(path))
        };
        let is_new =
            |entry: &Entry| entry.old.as_ref().map(|it| &it.path) != entry.new.as_ref().map(|it| &it.path);
        let added = self.changes(before, tree).await?.into_iter().filter(is_new).filter_map(|it| it.new);
        let obstacles: BTreeSet<String> = added.filter_map(|side| obstacle(side.path)).collect();
        let mut found = Vec::new();
        for batch in Vec::from_iter(obstacles.iter().map(String::as_str)).chunks(BATCH) {
            let listing = [&["--literal-pathspecs", "ls-files", "-z", "--others", "--"], batch].concat();
            let listing = Git::at(top).bytes(&listing, Vec::new()).await?;
            found.extend(items(&listing).map(|item| String::from_utf8_lossy(item).into_owned()));
        }
        Ok(found)
    }

    /// Restores the files at `top` that were merged since `before` and have changed again, since they would
    /// keep the merge from being taken back. `keep` is first given a commit that holds them.
    pub async fn restore_merged_files(
        &self,
        top: &Path,
        before: &str,
        keep: impl AsyncFnOnce(&str) -> Result<()>,
    ) -> Result<()> {
        let git = Git::at(top);
        let differing =
            ["diff", "-z", "--name-only", "--no-renames", "--diff-filter=d", before, "HEAD", "--"];
        let merged = git.bytes(&differing, Vec::new()).await?;
        let dirty =
            git.bytes(&["diff", "-z", "--name-only", "--no-renames", "HEAD", "--"], Vec::new()).await?;
        let dirty: BTreeSet<&[u8]> = items(&dirty).collect();
        let paths: Vec<&[u8]> = items(&merged).filter(|path| dirty.contains(path)).collect();
        if paths.is_empty() {
            return Ok(());
        }
        keep(&git.text(&["stash", "create"]).await?).await?;
        let restore = [
            "--literal-pathspecs",
            "checkout",
            "--quiet",
            "HEAD",
            "--pathspec-from-file=-",
            "--pathspec-file-nul",
        ];
        git.bytes(&restore, paths.join(&0)).await.map(drop)
    }

    /// The inner error is git's own account of what is in the way.
    pub async fn merge_into(
        &self,
        top: &Path,
        commit: &str,
        message: &str,
        limit: Duration,
    ) -> Result<Result<(), String>> {
        let options = [
            "merge",
            "--quiet",
            "--ff",
            "--commit",
            "--no-squash",
            "--no-autostash",
            "--no-overwrite-ignore",
        ];
        let job = Git::at(top).job(&options).args(["-m", message, commit]);
        let output = job.contained().limit(limit).output().await?;
        Ok(if output.ok() { Ok(()) } else { Err(output.complaint()) })
    }

    /// Puts `branch` back at `before`, if all that it has gained since is the merge of `merged`. Says whether it moved.
    pub async fn undo_merge(&self, branch: &str, before: &str, merged: &str) -> Result<bool> {
        let checkout = self.worktree_of(branch).await?.map(|top| Git::at(&top));
        if let Some(git) = &checkout
            && git.ask(&["rev-parse", "--quiet", "--verify", "MERGE_HEAD"]).await?.as_deref() == Some(merged)
        {
            git.text(&["merge", "--abort"]).await?;
        }
        let Some(tip) = self.branch_tip(branch).await?.filter(|tip| tip != before) else { return Ok(false) };
        if tip != merged
            && self.git.text(&["rev-parse", &format!("{tip}^@")]).await? != format!("{before}\n{merged}")
        {
            bail!("it has other commits since");
        }
        match checkout {
            Some(git) => git.text(&["reset", "--quiet", "--keep", before]).await?,
            None => self.git.text(&["update-ref", &format!("refs/heads/{branch}"), before, &tip]).await?,
        };
        Ok(true)
    }
}
