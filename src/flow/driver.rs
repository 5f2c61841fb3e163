//! The one owner of a run's state. Everything that happens passes through [`Driver::record`].

use std::cell::{Cell, OnceCell, RefCell};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Instant;

use anyhow::{Context, Result};

use super::local_files::LocalFiles;
use super::plan_edits::keep_plan_edit;
use super::{Options, Request};
use crate::agent::Agent;
use crate::agent::prompt::Prompts;
use crate::config::{self, Settings};
use crate::git::{Checkout, Displaced, Remote, Repo};
use crate::model::{Action, Event, Kind, Phase, Problem, Run, Ticket, text};
use crate::process::interrupt;
use crate::report::{progress, terminal};
use crate::store::factory_shared::Membership;
use crate::store::{self, Lease, Ledger, Store, views};

pub const CHANGED_BY_READER: &str = "an agent that may only read changed the worktree";

pub struct Driver {
    pub repo: Repo,
    pub remote: Option<Remote>,
    pub options: Options,
    pub prompts: Prompts,
    pub store: Store,
    pub cross: Option<Agent>,
    /// Its place in a factory.
    pub member: Option<Membership>,
    /// Fetched before the run was created, so that a wrong id created nothing.
    pub fetched: RefCell<Option<Ticket>>,
    pub opened: OnceCell<Checkout>,
    pub local_files: tokio::sync::OnceCell<LocalFiles>,
    /// While tasks work side by side, whoever uses the run's worktree holds this. It is granted in order.
    pub turn: tokio::sync::Mutex<()>,
    pub last_report: RefCell<Option<serde_json::Value>>,
    /// When the ticket last could not be updated.
    pub ticket_failed_at: Cell<Option<Instant>>,
    /// Whether the repository's readers may not see the ticket. It is `None` until that was asked.
    pub hides_ticket: Cell<Option<bool>>,
    /// The tree that the latest reset put into the worktree.
    pub last_put: RefCell<String>,
    /// The paths that the user was last told were set aside.
    set_aside_last: RefCell<Vec<String>>,
    /// The settings, and the content of the files that they were read from.
    settings: RefCell<(Rc<Settings>, Vec<Vec<u8>>)>,
    ledger: RefCell<Ledger>,
    run: RefCell<Rc<Run>>,
    pub lease: Lease,
}

/// What to do with files that a reset overwrites.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnReset {
    /// They are expected: an attempt's, or a check's. A person may have saved a file meanwhile, so they are
    /// kept too, unless a commit or an attempt has them.
    Discard,
    /// Keep them under a ref, and tell the user why they were there.
    Backup(&'static str),
}

impl Driver {
    pub fn new(
        request: Request,
        lease: Lease,
        ledger: Ledger,
        run: Run,
        cross: Option<Agent>,
        ticket: Option<Ticket>,
    ) -> Self {
        let Request { repo, remote, settings, options, prompts, target } = request;
        let settings = RefCell::new((Rc::new(settings), settings_files(&repo.main)));
        let (ledger, run, fetched) = (RefCell::new(ledger), RefCell::new(Rc::new(run)), RefCell::new(ticket));
        let (store, opened, turn) = (target.store, OnceCell::new(), tokio::sync::Mutex::new(()));
        Self {
            repo,
            remote,
            options,
            prompts,
            store,
            cross,
            member: Membership::own(),
            fetched,
            opened,
            local_files: Default::default(),
            turn,
            last_report: RefCell::default(),
            ticket_failed_at: Cell::default(),
            hides_ticket: Cell::default(),
            last_put: RefCell::default(),
            set_aside_last: RefCell::default(),
            settings,
            ledger,
            run,
            lease,
        }
    }

    /// The run as it stands. It does not follow later records.
    pub fn run(&self) -> Rc<Run> {
        self.run.borrow().clone()
    }

    pub fn settings(&self) -> Rc<Settings> {
        self.settings.borrow().0.clone()
    }

    pub fn record(&self, event: Event) -> Result<()> {
        self.record_all([event])
    }

    /// The views are written once, after the last event, so that what a person put in them outlasts the first.
    pub fn record_all(&self, events: impl IntoIterator<Item = Event>) -> Result<()> {
        let events: Vec<Event> = events.into_iter().collect();
        if events.is_empty() {
            return Ok(());
        }
        let touches_all = events.iter().any(views::touches_all);
        let edit = if touches_all { views::changed_plan(&self.run()) } else { None };
        for event in events {
            let name =
                if let Event::Created { name, .. } = &event { name.clone() } else { self.run().name.clone() };
            for id in event.objects() {
                self.repo.hold(&name, id);
            }
            let at = self.ledger.borrow_mut().append(self.run().seq + 1, &event)?;
            Rc::make_mut(&mut self.run.borrow_mut()).apply(event.clone(), at);
            progress::event(&self.run(), &event);
        }
        keep_plan_edit(&self.store, &self.run(), edit)?;
        views::write(&self.run(), touches_all)
    }

    /// Writes all the views anew.
    pub fn restore_views(&self) -> Result<()> {
        keep_plan_edit(&self.store, &self.run(), views::changed_plan(&self.run()))?;
        views::write(&self.run(), true)
    }

    pub fn advance(&self, phase: Phase) -> Result<()> {
        self.record(Event::Advanced { phase })
    }

    pub fn action(&self) -> Action {
        super::request::action(&self.settings(), &self.run(), self.remote.is_some())
    }

    pub fn project(&self) -> String {
        super::request::project(&self.repo.main, self.remote.as_ref())
    }

    pub fn checkout(&self) -> Result<&Checkout> {
        self.opened.get().context("the run has no worktree yet")
    }

