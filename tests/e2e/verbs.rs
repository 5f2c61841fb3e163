//! A run taken one step at a time.

use serde_json::json;

use crate::harness::*;

fn next(w: &World) -> String {
    w.run("next --name work").exits(0).out.trim().into()
}

#[test]
fn the_verbs_take_a_run_to_its_end_as_it_was_started() {
    let w = World::new();
    w.set("DEFAULT_ACTION", "preview").full_with("--verify --managed --until 01-worktree").exits(0);
    w.unset("DEFAULT_ACTION");
    let mut taken = Vec::new();
    while let step @ [_, ..] = next(&w).as_bytes() {
        let step = String::from_utf8_lossy(step);
        let report = w.run_in(&w.wt, &format!("step {step}")).exits(0).json();
        assert_eq!([&report["phase"], &report["rc"]], [&json!(step), &json!(0)]);
        assert_eq!(w.run("report --ticket work").exits(0).json(), report);
        taken.push(step.into_owned());
    }
    assert_eq!(
        taken.join(" "),
        "04-implement 05-review-cycles 07-visual-verify 07-checkpoint 08-verify 06-merged"
    );
    assert!(
        w.prs().is_empty() && w.calls("master").is_empty() && w.files(BRANCH).contains(&"feat_1.sh".into())
    );
    w.run("note --name work all is well").exits(0);
    let lines = json_lines(&w.read(w.wt.join(".autopilot/reports.jsonl")));
    assert_eq!((lines.len(), &lines[7]["note"]), (8, &json!("all is well")));
    assert_eq!(w.run("report --all --name work").exits(0).json(), json!(lines));
}

#[test]
fn a_refused_step_runs_and_records_nothing() {
    let w = World::new();
    w.set("VISUAL", "off").full_with("--until 04-implement").exits(0);
    let ledger = w.read(w.ledger());
    for (step, why) in [
        ("04-implement", "is done"),
        ("06-merged", "needs 05-review-cycles"),
        ("08-verify", "disabled"),
        ("07-visual-verify", "disabled"),
        ("02-research", "disabled"),
    ] {
        has(w.run(&format!("step {step} --name work")).exits(3).json()["error"].as_str().unwrap(), why);
    }
    assert_eq!(w.read(w.ledger()), ledger);
    w.script("reviewer", &["reach reviewing; await go"]);
    let running = w.spawn("step 05-review-cycles --name work");
    w.reached("reviewing");
    has(
        w.run("step 05-review-cycles --name work").exits(3).json()["error"].as_str().unwrap(),
        "already running",
    );
    assert_eq!(w.status()["in_flight"]["step"], "05-review-cycles");
    let waiting = w.spawn("report --wait --name work");
    w.write("../go", "");
    assert_eq!(waiting.wait().exits(0).json(), running.wait().exits(0).json());
}

#[test]
fn a_failed_step_is_a_report_and_may_be_taken_again() {
    let w = World::new();
    w.set("TASK_ATTEMPTS", 1).script("worker", &["break_add", "feature"]);
    w.full_with("--until 01-worktree").exits(0);
    let report = w.run("step 04-implement --name work").exits(3).json();
    assert_eq!(
        [&report["rc"], &report["outcome"], &report["next"]],
        [&json!(3), &json!("blocked"), &json!("04-implement")]
    );
    w.run("step 04-implement --name work").exits(0);
    w.in_wt("sed -e s/implement_done/plan_approved/ .autopilot/state.json > ../s && mv ../s .autopilot/state.json");
    assert_eq!(next(&w), "04-implement");
}

#[test]
fn a_service_outlives_a_step_and_not_the_last() {
    let w = World::new();
    w.full_with("--until 07-visual-verify").exits(0);
    w.run("runtime-start web --name work -- 'echo $$ > $WORLD/web; exec sleep 600'").exits(0);
    w.run("step 07-checkpoint --name work").exits(0);
    assert!(is_alive(&w.reached("web")));
    w.delivered(w.run("step 06-merged --name work"), &[]);
    w.nothing_is_running();
}

#[test]
fn waiting_for_a_killed_step_gives_no_earlier_report() {
    let w = World::new();
    w.script("worker", &["hang", "feature"]).full_with("--until 01-worktree").exits(0);
    let running = w.spawn("step 04-implement --name work");
    w.reached("hanging");
    running.signal(Signal::SIGKILL).wait().exits(137);
    w.run("report --wait --name work").exits(3).says("04-implement has no report");
    w.run("step 04-implement --name work").exits(0);
    assert_eq!(w.run("report --wait --name work").exits(0).json()["phase"], "04-implement");
}
