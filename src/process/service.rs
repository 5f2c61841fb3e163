//! Starts and stops services, which are commands that outlive the process that asked for them.
//!
//! Each service runs under a keeper, which is a detached autopilot process. The keeper masks the log and
//! bounds its size. The keeper also carries the service's mark, because many servers overwrite their
//! environment with a title, and the driver would end an unmarked server as a leftover of the call.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::job::Scope;
use super::sweep::{self, MARKS};
use super::{Exit, Identity, Job, Log, Logged, detach, environment, interrupt, os, supervise};
use crate::model::Problem;

/// How long to wait for a keeper to exit. It is longer than a keeper takes to end a service that ignores
/// SIGTERM.
const STOP_TIMEOUT: Duration = Duration::from_secs(4);
/// The variables that describe the call which asks for a service. The service does not inherit them.
const CALL_VARIABLES: [&str; 5] =
    ["AUTOPILOT_ROLE", "AUTOPILOT_TASK", "AUTOPILOT_ANSWER", "AUTOPILOT_MASTER", "AUTOPILOT_CALL_BUDGET_USD"];

/// Starts `keeper`, a job that calls [`keep`], as the service `name` of the run stored in `folder`.
/// Returns the keeper's identity, or `None` if the keeper has exited already.
pub fn start(keeper: Job, folder: &Path, name: &str) -> Result<Option<Identity>> {
    let inherited = environment::var(MARKS).unwrap_or_default();
    let scope = Scope::Service { marks: marks(&inherited, folder, name) };
    let mut job = Job { scope, ..keeper };
    for variable in CALL_VARIABLES {
        job = job.unset(variable);
    }
    Ok(detach(&job)?.id().and_then(|pid| Identity::of(pid as i32)))
}

/// Returns the marks of a new service. Marks from outside the run are kept, so that a run which a call
/// started still ends with that call.
fn marks(inherited: &str, folder: &Path, name: &str) -> String {
    let job = sweep::prefix("job", folder);
    let service = sweep::prefix("service", folder);
    let is_outer = |mark: &&str| !mark.starts_with(&job) && !mark.starts_with(&service);
    let own = format!("{service}{name}");
    inherited.split_whitespace().take_while(is_outer).chain([own.as_str()]).collect::<Vec<_>>().join(" ")
}

/// Runs the job until it ends or a signal comes, and then ends every process that the job started. This is
/// all that a keeper does.
pub async fn keep(job: Job, log: &Path) -> Result<()> {
    interrupt::listen()?;
    os::adopt_orphans();
    let mut output = Logged::new(Log::append(log), |_: &str| {});
    let ending = match supervise(job, &mut output).await {
        Ok(Exit::Interrupted) => "the service was stopped".into(),
        Ok(exit) => format!("the service {exit}"),
        Err(error) => Problem::of(&error).message,
    };
    output.finish();
    let keeper = std::process::id() as i32;
    sweep::end(|process| process.parent == keeper).await;
    Log::append(log).line(&format!("[autopilot: {ending}]"));
    Ok(())
}

/// Ends the service `name` of the run stored in `folder`, or all of them.
pub async fn end(keepers: &[Identity], folder: &Path, name: Option<&str>) {
    // The keepers are stopped first, so that a service gets only one SIGTERM and its last output is logged.
    for keeper in keepers {
        keeper.terminate();
    }
    let began = Instant::now();
    while keepers.iter().any(Identity::is_alive)
        && began.elapsed() < STOP_TIMEOUT
        && !interrupt::signalled_twice()
    {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    // The mark finds the processes that a killed keeper left. It also finds a keeper that was never recorded,
    // because the process that started it was killed first.
    let prefix = sweep::prefix("service", folder);
    let is_selected =
        |mark: &String| mark.strip_prefix(&prefix).is_some_and(|own| name.is_none_or(|name| own == name));
    sweep::end(|process| keepers.contains(&process.id) || sweep::marks(process).iter().any(is_selected))
        .await;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_service_keeps_only_the_marks_from_outside_its_run() {
        let run = Path::new("/runs/a");
        let job = sweep::prefix("job", run);
        let outer = sweep::prefix("job", Path::new("/runs/b"));
        let own = format!("{}web", sweep::prefix("service", run));
        assert_eq!(marks("", run, "web"), own);
        assert_eq!(marks(&format!("{job}7.1 {job}9.2"), run, "web"), own);
        assert_eq!(marks(&marks("", run, "api"), run, "web"), own);
        assert_eq!(marks(&format!("{outer}5.3 {job}7.1"), run, "web"), format!("{outer}5.3 {own}"));
    }
}
