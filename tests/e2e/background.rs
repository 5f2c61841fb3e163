//! `start`, `stop`, and the notice that a run sends when it ends.

use crate::harness::mocks::linear::Linear;
use crate::harness::*;

fn wait_until_idle(w: &World) {
    wait_for("the run to end", || w.processes().is_empty().then_some(()));
}

#[test]
fn a_started_run_outlives_its_terminal_and_sends_a_notice() {
    let w = World::new();
    w.set("NOTIFY_CMD", "cat >> $WORLD/notices").script("worker", &["await go; feature"]);
    w.terminal("start work.md").wait().exits(0).says("background");
    w.run("start work.md").exits(3).says("already running");
    w.write("../go", "");
    wait_until_idle(&w);
    let notices = json_lines(&w.read("../notices"));
    assert_eq!(notices.len(), 1);
    assert_eq!([&notices[0]["name"], &notices[0]["outcome"]], ["work", "delivered"]);
    w.run("logs --name work").exits(0).says(&w.prs()[0].url);
}

#[test]
fn start_passes_on_its_flags_and_the_linear_key() {
    let w = World::new();
    let _linear = Linear::default().serve(&w);
    assert_eq!(w.run("start ENG-7 --name work --action hold --json").exits(0).json()["ticket"], "work");
    wait_until_idle(&w);
    assert_eq!(w.status()["outcome"], "held");
    assert_eq!(w.calls("research")[0].var("LINEAR_API_KEY"), None);
}

#[test]
fn start_makes_its_checks_in_the_foreground() {
    let w = World::new();
    w.refused(w.run("start missing.md"), 2).says("missing.md");
    w.refused(w.run("start missing.md --interactive"), 2).says("missing.md");
    w.write("../gh-trouble", "exit 4");
    w.refused(w.run("start work.md"), 1).says("gh auth login");
    w.nothing_is_running();
}

#[test]
fn stop_lets_the_attempt_finish() {
    let w = World::new();
    w.plan(2);
    w.script("worker", &["reach working; await go; feature"]);
    let run = w.spawn("--full work.md");
    w.reached("working");
    w.run("stop --name work").exits(0);
    w.write("../go", "");
    w.withheld(run.wait(), 0);
    let status = w.status();
    assert_eq!([&status["tasks"][0]["status"], &status["tasks"][1]["status"]], ["done", "open"]);
    w.run("stop --name work").exits(0).says("not running");
    w.delivered(w.full(), &["feat_1.sh", "feat_2.sh"]);
}

#[test]
fn stop_now_ends_the_call_and_the_next_start_continues_it() {
    let w = World::new();
    w.set("NOTIFY_CMD", "cat >> $WORLD/notices").script("worker", &["echo x > half.txt; hang", "feature"]);
    w.run("start work.md").exits(0);
    w.reached("hanging");
    w.run_in(&w.wt, "stop --now").exits(0);
    w.nothing_is_running();
    assert_eq!(json_lines(&w.read("../notices"))[0]["outcome"], "interrupted");
    w.delivered(w.full(), &["half.txt", "feat_1.sh"]);
}

#[test]
fn stop_ends_a_wait_for_a_limit() {
    let w = World::new();
    w.set("NOTIFY_CMD", "cat >> $WORLD/notices").script("worker", &["usage_limit 3600"]);
    let run = w.spawn("--full work.md");
    w.reached("notices");
    w.run("stop --name work").exits(0);
    w.withheld(run.wait(), 0);
}

#[test]
fn stop_ends_what_a_killed_driver_left() {
    let w = World::new();
    let run = w.script("worker", &["hang"]).spawn("--full work.md");
    w.reached("hanging");
    run.signal(Signal::SIGKILL).wait();
    w.run("stop --name work").exits(0);
    w.nothing_is_running();
}
