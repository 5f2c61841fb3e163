//! A run's checks: which commands, and what they showed.

mod rerun;

use std::path::Path;

use anyhow::Result;

pub use self::rerun::Required;
use super::checkouts::set_up_problem;
use super::driver::{Driver, OnReset};
use crate::config::detect;
use crate::gate::change::file_name;
use crate::gate::check::{CheckRunner, Ran};
use crate::gate::ratchet::Measure;
use crate::git::Activity;
use crate::model::{Check, Commands, Event, Purpose, text};
use crate::process::{Log, secrets};
use crate::report::terminal;
use crate::store;

#[derive(Clone, Debug, Default)]
pub struct Checked {
    pub id: usize,
    pub measure: Measure,
    /// Empty for a check that was made earlier.
    pub output: String,
}

impl Driver {
    pub(super) fn commands(&self) -> Commands {
        let run = self.run();
        super::request::commands(&self.settings(), &run.commands, || detect::detect(&run.worktree).verify)
    }

    pub(super) fn pin_commands(&self) -> Result<()> {
        let commands = self.commands();
        self.record_all((commands != self.run().commands).then_some(Event::CommandsSet { commands }))
    }

    /// Checks `tree`, which `checkout` holds, unless an earlier check of it stands.
    pub(super) async fn check(
        &self,
        checkout: impl AsRef<Path>,
        command: &str,
        tree: &str,
        purpose: Purpose,
    ) -> Result<Checked> {
        let base = match purpose {
            Purpose::AcceptedAgain => self.run().base.commit.clone(),
            _ => self.run().base_in_worktree().to_owned(),
        };
        self.check_against(&base, checkout.as_ref(), command, tree, purpose).await
    }

    /// The command is told that `tree` is built on `base`.
    async fn check_against(
        &self,
        base: &str,
        checkout: &Path,
        command: &str,
        tree: &str,
        purpose: Purpose,
    ) -> Result<Checked> {
        if purpose.allows_reuse()
            && let Some(earlier) = self.reusable(command, tree)
        {
            return Ok(earlier);
        }
        self.unsettle()?;
        terminal::doing(&purpose.to_string(), command);
        let settings = self.settings();
        let commands = self.commands();
        let sandboxed = settings.check_sandbox;
        let site = self.repo.site(checkout).await?;
        let runner = CheckRunner {
            site: &site,
            base,
            limit: settings.check_timeout,
            sandboxed,
            reports: &commands.reports,
        };
        // The ledger has a command with its secrets masked; the setting still has them.
        let given = [&settings.verify_cmd, &settings.task_verify_cmd, &settings.demo_cmd];
        let whole = given
            .into_iter()
            .flatten()
            .find(|given| secrets::mask(given) == command)
            .map_or(command, String::as_str);
        let id = self.run().checks.len() + 1;
        super::python::check_command(whole, &site)?;
        let running = runner.run(whole, Log::append(&self.own_file(&format!("logs/check-{id:03}.log"))));
        let Ran { measure, output, seconds } = self.repo.guard(&site, Activity::Check, running).await?;
        if measure.exit != Some(0) {
            self.check_disks()?;
        }
        store::replace(&self.store.results(id), serde_json::to_vec(&measure)?)?;
        let (exit, counts, named) = (measure.exit, measure.results.counts, measure.results.complete);
        let check = Check {
            id,
            purpose,
            command: command.into(),
            tree: tree.into(),
            exit,
            seconds,
            counts,
            named,
            sandboxed,
        };
        self.record(Event::CheckRan { check })?;
        Ok(Checked { id, measure, output })
    }

    /// `tree` with the ignore files of `commit`. A short visit to an older tree must not uncover, and then
    /// clear away, what the worktree ignores now.
    pub(super) async fn with_ignores_of(&self, commit: &str, tree: &str) -> Result<String> {
        let sides = self
            .repo
            .changes(tree, commit)
            .await?
            .into_iter()
            .flat_map(|entry| [entry.old, entry.new])
            .flatten();
        let ignores: Vec<String> =
            sides.map(|side| side.path).filter(|path| file_name(path) == ".gitignore").collect();
        self.checkout()?.revert_paths(tree, commit, &ignores).await
    }

    fn reusable(&self, command: &str, tree: &str) -> Option<Checked> {
        self.recall(self.run().passed(command, tree)?.id)
    }

    pub(super) fn recall(&self, id: usize) -> Option<Checked> {
        let measure = serde_json::from_slice(&std::fs::read(self.store.results(id)).ok()?).ok()?;
        Some(Checked { id, measure, output: String::new() })
    }

    /// Checks the head or a base: in the worktree if that holds its tree, and else in a fresh checkout.
    pub(super) async fn check_commit(
        &self,
        commit: &str,
        command: &str,
        purpose: Purpose,
    ) -> Result<Checked> {
        let (tree, head) = (self.repo.tree(commit).await?, self.run().head.clone());
        if let Some(earlier) = self.reusable(command, &tree) {
            return Ok(earlier);
        }
        let base = if commit == head { self.run().base.commit.clone() } else { commit.to_owned() };
        let is_idle = self.run().open_attempt().is_none();
        let checked = if is_idle && tree == self.repo.tree(&head).await? {
            self.prepare().await?;
            self.check_against(&base, &self.checkout()?.path, command, &tree, purpose).await?
        } else {
            let checked = self.in_fresh_checkout(commit, async |checkout| {
                self.check_against(&base, &checkout.path, command, &tree, purpose).await
            });
            checked.await?.map_err(|failure| set_up_problem(&failure))?
        };
        if is_idle && purpose == Purpose::Baseline {
            let tracked = self.checkout()?.changed_since(&self.repo, &self.repo.tree(&head).await?).await?;
            if !tracked.is_empty() {
                tracing::warn!(
                    "the verify command changes tracked files, which the final gate refuses: {}",
                    text::list(&tracked, 5, ", ")
                );
            }
        }
        if is_idle {
            self.settle(OnReset::Discard).await?;
        }
        Ok(checked)
    }
}
