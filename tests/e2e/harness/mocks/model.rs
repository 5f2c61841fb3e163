//! A model behind Anthropic's Messages API and OpenAI's Responses API, for the real `claude` and `codex`.
//!
//! In every call it runs `$WORLD/tool`, and then gives the plainest answer that the call's schema allows.
//! A fixer is the exception: it says that it has fixed the cross reviewer's first finding.
//! Where `$WORLD/tool-calls` exists, Claude Code's worker makes those calls in place of running `tool`.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use wiremock::{Request, ResponseTemplate};

use super::Server;
use crate::harness::World;

/// While `$WORLD/model-fails` exists, requests fail as it says: `401`, or `limit` and the time of the reset.
pub fn serve(world: &World, agent: &str) -> Server {
    let root = world.root.clone();
    let server = Server::start(move |request: &Request| reply(request, &root));
    let url = server.url();
    world.admit(agent);
    world.unset("AGENT_CMD").set("AGENT", agent);
    // Whatever the programs would send anywhere else ends at the mock as well.
    world.env("HTTPS_PROXY", &url).env("NO_PROXY", "127.0.0.1");
    if agent == "claude" {
        // Only a subscription's login makes it report a usage limit as one.
        world.env("ANTHROPIC_BASE_URL", &url).env("CLAUDE_CODE_OAUTH_TOKEN", "dummy");
        world.env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", 1).env("DISABLE_AUTOUPDATER", 1);
    } else {
        // npm's launcher is a script.
        world.admit("node");
        world.env("CODEX_API_KEY", "dummy");
        let config = format!(
            "model_provider = 'mock'\ncheck_for_update_on_startup = false\nanalytics.enabled = false\n\
             features = {{ plugins = false, apps = false }}\n\
             model_providers.mock = {{ name = 'mock', base_url = '{url}/v1', env_key = 'CODEX_API_KEY' }}\n"
        );
        world.write(world.home.join(".codex/config.toml"), config);
    }
    server
}

fn reply(request: &Request, root: &Path) -> ResponseTemplate {
    let api = match request.url.path() {
        "/v1/messages" => anthropic,
        "/v1/responses" if request.method == "POST" => openai,
        // This makes a client that tries WebSockets first fall back at once.
        _ => return ResponseTemplate::new(if request.headers.contains_key("upgrade") { 426 } else { 404 }),
    };
    let failure = fs::read_to_string(root.join("model-fails")).unwrap_or_default();
    match failure.split_once(' ').unwrap_or((&failure, "")) {
        ("401", _) => error(401, json!({"type": "authentication_error", "code": "invalid_api_key"})),
        ("limit", resets) => {
            let at: i64 = resets.parse().unwrap();
            error(429, json!({"type": "usage_limit_reached", "plan_type": "plus", "resets_at": at}))
                .insert_header("anthropic-ratelimit-unified-status", "rejected")
                .insert_header("anthropic-ratelimit-unified-representative-claim", "five_hour")
                .insert_header("anthropic-ratelimit-unified-reset", resets)
        }
        _ => api(
            &request.body_json().unwrap(),
            &format!("bash {}", root.join("tool").display()),
            &tool_calls(request, root),
        ),
    }
}

/// The names and inputs in `$WORLD/tool-calls`, if this is a worker's request.
pub(super) fn tool_calls(request: &Request, root: &Path) -> Vec<(String, Value)> {
    match fs::read(root.join("tool-calls")) {
        Ok(list) if String::from_utf8_lossy(&request.body).contains("# Carry out ") => {
            serde_json::from_slice(&list).unwrap()
        }
        _ => Vec::new(),
    }
}

fn error(status: u16, mut error: Value) -> ResponseTemplate {
    error["message"] = "The mock refuses.".into();
    ResponseTemplate::new(status).set_body_json(json!({"type": "error", "error": error}))
}

