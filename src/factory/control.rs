//! What a person can ask of a factory, whether its supervisor is running or not.

use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use super::feed::Feed;
use super::project::Project;
use super::workers::{Local, Workers};
use crate::config::Settings;
use crate::git::Repo;
use crate::model::factory::{Board, Progress, State, When};
use crate::model::{Kind, Problem, text};
use crate::process::Job;
use crate::report::factory::Status;
use crate::store::Store;
use crate::store::factory::Header;

/// The jobs as they are now, which is ahead of the database when no supervisor keeps it.
pub fn status(repo: &Rc<Repo>, project: &Project) -> Result<Status> {
    let (database, workers) = (project.database()?, workers(repo, project));
    let (header, mut board) = (database.header()?, database.board()?);
    for work in board.0.values_mut().map(|job| &mut job.work).filter(|work| work.is_running()) {
        if let Some(spend) = work.run.as_ref().and_then(|run| workers.spend(run)) {
            work.set_spend(spend);
        }
        match workers.observe(work) {
            Some(job_outcome) => work.end(job_outcome, Timestamp::now(), SignedDuration::ZERO),
            None => {
                let run = work.run.as_ref().and_then(|run| Store::of(repo, run).read().ok()?);
                work.note = run
                    .and_then(|run| run.pause.clone().map(|it| it.reason).or(Some(run.next()?.to_string())));
            }
        }
    }
    // A retry may be of a failure that only this look has seen.
    for id in database.retries()? {
        board.0.entry(id).and_modify(|job| job.work.retry());
    }
    Ok(Status { header, board, supervisor: project.store().holder().map(|holder| holder.pid) })
}

/// What a start would find. It creates nothing.
pub async fn preview(repo: &Rc<Repo>, settings: &Settings, project: &Project) -> Result<Status> {
    let reading = Feed::of(project, settings)?.read(&[]).await?;
    let mut status = match project.was_started() {
        true => status(repo, project)?,
        false => Status { header: Header::default(), board: Board::default(), supervisor: None },
    };
    (status.header.source, status.header.title) = (project.source.clone(), reading.title);
    status.board.take_up(reading.listing);
    Ok(status)
}

pub fn set_paused(project: &Project, is_paused: bool) -> Result<()> {
    project.database()?.set_paused(is_paused)
}

/// Gives the job's ticket.
pub fn retry(repo: &Rc<Repo>, project: &Project, name: &str) -> Result<String> {
    let board = status(repo, project)?.board;
    let rows = board.outlook().rows();
    let Some(row) = board.find(name).and_then(|job| rows.iter().find(|row| row.job.item.id == job.item.id))
    else {
        let failed: Vec<_> =
            rows.iter().filter(|row| row.state == State::Failed).map(|row| &row.job.item.ticket).collect();
        let hint = match failed.is_empty() {
            true => "`autopilot factory status` lists them".into(),
            false => format!("these have failed: {}", text::list(&failed, 10, ", ")),
        };
        return Err(Problem::usage(format!("the factory has no job {}", text::line(name, 80)))
            .hint(hint)
            .into());
    };
    let ticket = &row.job.item.ticket;
    if let Some(why) = row.bars_retry() {
        let problem = Problem::new(Kind::Refused, format!("{ticket} is not tried again, as {why}"));
        return Err(problem.hint("see `autopilot factory status`").into());
    }
    project.database()?.ask_retry(&row.job.item.id).map(|()| ticket.clone())
}

/// Ends the supervisor and every worker, and says whether anything was running.
pub async fn stop(repo: &Rc<Repo>, project: &Project) -> Result<bool> {
    let (database, workers, supervisor) =
        (project.database()?, workers(repo, project), project.store().holder());
    database.set_stopping(true)?;
    if let Some(supervisor) = supervisor {
        supervisor.terminate();
        until(&format!("process {}", supervisor.pid), || !supervisor.is_alive()).await?;
    }
    let running = database.board()?.0.into_values().filter_map(|job| match job.work.progress {
        Progress::Running { worker } => Some((job.work.run?, worker)),
        _ => None,
    });
    let running: Vec<(String, Option<String>)> = running.collect();
    let was_running = running.iter().any(|(run, worker)| workers.is_busy(run, worker.as_deref()));
    running.iter().for_each(|(run, worker)| workers.stop(run, worker.as_deref(), When::Now));
    for (run, worker) in &running {
        until(&format!("the worker of {run}"), || !workers.is_busy(run, worker.as_deref())).await?;
        // One that was killed may have left its agent running.
        Job::own_program()?.args(["stop", "--name", run]).cwd(&repo.main).output().await?;
    }
    Ok(supervisor.is_some() || was_running)
}

async fn until(who: &str, has_stopped: impl Fn() -> bool) -> Result<()> {
    for _ in 0..4500 {
        if has_stopped() {
            return Ok(());
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    Err(Problem::failed(format!("{who} has not stopped in 90 seconds"))
        .hint("`kill -9` it; the next start tidies up")
        .into())
}

fn workers(repo: &Rc<Repo>, project: &Project) -> Local {
    Local { repo: repo.clone(), shared: project.shared.clone() }
}
