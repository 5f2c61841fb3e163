//! The one process that changes a factory's jobs. It records a launch before it makes it, and all that it
//! knows of a worker can be found out again, so it may be killed at any instant.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use super::feed::Feed;
use super::project::Project;
use super::recovery;
use super::tickets::Tickets;
use super::workers::{Local, Order, Terms, Workers};
use crate::config::Settings;
use crate::flow::{self, preflight};
use crate::git::Repo;
use crate::model::factory::{Board, Hold, Job, JobOutcome, Limits, Progress, When, Work};
use crate::model::{Action, Kind, Problem, text};
use crate::process::interrupt;
use crate::report::factory::Narrator;
use crate::report::terminal;
use crate::source::Input;
use crate::store::Lease;
use crate::store::factory::{Database, Header};

const TICK: Duration = Duration::from_millis(100);

pub struct Options {
    pub terms: Terms,
    pub limits: Limits,
    pub max_cost_usd: Option<f64>,
    /// What a person types to start it again in the same way.
    pub command: String,
}

pub enum Ending {
    /// By a person.
    Stopped,
    /// Nothing more can move, perhaps for that reason.
    AtRest(Option<Hold>),
}

pub struct Supervisor {
    pub(super) repo: Rc<Repo>,
    pub(super) settings: Settings,
    pub(super) board: RefCell<Board>,
    project: Project,
    options: Options,
    workers: Box<dyn Workers>,
    database: Database,
    /// The board as the database has it.
    saved: RefCell<Board>,
    feed: tokio::sync::Mutex<Feed>,
    /// Why the source's last reading failed. Until one succeeds, the graph may be out of date.
    outage: RefCell<Option<Problem>>,
    /// What a worker of this start met that would stop every other job too.
    halt: RefCell<Option<Problem>>,
    /// Whether the jobs have been compared with the runs' ledgers, which needs one reading of the source.
    has_adopted_runs: Cell<bool>,
    /// The runs that had a worker before this start. Their jobs may have left the project.
    earlier_runs: Vec<String>,
    tickets: tokio::sync::Mutex<Tickets>,
    /// The jobs whose workers were asked to stop at once. A second signal would kill them.
    stopping: RefCell<HashSet<String>>,
    narrator: RefCell<Narrator>,
    _lease: Lease,
}

impl Supervisor {
    /// Makes every check that is free, and reads the project once.
    pub async fn open(
        repo: Rc<Repo>,
        settings: Settings,
        project: Project,
        options: Options,
    ) -> Result<Self> {
        let feed = Feed::of(&project, &settings)?;
        let lease = project.store().lease().map_err(|error| match project.store().holder() {
            Some(holder) => Problem::new(
                Kind::Refused,
                format!("this factory is already running as process {}", holder.pid),
            )
            .hint("watch it with `autopilot factory status --watch`")
            .into(),
            None => error,
        })?;
        check(&repo, &settings, options.terms.action).await?;
        let earlier_runs = project.shared.runs();
        let is_new = !project.was_started() && earlier_runs.is_empty();
        let database = Database::open_or_replace(&project.shared.folder)?;
        database.set_names(&project.source, &database.header()?.title)?;
        database.set_stopping(false)?;
        database.set_command(&options.command)?;
        project.shared.set_cap(options.max_cost_usd)?;
        let saved = database.board()?;
        let mut board = saved.clone();
        board.0.values_mut().for_each(|job| job.work.take_further(options.terms.action));
        let supervisor = Self {
            workers: Box::new(Local { repo: repo.clone(), shared: project.shared.clone() }),
            board: RefCell::new(board),
            saved: RefCell::new(saved),
            feed: tokio::sync::Mutex::new(feed),
            outage: RefCell::default(),
            halt: RefCell::default(),
            has_adopted_runs: Cell::new(false),
            earlier_runs,
            tickets: tokio::sync::Mutex::default(),
            stopping: RefCell::default(),
            narrator: RefCell::default(),
            _lease: lease,
            repo,
            settings,
            project,
            options,
            database,
        };
        if let Some(problem) = supervisor.read_source().await?.filter(|problem| !problem.is_transient) {
            if is_new {
                let _ = std::fs::remove_dir_all(&supervisor.project.shared.folder);
            }
            return Err(problem.into());
        }
        terminal::log_to(supervisor.project.log());
        supervisor.observe();
        // What stopped a worker before this start may have been put right.
        supervisor.halt.take();
        supervisor.save(&[])?;
        supervisor.introduce(&supervisor.database.header()?);
        Ok(supervisor)
    }

    /// A project that has never been read is not an empty one, so its list waits for a reading.
    fn introduce(&self, header: &Header) {
        let board = self.board.borrow();
        if self.outage.borrow().is_none() || !board.0.is_empty() {
            self.narrator.borrow_mut().introduce(header, &board);
        }
    }

