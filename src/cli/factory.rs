//! `factory`: runs a Linear project or a folder of plans, and operates one that is running.

use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use clap::{Args, Subcommand, value_parser};
use serde_json::json;

use super::args::{Common, named};
use super::background;
use crate::config::{Usd, Value};
use crate::factory::{self, Project, Supervisor, SupervisorExit, SupervisorOptions, WorkerOptions};
use crate::git::Repo;
use crate::model::factory::Limits;
use crate::model::{Action, Depth, Kind, Problem};
use crate::process::interrupt;
use crate::report::factory::{Status, shortfall};
use crate::report::terminal;

#[derive(Subcommand)]
pub enum Factory {
    /// Run every ready ticket or plan, and go on until all is merged. The same command resumes
    Start(Start),
    /// Show every job, with what it waits for
    Status {
        #[command(flatten)]
        which: Which,
        /// Keep showing the jobs until the supervisor ends
        #[arg(long, conflicts_with = "graph")]
        watch: bool,
        /// Print the blocker graph as Mermaid
        #[arg(long)]
        graph: bool,
    },
    /// Start no more workers; those that are running go on
    Pause(Which),
    /// Undo a pause
    Resume(Which),
    /// Give a failed job another try, or run one that was skipped
    #[command(allow_missing_positional = true)]
    Retry {
        #[command(flatten)]
        which: Which,
        /// A ticket, or a plan's name
        #[arg(value_name = "TICKET")]
        job: String,
    },
    /// Stop the supervisor and its workers; `start` resumes them
    Stop(Which),
}

#[derive(Args)]
pub struct Which {
    /// The project's URL or folder. Default: this repository's only factory
    project: Option<String>,
}

#[derive(Args)]
pub struct Start {
    /// A Linear project's URL, or a folder of plans
    project: String,
    /// How many runs work at once
    #[arg(long, value_name = "N", default_value = "2", value_parser = value_parser!(u32).range(1..=64))]
    max_workers: u32,
    /// Each run's test concurrency. Default: AUTOPILOT_TEST_CONCURRENCY
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1024))]
    test_workers: Option<u32>,
    /// Whether each run is tried in a running app: `light` or `off`
    #[arg(long, value_name = "DEPTH", default_value = "light", num_args = 0..=1, default_missing_value = "light")]
    #[arg(value_parser = named::<Depth>(), hide_possible_values = true)]
    verify: Depth,
    /// How each run delivers. Default: AUTOPILOT_DEFAULT_ACTION
    #[arg(long, alias = "delivery", value_parser = named::<Action>())]
    action: Option<Action>,
    /// Have a master agent drive each run
    #[arg(long)]
    managed: bool,
    /// Dollars for all the runs together, across starts
    #[arg(long, value_name = "USD", value_parser = |text: &str| Usd::parse(text).map_err(|it| format!("use {it}")))]
    max_cost: Option<Usd>,
    /// Start no new job that could make more than this many open pull requests
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    max_open_prs: Option<u32>,
    /// Go on in the background
    #[arg(long)]
    detach: bool,
    /// Show the jobs in their order; create and call nothing
    #[arg(long)]
    dry_run: bool,
}

impl Start {
    /// The same start from any folder. Without its flags, a cap or a hold would be lost.
    fn command(&self, source: &str, action: Action) -> String {
        let flags = [
            Some(format!("--action {action} --max-workers {}", self.max_workers)),
            self.test_workers.map(|n| format!("--test-workers {n}")),
            (self.verify != Depth::Light).then(|| format!("--verify {}", self.verify)),
            self.managed.then(|| "--managed".into()),
            self.max_cost.map(|usd| format!("--max-cost {}", usd.0)),
            self.max_open_prs.map(|n| format!("--max-open-prs {n}")),
            self.detach.then(|| "--detach".into()),
        ];
        let flags: Vec<String> = flags.into_iter().flatten().collect();
        format!("autopilot factory start {} {}", shell_words::quote(source), flags.join(" "))
    }
}

