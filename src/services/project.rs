//! The project's name, and the name of a run's Compose stack.

use std::path::Path;
use std::sync::OnceLock;

use anyhow::Result;

use crate::git::{Remote, Repo};
use crate::model::{Run, text};
use crate::process;

/// Returns the project's name: that of the remote repository, or else that of the main checkout's folder.
pub fn project(main: &Path, remote: Option<&Remote>) -> String {
    let folder = main.file_name().unwrap_or_default().to_string_lossy();
    remote.and_then(Remote::project).unwrap_or(folder.trim_end_matches(".git")).into()
}

/// Returns the project's name by the repository's `origin`, as the folder of its worktrees has it.
pub async fn project_of(repo: &Repo) -> Result<String> {
    Ok(project(&repo.main, repo.remote().await?.as_ref()))
}

/// Gives all of the run's checkouts one Compose stack, unless the user has set `COMPOSE_PROJECT_NAME`.
///
/// Compose would otherwise name a stack after each checkout's folder, and start a second stack for the final gate.
pub fn export_compose_name(project: &str, run: &Run) {
    // Only the first call can tell the user's value from the value that is exported here.
    static IS_SET_BY_USER: OnceLock<bool> = OnceLock::new();
    if *IS_SET_BY_USER.get_or_init(|| process::var("COMPOSE_PROJECT_NAME").is_some()) {
        return;
    }
    let name = text::slug(&format!("{project}-{}", run.name)).replace(|c: char| !c.is_ascii(), "x");
    process::export("COMPOSE_PROJECT_NAME", name.trim_start_matches('_'));
}
