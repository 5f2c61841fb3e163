//! Pull requests and issues, through `gh`.

mod access;
mod issue;
mod watch;

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::git::Remote;
use crate::model::{Kind, Problem, text};
use crate::process::secrets::Published;
use crate::process::{self, Exit, Job, Output};

const OTHER_WAYS: &str = "or deliver with `--action preview`, `merge` or `hold`";

pub struct GitHub {
    /// `[host/]owner/name`.
    repo: String,
    /// Whether each login that was asked about has write access, where GitHub would say.
    writers: RefCell<HashMap<String, Option<bool>>>,
}

pub struct Draft<'a> {
    pub branch: &'a str,
    pub base: &'a str,
    pub title: &'a Published,
    pub body: &'a Published,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PullRequest {
    pub number: u64,
    pub url: String,
    state: String,
    #[serde(default)]
    is_cross_repository: Option<bool>,
}

impl GitHub {
    /// The repository that `GH_REPO` names, else the remote's.
    pub async fn of(remote: &Remote) -> Result<Self> {
        if let Some(repo) = process::var("GH_REPO") {
            return Ok(Self { repo, writers: RefCell::default() });
        }
        let (host, path) = split_address(&remote.url).ok_or_else(|| {
            Problem::usage(format!(
                "{} is not a GitHub repository, so no pull request can be opened",
                remote.name
            ))
            .hint(format!("set GH_REPO=owner/name, {OTHER_WAYS}"))
        })?;
        let host = if remote.url.starts_with("http") { host.into() } else { behind_ssh_alias(host).await };
        Ok(Self { repo: format!("{host}/{path}"), writers: RefCell::default() })
    }

    /// Fails unless gh is there, is logged in, and can see the repository.
    pub async fn check(&self) -> Result<()> {
        if process::find_program("gh").is_none() {
            let problem = Problem::failed("gh is not installed, and a pull request needs it");
            return Err(problem.hint(format!("install it from https://cli.github.com, {OTHER_WAYS}")).into());
        }
        self.is_private().await.map(drop)
    }

    /// The open pull request of a branch. A merged or closed one of the same name is another piece of work.
    pub async fn find(&self, branch: &str) -> Result<Option<PullRequest>> {
        let fields = "number,url,state,isCrossRepository";
        let job = gh(&["pr", "list", "-R", &self.repo, "--head", branch, "--state", "all", "--json", fields]);
        let listing = self.run("list the pull requests of", job).await?;
        let all: Vec<PullRequest> =
            serde_json::from_slice(&listing.stdout).context("cannot read gh's answer")?;
        Ok(all.into_iter().find(|pr| pr.state == "OPEN" && pr.is_cross_repository != Some(true)))
    }

    /// Opens a pull request, and gives its address.
    pub async fn create(&self, draft: &Draft<'_>) -> Result<String> {
        let job = gh(&["pr", "create", "-R", &self.repo, "--head", draft.branch, "--base", draft.base]);
        let job = job
            .args([&format!("--title={}", draft.title.as_str()), "--body-file", "-"])
            .stdin(draft.body.as_str());
        let said = self.run("open a pull request in", job).await?.text();
        let url = said.lines().rfind(|line| line.starts_with("http")).map(|url| text::line(url, 500));
        let unseen = || Problem::failed("gh named no pull request").hint("run the same command again");
        Ok(url.ok_or_else(unseen)?)
    }

    /// Goes through the REST API, as `gh pr edit` of older versions asks for fields that GitHub has retired.
    async fn rewrite(&self, pr: &PullRequest, body: &Published) -> Result<()> {
        let job = self.api(&["-X", "PATCH"], &format!("pulls/{}", pr.number)).args(["--input", "-"]);
        self.run(
            "update the pull request in",
            job.stdin(serde_json::json!({ "body": body.as_str() }).to_string()),
        )
        .await
        .map(drop)
    }

