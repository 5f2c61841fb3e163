//! Brings untracked files of the main checkout, such as `.env`, into another checkout.
//!
//! Each checkout gets copies. Through a link, an agent's edit or an install would reach the user's own files.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::Path;

use anyhow::{Context, Result};

use super::python;
use crate::config::Settings;
use crate::git::{Activity, Repo};
use crate::model::Problem;
use crate::process::Site;
use crate::process::secrets::env_file::is_env_file;

/// Beyond this, copying what `AUTOPILOT_SYMLINKS` names into each checkout could fill the disk unasked.
const LINKED_LIMIT: u64 = 2 << 30;

/// How deep a monorepo's projects are looked for.
const SEARCH_DEPTH: usize = 2;

/// Paths from the top of a checkout. The base tracks none of them.
#[derive(Clone, Debug, Default)]
pub struct LocalFiles {
    pub paths: Vec<String>,
    /// The items of the settings that name nothing in the main checkout.
    pub missing: Vec<String>,
    /// Those of `paths` that are copied again when the user changes them.
    linked: Vec<String>,
}

impl LocalFiles {
    /// `worktree` is where the run's checkouts go, and `base` is its base commit.
    pub async fn find(repo: &Repo, settings: &Settings, worktree: &Path, base: &str) -> Result<Self> {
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
        // Node looks for packages in every folder above, and would find the main checkout's own.
        if worktree.starts_with(&repo.main) && repo.main.join("node_modules").is_dir() {
            paths.insert("node_modules".into());
        }
        for path in paths {
            if repo.resolve(&format!("{base}:{path}")).await?.is_none() {
                found.paths.push(path);
            }
        }
        Ok(found)
    }

    /// Copies the files that the checkout at `top` lacks.
    pub async fn copy_into(&self, repo: &Repo, top: &Path) -> Result<()> {
        let began = jiff::Timestamp::now();
        if self.copy_missing(&repo.main, &repo.site(top).await?).await? {
            repo.note_busy(top, Activity::SetUp, began);
        }
        Ok(())
    }

    /// Says whether anything was copied.
    async fn copy_missing(&self, main: &Path, site: &Site) -> Result<bool> {
        let mut has_copied = false;
        for path in &self.paths {
            let (source, target) = (main.join(path), site.top.join(path));
            let is_linked = self.linked.contains(path);
            // A worktree that an earlier release made has links here.
            if fs::read_link(&target).is_ok_and(|leads_to| leads_to == source)
                || (is_linked && is_outdated(&target, &source))
            {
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
            place(&source, &target, site)
                .with_context(|| format!("cannot copy {path} into {}", site.top.display()))?;
        }
        Ok(has_copied)
    }
}

/// Set-up or an agent may have linked the user's dependencies into the checkout, or copied their environment.
/// Both lead back to the user's code, and an install would go through the link. Gives the checkout its own in
/// their place, and names them.
pub async fn replace_borrowed(site: &Site) -> Result<Vec<String>> {
    let mut replaced = Vec::new();
    let mut waiting = vec![(site.top.clone(), 0)];
    while let Some((folder, depth)) = waiting.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let Ok(kind) = entry.file_type() else { continue };
            let path = entry.path();
            let Ok(name) = path.strip_prefix(&site.top) else { continue };
            let users = if kind.is_symlink() {
                path.canonicalize()
                    .ok()
                    .filter(|real| is_dependencies(real) && site.in_users_checkout(real).is_some())
            } else if kind.is_dir() && python::is_environment(&path) && python::is_copy_of_users(&path, site)
            {
                site.users.iter().map(|top| top.join(name)).find(|users| python::is_environment(users))
            } else {
                let is_searched =
                    !entry.file_name().to_string_lossy().starts_with('.') && depth < SEARCH_DEPTH;
                if kind.is_dir() && is_searched && !is_dependencies(&path) {
                    waiting.push((path.clone(), depth + 1));
                }
                None
            };
            let Some(users) = users else { continue };
            // This removes a link, and not what it leads to.
            fs::remove_dir_all(&path)?;
            if python::is_environment(&users) {
                python::stand_in_for(&users.join("bin/python"), &path, site).await?;
            } else {
                place(&users, &path, site).with_context(|| format!("cannot copy {}", users.display()))?;
            }
            replaced.push(name.to_string_lossy().into_owned());
        }
    }
    Ok(replaced)
}

/// The paths that an item of the settings names: itself, or else what it matches as a glob.
fn expand(main: &Path, item: &str) -> Vec<String> {
    if main.join(item).exists() {
        return vec![item.into()];
    }
    let pattern = format!("{}/{item}", glob::Pattern::escape(&main.to_string_lossy()));
    let is_projects = |path: &Path| {
        let is_foreign =
            |folder: &Path| is_dependencies(&main.join(folder)) || main.join(folder).join(".git").exists();
        !path.starts_with(".git")
            && !path.starts_with(".autopilot")
            && !path.ancestors().skip(1).any(|folder| folder != "" && is_foreign(folder))
    };
    let mut paths = Vec::new();
    for found in glob::glob(&pattern).into_iter().flatten().flatten() {
        if let Ok(path) = found.strip_prefix(main)
            && is_projects(path)
        {
            paths.push(path.to_string_lossy().into_owned());
        }
    }
    paths
}

