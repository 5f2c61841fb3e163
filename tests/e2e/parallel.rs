//! Tasks that run side by side.

use crate::harness::*;
use crate::plans::{prd, worked_on};

fn world(stories: &str) -> World {
    let w = World::new();
    w.write("work.md", prd(stories));
    w.set("PARALLEL", 3);
    w
}

/// Waits until so many tasks are on the run's branch, by the ledger.
fn after_accepted(n: usize) -> String {
    format!(
        r#"until [ "$(grep -c '"kind":"accepted"' "$WORLD/app/.git/autopilot/runs/work/ledger.jsonl")" -ge {n} ]; do sleep 0.05; done"#
    )
}

#[track_caller]
fn has_no_slots(w: &World) {
    assert_eq!(w.sh("ls ~/wt/app; git branch --format='%(refname:short)'"), "work\nfeature/work\nmain");
    assert_eq!(w.sh("git worktree list").lines().count(), 2);
    w.nothing_is_running();
}

#[test]
fn a_task_waits_only_for_its_own_needs() {
    let w = world("SLOW A B:A LAST:B,SLOW");
    w.write(".env", "X=1\n");
    w.set("SYMLINKS", ".env").set("SETUP_CMD", "echo \"$PWD\" >> $WORLD/set-up");
    w.script(
        "worker:SLOW",
        &[&format!("{}; test -e .env -a -e .autopilot/plan.md && feature", after_accepted(2))],
    );
    w.script("worker:B", &["test -e feat_A.sh && feature"]);
    w.script("worker:LAST", &["test -e feat_SLOW.sh -a -e feat_B.sh && feature"]);
    w.delivered(w.full(), &["feat_SLOW.sh", "feat_LAST.sh"]);
    assert_eq!(w.subjects(), ["A", "B", "SLOW", "LAST"].map(|id| format!("feat: {id} - Story {id}")));
    let workers = w.calls("worker");
    assert!(workers.len() == 4 && workers[0].var("PWD") != workers[1].var("PWD"));
    workers.iter().for_each(|call| has(&w.read("../set-up"), call.var("PWD").unwrap()));
    lacks(&workers[0].prompt, "nearest AGENTS.md");
    has_no_slots(&w);
}

#[test]
fn the_gate_judges_the_integrated_tree() {
    let w = world("A B");
    w.script("worker:A", &["await began; echo '! test -e b.txt' > tests/no_b.sh"]);
    w.script(
        "worker:B",
        &[
            &format!("reach began; {}; feature; echo > b.txt", after_accepted(1)),
            "test -e tests/no_b.sh && rm b.txt",
        ],
    );
    w.delivered(w.full(), &["feat_B.sh"]).says("task B: rejected");
    has(&w.calls("worker")[2].prompt, "no_b");
}

#[test]
fn a_conflict_spends_no_attempt_and_the_third_try_runs_alone() {
    let w = world("A B C:A D:C");
    w.set("TASK_ATTEMPTS", 1).set("MAX_PASSES", 4);
    let add = "feature; echo line-$task >> notes.txt";
    w.script("worker:A", &[&format!("await first; {add}")]);
    w.script("worker:C", &[&format!("await second; {add}")]);
    w.script("worker:D", &["await third; sleep 0.5; feature; reach d-done"]);
    let late = |mark: &str, n| format!("reach {mark}; {}; {add}", after_accepted(n));
    let second = late("second", 2) + "; reach third";
    w.script("worker:B", &[&late("first", 1), &second, &format!("test -e feat_D.sh && {{ {add}; }}")]);
    w.delivered(w.full(), &["feat_B.sh"]).says("conflicts with accepted work in notes.txt");
    assert_eq!(w.remote(&format!("show {BRANCH}:notes.txt")), "one\nline-A\nline-C\nline-B");
    has(&w.calls("worker").last().unwrap().prompt, "+line-B");
    has(&w.set_aside(), "feat_B.sh");
}

