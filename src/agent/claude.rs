//! Claude Code: its command line, and the meaning of its stream.

use std::borrow::Cow;
use std::path::Path;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::transcript::{Line, Transcript, part, sum};
use super::{Request, answer, claude_settings, program, protected, user_files};
use crate::model::{Ending, Role, Usage, Window};
use crate::process::{self, Job};

pub(super) async fn job(request: &Request<'_>, scratch: &Path) -> anyhow::Result<Job> {
    let job = Job::new("claude").args(["-p", "--output-format", "stream-json", "--verbose"]);
    let mut job = job.args(["--input-format", "stream-json"]).stdin(message(request.prompt));
    if !program::has_shell(request.role)
        && let Some(committed) = settings_of_base(request).await?
    {
        let file = scratch.join("settings.json");
        std::fs::write(&file, claude_settings::for_reading(&committed).to_string())?;
        job = job.args([Path::new("--settings"), &file]);
    }
    // `bypassPermissions` refuses to run as root; these modes do not.
    let job = match request.role {
        role if role.edits() => {
            job.args(["--permission-mode", "acceptEdits", "--allowedTools", "Bash,WebFetch,WebSearch"])
        }
        role if role.needs_tools() => {
            job.args(["--permission-mode", "dontAsk", "--allowedTools", &tools(request)])
        }
        // Leaving out the project's settings keeps hooks that a worker wrote from running in its review.
        _ => job.args(["--permission-mode", "dontAsk", "--tools", "Read,Grep,Glob,Bash"]).args([
            "--strict-mcp-config",
            "--setting-sources",
            "user",
        ]),
    };
    // An `Edit` rule binds every tool that writes a file, and redirections in commands too.
    let denials = request.protected_paths(scratch).into_iter();
    let job = job.args(denials.map(|path| format!("--disallowedTools=Edit(/{})", protected::glob(&path))));
    let (session, schema) = (request.resumes.map(|earlier| earlier.id.clone()), answer::schema(request.role));
    let schema = schema.map(|schema| schema.to_string());
    let options = [
        ("--model", &request.choice.model),
        ("--effort", &request.choice.effort),
        ("--resume", &session),
        ("--json-schema", &schema),
    ];
    let tool_limit = request.settings.check_timeout.as_millis().to_string();
    Ok(job
        .args(options.into_iter().filter_map(|(flag, value)| Some([flag, value.as_ref()?])).flatten())
        .args(["--max-budget-usd", &request.budget_usd.to_string()])
        .env("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1")
        .env("BASH_DEFAULT_TIMEOUT_MS", &tool_limit)
        .env("BASH_MAX_TIMEOUT_MS", &tool_limit))
}

/// The project's settings as the base has them, where no worker can have changed them.
async fn settings_of_base(request: &Request<'_>) -> anyhow::Result<Option<Value>> {
    let name = format!("{}:.claude/settings.json", request.base);
    let output =
        Job::new("git").args(["cat-file", "blob", &name]).cwd(request.worktree).plumbing().output().await?;
    Ok(output.ok().then(|| user_files::parse(&output.text())))
}

/// In plain input, an `@/some/path` of a ticket would attach that file. Claude Code looks for those only in a
/// message's last block, and not at all in a message that is marked as composed by a program. The variable that
/// turns attachments off is no use: it also drops the skills and each subfolder's `CLAUDE.md`.
fn message(prompt: &str) -> String {
    let content =
        [prompt, "Follow the instructions above."].map(|text| json!({"type": "text", "text": text}));
    let message = json!({"role": "user", "content": content});
    format!("{}\n", json!({"type": "user", "client_composed": true, "message": message}))
}

/// An MCP server is allowed by its name, which its user chose.
fn tools(request: &Request<'_>) -> String {
    let (usual, topic): (&[&str], _) = match request.role {
        Role::Fetch => (&["linear", "linear-server", "claude_ai_Linear", "plugin_linear_linear"], "linear"),
        _ => (&["playwright", "chrome-devtools", "plugin_playwright_playwright"], ""),
    };
    let user = user_files::read(&user_files::folder("CLAUDE_CONFIG_DIR", "").join(".claude.json"));
    let project = user_files::read(&request.worktree.join(".mcp.json"));
    let checkouts = [request.main_checkout, request.worktree];
    let own = claude_settings::servers(&user, &project, &checkouts, topic);
    usual
        .iter()
        .map(|name| name.to_string())
        .chain(own)
        .fold("Bash,Skill".into(), |tools, name| format!("{tools},mcp__{name}"))
}

/// Whether its requests go to another host than Anthropic's own.
pub(super) fn has_gateway() -> bool {
    process::var("ANTHROPIC_BASE_URL")
        .is_some_and(|url| url.trim_end_matches('/') != "https://api.anthropic.com")
}

