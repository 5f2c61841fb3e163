//! Starts a service, and waits until it answers. A start that fails leaves nothing running.
//!
//! Each service is run by a *keeper*: a second autopilot process, which outlives the command that started the service
//! and writes the service's log.

use std::env;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::time::sleep;

use super::footprint::Footprint;
use super::preconditions::{must_be_unfinished, must_have_worktree};
use super::running::still_running;
use super::wanted::Wanted;
use super::{clues, probe, project};
use crate::git::Repo;
use crate::model::{Kind, Problem, Run, text};
use crate::process::{self, Identity, Job, Site, files, interrupt, secrets, service};
use crate::store::services::{Record, Service};
use crate::store::{Store, ports};

const POLL: Duration = Duration::from_millis(100);

/// How long a service with neither a port nor a URL has to stay up to count as ready.
const MIN_UPTIME: Duration = Duration::from_secs(1);

const MAX_SERVICES_PER_RUN: usize = 32;

/// How many bytes are read from the end of a failed service's log.
const LOG_TAIL_BYTES: u64 = 64 << 10;

/// How the wait for a service ended.
enum Readiness {
    /// The service is up. It has a URL unless it was given neither a port nor a URL.
    Ready { url: Option<String> },
    /// The service is not up. The text says what it did instead, as in "ended before it was ready".
    Failed(String),
}

/// Starts the wanted service in the run's worktree, and returns it once it is ready. If the same service is running
/// already, only waits for that service. `state` is the folder that holds the reserved ports.
pub async fn start(
    repo: &Repo,
    store: &Store,
    run: &Run,
    state: Option<&Path>,
    wanted: &Wanted,
) -> Result<Service> {
    must_be_unfinished(run)?;
    must_have_worktree(run)?;
    clues::learn_secrets(&run.worktree);
    let mut service = wanted.check(&run.worktree)?;
    let project = project::project(&repo.main, repo.remote().await?.as_ref());
    project::export_compose_name(&project, run);
    let footprint = Footprint::watch(repo, run).await?;
    let site = repo.site(&run.worktree).await?;
    let keeper = launch(store, run, state, wanted, &service, &site).await?;
    let readiness = wait_while_needed(store, &service, keeper, wanted.timeout).await;

    let mut locked = store.lock_services().await?;
    // Somebody may have stopped or restarted the service meanwhile, so find this start's record by its keeper.
    let own_record = locked.items.iter().position(|record| record.keeper == keeper);
    if let Ok(Readiness::Ready { url }) = &readiness {
        service.url.clone_from(url);
        if let Some(index) = own_record {
            locked.items[index].service = service.clone();
        }
    } else if let Some(index) = own_record {
        service::end(&[keeper], &store.folder, Some(&service.name)).await;
        locked.items.remove(index);
    }
    locked.save()?;

    let run_now = store.read()?;
    // An error is returned before the footprint is taken, since git cannot be run after an interrupt.
    let readiness = readiness?;
    if let (Some(footprint), Some(run_now)) = (footprint, run_now) {
        footprint.exclude_new_files(&run_now).await?;
    }
    match readiness {
        Readiness::Ready { .. } => Ok(service),
        Readiness::Failed(what_happened) => Err(failure(&service, &what_happened).into()),
    }
}

