//! The meaning of the events in Claude Code's stream.

use std::borrow::Cow;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::transcript::{RawEvent, Transcript, part, sum};
use crate::model::{Ending, Usage, Window};

#[derive(Default, Deserialize)]
struct Message<'a> {
    #[serde(borrow, default)]
    content: Vec<Block<'a>>,
}

#[derive(Deserialize)]
struct Block<'a> {
    #[serde(borrow)]
    text: Option<Cow<'a, str>>,
    id: Option<String>,
    name: Option<String>,
    tool_use_id: Option<String>,
    is_error: Option<bool>,
    #[serde(borrow)]
    input: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
struct Input {
    command: Option<String>,
    file_path: Option<String>,
    pattern: Option<String>,
    description: Option<String>,
}

/// Adds an event to the transcript, and returns whether it was one of Claude Code's.
pub(super) fn read(event: &RawEvent<'_>, line: &str, transcript: &mut Transcript) -> bool {
    let whole = || serde_json::from_str::<Value>(line).unwrap_or_default();
    match &*event.kind {
        "assistant" => {
            transcript.progressed();
            transcript.api_error = part(event.error);
            for block in part::<Message>(event.message).content {
                read_block(block, transcript);
            }
        }
        "user" => {
            for block in part::<Message>(event.message).content {
                let Some(id) = block.tool_use_id else { continue };
                transcript.running_tools.remove(&id);
                transcript.writes.tool_ended(&id, block.is_error != Some(true));
            }
        }
        "system" => read_system(&whole(), transcript),
        "rate_limit_event" => read_limits(&whole()["rate_limit_info"], transcript),
        "result" => read_result(whole(), transcript),
        _ => return false,
    }
    true
}

fn read_block(block: Block<'_>, transcript: &mut Transcript) {
    if let Some(text) = block.text {
        transcript.note(&text);
        transcript.message = Some(text.into());
    } else if let Some(name) = block.name.filter(|name| name != "StructuredOutput") {
        let Input { command, file_path, pattern, description } = part(block.input);
        transcript.note(&format!(
            "{name} {}",
            command.or(file_path).or(pattern).or(description).unwrap_or_default()
        ));
        let id = block.id.unwrap_or_default();
        transcript.tool_started(&id);
        transcript.writes.tool_used(&id, &name, &part(block.input));
    }
}

fn read_system(event: &Value, transcript: &mut Transcript) {
    match event["subtype"].as_str() {
        Some("init") => {
            transcript.progressed();
            transcript.set_session(&event["session_id"]);
        }
        Some("api_retry") => {
            let why = event["error"].as_str().unwrap_or("no answer");
            transcript.note(&format!("trying its model again ({why})"));
            transcript.retrying = Some(why.into());
            // Claude Code would retry a refused key for three minutes, so the call is ended after the third
            // try.
            if event["error_status"] == 401 && event["attempt"].as_u64() >= Some(3) {
                transcript.failure = Some((Ending::NoLogin, "the API refused its credential (401)".into()));
                transcript.finished = true;
            }
        }
        _ => {}
    }
}

fn read_limits(info: &Value, transcript: &mut Transcript) {
    let resets = |of: &Value| Timestamp::from_second(of["resetsAt"].as_f64()? as i64).ok();
    transcript.resets = if info["status"] == "rejected" { resets(info) } else { None };
    let mut add = |name: &str, of: &Value| {
        if let Some((used, resets)) = of["utilization"].as_f64().zip(resets(of)) {
            transcript.windows.retain(|window| window.name != name);
            transcript.windows.truncate(16);
            transcript.windows.push(Window { name: name.into(), used, resets });
        }
    };
    add(info["rateLimitType"].as_str().unwrap_or("usage"), info);
    for (name, window) in info["unifiedWindows"].as_object().into_iter().flatten() {
        add(name, window);
    }
}

