//! `runtime-context`, `runtime-port`, `runtime-start` and `runtime-stop`, with their arguments.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::{Args, Subcommand, ValueHint};
use serde_json::json;

use super::args::Common;
use crate::config::{self, Value};
use crate::model::text;
use crate::process::interrupt;
use crate::report::terminal;
use crate::services::{self, Wanted};
use crate::store::Store;

const EXAMPLE: &str = "\
Example:
  autopilot runtime-start web --port \"$(autopilot runtime-port)\" -- 'npm run dev -- --port $PORT'";

#[derive(Subcommand)]
pub enum Verb {
    /// Show what bears on running the app: changed files, manifests, scripts and live services
    #[command(name = "runtime-context")]
    Context,
    /// Reserve a free loopback port for a run
    #[command(name = "runtime-port")]
    Port,
    /// Start a service that lives until the run stops, and wait until it answers
    #[command(name = "runtime-start", after_help = EXAMPLE)]
    Start(Start),
    /// End one of a run's services, or all of them
    #[command(name = "runtime-stop")]
    Stop {
        /// The service to end. Default: all, which also frees the run's ports
        #[arg(value_name = "NAME")]
        service: Option<String>,
    },
    /// Used after set-up, to write the log of the servers that it started
    #[command(name = "runtime-drain", hide = true)]
    Drain { log: Option<PathBuf> },
    /// Used by runtime-start, to keep a service and write its log
    #[command(name = "runtime-keep", hide = true)]
    Keep {
        worktree: PathBuf,
        log: PathBuf,
        #[arg(required = true)]
        command: Vec<String>,
    },
}

#[derive(Args)]
pub struct Start {
    /// What to call it, such as web or api
    #[arg(value_name = "NAME")]
    service: String,
    /// Set PORT to this, and wait until it takes connections
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    port: Option<u16>,
    /// Wait until this loopback URL answers with a status below 500
    #[arg(long)]
    url: Option<String>,
    /// How long to wait
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = time)]
    timeout: Duration,
    /// Run it in this folder, named from the top of the worktree
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    cwd: Option<PathBuf>,
    /// Replace the service of this name
    #[arg(long)]
    restart: bool,
    /// One argument is a shell line; several are a program and its arguments
    #[arg(last = true, required = true)]
    command: Vec<String>,
}

fn time(text: &str) -> Result<Duration, String> {
    Duration::parse(text).map_err(|wanted| format!("it must be {wanted}"))
}

pub async fn perform(verb: Verb, common: &Common) -> Result<()> {
    let state = config::state_folder();
    let find = async || {
        let repo = super::repo().await?;
        Store::find(&repo, common.name.as_deref()).map(|(store, run)| (repo, store, run))
    };
    match verb {
        Verb::Context => {
            let (repo, store, run) = find().await?;
            terminal::answer_json(&services::context(&repo, &store, &run).await?)
        }
        Verb::Port => {
            let (_, store, run) = find().await?;
            let port = services::reserve_port(&store, &run, state.as_deref()).await?;
            terminal::answer_json(&if common.json { json!({"port": port}) } else { json!(port) })
        }
        Verb::Start(Start { service: name, port, url, timeout, cwd, restart, command }) => {
            let (repo, store, run) = find().await?;
            let wanted = Wanted { name, command, port, url, cwd, timeout, restart };
            interrupt::listen()?;
            terminal::answer_json(&services::start(&repo, &store, &run, state.as_deref(), &wanted).await?)
        }
        Verb::Stop { service } => {
            let (_, store, _) = find().await?;
            let stopped = match &service {
                Some(name) => services::stop(&store, name).await?,
                None => services::stop_all(&store, state.as_deref()).await?,
            };
            if let Some(name) = service.filter(|_| stopped.is_empty()) {
                terminal::note(&format!("no service named {} was running", text::line(&name, 80)));
            }
            let [stopped, running] = [stopped, services::live(&store)]
                .map(|services| services.into_iter().map(|service| service.name).collect::<Vec<_>>());
            terminal::answer_json(&json!({"stopped": stopped, "running": running}))
        }
        Verb::Drain { log } => services::drain(log.as_deref()),
        Verb::Keep { worktree, log, command } => services::keep(&worktree, &log, &command).await,
    }
}
