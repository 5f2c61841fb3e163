//! All worktrees share the user's hooks, git settings, branches and stash. What a child changes in them is undone.
//!
//! A guard is a folder with a copy of what is shared, kept for as long as the child runs. The folder
//! outlasts a crash, and then the next guard of any run finishes its work.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, DirBuilder, File};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::config::Config;
use super::trace::Trace;
use super::{Repo, stash};
use crate::model::text;
use crate::process::{Identity, Site};

const RECORD: &str = "guard.json";
/// `git init` changes these when it is given a worktree's `GIT_DIR`.
const BREAKS_THE_CHECKOUT: [&str; 2] = ["core.bare", "core.worktree"];

/// What runs in the checkout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Activity {
    SetUp,
    Hook,
    Call,
    Check,
}

/// A time during which the files of a checkout changed by no person's hand.
#[derive(Serialize, Deserialize)]
pub struct Busy {
    pub activity: Activity,
    pub since: Timestamp,
    pub until: Timestamp,
}

#[derive(Serialize, Deserialize)]
struct Record {
    driver: Option<Identity>,
    top: PathBuf,
    activity: Activity,
    began: Timestamp,
    hooks: PathBuf,
    /// The files of git settings. Each one's copy is named after its place here.
    settings: Vec<PathBuf>,
    stash: Vec<stash::Entry>,
    /// Each with its commit.
    branches: Vec<(String, String)>,
}

#[derive(Debug, PartialEq, Eq)]
enum Hook {
    Link(PathBuf),
    File { content: Vec<u8>, mode: u32 },
}

impl Repo {
    /// Awaits `work`, which runs children at `site`, and then undoes what they changed of the user's.
    pub async fn guard<T>(
        &self,
        site: &Site,
        activity: Activity,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        self.hold_waiting().await?;
        // Another run's child may have changed something, which the copy must not take for the user's.
        self.undo_guarded_changes().await?;
        let mut hooks = self.hooks_folder().await?;
        if hooks.is_relative() || !hooks.is_dir() {
            hooks = self.common.join("hooks");
        }
        let record = Record {
            driver: Identity::of(std::process::id() as i32),
            top: site.top.clone(),
            activity,
            began: Timestamp::now(),
            hooks,
            settings: [self.common.join("config")].into_iter().chain(global_settings()).collect(),
            branches: if activity == Activity::Call { self.branches().await? } else { Vec::new() },
            stash: if activity == Activity::Call { self.stash().await? } else { Vec::new() },
        };
        let folder =
            self.open_guard(&record).with_context(|| format!("cannot write {}", self.guards().display()))?;
        let result = Box::pin(work).await;
        let closed = self.close_guard(&folder, &record, activity == Activity::SetUp).await;
        result.and_then(|value| closed.map(|()| value))
    }

    /// Undoes what the children of other guards have changed so far, and closes the guards of dead drivers.
    pub async fn undo_guarded_changes(&self) -> Result<()> {
        for (folder, record) in self.open_guards() {
            if record.driver.is_some_and(|driver| driver.is_alive()) {
                self.undo_shared(&folder, &record, record.activity == Activity::SetUp).await?;
            } else if let Some(_lock) = self.try_lock_named("guards.lock")? {
                // Days may have passed, so a changed hook needs evidence even after a set-up.
                self.close_guard(&folder, &record, false).await?;
            }
        }
        Ok(())
    }

    fn guards(&self) -> PathBuf {
        self.store().join("guards")
    }

    fn file_for(&self, top: &Path, extension: &str) -> PathBuf {
        let top = crate::process::real_path(top);
        self.guards().join(format!("{:08x}.{extension}", crc32fast::hash(top.as_os_str().as_encoded_bytes())))
    }

    pub(super) fn trace_file(&self, top: &Path) -> PathBuf {
        self.file_for(top, "trace")
    }

    fn open_guards(&self) -> Vec<(PathBuf, Record)> {
        let folders = fs::read_dir(self.guards().join("open")).into_iter().flatten().flatten();
        let read = |folder: PathBuf| {
            let record = serde_json::from_slice(&fs::read(folder.join(RECORD)).ok()?).ok()?;
            Some((folder, record))
        };
        folders.filter_map(|entry| read(entry.path())).collect()
    }

    fn open_guard(&self, record: &Record) -> Result<PathBuf> {
        let open = self.guards().join("open");
        DirBuilder::new().recursive(true).mode(0o700).create(&open)?;
        let folder = tempfile::tempdir_in(open)?.keep();
        for (n, file) in record.settings.iter().enumerate() {
            fs::write(folder.join(format!("config-{n}")), fs::read(file).unwrap_or_default())?;
        }
        for (name, hook) in read_hooks(&record.hooks) {
            write_hook(&folder.join("hooks").join(name), &hook)?;
        }
        // The record comes last, so that a guard which has one is whole.
        fs::write(folder.join(RECORD), serde_json::to_vec(record)?)?;
        Ok(folder)
    }

