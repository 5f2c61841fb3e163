//! What the user asked for, and the run that it means. Working this out creates and calls nothing.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::criteria;
use super::identify::{Target, identify};
use crate::agent::prompt::Prompts;
use crate::agent::{Agent, models};
use crate::config::{Implement, Mode, Settings, detect};
use crate::gate::check::usual_reports;
use crate::git::{Remote, Repo};
use crate::model::follow::Reaction;
use crate::model::goal::Asked;
use crate::model::{Action, Base, Commands, Depth, Event, Kind, Problem, Run, Step, TicketRef};
use crate::process::{Site, secrets};
use crate::report::preview::Preview;
use crate::report::progress;
use crate::source::Input;

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub name: Option<String>,
    pub mode: Option<Mode>,
    pub action: Option<Action>,
    pub from: Option<Step>,
    pub until: Option<Step>,
    /// The one step to take, which has to be the next.
    pub only: Option<Step>,
    pub verify: Option<Depth>,
    pub managed: bool,
    /// Nothing is to be changed.
    pub dry_run: bool,
    pub parallel: Option<u32>,
    pub drafting: Option<Drafting>,
    pub reaction: Option<Reaction>,
    pub asked: Option<Asked>,
    /// Every how many cycles a goal's trend is shown; `Some(None)` leaves that to the goal.
    pub evals: Option<Option<u32>>,
    /// Where the records go that belong to no repository.
    pub state: Option<PathBuf>,
}

/// The user's answer to a draft.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Drafting {
    Change(String),
    Accept,
}

pub struct Request {
    pub(super) repo: Repo,
    pub(super) remote: Option<Remote>,
    pub(super) settings: Settings,
    pub(super) options: Options,
    pub(super) prompts: Prompts,
    pub(super) target: Target,
}

impl Request {
    /// Without an input, the request is for the run that is named, or that the user stands in.
    pub async fn new(
        repo: Repo,
        settings: Settings,
        mut input: Option<Input>,
        options: Options,
    ) -> Result<Self> {
        super::preflight::has_commits(&repo).await?;
        if let Some((from, until)) = options.from.zip(options.until).filter(|(from, until)| from > until) {
            return Err(Problem::usage(format!("{from} comes after {until}"))
                .hint("swap --from and --until")
                .into());
        }
        let remote = repo.remote().await?;
        let prompts = super::trusted::prompts(&repo, &settings).await?;
        let folder = settings.worktree_base.join(project(&repo.main, remote.as_ref()));
        if let Some(Input::Ticket(ticket)) = &mut input {
            super::ticket::place(ticket, remote.as_ref()).await?;
        }
        let find = || identify(&repo, input.clone(), options.name.as_deref(), &folder);
        let mut target = match find() {
            Err(_) if !options.dry_run && super::repair::repair_ledgers(&repo).await? => find()?,
            found => found?,
        };
        if let Some(plan) = target.file.as_ref().map(|file| &file.plan) {
            progress::plan_warnings(plan);
            if let Some(branch) = super::base::wanted_branch(
                &repo,
                remote.as_ref(),
                &settings,
                plan.branch.as_deref(),
                &target.name,
            )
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
            self.settings = self.settings.delivering_by(start.usual_action);
        }
        self
    }

