//! Services: commands that outlive whoever asked for them.
//!
//! Each runs under a keeper, a process of our own that stays when the asker has gone. The keeper masks
//! and bounds the log, and carries the mark: many servers overwrite their environment with a title, and
//! the driver would take such a one for a stray of the call.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::job::Scope;
use super::sweep::{self, MARKS};
use super::{Exit, Identity, Job, Log, Logged, detach, environment, interrupt, os, supervise};
use crate::model::Problem;

/// Longer than a keeper takes to end a service that ignores SIGTERM.
const PATIENCE: Duration = Duration::from_secs(4);
/// What belongs to the call that asks for a service.
const OF_THE_CALL: [&str; 5] =
    ["AUTOPILOT_ROLE", "AUTOPILOT_TASK", "AUTOPILOT_ANSWER", "AUTOPILOT_MASTER", "AUTOPILOT_CALL_BUDGET_USD"];

/// Starts `keeper`, a job that calls [`keep`], as the service `name` of the run stored in `folder`.
/// `None` means that it is gone already.
pub fn start(keeper: Job, folder: &Path, name: &str) -> Result<Option<Identity>> {
    let inherited = environment::var(MARKS).unwrap_or_default();
    let scope = Scope::Service { marks: marks(&inherited, folder, name) };
    let job = OF_THE_CALL.into_iter().fold(Job { scope, ..keeper }, Job::unset);
    Ok(detach(&job)?.id().and_then(|pid| Identity::of(pid as i32)))
}

/// The marks from outside the run stay, so that a run inside a call still ends with that call.
fn marks(inherited: &str, folder: &Path, name: &str) -> String {
    let (job, service) = (sweep::prefix("job", folder), sweep::prefix("service", folder));
    let is_outer = |mark: &&str| !mark.starts_with(&job) && !mark.starts_with(&service);
    let own = format!("{service}{name}");
    inherited.split_whitespace().take_while(is_outer).chain([own.as_str()]).collect::<Vec<_>>().join(" ")
}

/// A keeper's whole life: runs the job until it ends or a signal comes, and then ends all that it started.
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
    // The keepers go first, so that a service gets one SIGTERM and its last words are logged.
    keepers.iter().for_each(Identity::terminate);
    let began = Instant::now();
    while keepers.iter().any(Identity::is_alive) && began.elapsed() < PATIENCE && !interrupt::insisted() {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    // The mark finds what a killed keeper left, and a keeper whose asker was killed before recording it.
    let prefix = sweep::prefix("service", folder);
    let is_meant =
        |mark: &String| mark.strip_prefix(&prefix).is_some_and(|own| name.is_none_or(|name| own == name));
    sweep::end(|process| keepers.contains(&process.id) || sweep::marks(process).iter().any(is_meant)).await;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_service_keeps_only_the_marks_from_outside_its_run() {
        let (run, other) = (Path::new("/runs/a"), Path::new("/runs/b"));
        let (job, outer) = (sweep::prefix("job", run), sweep::prefix("job", other));
        let own = format!("{}web", sweep::prefix("service", run));
        assert_eq!(marks("", run, "web"), own);
        assert_eq!(marks(&format!("{job}7.1 {job}9.2"), run, "web"), own);
        assert_eq!(marks(&marks("", run, "api"), run, "web"), own);
        assert_eq!(marks(&format!("{outer}5.3 {job}7.1"), run, "web"), format!("{outer}5.3 {own}"));
    }
}