/// Does the work of a keeper's process: runs `command`, and writes its output to `log` with secrets masked.
pub async fn keep(worktree: &Path, log: &Path, command: &[String]) -> Result<()> {
    clues::learn_secrets(worktree);
    clues::learn_secrets(Path::new("."));
    let job = match command {
        [line] => Job::merged_shell(line),
        _ => Job::merged_shell(r#"exec "$@""#).args(["bash"]).args(command),
    };
    service::keep(job, log).await
}

/// Does the work of the process that reads, from its stdin, the output of the servers that set-up has left running.
pub fn drain(log: Option<&Path>) -> Result<()> {
    clues::learn_secrets(Path::new("."));
    process::drain_stdin(log)
}

/// Starts and records the service's keeper, and returns it. If the same service is running already and no restart
/// is wanted, returns that service's keeper.
async fn launch(
    store: &Store,
    run: &Run,
    state: Option<&Path>,
    wanted: &Wanted,
    service: &Service,
    site: &Site,
) -> Result<Identity> {
    let mut locked = store.lock_services().await?;
    let name = &service.name;
    let earlier = locked.items.extract_if(.., |record| record.service.name == *name).last();
    if let Some(earlier) = &earlier
        && earlier.keeper.is_alive()
        && !wanted.restart
    {
        must_be_the_same(&earlier.service, service)?;
        return Ok(earlier.keeper);
    }
    let others = still_running(&locked.items);
    if others.len() >= MAX_SERVICES_PER_RUN {
        let message = format!("{} has {MAX_SERVICES_PER_RUN} services already", run.name);
        return Err(refusal(message, "end some with `autopilot runtime-stop NAME`"));
    }
    if let Some(port) = service.port {
        must_not_belong_to_another(port, &others, store, state)?;
    }
    let earlier_keeper = earlier.map(|record| record.keeper);
    service::end(earlier_keeper.as_slice(), &store.folder, Some(name)).await;
    // Save the file before anything starts. If this process is then killed, the file's presence still makes the run's
    // end look for the service's processes.
    locked.save()?;
    must_be_silent(service).await?;
    files::replace(&service.log, "")?;

    let job = keeper_job(run, wanted, service, site)?;
    let Some(keeper) = service::start(job, &store.folder, name)? else {
        return Err(failure(service, "ended at once").into());
    };
    locked.items.push(Record { service: service.clone(), keeper });
    if let Err(error) = locked.save() {
        service::end(&[keeper], &store.folder, Some(name)).await;
        return Err(error);
    }
    Ok(keeper)
}

/// Returns the job that starts the keeper's process, which then calls [`keep`].
fn keeper_job(run: &Run, wanted: &Wanted, service: &Service, site: &Site) -> Result<Job> {
    let mut job = Job::new(env::current_exe().context("cannot find autopilot's own program")?)
        .args(["runtime-keep", "--"])
        .args([&run.worktree, &service.log])
        .args(&wanted.command)
        .at(&Site { git_trace: None, ..site.clone() })
        .cwd(&service.cwd)
        .env("AUTOPILOT_BASE", run.base.commit.as_str());
    if let Some(port) = service.port {
        job = job.env("PORT", port.to_string());
    }
    Ok(job)
}

fn must_be_the_same(running: &Service, wanted: &Service) -> Result<()> {
    if running.command == wanted.command && running.cwd == wanted.cwd && running.port == wanted.port {
        return Ok(());
    }
    let message = format!("{} is running with another command, folder or port", wanted.name);
    Err(refusal(message, "add --restart to replace it, or choose another name"))
}

/// Fails if one of the run's `others` services uses the port, or another run has reserved it.
fn must_not_belong_to_another(
    port: u16,
    others: &[Service],
    store: &Store,
    state: Option<&Path>,
) -> Result<()> {
    let reservations = state.map(ports::read).unwrap_or_default();
    let is_used = others.iter().any(|other| other.port == Some(port));
    let is_reserved =
        reservations.iter().any(|reservation| reservation.port == port && reservation.run != store.folder);
    if is_used || is_reserved {
        let message = format!("port {port} belongs to another service or run");
        return Err(refusal(message, "take one from `autopilot runtime-port`"));
    }
    Ok(())
}

/// Fails if something answers at the service's address already, since that answer would pass for the service's.
async fn must_be_silent(service: &Service) -> Result<(), Problem> {
    let taken = match (service.port, &service.url) {
        (Some(port), _) if probe::listener(port).is_some() => format!("port {port}"),
        (_, Some(url)) if probe::answers(url).await.is_ok() => url.clone(),
        _ => return Ok(()),
    };
    Err(Problem::failed(format!("something already answers at {taken}, so {} was not started", service.name))
        .hint("take a free port from `autopilot runtime-port`"))
}

/// Waits for the service. Fails on an interrupt, or if the run has finished meanwhile.
async fn wait_while_needed(
    store: &Store,
    service: &Service,
    keeper: Identity,
    limit: Duration,
) -> Result<Readiness> {
    let readiness = interrupt::unless(wait(service, keeper, limit)).await?;
    // The run may have ended its services for the last time just before this service was recorded.
    if let Some(run) = store.read()? {
        must_be_unfinished(&run)?;
    }
    Ok(readiness)
}

/// Waits until the service is ready, its keeper ends, or `limit` has passed.
async fn wait(service: &Service, keeper: Identity, limit: Duration) -> Readiness {
    let mut last_failure = "it took the request and sent nothing".to_owned();
    let ready = tokio::select! {
        biased;
        () = wait_for_exit(keeper) => None,
        url = wait_for_answer(service, limit, &mut last_failure) => Some(Readiness::Ready { url }),
        () = sleep(limit) => None,
    };
    if !keeper.is_alive() {
        return Readiness::Failed("ended before it was ready".into());
    }
    ready.unwrap_or_else(|| Readiness::Failed(format!("did not answer within {limit:?}: {last_failure}")))
}

async fn wait_for_exit(keeper: Identity) {
    while keeper.is_alive() {
        sleep(POLL / 5).await;
    }
}

/// Polls the service until it answers, and returns its URL. `last_failure` gets the reason of each failed try. A
/// service without an address cannot be polled, so it is only given a moment in which to fail.
async fn wait_for_answer(service: &Service, limit: Duration, last_failure: &mut String) -> Option<String> {
    loop {
        match (&service.url, service.port) {
            (Some(url), _) => match probe::answers(url).await {
                Ok(()) => return Some(url.clone()),
                Err(reason) => *last_failure = reason,
            },
            (None, Some(port)) => match probe::listener(port) {
                Some(address) => return Some(format!("http://{address}/")),
                None => *last_failure = format!("nothing listens on port {port}"),
            },
            (None, None) => {
                sleep(MIN_UPTIME.min(limit / 2)).await;
                return None;
            }
        }
        sleep(POLL).await;
    }
}

/// Describes a service that did not come up, with the end of its log.
fn failure(service: &Service, what_happened: &str) -> Problem {
    let tail = read_tail(&service.log).unwrap_or_default();
    let tail = text::plain(&secrets::mask(&tail)).into_owned();
    let message = format!("{} {what_happened}\n{}", service.name, text::last_lines(&tail, 25));
    Problem::failed(message.trim_end()).hint(format!(
        "a service must stay in the foreground and listen on $PORT, and a slow one needs a longer --timeout; \
         its log is {}",
        service.log.display()
    ))
}

fn read_tail(log: &Path) -> io::Result<String> {
    let mut file = File::open(log)?;
    let length = file.metadata()?.len();
    file.seek(SeekFrom::Start(length.saturating_sub(LOG_TAIL_BYTES)))?;
    let mut tail = Vec::new();
    file.take(LOG_TAIL_BYTES).read_to_end(&mut tail)?;
    Ok(String::from_utf8_lossy(&tail).into_owned())
}

fn refusal(message: String, hint: &str) -> anyhow::Error {
    Problem::new(Kind::Refused, message).hint(hint).into()
}
