//! Every way in which a call can end, and the one policy for it.

use crate::harness::*;

/// A world in which a spent attempt blocks the task.
fn one_attempt() -> World {
    let w = World::new();
    w.set("TASK_ATTEMPTS", 1);
    w
}

fn resets(w: &World) -> i64 {
    w.reached("resets").parse().unwrap()
}

#[test]
fn a_usage_limit_is_waited_out_and_spends_no_attempt() {
    let w = one_attempt();
    w.script("worker", &["echo x > half.txt; usage_limit 3", "feature"]);
    w.delivered(w.full(), &["half.txt", "feat_1.sh"]).says("usage limit");
    assert!(w.calls("worker")[1].began >= resets(&w));
}

#[test]
fn a_long_wait_counts_down_is_announced_and_can_be_interrupted() {
    let w = one_attempt();
    w.set("NOTIFY_CMD", "cat >> $WORLD/notices").script("worker", &["usage_limit 3600"]);
    let mut terminal = w.terminal("--full work.md");
    terminal.shows(" to go");
    let notice = json_lines(&w.reached("notices")).remove(0);
    assert_eq!([&notice["name"], &notice["outcome"], &w.status()["outcome"]], ["work", "waiting", "waiting"]);
    terminal.control('c').wait().exits(130);
    assert_eq!(w.roles(), "worker");
}

#[test]
fn a_limit_beyond_the_longest_wait_stops_the_run() {
    let w = one_attempt();
    w.script("worker", &["usage_limit 3600", "feature"]);
    w.withheld(w.set("MAX_WAIT", "10m").full(), 3).says("AUTOPILOT_MAX_WAIT");
    assert_eq!(w.status()["tasks"][0]["attempts"], 0);
    w.delivered(w.full(), &["feat_1.sh"]);
}

#[test]
fn the_fallback_serves_during_a_limit() {
    let w = one_attempt();
    w.set("FALLBACK_AGENT", "agent second").script("worker", &["usage_limit 3600", "feature"]);
    w.delivered(w.full(), &["feat_1.sh"]);
    let agents: Vec<String> = w.all_calls().into_iter().map(|call| call.args).collect();
    assert_eq!(agents, ["", "second", "second", "second"]);
}

#[test]
fn the_main_agent_returns_after_its_limit() {
    let w = one_attempt();
    w.set("FALLBACK_AGENT", "agent second").script("worker", &["usage_limit 2", "feature; sleep 3"]);
    w.delivered(w.full(), &["feat_1.sh"]);
    assert_eq!(w.calls("reviewer")[0].args, "");
}

#[test]
fn an_overload_is_retried_and_spends_no_attempt() {
    let w = one_attempt();
    w.script("worker", &["api_error server_error", "feature"]);
    w.delivered(w.full(), &["feat_1.sh"]).says("trying again");
}

#[test]
fn what_only_a_person_can_mend_stops_at_once_and_spends_no_attempt() {
    let w = one_attempt();
    let endings = [
        ("api_error authentication_failed no_credential", "log in"),
        ("api_error billing_error", "add credit"),
        ("api_error model_not_found", "AUTOPILOT_MODEL"),
        ("echo \"error: unknown option '--fast'\" >&2; exit 1", "--fast"),
    ];
    for (calls, (ending, remedy)) in (1..).zip(endings) {
        w.withheld(w.script("worker", &[ending]).full(), 1).says(remedy);
        assert_eq!(w.all_calls().len(), calls, "{ending}");
    }
    w.delivered(w.script("worker", &["feature"]).full(), &[]);
    assert_eq!(w.status()["tasks"][0]["attempts"], 1);
}

/// The first call leaves a file and ends so. That spends an attempt, and the next call finds the file.
#[track_caller]
fn is_cut_short(w: &World, ending: &str, words: &str) {
    w.script("worker", &[&format!("echo x > half.txt; {ending}"), "feature"]);
    w.delivered(w.full(), &["half.txt", "feat_1.sh"]).says(words);
    assert_eq!(w.status()["tasks"][0]["attempts"], 2);
    w.nothing_is_running();
}

#[test]
fn silence_is_cut_short() {
    is_cut_short(World::new().set("IDLE_TIMEOUT", "2s"), "hang", "silent");
}

