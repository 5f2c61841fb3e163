//! Starts a service, and waits until it answers. A start that fails leaves nothing running.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::time::sleep;

use super::footprint::Footprint;
use super::{Service, Wanted, clues, probe, project};
use crate::git::Repo;
use crate::model::{Kind, Problem, Run, text};
use crate::process::{Identity, Job, Site, files, interrupt, secrets, service};
use crate::store::services::Record;
use crate::store::{Store, ports};

const POLL: Duration = Duration::from_millis(100);
/// How long a service with no address has to stay up.
const SETTLE: Duration = Duration::from_secs(1);
const MOST_PER_RUN: usize = 32;

pub async fn start(
    repo: &Repo,
    store: &Store,
    run: &Run,
    state: Option<&Path>,
    wanted: &Wanted,
) -> Result<Service> {
    super::must_be_unfinished(run)?;
    super::must_have_worktree(run)?;
    clues::learn_secrets(&run.worktree);
    let mut service = wanted.check(&run.worktree)?;
    project::export_compose_name(&project::project(&repo.main, repo.remote().await?.as_ref()), run);
    let footprint = Footprint::watch(repo, run).await?;
    let keeper = launch(store, run, state, wanted, &service, &repo.site(&run.worktree).await?).await?;
    let waited = async {
        let url = interrupt::unless(wait(&service, keeper, wanted.timeout)).await?;
        // The run may have ended its services for the last time just before this one was recorded.
        store.read()?.iter().try_for_each(super::must_be_unfinished)?;
        anyhow::Ok(url)
    };
    let waited = waited.await;
    let mut locked = store.lock_services().await?;
    // Somebody may have stopped or restarted it meanwhile, and the name is then no longer this start's.
    let own = locked.items.iter().position(|record| record.keeper == keeper);
    if let Ok(Ok(url)) = &waited {
        service.url.clone_from(url);
        own.into_iter().for_each(|at| locked.items[at].service = service.clone());
    } else if let Some(at) = own {
        service::end(&[keeper], &store.folder, Some(&service.name)).await;
        locked.items.remove(at);
    }
    locked.save()?;
    // After an interrupt git cannot be asked.
    if let Some((footprint, now)) = footprint.filter(|_| waited.is_ok()).zip(store.read()?) {
        footprint.note(&now).await?;
    }
    waited?.map_err(|what| failure(&service, &what))?;
    Ok(service)
}

/// Gives the service's keeper, which is the one that runs already if the same was asked for before.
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
    if let Some(record) = earlier.as_ref().filter(|record| record.keeper.is_alive() && !wanted.restart) {
        let old = &record.service;
        if (&old.command, &old.cwd, old.port) == (&service.command, &service.cwd, service.port) {
            return Ok(record.keeper);
        }
        let message = format!("{name} is running with another command, folder or port");
        return Err(refusal(message, "add --restart to replace it, or choose another name"));
    }
    let others = super::running(locked.items.clone());
    if others.len() >= MOST_PER_RUN {
        let message = format!("{} has {MOST_PER_RUN} services already", run.name);
        return Err(refusal(message, "end some with `autopilot runtime-stop NAME`"));
    }
    if let Some(port) = service.port {
        let reserved = state.map(ports::read).unwrap_or_default();
        if others.iter().any(|other| other.port == Some(port))
            || reserved.iter().any(|reservation| reservation.port == port && reservation.run != store.folder)
        {
            let message = format!("port {port} belongs to another service or run");
            return Err(refusal(message, "take one from `autopilot runtime-port`"));
        }
    }
    let keepers: Vec<Identity> = earlier.iter().map(|record| record.keeper).collect();
    service::end(&keepers, &store.folder, Some(name)).await;
    // Once the file is there, the run's end looks for the mark, whenever this process is killed.
    locked.save()?;
    must_be_silent(service).await?;
    files::replace(&service.log, "")?;
    let job = Job::new(std::env::current_exe().context("cannot find autopilot's own program")?)
        .args(["runtime-keep", "--"])
        .args([&run.worktree, &service.log])
        .args(&wanted.command)
        .at(&Site { git_trace: None, ..site.clone() })
        .cwd(&service.cwd)
        .env("AUTOPILOT_BASE", &run.base.commit);
    let job = service.port.into_iter().fold(job, |job, port| job.env("PORT", port.to_string()));
    let keeper =
        service::start(job, &store.folder, name)?.ok_or_else(|| failure(service, "ended at once"))?;
    locked.items.push(Record { service: service.clone(), keeper });
    if let Err(error) = locked.save() {
        service::end(&[keeper], &store.folder, Some(name)).await;
        return Err(error);
    }
    Ok(keeper)
}

