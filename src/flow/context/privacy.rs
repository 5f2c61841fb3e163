//! Finds out what has to stay on this machine, and who can read what the run publishes.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;

use super::run_context::RunContext;
use crate::config::Settings;
use crate::forge::GitHub;
use crate::git::Repo;
use crate::model::Run;
use crate::process::secrets::{self, env_file};
use crate::store::views;

/// Installed packages and build output are large, and their env files are not the user's.
const TOOL_FOLDERS: [&str; 9] =
    ["node_modules", "target", "vendor", "venv", ".venv", ".tox", ".cache", ".git", "__pycache__"];

/// How far, and through how many entries, a folder that git does not track is searched.
const SEARCH_DEPTH: usize = 2;

const SEARCH_ENTRIES: usize = 500;

/// Masks from now on the secrets in the main checkout's env files and in the settings files. Only the first
/// call reads them.
pub async fn learn_secrets(repo: &Repo) -> Result<()> {
    static ARE_READ: AtomicBool = AtomicBool::new(false);
    if ARE_READ.swap(true, Ordering::Relaxed) { Ok(()) } else { read_secrets(repo).await }
}

async fn read_secrets(repo: &Repo) -> Result<()> {
    let mut files = crate::config::files(&repo.main);
    for item in repo.untracked_in_main().await? {
        find_env_files(&repo.main.join(item), SEARCH_DEPTH, &mut files);
    }
    for file in files {
        consider_file(&file);
    }
    Ok(())
}

pub fn consider_file(path: &Path) {
    // Some secret managers put a named pipe here, and reading that would wait for ever.
    if path.is_file() {
        secrets::consider_file(&views::read_text(path).unwrap_or_default());
    }
}

fn find_env_files(path: &Path, depth: usize, found: &mut Vec<PathBuf>) {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if env_file::is_env_file(&name) && path.is_file() {
        found.push(path.into());
    } else if depth > 0 && !TOOL_FOLDERS.contains(&&*name) && path.is_dir() && !path.join(".git").exists() {
        for entry in fs::read_dir(path).into_iter().flatten().flatten().take(SEARCH_ENTRIES) {
            find_env_files(&entry.path(), depth - 1, found);
        }
    }
}

/// Keeps the run's folders, and the passwords in the settings' commands, out of published text.
pub fn hide_local_details(run: &Run, settings: &Settings) {
    for value in settings.given.values() {
        secrets::consider_command(value);
    }
    if let Some(home) = dirs::home_dir() {
        secrets::hide_folder(&home, "~");
    }
    secrets::hide_folder(&std::env::temp_dir(), "$TMPDIR");
    secrets::hide_folder(&run.worktree, ".");
}

/// Comes before every step, since each may make a commit.
pub async fn learn_what_is_private(ctx: &RunContext) -> Result<()> {
    learn_secrets(&ctx.repo).await?;
    secrets::hide_folder(&ctx.repo.main, ".");
    hide_local_details(&ctx.run(), &ctx.settings());
    if ctx.hides_ticket.get().is_none() {
        ctx.hides_ticket.set(Some(ticket_is_more_private(ctx).await.unwrap_or(true)));
    }
    Ok(())
}

/// Comes before anything is pushed. The user may have changed an env file while the run worked, and a
/// question to GitHub that failed then may be answered now.
pub async fn learn_again_what_is_private(ctx: &RunContext) -> Result<()> {
    read_secrets(&ctx.repo).await?;
    if hides_ticket(ctx) {
        ctx.hides_ticket.set(Some(ticket_is_more_private(ctx).await.unwrap_or(true)));
    }
    Ok(())
}

/// Whether the repository gets only the ticket's identifier and title.
pub fn hides_ticket(ctx: &RunContext) -> bool {
    ctx.hides_ticket.get().unwrap_or(ctx.run().is_ticket())
}

/// Whether people can read the repository who cannot read the ticket. `None` means that it is not known.
async fn ticket_is_more_private(ctx: &RunContext) -> Option<bool> {
    let run = ctx.run();
    if !run.is_ticket() {
        return Some(false);
    }
    let own = GitHub::of(ctx.remote.as_ref()?).await.ok()?;
    if run.issue().is_some_and(|issue| own.holds(issue)) || own.is_private().await.ok()? {
        return Some(false);
    }
    match run.issue() {
        // What is public on a company's own server is still not public on another.
        Some(issue) if own.reference(issue).is_some() => GitHub::holding(issue).is_private().await.ok(),
        _ => Some(true),
    }
}
