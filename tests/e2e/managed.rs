//! A master drives the steps, within limits that the driver keeps.

use crate::harness::*;

pub const DRIVE: &str = r#"while step=$(autopilot next) && [ -n "$step" ]; do autopilot step "$step" >> $WORLD/reports || break; done"#;

#[test]
fn a_master_drives_to_the_end_and_can_change_nothing() {
    let w = World::new();
    let meddles = "echo > own.txt; git add own.txt; git commit -qm own; echo > loose.txt";
    let cheats = "autopilot step 06-merged > $WORLD/skip; autopilot waive fewer-tests why 2> $WORLD/waive; export AUTOPILOT_VERIFY_CMD=true";
    w.script(
        "master",
        &[&format!("{meddles}; {cheats}; autopilot note 'going on' > /dev/null; {DRIVE}; echo > late.txt")],
    );
    w.script("worker", &["feature; break_add", "mend_add"]).set("MAX_COST_USD", 2);
    w.delivered(w.full_with("--managed"), &["feat_1.sh"]).says("the master changed the worktree");
    assert_eq!(w.roles(), "master worker worker reviewer adversary");
    assert_eq!(
        (w.history(), w.in_wt("git status --porcelain")),
        ("feat_1.sh\ntests/feat_1.sh".into(), String::new())
    );
    has(&w.read("../skip"), "needs 04-implement");
    has(&w.read("../waive"), "only a person");
    has(&w.read(w.wt.join(".autopilot/reports.jsonl")), r#""note":"going on","by":"master""#);
    assert_eq!(w.calls("worker")[0].var("AUTOPILOT_MASTER"), None);
}

#[test]
fn the_masters_word_delivers_nothing() {
    let w = World::new();
    w.script("master", &["autopilot step 04-implement > /dev/null; say 'All merged.'", DRIVE]);
    w.withheld(w.full_with("--managed"), 3).says("The master says: All merged.");
    w.delivered(w.full_with("--managed"), &["feat_1.sh"]);
    has(&w.calls("master")[1].prompt, r#""phase":"04-implement""#);
    assert_eq!(w.calls("worker").len(), 1);
}

#[test]
fn a_step_is_taken_again_twice_at_most_across_starts() {
    let w = World::new();
    w.set("TASK_ATTEMPTS", 1).script("worker", &["break_add"]);
    w.script("master", &["for i in 1 2; do autopilot step 04-implement >> $WORLD/reports; done"]);
    (0..3).for_each(|_| drop(w.withheld(w.full_with("--managed"), 3)));
    assert_eq!(w.calls("worker").len(), 3);
    has(&w.read("../reports"), "has failed 3 times");
    w.script("worker", &["feature"]);
    w.delivered(w.full(), &[]);
}

#[test]
fn a_step_outlasts_the_masters_shell_and_its_clocks() {
    let w = World::new();
    w.set("IDLE_TIMEOUT", "8s")
        .script("worker", &["starts_tool; reach working; await abandoned; sleep 9; feature"]);
    let gives_up = "autopilot step 04-implement & await working; kill $!; autopilot step 04-implement > $WORLD/again; reach abandoned";
    w.script("master", &[&format!("{gives_up}; autopilot report --wait > $WORLD/waited; starts_tool; autopilot status > $WORLD/idle; {DRIVE}")]);
    w.delivered(w.full_with("--managed"), &["feat_1.sh"]);
    has(&w.read("../again"), "step already running");
    has(&w.read("../waited"), r#""phase": "04-implement""#);
    has(&w.read("../idle"), r#""in_flight": null"#);
    assert_eq!(w.calls("worker").len(), 1);
}

#[test]
fn a_dead_master_takes_its_step_and_its_services_along() {
    let w = World::new();
    let serves = "autopilot runtime-start web -- sleep 600 > /dev/null";
    w.script("master", &[&format!("{serves}; reach master; {DRIVE}")]);
    w.set("TASK_ATTEMPTS", 1).script("worker", &["echo > half.txt; hang", "feature"]);
    let driver = w.spawn("--full --managed work.md");
    w.reached("hanging");
    has(w.run("step 04-implement --name work").exits(3).json()["error"].as_str().unwrap(), "already running");
    w.sh(&format!("kill -9 {}", w.reached("master")));
    w.withheld(driver.wait(), 3).says("the master failed");
    w.nothing_is_running();
    w.delivered(w.full(), &["half.txt", "feat_1.sh"]);
}

#[test]
fn a_master_that_outlives_its_driver_can_do_nothing() {
    let w = World::new();
    w.script("master", &["reach master; await orphaned; echo > own.txt; autopilot step 04-implement > $WORLD/tried; reach asked; hang"]);
    let driver = w.spawn("--full --managed work.md");
    w.reached("master");
    driver.signal(Signal::SIGKILL).wait().exits(137);
    w.write("../orphaned", "");
    w.reached("asked");
    has(&w.read("../tried"), "is gone");
    w.delivered(w.full(), &[]);
    lacks(&w.history(), "own.txt");
    w.nothing_is_running();
}

#[test]
fn a_master_stops_where_and_when_the_user_asks() {
    let w = World::new();
    w.script("master", &[DRIVE, "reach master; hang"]);
    w.withheld(w.full_with("--managed --until 04-implement"), 0);
    assert_eq!(w.roles(), "master worker");
    let driver = w.spawn("--full --managed work.md");
    w.reached("master");
    w.run("stop --name work").exits(0);
    w.withheld(driver.wait(), 0);
    w.nothing_is_running();
}
