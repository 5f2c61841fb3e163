//! Brings untracked files of the main checkout, such as `.env`, into another checkout.
//!
//! Each checkout gets copies. Through a link, an agent's edit or an install would reach the user's own files.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File, FileType};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::python;
use crate::config::Settings;
use crate::git::{Activity, Repo};
use crate::model::{CommitId, Problem};
use crate::process::secrets::env_file::is_env_file;
use crate::process::{Site, files};
use crate::store::views;

/// The most bytes that an item of `AUTOPILOT_SYMLINKS` may have. The user expects a link, so copying more into each
/// checkout could fill the disk unasked.
const LINKED_LIMIT: u64 = 2 << 30;

/// How many levels of a monorepo are searched for folders of dependencies.
const SEARCH_DEPTH: usize = 2;

/// The untracked files and folders that each checkout gets a copy of.
#[derive(Clone, Debug, Default)]
pub struct LocalFiles {
    /// Paths from the top of a checkout. The base tracks none of them.
    pub paths: Vec<String>,
    /// The items of the settings that name nothing in the main checkout.
    pub missing: Vec<String>,
    /// The paths that `AUTOPILOT_SYMLINKS` names. Such a file is copied again when the user changes it.
    linked: Vec<String>,
}

impl LocalFiles {
    /// Finds the local files that the settings and `.worktreeinclude` name, and the hooks that tools have generated.
    /// `worktree` is the path of the run's worktree, and `base` is the run's base commit.
    pub async fn find(repo: &Repo, settings: &Settings, worktree: &Path, base: &CommitId) -> Result<Self> {
        let mut found = Self::default();
        let mut paths = BTreeSet::new();
        for item in settings.symlinks.0.iter().chain(&settings.copies.0) {
            let matches = expand(&repo.main, item);
            if matches.is_empty() {
                found.missing.push(item.clone());
            }
            if settings.symlinks.0.contains(item) {
                found.linked.extend(matches.clone());
            }
            paths.extend(matches);
        }
        paths.extend(included(repo).await?);
        paths.extend(repo.generated_hooks().await?);
        // Node looks for packages in every folder above, so a worktree inside the main checkout would use the user's
        // `node_modules`. Give the worktree a copy.
        if worktree.starts_with(&repo.main) && repo.main.join("node_modules").is_dir() {
            paths.insert("node_modules".into());
        }
        for path in paths {
            let is_tracked = repo.resolve(&format!("{base}:{path}")).await?.is_some();
            if !is_tracked {
                found.paths.push(path);
            }
        }
        Ok(found)
    }

    /// Copies the files that the checkout at `top` lacks.
    pub async fn copy_into(&self, repo: &Repo, top: &Path) -> Result<()> {
        let began = Timestamp::now();
        let site = repo.site(top).await?;
        let has_copied = self.copy_missing(&repo.main, &site).await?;
        if has_copied {
            repo.note_busy(top, Activity::SetUp, began);
        }
        Ok(())
    }

    /// Copies the files that are missing or outdated at `site`, and returns whether there were any.
    async fn copy_missing(&self, main: &Path, site: &Site) -> Result<bool> {
        let mut has_copied = false;
        for path in &self.paths {
            let source = main.join(path);
            let target = site.top.join(path);
            let is_linked = self.linked.contains(path);
            // A worktree that an earlier release made has a link here, which is replaced by a copy.
            let is_old_link = fs::read_link(&target).is_ok_and(|leads_to| leads_to == source);
            if is_old_link || (is_linked && is_outdated(&target, &source)) {
                fs::remove_file(&target)?;
            }
            if !source.exists() || target.symlink_metadata().is_ok() {
                continue;
            }
            has_copied = true;
            if python::is_environment(&source) {
                python::stand_in_for(&source.join("bin/python"), &target, site).await?;
                continue;
            }
            if is_linked && size(&source) > LINKED_LIMIT {
                return Err(too_large(path, &source).into());
            }
            copy_atomically(&source, &target, site)
                .with_context(|| format!("cannot copy {path} into {}", site.top.display()))?;
        }
        Ok(has_copied)
    }
}