fn read_result(mut event: Value, transcript: &mut Transcript) {
    transcript.streamed = true;
    transcript.finished = true;
    transcript.retrying = None;
    transcript.running_tools.clear();
    count_usage(&event, transcript);
    let denial = |denial: &Value| {
        let what = ["command", "file_path"].iter().find_map(|key| denial["tool_input"][key].as_str());
        format!("{} {}", denial["tool_name"].as_str().unwrap_or_default(), what.unwrap_or_default())
    };
    transcript.denied = event["permission_denials"].as_array().into_iter().flatten().map(denial).collect();
    if let Some(text) = event["result"].as_str() {
        transcript.message = Some(text.into());
    }
    // A stream can have several results, and only the first may hold the answer, so a null does not replace
    // it.
    if !event["structured_output"].is_null() {
        transcript.structured = Some(event["structured_output"].take());
    }
    let failed =
        event["is_error"] == true || event["subtype"].as_str().is_some_and(|kind| kind.starts_with("error"));
    let detail =
        [&event["result"], &event["errors"][0], &event["subtype"]].into_iter().find_map(Value::as_str);
    transcript.failure =
        if failed { Some((failure(&event, transcript), detail.unwrap_or_default().into())) } else { None };
}

fn count_usage(event: &Value, transcript: &mut Transcript) {
    transcript.usage.turns = transcript.usage.turns.saturating_add(sum([&event["num_turns"]]));
    let Some(models) = event["model_usage_since_last_result"].as_object() else {
        return count_session_usage(event, transcript);
    };
    for (model, used) in models {
        let cached = &used["cacheReadInputTokens"];
        let written = &used["cacheCreationInputTokens"];
        let tokens = Usage {
            input_tokens: sum([&used["inputTokens"], cached, written]),
            cached_input_tokens: sum([cached]),
            cache_write_tokens: sum([written]),
            output_tokens: sum([&used["outputTokens"]]),
            ..Usage::default()
        };
        transcript.add_usage(Some(model), tokens, &used["costUSD"]);
    }
    // A call that reached no model has cost nothing.
    transcript.usage.cost_usd.get_or_insert(0.0);
}

/// Counts a result that has no usage for each model. `--output-format json` gives only the session's cost,
/// and another program with this stream may give only tokens.
fn count_session_usage(event: &Value, transcript: &mut Transcript) {
    let used = &event["usage"];
    let cached = &used["cache_read_input_tokens"];
    let written = &used["cache_creation_input_tokens"];
    let tokens = Usage {
        input_tokens: sum([&used["input_tokens"], cached, written]),
        cached_input_tokens: sum([cached]),
        cache_write_tokens: sum([written]),
        output_tokens: sum([&used["output_tokens"]]),
        ..Usage::default()
    };
    match event["total_cost_usd"].as_f64().filter(|usd| (0.0..1e9).contains(usd)) {
        Some(usd) if usd > 0.0 || !tokens.has_tokens() => {
            transcript.usage.cost_usd = Some(usd);
            transcript.is_cumulative = true;
        }
        _ => transcript.add_usage(None, tokens, &Value::Null),
    }
}

/// Returns the ending of a result that reports an error.
fn failure(event: &Value, transcript: &Transcript) -> Ending {
    let field = |name: &str| event[name].as_str().unwrap_or_default();
    let kind = transcript.api_error.as_deref().unwrap_or_default();
    let status = event["api_error_status"].as_u64();
    match (field("subtype"), field("terminal_reason"), field("api_error")) {
        ("error_max_budget_usd" | "error_max_turns", ..) | (_, "budget_exhausted" | "max_turns", _) => {
            Ending::Capped
        }
        ("error_max_structured_output_retries", ..) => Ending::Invalid,
        (_, "prompt_too_long" | "blocking_limit", _) | (.., "prompt_too_long") => Ending::TooLong,
        (.., "usage_limit_reached") => Ending::UsageLimit,
        _ if field("stop_reason") == "refusal" => Ending::Refused,
        _ if kind == "rate_limit" && transcript.resets.is_some() => Ending::UsageLimit,
        (.., "no_credential") => Ending::NoLogin,
        _ if kind == "authentication_failed" || status == Some(401) => Ending::NoLogin,
        _ if kind == "billing_error" => Ending::NoCredit,
        _ if kind == "model_not_found" => Ending::UnknownModel,
        (.., "connection_failed" | "request_timeout") => Ending::Unavailable,
        _ if matches!(kind, "rate_limit" | "server_error" | "overloaded") => Ending::Unavailable,
        _ if matches!(status, Some(429 | 500..)) => Ending::Unavailable,
        _ => Ending::Crashed,
    }
}