/// `None` where the environment holds a login that is no API key.
pub(super) fn login_probe() -> Option<Job> {
    let elsewhere = ["OAUTH_TOKEN", "USE_BEDROCK", "USE_VERTEX", "USE_FOUNDRY"];
    let has_other_login = elsewhere.iter().any(|name| process::var(&format!("CLAUDE_CODE_{name}")).is_some());
    (!has_other_login).then(|| Job::new("claude").args(["auth", "status"]))
}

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

/// Says whether the line was one of Claude Code's.
pub(super) fn read(event: &Line<'_>, line: &str, transcript: &mut Transcript) -> bool {
    let whole = || serde_json::from_str::<Value>(line).unwrap_or_default();
    match &*event.kind {
        "assistant" => {
            transcript.progressed();
            transcript.api_error = part(event.error);
            part::<Message>(event.message).content.into_iter().for_each(|block| said(block, transcript));
        }
        "user" => {
            for block in part::<Message>(event.message).content {
                let Some(id) = block.tool_use_id else { continue };
                transcript.running_tools.remove(&id);
                transcript.writes.tool_ended(&id, block.is_error != Some(true));
            }
        }
        "system" => system(&whole(), transcript),
        "rate_limit_event" => limits(&whole()["rate_limit_info"], transcript),
        "result" => result(whole(), transcript),
        _ => return false,
    }
    true
}

fn said(block: Block<'_>, transcript: &mut Transcript) {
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

fn system(event: &Value, transcript: &mut Transcript) {
    match event["subtype"].as_str() {
        Some("init") => {
            transcript.progressed();
            transcript.session_is(&event["session_id"]);
        }
        Some("api_retry") => {
            let why = event["error"].as_str().unwrap_or("no answer");
            transcript.note(&format!("trying its model again ({why})"));
            transcript.retrying = Some(why.into());
            // It would go on trying a refused key for three minutes.
            if event["error_status"] == 401 && event["attempt"].as_u64() >= Some(3) {
                transcript.failure = Some((Ending::NoLogin, "the API refused its credential (401)".into()));
                transcript.finished = true;
            }
        }
        _ => {}
    }
}

fn limits(info: &Value, transcript: &mut Transcript) {
    let resets = |of: &Value| Timestamp::from_second(of["resetsAt"].as_f64()? as i64).ok();
    transcript.resets = resets(info).filter(|_| info["status"] == "rejected");
    let mut add = |name: &str, of: &Value| {
        if let Some((used, resets)) = of["utilization"].as_f64().zip(resets(of)) {
            transcript.windows.retain(|window| window.name != name);
            transcript.windows.truncate(16);
            transcript.windows.push(Window { name: name.into(), used, resets });
        }
    };
    add(info["rateLimitType"].as_str().unwrap_or("usage"), info);
    info["unifiedWindows"].as_object().into_iter().flatten().for_each(|(name, window)| add(name, window));
}

fn result(mut event: Value, transcript: &mut Transcript) {
    (transcript.streamed, transcript.finished, transcript.retrying) = (true, true, None);
    transcript.running_tools.clear();
    count(&event, transcript);
    let denial = |denial: &Value| {
        let what = ["command", "file_path"].iter().find_map(|key| denial["tool_input"][key].as_str());
        format!("{} {}", denial["tool_name"].as_str().unwrap_or_default(), what.unwrap_or_default())
    };
    transcript.denied = event["permission_denials"].as_array().into_iter().flatten().map(denial).collect();
    if let Some(text) = event["result"].as_str() {
        transcript.message = Some(text.into());
    }
    // Results can repeat, and the answer may be in the first only.
    if !event["structured_output"].is_null() {
        transcript.structured = Some(event["structured_output"].take());
    }
    let failed =
        event["is_error"] == true || event["subtype"].as_str().is_some_and(|kind| kind.starts_with("error"));
    let detail =
        [&event["result"], &event["errors"][0], &event["subtype"]].into_iter().find_map(Value::as_str);
    transcript.failure = failed.then(|| (failure(&event, transcript), detail.unwrap_or_default().into()));
}

fn count(event: &Value, transcript: &mut Transcript) {
    transcript.usage.turns = transcript.usage.turns.saturating_add(sum([&event["num_turns"]]));
    let Some(models) = event["model_usage_since_last_result"].as_object() else {
        return count_session(event, transcript);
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

/// Older versions give only the session's cost, and other programs with this stream may give only tokens.
fn count_session(event: &Value, transcript: &mut Transcript) {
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

fn failure(event: &Value, transcript: &Transcript) -> Ending {
    let field = |name: &str| event[name].as_str().unwrap_or_default();
    let (kind, status) =
        (transcript.api_error.as_deref().unwrap_or_default(), event["api_error_status"].as_u64());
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
