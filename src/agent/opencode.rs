//! The adapter for opencode: its command line, its configuration, and the meaning of its stream.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::adapter::{self, EndedCall, JobInputs, Login, PROVIDER_KEYS, Program, READING_COMMANDS, string};
use super::ending::api_failure;
use super::request::CallRequest;
use super::transcript::{Transcript, sum};
use super::{protected, user_files};
use crate::config::Billing;
use crate::model::{Ending, Problem, Role, Usage, text};
use crate::process::{self, Exit, Job, Pipe};

pub(super) static PROGRAM: Program = Program {
    how_to_install: "install or update it with `npm install -g opencode-ai`",
    how_to_log_in: "log in with `opencode auth login`, or set the provider's API key",
    conclude,
    configured_model,
    api_keys: PROVIDER_KEYS,
    login_instead_of,
    ..Program::new("opencode", job, read)
};

/// The id under which a whole step counts as a running tool. opencode reports a tool only after it has ended.
const STEP: &str = "step";

/// The name of the opencode agent that autopilot defines for the read-only roles.
const READER: &str = "autopilot-reader";

/// opencode's name for each provider whose key the driver knows.
const PROVIDERS: [(&str, &str); 6] = [
    ("openrouter", "OPENROUTER_API_KEY"),
    ("anthropic", "ANTHROPIC_API_KEY"),
    ("deepseek", "DEEPSEEK_API_KEY"),
    ("openai", "OPENAI_API_KEY"),
    ("google", "GEMINI_API_KEY"),
    ("google", "GOOGLE_GENERATIVE_AI_API_KEY"),
];

const NO_MODEL: &str =
    "no model is chosen for opencode, which could then send the code to a hosted model of its own choice";
const NAME_A_MODEL: &str = "set `model` in opencode.json, or AUTOPILOT_MODEL if opencode is the main agent, to a provider/model from `opencode models`";

fn login_instead_of(key: &str) -> Login {
    let stored =
        user_files::read(&user_files::folder("XDG_DATA_HOME", ".local/share").join("opencode/auth.json"));
    let is_stored = PROVIDERS.iter().any(|(provider, own)| *own == key && stored[provider].is_object());
    if is_stored { Login::Present } else { Login::Absent }
}

/// Refuses a role for which the settings name no model, unless the user has chosen one in opencode itself.
pub fn check_model(role: Role, project: &Path) -> Result<()> {
    match configured_model(role, project) {
        Some(_) => Ok(()),
        None => Err(Problem::usage(NO_MODEL).hint(NAME_A_MODEL).into()),
    }
}

/// Returns the model of opencode's configuration, or else the last model that the user picked in its
/// interface. Every call names its model, since opencode otherwise silently takes another model when the
/// configured one is unavailable.
fn configured_model(role: Role, project: &Path) -> Option<String> {
    let agent = if adapter::has_shell(role) { "build" } else { "plan" };
    let configs = configurations(project);
    let of_agent = configs.iter().find_map(|config| config["agent"][agent]["model"].as_str());
    if let Some(model) = of_agent.or_else(|| configs.iter().find_map(|config| config["model"].as_str())) {
        return match model.strip_prefix("{env:").and_then(|rest| rest.strip_suffix('}')) {
            Some(variable) => process::var(variable),
            None => Some(model.to_owned()).filter(|model| !model.is_empty()),
        };
    }
    let state =
        user_files::read(&user_files::folder("XDG_STATE_HOME", ".local/state").join("opencode/model.json"));
    let last = &state["recent"][0];
    Some(format!("{}/{}", last["providerID"].as_str()?, last["modelID"].as_str()?))
}

