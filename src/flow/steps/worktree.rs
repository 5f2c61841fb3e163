//! `01-worktree`: gives the run a checkout of its own.

use std::path::PathBuf;

use anyhow::Result;

use crate::flow::driver::{Driver, remember_worktree};
use crate::model::{Event, Phase, Problem, Step, text};
use crate::process::{Exit, Job};
use crate::report::progress;

impl Driver {
    pub(in crate::flow) async fn make_worktree(&self) -> Result<()> {
        let (run, settings) = (self.run(), self.settings());
        if !run.checked_out {
            let worktree = match &settings.worktree_cmd {
                Some(command) => self.delegate_worktree(command).await?,
                None => {
                    // The path was free when the run was created, so what is there is a try that was cut off.
                    if run.worktree.exists() {
                        self.repo.remove_worktree(&run.worktree).await?;
                    }
                    self.repo.add_worktree(&run.worktree, Some(&run.branch), &run.base.commit).await?;
                    run.worktree.clone()
                }
            };
            if let Some(state) = self.options.state.as_ref().filter(|_| worktree != run.worktree) {
                remember_worktree(state, &worktree);
            }
            self.record(Event::CheckedOut { worktree })?;
        }
        self.open_checkout().await?;
        for path in &self.local_files().await?.missing {
            tracing::warn!("{path} is not in the main checkout, so it is not copied");
        }
        self.prepare().await?;
        self.pin_commands()?;
        super::super::preflight::can_be_verified(&self.run())?;
        self.pin_criteria().await?;
        progress::criteria(&self.run());
        self.take_baselines().await?;
        self.advance(if run.has_step(Step::Plan) { Phase::WorktreeDone } else { Phase::PlanApproved })
    }

    async fn delegate_worktree(&self, command: &str) -> Result<PathBuf> {
        let run = self.run();
        let problem = |what: String| {
            Problem::failed(format!("AUTOPILOT_WORKTREE_CMD {what}")).hint(
                "it gets the branch and the base, makes a worktree on that branch, and prints its path last",
            )
        };
        let path = match self.repo.worktree_of(&run.branch).await? {
            Some(made_before) => made_before,
            None => {
                // A command that names its arguments gets them where it says; any other gets them at its end.
                let places_them = ["$1", "${1", "$@", "$*"].iter().any(|word| command.contains(word));
                let line = if places_them { command.into() } else { format!("{command} \"$@\"") };
                let base = self.base_name().await?;
                let job = Job::shell(&line).args(["autopilot", &run.branch, &base]).cwd(&self.repo.main);
                let (exit, output) = self.run_lasting(job, &run.worktree).await?;
                if exit != Exit::Code(0) {
                    return Err(problem(format!("{exit}\n{}", text::last_lines(&output, 25))).into());
                }
                let printed = output.lines().rev().map(|line| self.repo.main.join(line.trim()));
                let mut made = printed
                    .filter_map(|path| path.canonicalize().ok())
                    .filter(|path| *path != self.repo.main);
                made.find(|path| self.repo.has_checkout_at(path))
                    .ok_or_else(|| problem("printed no worktree's path".into()))?
            }
        };
        let tip = self.repo.branch_tip(&run.branch).await?;
        let is_on_branch =
            self.repo.worktree_of(&run.branch).await?.and_then(|path| path.canonicalize().ok())
                == path.canonicalize().ok();
        let tip = tip.filter(|_| is_on_branch && path != self.repo.main);
        let tip =
            tip.ok_or_else(|| problem(format!("did not check out {} in a worktree of its own", run.branch)))?;
        if tip != run.head {
            self.record(Event::BaseMerged { base: tip.clone(), commit: tip })?;
        }
        Ok(path)
    }

    /// The base as a script would write it, such as `origin/main`, where that is the commit meant.
    async fn base_name(&self) -> Result<String> {
        let base = self.run().base.clone();
        let name = self
            .remote
            .as_ref()
            .map_or(base.branch.clone(), |remote| format!("{}/{}", remote.name, base.branch));
        Ok(if self.repo.commit(&name).await?.as_ref() == Some(&base.commit) { name } else { base.commit })
    }
}
