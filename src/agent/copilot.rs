//! The adapter for GitHub Copilot CLI: its command line, and the meaning of its stream.

use std::path::Path;

use anyhow::Result;

use super::adapter::{self, EndedCall, JobInputs, Program, string};
use super::ending::api_failure;
use super::protected;
use super::request::CallRequest;
use super::transcript::{Transcript, sum};
use crate::model::{Ending, Usage};
use crate::process::{Job, Pipe};

pub(super) static PROGRAM: Program = Program {
    how_to_install: "install or update it with `npm install -g @github/copilot`",
    how_to_log_in: "log in with `copilot login`, or set COPILOT_GITHUB_TOKEN or your own provider's key",
    conclude,
    // Copilot reads these keys only for a provider that the user named, so its login never replaces them.
    api_keys: &["COPILOT_PROVIDER_API_KEY", "COPILOT_PROVIDER_BEARER_TOKEN"],
    ..Program::new("copilot", job, read)
};

/// The file to which Copilot writes its usage, since its stream counts no tokens.
const USAGE_FILE: &str = "usage.json";

fn job(request: &CallRequest<'_>, inputs: &JobInputs<'_>) -> Result<Job> {
    let job = Job::new("copilot")
        .args(["--output-format", "json", "--no-ask-user", "--no-auto-update"])
        .args([Path::new("--usage-output-file"), &inputs.scratch.join(USAGE_FILE)])
        .args(adapter::option("--model", &request.choice.model))
        .args(adapter::option("--reasoning-effort", &request.choice.effort))
        .stdin(request.prompt);
    Ok(if adapter::has_shell(request.role) {
        let denials = request.protected_paths(inputs.scratch).into_iter();
        job.args(["--allow-all"])
            .args(denials.map(|path| format!("--deny-tool=write({})", protected::glob(&path))))
    } else {
        // With nobody to ask, Copilot runs only the commands that it knows to be read-only.
        job.args(["--deny-tool=write"]).unset("COPILOT_ALLOW_ALL")
    })
}

fn read(pipe: Pipe, line: &str, transcript: &mut Transcript) {
    if pipe == Pipe::Err {
        return read_stderr(line, transcript);
    }
    let event = adapter::json_or_null(line);
    let data = &event["data"];
    match string(&event["type"]) {
        // A sub-agent's message is not the call's answer, and its failure does not end the call, so both
        // count only as progress.
        "assistant.message" | "session.error" | "abort" if event["agentId"].is_string() => {
            transcript.progressed()
        }
        "assistant.turn_start" => {
            transcript.progressed();
            transcript.usage.turns += 1;
        }
        "assistant.message" => {
            transcript.progressed();
            let said = string(&data["content"]);
            if !said.starts_with('{') {
                transcript.note(said);
            }
            transcript.message = Some(said.into());
            // The model has answered, so an earlier error no longer counts.
            transcript.failure = None;
        }
        "assistant.turn_retry" => {
            let why = data["reason"].as_str().unwrap_or("no answer");
            transcript.note(&format!("trying its model again ({why})"));
            transcript.retrying = Some(why.into());
        }
        "tool.execution_start" => {
            transcript.note(&adapter::tool_use(&data["toolName"], &data["arguments"]));
            let id = string(&data["toolCallId"]);
            transcript.tool_started(id);
            transcript.writes.tool_used(id, string(&data["toolName"]), &data["arguments"]);
        }
        "tool.execution_complete" => {
            transcript.tool_ended(string(&data["toolCallId"]));
            transcript.writes.tool_ended(string(&data["toolCallId"]), data["success"] != false);
        }
        "session.error" => {
            let message = string(&data["message"]);
            let ending = match string(&data["errorType"]) {
                "authentication" | "authorization" => Ending::NoLogin,
                "quota" if data["errorCode"] == "session_quota_exceeded" => Ending::UsageLimit,
                "quota" => Ending::NoCredit,
                "rate_limit" if string(&data["errorCode"]).starts_with("user_") => Ending::UsageLimit,
                "rate_limit" => Ending::Unavailable,
                "context_limit" => Ending::TooLong,
                _ => api_failure(data["statusCode"].as_u64(), message),
            };
            transcript.failure = Some((ending, message.into()));
        }
        "result" => {
            transcript.streamed = true;
            // This event also closes a call that was cut short, with any exit code, so a success needs a
            // message too.
            transcript.finished = event["exitCode"] == 0 && transcript.message.is_some();
        }
        "abort" => transcript.message = None,
        _ => {}
    }
}

/// Notes an error with which Copilot refuses to start.
fn read_stderr(line: &str, transcript: &mut Transcript) {
    if transcript.streamed {
        return;
    }
    let ending = match line.strip_prefix("Error: ") {
        Some(why) if why.to_lowercase().contains("authentication") => Ending::NoLogin,
        Some(why) if why.starts_with("Model ") => Ending::UnknownModel,
        _ => return,
    };
    transcript.failure = Some((ending, line.into()));
}

fn conclude(ended: &EndedCall<'_>, transcript: &mut Transcript) {
    let report =
        adapter::json_or_null(&std::fs::read_to_string(ended.scratch.join(USAGE_FILE)).unwrap_or_default());
    for (model, metrics) in report["modelMetrics"].as_object().into_iter().flatten() {
        let used = &metrics["usage"];
        let tokens = Usage {
            input_tokens: sum([&used["inputTokens"]]),
            cached_input_tokens: sum([&used["cacheReadTokens"]]),
            cache_write_tokens: sum([&used["cacheWriteTokens"]]),
            output_tokens: sum([&used["outputTokens"]]),
            ..Usage::default()
        };
        transcript.add_usage(Some(model), tokens, &serde_json::Value::Null);
    }
}
