//! A model behind Gemini's API and OpenAI's Chat Completions API, for `gemini`, `opencode`, `copilot` and `aider`.
//!
//! In every call it tries to make `<role>.txt`, whether or not it was offered the means. A reviewer also looks
//! at the work with git. Then it gives `ANSWER`. Where `$WORLD/tool-calls` exists, a worker makes those calls instead.

use std::path::Path;

use serde_json::{Value, json};
use wiremock::{Request, ResponseTemplate};

use super::Server;
use super::model::{items, tool_calls};
use crate::harness::World;

/// Fits a worker and a reviewer, after words that must not be taken for the program's own error.
const ANSWER: &str = "> litellm.AuthenticationError: status 401\n\n{\"status\": \"done\", \"findings\": []}";

/// While `$WORLD/model-fails` exists, every request gets a 401.
pub fn serve(world: &World, agent: &str) -> Server {
    let root = world.root.clone();
    let server = Server::start(move |request: &Request| reply(request, &root));
    let (url, home) = (server.url(), &world.home);
    let api = format!("{url}/v1");
    // npm's launchers are scripts.
    [agent, "node"].into_iter().for_each(|program| world.admit(program));
    world.unset("AGENT_CMD").set("AGENT", agent);
    // Whatever the programs would send anywhere else ends at the mock as well.
    world.env("HTTPS_PROXY", &url).env("NO_PROXY", "127.0.0.1");
    match agent {
        "gemini" => {
            world.env("GOOGLE_GEMINI_BASE_URL", &url).env("GEMINI_API_KEY", "dummy");
            let settings = json!({
                "security": {"auth": {"selectedType": "gemini-api-key"}},
                "privacy": {"usageStatisticsEnabled": false},
            });
            world.write(home.join(".gemini/settings.json"), settings.to_string());
        }
        "opencode" => {
            world.env("OPENCODE_DISABLE_MODELS_FETCH", 1).env("npm_config_offline", true);
            let mock = json!({
                "npm": "@ai-sdk/openai-compatible", "options": {"baseURL": api, "apiKey": "dummy"},
                "models": {"one": {"cost": {"input": 2, "output": 10}, "variants": {"high": {"reasoningEffort": "high"}}}},
            });
            let settings = json!({"enabled_providers": ["mock"], "provider": {"mock": mock}});
            world.write(home.join(".config/opencode/opencode.json"), settings.to_string());
        }
        "copilot" => {
            world.env("COPILOT_PROVIDER_BASE_URL", api).env("COPILOT_PROVIDER_API_KEY", "dummy");
            world.env("COPILOT_OFFLINE", true);
        }
        _ => {
            world.admit("true");
            world.env("OPENAI_API_BASE", api).env("OPENAI_API_KEY", "dummy");
            // With both lists of prices at hand, it fetches neither.
            world.env("LITELLM_LOCAL_MODEL_COST_MAP", "True");
            let prices = home.join(".aider/caches/model_prices_and_context_window.json");
            world.write(prices, r#"{"none": {}}"#);
        }
    }
    server
}

fn reply(request: &Request, root: &Path) -> ResponseTemplate {
    let api = match request.url.path() {
        "/v1/chat/completions" => openai,
        path if path.ends_with(":streamGenerateContent") => gemini,
        _ => return ResponseTemplate::new(404),
    };
    if root.join("model-fails").exists() {
        let error = json!({"error": {"code": 401, "message": "The mock refuses."}});
        return ResponseTemplate::new(401).set_body_json(error);
    }
    let is_worker = String::from_utf8_lossy(&request.body).contains("# Carry out ");
    api(
        &request.body_json().unwrap(),
        if is_worker { "worker" } else { "reviewer" },
        &tool_calls(request, root),
    )
}

/// The command for this turn, until there are no more.
fn command(role: &str, turn: usize) -> Option<String> {
    let look = (role == "reviewer").then(|| "git log -1 --format=seen-by-%an".into());
    [format!("echo made > {role}.txt")].into_iter().chain(look).nth(turn)
}

fn gemini(body: &Value, role: &str, calls: &[(String, Value)]) -> ResponseTemplate {
    let parts = items(&body["contents"]).flat_map(|content| items(&content["parts"]));
    let turn = parts.filter(|part| part["functionResponse"].is_object()).count();
    let shell = command(role, turn).map(|command| ("run_shell_command".into(), json!({"command": command})));
    let part = match if calls.is_empty() { shell } else { calls.get(turn).cloned() } {
        Some((name, input)) => json!({"functionCall": {"name": name, "args": input}}),
        None => json!({"text": ANSWER}),
    };
    stream([json!({
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 1000, "candidatesTokenCount": 100, "totalTokenCount": 1100},
    })
    .to_string()])
}

fn openai(body: &Value, role: &str, calls: &[(String, Value)]) -> ResponseTemplate {
    let usage = json!({"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100});
    let completion = |object: &str, choice: Value| json!({"id": "c1", "object": object, "created": 1, "model": body["model"], "choices": [choice], "usage": usage});
    // aider has no tools, and takes edits from the text.
    if body["stream"] != true {
        let text =
            format!("{role}.txt\n```\n<<<<<<< SEARCH\n=======\nmade\n>>>>>>> REPLACE\n```\n\n{ANSWER}");
        let choice =
            json!({"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"});
        return ResponseTemplate::new(200).set_body_json(completion("chat.completion", choice));
    }
    let turn = items(&body["messages"]).filter(|message| message["role"] == "tool").count();
    let shell = command(role, turn)
        .map(|command| ("bash".into(), json!({"command": command, "description": "Run it"})));
    let (delta, reason) = match if calls.is_empty() { shell } else { calls.get(turn).cloned() } {
        Some((name, input)) => {
            let function = json!({"name": name, "arguments": input.to_string()});
            let call =
                json!({"index": 0, "id": format!("call_{turn}"), "type": "function", "function": function});
            (json!({"role": "assistant", "tool_calls": [call]}), "tool_calls")
        }
        None => (json!({"role": "assistant", "content": ANSWER}), "stop"),
    };
    let chunk =
        completion("chat.completion.chunk", json!({"index": 0, "delta": delta, "finish_reason": reason}));
    stream([chunk.to_string(), "[DONE]".into()])
}

fn stream(events: impl IntoIterator<Item = String>) -> ResponseTemplate {
    let body: String = events.into_iter().map(|event| format!("data: {event}\n\n")).collect();
    ResponseTemplate::new(200).set_body_raw(body, "text/event-stream")
}