    async fn close_guard(&self, folder: &Path, record: &Record, owns_hooks: bool) -> Result<()> {
        self.undo_shared(folder, record, owns_hooks).await?;
        let trace_file = self.trace_file(&record.top);
        if !record.stash.is_empty() && record.top.is_dir() {
            self.restore_stash(&record.stash, &record.top, &Trace::read(&trace_file)).await?;
        }
        self.restore_branches(record, &trace_file).await?;
        self.note_busy(&record.top, record.activity, record.began);
        let _ = fs::remove_file(folder.join(RECORD));
        let _ = fs::remove_dir_all(folder);
        if self.open_guards().iter().all(|(_, other)| other.top != record.top) {
            let _ = fs::remove_file(trace_file);
        }
        Ok(())
    }

    /// With `owns_hooks`, every changed hook is taken to be the child's doing.
    async fn undo_shared(&self, folder: &Path, record: &Record, owns_hooks: bool) -> Result<()> {
        let (hooks_before, hooks_now) = (read_hooks(&folder.join("hooks")), read_hooks(&record.hooks));
        let mut changed = Vec::new();
        for (n, file) in record.settings.iter().enumerate() {
            let Ok(before) = fs::read(folder.join(format!("config-{n}"))) else { return Ok(()) };
            let now = fs::read(file).unwrap_or_default();
            if before != now {
                changed.push((file, before, now));
            }
        }
        // Its owner may have closed the guard while the copies were read.
        if !folder.join(RECORD).exists() || (hooks_before == hooks_now && changed.is_empty()) {
            return Ok(());
        }
        let trace = Trace::read(&self.trace_file(&record.top));
        let mut undone = Vec::new();
        for (file, before, now) in changed {
            undone.extend(undo_settings(file, &before, &now, &record.top, &trace).await?);
        }
        let mut kept = String::new();
        for name in BTreeSet::from_iter(hooks_before.keys().chain(hooks_now.keys())) {
            let (before, now) = (hooks_before.get(name), hooks_now.get(name));
            let is_childs =
                owns_hooks || trace.looked_for_hooks() || now.is_some_and(|hook| hook.names(&record.top));
            if before == now || !is_childs {
                continue;
            }
            let path = record.hooks.join(name);
            if let Some(hook) = now {
                let removed = self.store().join("removed-hooks");
                write_hook(&removed.join(name), hook)?;
                kept = format!(". If a hook was yours, take it from {}", removed.display());
            }
            match before {
                Some(hook) => write_hook(&path, hook),
                None => {
                    fs::remove_file(&path).or_else(|error| if path.exists() { Err(error) } else { Ok(()) })
                }
            }
            .with_context(|| format!("cannot restore {}", path.display()))?;
            undone.push(format!("the {} hook", name.display()));
        }
        if !undone.is_empty() {
            let who = match record.activity {
                Activity::SetUp => "set-up",
                Activity::Hook => "a hook",
                Activity::Call => "the agent",
                Activity::Check => "a check",
            };
            let what = text::list(&undone, 5, ", ");
            tracing::warn!(
                "{what} changed while {who} ran; your checkout shares that, so it is undone{kept}"
            );
        }
        Ok(())
    }

    async fn branches(&self) -> Result<Vec<(String, String)>> {
        if let Some(library) = &self.library {
            let named = |branch: git2::Branch<'_>| {
                Some((branch.name().ok()??.into(), branch.get().target()?.to_string()))
            };
            let branches = library.branches(Some(git2::BranchType::Local))?.flatten();
            return Ok(branches.filter_map(|(branch, _)| named(branch)).collect());
        }
        let listing = self
            .git
            .text(&["for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads"])
            .await?;
        Ok(listing
            .lines()
            .filter_map(|line| line.split_once(' '))
            .map(|(name, id)| (name.into(), id.into()))
            .collect())
    }

    /// Puts back the user's branches that an agent deleted or moved.
    async fn restore_branches(&self, record: &Record, trace_file: &Path) -> Result<()> {
        if record.branches.is_empty() {
            return Ok(());
        }
        let trace = Trace::read(trace_file);
        for (branch, commit) in
            record.branches.iter().filter(|(branch, _)| trace.named_branch(&record.top, branch))
        {
            // A branch that is checked out moves with the commits that are made there.
            let has_changed = self.branch_tip(branch).await?.as_ref() != Some(commit);
            if has_changed && self.worktree_of(branch).await?.is_none() {
                self.git.ask(&["update-ref", &format!("refs/heads/{branch}"), commit]).await?;
                tracing::warn!("the agent deleted or moved your branch {branch}; that is undone");
            }
        }
        Ok(())
    }

    /// Notes that the driver or its children wrote into the checkout at `top` from `since` until now.
    pub fn note_busy(&self, top: &Path, activity: Activity, since: Timestamp) {
        let note = || {
            DirBuilder::new().recursive(true).mode(0o700).create(self.guards())?;
            let mut file = File::options().create(true).append(true).open(self.file_for(top, "busy"))?;
            let busy = Busy { activity, since, until: Timestamp::now() };
            file.write_all(format!("{}\n", serde_json::to_string(&busy)?).as_bytes())
        };
        // Without the note, `clean` takes more files for a person's, and loses none.
        if let Err(error) = note() {
            tracing::debug!(%error, "cannot note the time");
        }
    }

    pub fn busy_times(&self, top: &Path) -> Vec<Busy> {
        let notes = fs::read_to_string(self.file_for(top, "busy")).unwrap_or_default();
        notes.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    pub(super) fn forget_guard_files(&self, top: &Path) {
        for extension in ["busy", "trace"] {
            let _ = fs::remove_file(self.file_for(top, extension));
        }
    }
}

