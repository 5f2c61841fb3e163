//! Watching, pausing, stopping and killing a factory.

use super::*;

fn worker_pid(w: &World, run: &str) -> String {
    serde_json::from_str::<Value>(&w.read(format!(".git/autopilot/runs/{run}/lease"))).unwrap()["pid"]
        .to_string()
}

#[test]
fn a_killed_supervisor_adopts_live_workers_and_resumes_dead_ones() {
    let w = with_plans(&[("a", "none"), ("b", "none"), ("c", "a, b")]);
    w.script("worker", &[&format!(r#"reach "at-${{PWD##*/}}"; await go; {WORK}"#)]);
    let start = start("plans", "--action merge");
    let first = w.spawn(&start);
    let [_, orphan] = ["at-a", "at-b"].map(|name| w.reached(name));
    w.run(&start).exits(3).says("already running");
    first.signal(Signal::SIGKILL).wait();
    w.sh(&format!("kill -9 {}", worker_pid(&w, "b")));
    reaches(&w, "a:running b:waiting c:waiting");

    let second = w.spawn(&start);
    wait_for("the second call", || (w.calls("worker").len() == 3).then_some(()));
    assert!(!is_alive(&orphan));
    w.write(w.root.join("go"), "");
    second.wait().exits(0);
    assert!(worked(&w).ends_with("b c") && w.calls("reviewer").len() == 3, "{}", worked(&w));
    w.nothing_is_running();
}

#[test]
fn a_supervisor_killed_around_a_launch_doubles_nothing() {
    let start = start("plans", "--action merge");
    for point in 1.. {
        let w = with_plans(&[("a", "none")]);
        let ended = w.set("CRASH_AT", point).run(&start);
        w.unset("CRASH_AT").run(&start).exits(0);
        assert_eq!(w.roles(), "worker reviewer adversary", "at point {point}");
        if ended.code == 0 {
            assert!(point > 2);
            break;
        }
    }
}

#[test]
fn it_is_detached_paused_stopped_and_resumed() {
    let w = with_plans(&[("a", "none"), ("b", "none"), ("c", "a, b")]);
    w.script("worker", &[&format!("reach first; await go; {WORK}"), "hang", WORK]);
    let start = start("plans", "--action merge --max-workers 1");
    w.run(&format!("{start} --detach")).exits(0).says("in the background").says("3 waiting");
    w.reached("first");
    let watch = w.spawn("factory status --watch");
    w.run("factory pause plans").exits(0);
    w.write(w.root.join("go"), "");
    reaches(&w, "a:done b:waiting c:waiting");
    wait_for("the hold", || status(&w)["hold"].as_str().map(|hold| has(hold, "paused")));
    let table = w.run("factory status").exits(0).says("waits for b").says("$0.75").out;
    assert!(table.find("waiting  b").unwrap() < table.find("done     a").unwrap(), "{table}");
    let graph = w.run("factory status --graph").exits(0).out;
    assert!(graph.starts_with("flowchart") && graph.matches(" --> ").count() == 2, "{graph}");
    assert_eq!(job(&w, "c")["blocked_by"], serde_json::json!(["a", "b"]));

    w.run("factory resume").exits(0);
    w.reached("hanging");
    w.run("factory stop").exits(0).says("has stopped");
    watch.wait().exits(0).says("No supervisor");
    w.nothing_is_running();
    w.run(&start).exits(0);
    assert_eq!(worked(&w), "a b b c");
}

#[test]
fn an_interrupt_or_a_stop_leaves_no_worker() {
    let w = with_plans(&[("a", "none")]);
    w.script("worker", &["hang"]);
    for (signal, code) in [(Some(Signal::SIGINT), 130), (Some(Signal::SIGKILL), 137), (None, 0)] {
        let factory = w.spawn(&start("plans", "--action merge"));
        w.reached("hanging");
        let factory = signal.into_iter().fold(factory, |factory, signal| factory.signal(signal));
        if code != 130 {
            w.run("factory stop").exits(0).says("has stopped");
        }
        factory.wait().exits(code);
        w.nothing_is_running();
        assert_eq!(states(&w), "a:waiting");
        w.sh("rm $WORLD/hanging");
    }
}

#[test]
fn runs_are_verified_unless_that_is_turned_off() {
    let w = with_plans(&[("a", "none")]);
    w.script("test-plan", &["hang"]);
    let factory = w.spawn("factory start plans --action hold");
    w.reached("hanging");
    assert_eq!(job(&w, "a")["reason"], "08-verify");
    factory.signal(Signal::SIGINT).wait().exits(130);

    w.script("master", &["reach master; hang"]);
    let factory = w.spawn("factory start plans --action hold --managed");
    w.reached("master");
    factory.signal(Signal::SIGINT).wait().exits(130);
}