/// Returns opencode's configurations, the one with the highest priority first.
fn configurations(project: &Path) -> Vec<Value> {
    let files_in = |folder: &Path| [folder.join("opencode.jsonc"), folder.join("opencode.json")];
    let global = user_files::folder("XDG_CONFIG_HOME", ".config").join("opencode");
    let mut files = Vec::new();
    if let Some(folder) = process::var("OPENCODE_CONFIG_DIR") {
        files.extend(files_in(Path::new(&folder)));
    }
    files.extend(files_in(&project.join(".opencode")));
    files.extend(files_in(project));
    files.extend(process::var("OPENCODE_CONFIG").map(Into::into));
    files.extend(files_in(&global));
    files.push(global.join("config.json"));
    let inline = user_files::parse(&process::var("OPENCODE_CONFIG_CONTENT").unwrap_or_default());
    [inline].into_iter().chain(files.iter().map(|file| user_files::read(file))).collect()
}

fn job(request: &CallRequest<'_>, inputs: &JobInputs<'_>) -> Result<Job> {
    let model = inputs.model.with_context(|| format!("{NO_MODEL}; {NAME_A_MODEL}"))?;
    let mut job = Job::new("opencode")
        // Without a title, opencode would pay a model to write one.
        .args(["run", "--format", "json", "--auto", "--title", &format!("autopilot {}", request.role)])
        // Only opencode's log tells of retries and of an unknown model, so the log is printed.
        .args(["--print-logs", "--log-level", "ERROR"])
        .args([Path::new("--dir"), request.worktree])
        .args([format!("--model={model}")])
        .args(adapter::option("--variant", &request.choice.effort))
        .env("OPENCODE_DISABLE_AUTOUPDATE", "1")
        .env(
            "OPENCODE_EXPERIMENTAL_BASH_DEFAULT_TIMEOUT_MS",
            request.settings.check_timeout.as_millis().to_string(),
        )
        .stdin(request.prompt);
    // opencode prefers a stored login to a key in the environment. To bill the key, it is told that nothing
    // is stored.
    let has_key = |(provider, key): &(&str, &str)| {
        model.split('/').next() == Some(provider) && process::var(key).is_some()
    };
    if request.settings.billing == Some(Billing::Api) && PROVIDERS.iter().any(has_key) {
        job = job.env("OPENCODE_AUTH_CONTENT", "{}");
    }
    if adapter::has_shell(request.role) {
        let rules = editing_rules(request, inputs.scratch);
        return Ok(job.args(["--agent", "build"]).env("OPENCODE_PERMISSION", rules.to_string()));
    }
    // Rules in OPENCODE_PERMISSION are merged into the user's rules and take their positions, so a user's
    // `"edit": "allow"` could come last and win. The rules of an agent come after all of those, so the
    // read-only rules are given to an agent.
    let inline = user_files::parse(&process::var("OPENCODE_CONFIG_CONTENT").unwrap_or_default());
    let mut config = inline.as_object().cloned().unwrap_or_default();
    let mut agents = inline["agent"].as_object().cloned().unwrap_or_default();
    let rules = reading_rules(&configurations(request.main_checkout));
    agents.insert(READER.into(), json!({"mode": "primary", "permission": rules}));
    config.insert("agent".into(), agents.into());
    Ok(job.args(["--agent", READER]).env("OPENCODE_CONFIG_CONTENT", Value::Object(config).to_string()))
}

/// Returns the rules of a read-only role, in which the last rule that matches wins. What a configuration
/// forbids to read stays forbidden.
fn reading_rules(configurations: &[Value]) -> Value {
    let mut rules =
        json!({"*": "deny", "read": {"*": "allow"}, "grep": "allow", "glob": "allow", "bash": {"*": "deny"}});
    for command in READING_COMMANDS {
        rules["bash"][format!("{command} *")] = "allow".into();
    }
    let lists = configurations.iter().rev().filter_map(|config| config["permission"]["read"].as_object());
    for (pattern, action) in lists.flatten() {
        rules["read"][pattern] = action.clone();
    }
    rules
}