fn global_settings() -> Option<PathBuf> {
    let named = crate::process::var("GIT_CONFIG_GLOBAL").map(PathBuf::from);
    named.or_else(|| Some(Path::new(&crate::process::var("HOME")?).join(".gitconfig")))
}

/// Puts back the keys of `file` that the child changed, and names them.
async fn undo_settings(
    file: &Path,
    old: &[u8],
    new: &[u8],
    top: &Path,
    trace: &Trace,
) -> Result<Vec<String>> {
    // git is asked from outside the repository, which the change may have broken.
    let git = super::command::Git::at(Path::new("/"));
    let list = ["config", "--file", "-", "--list", "-z"];
    let before = Config::parse(&git.bytes(&list, old.into()).await?);
    let now = Config::parse(&git.bytes(&list, new.into()).await?);
    let file = file.to_string_lossy();
    let keys = changed_by_child(&before, &now, top, trace);
    for key in &keys {
        git.ask(&["config", "--file", &file, "--unset-all", "--", key]).await?;
        for value in before.0.get(key).into_iter().flatten() {
            git.text(&["config", "--file", &file, "--add", "--", key, value]).await?;
        }
    }
    Ok(keys)
}

/// The keys that differ, less those of which nothing shows that the child at `top` changed them.
fn changed_by_child(before: &Config, now: &Config, top: &Path, trace: &Trace) -> Vec<String> {
    let names_checkout = |key: &String| {
        now.0.get(key).into_iter().flatten().any(|value| value.contains(&*top.to_string_lossy()))
    };
    let keys = BTreeSet::from_iter(before.keys().chain(now.keys())).into_iter();
    keys.filter(|key| before.0.get(*key) != now.0.get(*key))
        .filter(|key| {
            BREAKS_THE_CHECKOUT.contains(&key.as_str()) || trace.wrote_setting(key) || names_checkout(key)
        })
        .cloned()
        .collect()
}

impl Hook {
    fn names(&self, top: &Path) -> bool {
        match self {
            Self::Link(target) => target.starts_with(top),
            Self::File { content, .. } => {
                memchr::memmem::find(content, top.as_os_str().as_encoded_bytes()).is_some()
            }
        }
    }
}

fn read_hooks(folder: &Path) -> BTreeMap<PathBuf, Hook> {
    let read = |entry: fs::DirEntry| {
        let path = entry.path();
        let hook = match fs::read_link(&path) {
            _ if path.extension().is_some_and(|extension| extension == "sample") => return None,
            Ok(target) => Hook::Link(target),
            Err(_) => {
                let about = entry.metadata().ok().filter(fs::Metadata::is_file)?;
                Hook::File { content: fs::read(&path).ok()?, mode: about.permissions().mode() }
            }
        };
        Some((entry.file_name().into(), hook))
    };
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(read).collect()
}

fn write_hook(path: &Path, hook: &Hook) -> std::io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    let _ = fs::remove_file(path);
    match hook {
        Hook::Link(target) => symlink(target, path),
        Hook::File { content, mode } => {
            fs::write(path, content)?;
            fs::set_permissions(path, fs::Permissions::from_mode(*mode))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_is_the_childs_only_with_evidence() {
        let before = Config::parse(b"core.bare\nfalse\0user.name\nDev\0user.email\ndev@example.com\0");
        let now = Config::parse(
            b"core.bare\ntrue\0user.name\nAgent\0user.email\nnew@example.com\0merge.own.driver\n/wt/run/merge\0\
              branch.mine.remote\norigin\0",
        );
        let trace = Trace::parse(["start git config user.name Agent".to_owned()].into_iter());
        let keys = changed_by_child(&before, &now, Path::new("/wt/run"), &trace);
        assert_eq!(keys, ["core.bare", "merge.own.driver", "user.name"]);
    }
}
