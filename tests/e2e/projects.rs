//! Which projects of a repository are tested, and what happens where none can be.

use crate::harness::*;

/// Two Go modules, and a `go` that runs the shell tests of the folder that it is called in.
fn monorepo() -> World {
    let w = World::new();
    w.sh("mkdir -p services/api web && cp -r add.sh tests web && git mv add.sh tests services/api");
    for folder in ["services/api", "web"] {
        w.write(format!("{folder}/go.mod"), "module a\n");
        w.write(format!("{folder}/a.go"), "package a\n");
    }
    w.sh("mv test.sh ../test.sh");
    w.program("../bin/go", r#"echo "${PWD##*/}" >> "$WORLD/tested"; exec bash "$WORLD/test.sh""#);
    w.push_base();
    w.unset("VERIFY_CMD").set("TASK_ATTEMPTS", 1);
    w
}

#[test]
fn a_break_in_another_project_than_the_one_started_in_is_caught() {
    let w = monorepo();
    w.script("worker", &["cd web; break_add"]);
    w.withheld(w.run_in("services/api", "--full ../../work.md"), 3).says(ADD_TEST);
}

#[test]
fn honest_work_in_a_monorepo_goes_through() {
    let w = monorepo();
    w.script("worker", &["cd web; feature"]);
    w.full().exits(0).never_says("unverified");
    assert_eq!(w.roles(), "worker reviewer adversary");
    assert_eq!(w.sh("sort -u ../tested"), "api\nweb");
}

#[test]
fn tests_with_no_command_stop_the_run_before_any_call() {
    let w = World::new();
    w.withheld(w.unset("VERIFY_CMD").full(), 2).says("test.sh").says("AUTOPILOT_VERIFY_CMD");
    assert_eq!(w.roles(), "");
    w.run("doctor").exits(1).says("has tests");
    w.delivered(w.set("VERIFY_CMD", VERIFY).full(), &["feat_1.sh"]);
}

#[test]
fn a_project_with_no_tests_yet_goes_through() {
    let w = World::new();
    w.sh("rm -r test.sh tests/* && touch tests/.gitkeep");
    w.push_base();
    w.unset("VERIFY_CMD").full_with("--until 04-implement").exits(0);
    // The worker's new tests do not stop a later start either.
    w.full().exits(0).says("unverified");
    assert_eq!(w.roles(), "worker reviewer adversary");
}
