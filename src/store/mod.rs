//! What a run keeps on disk: the ledger that is its truth, the views of it, and the lease.

pub mod factory;
pub mod factory_shared;
mod lease;
mod ledger;
pub mod mailbox;
pub mod ports;
mod reports;
pub mod services;
mod shared;
pub mod usage;
pub mod views;

use std::fs;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
pub use lease::Lease;
pub use ledger::Ledger;
pub use shared::{Locked, read_versioned};

use crate::git::Repo;
use crate::model::{Event, Problem, Run, text};
use crate::process::files::cannot_write;
pub use crate::process::files::{create_private_folder as private_folder, replace};

/// The folder of one run, inside the repository's git folder.
#[derive(Clone, Debug)]
pub struct Store {
    pub folder: PathBuf,
}

impl Store {
    pub fn of(repo: &Repo, name: &str) -> Self {
        Self { folder: repo.store().join("runs").join(name) }
    }

    /// Every run's store, by name.
    pub fn all(repo: &Repo) -> Vec<Self> {
        let entries = fs::read_dir(repo.store().join("runs")).into_iter().flatten().flatten();
        let mut folders: Vec<PathBuf> =
            entries.map(|entry| entry.path()).filter(|path| path.is_dir()).collect();
        folders.sort();
        folders.into_iter().map(|folder| Self { folder }).collect()
    }

    /// The run of that name, or else the one whose worktree the user stands in.
    pub fn find(repo: &Repo, name: Option<&str>) -> Result<(Self, Run)> {
        let found = match name.map(text::slug).filter(|name| !name.is_empty()) {
            Some(name) => Self::of(repo, &name).read()?.map(|run| (Self::of(repo, &name), run)),
            None if name.is_some() => None,
            None => Self::at(repo, &repo.here),
        };
        if let Some(found) = found {
            return Ok(found);
        }
        // A damaged ledger of this very worktree is the better explanation.
        if let (None, Some(folder)) = (name, repo.here.file_name()) {
            Self::of(repo, &folder.to_string_lossy()).read()?;
        }
        let recorded = Self::all(repo).into_iter().filter(|store| store.ledger_path().exists());
        let names: Vec<String> = recorded.map(|store| store.name()).collect();
        let message = name
            .map_or("this is not a run's worktree".into(), |name| format!("there is no run named {name}"));
        let hint = match names.len() {
            _ if name.is_none() && views::read_state(&repo.here).is_some() => {
                "its state.json has no ledger yet; start autopilot with the run's ticket or plan to take it over".into()
            }
            0 => "this repository has no run yet; start one with `autopilot plan.md`".into(),
            _ => format!("name one with --name: {}", text::line(&names.join(", "), 300)),
        };
        Err(Problem::usage(message).hint(hint).into())
    }

    /// The run whose worktree is `top`.
    pub fn at(repo: &Repo, top: &Path) -> Option<(Self, Run)> {
        if top == repo.main {
            return None;
        }
        let likeliest = top.file_name().map(|name| Self::of(repo, &name.to_string_lossy()));
        let mut runs = likeliest
            .into_iter()
            .chain(Self::all(repo))
            .filter_map(|store| Some((store.read().ok()??, store)));
        runs.find(|(run, _)| run.worktree.canonicalize().is_ok_and(|own| own == top))
            .map(|(run, store)| (store, run))
    }

    pub fn name(&self) -> String {
        self.folder.file_name().unwrap_or_default().to_string_lossy().into()
    }

    /// The run as recorded, if there is one. It needs no lease.
    pub fn read(&self) -> Result<Option<Run>> {
        Ok(Some(ledger::replay(&self.ledger_path())?.run).filter(|run| run.seq > 0))
    }

    fn ledger_path(&self) -> PathBuf {
        self.folder.join("ledger.jsonl")
    }

    /// A check's results, test by test. They would outweigh all else in the ledger.
    pub fn results(&self, check: usize) -> PathBuf {
        self.folder.join(format!("results/v1-{check}.json"))
    }

    /// Where the user's uncommitted work was kept before a call, until that call's stray writes are undone.
    pub fn users_work(&self, call: usize) -> PathBuf {
        self.folder.join(format!("uncommitted-v1-{call}.json"))
    }

    /// The progress of every start, as it was shown.
    pub fn log(&self) -> PathBuf {
        self.folder.join("run.log")
    }

    /// While this file exists, the driver starts no further attempt or step.
    pub fn stop_request(&self) -> PathBuf {
        self.folder.join("stop")
    }

    /// Records what `decide` makes of the run, outside any start.
    pub fn append(&self, lease: &Lease, decide: impl FnOnce(&Run) -> Result<Vec<Event>>) -> Result<()> {
        let (mut ledger, mut run) = self.open(lease)?;
        let shown = run.seq;
        for event in decide(&run)? {
            let at = ledger.append(run.seq + 1, &event)?;
            run.apply(event, at);
        }
        views::follow(&run, shown)
    }

    /// Sets the ledger aside, so that the name starts anew.
    pub fn archive(&self, _: &Lease) -> Result<()> {
        let mut names = (1..).map(|n| self.folder.join(format!("ledger-{n}.jsonl")));
        let free = names.find(|path| !path.exists()).unwrap_or_default();
        let _ = fs::rename(self.reports_path(), free.with_extension("reports.jsonl"));
        fs::rename(self.ledger_path(), &free).map_err(|error| cannot_write(&free, &error))
    }
}

/// Adds a line to a file. A full disk or a crash may have left half a line, which must not spoil this one.
pub fn append_line(file: &mut fs::File, line: &str) -> std::io::Result<()> {
    let mut last = [b'\n'];
    if let Some(end) = file.metadata()?.len().checked_sub(1) {
        file.read_exact_at(&mut last, end)?;
    }
    file.write_all(format!("{}{line}\n", if last == [b'\n'] { "" } else { "\n" }).as_bytes())
}
