//! The project's name, and the name of a run's Compose stack.

use std::path::Path;

use crate::git::Remote;
use crate::model::{Run, text};
use crate::process;

/// Compose would name a stack after each checkout's folder, and so start a second one for the final gate.
pub fn export_compose_name(project: &str, run: &Run) {
    static USERS_OWN: std::sync::OnceLock<bool> = std::sync::OnceLock::new();
    if !USERS_OWN.get_or_init(|| process::var("COMPOSE_PROJECT_NAME").is_some()) {
        let name = text::slug(&format!("{project}-{}", run.name)).replace(|c: char| !c.is_ascii(), "x");
        process::export("COMPOSE_PROJECT_NAME", name.trim_start_matches('_'));
    }
}

pub fn project(main: &Path, remote: Option<&Remote>) -> String {
    let folder = main.file_name().unwrap_or_default().to_string_lossy();
    remote.and_then(Remote::project).unwrap_or(folder.trim_end_matches(".git")).into()
}