/// What `.worktreeinclude` asks for. A folder of dependencies comes whole if it is named there, and else not at all.
async fn included(repo: &Repo) -> Result<BTreeSet<String>> {
    let mut paths = BTreeSet::new();
    let files = repo.included_files().await?;
    let list = crate::store::views::read_text(&repo.main.join(".worktreeinclude")).unwrap_or_default();
    for file in files {
        let folders = Path::new(&file).ancestors().skip(1).filter(|folder| *folder != "");
        match folders.filter(|folder| is_dependencies(&repo.main.join(folder))).last() {
            None => drop(paths.insert(file.clone())),
            Some(folder) if list.contains(&*folder.file_name().unwrap_or_default().to_string_lossy()) => {
                paths.insert(folder.to_string_lossy().into_owned());
            }
            Some(_) => {}
        }
    }
    Ok(paths)
}

pub fn is_dependencies(folder: &Path) -> bool {
    folder.ends_with("node_modules") || python::is_environment(folder)
}

/// A copy has its source's time, so a later time there is a later change.
fn is_outdated(copy: &Path, source: &Path) -> bool {
    let changed = |path: &Path| path.metadata().ok().filter(fs::Metadata::is_file)?.modified().ok();
    matches!((changed(copy), changed(source)), (Some(copy), Some(source)) if source > copy)
}

fn size(path: &Path) -> u64 {
    let Ok(entries) = path.read_dir() else { return path.metadata().map_or(0, |about| about.len()) };
    entries
        .flatten()
        .map(|entry| entry.path())
        .filter(|inner| !inner.is_symlink())
        .map(|inner| size(&inner))
        .sum()
}

fn too_large(path: &str, source: &Path) -> Problem {
    let link =
        format!("ln -sfn {} {}", shell_words::quote(&source.to_string_lossy()), shell_words::quote(path));
    Problem::usage(format!(
        "AUTOPILOT_SYMLINKS names {path}, which is over {} GB. Each checkout would need a copy, since a link lets agents change your own",
        LINKED_LIMIT >> 30
    ))
    .hint(format!("name it in AUTOPILOT_COPIES to have it copied, or share it on purpose with `{link}` in AUTOPILOT_SETUP_CMD"))
}

/// The copy gets its name only when it is whole, so that a crash leaves no half of it.
fn place(source: &Path, target: &Path, site: &Site) -> std::io::Result<()> {
    make_folders_above(source, target)?;
    let part = site.top.join(".autopilot/copying");
    if part.exists() {
        fs::remove_dir_all(&part)?;
    }
    crate::process::files::create_private_folder(&part)?;
    copy(source, &part.join("copy"), site)?;
    fs::rename(part.join("copy"), target)?;
    fs::remove_dir(part)
}

/// A private folder's copy is as private.
fn make_folders_above(source: &Path, target: &Path) -> std::io::Result<()> {
    let (Some(source), Some(target)) = (source.parent(), target.parent()) else { return Ok(()) };
    if !target.exists() {
        make_folders_above(source, target)?;
        make_folder(source, target)?;
    }
    Ok(())
}

fn make_folder(source: &Path, target: &Path) -> std::io::Result<()> {
    use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
    fs::DirBuilder::new().mode(source.metadata()?.permissions().mode() | 0o700).create(target)
}

fn copy(source: &Path, target: &Path, site: &Site) -> std::io::Result<()> {
    if !source.is_dir() {
        fs::copy(source, target)?;
        // Whatever reads an env file would be led to the user's code by a path in it.
        if is_env_file(&source.to_string_lossy())
            && let Ok(text) = fs::read_to_string(target)
            && site.redirect_command(&text) != text
        {
            fs::remove_file(target)?;
            fs::write(target, site.redirect_command(&text))?;
            fs::set_permissions(target, source.metadata()?.permissions())?;
        }
        return File::open(target)?.set_modified(source.metadata()?.modified()?);
    }
    make_folder(source, target)?;
    for entry in fs::read_dir(source)? {
        let entry = entry?;
        let kind = entry.file_type()?;
        let inner = target.join(entry.file_name());
        if kind.is_symlink() {
            // A workspace's packages are such links, and have to lead to this checkout's code.
            let leads_to = fs::read_link(entry.path())?;
            symlink(site.counterpart(&leads_to).unwrap_or(leads_to), inner)?;
        } else if kind.is_dir() || kind.is_file() {
            copy(&entry.path(), &inner, site)?;
        }
    }
    Ok(())
}
