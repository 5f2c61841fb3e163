//! The command line: arguments in, an answer and an exit code out.

mod args;
mod background;
mod clean;
mod demo;
mod doctor;
mod factory;
mod follow;
mod goal;
mod inspect;
mod menu;
mod plan;
mod receipt;
mod run;
mod runtime;
mod settings;
mod shell;
mod skill;
mod stats;
mod verbs;

use std::process::ExitCode;

use anyhow::{Context, Result};
pub use args::Cli;
use args::Command;
use clap::Parser;

use crate::config::{self, Settings};
use crate::flow::trusted;
use crate::git::Repo;
use crate::model::Problem;
use crate::process::secrets;
use crate::report::terminal;
use crate::store::factory_shared::Membership;

pub fn main() -> ExitCode {
    let cli = Cli::try_parse().unwrap_or_else(|error| {
        if error.use_stderr() && std::env::args_os().any(|word| word == "--json") {
            let said = error.to_string();
            let message = said.lines().next().unwrap_or_default().trim_start_matches("error: ");
            let _ = terminal::answer_json(
                &serde_json::json!({"error": message, "hint": "see `autopilot --help`"}),
            );
        }
        // clap itself would exit 0 after help that could not be written.
        let is_unwritten = error.print().is_err_and(|error| error.kind() != std::io::ErrorKind::BrokenPipe);
        std::process::exit(if is_unwritten && !error.use_stderr() { 1 } else { error.exit_code() })
    });
    terminal::start_tracing();
    let json = cli.common.json;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().context("cannot start");
    let result = runtime.and_then(|runtime| {
        let result = runtime.block_on(Box::pin(dispatch(cli)));
        // A name lookup that an interrupt left behind must not keep the process.
        runtime.shutdown_background();
        result
    });
    let result = result.and_then(|code| Ok(terminal::check_answer().map(|()| code)?));
    write_exit(result.as_ref().err().map(Problem::of));
    let code = result.unwrap_or_else(|error| {
        let problem = Problem::of(&error);
        terminal::problem(&problem);
        if json {
            let _ = terminal::answer_json(&crate::report::verbs::error(&problem));
        }
        problem.kind.exit_code()
    });
    if code == 1 && crate::process::var("CODEX_SANDBOX_NETWORK_DISABLED").is_some() {
        terminal::note("Codex's sandbox may be the cause: a run needs the network, and writes to .git");
    }
    ExitCode::from(code)
}

async fn dispatch(cli: Cli) -> Result<u8> {
    let Cli { command, run, common } = cli;
    let Some(command) = command else { return run::run(run, &common).await };
    if run != args::Run::default() {
        let problem = Problem::usage("the flags and the input of a run do not go before a command");
        return Err(problem.hint("see `autopilot --help`").into());
    }
    if common.name.is_some() && !command.takes_name() {
        let problem = Problem::usage("this command is not about one run, so it takes no --name");
        return Err(problem.hint("leave out --name").into());
    }
    match command {
        Command::Demo { keep } => return demo::demo(keep, &common).await,
        Command::Doctor => return doctor::doctor(&common).await,
        Command::Plan { words, change } => return plan::plan(&words, change, &common).await,
        Command::Factory(command) => return factory::factory(command, &common).await,
        Command::Follow(args) => return follow::follow(args, &common).await,
        Command::Goal(args) => return goal::goal(*args, &common).await,
        Command::Start(run) => return background::start(run, &common).await,
        Command::Clean { dry_run } => return clean::clean(dry_run, &common).await,
        Command::Step { step } => return verbs::step(step, &common).await,
        Command::Note { words } => return verbs::note(&words, &common).await,
        Command::Next => verbs::next(&common).await?,
        Command::Report { step, all, wait } => verbs::report(step, all, wait, &common).await?,
        Command::Init { force } => settings::init(force).await?,
        Command::Set { setting, value } => settings::set(&setting, &value).await?,
        Command::Status => inspect::status(&common).await?,
        Command::Stats { csv } => stats::stats(csv, &common).await?,
        Command::Handover => receipt::handover(&common).await?,
        Command::Audit { commit, rerun } => receipt::audit(commit, rerun, &common).await?,
        Command::Waive { id, reason } => receipt::waive(&id, &reason, &common).await?,
        Command::List => inspect::list(&common).await?,
        Command::Logs { follow } => inspect::logs(follow, &common).await?,
        Command::Stop { now } => background::stop(now, &common).await?,
        Command::Skill(skill) => skill::skill(skill, &common).await?,
        Command::Runtime(verb) => runtime::perform(verb, &common).await?,
        Command::ShellInit { shell } => shell::init(shell),
        Command::Completions { shell } => shell::completions(shell),
    }
    Ok(0)
}

/// Tells a factory how this process, if it is one of its workers, has ended.
fn write_exit(problem: Option<Problem>) {
    if let Some(member) = Membership::own() {
        let masked =
            |problem: Problem| Problem { message: secrets::mask(&problem.message).into(), ..problem };
        member.write_exit(problem.map(masked));
    }
}

fn current_folder() -> Result<std::path::PathBuf> {
    let gone = |error| {
        Problem::failed(format!("the current folder cannot be used: {error}")).hint("change to the project")
    };
    Ok(std::env::current_dir().map_err(gone)?)
}

async fn repo() -> Result<Repo> {
    Repo::find(&current_folder()?).await
}

/// The settings for a command that also works outside a repository.
async fn settings_here() -> Result<Settings> {
    match repo().await {
        Ok(repo) => trusted::settings(&repo).await,
        Err(_) => {
            let folder = current_folder()?;
            config::load_from(&folder, &folder).await
        }
    }
}

async fn load_settings(repo: &Repo) -> Result<Settings> {
    let settings = trusted::settings(repo).await?;
    settings.warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
    Ok(settings)
}
