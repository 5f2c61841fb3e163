//! What the user asked for, and the run that it means. Working this out creates and calls nothing.

use std::path::Path;

use anyhow::Result;

use super::identify::{self, Target};
use super::{base, preflight, repair};
use crate::agent::prompt::Prompts;
use crate::agent::{Agent, models};
use crate::config::{Mode, Settings, detect};
use crate::flow::context::{self, Options, trusted};
use crate::flow::{checks, steps};
use crate::git::{Remote, Repo};
use crate::model::{Base, Event, Kind, Problem, Run, Step, TicketRef};
use crate::process::Site;
use crate::report::preview::Preview;
use crate::report::progress;
use crate::source::Input;
use crate::{services, setup};

pub struct StartRequest {
    pub(super) repo: Repo,
    pub(super) remote: Option<Remote>,
    pub(super) settings: Settings,
    pub(super) options: Options,
    pub(super) prompts: Prompts,
    pub(super) target: Target,
}

impl StartRequest {
    /// Without an input, the request is for the run that is named, or that the user stands in.
    pub async fn new(
        repo: Repo,
        settings: Settings,
        mut input: Option<Input>,
        options: Options,
    ) -> Result<Self> {
        preflight::has_commits(&repo).await?;
        if let Some((from, until)) = options.from.zip(options.until).filter(|(from, until)| from > until) {
            return Err(Problem::usage(format!("{from} comes after {until}"))
                .hint("swap --from and --until")
                .into());
        }
        let remote = repo.remote().await?;
        let prompts = trusted::prompts(&repo, &settings).await?;
        let folder = settings.worktree_base.join(services::project(&repo.main, remote.as_ref()));
        if let Some(Input::Ticket(ticket)) = &mut input {
            steps::resolve_issue(ticket, remote.as_ref()).await?;
        }
        let find = || identify::identify(&repo, input.clone(), options.name.as_deref(), &folder);
        let mut target = match find() {
            Err(_) if !options.dry_run && repair::repair_ledgers(&repo).await? => find()?,
            found => found?,
        };
        if let Some(plan) = target.file.as_ref().map(|file| &file.plan) {
            progress::plan_warnings(plan);
            if let Some(branch) =
                base::wanted_branch(&repo, remote.as_ref(), &settings, plan.branch.as_deref(), &target.name)
                    .await?
            {
                target.branch = branch;
            }
        }
        Ok(Self { repo, remote, settings, options, prompts, target })
    }

    /// The request that goes no further than `last`.
    pub fn until(mut self, last: Step) -> Self {
        self.options.until = Some(last);
        self
    }

    /// The request for one step of `run`, taken as the run was started.
    pub fn for_step(mut self, step: Step, run: &Run) -> Self {
        (self.options.only, self.options.until) = (Some(step), Some(step));
        if let Some(start) = &run.start {
            self.options.mode = Some(if start.interactive { Mode::Interactive } else { Mode::Full });
            self.settings = self.settings.with_default_action(start.usual_action);
        }
        self
    }

    /// The run as it will stand once this start has taken up what the user changed and asked for.
    pub(super) fn foresee(&self, run: &Run, created: Option<&Event>) -> Result<Run> {
        let mut future = run.clone();
        created.into_iter().for_each(|event| future.apply(event.clone(), run.updated_at));
        for event in self.requested_changes(&future, &mut |_| {})? {
            future.apply(event, run.updated_at);
        }
        if future.next().is_some() {
            let site = Site { top: self.nearest_checkout(&future).into(), ..Site::default() };
            let commands = checks::newly_found(&future.criteria(), &site);
            future.criterion_commands.extend(commands);
            checks::screen_all(&future, Kind::Usage)?;
        }
        Ok(future)
    }

    /// The main checkout stands in for a worktree that is yet to be made.
    fn nearest_checkout<'a>(&'a self, run: &'a Run) -> &'a Path {
        if run.checked_out && run.worktree.is_dir() { &run.worktree } else { &self.repo.main }
    }

    /// The first record, if the ledger has none. A new run's base is filled in once it has been fetched.
    pub(super) async fn creation(&self, run: &Run) -> Result<Option<Event>> {
        if run.seq > 0 {
            return Ok(None);
        }
        let Target { name, source, worktree, branch, .. } = self.target.clone();
        let fresh = Event::Created { name, source, worktree, branch, base: Base::default(), imported: None };
        Ok(Some(self.import().await?.unwrap_or(fresh)))
    }

    /// Deleting both the worktree and the branch is how a person says "start anew".
    pub(super) async fn was_deleted(&self, run: &Run) -> Result<bool> {
        Ok(run.checked_out && !run.worktree.exists() && self.repo.branch_tip(&run.branch).await?.is_none())
    }

    pub(super) fn ticket(&self) -> Option<&TicketRef> {
        match &self.target.source {
            crate::model::Source::Ticket(ticket) => Some(ticket),
            _ => None,
        }
    }
}

/// What a start would do.
pub async fn preview(request: &StartRequest) -> Result<Preview> {
    let mut run = request.target.store.read()?.unwrap_or_default();
    if request.was_deleted(&run).await? {
        run = Run::default();
    }
    let created = request.creation(&run).await?;
    let mut run = request.foresee(&run, created.as_ref())?;
    let detected = detect::detect(request.nearest_checkout(&run));
    let cross = preflight::cross_reviewer(&request.settings).await?;
    run.commands = context::choose_commands(&request.settings, &run.commands, || detected.verify.clone());
    run.models = models::follow(&request.settings, cross.as_ref(), &run.models).unwrap_or(run.models);
    Ok(Preview {
        steps: run.ahead(request.options.until),
        setup: setup::set_up_command(&request.settings, &detected),
        action: context::choose_action(&request.settings, &run, request.remote.is_some()),
        cross: cross.as_ref().map(Agent::name),
        managed: request.options.managed,
        slots: context::slot_count(&request.settings, &request.options),
        settings: request.settings.clone(),
        run,
    })
}
