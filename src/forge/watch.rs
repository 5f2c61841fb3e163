//! Reads an open pull request, answers on it, and merges it. A query that fails is an error, never "nothing".

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use serde_json::Value;

use super::{GitHub, gh};
use crate::model::follow::{CheckState, PrEnd, Remark, RemoteCheck, Sighting};
use crate::model::text;
use crate::process::secrets;

/// Opens the line that marks a reply as autopilot's. Its login is most often the user's own, and tells nothing.
const OWN_MARK: &str = "<!-- autopilot:";
const LOG_LIMIT: usize = 8000;

/// A comment as it was found, before anything is known of its author.
struct Found {
    remark: Remark,
    association: String,
}

impl GitHub {
    /// Remarks whose keys are `handled` are left out, and their authors are not looked up.
    pub async fn sight(&self, number: u64, handled: &BTreeSet<String>, bots: &[String]) -> Result<Sighting> {
        let fields = "state,isDraft,mergeable,mergeStateStatus,reviewDecision,mergeCommit,headRefOid,statusCheckRollup,comments,reviews";
        let view = self.view(number, fields).await?;
        let mut seen = read_sighting(&view).context("cannot read gh's account of the pull request")?;
        if seen.end.is_some() {
            return Ok(seen);
        }
        let pages = self
            .run(
                "read the review comments in",
                self.api(&["--paginate"], &format!("pulls/{number}/comments?per_page=100")),
            )
            .await?;
        let pages: Result<Vec<Vec<Value>>, _> =
            serde_json::Deserializer::from_slice(&pages.stdout).into_iter().collect();
        let mut found =
            read_remarks(&view, &pages.context("cannot read gh's list of review comments")?.concat());
        found.retain(|it| !handled.contains(&it.remark.key()));
        let bare = |login: &str| login.trim_end_matches("[bot]").to_lowercase();
        for Found { remark, association } in found {
            if bots.iter().any(|bot| bare(bot) == bare(&remark.author))
                || self.may_write(&remark.author, &association).await?
            {
                seen.remarks.push(remark);
            }
        }
        Ok(seen)
    }

    async fn view(&self, number: u64, fields: &str) -> Result<Value> {
        let job = gh(&["pr", "view", &number.to_string(), "-R", &self.repo, "--json", fields]);
        serde_json::from_slice(&self.run("read the pull request in", job).await?.stdout)
            .context("cannot read gh's answer")
    }

