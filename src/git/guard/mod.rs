//! Undoes what a child process changes in the hooks, git settings, branches and stash, which all worktrees
//! share with the user's checkout.
//!
//! While a child runs, its guard is a folder with a copy of what is shared. The folder survives a crash, and
//! the next guard of any run then undoes the changes and removes it.

mod branches;
mod busy;
mod hooks;
mod settings;
mod stash;
mod trace;

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::busy::Busy;
use self::hooks::HookPolicy;
use self::trace::Trace;
use super::Repo;
use crate::model::{CommitId, text};
use crate::process::{Identity, Site, real_path};

const RECORD_FILE: &str = "guard.json";
/// The folder inside a guard that has the copies of the hooks.
const HOOK_COPIES: &str = "hooks";

/// What runs in the checkout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Activity {
    SetUp,
    Hook,
    Call,
    Check,
}

impl Activity {
    /// Names the child for a message.
    fn actor(self) -> &'static str {
        match self {
            Self::SetUp => "set-up",
            Self::Hook => "a hook",
            Self::Call => "the agent",
            Self::Check => "a check",
        }
    }

    /// Set-up commonly installs hooks, so every hook that changes during set-up counts as its change.
    fn hook_policy(self) -> HookPolicy {
        if self == Self::SetUp { HookPolicy::UndoAll } else { HookPolicy::UndoWithEvidence }
    }
}

/// What a guard stores about the moment before its child started.
#[derive(Serialize, Deserialize)]
struct Record {
    driver: Option<Identity>,
    /// The top of the checkout in which the child runs.
    top: PathBuf,
    activity: Activity,
    began: Timestamp,
    /// The folder of the shared hooks.
    hooks: PathBuf,
    /// The files of git settings. The copy of each file is named after its position in this list.
    settings: Vec<PathBuf>,
    stash: Vec<stash::Entry>,
    /// Each local branch with its commit.
    branches: Vec<(String, CommitId)>,
}

struct Guard {
    folder: PathBuf,
    record: Record,
}

impl Repo {
    /// Awaits `work`, which runs children at `site`, and then undoes their changes to what is shared.
    pub async fn guard<T>(
        &self,
        site: &Site,
        activity: Activity,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        self.write_pending_refs().await?;
        // Undo the changes of other runs' children first. The copies would otherwise keep them as the user's.
        self.undo_guarded_changes().await?;
        let record = self.record_shared_state(&site.top, activity).await?;
        let guard = self
            .open_guard(record)
            .with_context(|| format!("cannot write {}", self.guards_folder().display()))?;
        let result = Box::pin(work).await;
        // The guard is closed even if the work failed, and the work's error is the one to report.
        let closed = self.close_guard(&guard, activity.hook_policy()).await;
        let value = result?;
        closed?;
        Ok(value)
    }

    /// Undoes what the children of other guards have changed so far, and closes the guards of dead drivers.
    pub async fn undo_guarded_changes(&self) -> Result<()> {
        for guard in self.list_open_guards() {
            if guard.record.driver.is_some_and(|driver| driver.is_alive()) {
                self.restore_settings_and_hooks(&guard, guard.record.activity.hook_policy()).await?;
            } else if let Some(_lock) = self.try_lock_named("guards.lock")? {
                // The user may have had days to change a hook, so evidence is needed even after a set-up.
                self.close_guard(&guard, HookPolicy::UndoWithEvidence).await?;
            }
        }
        Ok(())
    }

    async fn record_shared_state(&self, top: &Path, activity: Activity) -> Result<Record> {
        let mut hooks = self.hooks_folder().await?;
        // A relative folder is inside each checkout, and so is not shared. The default folder is guarded then.
        if hooks.is_relative() || !hooks.is_dir() {
            hooks = self.common.join("hooks");
        }
        let mut record = Record {
            driver: Identity::of(std::process::id() as i32),
            top: top.into(),
            activity,
            began: Timestamp::now(),
            hooks,
            settings: settings::shared_files(&self.common),
            branches: Vec::new(),
            stash: Vec::new(),
        };
        if activity == Activity::Call {
            record.branches = self.local_branches().await?;
            record.stash = self.stash_entries().await?;
        }
        Ok(record)
    }