    /// A REST request for `path`, below the repository's own.
    fn api(&self, options: &[&str], path: &str) -> Job {
        let (host, repo) = match self.repo.split_once('/') {
            Some((host, repo)) if repo.contains('/') => (vec!["--hostname", host], repo),
            _ => (Vec::new(), self.repo.as_str()),
        };
        gh(&["api"]).args(options).args([format!("repos/{repo}/{path}")]).args(host)
    }

    /// Whether an error is one that waiting may mend, unlike a missing gh or login.
    pub fn may_pass(error: &anyhow::Error) -> bool {
        let problem = Problem::of(error);
        problem.kind == Kind::Failed
            && process::find_program("gh").is_some()
            && !problem.hint.is_some_and(|hint| hint.contains("gh auth login"))
    }

    async fn run(&self, doing: &str, job: Job) -> Result<Output> {
        let output = job.output().await?;
        let said = output.complaint();
        let problem = match output.exit {
            Exit::Code(0) => return Ok(output),
            Exit::Code(4) => Problem::failed("gh is not logged in")
                .hint(format!("run `gh auth login`, {OTHER_WAYS}"))
                .affecting_every_run(),
            _ if said.contains("HTTP 401") => Problem::failed(format!("GitHub refused gh's login: {said}"))
                .hint(format!("run `gh auth login`, {OTHER_WAYS}"))
                .affecting_every_run(),
            _ => Problem::failed(format!("gh cannot {doing} {}: {said}", self.repo))
                .hint("run the same command again once that is put right; no call is repeated")
                .transient_if_outage(&said),
        };
        Err(problem.into())
    }
}

/// The HTTP status that gh names in its complaint.
fn status(error: &anyhow::Error) -> Option<u16> {
    text::pattern!(r"HTTP ([0-9]+)").captures(&error.to_string())?[1].parse().ok()
}

fn gh(args: &[&str]) -> Job {
    let job = Job::new("gh").args(args).limit(Duration::from_secs(120));
    // The first two would put colour codes into JSON.
    job.unset("CLICOLOR_FORCE")
        .unset("GH_FORCE_TTY")
        .env("GH_PROMPT_DISABLED", "1")
        .env("GH_NO_UPDATE_NOTIFIER", "1")
}

/// The host and `owner/name` of a remote's address.
fn split_address(url: &str) -> Option<(&str, &str)> {
    let (authority, path) = match url.split_once("://") {
        Some((_, rest)) => rest.split_once('/')?,
        None => url.split_once(':').filter(|(authority, _)| !authority.contains('/'))?,
    };
    let host = authority.rsplit('@').next()?.split(':').next()?;
    let path = path.trim_matches('/');
    let path = path.strip_suffix(".git").unwrap_or(path);
    (!host.is_empty() && !host.starts_with('-') && path.matches('/').count() == 1).then_some((host, path))
}

/// People with two accounts give GitHub another name in their SSH configuration.
async fn behind_ssh_alias(host: &str) -> String {
    let lookup = Job::new("ssh").args(["-G", host]).limit(Duration::from_secs(5)).plumbing();
    let config =
        if host == "github.com" { None } else { lookup.output().await.ok().map(|output| output.text()) };
    let real =
        config.as_deref().and_then(|config| config.lines().find_map(|line| line.strip_prefix("hostname ")));
    real.unwrap_or(host).replace("ssh.github.com", "github.com")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_give_host_and_repository() {
        let app = Some(("github.com", "acme/app"));
        for (url, expected) in [
            ("git@github.com:acme/app.git", app),
            ("https://me:secret@github.com/acme/app/", app),
            ("ssh://git@github.com:22/acme/app.git", app),
            ("/srv/acme/app.git", None),
            ("file:///acme/app", None),
            ("https://example.com/group/sub/app", None),
        ] {
            assert_eq!(split_address(url), expected, "{url}");
        }
    }
}
