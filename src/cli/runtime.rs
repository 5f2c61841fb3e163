//! `runtime-context`, `runtime-port`, `runtime-start` and `runtime-stop`. They always answer in JSON.

use anyhow::Result;
use serde_json::json;

use super::args::{CommonArgs, RuntimeCommand, ServiceArgs};
use super::project;
use crate::config;
use crate::model::text;
use crate::process::interrupt;
use crate::report::terminal;
use crate::services::{self, Wanted};
use crate::store::Store;

pub async fn runtime(command: RuntimeCommand, common: &CommonArgs) -> Result<()> {
    match command {
        RuntimeCommand::Context => context(common).await,
        RuntimeCommand::Port => port(common).await,
        RuntimeCommand::Start(args) => start(args, common).await,
        RuntimeCommand::Stop { service } => stop(service.as_deref(), common).await,
        RuntimeCommand::Drain { log } => services::drain(log.as_deref()),
        RuntimeCommand::Keep { worktree, log, command } => services::keep(&worktree, &log, &command).await,
    }
}

async fn context(common: &CommonArgs) -> Result<()> {
    let repo = project::repo().await?;
    let (store, run) = Store::find(&repo, common.name.as_deref())?;
    terminal::answer_json(&services::context(&repo, &store, &run).await?)
}

async fn port(common: &CommonArgs) -> Result<()> {
    let (store, run) = project::find_run(common).await?;
    let port = services::reserve_port(&store, &run, config::state_folder().as_deref()).await?;
    // Without --json the answer is the bare number, for use in `$(autopilot runtime-port)`.
    let answer = if common.json { json!({"port": port}) } else { json!(port) };
    terminal::answer_json(&answer)
}

async fn start(args: ServiceArgs, common: &CommonArgs) -> Result<()> {
    let repo = project::repo().await?;
    let (store, run) = Store::find(&repo, common.name.as_deref())?;
    let ServiceArgs { service, port, url, timeout, cwd, restart, command } = args;
    let wanted = Wanted { name: service, command, port, url, cwd, timeout, restart };
    interrupt::listen()?;
    terminal::answer_json(
        &services::start(&repo, &store, &run, config::state_folder().as_deref(), &wanted).await?,
    )
}

/// Stops the service with this name, or without a name all services of the run.
async fn stop(name: Option<&str>, common: &CommonArgs) -> Result<()> {
    let (store, _) = project::find_run(common).await?;
    let stopped = match name {
        Some(name) => services::stop(&store, name).await?,
        None => services::stop_all(&store, config::state_folder().as_deref()).await?,
    };
    if let Some(name) = name
        && stopped.is_empty()
    {
        terminal::note(&format!("no service named {} was running", text::line(name, 80)));
    }
    let stopped: Vec<String> = stopped.into_iter().map(|service| service.name).collect();
    let running: Vec<String> = services::live(&store).into_iter().map(|service| service.name).collect();
    terminal::answer_json(&json!({"stopped": stopped, "running": running}))
}
