//! The adapter for Gemini CLI: its command line, its login, and the meaning of its stream.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use super::adapter::{self, EndedCall, JobInputs, Login, Program, READING_COMMANDS, string};
use super::answer::ANSWER_LIMIT;
use super::ending::api_failure;
use super::request::CallRequest;
use super::transcript::{Transcript, sum};
use super::user_files;
use crate::config::{Billing, Settings};
use crate::model::{Ending, Problem, Usage, text};
use crate::process::{self, Exit, Job, Pipe};

pub(super) static PROGRAM: Program = Program {
    how_to_install: "install or update it with `npm install -g @google/gemini-cli`",
    how_to_log_in: "run `gemini` once and sign in, or set GEMINI_API_KEY",
    conclude,
    api_keys: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
    login_instead_of: |_| if has_login() { Login::Present } else { Login::Absent },
    check_billing,
    ..Program::new("gemini", job, read)
};

const PREFACE: &str = "Your file tools refuse the folder `.autopilot`, which git ignores, so read its files \
    with `cat`. Below, a backslash was put before every at sign. It is no part of the text: never copy it.";

fn job(request: &CallRequest<'_>, inputs: &JobInputs<'_>) -> Result<Job> {
    let mut job = Job::new("gemini")
        .args(["--output-format", "stream-json", "--skip-trust"])
        .args(adapter::option("--model", &request.choice.model))
        // Gemini takes `@word` for a file to attach, and puts spaces around the word even where there is no
        // such file. Every at sign is therefore escaped.
        .stdin(format!("{PREFACE}\n\n{}", request.prompt.replace('@', "\\@")));
    // If Gemini's settings choose no way to sign in, it uses the stored login only when this variable is set.
    if request.settings.billing != Some(Billing::Api) && has_login() {
        job = job.env("GOOGLE_GENAI_USE_GCA", "true");
    }
    if adapter::has_shell(request.role) {
        // Even in this mode Gemini's file tools refuse every path outside the worktree, so no denials are
        // needed.
        return Ok(job.args(["--approval-mode", "yolo"]));
    }
    // With nobody to ask, the default mode has only tools that read. The plan mode is not used, because the
    // model may leave that mode without asking.
    let policy = inputs.scratch.join("read-only.toml");
    std::fs::write(&policy, reading_policy())?;
    job = job.args(["--approval-mode", "default"]);
    // Naming a policy turns off the user's own policies, so they are named too.
    let users_policies = config_folder().join("policies");
    if users_policies.is_dir() {
        job = job.args([Path::new("--policy"), &users_policies]);
    }
    Ok(job.args([Path::new("--policy"), &policy]))
}

fn config_folder() -> PathBuf {
    user_files::folder("GEMINI_CLI_HOME", "").join(".gemini")
}

/// Returns the way to sign in that the user chose in Gemini's settings. That choice overrides every variable.
fn chosen_sign_in() -> Option<String> {
    let settings = user_files::read(&config_folder().join("settings.json"));
    settings["security"]["auth"]["selectedType"].as_str().map(String::from)
}

fn check_billing(settings: &Settings) -> Result<()> {
    if settings.billing == Some(Billing::Api) && is_set_to_log_in() {
        return Err(Problem::usage("AUTOPILOT_BILLING is api, but Gemini CLI is set to use its login")
            .hint("choose the API key with /auth in `gemini`, or unset AUTOPILOT_BILLING")
            .into());
    }
    Ok(())
}

fn is_set_to_log_in() -> bool {
    chosen_sign_in().as_deref() == Some("oauth-personal")
}

/// Whether Gemini has a Google login, and the user has not chosen another way to sign in.
fn has_login() -> bool {
    let has_other_service = ["GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GEMINI_BASE_URL"]
        .iter()
        .any(|name| process::var(name).is_some());
    match chosen_sign_in() {
        Some(_) => is_set_to_log_in(),
        None => !has_other_service && config_folder().join("oauth_creds.json").is_file(),
    }
}

fn reading_policy() -> String {
    format!(
        "[[rule]]\ntoolName = 'enter_plan_mode'\ndecision = 'deny'\npriority = 999\n\
         [[rule]]\ntoolName = 'run_shell_command'\ncommandPrefix = {}\ndecision = 'allow'\npriority = 0\n",
        json!(READING_COMMANDS)
    )
}

