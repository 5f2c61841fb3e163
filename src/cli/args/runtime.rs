//! The `runtime-*` commands, with which an agent starts the app that it tries out.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Subcommand, ValueHint};

use super::values::like_setting;

const EXAMPLE: &str = "\
Example:
  autopilot runtime-start web --port \"$(autopilot runtime-port)\" -- 'npm run dev -- --port $PORT'";

#[derive(Subcommand)]
pub enum RuntimeCommand {
    /// Show what helps to run the app: changed files, manifests, scripts and running services
    #[command(name = "runtime-context")]
    Context,
    /// Reserve a free loopback port for a run
    #[command(name = "runtime-port")]
    Port,
    /// Start a service that lives until the run stops, and wait until it answers
    #[command(name = "runtime-start", after_help = EXAMPLE)]
    Start(ServiceArgs),
    /// Stop one of a run's services, or all of them
    #[command(name = "runtime-stop")]
    Stop {
        /// The service to stop. Default: all services, which also frees the run's ports
        #[arg(value_name = "NAME")]
        service: Option<String>,
    },
    /// Internal: write the log of the servers that the set-up command started
    #[command(name = "runtime-drain", hide = true)]
    Drain { log: Option<PathBuf> },
    /// Internal: supervise a service for runtime-start, and write its log
    #[command(name = "runtime-keep", hide = true)]
    Keep {
        worktree: PathBuf,
        log: PathBuf,
        #[arg(required = true)]
        command: Vec<String>,
    },
}

#[derive(Args)]
pub struct ServiceArgs {
    /// A name for the service, such as web or api
    #[arg(value_name = "NAME")]
    pub service: String,
    /// Set PORT to this port, and wait until the port takes connections
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub port: Option<u16>,
    /// Wait until this loopback URL answers with a status below 500
    #[arg(long)]
    pub url: Option<String>,
    /// How long to wait for the service
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = like_setting::<Duration>)]
    pub timeout: Duration,
    /// Run the command in this folder, which is relative to the top of the worktree
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub cwd: Option<PathBuf>,
    /// Replace a running service of the same name
    #[arg(long)]
    pub restart: bool,
    /// The command. One argument is a shell line, and several are a program with its arguments
    #[arg(last = true, required = true)]
    pub command: Vec<String>,
}
