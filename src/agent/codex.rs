//! Codex: its command line, and the meaning of its stream.

use std::path::Path;

use jiff::civil::{DateTime, Time};
use jiff::{Timestamp, ToSpan, ZonedDateTime};
use serde::Deserialize;
use serde_json::Value;

use super::transcript::{Line, Transcript, part};
use super::{FileChange, Request, protected, user_files};
use crate::model::{Ending, Usage};
use crate::process::Job;

pub(super) fn job(request: &Request<'_>, scratch: &Path, schema: Option<&Path>) -> Job {
    let sandbox = match request.role {
        role if role.edits() || role.needs_tools() => request.settings.codex_sandbox.to_string(),
        _ => "read-only".into(),
    };
    let model = request.choice.model.iter().flat_map(|model| ["-m".into(), model.clone()]);
    let effort = request
        .choice
        .effort
        .iter()
        .flat_map(|effort| ["-c".into(), format!("model_reasoning_effort={effort}")]);
    let mut job = Job::new("codex").args(["exec", "--json", "-s", &sandbox, "-c", "approval_policy=never"]);
    // Beside the worktree this sandbox leaves only the temporary folders open, which may hold the checkout.
    let is_temporary = |folder: &Path| request.main_checkout.starts_with(protected::real(folder));
    if sandbox == "workspace-write"
        && (is_temporary(Path::new("/tmp")) || is_temporary(&std::env::temp_dir()))
    {
        job = job.args(["-c", "sandbox_workspace_write.exclude_slash_tmp=true"]).env("TMPDIR", scratch);
    }
    job
        // Without a network it would otherwise wait for ever.
        .args(["-c", "features.unbounded_connection_retries=false"])
        .args(model.chain(effort))
        .args(schema.into_iter().flat_map(|schema| [Path::new("--output-schema"), schema]))
        .args(request.resumes.iter().flat_map(|earlier| ["resume", &earlier.id]))
        .args(["-"])
}