#[test]
fn endless_chatter_is_cut_short() {
    let chatter = "while sleep 0.2; do echo working; done";
    is_cut_short(World::new().set("IDLE_TIMEOUT", "2s").set("CALL_TIMEOUT", "3s"), chatter, "out of time");
}

#[test]
fn a_call_at_its_cost_cap_is_cut_short() {
    is_cut_short(&World::new(), r#"fail '"subtype":"error_max_budget_usd"'"#, "cap for one call");
}

#[test]
fn a_running_tool_is_not_silence() {
    let w = one_attempt();
    w.set("IDLE_TIMEOUT", "2s").script("worker", &["starts_tool; sleep 3; feature"]);
    w.full_with("--until 04-implement").exits(0);
}

const FAILURES: [&str; 6] = [
    r#"fail '"terminal_reason":"prompt_too_long"'"#,
    r#"fail '"stop_reason":"refusal"'"#,
    r#"fail '"subtype":"error_during_execution","structured_output":{"findings":[]}' 0"#,
    "kill -9 $$",
    "exit 0",
    "succeed; echo 'heap is exhausted' >&2; exit 1",
];

#[test]
fn a_failed_worker_is_never_a_success_however_good_its_tree() {
    let w = one_attempt();
    for (attempts, failure) in (1..).zip(FAILURES) {
        w.withheld(w.script("worker", &[&format!("feature; {failure}")]).full(), 3);
        assert_eq!(w.status()["tasks"][0]["attempts"], attempts, "{failure}");
    }
    w.full().says("heap is exhausted");
    assert!(w.status()["total_cost_usd"].as_f64().unwrap() >= 1.0, "failed calls cost too");
}

#[test]
fn a_failed_reviewer_is_tried_once_more_and_has_not_reviewed() {
    let w = World::new();
    for (starts, failure) in (1..).zip(FAILURES) {
        w.withheld(w.script("reviewer", &[failure]).full(), 1);
        assert_eq!(w.calls("reviewer").len(), 2 * starts, "{failure}");
    }
}

#[test]
fn what_the_model_or_a_tool_says_is_only_text() {
    let w = one_attempt();
    let quoted = "You've hit your usage limit. 429 rate_limit_error. Not logged in.";
    w.script("worker", &[&format!(r#"feature; say "{quoted}"; echo "{quoted}"; echo "{quoted}" >&2"#)]);
    w.delivered(w.full(), &[]);
    assert_eq!(w.roles(), "worker reviewer adversary");
}

#[test]
fn a_result_is_taken_from_an_agent_that_never_exits() {
    let w = one_attempt();
    w.script("worker", &["feature; succeed; hang"]);
    w.delivered(w.full(), &["feat_1.sh"]);
    w.nothing_is_running();
}

#[test]
fn time_asleep_is_no_time_out() {
    let w = one_attempt();
    w.set("CALL_TIMEOUT", "2s").script("worker", &["reach working; await woken; sleep 0.3; feature"]);
    let run = w.spawn("--full work.md --until 04-implement");
    w.reached("working");
    let run = run.signal(Signal::SIGSTOP);
    std::thread::sleep(std::time::Duration::from_millis(2500));
    w.write("../woken", "");
    run.signal(Signal::SIGCONT).wait().exits(0);
}

#[test]
fn the_usage_ceiling_holds_across_runs() {
    let w = World::new();
    w.set("USAGE_CEILING", 80).set("MAX_WAIT", "1m").script("worker", &["feature; window allowed 0.92 3600"]);
    w.withheld(w.full(), 3).says("AUTOPILOT_USAGE_CEILING");
    w.withheld(w.full_with("--name other"), 3).says("AUTOPILOT_USAGE_CEILING");
    assert_eq!(w.roles(), "worker");
    w.delivered(w.set("USAGE_CEILING", 95).full(), &[]);
}

#[test]
fn the_usage_ceiling_lifts_with_its_window() {
    let w = World::new();
    w.set("USAGE_CEILING", 80).script("worker", &["feature; window allowed 0.92 2"]);
    w.delivered(w.full(), &[]);
    assert!(w.calls("reviewer")[0].began >= resets(&w));
}
