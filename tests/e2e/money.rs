//! What a call costs, and which account pays for it.

use serde_json::{Value, json};

use crate::harness::*;

/// Answers `auth status` as Claude Code does, and is otherwise the scripted agent.
const CLAUDE: &str = r#"[ "$1" = auth ] || exec agent "$@"
[ -n "$ANTHROPIC_API_KEY" ] || [ -e ~/login ] || { echo '{"loggedIn": false}'; exit 1; }
echo '{"loggedIn": true}'"#;

/// A worker's step that puts these lines out in place of the scripted agent's stream.
fn streams(events: &[Value]) -> String {
    let lines: String = events.iter().map(|event| format!("echo '{event}'\n")).collect();
    format!("{lines}exit 0")
}

fn has_estimate(answer: &Value, field: &str, usd: f64) {
    assert!(answer[field] == usd && answer["calls_of_estimated_cost"] == 1, "{answer}");
}

#[test]
fn the_cap_binds_an_agent_that_reports_only_tokens() {
    let w = World::new();
    let usage =
        json!({"input_tokens": 100_000_000, "cached_input_tokens": 90_000_000, "output_tokens": 1_000_000});
    let stream = streams(&[json!({"type": "turn.completed", "usage": usage})]);
    w.set("MODEL", "gpt-5.6-sol").set("NOTIFY_CMD", "cat > $WORLD/notice");
    w.script("worker", &[&format!("feature; {stream}")]);
    w.withheld(w.full(), 3).says("an estimated $96.00").says("AUTOPILOT_MAX_COST_USD");
    assert_eq!(w.roles(), "worker");
    for answer in [w.status(), w.view("state.json"), json_lines(&w.reached("notice")).remove(0)] {
        has_estimate(&answer, "total_cost_usd", 96.0);
    }
    has_estimate(&w.run("stats --json").json(), "cost_usd", 96.0);
    w.delivered(w.set("MAX_COST_USD", 100).full(), &[]);
    has_estimate(&w.run("handover --name work --json").json(), "cost_usd", 96.5);
    has(&w.prs()[0].body, "96.50 (estimated)");
}

#[test]
fn a_factory_shows_no_unknown_cost_as_zero() {
    let w = World::new();
    w.set("POLL_INTERVAL", "100ms").set("AGENT_CMD", r#"echo more >> notes.txt; echo '{"findings": []}'"#);
    w.write("plans/a.md", "# Plan a\n\n## Task 1: Do a\n");
    w.run("factory start plans --verify off --action hold").exits(0);
    let status = w.run("factory status --json").json();
    assert!(
        status["calls_of_unknown_cost"] == 3 && status["jobs"][0]["calls_of_unknown_cost"] == 3,
        "{status}"
    );
    w.run("factory status").says("unknown cost");
    let metrics = w.metrics().remove(0);
    assert_eq!(metrics["per_phase"]["04-implement"]["calls_of_unknown_cost"], 1, "{metrics}");
}

#[test]
fn a_login_wins_over_a_key_that_was_not_chosen() {
    let w = World::new();
    w.program("../bin/claude", CLAUDE);
    w.unset("AGENT_CMD").env("ANTHROPIC_API_KEY", "dummy").script("worker", &["api_error billing_error"]);
    let gets_the_key = |note: &str| {
        w.full().exits(1).says(note);
        w.all_calls().last().unwrap().var("ANTHROPIC_API_KEY").is_some()
    };
    assert!(gets_the_key("billed to that key"));
    w.write("../home/login", "");
    assert!(!gets_the_key("AUTOPILOT_BILLING=api"));
    w.set("AGENT_CMD", "claude -p");
    assert!(!gets_the_key("AUTOPILOT_BILLING=api"));
    w.env("ANTHROPIC_BASE_URL", "http://127.0.0.1:9");
    assert!(gets_the_key("billed to that key"));
    w.env("ANTHROPIC_BASE_URL", "").set("BILLING", "api");
    assert!(gets_the_key("has no credit"));
}

#[test]
fn the_other_agents_prefer_their_logins_too() {
    let stored = r#"{"openai": {"type": "oauth"}}"#;
    for (agent, key, login) in [
        ("codex", "CODEX_API_KEY", ".codex/auth.json"),
        ("gemini", "GEMINI_API_KEY", ".gemini/oauth_creds.json"),
        ("opencode", "OPENAI_API_KEY", ".local/share/opencode/auth.json"),
    ] {
        let w = World::new();
        w.program(
            &format!("../bin/{agent}"),
            r#"[ "$1" != login ] || { [ -e ~/.codex/auth.json ] && echo Logged in; }"#,
        );
        w.unset("AGENT_CMD").set("AGENT", agent).set("MODEL", "openai/gpt-5.5").env(key, "dummy");
        w.run("doctor").says(&format!("bills {key}"));
        w.write(w.home.join(login), stored);
        w.run("doctor").says(&format!("does not get {key}"));
    }
}

#[test]
fn opencode_is_called_only_with_a_model_that_the_user_chose() {
    let w = World::new();
    let refusal = streams(&[json!({"type": "error", "error": {"name": "ProviderAuthError"}})]);
    w.program("../bin/opencode", &format!("echo \"$*\" > \"$WORLD/seen\"\n{refusal}"));
    w.refused(w.set("MODEL", "a/b").set("FALLBACK_AGENT", "opencode").full(), 2).says("opencode.json");
    w.unset("MODEL").unset("FALLBACK_AGENT").unset("AGENT_CMD").set("AGENT", "opencode");
    w.refused(w.full(), 2).says("AUTOPILOT_MODEL");
    assert!(!w.saw("seen"));
    for (file, text, model) in [
        (
            ".local/state/opencode/model.json",
            r#"{"recent": [{"providerID": "a", "modelID": "picked"}]}"#,
            "a/picked",
        ),
        (".config/opencode/opencode.jsonc", r#"{"model": "a/set", /* mine */}"#, "a/set"),
    ] {
        w.write(w.home.join(file), text);
        w.full().exits(1).says("is not logged in");
        has(&w.read("../seen"), &format!("--model={model} "));
    }
}

#[test]
fn an_opencode_call_that_goes_on_past_its_cap_is_ended() {
    let w = World::new();
    let start = json!({"type": "step_start"});
    let finish = json!({"type": "step_finish", "part": {"tokens": {"input": 4_000_000}, "cost": 0}});
    w.program("../bin/opencode", &format!("echo '{start}'; echo '{finish}'; echo '{start}'; exec sleep 600"));
    w.unset("AGENT_CMD").set("AGENT", "opencode").set("MODEL", "unheard/of");
    w.withheld(w.full(), 3).says("reached the cap for one call").says("an estimated $60.00");
}