/// Returns the user's own rules from the environment, with a denial of edits in the main checkout.
fn editing_rules(request: &CallRequest<'_>, scratch: &Path) -> Value {
    let own = adapter::json_or_null(&process::var("OPENCODE_PERMISSION").unwrap_or_default());
    let mut rules = own.as_object().cloned().unwrap_or_default();
    // The last rule that matches wins, so the rules for edits are moved to the end.
    let mut edits = match rules.shift_remove("edit") {
        Some(Value::Object(edits)) => Value::Object(edits),
        Some(action) => json!({"*": action}),
        None => json!({}),
    };
    for path in request.protected_paths(scratch) {
        // opencode matches its rules against paths that are relative to the worktree.
        let relative = protected::relative(&protected::real(request.worktree), &path);
        let pattern = if path.is_dir() { relative.join("*") } else { relative };
        edits[pattern.to_string_lossy().as_ref()] = "deny".into();
    }
    rules.insert("edit".into(), edits);
    Value::Object(rules)
}

fn read(pipe: Pipe, line: &str, transcript: &mut Transcript) {
    if pipe == Pipe::Err {
        return read_stderr(line, transcript);
    }
    let event = adapter::json_or_null(line);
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
            transcript.note(&adapter::tool_use(&part["tool"], &state["input"]));
            transcript.writes.tool_used(id, string(&part["tool"]), &state["input"]);
            transcript.writes.tool_ended(id, state["status"] != "error");
        }
        "step_finish" => {
            let tokens = &part["tokens"];
            let cache = &tokens["cache"];
            let used = Usage {
                input_tokens: sum([&tokens["input"], &cache["read"], &cache["write"]]),
                cached_input_tokens: sum([&cache["read"]]),
                cache_write_tokens: sum([&cache["write"]]),
                output_tokens: sum([&tokens["output"], &tokens["reasoning"]]),
                ..Usage::default()
            };
            transcript.add_usage(None, used, &part["cost"]);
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

fn read_stderr(line: &str, transcript: &mut Transcript) {
    let error = |key: &str| line.split_once(key).and_then(|(_, rest)| rest.split('"').next());
    if line.contains(" message=\"stream error\" ") {
        transcript.note("its model gave an error");
        transcript.retrying = error(" error.error=\"").map(|why| text::head(why, 300).into());
    } else if let Some(why) = error(" error=\"ProviderModelNotFoundError: ") {
        transcript.failure = Some((Ending::UnknownModel, why.into()));
    } else if line.starts_with("opencode run [message") && !transcript.streamed {
        transcript.failure =
            Some((Ending::BadCommand, "this version of opencode does not accept autopilot's options".into()));
    }
}

fn failure(error: &Value) -> (Ending, String) {
    let name = string(&error["name"]);
    let data = &error["data"];
    let ending = match name {
        "ProviderAuthError" => Ending::NoLogin,
        "ContextOverflowError" => Ending::TooLong,
        "ContentFilterError" => Ending::Refused,
        _ => {
            let words = format!("{} {}", string(&data["message"]), string(&data["responseBody"]));
            api_failure(data["statusCode"].as_u64(), &words)
        }
    };
    (ending, data["message"].as_str().unwrap_or(name).into())
}

/// Counts the call as finished if opencode exited 0 between two steps. The stream has no closing event, since
/// another step may follow any step.
fn conclude(ended: &EndedCall<'_>, transcript: &mut Transcript) {
    let is_between_steps = transcript.streamed && transcript.running_tools.is_empty();
    transcript.finished = ended.exit == Exit::Code(0) && is_between_steps;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reader_keeps_only_the_users_rules_on_reading() {
        let rules = reading_rules(&[json!({"permission": {"edit": "allow", "read": {"*.pem": "deny"}}})]);
        assert_eq!(rules["read"].to_string(), r#"{"*":"allow","*.pem":"deny"}"#);
        assert!(rules["edit"].is_null() && rules["*"] == "deny");
    }
}
