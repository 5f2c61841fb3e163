//! Reads an open pull request, answers on it, and merges it. A query that fails is an error, never "nothing".

mod read;

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use self::read::{FoundRemark, OWN_MARK, items, log_excerpt, read_remarks, read_snapshot, string};
use super::failure::{ALLOW_COLOUR, Cause, Failure};
use super::{GitHub, PullRequest, gh};
use crate::model::follow::PrSnapshot;
use crate::model::{Comment, CommitId, text};
use crate::process::interrupt;
use crate::process::secrets::Published;

impl GitHub {
    /// Reads the present state of a pull request. Only remarks of listed `bots` and of people with write access
    /// are included. Remarks whose keys are `handled` are left out, and their authors are not looked up.
    pub async fn snapshot(
        &self,
        number: u64,
        handled: &BTreeSet<String>,
        bots: &[String],
    ) -> Result<PrSnapshot> {
        let fields = "state,isDraft,mergeable,mergeStateStatus,reviewDecision,mergeCommit,headRefOid,statusCheckRollup,comments,reviews";
        let view = self.view(number, fields).await?;
        let mut snapshot = read_snapshot(&view).context("cannot read gh's answer about the pull request")?;
        if snapshot.end.is_some() {
            return Ok(snapshot);
        }
        let line_comments = self.review_comments(number).await?;
        if line_comments.is_none() {
            snapshot.obstacle = Some("GitHub does not give the comments on its lines");
        }
        let mut found = read_remarks(&view, &line_comments.unwrap_or_default());
        found.retain(|found| !handled.contains(&found.remark.key()));
        // Write access may be taken away, so those who had it are looked up again for each snapshot.
        self.writers.borrow_mut().retain(|_, has_access| *has_access != Some(true));
        for FoundRemark { remark, association } in found {
            if Comment::is_by_listed_bot(bots, &remark.author)
                || self.may_write(&remark.author, &association).await?
            {
                snapshot.remarks.push(remark);
            }
        }
        Ok(snapshot)
    }

    /// Returns the comments on the lines of the diff, or `None` if the server has no such endpoint.
    async fn review_comments(&self, number: u64) -> Result<Option<Vec<Value>>> {
        let job = self.api(&["--paginate"], &format!("pulls/{number}/comments?per_page=100"));
        let output = match self.run("read the review comments in", job).await {
            Ok(output) => output,
            Err(Failure { cause: Cause::Http(404), .. }) => return Ok(None),
            Err(failure) => return Err(failure.into()),
        };
        // gh prints one JSON array for each page.
        let pages: Result<Vec<Vec<Value>>, _> =
            serde_json::Deserializer::from_slice(&output.stdout).into_iter().collect();
        Ok(Some(pages.context("cannot read gh's list of review comments")?.concat()))
    }

    async fn view(&self, number: u64, fields: &str) -> Result<Value> {
        let job = gh(&["pr", "view", &number.to_string(), "-R", &self.repo, "--json", fields]);
        let output = self.run("read the pull request in", job).await?;
        serde_json::from_slice(&output.stdout).context("cannot read gh's answer")
    }

    /// Returns the part of a GitHub Actions job's log that leads up to its failure. Returns `None` for a check
    /// of another service, and for a log that has expired or is on a host that is out of reach. Only an outage
    /// is an error.
    pub async fn failure_log(&self, check_url: &str) -> Result<Option<String>> {
        let Some(job) = text::pattern!(r"/actions/runs/[0-9]+/jobs?/([0-9]+)").captures(check_url) else {
            return Ok(None);
        };
        let path = format!("actions/jobs/{}/logs", &job[1]);
        let read = async |options: &[&str]| self.run("read a log of", self.api(options, &path)).await;
        // Older versions of gh refuse the flag, so it is given only when gh asks for it.
        let mut log = read(&[]).await;
        if matches!(log, Err(Failure { cause: Cause::NeedsColourFlag, .. })) {
            log = read(&[ALLOW_COLOUR]).await;
        }
        match log {
            Ok(log) => Ok(Some(log_excerpt(&log.text()))),
            Err(Failure { cause: Cause::Http(429 | 500..), error }) => Err(error),
            Err(_) => {
                interrupt::check()?;
                Ok(None)
            }
        }
    }

    /// Replaces the description, through the REST API or else through GraphQL. `gh pr edit` is not used, because
    /// its older versions ask for fields that GitHub has retired.
    pub async fn describe(&self, pr: &PullRequest, body: &Published) -> Result<()> {
        let action = "update the pull request in";
        let job = self.api(&["-X", "PATCH"], &format!("pulls/{}", pr.number)).args(["--input", "-"]);
        let Err(rest_failure) =
            self.run(action, job.stdin(json!({ "body": body.as_str() }).to_string())).await
        else {
            return Ok(());
        };
        interrupt::check()?;
        let Ok(view) = self.view(pr.number, "id").await else { return Err(rest_failure.into()) };
        let query = "query=mutation($input: UpdatePullRequestInput!) { updatePullRequest(input: $input) { __typename } }";
        let id = format!("input[pullRequestId]={}", string(&view["id"]));
        let host = self.repo.rsplitn(3, '/').nth(2).map(|host| format!("--hostname={host}"));
        let job = gh(&["api", "graphql", "-f", query, "-f", &id, "-F", "input[body]=@-"]).args(host);
        self.run(action, job.stdin(body.as_str())).await?;
        Ok(())
    }

    /// Posts `body` as a comment, unless a reply with that id is there already.
    pub async fn reply(&self, number: u64, id: &str, body: &Published) -> Result<()> {
        let mark = format!("{OWN_MARK} {id} -->");
        let view = self.view(number, "comments").await?;
        if items(&view["comments"]).any(|comment| string(&comment["body"]).lines().any(|line| line == mark)) {
            return Ok(());
        }
        let job = gh(&["pr", "comment", &number.to_string(), "-R", &self.repo, "--body-file", "-"]);
        self.run("reply in", job.stdin(format!("{}\n\n{mark}\n", body.as_str()))).await?;
        Ok(())
    }

    /// Asks GitHub to merge the pull request if its head is still `head`. Success may only mean that the merge
    /// is queued.
    pub async fn merge(&self, number: u64, head: &CommitId) -> Result<()> {
        let methods = [
            ("mergeCommitAllowed", "--merge"),
            ("squashMergeAllowed", "--squash"),
            ("rebaseMergeAllowed", "--rebase"),
        ];
        let job = gh(&["repo", "view", &self.repo, "--json", &methods.map(|(field, _)| field).join(",")]);
        let allowed: Value = serde_json::from_slice(&self.run("see", job).await?.stdout).unwrap_or_default();
        let method =
            methods.into_iter().find(|(field, _)| allowed[field] == true).map_or("--merge", |(_, flag)| flag);
        let job = gh(&[
            "pr",
            "merge",
            &number.to_string(),
            "-R",
            &self.repo,
            method,
            "--match-head-commit",
            head.as_str(),
        ]);
        self.run("merge the pull request in", job).await?;
        Ok(())
    }
}
