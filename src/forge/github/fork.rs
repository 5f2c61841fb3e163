//! Pull requests whose branch lies in a fork.

use anyhow::{Context, Result};
use serde_json::Value;

use super::issue::{default_host, host_and_repo};
use super::{GitHub, gh};
use crate::git::Remotes;
use crate::process;

pub const FORK_COMMAND: &str = "gh repo fork --remote --remote-name fork";

impl GitHub {
    /// Returns the `owner/name` that the user has chosen for pull requests, by `GH_REPO` or `gh repo set-default`.
    pub fn named_repository(remotes: &Remotes) -> Option<String> {
        match process::var("GH_REPO") {
            Some(repo) => Some(host_and_repo(&repo, "").1.to_owned()),
            None => remotes.marked("gh-resolved", "base"),
        }
    }

    /// Returns the repository that holds the branches of pull requests, if that is not this repository.
    pub fn fork(&self) -> Option<Self> {
        let fork =
            self.fork.as_ref().filter(|fork| !path_of(fork).eq_ignore_ascii_case(path_of(&self.repo)))?;
        Some(Self::new(fork.clone()))
    }

    /// Returns the owner of the fork that holds the branches, if a fork does.
    pub(super) fn fork_owner(&self) -> Option<String> {
        Some(owner_of(&self.fork()?.repo).to_owned())
    }

    /// Whether a pull request can be opened here from the repository that holds the branches.
    pub async fn accepts_branches(&self) -> Result<bool> {
        let Some(fork) = self.fork() else { return Ok(true) };
        let default_host = default_host();
        let (host, path) = host_and_repo(&fork.repo, &default_host);
        let is_same_server = host.eq_ignore_ascii_case(host_and_repo(&self.repo, &default_host).0);
        // gh names a fork by its owner alone, so it cannot name a fork that has the same owner as its parent.
        if !is_same_server || owner_of(&fork.repo).eq_ignore_ascii_case(owner_of(&self.repo)) {
            return Ok(false);
        }
        let output = fork.run("see", gh(&["api", &format!("repos/{path}"), "--hostname", host])).await?;
        let answer: Value = serde_json::from_slice(&output.stdout).context("cannot read gh's answer")?;
        Ok(answer["fork"] != false)
    }
}

fn path_of(repo: &str) -> &str {
    host_and_repo(repo, "").1
}

fn owner_of(repo: &str) -> &str {
    path_of(repo).split('/').next().unwrap_or_default()
}
