//! Opens a start: takes the lease, checks all that is free to check, and only then records anything.

use anyhow::Result;

use super::driver::Driver;
use super::identify::is_same_work;
use super::{Request, preflight};
use crate::agent::models;
use crate::model::{Base, Event, Phase, Problem, Run, Step, text};
use crate::process;
use crate::report::terminal;
use crate::source::read_plan;
use crate::store::views;

impl Request {
    pub(super) async fn open(self) -> Result<Driver> {
        let store = self.target.store.clone();
        let lease = store.lease()?;
        process::adopt_run(&store.folder, &self.settings.keep_processes);
        let mut run = store.read()?.unwrap_or_default();
        if run.seq > 0 && !is_same_work(&run, &self.target.source, self.target.file.as_ref()) {
            return Err(store.refusal().into());
        }
        if run.seq > 0 && run.stop.is_none() {
            let ended = process::end_leftovers().await;
            if ended > 0 {
                terminal::note(&format!("ended what the last start left running ({ended} in all)"));
            }
        }
        let is_anew = self.was_deleted(&run).await?;
        if is_anew {
            terminal::note("its worktree and branch were deleted, so the run starts anew");
            run = Run::default();
        }
        let mut created = self.creation(&run).await?;
        let future = self.foresee(&run, created.as_ref())?;
        self.remember_worktree(&future.worktree);
        let cross = self.preflight(&future).await?;
        let mut ticket = None;
        if let Some(Event::Created { base, found: None, .. }) = &mut created {
            self.check_names_are_free().await?;
            if let Some((client, wanted)) = preflight::linear(&self.settings)?.zip(self.ticket()) {
                ticket = Some(process::interrupt::unless(client.ticket(&wanted.identifier)).await??);
            }
            *base = self.fresh_base(&future).await?;
        }

        if is_anew {
            store.archive(&lease)?;
        }
        let _ = std::fs::remove_file(store.stop_request());
        let (ledger, run) = store.open(&lease)?;
        terminal::log_to(store.log());
        let mut opened = run.clone();
        created.iter().for_each(|event| opened.apply(event.clone(), run.updated_at));
        let wishes = self.wishes(&opened, &mut |warning| tracing::warn!("{warning}"))?;
        let models =
            models::follow(&self.settings, cross.as_ref(), &run.models).filter(|_| future.next().is_some());
        let driver = Driver::new(self, lease, ledger, run, cross, ticket);
        driver.record_all(created.into_iter().chain(wishes))?;
        driver.close_crashed_start().await?;
        driver.record(Event::Started {
            version: env!("CARGO_PKG_VERSION").into(),
            interactive: driver.is_interactive(),
        })?;
        driver.record_all(models.map(|models| Event::ModelsSet { models }))?;
        Ok(driver)
    }

    /// What the user has changed or asked for since the last start.
    pub(super) fn wishes(&self, run: &Run, warn: &mut dyn FnMut(String)) -> Result<Vec<Event>> {
        let state = views::read_state(&run.worktree).filter(|_| run.checked_out);
        // After a crash the views may be behind the ledger, or as an agent left them.
        let is_current =
            state.as_ref().is_none_or(|state| state.record.is_none_or(|record| record >= run.seq));
        let is_imported = run.start.is_none();
        let trusted = is_current && !is_imported && (run.stop.is_some() || !run.unsettled);
        let mut events = Vec::new();
        let by_hand = match state.filter(|_| trusted).and_then(|state| Some((state.phase(), state.phase?))) {
            Some((Some(phase), _)) if phase <= run.phase => Some(phase).filter(|phase| *phase < run.phase),
            Some((_, named)) => {
                let named = text::line(&named, 40);
                warn(format!(
                    "state.json says {named}, which the run has not reached; it goes on from {}",
                    run.phase
                ));
                None
            }
            None => None,
        };
        let floor = if run.is_ticket() { Phase::None } else { Phase::PlanApproved };
        let rewind = self.rewind_by_flag(run)?.into_iter().chain(by_hand).min().map(|phase| phase.max(floor));
        events.extend(rewind.filter(|phase| *phase < run.phase).map(|phase| Event::Rewound { phase }));

        let edited = if trusted { edited_plan(run)? } else { None };
        match self.target.file.as_ref().filter(|file| run.plan.file_sum != Some(file.sum())) {
            Some(file)
                if edited.as_ref().is_some_and(
                    |edit| !matches!(edit, Event::PlanSet { text, .. } if *text == file.text),
                ) =>
            {
                let problem =
                    Problem::usage("both the plan file and its copy in .autopilot/plan.md were edited");
                let copy = views::folder(&run.worktree).join("plan.md");
                return Err(problem
                    .hint(format!("put all the edits in the plan file, and delete {}", copy.display()))
                    .into());
            }
            Some(file) => events.push(Event::PlanSet {
                text: file.text.clone(),
                plan: file.plan.clone(),
                file_sum: Some(file.sum()),
            }),
            None => events.extend(edited),
        }
        let action = self.options.action.filter(|action| run.action != Some(*action));
        events.extend(action.map(|action| Event::ActionChosen { action }));
        let mut future = run.clone();
        events.iter().for_each(|event| future.apply(event.clone(), run.updated_at));
        if future.delivers_again(super::request::action(&self.settings, &future, self.remote.is_some())) {
            events.push(Event::Rewound { phase: Phase::ReviewApproved });
        }
        Ok(events)
    }