#[test]
fn marks_let_tasks_run_together_with_a_warning() {
    let w = World::new();
    w.write("work.md", "- [ ] T001 One\n- [ ] T002 [P] Two\n- [ ] T003 [P] Three\n- [ ] T004 Four\n");
    let needs = |flags: &str| {
        let tasks = w.full_with(&format!("--dry-run --json {flags}")).exits(0).json()["tasks"].clone();
        [2, 3].map(|n| tasks[n]["depends_on"].to_string()).join(" ")
    };
    assert_eq!(needs(""), r#"["T002"] ["T003"]"#);
    assert_eq!(needs("--parallel 2"), r#"["T001"] ["T002","T003"]"#);
    w.script("worker:T002", &["await third; feature"]).script("worker:T003", &["reach third; feature"]);
    w.delivered(w.full_with("--parallel 2"), &["feat_T004.sh"])
        .says("declares no dependencies")
        .says("task T002: verify on the change");
}

#[test]
fn the_caps_hold_with_several_in_flight() {
    let w = world("A B C D E");
    w.set("MAX_COST_USD", 0.5).set("MAX_CALL_COST_USD", 0.25);
    w.withheld(w.full(), 3).says("AUTOPILOT_MAX_COST_USD");
    assert_eq!(w.roles(), "worker worker");
    w.set("MAX_COST_USD", 50).set("MAX_PASSES", 3);
    w.withheld(w.full(), 3).says("AUTOPILOT_MAX_PASSES");
    assert_eq!(w.roles(), "worker worker worker");
    has_no_slots(&w);
}

#[test]
fn a_usage_limit_holds_every_slot() {
    let w = world("A B C");
    w.set("NOTIFY_CMD", "echo >> $WORLD/waiting");
    w.script("worker:A", &["await began; usage_limit 3000"])
        .script("worker:B", &["reach began; await waiting; feature"]);
    let driver = w.spawn("--full --parallel 2 work.md");
    wait_for("both slots to wait", || (std::fs::read(w.root.join("waiting")).ok()?.len() == 2).then_some(()));
    driver.signal(Signal::SIGINT).wait().exits(130);
    assert_eq!(w.calls("worker").len(), 2);
}

#[test]
fn a_task_that_blocks_after_the_third_keeps_its_question() {
    let w = world("A B C D");
    w.script("worker", &[r#"reach $task; await A; await B; await C; await D; answer "{\"status\":\"blocked\",\"note\":\"ask-$task\"}""#]);
    let ended = w.withheld(w.full_with("--parallel 4"), 3);
    ["A", "B", "C", "D"].iter().for_each(|task| has(&ended.err, &format!("Its worker says: ask-{task}")));
}

#[test]
fn every_slots_edits_outlast_an_interrupt_and_a_kill() {
    for (signal, code, slots) in [(Signal::SIGINT, 130, 1), (Signal::SIGKILL, 137, 2)] {
        let w = world("A B");
        w.set("TASK_ATTEMPTS", 1);
        for task in ["A", "B"] {
            w.script(
                &format!("worker:{task}"),
                &["echo > half_$task.txt; reach $task; exec sleep 600", "feature"],
            );
        }
        let driver = w.spawn("--full work.md");
        w.reached("A");
        w.reached("B");
        assert_eq!(w.status()["in_flight"]["calls"].as_array().unwrap().len(), 2);
        driver.signal(signal).wait().exits(code);
        w.delivered(w.full_with(&format!("--parallel {slots}")), &["half_A.txt", "half_B.txt"]);
        has_no_slots(&w);
    }
}

#[test]
fn a_failure_of_the_gate_itself_repeats_no_call() {
    let w = world("A B");
    // The hook lets the sample message pass, since nothing is staged for it.
    w.hook("commit-msg", "git diff --cached --quiet || test -e $WORLD/mended");
    w.script("worker", &["reach $task; await A; await B; feature"]);
    w.withheld(w.full(), 1);
    w.write("../mended", "");
    w.delivered(w.full(), &["feat_A.sh", "feat_B.sh"]);
    assert_eq!(worked_on(&w).len(), "A B".len());
}

#[test]
fn each_worker_has_a_live_line() {
    let w = world("A B");
    w.script("worker", &["starts_tool; await go; feature"]);
    let mut terminal = w.terminal("--full work.md");
    // Only a live line has a task's id and, with no other task between, its worker's tool.
    for (own, other) in [("task A", "task B"), ("task B", "task A")] {
        let is_own = |before: String| before.rfind(own) > before.rfind(other);
        assert!((0..1000).any(|_| is_own(terminal.shows("Bash make all"))), "{own} has no line");
    }
    w.write("../go", "");
    terminal.wait().exits(0);
}

#[test]
fn a_run_whose_last_task_waits_for_a_limit_shows_waiting() {
    let w = world("A B");
    w.script("worker:A", &["await began; usage_limit 600"]);
    w.script("worker:B", &["reach began; await paused; feature"]);
    let running = w.spawn("--full work.md");
    w.reached("began");
    wait_for("the limit", || (w.status()["outcome"] == "waiting").then_some(()));
    w.write("../paused", "");
    wait_for("B to be done while A waits", || {
        let status = w.status();
        (status["tasks"][1]["status"] == "done" && status["outcome"] == "waiting").then_some(())
    });
    running.signal(Signal::SIGINT).wait().exits(130);
}
