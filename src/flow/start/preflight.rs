//! What can be checked for free, before a run records or spends anything. `doctor` asks the same.

use std::io::IsTerminal;
use std::path::Path;

use anyhow::Result;

use super::request::StartRequest;
use crate::agent::{self, Agent, Keys, models};
use crate::config::{CrossReviewer, Mode, Settings};
use crate::flow::context;
use crate::forge::GitHub;
use crate::git::Repo;
use crate::model::{Action, Depth, Ending, Models, Problem, Role, Run, Step};
use crate::process::{self, Job};
use crate::report::terminal;
use crate::source::linear;

pub const RIGHTS: &str =
    "Agents run with your full rights. autopilot's gates catch careless work; they are no security boundary.";

impl StartRequest {
    /// Checks what the steps ahead of `run` will need, and gives the cross reviewer.
    pub(super) async fn preflight(&self, run: &Run) -> Result<Option<Agent>> {
        let (settings, ahead) = (&self.settings, run.ahead(self.options.until));
        let is_interactive = self.options.mode.unwrap_or(settings.mode) == Mode::Interactive;
        if is_interactive && ahead.iter().any(|step| step.is_checkpoint()) && !std::io::stdin().is_terminal()
        {
            let problem =
                Problem::usage("an interactive run pauses for your answer, and there is no terminal");
            return Err(problem.hint("add --full to run without checkpoints").into());
        }
        if run.linear_id().is_some() {
            linear_updates(settings)?;
        }
        if !ahead.is_empty() {
            identity(&self.repo).await?;
            if settings.check_sandbox {
                crate::gate::check::probe_sandbox().await?;
            }
        }
        // The visual step only advises, and most often makes no call.
        let has_calls = |step: &Step| match step {
            Step::Worktree => false,
            Step::Research | Step::Plan | Step::Implement | Step::Review | Step::Verify => true,
            _ => self.options.managed,
        };
        // A round on the pull request begins in the last step, and goes back to the review.
        let has_round = run.following.round.is_some();
        let calls_ahead = has_round || ahead.iter().any(has_calls);
        if calls_ahead {
            for agent in agents(settings) {
                usable(&agent, settings, &self.repo.main).await.map_err(affecting_every_run)?;
                if settings.billing.is_none() {
                    announce_billing(&agent.keys(settings).await?);
                }
            }
            let named_cross = settings.codex_cmd.named().map(Agent::named);
            let changed = models::follow(settings, named_cross.as_ref(), &run.models);
            has_chosen_models(settings, changed.as_ref().unwrap_or(&run.models), &self.repo.main)?;
        }
        let last_to_need_it = if run.verify == Depth::Full { Step::Verify } else { Step::Visual };
        if has_round || run.next().is_some_and(|next| next <= last_to_need_it) {
            cross_reviewer(settings).await
        } else {
            Ok(None)
        }
    }

    /// The part that needs the network: whether a pull request can be opened, if one is ahead.
    pub(super) async fn check_forge(&self, run: &Run) -> Result<()> {
        let is_needed = context::choose_action(&self.settings, run, true) == Action::Pr
            && run.ahead(self.options.until).contains(&Step::Deliver);
        match self.remote.as_ref().filter(|_| is_needed) {
            Some(remote) => GitHub::of(remote).await?.check().await.map_err(affecting_every_run),
            None => Ok(()),
        }
    }
}

fn affecting_every_run(error: anyhow::Error) -> anyhow::Error {
    Problem::of(&error).affecting_every_run().into()
}

fn announce_billing(keys: &Keys) {
    if let Some(key) = keys.withheld.first() {
        terminal::note(&format!(
            "calls use the agent's login, and do not get {key}; AUTOPILOT_BILLING=api bills that key instead"
        ));
    }
    if let Some(key) = keys.billed {
        terminal::note(&format!(
            "{key} is set, so calls are billed to that key; AUTOPILOT_BILLING=subscription withholds it"
        ));
    }
}

/// Left to itself, opencode picks a hosted model, so each role that it may serve needs a chosen one.
pub fn has_chosen_models(settings: &Settings, models: &Models, root: &Path) -> Result<()> {
    for (role, choice) in &models.roles {
        let own = match role {
            Role::Cross => settings.codex_cmd.named().unwrap_or_default(),
            _ => Agent::for_role(settings, *role).name(),
        };
        // A fallback agent is not given the models that the settings name.
        if (own == "opencode" && choice.model.is_none())
            || settings.fallback_agent.as_deref() == Some("opencode")
        {
            agent::check_opencode_model(*role, root)?;
        }
    }
    Ok(())
}