    fn rewind_by_flag(&self, run: &Run) -> Result<Option<Phase>> {
        let Some(from) = self.options.from else { return Ok(None) };
        if from.needs_ticket() && !run.is_ticket() {
            let problem = Problem::usage(format!("a run from a plan file has no step {from}"));
            return Err(problem.hint("edit the plan, or use --from 04-implement").into());
        }
        let reached = run.next().map(|next| if run.is_ticket() { next } else { next.max(Step::Implement) });
        if let Some(next) = reached.filter(|next| from > *next) {
            let problem =
                Problem::usage(format!("the run has not reached {from}, and no step can be skipped"));
            return Err(problem.hint(format!("leave out --from to go on with {next}")).into());
        }
        Ok(Some(from.starts_at()).filter(|phase| run.redoing != Some(*phase)))
    }

    async fn check_names_are_free(&self) -> Result<()> {
        let (branch, worktree) = (&self.target.branch, &self.target.worktree);
        if let Some(taken) = self.repo.branch_in_the_way(branch).await? {
            let problem = Problem::usage(format!("the branch name {branch} is taken by the branch {taken}"));
            return Err(problem.hint("give the run another name with --name, or rename that branch").into());
        }
        let is_occupied =
            worktree.is_file() || worktree.read_dir().is_ok_and(|mut entries| entries.next().is_some());
        if is_occupied && self.settings.worktree_cmd.is_none() {
            let problem =
                Problem::usage(format!("{} exists, and is no run of this repository", worktree.display()));
            return Err(problem.hint("move it away, use --name, or set AUTOPILOT_WORKTREE_BASE").into());
        }
        Ok(())
    }

    /// The default branch as the remote has it now, or the local one where the remote has none.
    async fn fresh_base(&self, future: &Run) -> Result<Base> {
        let local = match &self.settings.base_branch {
            Some(branch) => Some(branch.clone()),
            None => self.repo.local_default_branch().await?,
        };
        if let Some(remote) = &self.remote {
            let asked: Vec<&str> = local.iter().chain([&future.branch]).map(String::as_str).collect();
            let listing = self.repo.list_remote(remote, &asked).await?;
            if listing.branches.contains(&future.branch) {
                let problem =
                    Problem::usage(format!("the branch name {} is taken on {}", future.branch, remote.name));
                return Err(problem
                    .hint("give the run another name with --name, or delete that branch there")
                    .into());
            }
            let advertised = listing.default_branch.filter(|_| self.settings.base_branch.is_none());
            if let Some(branch) =
                advertised.or(local.clone().filter(|branch| listing.branches.contains(branch)))
            {
                return Ok(Base { commit: self.repo.fetch_branch(remote, &branch).await?, branch });
            }
            if super::request::action(&self.settings, future, true) >= crate::model::Action::Pr {
                let (remote, branch) = (&remote.name, local.as_deref().unwrap_or("main"));
                let problem = Problem::usage(format!("{remote} has no branch {branch} to deliver to"));
                return Err(problem
                    .hint(format!("run `git push {remote} {branch}`, or set AUTOPILOT_BASE_BRANCH"))
                    .into());
            }
        }
        let branch = local.unwrap_or_default();
        let missing = Problem::usage(format!("there is no branch {branch:?} to start from"))
            .hint("set AUTOPILOT_BASE_BRANCH");
        Ok(Base { commit: self.repo.branch_tip(&branch).await?.ok_or(missing)?, branch })
    }

    fn remember_worktree(&self, worktree: &std::path::Path) {
        if let Some(state) = &self.options.state {
            if !state.join("last-wt").exists() {
                terminal::note(preflight::RIGHTS);
            }
            super::driver::remember_worktree(state, worktree);
        }
    }
}

/// A person's edit of `.autopilot/plan.md`.
pub(super) fn edited_plan(run: &Run) -> Result<Option<Event>> {
    let path = views::folder(&run.worktree).join("plan.md");
    let text = views::read_text(&path).map(|text| process::secrets::mask(&text).into_owned());
    let is_edit = |text: &String| {
        !text.trim().is_empty()
            && !run.tasks.is_empty()
            && Some(text) != text::decode(run.plan.text.as_bytes()).as_ref()
    };
    let Some(text) = text.filter(is_edit) else { return Ok(None) };
    Ok(Some(Event::PlanSet { plan: read_plan(&text, &path.to_string_lossy())?, text, file_sum: None }))
}
