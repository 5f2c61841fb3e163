//! Acceptance criteria, the demo command, and the screen.

use crate::harness::*;

fn with_task(text: &str) -> World {
    let w = World::new();
    w.write("work.md", format!("# Plan\n\n## Task 1: Greet\n\n{text}\n"));
    w
}

#[test]
fn a_tasks_own_command_is_part_of_its_gate() {
    let w = with_task(
        "Done when `grep -q hello greeting.txt` exits 0.\n\n## Success criteria\n\n- [ ] It feels friendly",
    );
    w.script("worker", &["feature", "echo hello > greeting.txt"]);
    w.delivered(w.full(), &["feat_1.sh", "greeting.txt"]).says("criterion AC1");
    has(&w.calls("reviewer")[0].prompt, "AC2 It feels friendly");
    has(&w.prs()[0].body, "AC1, **passed**");
    has(&w.prs()[0].body, "AC2, **not checked by a command**");
}

#[test]
fn what_an_exit_code_cannot_show_goes_to_the_reviewers() {
    let w = with_task("Done when `cat notes.txt` prints `hello`.");
    w.delivered(w.full(), &[]);
    has(&w.calls("reviewer")[0].prompt, "AC1 Done when");
    has(&w.prs()[0].body, "not checked by a command");
}

#[test]
fn deleting_the_script_of_a_criterion_does_not_drop_it() {
    let w = with_task("Done when `./tool --check` exits 0.");
    w.script("worker", &["feature; echo 'exit 1' > tool; chmod +x tool", "rm -f tool; feature"]);
    w.withheld(w.full(), 3).says("autopilot waive AC1");
    w.run("waive --name work ac1 'no tool after all'").exits(0);
    w.delivered(w.full(), &["feat_1.sh"]);
    has(&w.prs()[0].body, "AC1, **waived**");
}

#[test]
fn a_destructive_criterion_stops_the_run_before_it_begins() {
    let w = with_task("Done when `true && rm -rf \"$HOME/data\"` exits 0.");
    w.write("../home/data/kept", "x");
    w.refused(w.full(), 2).says("rm -rf").says("AC1");
    assert!(w.saw("home/data/kept"));
}

#[test]
fn a_plans_own_words_for_the_suite_tolerate_what_the_baseline_does() {
    let w = with_task("Add it.\n\n## Validation commands\n\n- `bash ./test.sh`");
    w.write("tests/old_fault.sh", "false\n");
    w.push_base();
    w.full().exits(0);
    has(&w.prs()[0].body, "AC1, **passed but for tolerated tests**");
}

#[test]
fn the_demo_command_has_to_pass_and_gets_one_fixer() {
    let w = World::new();
    w.set("DEMO_CMD", "test -e shown.txt").set("FRESH_CHECKOUT", "off");
    w.script("fixer", &["touch shown.txt; resolve fixed"]);
    w.delivered(w.full(), &["shown.txt"]);
    has(&w.calls("fixer")[0].prompt, "test -e shown.txt");
    has(&w.prs()[0].body, "not in a fresh checkout");
}
