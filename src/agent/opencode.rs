//! opencode: its command line, and the meaning of its stream.

use std::path::Path;

use serde_json::{Value, json};

use super::program::{self, PROVIDER_KEYS, Program, READING_COMMANDS, Remains, string};
use super::transcript::Transcript;
use super::{Request, protected};
use crate::model::{Ending, text};
use crate::process::{self, Exit, Job, Pipe};

pub(super) static PROGRAM: Program = Program {
    name: "opencode",
    keys: PROVIDER_KEYS,
    how_to_install: "install or update it with `npm install -g opencode-ai`",
    how_to_log_in: "log in with `opencode auth login`, or set the provider's API key",
    job,
    read,
    conclude,
};

/// Stands for the tools of a step, which are reported only once they have ended.
const STEP: &str = "step";

fn job(request: &Request<'_>, scratch: &Path) -> std::io::Result<Job> {
    let job = Job::new("opencode")
        // Without a title it would pay a model for one.
        .args(["run", "--format", "json", "--auto", "--title", &format!("autopilot {}", request.role)])
        // Only its log tells of retries and of an unknown model.
        .args(["--print-logs", "--log-level", "ERROR"])
        .args([Path::new("--dir"), request.worktree])
        .args(program::option("--model", &request.choice.model))
        .args(program::option("--variant", &request.choice.effort))
        .env("OPENCODE_DISABLE_AUTOUPDATE", "1")
        .env(
            "OPENCODE_EXPERIMENTAL_BASH_DEFAULT_TIMEOUT_MS",
            request.settings.check_timeout.as_millis().to_string(),
        )
        .stdin(request.prompt);
    if program::has_shell(request.role) {
        let rules = editing_rules(request, scratch);
        return Ok(job.args(["--agent", "build"]).env("OPENCODE_PERMISSION", rules.to_string()));
    }
    // The plan agent alone would keep the whole shell. The last rule that matches wins.
    let mut rules =
        json!({"*": "deny", "read": "allow", "grep": "allow", "glob": "allow", "bash": {"*": "deny"}});
    READING_COMMANDS.iter().for_each(|command| rules["bash"][format!("{command} *")] = "allow".into());
    Ok(job.args(["--agent", "plan"]).env("OPENCODE_PERMISSION", rules.to_string()))
}

/// The user's own rules from the environment, and a denial of edits in the main checkout.
fn editing_rules(request: &Request<'_>, scratch: &Path) -> Value {
    let own = program::event(&process::var("OPENCODE_PERMISSION").unwrap_or_default());
    let mut rules = own.as_object().cloned().unwrap_or_default();
    // The last rule that matches wins, so these go to the end.
    let mut edits = match rules.shift_remove("edit") {
        Some(Value::Object(edits)) => Value::Object(edits),
        Some(action) => json!({"*": action}),
        None => json!({}),
    };
    for path in request.protected_paths(scratch) {
        // It matches its rules against paths from the worktree.
        let relative = protected::relative(&protected::real(request.worktree), &path);
        let pattern = if path.is_dir() { relative.join("*") } else { relative };
        edits[pattern.to_string_lossy().as_ref()] = "deny".into();
    }
    rules.insert("edit".into(), edits);
    Value::Object(rules)
}

fn read(pipe: Pipe, line: &str, transcript: &mut Transcript) {
    if matches!(pipe, Pipe::Err) {
        return logged(line, transcript);
    }
    let event = program::event(line);
    let part = &event["part"];
    match string(&event["type"]) {
        "step_start" => {
            transcript.progressed();
            transcript.tool_started(STEP);
            transcript.message = None;
        }
        "text" => {
            let said = string(&part["text"]);
            if !said.starts_with('{') {
                transcript.note(said);
            }
            transcript.message = Some(said.into());
        }
        "tool_use" => {
            let id = string(&part["callID"]);
            let state = &part["state"];
            transcript.note(&program::tool_use(&part["tool"], &state["input"]));
            transcript.writes.tool_used(id, string(&part["tool"]), &state["input"]);
            transcript.writes.tool_ended(id, state["status"] != "error");
        }
        "step_finish" => {
            let (tokens, cache) = (&part["tokens"], &part["tokens"]["cache"]);
            let input = [&tokens["input"], &cache["read"], &cache["write"]];
            transcript.add_tokens(input, [&tokens["output"], &tokens["reasoning"]]);
            transcript.add_cost(&part["cost"]);
            transcript.usage.turns += 1;
            transcript.running_tools.clear();
        }
        "error" => {
            transcript.streamed = true;
            if transcript.failure.as_ref().is_none_or(|(ending, _)| *ending == Ending::Crashed) {
                transcript.failure = Some(failure(&event["error"]));
            }
        }
        _ => {}
    }
}

fn logged(line: &str, transcript: &mut Transcript) {
    let error = |key: &str| line.split_once(key).and_then(|(_, rest)| rest.split('"').next());
    if line.contains(" message=\"stream error\" ") {
        transcript.note("its model gave an error");
        transcript.retrying = error(" error.error=\"").map(|why| text::head(why, 300).into());
    } else if let Some(why) = error(" error=\"ProviderModelNotFoundError: ") {
        transcript.failure = Some((Ending::UnknownModel, why.into()));
    } else if line.starts_with("opencode run [message") && !transcript.streamed {
        transcript.failure = Some((Ending::BadCommand, "it does not take this command line".into()));
    }
}

fn failure(error: &Value) -> (Ending, String) {
    let (name, data) = (string(&error["name"]), &error["data"]);
    let ending = match name {
        "ProviderAuthError" => Ending::NoLogin,
        "ContextOverflowError" => Ending::TooLong,
        _ => {
            let words = format!("{} {}", string(&data["message"]), string(&data["responseBody"]));
            program::api_failure(data["statusCode"].as_u64(), &words)
        }
    };
    (ending, data["message"].as_str().unwrap_or(name).into())
}

/// The stream has no closing event: another step may follow any step.
fn conclude(remains: &Remains<'_>, transcript: &mut Transcript) {
    let is_between_steps = transcript.streamed && transcript.running_tools.is_empty();
    transcript.finished = remains.exit == Exit::Code(0) && is_between_steps;
}