    fn open_guard(&self, record: Record) -> Result<Guard> {
        let open = self.guards_folder().join("open");
        DirBuilder::new().recursive(true).mode(0o700).create(&open)?;
        let folder = tempfile::tempdir_in(open)?.keep();
        settings::save_copies(&record.settings, &folder)?;
        hooks::save_copies(&record.hooks, &folder.join(HOOK_COPIES))?;
        // The record is written last, so that a guard with a record has all its copies.
        fs::write(folder.join(RECORD_FILE), serde_json::to_vec(&record)?)?;
        Ok(Guard { folder, record })
    }

    fn list_open_guards(&self) -> Vec<Guard> {
        let Ok(entries) = fs::read_dir(self.guards_folder().join("open")) else { return Vec::new() };
        let mut guards = Vec::new();
        for folder in entries.flatten().map(|entry| entry.path()) {
            if let Ok(json) = fs::read(folder.join(RECORD_FILE))
                && let Ok(record) = serde_json::from_slice(&json)
            {
                guards.push(Guard { folder, record });
            }
        }
        guards
    }

    /// Undoes all of the child's changes, and removes the guard.
    async fn close_guard(&self, guard: &Guard, hook_policy: HookPolicy) -> Result<()> {
        let record = &guard.record;
        self.restore_settings_and_hooks(guard, hook_policy).await?;
        let trace_file = self.trace_file(&record.top);
        if !record.stash.is_empty() && record.top.is_dir() {
            self.restore_stash(&record.stash, &record.top, &Trace::read(&trace_file)).await?;
        }
        if !record.branches.is_empty() {
            self.restore_branches(&record.branches, &record.top, &Trace::read(&trace_file)).await?;
        }
        self.note_busy(&record.top, record.activity, record.began);
        // The record is removed first, so that other runs never compare against half-removed copies.
        let _ = fs::remove_file(guard.folder.join(RECORD_FILE));
        let _ = fs::remove_dir_all(&guard.folder);
        if self.list_open_guards().iter().all(|other| other.record.top != record.top) {
            let _ = fs::remove_file(trace_file);
        }
        Ok(())
    }

    /// Undoes the child's changes to git settings and hooks, and warns of them.
    async fn restore_settings_and_hooks(&self, guard: &Guard, hook_policy: HookPolicy) -> Result<()> {
        let record = &guard.record;
        let changed_hooks = hooks::changes(&guard.folder.join(HOOK_COPIES), &record.hooks);
        // The driver that owns the guard may close it at any time. The copies then mean nothing.
        let Some(changed_files) = settings::changed_files(&record.settings, &guard.folder) else {
            return Ok(());
        };
        let is_closed = !guard.folder.join(RECORD_FILE).exists();
        if is_closed || (changed_hooks.is_empty() && changed_files.is_empty()) {
            return Ok(());
        }

        let trace = Trace::read(&self.trace_file(&record.top));
        let mut undone = Vec::new();
        for file in changed_files {
            undone.extend(file.undo(&record.top, &trace).await?);
        }
        let removed_hooks = self.store().join("removed-hooks");
        let mut backup_note = String::new();
        for change in changed_hooks {
            if hook_policy == HookPolicy::UndoAll || change.is_by_child(&record.top, &trace) {
                if change.back_up(&removed_hooks)? {
                    backup_note =
                        format!(". If a hook was yours, copy it back from {}", removed_hooks.display());
                }
                change.undo(&record.hooks)?;
                undone.push(format!("the {} hook", change.name.display()));
            }
        }
        if !undone.is_empty() {
            tracing::warn!(
                "{} changed while {} ran; the change is undone, because it would also affect your checkout{backup_note}",
                text::list(&undone, 5, ", "),
                record.activity.actor()
            );
        }
        Ok(())
    }

    fn guards_folder(&self) -> PathBuf {
        self.store().join("guards")
    }

    /// Returns the path of a file that belongs to the checkout at `top`, and is named after a hash of that path.
    fn checkout_file(&self, top: &Path, extension: &str) -> PathBuf {
        let hash = crc32fast::hash(real_path(top).as_os_str().as_encoded_bytes());
        self.guards_folder().join(format!("{hash:08x}.{extension}"))
    }

    /// Returns the file in which git logs the commands of the children in the checkout at `top`.
    pub(super) fn trace_file(&self, top: &Path) -> PathBuf {
        self.checkout_file(top, "trace")
    }

    /// Removes the files that guards keep for the checkout at `top`.
    pub(super) fn remove_guard_files(&self, top: &Path) {
        let _ = fs::remove_file(self.busy_file(top));
        let _ = fs::remove_file(self.trace_file(top));
    }
}
