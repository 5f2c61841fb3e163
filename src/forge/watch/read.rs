//! Turns what gh prints about a pull request into typed facts.

use serde::Deserialize;
use serde_json::Value;

use crate::model::follow::{CheckState, PrEnd, PrSnapshot, Remark, RemoteCheck};
use crate::model::{CommitId, text};
use crate::process::secrets;

/// The start of the line that marks a reply as autopilot's. The author cannot tell that, because autopilot most
/// often posts with the user's own login.
pub const OWN_MARK: &str = "<!-- autopilot:";
const LOG_LIMIT: usize = 8000;

/// A comment as it was found, before anything is known of its author.
pub struct FoundRemark {
    pub remark: Remark,
    pub association: String,
}

/// Returns the items of an array. Any other value has none.
pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Returns the text of a string. Any other value gives the empty text.
pub fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn read_snapshot(view: &Value) -> Option<PrSnapshot> {
    let end = match view["state"].as_str()? {
        "MERGED" => Some(PrEnd::Merged { commit: CommitId::deserialize(&view["mergeCommit"]["oid"]).ok() }),
        "CLOSED" => Some(PrEnd::Closed),
        _ => None,
    };
    let status = string(&view["mergeStateStatus"]);
    let obstacle = if view["isDraft"] == true {
        Some("it is a draft")
    } else if view["reviewDecision"] == "CHANGES_REQUESTED" {
        Some("a reviewer has asked for changes")
    } else if status == "BLOCKED" {
        Some("the repository's rules want more, such as an approval")
    } else if status == "BEHIND" || status == "UNKNOWN" {
        Some("GitHub does not say that it can be merged")
    } else {
        None
    };
    Some(PrSnapshot {
        end,
        head: CommitId::deserialize(&view["headRefOid"]).ok()?,
        checks: read_checks(&view["statusCheckRollup"]),
        remarks: Vec::new(),
        conflicts: status == "DIRTY" || view["mergeable"] == "CONFLICTING",
        is_behind: status == "BEHIND",
        obstacle,
    })
}

/// Reads the checks. A workflow that is started again cancels its earlier run, whose checks stay in the list, so
/// a cancelled check is dropped if it ran again.
fn read_checks(all: &Value) -> Vec<RemoteCheck> {
    let (cancelled, others): (Vec<_>, Vec<_>) =
        items(all).partition(|check| check["conclusion"] == "CANCELLED");
    let mut checks: Vec<RemoteCheck> = others.into_iter().map(read_check).collect();
    for check in cancelled.into_iter().map(read_check) {
        if !checks.iter().any(|other| other.name == check.name && other.state != CheckState::Skipped) {
            checks.push(check);
        }
    }
    checks
}

/// Reads a check run, or a commit status, which has the same facts under other field names.
fn read_check(check: &Value) -> RemoteCheck {
    let either = |one: &str, other: &str| {
        [string(&check[one]), string(&check[other])]
            .into_iter()
            .find(|text| !text.is_empty())
            .unwrap_or_default()
    };
    let state = match either("conclusion", "state") {
        "SUCCESS" => CheckState::Passed,
        "NEUTRAL" | "SKIPPED" => CheckState::Skipped,
        "FAILURE" | "ERROR" | "TIMED_OUT" | "STARTUP_FAILURE" => CheckState::Failed,
        _ => CheckState::Undecided,
    };
    let name = [string(&check["workflowName"]), either("name", "context")].join(" ").trim().into();
    RemoteCheck { name, url: either("detailsUrl", "targetUrl").into(), state }
}

/// Returns the comments and reviews that may ask for a change. `line_comments` are the comments on the diff, as
/// the REST API gives them. The text of an approval asks for nothing, and nor do autopilot's own replies.
pub fn read_remarks(view: &Value, line_comments: &[Value]) -> Vec<FoundRemark> {
    let comments = items(&view["comments"]).filter(|comment| comment["isMinimized"] != true);
    let reviews = items(&view["reviews"])
        .filter(|review| ["CHANGES_REQUESTED", "COMMENTED"].contains(&string(&review["state"])));
    let is_request = |found: &FoundRemark| {
        let body = &found.remark.body;
        !body.is_empty() && !body.lines().any(|line| line.starts_with(OWN_MARK))
    };
    comments.chain(reviews).chain(line_comments).map(read_remark).filter(is_request).collect()
}

/// Reads a comment or a review, with the field names of either GraphQL or the REST API.
fn read_remark(comment: &Value) -> FoundRemark {
    let line = comment["line"].as_u64().or(comment["original_line"].as_u64());
    let place = comment["path"].as_str().map(|path| match line {
        Some(line) => format!("{path}:{line}"),
        None => path.to_owned(),
    });
    let remark = Remark {
        id: comment["id"].as_str().map_or(comment["id"].to_string(), String::from),
        author: comment["author"]["login"].as_str().unwrap_or(string(&comment["user"]["login"])).into(),
        place,
        body: secrets::mask(string(&comment["body"]).trim()).into(),
    };
    let association = comment["authorAssociation"].as_str().unwrap_or(string(&comment["author_association"]));
    FoundRemark { remark, association: association.into() }
}

/// Returns the end of a job's log up to its last error, without timestamps. What follows that error is only the
/// job's clean-up.
pub fn log_excerpt(log: &str) -> String {
    let mut end = log.len();
    if let Some(error) = log.rfind("##[error]")
        && let Some(line_length) = log[error..].find('\n')
    {
        end = error + line_length;
    }
    let without_times = text::pattern!(r"(?m)^[0-9-]{{10}}T[0-9:.]+Z ")
        .replace_all(text::tail(&log[..end], LOG_LIMIT * 4), "");
    text::tail(&text::plain(&secrets::mask(&without_times)), LOG_LIMIT).into()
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
    fn a_cancelled_check_counts_unless_it_ran_again() {
        let check = |name, conclusion| json!({"name": name, "conclusion": conclusion});
        let all = json!([check("a", "CANCELLED"), check("a", "SUCCESS"), check("b", "CANCELLED")]);
        let states: Vec<_> = read_checks(&all).into_iter().map(|it| (it.name, it.state)).collect();
        assert_eq!(states, [("a".into(), CheckState::Passed), ("b".into(), CheckState::Undecided)]);
    }

    #[test]
    fn a_log_ends_at_its_last_error() {
        let log = "2026-01-01T00:00:00.1Z 1 failed\n2026-01-01T00:00:01.1Z ##[error]exit 1\n2026-01-01T00:00:02.1Z Cleaning up";
        assert_eq!(log_excerpt(log), "1 failed\n##[error]exit 1");
    }
}
