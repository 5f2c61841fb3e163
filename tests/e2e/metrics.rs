//! The metrics line of each start, the queue, and `stats`.

use serde_json::json;

use crate::harness::*;

/// One start that is blocked, and one that fixes a finding and delivers.
fn two_starts() -> World {
    let w = World::new();
    w.set("TASK_ATTEMPTS", 1).script("worker", &["cost=2", "feature"]);
    w.script("reviewer", &["finds important overflow", ":"]);
    w.full().exits(3);
    w.full().exits(0);
    w
}

#[test]
fn each_line_has_its_own_starts_cost_and_stats_adds_them_up() {
    let w = two_starts();
    let lines = w.metrics();
    let gist: Vec<_> =
        lines.iter().map(|l| json!([l["ticket"], l["outcome"], l["final_action"], l["cost_usd"]])).collect();
    assert_eq!(gist, [json!(["work", "blocked", null, 2.0]), json!(["work", "delivered", "pr", 1.5])]);
    assert_eq!(lines[1]["per_phase"]["05-review-cycles"]["cost"], 1.25);
    assert_eq!(lines[1]["findings_by_source"]["reviewer"]["fixed"], 1);

    let stats = w.run_in(&w.home, "stats --json").exits(0).json();
    assert_eq!(stats["cost_usd"], 3.5);
    assert_eq!(stats["by_role"]["worker"]["cost_usd"], 2.25);
    assert_eq!(stats["outcomes"], json!({"blocked": 1, "delivered": 1}));
    w.run("stats").exits(0).says("Implement").says("adversary").says("$2.25").says("█");
    let csv = w.run("stats --csv").exits(0).out;
    assert_eq!(csv.lines().count(), 1 + w.all_calls().len());
}

#[test]
fn an_error_an_interrupt_and_a_crash_each_leave_a_line() {
    let w = World::new();
    w.script("worker", &["api_error billing_error", "reach SIGINT; hang", "reach SIGKILL; hang", "feature"]);
    w.full().exits(1);
    for signal in [Signal::SIGINT, Signal::SIGKILL] {
        let run = w.spawn("--full work.md");
        w.reached(signal.as_str());
        run.signal(signal).wait();
    }
    w.full().exits(0);
    let lines = w.metrics();
    let outcomes: Vec<_> = lines.iter().map(|line| &line["outcome"]).collect();
    assert_eq!(outcomes, ["error", "interrupted", "interrupted", "delivered"]);
}

#[test]
fn metrics_can_be_moved_piped_and_turned_off() {
    let w = World::new();
    w.set("METRICS_FILE", "~/elsewhere.jsonl").set("METRICS_SINK", "cat >> $WORLD/sunk");
    w.full_with("--until 04-implement").exits(0);
    w.set("METRICS", "off").full().exits(0);
    assert_eq!(json_lines(&w.read("../sunk")).len(), 1);
    assert_eq!(w.read("../home/elsewhere.jsonl"), w.read("../sunk"));
    assert_eq!(w.run("stats --json").exits(0).json()["cost_usd"], 0.25);
}

#[test]
fn a_failing_sink_notifier_file_or_queue_only_warns() {
    let w = World::new();
    w.set("METRICS_SINK", "exit 1").set("NOTIFY_CMD", "no-such-notifier");
    w.set("METRICS_FILE", "notes.txt/runs.jsonl").set("QUEUE_DIR", "notes.txt/queue");
    let ended = w.delivered(w.full(), &[]).says("AUTOPILOT_METRICS_SINK").says("AUTOPILOT_NOTIFY_CMD");
    ended.says("runs.jsonl").says("AUTOPILOT_QUEUE_DIR");
}

#[test]
fn the_queue_gets_one_file_for_a_finished_run() {
    let w = World::new();
    w.set("QUEUE_DIR", "~/queue").full_with("--until 04-implement").exits(0);
    assert!(!w.home.join("queue").exists());
    w.full().exits(0);
    let entry = w.shell("bash", "cat ~/queue/* && rm ~/queue/*").exits(0).json();
    assert_eq!([&entry["action"], &entry["branch"]], ["pr", BRANCH]);
    w.full().exits(0);
    assert_eq!(w.sh("ls -A ~/queue"), "", "a file that was taken does not come back");
}

#[test]
fn stats_copes_with_no_lines_bad_lines_and_formulas() {
    let w = World::new();
    w.run("stats").exits(0).says("no run");
    w.set("MODEL", "=1+1").full_with("--until 04-implement").exits(0);
    w.sh("echo '{torn' >> ~/.local/state/autopilot/runs.jsonl");
    w.run("stats --csv").exits(0).says(",'=1+1,").says("1 line");
}