fn anthropic(body: &Value, command: &str, calls: &[(String, Value)]) -> ResponseTemplate {
    let blocks: Vec<&Value> =
        items(&body["messages"]).flat_map(|message| items(&message["content"])).collect();
    let is_result = |block: &&Value| block["type"] == "tool_result";
    let (turn, has_acted) =
        (blocks.iter().copied().filter(is_result).count(), since_the_prompt(&blocks).iter().any(is_result));
    let answer = items(&body["tools"]).find(|tool| tool["name"] == "StructuredOutput");
    let uses = |name: &str, input: Value| {
        let block = json!({"type": "tool_use", "id": format!("toolu_{turn}"), "name": name, "input": {}});
        (block, json!({"type": "input_json_delta", "partial_json": input.to_string()}), "tool_use")
    };
    let (block, delta, stop_reason) = match answer {
        _ if turn < calls.len() => uses(&calls[turn].0, calls[turn].1.clone()),
        _ if !has_acted => uses("Bash", json!({"command": command})),
        Some(tool) => uses("StructuredOutput", plainest(&tool["input_schema"])),
        None => (
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": "That is all."}),
            "end_turn",
        ),
    };
    let usage = json!({"input_tokens": 1000, "output_tokens": 100});
    let message = json!({
        "id": format!("msg_{turn}"), "type": "message", "role": "assistant", "model": body["model"],
        "content": [], "usage": usage,
    });
    stream([
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage}),
        json!({"type": "message_stop"}),
    ])
}

fn openai(body: &Value, command: &str, _calls: &[(String, Value)]) -> ResponseTemplate {
    let schema = &body["text"]["format"]["schema"];
    if !is_strict(schema) {
        return error(400, json!({"code": "invalid_json_schema"}));
    }
    let input: Vec<&Value> = items(&body["input"]).collect();
    let has_acted =
        since_the_prompt(&input).iter().any(|item| item["type"].to_string().contains("call_output"));
    let call_id = format!("call_{}", input.len());
    // Recent models reach every tool through one that runs JavaScript.
    let is_scripted = body.to_string().contains(r#""name":"exec""#);
    let arguments = json!({"cmd": command, "login": false}).to_string();
    let item = if has_acted {
        let text = json!({"type": "output_text", "text": plainest(schema).to_string()});
        json!({"type": "message", "id": "msg_1", "role": "assistant", "content": [text]})
    } else if is_scripted {
        let script = format!("text(await tools.exec_command({arguments}));");
        json!({"type": "custom_tool_call", "call_id": call_id, "name": "exec", "input": script})
    } else {
        json!({"type": "function_call", "call_id": call_id, "name": "exec_command", "arguments": arguments})
    };
    let usage = json!({"input_tokens": 1000, "output_tokens": 100, "total_tokens": 1100});
    stream([
        json!({"type": "response.created", "response": {"id": "resp_1"}}),
        json!({"type": "response.output_item.done", "output_index": 0, "item": item}),
        json!({"type": "response.completed", "response": {"id": "resp_1", "usage": usage}}),
    ])
}

/// A resumed session has earlier prompts too.
fn since_the_prompt<'a>(parts: &'a [&'a Value]) -> &'a [&'a Value] {
    &parts[parts.iter().rposition(|part| part.to_string().contains("## Your answer")).unwrap_or(0)..]
}

fn stream(events: impl IntoIterator<Item = Value>) -> ResponseTemplate {
    let frame = |event: Value| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap());
    let body: String = events.into_iter().map(frame).collect();
    ResponseTemplate::new(200).set_body_raw(body, "text/event-stream")
}

pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn plainest(schema: &Value) -> Value {
    let fields = schema["properties"].as_object().into_iter().flatten();
    match schema["type"].as_str() {
        _ if schema["items"]["properties"]["status"]["enum"][0] == "fixed" => {
            json!([{"id": "c1-c-001", "status": "fixed", "note": "text"}])
        }
        Some("object") => fields.map(|(name, field)| (name.clone(), plainest(field))).collect(),
        Some("array") => json!([]),
        Some("string") => json!("text"),
        _ => Value::Null,
    }
}

/// OpenAI takes only closed objects that require every key.
fn is_strict(schema: &Value) -> bool {
    let is_closed = schema["properties"].as_object().is_none_or(|fields| {
        schema["additionalProperties"] == false
            && fields
                .iter()
                .all(|(name, field)| items(&schema["required"]).any(|own| own == name) && is_strict(field))
    });
    is_closed && schema.get("items").is_none_or(is_strict)
}
