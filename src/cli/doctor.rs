//! `doctor`: asks all that a run's preflight asks, and goes on past the first no.

use std::time::Duration;

use anyhow::Result;
use serde::Serialize;

use super::args::Common;
use crate::agent::Agent;
use crate::config::{self, Settings, detect};
use crate::flow::preflight;
use crate::forge::GitHub;
use crate::git::{Remote, Repo};
use crate::model::{Action, Problem};
use crate::process::Job;
use crate::report::{table, terminal};

/// The first version with `git merge-tree --write-tree`.
const OLDEST_GIT: (u32, u32) = (2, 38);

#[derive(Clone, Copy, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
enum Health {
    Ok,
    Note,
    Fail,
}

#[derive(Serialize)]
struct Item {
    name: &'static str,
    status: Health,
    detail: String,
    hint: Option<String>,
}

#[derive(Default)]
struct Findings(Vec<Item>);

impl Findings {
    fn has_failed(&self, name: &str) -> bool {
        self.0.iter().any(|item| item.name == name && item.status == Health::Fail)
    }

    fn add(&mut self, name: &'static str, result: Result<String>) {
        let (status, detail, hint) = match result.map_err(|error| Problem::of(&error)) {
            Ok(detail) => (Health::Ok, detail, None),
            Err(problem) => (Health::Fail, problem.message, problem.hint),
        };
        self.0.push(Item { name, status, detail: crate::process::secrets::mask(&detail).into(), hint });
    }

    fn note(&mut self, name: &'static str, detail: &str) {
        self.0.push(Item { name, status: Health::Note, detail: detail.into(), hint: None });
    }
}

pub async fn doctor(common: &Common) -> Result<u8> {
    let mut found = Findings::default();
    found.add("git", git_version().await);
    let repo = super::repo().await;
    let root = repo.as_ref().map_or(super::current_folder()?, |repo| repo.main.clone());
    let settings = match super::settings_here().await {
        Ok(settings) => {
            found.add("settings", Ok("valid".into()));
            settings
        }
        Err(error) => {
            found.add("settings", Err(error));
            Settings::parse(config::Values::new())?
        }
    };
    settings.warnings().iter().for_each(|warning| found.note("settings", warning));
    match repo {
        Ok(repo) => examine_project(&repo, &settings, &mut found).await?,
        Err(error) => found.add("repository", Err(error)),
    }
    for agent in preflight::agents(&settings) {
        let keys = agent.keys(&settings).await?;
        let billing = match (keys.billed, keys.withheld.first()) {
            (Some(key), _) => format!(", and bills {key}"),
            (None, Some(key)) => format!(", and does not get {key}"),
            (None, None) => String::new(),
        };
        let name = if matches!(agent, Agent::Command(_)) { "your command" } else { agent.name() };
        let usable = preflight::usable(&agent, &settings, &root).await;
        found.add("agent", usable.map(|()| format!("{name} can be started{billing}")));
    }
    let cross = preflight::cross_reviewer(&settings).await?;
    let models = crate::agent::models::resolve(&settings, cross.as_ref());
    if let Err(error) = preflight::has_chosen_models(&settings, &models, &root) {
        found.add("model", Err(error));
    }
    match cross {
        Some(agent) => found.add("cross review", Ok(agent.name().into())),
        None => found
            .note("cross review", "none; a logged-in Codex, or AUTOPILOT_CODEX_CMD, gives a second opinion"),
    }
    if settings.check_sandbox {
        found.add("sandbox", crate::gate::check::probe_sandbox().await.map(|()| "bubblewrap works".into()));
    }
    match preflight::linear_updates(&settings).and_then(|()| crate::source::linear::client(&settings)) {
        Ok(None) => found
            .note("Linear", "no LINEAR_API_KEY, so tickets are read through the agent's Linear MCP server"),
        client => found.add("Linear", client.map(|_| "a key is set".into())),
    }
    let is_healthy = found.0.iter().all(|item| item.status != Health::Fail);
    if common.json {
        terminal::answer_json(
            &serde_json::json!({"ok": is_healthy, "checks": found.0, "notice": preflight::RIGHTS}),
        )?;
    } else {
        let rows = found.0.into_iter().flat_map(|item| {
            let hint = item.hint.map(|hint| [String::new(), String::new(), format!("→ {hint}")]);
            [[item.status.to_string(), item.name.into(), item.detail]].into_iter().chain(hint)
        });
        terminal::answer_in_prose(&format!("{}\n{}\n", table::aligned(rows), preflight::RIGHTS));
    }
    Ok(u8::from(!is_healthy))
}

async fn examine_project(repo: &Repo, settings: &Settings, found: &mut Findings) -> Result<()> {
    found.add("repository", preflight::has_commits(repo).await.map(|()| repo.main.display().to_string()));
    found.add("identity", preflight::identity(repo).await.map(|()| "git can commit".into()));
    found.add("prompts", crate::flow::trusted::prompts(repo, settings).await.map(|_| "valid".into()));
    match repo.remote().await? {
        Some(remote) => {
            found.add(
                "remote",
                repo.list_remote(&remote, &[]).await.map(|_| format!("{} answers", remote.name)),
            );
            match github(&remote).await {
                Err(error) if settings.default_action != Action::Pr => found.note("gh", &error.to_string()),
                result => found.add("gh", result),
            }
        }
        None => found.note("remote", "none, so runs are held on their branches"),
    }
    let detected = detect::detect(&repo.main);
    match settings.verify_cmd.clone().or(detected.verify.clone()) {
        Some(command) => found.add("verify", Ok(command)),
        None => match crate::flow::needs_no_verify_command(&repo.main) {
            // Settings that could not be read may name a command.
            Err(error) if !found.has_failed("settings") => found.add("verify", Err(error)),
            _ => found.note("verify", "none found, so results are unverified; set AUTOPILOT_VERIFY_CMD"),
        },
    }
    found
        .add("set-up", Ok(crate::setup::set_up_command(settings, &detected).unwrap_or("none needed".into())));
    Ok(())
}

async fn github(remote: &Remote) -> Result<String> {
    GitHub::of(remote).await?.check().await.map(|()| "logged in, and sees the repository".into())
}

async fn git_version() -> Result<String> {
    let said =
        Job::new("git").args(["--version"]).limit(Duration::from_secs(10)).plumbing().output().await?.text();
    let mut numbers = said.split(|c: char| !c.is_ascii_digit()).filter_map(|number| number.parse().ok());
    if numbers.next().zip(numbers.next()).is_some_and(|version| version < OLDEST_GIT) {
        let (major, minor) = OLDEST_GIT;
        return Err(Problem::failed(format!("{said} is too old"))
            .hint(format!("install git {major}.{minor} or later"))
            .into());
    }
    Ok(said)
}
