//! Undoes what an agent adds to the stash or takes from it. All worktrees share one stash, which is the user's.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::trace::Trace;
use crate::git::Repo;
use crate::git::command::{Git, split_nul_text};
use crate::model::{CommitId, text};

#[derive(Serialize, Deserialize)]
pub(super) struct Entry {
    id: CommitId,
    /// When the entry was made, in seconds since 1970.
    time: i64,
    subject: String,
}

impl Entry {
    fn parse(line: &str) -> Option<Self> {
        let (id, rest) = line.split_once(' ')?;
        let (time, subject) = rest.split_once(' ')?;
        Some(Self { id: CommitId::from_git(id), time: time.parse().ok()?, subject: subject.into() })
    }

    fn was_made_on(&self, branch: &str) -> bool {
        self.subject.starts_with(&format!("WIP on {branch}:"))
            || self.subject.starts_with(&format!("On {branch}:"))
    }
}

impl Repo {
    /// Returns the entries of the stash, the newest first.
    pub(super) async fn stash_entries(&self) -> Result<Vec<Entry>> {
        if self.resolve("refs/stash").await?.is_none() {
            return Ok(Vec::new());
        }
        let listing = self.git.text(&["stash", "list", "--format=%H %ct %gs"]).await?;
        Ok(listing.lines().filter_map(Entry::parse).collect())
    }

    /// Moves the entries that were made on `branch` since the time `since` from the stash to refs under `prefix`.
    pub async fn unstash(&self, branch: &str, since: i64, prefix: &str) -> Result<()> {
        let should_move = |entry: &Entry| entry.time >= since && entry.was_made_on(branch);
        if !self.stash_entries().await?.iter().any(should_move) {
            return Ok(());
        }
        // git drops an entry by its position, and each drop shifts the older entries. So the stash is read
        // again under the lock, and the oldest entry is dropped first.
        let _lock = self.lock().await?;
        let entries = self.stash_entries().await?;
        for (position, entry) in entries.iter().enumerate().rev() {
            if should_move(entry) {
                self.set_ref(&format!("{prefix}/stash-{}", entry.id.short()), &entry.id).await?;
                self.git.run(&["stash", "drop", "--quiet", &format!("stash@{{{position}}}")]).await?;
            }
        }
        Ok(())
    }

    /// Puts back the entries of `before` that an agent in the checkout at `top` took off the stash, and removes
    /// their changes from that checkout. An entry that the user took off meanwhile is not put back.
    pub(super) async fn restore_stash(&self, before: &[Entry], top: &Path, trace: &Trace) -> Result<()> {
        let now = self.stash_entries().await?;
        let agent_applied = trace.used_stash(top, &["pop", "apply", "branch"]);
        let agent_dropped = trace.used_stash(top, &["pop", "drop", "clear", "branch"]);
        for entry in before.iter().rev() {
            let is_gone = now.iter().all(|remaining| remaining.id != entry.id);
            if !is_gone && !agent_applied {
                continue;
            }
            let was_in_checkout = self.reverse_stash_entry(entry, top).await?;
            let subject = text::line(&entry.subject, 100);
            if is_gone && (was_in_checkout || agent_dropped) {
                self.git.run(&["stash", "store", "--quiet", "-m", &entry.subject, entry.id.as_str()]).await?;
                tracing::warn!("the agent took “{subject}” off your stash; it is back, as the newest entry");
            } else if was_in_checkout {
                tracing::warn!("the agent applied “{subject}” from your stash; that is undone");
            }
            if is_gone && agent_applied && !was_in_checkout {
                self.restore_files_of(entry, top).await?;
            }
        }
        Ok(())
    }

    async fn show_stash(&self, entry: &Entry, options: &[&str]) -> Result<Vec<u8>> {
        // Some versions of git garble the path prefixes that `stash show` gets as options, so they are settings.
        let settings =
            ["diff.noprefix=false", "diff.mnemonicPrefix=false", "diff.srcPrefix=a/", "diff.dstPrefix=b/"];
        let mut args: Vec<&str> = settings.into_iter().flat_map(|setting| ["-c", setting]).collect();
        args.extend(["stash", "show", "--include-untracked", "--no-color", "--no-ext-diff", "--no-textconv"]);
        args.extend(options);
        args.push(entry.id.as_str());
        self.git.bytes(&args).await
    }

    /// Reverses the entry's changes in the checkout at `top`, if they are all there. Returns whether they were.
    async fn reverse_stash_entry(&self, entry: &Entry, top: &Path) -> Result<bool> {
        let patch = self.show_stash(entry, &["--patch", "--binary", "--unified=3"]).await?;
        let job = Git::at(top).job(&["apply", "--reverse", "--whitespace=nowarn"]);
        Ok(job.stdin(patch).output().await?.ok())
    }

    /// Backs up the files that the entry changes, and restores them from the commit that is checked out. This is
    /// for an agent that edited on top of the entry, so that its edits cannot be separated from the user's.
    async fn restore_files_of(&self, entry: &Entry, top: &Path) -> Result<()> {
        let listing = self.show_stash(entry, &["--name-only", "--no-renames", "-z"]).await?;
        let paths: Vec<String> = split_nul_text(&listing).collect();
        let backup = format!("refs/autopilot/stash-{}/edited", entry.id.short());
        self.keep_files(&backup, top, &paths, "An agent's edits on top of a stash entry").await?;
        let git = Git::at(top);
        for path in &paths {
            let restore = ["--literal-pathspecs", "checkout", "--quiet", "HEAD", "--", path];
            let is_in_head = git.try_text(&restore).await?.is_some();
            if !is_in_head {
                let _ = std::fs::remove_file(top.join(path));
            }
        }
        tracing::warn!(
            "the agent mixed its edits with your stash in {}; those files are restored, and `git show {backup}` has the edits",
            text::list(&paths, 5, ", ")
        );
        Ok(())
    }
}
