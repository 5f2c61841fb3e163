//! Turns what gh prints about a pull request into typed facts.

use serde_json::Value;

use crate::model::follow::{CheckState, PrEnd, PrSnapshot, Remark, RemoteCheck};
use crate::model::text;
use crate::process::secrets;

/// Opens the line that marks a reply as autopilot's. Its login is most often the user's own, and tells nothing.
pub const OWN_MARK: &str = "<!-- autopilot:";
const LOG_LIMIT: usize = 8000;

/// A comment as it was found, before anything is known of its author.
pub struct Found {
    pub remark: Remark,
    pub association: String,
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn words(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn read_sighting(view: &Value) -> Option<PrSnapshot> {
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
    Some(PrSnapshot {
        end,
        head: view["headRefOid"].as_str()?.into(),
        checks: read_checks(&view["statusCheckRollup"]),
        remarks: Vec::new(),
        conflicts: status == "DIRTY" || view["mergeable"] == "CONFLICTING",
        is_behind: status == "BEHIND",
        obstacle,
    })
}

/// A workflow that is started again cancels its earlier run, whose checks stay in the list.
fn read_checks(all: &Value) -> Vec<RemoteCheck> {
    let (cancelled, others): (Vec<_>, Vec<_>) = items(all).partition(|it| it["conclusion"] == "CANCELLED");
    let mut checks: Vec<RemoteCheck> = others.into_iter().map(read_check).collect();
    for check in cancelled.into_iter().map(read_check) {
        if !checks.iter().any(|other| other.name == check.name && other.state != CheckState::Skipped) {
            checks.push(check);
        }
    }
    checks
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
pub fn read_remarks(view: &Value, on_lines: &[Value]) -> Vec<Found> {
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
pub fn excerpt(log: &str) -> String {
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
    fn a_cancelled_check_counts_unless_it_ran_again() {
        let check = |name, conclusion| json!({"name": name, "conclusion": conclusion});
        let all = json!([check("a", "CANCELLED"), check("a", "SUCCESS"), check("b", "CANCELLED")]);
        let states: Vec<_> = read_checks(&all).into_iter().map(|it| (it.name, it.state)).collect();
        assert_eq!(states, [("a".into(), CheckState::Passed), ("b".into(), CheckState::Undecided)]);
    }

    #[test]
    fn a_log_ends_at_its_last_error() {
        let log = "2026-01-01T00:00:00.1Z 1 failed\n2026-01-01T00:00:01.1Z ##[error]exit 1\n2026-01-01T00:00:02.1Z Cleaning up";
        assert_eq!(excerpt(log), "1 failed\n##[error]exit 1");
    }
}