    /// What a start would do.
    pub async fn preview(&self) -> Result<Preview> {
        let mut run = self.target.store.read()?.unwrap_or_default();
        if self.was_deleted(&run).await? {
            run = Run::default();
        }
        let created = self.creation(&run).await?;
        let mut run = self.foresee(&run, created.as_ref())?;
        let detected = detect::detect(self.nearest_checkout(&run));
        let cross = super::preflight::cross_reviewer(&self.settings).await?;
        run.commands = commands(&self.settings, &run.commands, || detected.verify.clone());
        run.models = models::follow(&self.settings, cross.as_ref(), &run.models).unwrap_or(run.models);
        Ok(Preview {
            steps: run.ahead(self.options.until),
            setup: setup(&self.settings, &detected),
            action: action(&self.settings, &run, self.remote.is_some()),
            cross: cross.as_ref().map(Agent::name),
            managed: self.options.managed,
            slots: slots(&self.settings, &self.options),
            settings: self.settings.clone(),
            run,
        })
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
            let commands = criteria::newly_found(&future.criteria(), &site);
            future.criterion_commands.extend(commands);
            criteria::screen_all(&future, Kind::Usage)?;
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
        let fresh = Event::Created { name, source, worktree, branch, base: Base::default(), found: None };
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

pub(super) fn project(main: &Path, remote: Option<&Remote>) -> String {
    let folder = main.file_name().unwrap_or_default().to_string_lossy();
    remote.and_then(Remote::project).unwrap_or(folder.trim_end_matches(".git")).into()
}

/// How many tasks may run at once.
pub(super) fn slots(settings: &Settings, options: &Options) -> usize {
    match settings.implement {
        Implement::Task => options.parallel.unwrap_or(settings.parallel.0) as usize,
        Implement::Whole => 1,
    }
}

/// How the run is to be delivered. Without a remote, only a merge asked for by name goes anywhere.
pub(super) fn action(settings: &Settings, run: &Run, has_remote: bool) -> Action {
    match run.action {
        Some(Action::Merge) => Action::Merge,
        _ if !has_remote => Action::Hold,
        // A goal is never shipped unasked.
        None if run.goal.is_some() => Action::Hold,
        named => named.unwrap_or(settings.default_action),
    }
}

/// The set-up command. One that was guessed without a lockfile is for the detected verify command, and
/// serves the user's own only if that names the same tools.
pub fn setup(settings: &Settings, detected: &detect::Detected) -> Option<String> {
    let mut inputs = detected.lockfiles.iter().filter_map(|path| path.rsplit('/').next());
    let is_locked = inputs.any(|name| name.contains("lock") || name.contains("shrinkwrap"));
    let families: [&[&str]; 2] =
        [&["npm", "npx", "node", "node_modules", "yarn", "pnpm", "bun", "bunx"], &[".venv", "uv", "poetry"]];
    let names = |command: &str, family: &[&str]| {
        command.split([' ', '/', '(', ';']).any(|word| family.contains(&word))
    };
    let serves = |setup: &String, verify: &String| {
        let hides_its_tools = ["make", "just", "bash", "sh"].iter().any(|runner| names(verify, &[runner]))
            || verify.starts_with("./");
        (hides_its_tools && names(setup, families[0]))
            || families.iter().any(|family| names(setup, family) && names(verify, family))
    };
    let is_wanted =
        |setup: &String| is_locked || settings.verify_cmd.as_ref().is_none_or(|verify| serves(setup, verify));
    settings.setup_cmd.clone().or(detected.setup.clone().filter(is_wanted))
}

/// The commands that judge a run. Once known, they change only when a setting says otherwise.
pub(super) fn commands(
    settings: &Settings,
    pinned: &Commands,
    detect: impl FnOnce() -> Option<String>,
) -> Commands {
    let given =
        |setting: &Option<String>| setting.as_deref().map(|command| secrets::mask(command).into_owned());
    let (verify, detected) = match (given(&settings.verify_cmd), &pinned.verify) {
        (Some(given), _) => (Some(given), false),
        (None, Some(_)) => (pinned.verify.clone(), pinned.detected),
        (None, None) => detect().map_or((None, false), |found| (Some(found), true)),
    };
    let usual = verify.as_deref().filter(|_| detected).map(usual_reports).unwrap_or_default();
    let reports = [settings.test_report.0.clone(), pinned.reports.clone(), usual];
    let task_verify = given(&settings.task_verify_cmd).or(pinned.task_verify.clone());
    Commands {
        // A quicker command that is the only one known is the full one too.
        task_verify: task_verify.clone().filter(|quick| verify.as_ref().is_some_and(|full| full != quick)),
        verify: verify.or(task_verify),
        detected,
        demo: given(&settings.demo_cmd).or(pinned.demo.clone()),
        reports: reports.into_iter().find(|globs| !globs.is_empty()).unwrap_or_default(),
    }
}