    /// Goes on until nothing more can move.
    pub async fn run(&self) -> Result<Ending> {
        let or_end = |result: Result<()>| {
            interrupt::raise();
            result
        };
        let results = tokio::join!(
            async { or_end(self.schedule().await) },
            async { or_end(self.poll_source().await) },
            async { or_end(self.poll_reviews().await) }
        );
        interrupt::withdraw();
        let is_cause =
            |result: &Result<()>| !result.as_ref().is_err_and(|it| Problem::of(it).kind == Kind::Interrupted);
        if let Some(result) = <[_; 3]>::from(results).into_iter().find(is_cause) {
            result?;
            return Ok(Ending::AtRest(self.hold(self.database.header()?.is_paused)?));
        }
        self.wind_down().await?;
        if self.database.header()?.is_stopping {
            Ok(Ending::Stopped)
        } else {
            Err(Problem::interrupted().into())
        }
    }

    async fn schedule(&self) -> Result<()> {
        loop {
            if !self.tick().await? {
                // Something may have come about since the last poll.
                self.read_source().await?;
                self.look_at_reviews().await?;
                // This may be the last chance, so an earlier failure is not waited out.
                *self.tickets.lock().await = Tickets::default();
                self.update_tickets().await;
                if !self.tick().await? {
                    return Ok(());
                }
            }
            interrupt::unless(tokio::time::sleep(TICK)).await?;
        }
    }

    /// Says whether anything can still move.
    async fn tick(&self) -> Result<bool> {
        let uncounted =
            recovery::uncounted_runs(&self.project.shared, &self.board.borrow(), &self.earlier_runs)?;
        recovery::count_again(&self.repo, &self.project.shared, uncounted).await?;
        interrupt::check()?;
        let (header, retried) = (self.database.header()?, self.database.retries()?);
        self.observe();
        retried.iter().for_each(|id| self.change(id, Work::retry));
        let hold = self.hold(header.is_paused)?;
        let said = hold.as_ref().map(Hold::to_string);
        if said != header.hold {
            self.database.set_hold(said.as_deref())?;
        }
        self.save(&retried)?;
        self.introduce(&header);
        self.narrator.borrow_mut().tell(&self.board.borrow(), said);
        let starts: Vec<Job> = match hold {
            None => self
                .board
                .borrow()
                .outlook()
                .starts(self.options.limits, Timestamp::now())
                .into_iter()
                .cloned()
                .collect(),
            Some(_) => Vec::new(),
        };
        for job in &starts {
            self.launch(job)?;
        }
        let board = self.board.borrow();
        for job in board.0.values() {
            board.halt(job).into_iter().for_each(|when| self.stop(job, when));
        }
        Ok(board.outlook().can_move(hold.as_ref()))
    }

    fn hold(&self, is_paused: bool) -> Result<Option<Hold>> {
        let shares = self.project.shared.shares()?;
        let spent: crate::model::BudgetUse = shares.iter().map(|share| share.budget_use).sum();
        let limits = shares.iter().flat_map(|share| &share.limits).map(|limit| limit.until);
        let limited =
            limits.max().filter(|until| *until > Timestamp::now() && self.settings.fallback_agent.is_none());
        let cap = self.options.max_cost_usd.filter(|cap| spent.charged >= *cap);
        let unread = self.outage.borrow().clone().map(|problem| {
            let why = text::line(&problem.message, 300);
            match problem.kind {
                // Whoever has paused it may be in the middle of editing its plans.
                Kind::Usage if !is_paused => Hold::Unreadable { why, hint: problem.hint },
                _ => Hold::Outage(why),
            }
        });
        let halted = self.halt.borrow().clone().map(|it| Hold::Halted { why: it.message, hint: it.hint });
        let holds = [
            halted,
            unread,
            cap.map(|cap| Hold::Spent { used: spent.used(), cap }),
            is_paused.then_some(Hold::Paused),
            limited.map(|until| Hold::Limited(crate::report::clock::local(until))),
        ];
        let limits = self.options.limits;
        let crowding =
            || limits.open_prs.and_then(|_| self.board.borrow().outlook().crowding(limits, Timestamp::now()));
        Ok(holds.into_iter().flatten().next().or_else(crowding))
    }

    fn launch(&self, job: &Job) -> Result<()> {
        let (id, action) = (&job.item.id, self.options.terms.action);
        // A ticket that moves to another team has a new name, and its run keeps the old one.
        let input = job.work.input.clone().unwrap_or(job.item.input.clone());
        let name = job.work.run.as_ref().unwrap_or(&job.item.ticket);
        let named = Input::read(&input, &[&self.repo.main], &[]).map_err(Into::into);
        let run = match named.and_then(|input| flow::run_name(&self.repo, input, name)) {
            Ok(run) => run,
            Err(error) => {
                self.end(id, JobOutcome::Failed(text::line(&format!("{error:#}"), 400)));
                return Ok(());
            }
        };
        self.change(id, |work| {
            (work.run, work.input, work.action) = (Some(run.clone()), Some(input.clone()), Some(action));
            (work.progress, work.note) = (Progress::Running { worker: None }, None);
        });
        self.save(&[])?;
        crate::process::crash_point();
        if self.workers.is_busy(&run, None) {
            return Ok(());
        }
        let needs = self.board.borrow().merges_before(job);
        let order = Order {
            run: &run,
            input: &input,
            job_action: job.work.job_action,
            terms: &self.options.terms,
            needs,
        };
        let worker = Some(self.workers.launch(order)?);
        crate::process::crash_point();
        self.change(id, |work| work.progress = Progress::Running { worker });
        self.save(&[])
    }