/// Replaces each folder of dependencies that leads back to the user's checkout with one of the checkout's own, and
/// returns their paths.
///
/// Set-up or an agent may have linked the user's dependencies into the checkout, or copied the user's Python
/// environment. Both import the user's code, and an install would go through the link.
pub async fn replace_borrowed(site: &Site) -> Result<Vec<String>> {
    let mut replaced = Vec::new();
    let mut to_search = vec![(site.top.clone(), 0)];
    while let Some((folder, depth)) = to_search.pop() {
        let Ok(entries) = fs::read_dir(folder) else { continue };
        for entry in entries.flatten() {
            let Ok(kind) = entry.file_type() else { continue };
            let path = entry.path();
            let Ok(relative) = path.strip_prefix(&site.top) else { continue };
            if let Some(original) = borrowed_from(&path, relative, kind, site) {
                replace_with_own(&path, &original, site).await?;
                replaced.push(relative.to_string_lossy().into_owned());
                continue;
            }
            let is_hidden = entry.file_name().to_string_lossy().starts_with('.');
            if kind.is_dir() && !is_hidden && depth < SEARCH_DEPTH && !is_dependencies(&path) {
                to_search.push((path, depth + 1));
            }
        }
    }
    Ok(replaced)
}

/// Whether `folder` holds installed packages: it is `node_modules` or a Python environment.
pub fn is_dependencies(folder: &Path) -> bool {
    folder.ends_with("node_modules") || python::is_environment(folder)
}

/// Returns the user's folder of dependencies that `path` is a link to or a copy of. `relative` is the same path from
/// the top of the checkout.
fn borrowed_from(path: &Path, relative: &Path, kind: FileType, site: &Site) -> Option<PathBuf> {
    if kind.is_symlink() {
        let target = path.canonicalize().ok()?;
        if is_dependencies(&target) && site.in_users_checkout(&target).is_some() {
            return Some(target);
        }
    } else if kind.is_dir() && python::is_environment(path) && python::is_copy_of_users(path, site) {
        return site.users.iter().map(|top| top.join(relative)).find(|folder| python::is_environment(folder));
    }
    None
}

async fn replace_with_own(path: &Path, original: &Path, site: &Site) -> Result<()> {
    // If `path` is a link, this removes only the link.
    fs::remove_dir_all(path)?;
    if python::is_environment(original) {
        python::stand_in_for(&original.join("bin/python"), path, site).await
    } else {
        copy_atomically(original, path, site).with_context(|| format!("cannot copy {}", original.display()))
    }
}

/// Returns the paths that an item of the settings names: the item itself if it exists, or else its matches as a glob.
fn expand(main: &Path, item: &str) -> Vec<String> {
    if main.join(item).exists() {
        return vec![item.into()];
    }
    let pattern = format!("{}/{item}", glob::Pattern::escape(&main.to_string_lossy()));
    let Ok(matches) = glob::glob(&pattern) else { return Vec::new() };
    let mut paths = Vec::new();
    for found in matches.flatten() {
        if let Ok(path) = found.strip_prefix(main)
            && belongs_to_project(main, path)
        {
            paths.push(path.to_string_lossy().into_owned());
        }
    }
    paths
}

/// Whether `path` is the project's own, and lies in no folder of git, autopilot, dependencies or another repository.
fn belongs_to_project(main: &Path, path: &Path) -> bool {
    if path.starts_with(".git") || path.starts_with(".autopilot") {
        return false;
    }
    let mut folders = folders_above(path).map(|folder| main.join(folder));
    !folders.any(|folder| is_dependencies(&folder) || folder.join(".git").exists())
}

/// Returns `a/b` and then `a` for the path `a/b/c`.
fn folders_above(path: &Path) -> impl Iterator<Item = &Path> {
    path.ancestors().skip(1).filter(|folder| *folder != "")
}

/// Returns the paths that `.worktreeinclude` asks for. A folder of dependencies is taken whole if that file names the
/// folder, and is otherwise left out.
async fn included(repo: &Repo) -> Result<BTreeSet<String>> {
    let files = repo.included_files().await?;
    let list = views::read_text(&repo.main.join(".worktreeinclude")).unwrap_or_default();
    let mut paths = BTreeSet::new();
    for file in &files {
        let outermost_dependencies =
            folders_above(Path::new(file)).filter(|folder| is_dependencies(&repo.main.join(folder))).last();
        let Some(folder) = outermost_dependencies else {
            paths.insert(file.clone());
            continue;
        };
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        if list.contains(&*name) {
            paths.insert(folder.to_string_lossy().into_owned());
        }
    }
    Ok(paths)
}

