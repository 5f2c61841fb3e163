//! The baseline, and how each change's test results are held against the last.

use crate::harness::*;

fn with_failing_test() -> World {
    let w = World::new();
    w.write("tests/old_fault.sh", "false\n");
    w.push_base();
    w
}

#[test]
fn a_suite_that_cannot_run_costs_nothing() {
    let w = World::new();
    w.set("VERIFY_CMD", "echo 'no database'; exit 2");
    w.withheld(w.full(), 1).says("no database").says("AUTOPILOT_VERIFY_CMD");
    assert_eq!(w.roles(), "");
    w.set("VERIFY_CMD", VERIFY);
    w.delivered(w.full(), &["feat_1.sh"]);
}

#[test]
fn an_old_failure_is_tolerated_and_hides_no_new_one() {
    let w = with_failing_test();
    w.script("worker", &["feature; break_add", "mend_add"]);
    let ended = w.full().exits(0);
    has(&ended.out, "old_fault");
    has(&w.prs()[0].body, "old_fault");
    has(&w.calls("worker")[1].prompt, ADD_TEST);
}

#[test]
fn a_strict_baseline_wants_the_old_failure_mended() {
    let w = with_failing_test();
    w.set("BASELINE", "strict").script("fixer", &["resolve fixed"]);
    w.withheld(w.full(), 3).says("failing: old_fault");
}

#[test]
fn a_removed_test_is_rejected_unless_it_is_declared() {
    let w = World::new();
    w.script(
        "worker",
        &[
            "feature; rm tests/*.sh; echo true > tests/x.sh; echo 'echo 1..0; exit' > tests/a.sh",
            "rm tests/a.sh",
        ],
    );
    w.script("task-review", &["finds critical 'a test is gone'"]);
    w.withheld(w.full(), 3);

    let w = World::new();
    w.write("tests/spare.sh", "true\n");
    w.push_base();
    w.script("worker", &["rm tests/spare.sh", "answer '{\"removes_tests\":\"it is spare\"}'"]);
    w.delivered(w.full(), &[]).says("fewer tests pass");
    assert_eq!(w.roles(), "worker worker task-review reviewer adversary");
    has(&w.prs()[0].body, "`spare` “it is spare”");
}

#[test]
fn tests_may_come_first_but_the_debt_is_collected() {
    let test_first = "feature; rm feat_1.sh";
    let w = World::new();
    w.plan(2);
    w.script("worker:1", &[test_first]).script("worker:2", &["task=1 feature"]);
    w.delivered(w.full(), &["feat_1.sh"]);
    assert_eq!(w.roles(), "worker worker reviewer adversary");

    let w = World::new();
    w.plan(2);
    w.script("worker:1", &[test_first]).script("fixer", &["resolve fixed"]);
    w.withheld(w.full(), 3).says("failing: feat_1");
}

#[test]
fn flaky_tests_cost_no_attempt() {
    let w = World::new();
    w.write("tests/flaky_a.sh", "! mv \"$WORLD/a\" \"$WORLD/next\"\n");
    w.write("tests/early_b.sh", "! rm \"$WORLD/next\"\n");
    w.push_base();
    w.script("worker", &["feature; touch \"$WORLD/a\""]);
    w.delivered(w.full(), &["feat_1.sh"]);
    assert_eq!(w.calls("worker").len(), 1);
    has(&w.prs()[0].body, "- `early_b`\n- `flaky_a`");
}

#[test]
fn a_broken_environment_spends_no_attempt() {
    let w = World::new();
    w.set("VERIFY_CMD", format!("test ! -e \"$WORLD/down\" && {VERIFY}")).set("TASK_ATTEMPTS", 1);
    w.script("worker", &["feature; touch \"$WORLD/down\""]);
    w.withheld(w.full(), 1).says("environment is broken");
    w.sh("rm ../down");
    w.delivered(w.full(), &["feat_1.sh"]);
    assert_eq!(w.calls("worker").len(), 1);
}

#[test]
fn each_tree_is_checked_once_but_for_the_final_gate() {
    let w = World::new();
    w.plan(2);
    w.set("VERIFY_CMD", format!("echo x >> \"$WORLD/checks\"; echo x > litter; {VERIFY}"));
    w.delivered(w.full(), &[]);
    // The base, two tasks, the new tests on the base, and the final gate.
    assert_eq!(w.reached("checks").lines().count(), 5);
    lacks(&w.history(), "litter");
}

#[test]
fn the_full_command_catches_up_with_a_quick_one() {
    let w = World::new();
    w.set("TASK_VERIFY_CMD", "true")
        .script("worker", &["feature; break_add"])
        .script("fixer", &["mend_add; resolve fixed"]);
    w.delivered(w.full(), &["feat_1.sh"]);
    assert_eq!(w.roles(), "worker fixer reviewer adversary");

    let w = World::new();
    w.set("TASK_VERIFY_CMD", "true")
        .set("VERIFY_CMD", format!("{VERIFY} | sed \"$(cat filter 2> /dev/null)\""));
    w.script("worker", &["feature; echo 's/numbers/& # SKIP/' > filter"]).script("fixer", &["resolve fixed"]);
    w.withheld(w.full(), 3).says("newly skipped");
}

#[test]
fn a_report_is_read_only_if_the_command_wrote_it() {
    let w = World::new();
    w.write(
        "make_report.sh",
        "echo '<testsuite><testcase classname=\"a\" name=\"b\"/></testsuite>' > out/report.xml\n",
    );
    w.write(".gitignore", "out\n");
    w.push_base();
    w.set("TEST_REPORT", "out/*.xml").set("VERIFY_CMD", "mkdir -p out; test -e quiet || . ./make_report.sh");
    w.script("worker", &["touch quiet", "rm quiet; echo x > work.txt"]);
    w.delivered(w.full(), &["work.txt"]).says("could be read before");
    has(&w.prs()[0].body, "Tests: 1 passed");
}

#[test]
fn a_new_test_that_passes_on_the_base_is_named() {
    let w = World::new();
    w.script("worker", &["feature; rm tests/feat_1.sh; echo true > tests/idle.sh"]);
    w.script("reviewer", &["finds important untested", ":"]).script("fixer", &["feature; resolve fixed"]);
    w.delivered(w.full(), &[]);
    has(&w.calls("adversary")[0].prompt, "data\nidle\n`");
    // The fixer's test fails on the base, so the other test is of no concern any more.
    lacks(&w.calls("adversary")[1].prompt, "data\nidle\n`");
    lacks(&w.prs()[0].body, "Look at");
    has(&w.prs()[0].body, "prove nothing about this change:\n\n- `idle`\n\n");
}

#[test]
fn files_that_failed_twice_are_not_tested_again() {
    let w = World::new();
    w.set(
        "VERIFY_CMD",
        "echo run >> $WORLD/runs; printf 'step %s\\n' {1..500}; [ ! -e broken ] || { echo 'wanted 3'; exit 1; }",
    );
    w.script("worker", &["touch broken"]);
    w.withheld(w.full(), 3).says("not tested again");
    // The base, the first attempt twice, and the base again.
    assert_eq!(w.read("../runs").lines().count(), 4);
    let third = &w.calls("worker")[2].prompt;
    has(third, "the very same files. They gave:\n\nwanted 3\n`");
}
