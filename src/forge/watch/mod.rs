//! Reads an open pull request, answers on it, and merges it. A query that fails is an error, never "nothing".

mod read;

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use read::{Found, OWN_MARK, excerpt, items, read_remarks, read_sighting, words};
use serde_json::Value;

use super::{GitHub, PullRequest, gh, status};
use crate::model::follow::PrSnapshot;
use crate::model::{Comment, text};
use crate::process::interrupt;
use crate::process::secrets::Published;

const ALLOW_COLOUR: &str = "--allow-escape-sequences";

impl GitHub {
    /// Remarks whose keys are `handled` are left out, and their authors are not looked up.
    pub async fn sight(
        &self,
        number: u64,
        handled: &BTreeSet<String>,
        bots: &[String],
    ) -> Result<PrSnapshot> {
        let fields = "state,isDraft,mergeable,mergeStateStatus,reviewDecision,mergeCommit,headRefOid,statusCheckRollup,comments,reviews";
        let view = self.view(number, fields).await?;
        let mut seen = read_sighting(&view).context("cannot read gh's account of the pull request")?;
        if seen.end.is_some() {
            return Ok(seen);
        }
        let on_lines = self.review_comments(number).await?;
        if on_lines.is_none() {
            seen.obstacle = Some("GitHub does not give the comments on its lines");
        }
        let mut found = read_remarks(&view, &on_lines.unwrap_or_default());
        // Write access may be taken away, so only a refusal is remembered from look to look.
        self.writers.borrow_mut().retain(|_, may| *may != Some(true));
        found.retain(|it| !handled.contains(&it.remark.key()));
        for Found { remark, association } in found {
            if Comment::is_by_listed_bot(bots, &remark.author)
                || self.may_write(&remark.author, &association).await?
            {
                seen.remarks.push(remark);
            }
        }
        Ok(seen)
    }

    /// `None` from a server that does not have them.
    async fn review_comments(&self, number: u64) -> Result<Option<Vec<Value>>> {
        let job = self.api(&["--paginate"], &format!("pulls/{number}/comments?per_page=100"));
        let pages = match self.run("read the review comments in", job).await {
            Err(error) if status(&error) == Some(404) => return Ok(None),
            pages => pages?,
        };
        let pages: Result<Vec<Vec<Value>>, _> =
            serde_json::Deserializer::from_slice(&pages.stdout).into_iter().collect();
        Ok(Some(pages.context("cannot read gh's list of review comments")?.concat()))
    }

    async fn view(&self, number: u64, fields: &str) -> Result<Value> {
        let job = gh(&["pr", "view", &number.to_string(), "-R", &self.repo, "--json", fields]);
        serde_json::from_slice(&self.run("read the pull request in", job).await?.stdout)
            .context("cannot read gh's answer")
    }

    /// The part of a GitHub Actions job's log that leads up to its failure. Other services keep theirs elsewhere.
    /// Only an outage is an error: a log may have expired, or lie on a host that is out of reach.
    pub async fn failure_log(&self, check_url: &str) -> Result<Option<String>> {
        let Some(job) = text::pattern!(r"/actions/runs/[0-9]+/jobs?/([0-9]+)").captures(check_url) else {
            return Ok(None);
        };
        let path = format!("actions/jobs/{}/logs", &job[1]);
        let read = async |options: &[&str]| self.run("read a log of", self.api(options, &path)).await;
        // Newer versions of gh print a coloured log only with a flag that older ones refuse.
        let log = match read(&[]).await {
            Err(error) if error.to_string().contains(ALLOW_COLOUR) => read(&[ALLOW_COLOUR]).await,
            log => log,
        };
        match log {
            Ok(log) => Ok(Some(excerpt(&log.text()))),
            Err(error) if matches!(status(&error), Some(429 | 500..)) => Err(error),
            Err(_) => interrupt::check().map(|()| None),
        }
    }

    /// Replaces the description, through GraphQL where the REST call fails.
    pub async fn describe(&self, pr: &PullRequest, body: &Published) -> Result<()> {
        let Err(error) = self.rewrite(pr, body).await else { return Ok(()) };
        interrupt::check()?;
        let Ok(view) = self.view(pr.number, "id").await else { return Err(error) };
        let query = "query=mutation($input: UpdatePullRequestInput!) { updatePullRequest(input: $input) { __typename } }";
        let id = format!("input[pullRequestId]={}", words(&view["id"]));
        let host = self.repo.rsplitn(3, '/').nth(2).map(|host| format!("--hostname={host}"));
        let job = gh(&["api", "graphql", "-f", query, "-f", &id, "-F", "input[body]=@-"]).args(host);
        self.run("update the pull request in", job.stdin(body.as_str())).await.map(drop)
    }

    /// Posts `body`, unless a reply with that id is there already.
    pub async fn reply(&self, number: u64, id: &str, body: &Published) -> Result<()> {
        let (mark, view) = (format!("{OWN_MARK} {id} -->"), self.view(number, "comments").await?);
        if items(&view["comments"]).any(|comment| words(&comment["body"]).lines().any(|line| line == mark)) {
            return Ok(());
        }
        let job = gh(&["pr", "comment", &number.to_string(), "-R", &self.repo, "--body-file", "-"]);
        self.run("reply in", job.stdin(format!("{}\n\n{mark}\n", body.as_str()))).await.map(drop)
    }

    /// Asks for the merge of that very commit. Success may mean no more than that it is queued.
    pub async fn merge(&self, number: u64, head: &str) -> Result<()> {
        let methods = [
            ("mergeCommitAllowed", "--merge"),
            ("squashMergeAllowed", "--squash"),
            ("rebaseMergeAllowed", "--rebase"),
        ];
        let job = gh(&["repo", "view", &self.repo, "--json", &methods.map(|(field, _)| field).join(",")]);
        let allowed: Value = serde_json::from_slice(&self.run("see", job).await?.stdout).unwrap_or_default();
        let method =
            methods.into_iter().find(|(field, _)| allowed[field] == true).map_or("--merge", |(_, flag)| flag);
        let job =
            gh(&["pr", "merge", &number.to_string(), "-R", &self.repo, method, "--match-head-commit", head]);
        self.run("merge the pull request in", job).await.map(drop)
    }
}
