//! The adapter for Claude Code: its command line, its models and its login.

use std::path::Path;

use anyhow::Result;
use serde_json::json;

use super::adapter::{JobInputs, Login, PresetModels, Program};
use super::request::CallRequest;
use super::{answer, claude_settings, protected, stream, user_files};
use crate::config::Settings;
use crate::model::Role;
use crate::process::{self, Job};

pub(super) static PROGRAM: Program = Program {
    how_to_install: "install or update it with `npm install -g @anthropic-ai/claude-code`",
    how_to_log_in: "log in with `claude auth login`, or set ANTHROPIC_API_KEY",
    base_settings_file: Some(".claude/settings.json"),
    may_print_plain_text: true,
    // Claude Code keeps to `--max-budget-usd` by itself.
    is_ended_at_budget: false,
    preset_models,
    api_keys: &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
    login_probe,
    login_instead_of,
    ..Program::new("claude", job, stream::read)
};

fn job(request: &CallRequest<'_>, inputs: &JobInputs<'_>) -> Result<Job> {
    let mut job = Job::new("claude")
        .args(["-p", "--output-format", "stream-json", "--verbose"])
        .args(["--input-format", "stream-json"])
        .stdin(message(request.prompt));
    if let Some(committed) = inputs.base_settings {
        let file = inputs.scratch.join("settings.json");
        std::fs::write(&file, claude_settings::for_reading(committed).to_string())?;
        job = job.args([Path::new("--settings"), &file]);
    }
    // The mode `bypassPermissions` refuses to run as root, so the other modes are used.
    job = if request.role.edits() {
        job.args(["--permission-mode", "acceptEdits", "--allowedTools", "Bash,WebFetch,WebSearch"])
    } else if request.role.needs_tools() {
        job.args(["--permission-mode", "dontAsk", "--allowedTools", &allowed_tools(request)])
    } else {
        // The project's settings are left out, so that a hook which a worker wrote does not run in its review.
        job.args(["--permission-mode", "dontAsk", "--tools", "Read,Grep,Glob,Bash"]).args([
            "--strict-mcp-config",
            "--setting-sources",
            "user",
        ])
    };
    // An `Edit` rule applies to every tool that writes a file, and to redirections in commands too.
    for path in request.protected_paths(inputs.scratch) {
        job = job.args([format!("--disallowedTools=Edit(/{})", protected::glob(&path))]);
    }
    if let Some(model) = inputs.model {
        job = job.args(["--model", model]);
    }
    if let Some(effort) = &request.choice.effort {
        job = job.args(["--effort", effort]);
    }
    if let Some(earlier) = request.resumes {
        job = job.args(["--resume", &earlier.id]);
    }
    if let Some(schema) = answer::schema(request.role) {
        job = job.args(["--json-schema", &schema.to_string()]);
    }
    let tool_limit = request.settings.check_timeout.as_millis().to_string();
    Ok(job
        .args(["--max-budget-usd", &request.budget_usd.to_string()])
        .env("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1")
        .env("BASH_DEFAULT_TIMEOUT_MS", &tool_limit)
        .env("BASH_MAX_TIMEOUT_MS", &tool_limit))
}

/// Returns the prompt as a JSON message, in which an `@/some/path` of a ticket attaches no file.
///
/// Claude Code looks for such paths only in a message's last block, and not at all in a message that is
/// marked as composed by a program. The variable that turns attachments off is not used, because it also
/// drops the skills and each subfolder's `CLAUDE.md`.
fn message(prompt: &str) -> String {
    let content =
        [prompt, "Follow the instructions above."].map(|text| json!({"type": "text", "text": text}));
    let message = json!({"role": "user", "content": content});
    format!("{}\n", json!({"type": "user", "client_composed": true, "message": message}))
}

/// Returns the tools for a role that needs MCP servers. A server is allowed by its name, which the user
/// chose, so the list has the usual names and those in the user's configuration.
fn allowed_tools(request: &CallRequest<'_>) -> String {
    let (usual, topic): (&[&str], _) = match request.role {
        Role::Fetch => (&["linear", "linear-server", "claude_ai_Linear", "plugin_linear_linear"], "linear"),
        _ => (&["playwright", "chrome-devtools", "plugin_playwright_playwright"], ""),
    };
    let user = user_files::read(&user_files::folder("CLAUDE_CONFIG_DIR", "").join(".claude.json"));
    let project = user_files::read(&request.worktree.join(".mcp.json"));
    let configured =
        claude_settings::servers(&user, &project, &[request.main_checkout, request.worktree], topic);
    let mut tools = String::from("Bash,Skill");
    for server in usual.iter().copied().chain(configured.iter().map(String::as_str)) {
        tools.extend([",mcp__", server]);
    }
    tools
}

fn preset_models(settings: &Settings) -> Option<PresetModels<'_>> {
    Some(PresetModels {
        preset: settings.models,
        light: "haiku",
        middle: "sonnet",
        strong: "opus",
        usual_effort: None,
    })
}

fn login_instead_of(_key: &str) -> Login {
    if has_gateway() {
        // The user means a key that goes with a gateway, and the login must not be sent to the gateway.
        Login::Absent
    } else if has_login_in_environment() {
        Login::Present
    } else {
        Login::AskProgram
    }
}

/// Whether Claude Code sends its requests to another host than Anthropic's own.
fn has_gateway() -> bool {
    process::var("ANTHROPIC_BASE_URL")
        .is_some_and(|url| url.trim_end_matches('/') != "https://api.anthropic.com")
}

/// Whether the environment holds a login that is no API key, or chooses a cloud provider.
fn has_login_in_environment() -> bool {
    let names = ["OAUTH_TOKEN", "USE_BEDROCK", "USE_VERTEX", "USE_FOUNDRY"];
    names.iter().any(|name| process::var(&format!("CLAUDE_CODE_{name}")).is_some())
}

fn login_probe() -> Option<Job> {
    if has_login_in_environment() { None } else { Some(Job::new("claude").args(["auth", "status"])) }
}
