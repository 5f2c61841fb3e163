//! The meaning of the events in Codex's stream.

use jiff::civil::{DateTime, Time};
use jiff::{Timestamp, ToSpan, ZonedDateTime};
use serde::Deserialize;
use serde_json::Value;

use super::transcript::{RawEvent, Transcript, part};
use super::writes::FileChange;
use crate::model::text::pattern;
use crate::model::{Ending, Usage};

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

/// Adds an event to the transcript, and returns whether it was one of Codex's.
pub(super) fn read(
    event: &RawEvent<'_>,
    line: &str,
    transcript: &mut Transcript,
    now: impl Fn() -> ZonedDateTime,
) -> bool {
    match &*event.kind {
        "thread.started" => {
            transcript.progressed();
            transcript.set_session(&serde_json::from_str::<Value>(line).unwrap_or_default()["thread_id"]);
        }
        "turn.started" | "item.updated" => transcript.progressed(),
        "item.started" => read_started(part(event.item), transcript),
        "item.completed" => read_completed(part(event.item), transcript),
        // This event does not end the call, because Codex reports its retries in this way too.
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
            transcript.finished = true;
            transcript.failure = None;
            transcript.is_from_codex = true;
            transcript.is_cumulative = true;
        }
        "turn.failed" => {
            let message = part::<Value>(event.error)["message"].as_str().unwrap_or_default().to_owned();
            transcript.progressed();
            transcript.resets = reset_time(&message, &now());
            transcript.finished = true;
            transcript.failure = Some((failure(&message), message));
        }
        _ => return false,
    }
    true
}

fn read_started(item: Item, transcript: &mut Transcript) {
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

fn read_completed(item: Item, transcript: &mut Transcript) {
    transcript.progressed();
    transcript.running_tools.remove(&item.id);
    match item.kind.as_str() {
        "agent_message" => {
            // Codex does not always report the end of a command. The model speaks only between commands, so a
            // message means that none is running.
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
            if !transcript.writes.is_pending(&item.id) {
                note_writes(&item, transcript);
            }
            transcript.writes.tool_ended(&item.id, item.status != "failed");
        }
        _ => {}
    }
}

/// Returns the ending of a failed turn. The event has no error code, so the words of Codex's message decide.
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
            let without_ordinal = pattern!("(?:st|nd|rd|th),").replace_all(when, ",");
            DateTime::strptime("%b %d, %Y %I:%M %p", &*without_ordinal).ok()?
        }
    };
    // Codex leaves out the seconds, so the end of the named minute is used.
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
