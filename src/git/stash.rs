//! All worktrees share one stash, which is the user's. What an agent adds to it or takes from it is undone.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Repo;
use super::command::{Git, items};
use super::trace::Trace;
use crate::model::text;

#[derive(Serialize, Deserialize)]
pub(super) struct Entry {
    id: String,
    time: i64,
    subject: String,
}

impl Repo {
    /// The newest first.
    pub(super) async fn stash(&self) -> Result<Vec<Entry>> {
        if self.resolve("refs/stash").await?.is_none() {
            return Ok(Vec::new());
        }
        let entry = |line: &str| {
            let [id, time, subject] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else { return None };
            Some(Entry { id: id.into(), time: time.parse().ok()?, subject: subject.into() })
        };
        Ok(self
            .git
            .text(&["stash", "list", "--format=%H %ct %gs"])
            .await?
            .lines()
            .filter_map(entry)
            .collect())
    }

    /// Moves the entries that were made on `branch` since `since` under `prefix`.
    pub async fn unstash(&self, branch: &str, since: i64, prefix: &str) -> Result<()> {
        let openings = [format!("WIP on {branch}:"), format!("On {branch}:")];
        let is_own = |entry: &Entry| {
            entry.time >= since && openings.iter().any(|opening| entry.subject.starts_with(opening))
        };
        if !self.stash().await?.iter().any(is_own) {
            return Ok(());
        }
        // Entries are dropped by position, which another's dropping would shift.
        let _lock = self.lock().await?;
        for (position, entry) in
            self.stash().await?.iter().enumerate().rev().filter(|(_, entry)| is_own(entry))
        {
            self.set_ref(&format!("{prefix}/stash-{}", text::short(&entry.id)), &entry.id).await?;
            self.git.text(&["stash", "drop", "--quiet", &format!("stash@{{{position}}}")]).await?;
        }
        Ok(())
    }

    /// Puts back the entries of `before` that a call in the checkout at `top` took off the stash, and takes
    /// their changes out of that checkout. An entry that the user took meanwhile stays off.
    pub(super) async fn restore_stash(&self, before: &[Entry], top: &Path, trace: &Trace) -> Result<()> {
        let now = self.stash().await?;
        let has_applied = trace.used_stash(top, &["pop", "apply", "branch"]);
        let has_dropped = trace.used_stash(top, &["pop", "drop", "clear", "branch"]);
        for entry in before.iter().rev() {
            let is_gone = now.iter().all(|own| own.id != entry.id);
            if !is_gone && !has_applied {
                continue;
            }
            let was_in_checkout = self.take_out(entry, top).await?;
            let subject = text::line(&entry.subject, 100);
            if is_gone && (was_in_checkout || has_dropped) {
                self.git.text(&["stash", "store", "--quiet", "-m", &entry.subject, &entry.id]).await?;
                tracing::warn!("the agent took “{subject}” off your stash; it is back there, on top");
            } else if was_in_checkout {
                tracing::warn!("the agent applied “{subject}” from your stash; that is undone");
            }
            if is_gone && has_applied && !was_in_checkout {
                self.restore_files_of(entry, top).await?;
            }
        }
        Ok(())
    }

    async fn show_stash(&self, entry: &Entry, options: &[&str]) -> Result<Vec<u8>> {
        // Some versions of git garble the prefixes that `stash show` is given as options.
        let settings =
            ["diff.noprefix=false", "diff.mnemonicPrefix=false", "diff.srcPrefix=a/", "diff.dstPrefix=b/"];
        let mut show: Vec<&str> = settings.into_iter().flat_map(|setting| ["-c", setting]).collect();
        show.extend(["stash", "show", "--include-untracked", "--no-color", "--no-ext-diff", "--no-textconv"]);
        self.git.bytes(&[&show, options, &[entry.id.as_str()]].concat(), Vec::new()).await
    }

    /// Reverses the entry's changes in the checkout at `top`, and says whether they were all there.
    async fn take_out(&self, entry: &Entry, top: &Path) -> Result<bool> {
        let patch = self.show_stash(entry, &["--patch", "--binary", "--unified=3"]).await?;
        let reverse = Git::at(top).job(&["apply", "--reverse", "--whitespace=nowarn"]);
        Ok(reverse.stdin(patch).output().await?.ok())
    }

    /// The agent has edited on top of the entry's changes, so the two cannot be told apart. The files go back
    /// to the commit that is checked out, once a ref has them.
    async fn restore_files_of(&self, entry: &Entry, top: &Path) -> Result<()> {
        let listing = self.show_stash(entry, &["--name-only", "--no-renames", "-z"]).await?;
        let paths: Vec<String> = items(&listing).map(|path| String::from_utf8_lossy(path).into()).collect();
        let name = format!("refs/autopilot/stash-{}/edited", text::short(&entry.id));
        self.keep_files(&name, top, &paths, "An agent's edits on top of a stash entry").await?;
        let git = Git::at(top);
        for path in &paths {
            if git.ask(&["--literal-pathspecs", "checkout", "--quiet", "HEAD", "--", path]).await?.is_none() {
                let _ = std::fs::remove_file(top.join(path));
            }
        }
        let listed = text::list(&paths, 5, ", ");
        tracing::warn!(
            "the agent mixed its edits with your stash in {listed}; they are undone, and {name} has them"
        );
        Ok(())
    }
}
