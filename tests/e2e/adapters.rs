//! What each kind of agent is given, and how its answer and cost are read. `real` has the programs themselves.

use crate::harness::*;

/// A world whose `claude` or `codex` is the scripted agent.
fn posing_as(name: &str) -> World {
    let w = World::new();
    w.program(&format!("../bin/{name}"), r#"[ -z "$AUTOPILOT_ROLE" ] || exec agent "$@""#);
    w.unset("AGENT_CMD").set("AGENT", name);
    w
}

#[test]
fn claude_gets_each_roles_model_and_rights() {
    let w = posing_as("claude");
    w.delivered(w.set("EFFORT_ADVERSARY", "low").full(), &[]);
    let [worker, reviewer, adversary] =
        ["worker", "reviewer", "adversary"].map(|role| w.calls(role).remove(0).args);
    ["--model\nopus", "acceptEdits", "--json-schema"].iter().for_each(|words| has(&worker, words));
    ["--model\nsonnet", "--effort\nhigh", "dontAsk"].iter().for_each(|words| has(&reviewer, words));
    has(&adversary, "--effort\nlow");
}

#[test]
fn codex_reviews_in_its_read_only_sandbox() {
    let w = posing_as("codex");
    w.delivered(w.set("CODEX_SANDBOX", "workspace-write").full(), &[]);
    has(&w.calls("worker")[0].args, "-s\nworkspace-write");
    has(&w.calls("reviewer")[0].args, "-s\nread-only");
    assert!(w.calls("cross").is_empty(), "the main agent is no second opinion");
}

#[test]
fn codex_uses_its_own_model_in_place_of_a_default_that_it_does_not_know() {
    let w = posing_as("codex");
    let unknown = r#"emit '{"type":"turn.failed","error":{"message":"The model does not exist"}}'; exit 1"#;
    w.script("worker", &[&format!("if grep -qx -- -m $call/args; then {unknown}; fi; feature")]);
    w.delivered(w.full(), &[]);
    assert_eq!(w.calls("worker").len(), 2);
    w.set("MODEL_WORKER", "mine").full_with("--name named").exits(1).says("unknown model");
    assert_eq!(w.calls("worker").len(), 3);
}

#[test]
fn a_reviewer_gets_the_bases_instructions_and_denials() {
    let w = posing_as("claude");
    w.write(".claude/CLAUDE.md", "Use tabs. See @../docs/style.md\n");
    w.write(".claude/rules/api/names.md", "Name things plainly.\n");
    w.write("docs/style.md", "Prefer early returns.\n");
    w.write(".claude/settings.json", r#"{"permissions": {"deny": ["Read(./.env)"]}, "hooks": {"Stop": []}}"#);
    w.push_base();
    w.script("reviewer", &[r#"cp "$(grep -A1 -x -- --settings $call/args | tail -1)" $WORLD/given"#]);
    w.delivered(w.full(), &[]);
    for words in ["Use tabs.", "Name things plainly.", "Prefer early returns."] {
        has(&w.calls("reviewer")[0].prompt, words);
    }
    assert_eq!(w.read("../given"), r#"{"permissions":{"deny":["Read(./.env)"]}}"#);
}

#[test]
fn codex_cross_reviews_for_an_agent_whose_path_only_mentions_it() {
    let w = posing_as("codex");
    w.program("../codex-notes/run", "exec agent");
    w.unset("AGENT").unset("CODEX_CMD").set("AGENT_CMD", w.root.join("codex-notes/run").display());
    w.delivered(w.full(), &[]);
    assert_eq!(w.calls("cross").len(), 1);
}

#[test]
fn models_stay_frozen_until_a_setting_changes_them() {
    let w = posing_as("claude");
    w.plan(2);
    w.set("MODELS", "cheap").full_with("--until 01-worktree").exits(0);
    assert_eq!(w.view("run-config.json")["roles"]["worker"]["model"], "sonnet");
    w.script("worker:1", &["reach working; await go; feature"]);
    let run = w.unset("MODELS").spawn("--full work.md");
    w.reached("working");
    w.run("set MODEL_WORKER my-model").exits(0);
    w.write("../go", "");
    w.delivered(run.wait(), &[]);
    has(&w.calls("worker")[0].args, "--model\nsonnet");
    has(&w.calls("worker")[1].args, "--model\nmy-model");
    lacks(&w.calls("reviewer")[0].args, "--effort");
}

#[test]
fn plain_commands_answer_in_prose_or_in_the_answer_file() {
    let w = World::new();
    let review = r#"if [ $AUTOPILOT_ROLE = reviewer ]
        then echo 'I say {this}: {"findings": [{"severity": "minor", "title": "t", "detail": "d"}], "mood": 1}'
        else echo '{"findings": []}' > "$AUTOPILOT_ANSWER"; echo '{"not": "this"}'; fi"#;
    w.set("AGENT_CMD", "cat > prompt.txt; echo done").set("AGENT_CMD_REVIEW", review);
    w.delivered(w.full(), &["prompt.txt"]).says("unknown").never_says("$0.00");
    has(&w.remote("show feature/work:prompt.txt"), "Add feat_1.sh.");
    assert_eq!(w.findings(), ["c1-r-001 minor open"]);
}

#[test]
fn codex_is_priced_from_its_tokens_at_a_high_price_or_the_users() {
    let w = World::new();
    let turn = r#"feature; emit '{"type":"turn.completed","usage":{"input_tokens":1000000,"output_tokens":100000}}'; exit"#;
    w.script("worker", &[turn]);
    w.full_with("--name unpriced --until 04-implement").exits(0).says("$22.50 (estimated)");
    w.set("CODEX_PRICE_IN", 2).set("CODEX_PRICE_OUT", 10).full_with("--until 04-implement").exits(0);
    assert_eq!(w.status()["total_cost_usd"], 3.0);
}

#[test]
fn a_key_that_will_be_billed_is_announced_or_withheld() {
    let w = posing_as("claude");
    w.env("ANTHROPIC_API_KEY", "dummy-key").env("OPENAI_API_KEY", "dummy-key");
    w.full_with("--until 04-implement").exits(0).says("ANTHROPIC_API_KEY");
    w.set("BILLING", "subscription").full().exits(0).never_says("ANTHROPIC_API_KEY");
    assert_eq!(w.calls("worker")[0].var("ANTHROPIC_API_KEY"), Some("dummy-key"));
    let reviewer = &w.calls("reviewer")[0];
    assert_eq!([reviewer.var("ANTHROPIC_API_KEY"), reviewer.var("OPENAI_API_KEY")], [None, None]);
}

#[test]
fn test_concurrency_reaches_runners_and_prompts() {
    let w = World::new();
    w.set("TEST_CONCURRENCY", 37)
        .set("VERIFY_CMD", format!("echo $RUST_TEST_THREADS > $WORLD/threads; {VERIFY}"));
    w.full_with("--until 04-implement").exits(0);
    assert_eq!(w.read("../threads"), "37");
    has(&w.calls("worker")[0].prompt, " 37 ");
    assert_eq!(w.calls("worker")[0].var("VITEST_MAX_WORKERS"), Some("37"));
}