    pub fn own_file(&self, name: &str) -> PathBuf {
        views::folder(&self.run().worktree).join(name)
    }

    /// Asked between attempts and between steps, where stopping loses nothing.
    pub fn may_go_on(&self) -> Result<()> {
        interrupt::check()?;
        self.heed_stop_request()
    }

    pub fn heed_stop_request(&self) -> Result<()> {
        if self.store.stop_request().exists() {
            return Err(Problem::new(Kind::Stopped, "stopped as asked").into());
        }
        Ok(())
    }

    /// Takes up the caps and models that a person has changed in a settings file meanwhile.
    pub async fn refresh_settings(&self) -> Result<()> {
        let files = settings_files(&self.repo.main);
        if files == self.settings.borrow().1 {
            return Ok(());
        }
        self.settings.borrow_mut().1 = files;
        match super::trusted::changed_settings(&self.repo, &self.settings()).await {
            Ok(newer) => {
                let settings = Rc::new(self.settings().taking_up(&newer));
                let before = self.settings();
                for (name, value) in
                    settings.given.iter().filter(|(name, value)| before.given.get(*name) != Some(value))
                {
                    terminal::note(&format!("{}{name} is now {value}", config::PREFIX));
                }
                self.settings.borrow_mut().0 = settings;
            }
            Err(error) => tracing::warn!("the changed settings are not taken up: {error:#}"),
        }
        let models = crate::agent::models::follow(&self.settings(), self.cross.as_ref(), &self.run().models);
        self.record_all(models.map(|models| Event::ModelsSet { models }))
    }

    /// Says that the worktree is about to be changed by something other than a person.
    pub fn unsettle(&self) -> Result<()> {
        self.record_all((!self.run().unsettled).then_some(Event::Unsettled))
    }

    /// Puts the worktree back to the head.
    pub async fn settle(&self, on_reset: OnReset) -> Result<()> {
        self.reset_to_head(on_reset).await?;
        self.record(Event::Settled)
    }

    pub async fn settle_after_reading(&self) -> Result<()> {
        self.settle(OnReset::Backup(CHANGED_BY_READER)).await
    }

    pub async fn reset_to_head(&self, on_reset: OnReset) -> Result<()> {
        let head = self.run().head.clone();
        self.reset(&head, &self.repo.tree(&head).await?, on_reset).await
    }

    /// Puts the run's branch at `commit`, with the working files of `tree`.
    pub async fn reset(&self, commit: &str, tree: &str, on_reset: OnReset) -> Result<()> {
        let keep = async |displaced: Displaced| {
            // Files that only a restored .gitignore uncovers are in no snapshot that was kept.
            let why = match on_reset {
                OnReset::Backup(why) => why,
                OnReset::Discard if displaced.was_ignored => {
                    "files were left that git had been told to ignore"
                }
                OnReset::Discard => return self.keep_unknown_changes(&displaced).await,
            };
            let name = self.run().backup_ref("set-aside", &displaced.tree);
            self.repo.keep(&name, &displaced.tree, &displaced.on, why).await?;
            tracing::warn!("{why}; that is undone, and `git show {name}` has it");
            Ok(())
        };
        // The private index goes on naming this tree's files.
        self.repo.hold(&self.run().name, tree);
        self.repo.hold_waiting().await?;
        self.checkout()?.reset(&self.repo, commit, tree, keep).await?;
        self.last_put.replace(tree.into());
        self.copy_local_files(&self.checkout()?.path).await
    }

    /// Keeps the displaced files, unless they are only what the driver itself had put there or recorded.
    async fn keep_unknown_changes(&self, displaced: &Displaced) -> Result<()> {
        let run = self.run();
        let committed = self.repo.tree(&displaced.on).await?;
        let last_put = self.last_put.borrow().clone();
        let recorded = run.attempts.iter().flat_map(|attempt| [&attempt.snapshot, &attempt.kept]).flatten();
        let name = run.backup_ref("set-aside", &displaced.tree);
        if recorded.chain([&committed, &last_put]).any(|tree| *tree == displaced.tree)
            || self.repo.resolve(&name).await?.is_some()
        {
            return Ok(());
        }
        self.repo
            .keep(&name, &displaced.tree, &displaced.on, "Files that changed outside an attempt")
            .await?;
        let expected = if displaced.on == run.head && !last_put.is_empty() { last_put } else { committed };
        let changes = self.repo.changes(&expected, &displaced.tree).await?;
        let paths: Vec<String> =
            changes.into_iter().filter_map(|entry| Some(entry.new.or(entry.old)?.path)).collect();
        // Tests that leave a file behind do so each time.
        if self.set_aside_last.replace(paths.clone()) != paths {
            let listed = text::list(&paths, 5, ", ");
            terminal::note(&format!(
                "a check, a hook or a person changed {listed}; that is set aside in {name}"
            ));
        }
        Ok(())
    }
}

fn settings_files(root: &Path) -> Vec<Vec<u8>> {
    config::files(root).iter().map(|file| std::fs::read(file).unwrap_or_default()).collect()
}

/// Leaves the worktree's path where a person, and the shell wrapper, can find it.
pub fn remember_worktree(state: &Path, worktree: &Path) {
    let line = [worktree.as_os_str().as_encoded_bytes(), b"\n"].concat();
    if let Err(error) = store::replace(&state.join("last-wt"), &line) {
        tracing::warn!("{error:#}");
    }
    if let Some(file) = std::env::var_os("AUTOPILOT_CD_FILE") {
        let _ = std::fs::write(file, line);
    }
}