    /// Records the ends of the workers that are gone.
    fn observe(&self) {
        let ended = |job: &Job| Some((job.item.id.clone(), self.workers.observe(&job.work)?));
        let ended: Vec<_> = self.board.borrow().0.values().filter_map(ended).collect();
        ended.into_iter().for_each(|(id, job_outcome)| self.end(&id, job_outcome));
    }

    pub(super) fn end(&self, id: &str, job_outcome: JobOutcome) {
        let pause = SignedDuration::try_from(self.settings.poll_interval).unwrap_or(SignedDuration::MAX);
        self.stopping.borrow_mut().remove(id);
        if let JobOutcome::Halted(problem) = &job_outcome {
            self.halt.borrow_mut().get_or_insert_with(|| problem.clone());
        }
        self.change(id, |work| {
            if let Some(spend) = work.run.as_ref().and_then(|run| self.workers.spend(run)) {
                work.set_spend(spend);
            }
            work.end(job_outcome, Timestamp::now(), pause);
        });
    }

    pub(super) fn change(&self, id: &str, change: impl FnOnce(&mut Work)) {
        if let Some(job) = self.board.borrow_mut().0.get_mut(id) {
            change(&mut job.work);
        }
    }

    fn stop(&self, job: &Job, when: When) {
        if let (Progress::Running { worker }, Some(run)) = (&job.work.progress, &job.work.run)
            && (when == When::AfterAttempt || self.stopping.borrow_mut().insert(job.item.id.clone()))
        {
            self.workers.stop(run, worker.as_deref(), when);
        }
    }

    fn save(&self, retried: &[String]) -> Result<()> {
        let (board, mut saved) = (self.board.borrow(), self.saved.borrow_mut());
        if *board != *saved || !retried.is_empty() {
            self.database.save(&saved, &board, retried)?;
            saved.clone_from(&board);
        }
        Ok(())
    }

    async fn poll_source(&self) -> Result<()> {
        loop {
            interrupt::unless(tokio::time::sleep(self.settings.poll_interval)).await?;
            self.read_source().await?;
            self.update_tickets().await;
        }
    }

    /// Each write would wait out an outage on its own, so they are tried only while Linear answers.
    async fn update_tickets(&self) {
        if self.outage.borrow().is_none() {
            let mut tickets = self.tickets.lock().await;
            let due = tickets.due(&self.board.borrow());
            tickets.update(&self.repo, &self.settings, due).await;
        }
    }

    /// A reading that fails changes no job, and is the answer.
    async fn read_source(&self) -> Result<Option<Problem>> {
        let mut feed = self.feed.lock().await;
        let watched = self.board.borrow().outlook().watched();
        let problem = match feed.read(&watched).await {
            Ok(reading) => {
                self.project.shared.set_brief(&reading.brief)?;
                if self.database.header()?.title != reading.title {
                    self.database.set_names(&self.project.source, &reading.title)?;
                }
                let mut board = self.board.borrow_mut();
                board.take_up(reading.listing);
                if !self.has_adopted_runs.replace(true) {
                    recovery::adopt_runs(
                        &self.repo,
                        &mut board,
                        &self.earlier_runs,
                        self.options.terms.action,
                    );
                }
                None
            }
            Err(error) => Some(Problem::of(&error)),
        };
        interrupt::check()?;
        self.outage.replace(problem.clone());
        Ok(problem)
    }

    /// Stops every worker, and waits for them.
    async fn wind_down(&self) -> Result<()> {
        self.board.borrow().0.values().for_each(|job| self.stop(job, When::Now));
        let is_busy = || self.board.borrow().0.values().any(|job| job.work.is_running());
        if is_busy() {
            terminal::note("stopping the workers; the same command resumes them");
        }
        for _ in 0..600 {
            self.observe();
            if !is_busy() {
                break;
            }
            tokio::time::sleep(TICK).await;
        }
        self.save(&[])
    }
}

/// What would fail every job alike.
async fn check(repo: &Repo, settings: &Settings, action: Action) -> Result<()> {
    preflight::has_commits(repo).await?;
    preflight::identity(repo).await?;
    for agent in preflight::agents(settings) {
        preflight::usable(&agent, settings, &repo.main).await?;
    }
    if action != Action::Pr || repo.remote().await?.is_none() {
        return Ok(());
    }
    match flow::follow::github(repo).await?.check().await {
        Err(error) if Problem::of(&error).is_transient => Ok(()),
        checked => checked,
    }
}