/// A provider of the user's own has its own credential, which `login status` knows nothing of.
pub(super) fn login_probe() -> Option<Job> {
    let config = std::fs::read_to_string(user_files::folder("CODEX_HOME", ".codex").join("config.toml"));
    let names_a_provider = |line: &str| match line.split_once('=') {
        Some((name, value)) if name.trim() == "model_provider" => {
            value.split(['"', '\'']).nth(1) != Some("openai")
        }
        _ => false,
    };
    let has_own_provider = config.unwrap_or_default().lines().any(names_a_provider);
    (!has_own_provider).then(|| Job::new("codex").args(["login", "status"]))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Item {
    id: String,
    #[serde(rename = "type")]
    kind: String,
    text: String,
    command: String,
    tool: String,
    status: String,
    changes: Vec<Change>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Change {
    path: String,
    kind: String,
}

/// Says whether the line was one of Codex's.
pub(super) fn read(
    event: &Line<'_>,
    line: &str,
    transcript: &mut Transcript,
    now: impl Fn() -> ZonedDateTime,
) -> bool {
    match &*event.kind {
        "thread.started" => {
            transcript.progressed();
            transcript.session_is(&serde_json::from_str::<Value>(line).unwrap_or_default()["thread_id"]);
        }
        "turn.started" | "item.updated" => transcript.progressed(),
        "item.started" => started(part(event.item), transcript),
        "item.completed" => completed(part(event.item), transcript),
        // Not the end: retries are reported this way too.
        "error" => {
            let message: String = part(event.message);
            transcript.note(&message);
            transcript.retrying = Some(message);
        }
        "turn.completed" => {
            let event: Value = serde_json::from_str(line).unwrap_or_default();
            let tokens = |field: &str| event["usage"][field].as_u64().unwrap_or(0);
            transcript.usage = Usage {
                input_tokens: tokens("input_tokens"),
                cached_input_tokens: tokens("cached_input_tokens"),
                cache_write_tokens: tokens("cache_write_input_tokens"),
                output_tokens: tokens("output_tokens"),
                turns: 1,
                ..Usage::default()
            };
            transcript.progressed();
            (transcript.finished, transcript.is_from_codex, transcript.failure) = (true, true, None);
            transcript.is_cumulative = true;
        }
        "turn.failed" => {
            let message = part::<Value>(event.error)["message"].as_str().unwrap_or_default().to_owned();
            transcript.progressed();
            transcript.resets = reset_time(&message, &now());
            (transcript.finished, transcript.failure) = (true, Some((failure(&message), message)));
        }
        _ => return false,
    }
    true
}

fn started(item: Item, transcript: &mut Transcript) {
    transcript.progressed();
    match item.kind.as_str() {
        "command_execution" => transcript.note(&item.command),
        "mcp_tool_call" => transcript.note(&item.tool),
        "file_change" => return note_writes(&item, transcript),
        _ => return,
    }
    transcript.tool_started(&item.id);
}

fn note_writes(item: &Item, transcript: &mut Transcript) {
    for Change { path, kind } in &item.changes {
        let change = if kind == "delete" { FileChange::Delete } else { FileChange::Unknown };
        transcript.writes.add(&item.id, path, change);
    }
}

fn completed(item: Item, transcript: &mut Transcript) {
    transcript.progressed();
    transcript.running_tools.remove(&item.id);
    match item.kind.as_str() {
        "agent_message" => {
            // A command may never be reported as done, but the model speaks only between commands.
            transcript.running_tools.clear();
            if !item.text.starts_with('{') {
                transcript.note(&item.text);
            }
            transcript.message = Some(item.text);
        }
        "file_change" => {
            for change in &item.changes {
                transcript.note(&format!("Edit {}", change.path));
            }
            if !transcript.writes.awaits(&item.id) {
                note_writes(&item, transcript);
            }
            transcript.writes.tool_ended(&item.id, item.status != "failed");
        }
        _ => {}
    }
}

/// `turn.failed` has no code, so its words have to tell.
fn failure(message: &str) -> Ending {
    let signs: [(Ending, &[&str]); 7] = [
        (Ending::UsageLimit, &["hit your usage limit"]),
        (Ending::NoLogin, &["status 401", "missing environment variable", "sign in again", "not logged in"]),
        (
            Ending::NoCredit,
            &[
                "quota exceeded",
                "insufficient_quota",
                "out of credits",
                "hit your spend cap",
                "with your chatgpt plan, upgrade",
            ],
        ),
        (Ending::TooLong, &["ran out of room", "context_length_exceeded"]),
        (Ending::UnknownModel, &["does not exist", "model_not_found", "model is not supported"]),
        (Ending::BadCommand, &["invalid_json_schema"]),
        (
            Ending::Unavailable,
            &[
                "status: 429",
                "status 429",
                "status 5",
                "rate limit",
                "at capacity",
                "capacity is unavailable",
                "high demand",
                "disconnected",
                "connection failed",
                "idle timeout",
                "timed out",
            ],
        ),
    ];
    let message = message.to_lowercase();
    let found = signs.into_iter().find(|(_, signs)| signs.iter().any(|sign| message.contains(sign)));
    found.map_or(Ending::Crashed, |(ending, _)| ending)
}

/// Reads "try again at 11:27 AM" and "… at Dec 27th, 2026 3:05 PM", both in local time.
fn reset_time(message: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let when = message.rsplit_once("ry again at ")?.1.trim().trim_end_matches('.');
    let named = match Time::strptime("%I:%M %p", when) {
        Ok(time) => now.date().to_datetime(time),
        Err(_) => {
            let when =
                ["st,", "nd,", "rd,", "th,"].iter().fold(when.to_owned(), |when, end| when.replace(end, ","));
            DateTime::strptime("%b %d, %Y %I:%M %p", when).ok()?
        }
    };
    // The seconds are cut off, so the limit lifts within the minute named.
    let lifted = named.to_zoned_datetime(now.time_zone().clone()).ok()?.checked_add(1.minute()).ok()?;
    let is_tomorrow = lifted.checked_add(1.hour()).ok()? < *now;
    Some(if is_tomorrow { lifted.tomorrow().ok()? } else { lifted }.timestamp())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limits_of_every_plan_are_told_apart() {
        for (message, ending) in [
            ("Your workspace is out of credits. Add credits to continue.", Ending::NoCredit),
            ("You hit your spend cap set in your workspace.", Ending::NoCredit),
            ("To use Codex with your ChatGPT plan, upgrade to Plus", Ending::NoCredit),
            ("You’ve hit your usage limit. Upgrade to Plus to continue using Codex", Ending::UsageLimit),
            ("Policy-restricted capacity is unavailable. Please try again later.", Ending::Unavailable),
        ] {
            assert_eq!(failure(message), ending, "{message}");
        }
    }

    #[test]
    fn a_reset_is_the_next_such_time_of_day() {
        let now: ZonedDateTime = "2026-12-25T22:00:00+00:00[UTC]".parse().unwrap();
        for (when, expected) in [
            ("11:27 PM.", Some("2026-12-25T23:28:00Z")),
            ("1:05 AM.", Some("2026-12-26T01:06:00Z")),
            ("9:58 PM", Some("2026-12-25T21:59:00Z")),
            ("Jan 2nd, 2027 3:05 PM.", Some("2027-01-02T15:06:00Z")),
            ("some point", None),
        ] {
            let found = reset_time(&format!("Try again at {when}"), &now);
            assert_eq!(found.map(|at| at.to_string()).as_deref(), expected, "{when}");
        }
    }
}
