//! Gives a new project what a run needs to start from: a repository and a first commit.

use std::path::Path;

use anyhow::Result;

use super::preflight;
use crate::git::Repo;
use crate::report::terminal;

/// Returns the repository of `folder`. It runs `git init` in a folder that holds only notes, and makes an
/// empty first commit in a repository that has no commit.
pub async fn find_or_create_repo(folder: &Path) -> Result<Repo> {
    let repo = match Repo::find(folder).await {
        Err(_) if is_new_project(folder)? => {
            terminal::note("this folder is now a git repository");
            Repo::init(folder).await?
        }
        found => found?,
    };
    if !repo.has_commits().await? {
        preflight::identity(&repo).await?;
        repo.begin_history().await?;
        terminal::note("the project starts from an empty commit; agents see only files that are committed");
    }
    Ok(repo)
}

fn is_new_project(folder: &Path) -> Result<bool> {
    if dirs::home_dir().as_deref() == Some(folder) {
        return Ok(false);
    }
    Ok(folder.read_dir()?.flatten().all(|entry| is_note(&entry.file_name().to_string_lossy())))
}

fn is_note(name: &str) -> bool {
    name.starts_with(".autopilot") || name == ".DS_Store" || name.ends_with(".md") || name.ends_with(".txt")
}