/// The other side of [`launch`]: what the keeper's process does.
pub async fn keep(worktree: &Path, log: &Path, command: &[String]) -> Result<()> {
    [worktree, Path::new(".")].into_iter().for_each(clues::learn_secrets);
    let job = match command {
        [line] => Job::merged_shell(line),
        _ => Job::merged_shell(r#"exec "$@""#).args(["bash"]).args(command),
    };
    service::keep(job, log).await
}

/// What the process does that takes the output of set-up's servers.
pub fn drain(log: Option<&Path>) -> Result<()> {
    clues::learn_secrets(Path::new("."));
    crate::process::drain_stdin(log)
}

/// Another program's answer would pass for the service's.
async fn must_be_silent(service: &Service) -> Result<(), Problem> {
    let taken = match (service.port, &service.url) {
        (Some(port), _) if probe::listener(port).is_some() => format!("port {port}"),
        (_, Some(url)) if probe::answers(url).await.is_ok() => url.clone(),
        _ => return Ok(()),
    };
    Err(Problem::failed(format!("something already answers at {taken}, so {} was not started", service.name))
        .hint("take a free port from `autopilot runtime-port`"))
}

/// Gives the URL at which it answered, or what it did instead.
async fn wait(service: &Service, keeper: Identity, limit: Duration) -> Result<Option<String>, String> {
    let mut why = "it took the request and sent nothing".to_owned();
    let answer = async {
        loop {
            let found = match (&service.url, service.port) {
                (Some(url), _) => probe::answers(url).await.map(|()| url.clone()),
                (None, Some(port)) => probe::listener(port)
                    .map(|address| format!("http://{address}/"))
                    .ok_or(format!("nothing listens on port {port}")),
                (None, None) => {
                    sleep(SETTLE.min(limit / 2)).await;
                    return None;
                }
            };
            match found {
                Ok(url) => return Some(url),
                Err(reason) => why = reason,
            }
            sleep(POLL).await;
        }
    };
    let death = async {
        while keeper.is_alive() {
            sleep(POLL / 5).await;
        }
    };
    let answer = tokio::select! {
        biased;
        () = death => None,
        url = answer => Some(url),
        () = sleep(limit) => None,
    };
    if !keeper.is_alive() {
        return Err("ended before it was ready".into());
    }
    answer.ok_or_else(|| format!("did not answer within {limit:?}: {why}"))
}

fn failure(service: &Service, what: &str) -> Problem {
    let read_end = || {
        let (mut file, mut end) = (File::open(&service.log)?, Vec::new());
        file.seek(SeekFrom::Start(fs::metadata(&service.log)?.len().saturating_sub(64 << 10)))?;
        file.take(64 << 10).read_to_end(&mut end).map(|_| String::from_utf8_lossy(&end).into_owned())
    };
    let end = text::plain(&secrets::mask(&read_end().unwrap_or_default())).into_owned();
    Problem::failed(format!("{} {what}\n{}", service.name, text::last_lines(&end, 25)).trim_end()).hint(format!(
        "a service must stay in the foreground and listen on $PORT, and a slow one needs a longer --timeout; \
         its log is {}",
        service.log.display()
    ))
}

fn refusal(message: String, hint: &str) -> anyhow::Error {
    Problem::new(Kind::Refused, message).hint(hint).into()
}