pub async fn has_commits(repo: &Repo) -> Result<()> {
    if repo.has_commits().await? {
        return Ok(());
    }
    let problem = Problem::usage("this repository has no commit to start from");
    Err(problem.hint("make one, with `git commit --allow-empty -m init` if need be").into())
}

pub async fn identity(repo: &Repo) -> Result<()> {
    if repo.has_identity().await? {
        return Ok(());
    }
    let problem = Problem::usage("git does not know who you are, so it cannot commit");
    Err(problem.hint("set `git config --global user.name` and `user.email`").into())
}

/// Every agent that the settings name.
pub fn agents(settings: &Settings) -> Vec<Agent> {
    let named = [settings.codex_cmd.named(), settings.fallback_agent.as_deref()]
        .into_iter()
        .flatten()
        .map(Agent::named);
    let mut agents = Vec::new();
    for agent in
        [Role::Worker, Role::Reviewer].map(|role| Agent::for_role(settings, role)).into_iter().chain(named)
    {
        if !agents.contains(&agent) {
            agents.push(agent);
        }
    }
    agents
}

pub async fn usable(agent: &Agent, settings: &Settings, root: &Path) -> Result<()> {
    let name = agent.name();
    if let Agent::Command(command) = agent {
        return command_exists(command, root).await;
    }
    if process::find_program(name).is_none() {
        let hint =
            format!("{}, or set AUTOPILOT_AGENT or AUTOPILOT_AGENT_CMD", agent.remedy(Ending::BadCommand));
        return Err(Problem::failed(format!("the agent `{name}` is not on PATH")).hint(hint).into());
    }
    agent.check_billing(settings)?;
    if !agent.is_logged_in(settings).await? {
        return Err(Problem::failed(format!("{name} is not logged in"))
            .hint(agent.remedy(Ending::NoLogin))
            .into());
    }
    if *agent == Agent::codex() && !agent::codex_sandbox_works().await? {
        let fact = "Codex's sandbox does not work on this machine, as it needs user namespaces";
        if settings.codex_sandbox == crate::config::CodexSandbox::WorkspaceWrite {
            return Err(Problem::failed(fact)
                .hint("allow them, or set AUTOPILOT_CODEX_SANDBOX=danger-full-access")
                .into());
        }
        tracing::warn!("{fact}; in roles that only read, Codex sees its prompt and can run no command");
    }
    Ok(())
}

/// Bash is asked about the first word, where that is a plain one.
async fn command_exists(command: &str, root: &Path) -> Result<()> {
    let words = shell_words::split(command).unwrap_or_default();
    let is_plain = |word: &&String| word.chars().all(|c| c.is_alphanumeric() || "_-./".contains(c));
    let Some(program) = words.iter().find(|word| !word.contains('=')).filter(is_plain) else { return Ok(()) };
    let probe = Job::shell(r#"type -t -- "$0""#).args([program]).cwd(root).plumbing();
    if command.contains("PATH=") || probe.output().await?.ok() {
        return Ok(());
    }
    let problem =
        Problem::failed(format!("the agent's command starts with `{program}`, which is not on PATH"));
    Err(problem
        .hint("install it, or correct AUTOPILOT_AGENT_CMD, _AGENT_CMD_REVIEW, _CODEX_CMD or _FALLBACK_AGENT")
        .into())
}

pub async fn cross_reviewer(settings: &Settings) -> Result<Option<Agent>> {
    if settings.codex_cmd != CrossReviewer::Automatic {
        return Ok(settings.codex_cmd.named().map(Agent::named));
    }
    let is_main = Agent::for_role(settings, Role::Worker).runs("codex");
    let is_there =
        !is_main && process::find_program("codex").is_some() && Agent::codex().is_logged_in(settings).await?;
    Ok(is_there.then_some(Agent::codex()))
}

pub fn linear_updates(settings: &Settings) -> Result<()> {
    if settings.linear_update && linear::client(settings)?.is_none() {
        let problem =
            Problem::usage("AUTOPILOT_LINEAR_UPDATE is on, and there is no LINEAR_API_KEY to write with");
        return Err(problem
            .hint("set it to a key with write access, or set AUTOPILOT_LINEAR_UPDATE=off")
            .into());
    }
    Ok(())
}
