//! The settings of a start, which follow a person's changes to the settings files while the run works.

use std::cell::RefCell;
use std::path::Path;
use std::rc::Rc;

use super::trusted;
use crate::config::{self, Settings};
use crate::git::Repo;
use crate::report::terminal;

pub struct LiveSettings {
    current: RefCell<Rc<Settings>>,
    /// The content of each settings file when it was last read.
    files: RefCell<Vec<Vec<u8>>>,
}

impl LiveSettings {
    pub fn new(settings: Settings, repo: &Repo) -> Self {
        Self { current: RefCell::new(Rc::new(settings)), files: RefCell::new(read_files(&repo.main)) }
    }

    pub fn current(&self) -> Rc<Settings> {
        self.current.borrow().clone()
    }

    /// Takes up the live settings, such as caps and models, if a settings file has changed. Says whether one has.
    pub async fn refresh(&self, repo: &Repo) -> bool {
        let files = read_files(&repo.main);
        if files == *self.files.borrow() {
            return false;
        }
        self.files.replace(files);
        match trusted::changed_settings(repo, &self.current()).await {
            Ok(newer) => self.take_up(&newer),
            Err(error) => tracing::warn!("the changed settings are not taken up: {error:#}"),
        }
        true
    }

    fn take_up(&self, newer: &Settings) {
        let before = self.current();
        let after = before.with_live_settings_of(newer);
        for (name, value) in &after.given {
            if before.given.get(name) != Some(value) {
                terminal::note(&format!("{}{name} is now {value}", config::PREFIX));
            }
        }
        self.current.replace(Rc::new(after));
    }
}

fn read_files(root: &Path) -> Vec<Vec<u8>> {
    config::files(root).iter().map(|file| std::fs::read(file).unwrap_or_default()).collect()
}
