//! Reads the checks of a pull request, and their logs.

use anyhow::Result;
use serde_json::Value;

use super::GitHub;
use super::failure::{ALLOW_COLOUR, Cause, Failure};
use super::json::{items, string};
use crate::model::follow::{CheckState, RemoteCheck};
use crate::model::text;
use crate::process::{interrupt, secrets};

const LOG_LIMIT: usize = 8000;

impl GitHub {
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
}

/// Reads the checks. A workflow that is started again cancels its earlier run, whose checks stay in the list, so
/// a cancelled check is dropped if it ran again.
pub fn read_checks(all: &Value) -> Vec<RemoteCheck> {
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

/// Returns the end of a job's log up to its last error, without timestamps. What follows that error is only the
/// job's clean-up.
fn log_excerpt(log: &str) -> String {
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