    /// A member of the organisation may have no more than read access, so GitHub is asked. Where it will not
    /// say, the comment's own account of its author has to do.
    async fn may_write(&self, login: &str, association: &str) -> Result<bool> {
        if login.is_empty() || !login.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
            return Ok(false);
        }
        if let Some(known) = self.writers.borrow().get(login) {
            return Ok(*known);
        }
        let may = match self
            .run("ask who may write to", self.api(&[], &format!("collaborators/{login}/permission")))
            .await
        {
            Ok(said) => {
                let said: Value = serde_json::from_slice(&said.stdout).unwrap_or_default();
                ["admin", "maintain", "write"].iter().any(|level| said["permission"] == *level)
            }
            Err(error) if error.to_string().contains("HTTP 404") => {
                ["OWNER", "MEMBER", "COLLABORATOR"].contains(&association)
            }
            Err(error) => return Err(error),
        };
        self.writers.borrow_mut().insert(login.into(), may);
        Ok(may)
    }

    /// The part of a GitHub Actions job's log that leads up to its failure. Other services keep theirs elsewhere.
    pub async fn failure_log(&self, check_url: &str) -> Option<String> {
        let job = text::pattern!(r"/actions/runs/[0-9]+/jobs?/([0-9]+)").captures(check_url)?;
        let log =
            self.run("read a log of", self.api(&[], &format!("actions/jobs/{}/logs", &job[1]))).await.ok()?;
        Some(excerpt(&log.text()))
    }

    /// Posts `body`, unless a reply with that id is there already.
    pub async fn reply(&self, number: u64, id: &str, body: &str) -> Result<()> {
        let (mark, view) = (format!("{OWN_MARK} {id} -->"), self.view(number, "comments").await?);
        if items(&view["comments"]).any(|comment| words(&comment["body"]).lines().any(|line| line == mark)) {
            return Ok(());
        }
        let job = gh(&["pr", "comment", &number.to_string(), "-R", &self.repo, "--body-file", "-"]);
        self.run("reply in", job.stdin(format!("{body}\n\n{mark}\n"))).await.map(drop)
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

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn words(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn read_sighting(view: &Value) -> Option<Sighting> {
    let end = match view["state"].as_str()? {
        "MERGED" => Some(PrEnd::Merged { commit: view["mergeCommit"]["oid"].as_str().map(String::from) }),
        "CLOSED" => Some(PrEnd::Closed),
        _ => None,
    };
    let status = words(&view["mergeStateStatus"]);
    let obstacle = match status {
        _ if view["isDraft"] == true => Some("it is a draft"),
        _ if view["reviewDecision"] == "CHANGES_REQUESTED" => Some("a reviewer has asked for changes"),
        "BLOCKED" => Some("the repository's rules want more, such as an approval"),
        "BEHIND" | "UNKNOWN" => Some("GitHub does not say that it can be merged"),
        _ => None,
    };
    Some(Sighting {
        end,
        head: view["headRefOid"].as_str()?.into(),
        checks: items(&view["statusCheckRollup"]).map(read_check).collect(),
        remarks: Vec::new(),
        conflicts: status == "DIRTY" || view["mergeable"] == "CONFLICTING",
        is_behind: status == "BEHIND",
        obstacle,
    })
}

/// A check run, or a commit status, which has other names for the same.
fn read_check(check: &Value) -> RemoteCheck {
    let either = |one: &str, other: &str| {
        [words(&check[one]), words(&check[other])].into_iter().find(|it| !it.is_empty()).unwrap_or_default()
    };
    let state = match either("conclusion", "state") {
        "SUCCESS" => CheckState::Passed,
        "NEUTRAL" | "SKIPPED" => CheckState::Skipped,
        "FAILURE" | "ERROR" | "TIMED_OUT" | "STARTUP_FAILURE" => CheckState::Failed,
        _ => CheckState::Undecided,
    };
    let name = [words(&check["workflowName"]), either("name", "context")].join(" ").trim().into();
    RemoteCheck { name, url: either("detailsUrl", "targetUrl").into(), state }
}

/// `on_lines` are the comments on the diff, as the REST API gives them. An approval's words ask for nothing.
fn read_remarks(view: &Value, on_lines: &[Value]) -> Vec<Found> {
    let reviews = items(&view["reviews"])
        .filter(|review| ["CHANGES_REQUESTED", "COMMENTED"].contains(&words(&review["state"])));
    let all = items(&view["comments"])
        .filter(|comment| comment["isMinimized"] != true)
        .chain(reviews)
        .chain(on_lines);
    let found = |it: &Value| {
        let line = it["line"].as_u64().or(it["original_line"].as_u64()).map(|line| format!(":{line}"));
        let remark = Remark {
            id: it["id"].as_str().map_or(it["id"].to_string(), String::from),
            author: it["author"]["login"].as_str().unwrap_or(words(&it["user"]["login"])).into(),
            place: it["path"].as_str().map(|path| format!("{path}{}", line.unwrap_or_default())),
            body: secrets::mask(words(&it["body"]).trim()).into(),
        };
        Found {
            remark,
            association: it["authorAssociation"].as_str().unwrap_or(words(&it["author_association"])).into(),
        }
    };
    let is_heeded = |it: &Found| {
        !it.remark.body.is_empty() && !it.remark.body.lines().any(|line| line.starts_with(OWN_MARK))
    };
    all.map(found).filter(is_heeded).collect()
}

/// What follows the last error is only the job's tidying up.
fn excerpt(log: &str) -> String {
    let end = log
        .rfind("##[error]")
        .map_or(log.len(), |at| log[at..].find('\n').map_or(log.len(), |rest| at + rest));
    let untimed = text::pattern!(r"(?m)^[0-9-]{{10}}T[0-9:.]+Z ")
        .replace_all(text::tail(&log[..end], LOG_LIMIT * 4), "");
    text::tail(&text::plain(&secrets::mask(&untimed)), LOG_LIMIT).into()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_check_passes_only_by_saying_so() {
        for (check, state) in [
            (json!({"conclusion": "SUCCESS"}), CheckState::Passed),
            (json!({"context": "ci", "state": "ERROR"}), CheckState::Failed),
            (json!({"status": "IN_PROGRESS", "conclusion": ""}), CheckState::Undecided),
            (json!({"conclusion": "CANCELLED"}), CheckState::Undecided),
            (json!({"conclusion": "SOMETHING_NEW"}), CheckState::Undecided),
        ] {
            assert_eq!(read_check(&check).state, state, "{check}");
        }
    }

    #[test]
    fn a_log_ends_at_its_last_error() {
        let log = "2026-01-01T00:00:00.1Z 1 failed\n2026-01-01T00:00:01.1Z ##[error]exit 1\n2026-01-01T00:00:02.1Z Cleaning up";
        assert_eq!(excerpt(log), "1 failed\n##[error]exit 1");
    }
}
