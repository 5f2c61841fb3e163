//! Reads the workflow runs of a commit, and finds the workflows that should have run on it and have not.

use anyhow::{Context, Result};
use serde_json::Value;

use super::GitHub;
use super::checks::file_name;
use super::failure::{Cause, Failure};
use super::json::{items, string};
use crate::git::Repo;
use crate::model::CommitId;
use crate::model::follow::{CheckState, RemoteCheck};

impl GitHub {
    /// Returns the workflow runs of a commit, or `None` if the login may not read them.
    pub(super) async fn workflow_runs(&self, head: &CommitId) -> Result<Option<Vec<Value>>> {
        self.list_actions(&format!("runs?head_sha={head}&per_page=100"), "workflow_runs").await
    }

    /// Returns the active workflows that every pull request into `base` starts, and that have no run on `head`. That
    /// happens after `[skip ci]`, after a push with a job's token, and during an outage of GitHub Actions.
    pub async fn unstarted_workflows(
        &self,
        repo: &Repo,
        head: &CommitId,
        base: &str,
    ) -> Result<Vec<RemoteCheck>> {
        let mut due = Vec::new();
        for workflow in self.list_actions("workflows?per_page=100", "workflows").await?.unwrap_or_default() {
            if workflow["state"] == "active"
                && let Some(file) = repo.file(head, string(&workflow["path"])).await?
                && starts_on_every_pull_request(&file, base)
            {
                due.push(workflow);
            }
        }
        if !due.is_empty() {
            let runs = self.workflow_runs(head).await?.unwrap_or_default();
            due.retain(|workflow| !runs.iter().any(|run| run["workflow_id"] == workflow["id"]));
        }
        let as_check = |workflow: &Value| RemoteCheck {
            name: file_name(string(&workflow["path"])).into(),
            url: string(&workflow["html_url"]).into(),
            state: CheckState::Missing,
        };
        Ok(due.iter().map(as_check).collect())
    }

    /// Returns the items under `key` on all pages of a list of GitHub Actions, or `None` if the login may not read
    /// the list. A server without Actions has empty lists.
    async fn list_actions(&self, path: &str, key: &str) -> Result<Option<Vec<Value>>> {
        let job = self.api(&["--paginate"], &format!("actions/{path}"));
        let output = match self.run("read the workflows of", job).await {
            Ok(output) => output,
            Err(Failure { cause: Cause::Http(404), .. }) => return Ok(Some(Vec::new())),
            Err(Failure { cause: Cause::Http(403) | Cause::NotPermitted, .. }) => return Ok(None),
            Err(failure) => return Err(failure.into()),
        };
        let mut all = Vec::new();
        // gh prints one JSON object for each page.
        for page in serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>() {
            let page = page.context("cannot read gh's answer about the workflows")?;
            all.extend(items(&page[key]).cloned());
        }
        Ok(Some(all))
    }
}

/// Whether a workflow file is sure to start for every new head of a pull request into `base`. A filter that could
/// rule that out, such as one on paths, makes the answer no.
fn starts_on_every_pull_request(file: &[u8], base: &str) -> bool {
    let Ok(workflow) = serde_yaml_ng::from_slice::<Value>(file) else { return false };
    let lists = |list: &Value, name: &str| *list == name || items(list).any(|item| *item == name);
    let Some(filters) = workflow["on"].get("pull_request") else {
        return lists(&workflow["on"], "pull_request");
    };
    filters.as_object().into_iter().flatten().all(|(filter, list)| match filter.as_str() {
        "types" => lists(list, "opened") && lists(list, "synchronize"),
        "branches" => {
            let has_exception = items(list).any(|pattern| string(pattern).starts_with('!'));
            (lists(list, base) || lists(list, "**")) && !has_exception
        }
        _ => false,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_workflow_is_due_only_if_no_filter_can_rule_it_out() {
        for (file, expected) in [
            ("on: pull_request", true),
            ("'on': [push, pull_request]", true),
            ("on:\n  push:\n  pull_request:\njobs: {}", true),
            ("on:\n  pull_request:\n    branches:\n      - main", true),
            ("on: {pull_request: {types: [opened, synchronize, labeled], branches: '**'}}", true),
            ("on: {pull_request: {branches: [release]}}", false),
            ("on: {pull_request: {branches: ['**', '!main']}}", false),
            ("on: {pull_request: {paths: ['docs/**']}}", false),
            ("on: {pull_request: {types: [closed]}}", false),
            ("on: [push, workflow_dispatch]", false),
            ("on: [", false),
            ("", false),
        ] {
            assert_eq!(starts_on_every_pull_request(file.as_bytes(), "main"), expected, "{file}");
        }
    }
}
