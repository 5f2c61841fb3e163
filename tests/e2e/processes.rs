//! One driver at a time, and nothing that outlives its step.

use crate::harness::*;

/// Starts a process that leaves its process group, and notes it in `$WORLD/<name>`.
fn daemon(name: &str, first: &str) -> String {
    format!(
        "(set -m; bash -c '{first}; echo $$ > $WORLD/{name}; exec sleep 600' &)
        until [ -s $WORLD/{name} ]; do sleep 0.02; done"
    )
}

#[test]
fn a_second_start_is_refused_while_the_first_runs() {
    let w = World::new();
    w.script("worker", &["reach working; await go; feature"]);
    let first = w.spawn("--full work.md");
    w.reached("working");
    w.full().exits(3).says("already running");
    w.run("clean --name work").exits(3);
    let status = w.status();
    assert_eq!([&status["outcome"], &status["in_flight"]["step"]], ["running", "04-implement"]);
    w.write("../go", "");
    w.delivered(first.wait(), &[]);
    assert!(w.status()["in_flight"].is_null() && w.calls("worker").len() == 1);
}

#[test]
fn runs_of_one_repository_work_side_by_side() {
    let w = World::new();
    w.script("worker", &["reach ${PWD##*/}; await a; await b; await c; feature"]);
    for run in ["a", "b", "c"].map(|name| w.spawn(&format!("--full work.md --name {name}"))) {
        run.wait().exits(0);
    }
    assert_eq!(w.calls("worker").len(), 3);
    assert_eq!(w.remote("for-each-ref refs/heads/feature").lines().count(), 3);
}

#[test]
fn a_lease_whose_pid_was_given_out_again_is_dead() {
    let w = World::new();
    w.full_with("--until 01-worktree").exits(0);
    let bystander = w.sh("sleep 600 & echo $!");
    let identity = format!(r#"{{"pid":{bystander},"start":1}}"#);
    w.write(w.ledger().with_file_name("lease"), &identity);
    assert!(w.status()["in_flight"].is_null());
    w.run("stop --now --name work").exits(0).says("not running");
    w.write(w.ledger().with_file_name("lease"), &identity);
    w.delivered(w.full(), &[]);
    assert!(is_alive(&bystander));
}

#[test]
fn what_a_call_started_ends_with_it_and_a_bystander_does_not() {
    let w = World::new();
    let bystander = w.sh("sleep 600 & echo $!");
    w.script("worker", &[&format!("{}; feature", daemon("stubborn", r#"trap "" TERM HUP"#))]);
    w.script("reviewer", &["! kill -0 $(< $WORLD/stubborn) || touch $WORLD/outlived"]);
    w.delivered(w.full(), &[]);
    assert!(!w.saw("outlived") && is_alive(&bystander));
}

#[test]
#[ignore = "needs setsid, and so Linux"]
fn a_process_that_left_its_session_and_its_environment_is_found() {
    let w = World::new();
    w.admit("setsid");
    let escape = "(setsid env -i WORLD=$WORLD $WORLD/bin/bash -c 'echo $$ > $WORLD/escaped; exec $WORLD/bin/sleep 600' &)";
    w.script("worker", &[&format!("sleep 0.05; {escape}; await escaped; feature")]);
    w.delivered(w.full(), &[]);
    assert!(!is_alive(&w.reached("escaped")));
}

#[test]
fn what_a_check_started_ends_with_it() {
    let w = World::new();
    w.delivered(w.set("VERIFY_CMD", format!("sleep 600 & {VERIFY}")).full(), &[]);
    w.nothing_is_running();
}

#[test]
fn a_check_that_hangs_is_ended_and_fails() {
    let w = World::new();
    w.set("CHECK_TIMEOUT", "2s").set("TASK_ATTEMPTS", 1).script("worker", &["echo 'sleep 600' >> add.sh"]);
    w.withheld(w.full(), 3);
    w.nothing_is_running();
}

#[test]
fn a_shared_daemon_is_spared_by_its_name() {
    let w = World::new();
    w.program("../bin/build-cache", "echo $$ > $WORLD/cache; while sleep 1; do :; done");
    w.set("KEEP_PROCESSES", "build-cache").script("worker", &["build-cache & await cache; feature"]);
    w.delivered(w.full(), &[]);
    assert!(is_alive(&w.reached("cache")));
}

#[test]
fn each_signal_ends_the_agents_tree_advances_nothing_and_spends_no_attempt() {
    let w = World::new();
    w.set("TASK_ATTEMPTS", 1);
    for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP] {
        w.script("worker", &[&format!("echo x > {signal}.txt; {}; hang", daemon(signal.as_str(), ":"))]);
        let run = w.spawn("--full work.md");
        w.reached(signal.as_str());
        w.withheld(run.signal(signal).wait(), 130);
        w.nothing_is_running();
        assert_eq!([&w.status()["phase"], &w.status()["outcome"]], ["plan_approved", "interrupted"]);
        has(&w.set_aside(), &format!("{signal}.txt"));
    }
    w.delivered(w.script("worker", &["feature"]).full(), &["SIGINT.txt", "SIGTERM.txt", "SIGHUP.txt"]);
}

#[test]
fn an_agent_may_tidy_up_after_one_ctrl_c_and_not_after_two() {
    for (presses, is_tidied) in [(1, true), (2, false)] {
        let w = World::new();
        let tidy = "reach asked; for _ in {1..13}; do sleep 0.1; done; reach tidied; exit";
        w.script("worker", &[&format!("trap '{tidy}' TERM; reach working; await never")]);
        let run = w.spawn("--full work.md");
        w.reached("working");
        let mut run = run.signal(Signal::SIGINT);
        w.reached("asked");
        if presses == 2 {
            run = run.signal(Signal::SIGINT);
        }
        run.wait().exits(130);
        w.nothing_is_running();
        assert_eq!(w.saw("tidied"), is_tidied);
    }
}

#[test]
fn after_a_crash_the_next_start_first_ends_what_was_left() {
    let w = World::new();
    let first = format!("echo x > half.txt; {}; hang", daemon("daemon", ":"));
    w.set("TASK_ATTEMPTS", 1).script("worker", &[&first, "reach working; await go; feature"]);
    let run = w.spawn("--full work.md");
    let orphan = w.reached("hanging");
    run.signal(Signal::SIGKILL).wait();
    assert!(is_alive(&orphan));
    assert_eq!(w.status()["outcome"], "interrupted");
    let run = w.spawn("--full work.md");
    w.reached("working");
    assert!(!is_alive(&orphan) && !is_alive(&w.reached("daemon")));
    w.write("../go", "");
    w.delivered(run.wait(), &["half.txt", "feat_1.sh"]);
}