/// Whether the file `source` has changed since it was copied. A copy is given its source's modification time.
fn is_outdated(copy: &Path, source: &Path) -> bool {
    let modified = |path: &Path| path.metadata().ok().filter(fs::Metadata::is_file)?.modified().ok();
    matches!((modified(copy), modified(source)), (Some(copy), Some(source)) if source > copy)
}

/// Returns the bytes in a file, or in all the files below a folder. Links inside a folder do not count.
fn size(path: &Path) -> u64 {
    let Ok(entries) = path.read_dir() else { return path.metadata().map_or(0, |metadata| metadata.len()) };
    let paths = entries.flatten().map(|entry| entry.path());
    paths.filter(|inner| !inner.is_symlink()).map(|inner| size(&inner)).sum()
}

fn too_large(path: &str, source: &Path) -> Problem {
    let link =
        format!("ln -sfn {} {}", shell_words::quote(&source.to_string_lossy()), shell_words::quote(path));
    let message = format!(
        "AUTOPILOT_SYMLINKS names {path}, which is over {} GB. \
         Each checkout would need a copy, since a link lets agents change your own",
        LINKED_LIMIT >> 30
    );
    let hint = format!(
        "name it in AUTOPILOT_COPIES to have it copied, or share it on purpose with `{link}` in AUTOPILOT_SETUP_CMD"
    );
    Problem::usage(message).hint(hint)
}

/// Copies a file or a folder. The copy gets its name only once it is whole, so a crash leaves no partial copy there.
fn copy_atomically(source: &Path, target: &Path, site: &Site) -> io::Result<()> {
    make_folders_above(source, target)?;
    let staging = site.top.join(".autopilot/copying");
    if staging.exists() {
        fs::remove_dir_all(&staging)?;
    }
    files::create_private_folder(&staging)?;
    let staged = staging.join("copy");
    copy(source, &staged, site)?;
    fs::rename(staged, target)?;
    fs::remove_dir(staging)
}

/// Makes the missing folders above `target`, each like its counterpart above `source`.
fn make_folders_above(source: &Path, target: &Path) -> io::Result<()> {
    let (Some(source), Some(target)) = (source.parent(), target.parent()) else { return Ok(()) };
    if !target.exists() {
        make_folders_above(source, target)?;
        make_folder(source, target)?;
    }
    Ok(())
}

/// Makes the folder `target` with the permissions of `source`, so that a private folder's copy is private too.
fn make_folder(source: &Path, target: &Path) -> io::Result<()> {
    let mode = source.metadata()?.permissions().mode();
    DirBuilder::new().mode(mode | 0o700).create(target)
}

fn copy(source: &Path, target: &Path, site: &Site) -> io::Result<()> {
    if source.is_dir() { copy_folder(source, target, site) } else { copy_file(source, target, site) }
}

fn copy_file(source: &Path, target: &Path, site: &Site) -> io::Result<()> {
    fs::copy(source, target)?;
    // A path in an env file could lead a program to the user's code, so such paths are changed to this checkout's.
    if is_env_file(&source.to_string_lossy())
        && let Ok(text) = fs::read_to_string(target)
    {
        let redirected = site.redirect_command(&text);
        if redirected != text {
            // The copy may be read-only, so it is replaced and not overwritten.
            fs::remove_file(target)?;
            fs::write(target, redirected)?;
            fs::set_permissions(target, source.metadata()?.permissions())?;
        }
    }
    File::open(target)?.set_modified(source.metadata()?.modified()?)
}

fn copy_folder(source: &Path, target: &Path, site: &Site) -> io::Result<()> {
    make_folder(source, target)?;
    for entry in fs::read_dir(source)? {
        let entry = entry?;
        let kind = entry.file_type()?;
        let inner_target = target.join(entry.file_name());
        if kind.is_symlink() {
            // A workspace's own packages are links into the project, and have to lead to this checkout's code.
            let leads_to = fs::read_link(entry.path())?;
            symlink(site.counterpart(&leads_to).unwrap_or(leads_to), inner_target)?;
        } else if kind.is_dir() || kind.is_file() {
            copy(&entry.path(), &inner_target, site)?;
        }
    }
    Ok(())
}
