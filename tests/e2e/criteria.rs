//! Acceptance criteria, the demo command, and the screen.

use crate::harness::mocks::linear::Linear;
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
    has(&w.prs()[0].body, "AC2, **not judged**, and not checked by a command");
}

#[test]
fn what_an_exit_code_cannot_show_goes_to_the_reviewers() {
    let w = with_task("Done when `cat notes.txt` prints `hello`.");
    w.delivered(w.full(), &[]);
    has(&w.calls("reviewer")[0].prompt, "AC1 Done when");
    has(&w.prs()[0].body, "AC1, **exited 0**; the rest is **not judged**");
}

#[test]
fn an_unmet_criterion_goes_to_a_fixer_and_is_judged_again() {
    let w = with_task("Add it.\n\n## Success criteria\n\n- It is teal\n- It feels friendly");
    let judges = |met: bool| {
        format!(
            r#"answer '{{"findings":[],"criteria":[{{"id":"AC1","met":{met},"reason":"see app.css"}}]}}'"#
        )
    };
    w.script("reviewer", &[&judges(false), &judges(true)]);
    w.delivered(w.full(), &["fixes.txt"]);
    has(&w.calls("fixer")[0].prompt, "Criterion AC1 is not met: It is teal");
    has(&w.prs()[0].body, "AC1, **met**, says the reviewer: It is teal\n  - “see app.css”");
    has(&w.prs()[0].body, "AC2, **not judged**");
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
fn the_final_gate_names_a_failing_criterion_and_how_to_waive_it() {
    let w = with_task("Add it.\n\n## Validation commands\n\n- `test -e absent.txt`");
    w.withheld(w.full(), 3)
        .says("final gate, criterion AC1: exited 1")
        .says("final gate, criterion AC1, once more: exited 1")
        .says("`autopilot waive AC1 REASON --name work`");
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

#[test]
fn a_waiver_covers_one_of_two_criteria_with_the_same_words() {
    let w = World::new();
    let task =
        |n: usize, name: &str| format!("## Task {n}: {name}\n\nDone when `test -e ready.txt` exits 0.\n\n");
    w.write("work.md", task(1, "Dig") + &task(2, "Sow"));
    w.set("TASK_ATTEMPTS", 1).full().exits(3);
    w.run("waive AC1 'the next task writes it' --name work").exits(0);
    w.withheld(w.full(), 3).says("autopilot waive AC2");
    w.write("work.md", task(1, "Mark") + &task(2, "Dig") + &task(3, "Sow"));
    let criteria = w.full_with("--dry-run --json").exits(0).json()["criteria"].clone();
    assert_eq!([0, 1, 2].map(|n| criteria[n]["commands"].as_array().unwrap().len()), [1, 0, 1]);
}

#[test]
fn a_program_is_looked_for_where_checks_find_it_and_a_missing_one_is_named() {
    let w = with_task("Done when `shopcheck feat_1.sh` exits 0. Done when `absent --all` exits 0.");
    w.sh("echo node_modules >> .gitignore");
    w.push_base();
    w.program("../shopcheck", r#"touch "$WORLD/checked"; test -e "$1""#);
    w.set("SETUP_CMD", "mkdir -p node_modules/.bin && cp $WORLD/shopcheck node_modules/.bin");
    w.delivered(w.full(), &[])
        .says("criterion AC1 on the change: passed")
        .says("AC2: `absent --all` is not run: absent was not found");
    assert!(w.saw("checked"));
    has(&w.prs()[0].body, "absent was not found");
}

#[test]
fn a_tickets_boxes_are_criteria_and_its_planner_knows_the_commands() {
    let w = World::new();
    let description =
        "Add it.\n\n**Acceptance criteria:**\n\n- [ ] It is teal\n- [ ] `test -e teal.txt` exits 0\n";
    let _linear = Linear { description: description.into(), ..Linear::default() }.serve(&w);
    w.set("SETUP_CMD", "echo walnut");
    w.run("--full ENG-7 --until 03-plan")
        .exits(0)
        .says("checked by reviewers  It is teal")
        .says("checked by command    test -e teal.txt");
    for command in [VERIFY, "echo walnut"] {
        has(&w.calls("plan")[0].prompt, command);
    }
}

#[test]
fn a_tasks_criterion_that_is_the_verify_command_tolerates_an_old_failure_and_a_narrower_one_does_not() {
    let w = with_task(&format!(
        "Done when `{VERIFY}` passes.\n\n## Task 2: Mend\n\nDone when `bash tests/old_fault.sh` passes."
    ));
    w.write("tests/old_fault.sh", "false\n");
    w.push_base();
    w.set("TASK_ATTEMPTS", 1).full().exits(3).says("autopilot waive AC2");
    assert_eq!(w.status()["tasks"][0]["status"], "done");
}
