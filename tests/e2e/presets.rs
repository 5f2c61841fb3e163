//! The real `gemini`, `opencode`, `copilot` and `aider`, with dummy keys, against a mock model on loopback.

use serde_json::json;

use crate::harness::mocks::{Server, chat};
use crate::harness::*;

/// One run, which a 401 stops and a second start delivers. Gives what the model was sent.
fn recovers_from_a_401(w: &World, agent: &str, remedy: &str, names_its_cost: bool) -> String {
    let model = chat::serve(w, agent);
    w.set("TASK_ATTEMPTS", 1).set("REVIEW_CYCLES", 1).set("EFFORT_WORKER", "high");
    w.write("../home/private.txt", "walnut\n");
    w.write("work.md", format!("## Task 1: One\n\nSee @{}/private.txt now.\n", w.home.display()));
    w.write("../model-fails", "");
    w.withheld(w.full(), 1).says("is not logged in").says(remedy);
    let calls = w.metrics().remove(0)["calls"].take();
    assert_eq!(calls.as_array().unwrap().iter().filter(|call| call["ending"] != "unavailable").count(), 1);

    w.sh("rm ../model-fails");
    let ended = w.delivered(w.full(), &[]);
    assert_eq!(w.history(), "worker.txt");
    // The driver undoes a reviewer's edit, and so would hide a read-only mode that did not hold.
    lacks(&w.set_aside(), "reviewer.txt");
    assert_eq!(w.in_wt("git status --porcelain --ignored"), "!! .autopilot/", "{ended}");
    let (status, metrics, heard) = (w.status(), w.metrics(), model.heard().concat());
    assert!(status["total_cost_usd"].as_f64() > Some(0.0), "{status}");
    let last = metrics[1]["calls"].as_array().unwrap().last().unwrap();
    assert!(
        last["input_tokens"].as_u64() >= Some(1000) && last["cost_is_estimate"] != names_its_cost,
        "{last}"
    );
    lacks(&heard, "walnut");
    w.nothing_is_running();
    heard
}

#[test]
#[ignore = "needs gemini"]
fn gemini_recovers_from_a_401() {
    let w = World::new();
    let heard = recovers_from_a_401(w.set("MODEL", "gemini-2.5-pro"), "gemini", "GEMINI_API_KEY", false);
    has(&heard, "seen-by-Dev");
    lacks(heard.rsplit("functionDeclarations").next().unwrap(), r#""name":"enter_plan_mode""#);
}

#[test]
#[ignore = "needs opencode"]
fn opencode_recovers_from_a_401() {
    let w = World::new();
    let heard = recovers_from_a_401(w.set("MODEL", "mock/one"), "opencode", "opencode auth login", true);
    has(&heard, "seen-by-Dev");
    has(&heard, r#""reasoning_effort":"high""#);
}

#[test]
#[ignore = "needs copilot"]
fn copilot_recovers_from_a_401() {
    let w = World::new();
    let heard = recovers_from_a_401(w.set("MODEL", "gpt-4.1"), "copilot", "copilot login", false);
    has(&heard, "seen-by-Dev");
    has(&heard, r#""reasoning_effort":"high""#);
}

#[test]
#[ignore = "needs aider"]
fn aider_recovers_from_a_401() {
    let w = World::new();
    w.sh("git config --global --remove-section user");
    for who in ["AUTHOR", "COMMITTER"] {
        w.env(&format!("GIT_{who}_NAME"), "Dev").env(&format!("GIT_{who}_EMAIL"), "dev@example.com");
    }
    let heard = recovers_from_a_401(w.set("MODEL", "o3"), "aider", "OPENAI_API_KEY", true);
    has(&heard, r#""reasoning_effort":"high""#);
    lacks(&w.sh("cat .git/config"), "[user]");
}

/// The worker's file tool writes into the main checkout, and then into a worktree that lies beside
/// that checkout or inside it. `tool` is its name, and the names of its path and its content.
pub fn is_denied_the_main_checkout(serve: impl Fn(&World) -> Server, tool: [&str; 3], denial: &str) {
    let [name, path, content] = tool;
    for base in ["home/wt", "app/.wt"] {
        let w = World::new();
        let model = serve(&w);
        w.write("../tool", ":");
        w.write("docs/guide.txt", "mine\n");
        w.set("WORKTREE_BASE", w.root.join(base).display()).set("TASK_ATTEMPTS", 1);
        let files = [w.repo.join("docs/stray.txt"), w.root.join(base).join("app/work/made.txt")];
        let calls = files.map(|file| json!([name, {path: file, content: "made\n"}]));
        w.write("../tool-calls", json!(calls).to_string());
        w.full_with("--until 04-implement").exits(0);
        // The driver undoes such a write, and so would hide a rule that did not hold.
        has(&model.heard().concat(), denial);
        assert_eq!(w.sh("ls docs; git show feature/work:made.txt"), "guide.txt\nmade");
    }
}

#[test]
#[ignore = "needs gemini"]
fn gemini_is_denied_the_main_checkout() {
    let serve = |w: &World| chat::serve(w.set("MODEL", "gemini-2.5-pro"), "gemini");
    is_denied_the_main_checkout(serve, ["write_file", "file_path", "content"], "Path not in workspace");
}

#[test]
#[ignore = "needs opencode"]
fn opencode_is_denied_the_main_checkout() {
    let serve = |w: &World| chat::serve(w.set("MODEL", "mock/one"), "opencode");
    is_denied_the_main_checkout(serve, ["write", "filePath", "content"], "a rule which prevents you");
}

#[test]
#[ignore = "needs copilot"]
fn copilot_is_denied_the_main_checkout() {
    let serve = |w: &World| chat::serve(w.set("MODEL", "gpt-4.1"), "copilot");
    is_denied_the_main_checkout(serve, ["create", "path", "file_text"], "denied due to the following rules");
}

#[test]
fn a_program_that_is_missing_is_refused_with_its_package() {
    let w = World::new();
    w.refused(w.set("FALLBACK_AGENT", "opencode").full(), 1).says("opencode-ai");
    w.refused(w.unset("FALLBACK_AGENT").set("CODEX_CMD", "aider").full(), 1).says("aider-chat");
    w.unset("CODEX_CMD").unset("AGENT_CMD");
    w.refused(w.set("AGENT", "copilot").full(), 1).says("@github/copilot");
    w.set("AGENT", "gemini").run("doctor").exits(1).says("@google/gemini-cli");
}

#[test]
fn a_subscription_withholds_the_programs_own_key() {
    let w = World::new();
    w.program("../bin/gemini", r#"echo "${GEMINI_API_KEY-none} $*" > "$WORLD/seen"; exit 41"#);
    w.unset("AGENT_CMD").set("AGENT", "gemini").env("GEMINI_API_KEY", "dummy");
    w.withheld(w.full(), 1).says("billed to that key");
    has(&w.sh("cat ../seen"), "dummy ");
    w.withheld(w.set("BILLING", "subscription").full(), 1).says("sign in");
    has(&w.sh("cat ../seen"), "none ");
    lacks(&w.sh("cat ../seen"), "--model");
}
