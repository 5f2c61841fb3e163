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
    w.run("factory status").exits(0).says("Verify").never_says("08-verify");
    factory.signal(Signal::SIGINT).wait().exits(130);

    w.script("master", &["reach master; hang"]);
    let factory = w.spawn("factory start plans --action hold --managed");
    w.reached("master");
    factory.signal(Signal::SIGINT).wait().exits(130);
}

#[test]
fn the_command_to_go_on_keeps_the_terms_of_the_last_start() {
    let w = with_plans(&[("a", "none"), ("b", "none")]);
    w.run(&start("plans", "--action hold --max-workers 1 --max-cost 0.75")).exits(3);
    let said = w.run("factory resume").exits(0).out;
    let (_, command) = said.split_once("To go on: autopilot ").unwrap();
    w.run_in(w.repo.join("plans"), command).exits(3).says("of the cap of $0.75");
    w.run(&command.replace("0.75", "9")).exits(0);
    assert_eq!((states(&w), w.prs().len(), w.all_calls().len()), ("a:done b:done".into(), 0, 6));
    w.run("factory stop").exits(0).never_says("To go on");
}

#[test]
fn a_run_that_a_person_stops_stays_stopped_until_a_retry() {
    let w = with_plans(&[("a", "none"), ("b", "none")]);
    w.script("worker", &["hang", WORK]);
    let start = start("plans", "--action merge --max-workers 1");
    let factory = w.spawn(&start);
    w.reached("hanging");
    w.run("stop --now --name a").exits(0);
    factory.wait().exits(3).says("stopped with `autopilot stop`");
    assert_eq!(states(&w), "a:failed b:done");
    w.run("tell --name a be brief").exits(0).says("autopilot factory retry a");
    w.run("factory retry a").exits(0);
    w.run("tell --name a '- be exact'").exits(0).says("Next: autopilot factory start");
    w.run(&start).exits(0);
}

#[test]
fn a_job_with_a_question_frees_its_worker_and_an_answer_restarts_it() {
    let w = with_plans(&[("a", "none"), ("b", "none")]);
    w.set("ANSWER_WAIT", "10m").script("worker", &[crate::questions::ASKS, WORK]);
    let factory = w.spawn(&start("plans", "--action hold --max-workers 1"));
    reaches(&w, "a:failed b:done");
    assert_eq!(job(&w, "a")["question"], "Which currency?");
    w.run("tell --name a Euros").exits(0).says("The factory starts a again");
    factory.wait().exits(0).says("a  asked").never_says("failed");
    assert_eq!(worked(&w), "a b a");
}

#[test]
fn a_failure_that_no_supervisor_has_seen_can_be_retried() {
    let w = with_plans(&[("a", "none")]);
    w.set("TASK_ATTEMPTS", 1).script("worker", &["reach working; await go", WORK]);
    let start = start("plans", "--action merge");
    let factory = w.spawn(&start);
    w.reached("working");
    // Without the worker's identity on record, its end would be taken for a death.
    wait_for("the launch to be recorded", || {
        let path = std::fs::read_dir(w.repo.join(".git/autopilot/factories")).ok()?.next()?.ok()?.path();
        let jobs = rusqlite::Connection::open(path.join("factory.db")).ok()?;
        jobs.query_row("SELECT 1 FROM jobs WHERE work LIKE '%pid%'", [], |_| Ok(())).ok()
    });
    factory.signal(Signal::SIGKILL).wait();
    w.write(w.root.join("go"), "");
    reaches(&w, "a:failed");
    w.run("factory retry a").exits(0);
    assert_eq!(states(&w), "a:waiting");
    w.run(&start).exits(0);
}

#[test]
fn a_project_that_cannot_be_read_any_more_ends_the_factory() {
    let w = with_plans(&[("a", "none"), ("b", "a")]);
    w.script("worker", &[&format!("reach working; await go; {WORK}")]);
    let factory = w.spawn(&start("plans", "--action merge"));
    w.reached("working");
    w.write("plans/bad.json", "{");
    wait_for("the hold", || status(&w)["hold"].as_str().map(|hold| has(hold, "bad.json")));
    w.write(w.root.join("go"), "");
    let ended = factory.wait().exits(3);
    let (_, cause) = ended.err.split_once("the factory stopped because").unwrap();
    has(cause, "bad.json");
    has(cause, "; no job failed");
    assert_eq!(states(&w), "a:done b:waiting");
}
