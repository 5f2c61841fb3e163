//! Runs the user's hooks in a worktree as they would run in the main checkout.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::command::{Git, items};
use super::{Activity, Checkout, Repo};
use crate::process::{Job, Output, Site};

/// In a worktree, git gives hooks a `GIT_DIR`. A hook whose tests run `git init` or `git commit` in a scratch
/// folder would then work on the real repository. The second line takes back the setting that led here.
const WRAPPER: &str = r#"#!/bin/sh
unset GIT_DIR GIT_WORK_TREE GIT_COMMON_DIR GIT_INDEX_FILE
GIT_CONFIG_PARAMETERS=${GIT_CONFIG_PARAMETERS%"'core.hooksPath'"*}
"#;

impl Repo {
    /// Whether a git command may run anything of the user's.
    pub async fn may_have_hooks(&self) -> Result<bool> {
        let is_about_hooks = |key: &String| {
            key.starts_with("hook.") || key == "core.hookspath" || key == "extensions.worktreeconfig"
        };
        Ok(self.config().await?.keys().any(is_about_hooks)
            || !hooks_in(&self.common.join("hooks")).is_empty())
    }

    /// The untracked files of a hooks folder inside the main checkout, such as those that husky generates.
    /// A new checkout lacks them, and git would pass over the missing hooks in silence.
    pub async fn generated_hooks(&self) -> Result<Vec<String>> {
        let folder = self.hooks_folder().await?;
        if folder.is_absolute() || folder.starts_with("..") || !self.main.join(&folder).is_dir() {
            return Ok(Vec::new());
        }
        let list = ["--literal-pathspecs", "ls-files", "-z", "--others", "--", &folder.to_string_lossy()];
        let listing = self.git.bytes(&list, Vec::new()).await?;
        Ok(items(&listing).map(|path| String::from_utf8_lossy(path).into()).collect())
    }
}

impl Checkout {
    /// Runs the git command that `complete` gives its arguments, with the hooks in the environment of `site`.
    pub(super) async fn run_with_hooks(
        &self,
        repo: &Repo,
        site: &Site,
        complete: impl FnOnce(Job) -> Job,
    ) -> Result<Output> {
        let job = self.git.job(&[]).contained();
        if !repo.may_have_hooks().await? {
            return complete(job).output().await;
        }
        // Conditional includes and a worktree's own settings may name other hooks than the main checkout has.
        let folder = self.git.text(&["rev-parse", "--git-path", "hooks"]).await?;
        let mut folder = self.path.join(folder);
        if !folder.exists() {
            folder = repo.main.join(Git::at(&repo.main).text(&["rev-parse", "--git-path", "hooks"]).await?);
        }
        let wrappers = self.git_dir.join("autopilot-hooks");
        write_wrappers(&folder, &wrappers).with_context(|| format!("cannot write {}", wrappers.display()))?;
        let job = job.args(["-c", &format!("core.hooksPath={}", wrappers.display())]).at(site);
        repo.guard(site, Activity::Hook, complete(job).output()).await
    }
}

fn hooks_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let runs = |path: &PathBuf| {
        path.metadata().is_ok_and(|about| about.is_file() && about.permissions().mode() & 0o111 != 0)
    };
    paths.filter(|path| path.extension().is_none()).filter(runs).collect()
}

fn write_wrappers(hooks: &Path, wrappers: &Path) -> std::io::Result<()> {
    if wrappers.exists() {
        fs::remove_dir_all(wrappers)?;
    }
    fs::create_dir(wrappers)?;
    for hook in hooks_in(hooks) {
        let wrapper = wrappers.join(hook.file_name().unwrap_or_default());
        let program = shell_words::quote(&hook.to_string_lossy()).into_owned();
        fs::write(&wrapper, format!("{WRAPPER}exec {program} \"$@\"\n"))?;
        fs::set_permissions(&wrapper, fs::Permissions::from_mode(0o700))?;
    }
    Ok(())
}