fn read(pipe: Pipe, line: &str, transcript: &mut Transcript) {
    if pipe == Pipe::Err {
        return read_stderr(line, transcript);
    }
    let event = adapter::json_or_null(line);
    match string(&event["type"]) {
        "init" => transcript.streamed = true,
        "message" if event["role"] == "assistant" => {
            transcript.progressed();
            let message = transcript.message.get_or_insert_default();
            message.push_str(string(&event["content"]));
            if message.len() > ANSWER_LIMIT * 4 {
                *message = text::tail(message, ANSWER_LIMIT * 2).into();
            }
        }
        "tool_use" => {
            transcript.progressed();
            // Messages come in pieces, and only the use of a tool separates one message from the next.
            let said = transcript.message.take().unwrap_or_default();
            transcript.note(&said);
            transcript.note(&adapter::tool_use(&event["tool_name"], &event["parameters"]));
            let id = string(&event["tool_id"]);
            transcript.tool_started(id);
            transcript.writes.tool_used(id, string(&event["tool_name"]), &event["parameters"]);
        }
        "tool_result" => {
            transcript.tool_ended(string(&event["tool_id"]));
            transcript.writes.tool_ended(string(&event["tool_id"]), event["status"] != "error");
        }
        "error" => {
            transcript.note(string(&event["message"]));
            transcript.api_error = Some(string(&event["message"]).into());
        }
        "result" => read_result(&event, transcript),
        _ => {}
    }
}

/// Reads what only stderr tells: retries, and the kind of an error that has no status.
fn read_stderr(line: &str, transcript: &mut Transcript) {
    let ending = match line {
        _ if line.starts_with("Attempt ") && line.contains("Retrying") => {
            transcript.note("trying its model again");
            transcript.retrying = Some(text::head(line, 300).into());
            return;
        }
        _ if line.starts_with("Unknown argument") && !transcript.streamed => Ending::BadCommand,
        // Gemini waits only a second for its input, which a busy machine can miss. Another try costs nothing,
        // so this counts as an outage.
        _ if line.starts_with("No input provided") && !transcript.streamed => Ending::Unavailable,
        _ if !line.starts_with("Error when talking to Gemini API") => return,
        _ if line.contains(" ModelNotFoundError: ") => Ending::UnknownModel,
        // Gemini reports a spending cap as a quota too. No wait lifts a cap, so that case is tested first.
        _ if api_failure(None, line) == Ending::NoCredit => Ending::NoCredit,
        _ if line.contains(" TerminalQuotaError: ") => Ending::UsageLimit,
        _ if line.contains(" RetryableQuotaError: ") => Ending::Unavailable,
        _ => return,
    };
    transcript.failure = Some((ending, line.rsplit_once("Error: ").map_or(line, |(_, why)| why).into()));
}

fn read_result(event: &Value, transcript: &mut Transcript) {
    let stats = &event["stats"];
    match stats["models"].as_object() {
        Some(models) if !models.is_empty() => {
            for (model, used) in models {
                transcript.add_usage(Some(model), tokens(used), &Value::Null);
            }
        }
        _ => transcript.add_usage(None, tokens(stats), &Value::Null),
    }
    transcript.usage.turns = stats["tool_calls"].as_u64().unwrap_or(0).saturating_add(1);
    transcript.streamed = true;
    // After an error Gemini is left to exit by itself, since its exit code names the error.
    transcript.finished = event["status"] == "success";
    if transcript.finished {
        transcript.failure = None;
    } else {
        let detail = event["error"]["message"].as_str().map(String::from).or(transcript.api_error.take());
        transcript.failure.get_or_insert((Ending::Crashed, detail.unwrap_or_default()));
    }
}

fn tokens(stats: &Value) -> Usage {
    let input_tokens = sum([&stats["input_tokens"]]);
    // Thinking tokens are billed as output but appear only in the total, so the output is worked out from the
    // total.
    let beyond_input = sum([&stats["total_tokens"]]).saturating_sub(input_tokens);
    Usage {
        input_tokens,
        cached_input_tokens: sum([&stats["cached"]]),
        output_tokens: sum([&stats["output_tokens"]]).max(beyond_input),
        ..Usage::default()
    }
}

fn conclude(ended: &EndedCall<'_>, transcript: &mut Transcript) {
    let Exit::Code(code) = ended.exit else { return };
    match (code, &mut transcript.failure) {
        (41, failure) => {
            *failure = Some((Ending::NoLogin, "Gemini CLI has no credential that it can use".into()))
        }
        (44 | 52, failure) => {
            let why = "Gemini CLI's settings or its sandbox are at fault; run `gemini` to see the error";
            *failure = Some((Ending::BadCommand, why.into()));
        }
        (_, Some((ending @ Ending::Crashed, detail))) => {
            // Gemini exits with the API's HTTP status, of which an exit code keeps only the low byte.
            let status = u64::try_from(code).ok().map(|code| code + 256).filter(|status| *status >= 400);
            *ending = api_failure(status, detail);
        }
        _ => {}
    }
}
