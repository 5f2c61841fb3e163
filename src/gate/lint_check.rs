//! Runs a lint command, and gives its ratchet the files that it needs. A run and `audit --rerun` both go through here.

#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::time::Instant;

use anyhow::Result;

use super::check::{CheckOutput, CheckRunner};
use super::lint::{self, Comparison, LintCommand, LintRun};
use super::ratchet::TestRun;
use crate::git::{Checkout, Repo};
use crate::model::{CommitId, TreeId};
use crate::process::Log;

/// Output beyond this is not read.
const MAX_OUTPUT_BYTES: usize = 64 << 20;

impl CheckRunner<'_> {
    /// Runs a lint command, writes its output to `log`, and returns its diagnostics.
    pub async fn lint(&self, command: &str, mut log: Log) -> Result<CheckOutput> {
        let began = Instant::now();
        let mut command = LintCommand::new(command);
        let (mut run, mut output) = self.lint_once(&command, &mut log).await?;
        // An old version of the tool may not know the options that were added.
        let may_be_refused = run.is_unreadable() && run.exit.is_some() && !run.is_missing;
        if may_be_refused && command.drop_options() {
            (run, output) = self.lint_once(&command, &mut log).await?;
        }
        let test_run = TestRun { exit: run.exit, lint: Some(run), ..TestRun::default() };
        Ok(CheckOutput { test_run, output, seconds: began.elapsed().as_secs_f64(), ..CheckOutput::default() })
    }

    /// Returns the run, and the end of its output.
    async fn lint_once(&self, command: &LintCommand<'_>, log: &mut Log) -> Result<(LintRun, String)> {
        let mut output = String::new();
        let mut is_cut = false;
        let keep = |line: &str| {
            log.line(line);
            is_cut |= output.len() + line.len() > MAX_OUTPUT_BYTES;
            if !is_cut {
                output.extend([line, "\n"]);
            }
        };
        let line = command.for_reading.as_deref().unwrap_or(command.given);
        let (exit, tail) = self.run_lines(&self.site.redirect_command(line), Log::default(), keep).await?;
        // Tools print the path of the checkout without its symbolic links.
        let top = self.site.top.canonicalize().unwrap_or_else(|_| self.site.top.clone());
        let mut run = lint::read(command, &top.to_string_lossy(), exit, &output);
        run.stopped_early |= is_cut;
        Ok((run, tail))
    }
}

/// Compares the runs of `command` on two commits.
pub async fn compare_commits(
    repo: &Repo,
    command: &str,
    (earlier, mut before): (&CommitId, LintRun),
    (commit, mut after): (&CommitId, LintRun),
) -> Result<Comparison> {
    let mut changes = Vec::new();
    if !before.diagnostics.is_empty() || !after.diagnostics.is_empty() {
        // Both runs get the same list, so that a path means the same file in both.
        let files = [repo.paths(earlier).await?, repo.paths(commit).await?].concat();
        lint::locate(&mut before, command, &files);
        lint::locate(&mut after, command, &files);
        let named: HashSet<&str> =
            before.diagnostics.iter().chain(&after.diagnostics).map(|found| found.path.as_str()).collect();
        super::each_change(repo, earlier, commit, |change| {
            if change.paths().iter().any(|path| named.contains(path)) {
                changes.push(change.clone());
            }
        })
        .await?;
    }
    Ok(lint::compare(command, &before, &after, &changes))
}

/// Undoes what a linter has fixed in a throwaway checkout of `commit`, so that later commands see the commit itself.
pub async fn undo_fixes(repo: &Repo, checkout: &Checkout, commit: &CommitId, tree: &TreeId) -> Result<()> {
    let changed = checkout.changed_since(repo, tree).await?;
    if !changed.is_empty() {
        let restored = checkout.revert_paths(&checkout.snapshot().await?, commit, &changed).await?;
        checkout.reset(repo, commit, &restored, async |_| Ok(())).await?;
    }
    Ok(())
}
