//! `skill install`, and autopilot as an agent starts it.

use crate::harness::mocks::model;
use crate::harness::*;

const FILE: &str = "skills/autopilot/SKILL.md";
/// From the skill's description, which Claude Code lists to its model.
const LISTED: &str = "watches and reports on runs of the autopilot CLI";

fn install(w: &World, args: &str) -> String {
    let answer = w.run(&format!("skill install --json {args}")).exits(0).json();
    let one = |skill: &serde_json::Value| {
        let path = skill["path"].as_str().unwrap();
        has(&w.read(path), LISTED);
        let folder = path.strip_prefix(w.root.to_str().unwrap()).unwrap().strip_suffix(FILE).unwrap();
        format!("{} {folder}", skill["status"].as_str().unwrap())
    };
    answer["skills"].as_array().unwrap().iter().map(one).collect::<Vec<_>>().join(", ")
}

#[test]
fn it_goes_to_the_agents_that_are_present_or_named() {
    let w = World::new();
    w.refused(w.run("skill install"), 2);
    w.run("skill install emacs").exits(2).says("copilot");
    w.program("../bin/codex", "");
    w.sh("mkdir ~/.claude");
    assert_eq!(install(&w, ""), "installed /home/.claude/, installed /home/.agents/");
    assert_eq!(install(&w, "codex copilot"), "unchanged /home/.agents/, installed /home/.copilot/");
    let project = "installed /app/.claude/, installed /app/.agents/, installed /app/.github/";
    assert_eq!(install(&w, "--project"), project);
    w.env("CLAUDE_CONFIG_DIR", w.home.join("other").display());
    assert_eq!(install(&w, "claude"), "installed /home/other/");
    w.run_in("../home", "skill install --project").says("hint:").says("repository");
}

#[test]
fn an_edited_skill_is_kept_unless_forced() {
    let w = World::new();
    install(&w, "codex");
    w.sh(&format!("echo 'My own rule.' >> ~/.agents/{FILE}"));
    w.refused(w.run("skill install claude codex"), 3).says("--force");
    has(&w.read(w.home.join(".agents").join(FILE)), "My own rule.");
    assert_eq!(install(&w, "claude codex --force"), "installed /home/.claude/, replaced /home/.agents/");
}

#[test]
fn calls_get_the_provider_and_not_the_session_of_a_parent_agent() {
    let w = World::new();
    let session = ["CLAUDECODE", "CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_MESSAGING_SOCKET", "CODEX_THREAD_ID"];
    let provider = ["CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CONFIG_DIR", "ANTHROPIC_BASE_URL", "CODEX_HOME"];
    for name in session.iter().chain(&provider) {
        w.env(name, "given");
    }
    w.delivered(w.full(), &["feat_1.sh"]);
    for call in w.all_calls() {
        assert_eq!(session.map(|name| call.var(name)), [None; 4]);
        assert_eq!(provider.map(|name| call.var(name)), [Some("given"); 4]);
    }
}

#[test]
fn a_failure_under_the_sandbox_of_codex_names_it() {
    let w = World::new();
    w.write("../gh-trouble", "exit 4");
    w.env("CODEX_SANDBOX_NETWORK_DISABLED", 1);
    w.refused(w.run("start work.md"), 1).says("Codex's sandbox");
}

/// The run's own calls of Claude Code get on with their work only once the parent has exited.
#[test]
#[ignore = "needs claude"]
fn claude_lists_the_skill_and_starts_a_run_that_outlives_it() {
    let w = World::new();
    let model = model::serve(&w, "claude");
    install(&w, "claude");
    // Claude Code keeps a subscription's token from its commands.
    w.env("ANTHROPIC_API_KEY", "dummy");
    w.write(
        "../tool",
        r#"[ -n "$AUTOPILOT_ROLE" ] || exec autopilot start work.md > "$WORLD/started" 2>&1
        until [ -e "$WORLD/parent-gone" ]; do sleep 0.05; done
        echo made > "$AUTOPILOT_ROLE.txt""#,
    );
    // The mock ends a call only with a structured answer.
    w.sh(r#"claude -p go --allowedTools Bash --json-schema '{"type": "object", "properties": {}}'"#);
    has(&model.heard().concat(), LISTED);
    has(&w.read("../started"), "running in the background");
    w.write("../parent-gone", "");
    w.delivered(w.run("logs -f --name work"), &["worker.txt"]);
}

/// It starts no run here, since it stops waiting for a command after some seconds.
#[test]
#[ignore = "needs codex"]
fn codex_lists_the_skill() {
    for scope in ["", "--project"] {
        let w = World::new();
        let model = model::serve(&w, "codex");
        install(&w, &format!("codex {scope}"));
        w.write("../tool", "");
        w.sh("codex exec -s danger-full-access go");
        has(&model.heard().concat(), "- autopilot: ");
    }
}
