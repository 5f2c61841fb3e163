//! Who can read a repository, and who can write to it.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use serde_json::Value;

use super::{GitHub, gh, split_address, status};
use crate::git::Remote;
use crate::process;

impl GitHub {
    /// Whether a pull request is worth suggesting. It asks no server.
    pub fn seems_to_host(remote: &Remote) -> bool {
        let is_github = |(host, _): (&str, &str)| {
            host.contains("github")
                || host.ends_with(".ghe.com")
                || process::var("GH_HOST").as_deref() == Some(host)
        };
        process::find_program("gh").is_some()
            && (process::var("GH_REPO").is_some() || split_address(&remote.url).is_some_and(is_github))
    }

    /// GitHub is asked once in a process, and the preflight's question is this one.
    pub async fn is_private(&self) -> Result<bool> {
        static ANSWERS: Mutex<BTreeMap<String, bool>> = Mutex::new(BTreeMap::new());
        let answers = || ANSWERS.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = answers().get(&self.repo) {
            return Ok(*known);
        }
        let said = self.run("see", gh(&["repo", "view", &self.repo, "--json", "name,isPrivate"])).await?;
        let view: Value = serde_json::from_slice(&said.stdout).unwrap_or_default();
        let is_private = view["isPrivate"] == true;
        answers().insert(self.repo.clone(), is_private);
        Ok(is_private)
    }

    /// A comment's `association` with the repository counts only where GitHub will not say. A member of the
    /// organisation may have no more than read access, and to a job's token a private member is no member.
    pub(super) async fn may_write(&self, login: &str, association: &str) -> Result<bool> {
        Ok(self.has_write_access(login).await?.unwrap_or(is_inside(association)))
    }

    /// `None` where GitHub will not say.
    pub(super) async fn has_write_access(&self, login: &str) -> Result<Option<bool>> {
        if login.is_empty() || !login.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
            return Ok(Some(false));
        }
        if let Some(known) = self.writers.borrow().get(login) {
            return Ok(*known);
        }
        let question = self.api(&[], &format!("collaborators/{login}/permission"));
        let answer = match self.run("ask who may write to", question).await {
            Ok(said) => {
                let said: Value = serde_json::from_slice(&said.stdout).context("cannot read gh's answer")?;
                Some(["admin", "maintain", "write"].iter().any(|level| said["permission"] == *level))
            }
            Err(error) if is_declined(&error) => None,
            Err(error) => return Err(error),
        };
        self.writers.borrow_mut().insert(login.into(), answer);
        Ok(answer)
    }
}

pub(super) fn is_inside(association: &str) -> bool {
    ["OWNER", "MEMBER", "COLLABORATOR"].contains(&association)
}

/// A login without push access gets a 403, and so does one that has reached a rate limit.
fn is_declined(error: &anyhow::Error) -> bool {
    match status(error) {
        Some(404) => true,
        Some(403) => !error.to_string().to_lowercase().contains("rate limit"),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_limit_or_an_outage_is_no_answer() {
        for (said, expected) in [
            ("Not Found (HTTP 404)", true),
            ("Must have push access to view collaborator permission. (HTTP 403)", true),
            ("API rate limit exceeded (HTTP 403)", false),
            ("HTTP 502", false),
        ] {
            assert_eq!(is_declined(&anyhow::anyhow!(said)), expected, "{said}");
        }
    }
}
