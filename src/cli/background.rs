//! `start` and `stop`.

use std::ffi::OsStr;
use std::io::Read;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::args::{Common, Run};
use crate::model::Problem;
use crate::process::{self, Identity, Job, files, interrupt};
use crate::report::terminal;
use crate::store::Store;
use crate::{config, flow};

/// Names the file in which a detached driver says that its run has started.
const DETACHED: &str = "AUTOPILOT_DETACHED";
const POLL: Duration = Duration::from_millis(20);

pub async fn start(args: Run, common: &Common) -> Result<u8> {
    if args.interactive {
        return Err(Problem::usage("a run in the background cannot pause")
            .hint("leave out --interactive")
            .into());
    }
    let name = match &common.name {
        None if args.input.is_none() => Some(super::plan::accepted(&super::repo().await?)?),
        given => given.clone(),
    };
    let common = &Common { name, json: common.json };
    if args.dry_run {
        return super::run::run(args, common).await;
    }
    let flags = [
        ("name", common.name.clone()),
        ("action", args.action.map(|action| action.to_string())),
        ("from", args.from.map(|step| step.to_string())),
        ("verify", args.verify.map(|depth| depth.to_string())),
        ("parallel", args.parallel.map(|slots| slots.to_string())),
        ("until", args.until.map(|step| step.to_string())),
    ];
    let flags = flags.into_iter().filter_map(|(flag, value)| Some(format!("--{flag}={}", value?)));
    let flags = flags.chain(args.managed.then(|| "--managed".into()));
    let words = flags.chain(["--full".into(), "--".into()]).chain(args.input);
    detach(words, common, |name, pid| {
        let said = format!(
            "{name} is running in the background.\nWatch  autopilot logs -f --name {name}\nStop   autopilot stop --name {name}\n"
        );
        (json!({"ticket": name, "pid": pid}), said)
    })
    .await
}

/// The detached process makes the checks itself, and what it says is relayed until they have passed.
/// `answers` gives the JSON and the text, from the name that it reported and its pid.
pub async fn detach(
    words: impl IntoIterator<Item = impl AsRef<OsStr>>,
    common: &Common,
    answers: impl FnOnce(&str, Option<i32>) -> (Value, String),
) -> Result<u8> {
    let (ready, mut said) = (tempfile::NamedTempFile::new()?, tempfile::NamedTempFile::new()?);
    let job = Job::own_program()?.args(words);
    interrupt::listen()?;
    let mut driver =
        process::detach(&job.env(DETACHED, ready.path()).lasting("detached".into(), said.reopen()?))?;
    let identity = driver.id().and_then(|pid| Identity::of(pid as i32));
    let name = loop {
        let (exit, name) = (driver.try_wait()?, std::fs::read_to_string(ready.path())?);
        let mut news = Vec::new();
        said.read_to_end(&mut news)?;
        if !news.is_empty() {
            terminal::show(&String::from_utf8_lossy(&news));
        }
        if let Some(name) = name.strip_suffix('\n') {
            break name.to_owned();
        }
        if let Some(exit) = exit {
            if common.json {
                terminal::answer_json(&json!({"error": "it did not start; stderr says why"}))?;
            }
            return Ok(exit.code().map_or(1, |code| code as u8));
        }
        if let Err(interrupted) = interrupt::unless(tokio::time::sleep(POLL)).await {
            identity.iter().for_each(Identity::terminate);
            return Err(interrupted);
        }
    };
    let (json, text) = answers(&name, identity.map(|driver| driver.pid));
    if common.json {
        return terminal::answer_json(&json).map(|()| 0);
    }
    terminal::answer(&text);
    Ok(0)
}

pub fn is_detached() -> bool {
    std::env::var_os(DETACHED).is_some()
}

/// Lets the `start` that waits for this driver return.
pub fn report_started(name: &str) {
    if let Some(file) = std::env::var_os(DETACHED) {
        terminal::mute();
        let _ = std::fs::write(file, format!("{name}\n"));
    }
}

pub async fn stop(now: bool, common: &Common) -> Result<()> {
    let repo = super::repo().await?;
    let (store, run) = Store::find(&repo, common.name.as_deref())?;
    let driver = store.holder();
    // A full disk must not keep a run from being stopped.
    driver.iter().for_each(|driver| drop(store.note_stop_by_person(*driver)));
    let said = match driver {
        // At a checkpoint there is no attempt to wait for.
        Some(driver) if now || run.pause.as_ref().is_some_and(|pause| pause.until.is_none()) => {
            driver.terminate();
            for _ in 0..3000 {
                if !driver.is_alive() {
                    break;
                }
                tokio::time::sleep(POLL).await;
            }
            if driver.is_alive() {
                let problem =
                    Problem::failed(format!("process {} has not stopped within a minute", driver.pid));
                return Err(problem.hint("`kill -9` it; the next start tidies up").into());
            }
            "has stopped"
        }
        Some(_) => {
            files::replace(&store.stop_request(), "")?;
            "stops after its present attempt; --now stops it at once"
        }
        None => {
            let _lease = store.lease().await?;
            process::adopt_run(&store.folder, &[]);
            let left = if run.stop.is_none() { process::end_leftovers().await } else { 0 };
            let services = crate::services::end_all(&store, config::state_folder().as_deref()).await;
            flow::roll_back_abandoned(&repo).await?;
            match (left, services) {
                (0, 0) => "is not running",
                (0, _) => "is not running; its services are ended",
                _ => "had been killed; what it left running is ended",
            }
        }
    };
    if common.json {
        return terminal::answer_json(&json!({"ticket": run.name, "running": store.holder().is_some()}));
    }
    terminal::answer(&format!("{} {said}.\n", run.name));
    Ok(())
}