pub async fn factory(command: Factory, common: &Common) -> Result<u8> {
    let repo = Rc::new(super::repo().await?);
    let find = |which: Which| Project::started(&repo, &super::current_folder()?, which.project.as_deref());
    let (project, said) = match command {
        Factory::Start(args) => return start(repo, args, common).await,
        Factory::Status { which, watch: true, .. } => return watch(&repo, &find(which)?, common).await,
        Factory::Status { which, graph, .. } => {
            let status = factory::status(&repo, &find(which)?)?;
            return match graph {
                true if common.json => terminal::answer_json(&json!({"graph": status.mermaid()})).map(|()| 0),
                true => answer(&status, &status.mermaid(), common),
                false => answer(&status, &status.table(width()), common),
            };
        }
        Factory::Pause(which) => {
            let project = find(which)?;
            factory::set_paused(&project, true)?;
            (
                project,
                "The factory is paused: workers that are running go on, and no other starts.".to_owned(),
            )
        }
        Factory::Resume(which) => {
            let project = find(which)?;
            factory::set_paused(&project, false)?;
            (project, "The factory is not paused.".into())
        }
        Factory::Retry { which, job } => {
            let project = find(which)?;
            let ticket = factory::retry(&repo, &project, &job)?;
            (project, format!("{ticket} will be tried again."))
        }
        Factory::Stop(which) => {
            let project = find(which)?;
            let was_running = factory::stop(&repo, &project).await?;
            (
                project,
                if was_running { "The factory has stopped." } else { "The factory is not running." }.into(),
            )
        }
    };
    let status = factory::status(&repo, &project)?;
    let next = match status.supervisor {
        Some(_) => String::new(),
        None if status.header.is_paused => {
            format!("To go on: autopilot factory resume, and then {}\n", status.command())
        }
        None => format!("To go on: {}\n", status.command()),
    };
    answer(&status, &format!("{said}\n{next}"), common)
}

async fn start(repo: Rc<Repo>, args: Start, common: &Common) -> Result<u8> {
    if args.verify == Depth::Full {
        let problem =
            Problem::usage("--verify full merges into your own checkout, which workers cannot share");
        return Err(problem.hint("use --verify light, or off").into());
    }
    let project = Project::named(&repo, &super::current_folder()?, &args.project)?;
    if args.detach && !args.dry_run && !background::is_detached() {
        return background::detach(std::env::args_os().skip(1), common, |_, pid| {
            let said = format!(
                "The factory is running in the background.\nWatch  autopilot factory status --watch\n\
                 Stop   autopilot factory stop\nLog    {}\n",
                project.log().display()
            );
            (json!({"project": project.source, "pid": pid}), said)
        })
        .await;
    }
    let settings = super::load_settings(&repo).await?;
    if args.dry_run {
        let status = factory::preview(&repo, &settings, &project).await?;
        return answer(&status, &status.list(width()), common);
    }
    let Start { verify, managed, test_workers, .. } = args;
    let worker_options = WorkerOptions {
        action: args.action.unwrap_or(settings.default_action),
        verify,
        managed,
        test_workers,
    };
    let open_prs = args.max_open_prs.filter(|_| worker_options.action == Action::Pr).map(|cap| cap as usize);
    let limits = Limits { workers: args.max_workers as usize, open_prs };
    let command = args.command(&project.source, worker_options.action);
    let options =
        SupervisorOptions { worker_options, limits, max_cost_usd: args.max_cost.map(|usd| usd.0), command };
    interrupt::listen()?;
    let supervisor = Supervisor::open(repo.clone(), settings, project.clone(), options).await?;
    background::report_started("factory");
    let ending = supervisor.run().await?;
    let status = Status { supervisor: None, ..factory::status(&repo, &project)? };
    terminal::close(&status.list(None), common.json);
    answer(&status, &status.list(width()), common)?;
    let SupervisorExit::AtRest(hold) = ending else { return Ok(0) };
    let log = |run: &str| project.worker_log(run);
    let Some((why, hint)) = shortfall(&status, hold.as_ref(), log) else { return Ok(0) };
    terminal::show(&format!("\n{why}\nhint: {hint}\nTo go on: {}", status.command()));
    Ok(Kind::Blocked.exit_code())
}

async fn watch(repo: &Rc<Repo>, project: &Project, common: &Common) -> Result<u8> {
    let mut shown = String::new();
    loop {
        let status = factory::status(repo, project)?;
        let table = status.screenful(terminal::answer_size());
        if table != shown {
            if !common.json {
                terminal::new_screen();
            }
            answer(&status, &table, common)?;
            shown = table;
        }
        if status.supervisor.is_none() {
            return Ok(0);
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

fn width() -> Option<usize> {
    terminal::answer_size().map(|size| size.columns)
}

fn answer(status: &Status, text: &str, common: &Common) -> Result<u8> {
    if common.json {
        return terminal::answer_json(&status.json()).map(|()| 0);
    }
    terminal::answer(text);
    Ok(0)
}
