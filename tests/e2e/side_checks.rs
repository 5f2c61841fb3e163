//! The checks that run while the reviewers read, and the baseline that runs share.

use crate::harness::*;

/// Notes each run of the suite with its checkout, and fails if another command of the run has not ended.
fn noting(w: &World, before_suite: &str) {
    let alone = r#"mkdir "$WORLD/busy" || touch "$WORLD/overlap"; trap 'rmdir "$WORLD/busy"' EXIT"#;
    let note = r#"echo "${PWD##*/}" >> "$WORLD/checks""#;
    w.set("SETUP_CMD", alone).set("VERIFY_CMD", format!("{alone}; {note}; {before_suite}; {VERIFY}"));
}

fn checks(w: &World) -> String {
    w.read("../checks").split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn the_final_gate_runs_once_while_the_reviewers_read() {
    let w = World::new();
    noting(&w, r#"[ "$(wc -l < "$WORLD/checks")" -lt 4 ] || touch "$WORLD/final""#);
    w.script("reviewer", &["await final"]);
    w.delivered(w.full(), &["feat_1.sh"]).never_says("set aside");
    // The base, the task, the new tests on the base, and the final gate.
    assert_eq!(checks(&w), "work work work.gate work.gate");
    assert!(!w.saw("overlap"));
}

#[test]
fn a_fixer_does_not_wait_for_the_checks_of_the_commit_before() {
    let w = World::new();
    noting(&w, r#"[ "$(wc -l < "$WORLD/checks")" != 4 ] || { touch "$WORLD/final"; sleep 600; }"#);
    w.set("REVIEW_CYCLES", 1).script("reviewer", &["await final; finds important overflow"]);
    w.delivered(w.full(), &["fixes.txt"]);
    assert_eq!(w.roles(), "worker reviewer adversary fixer final-review");
    assert!(!w.saw("overlap"));
    w.nothing_is_running();
}

#[test]
fn a_shared_baseline_saves_a_run_of_the_suite_and_blames_no_change() {
    let w = World::new();
    w.write("tests/needs_service.sh", "test ! -e \"$WORLD/down\"\n");
    w.push_base();
    noting(&w, "true");
    w.full_with("--name first --until 01-worktree").exits(0);
    w.full_with("--name second --action hold").exits(0).says("shared by the run first");
    assert_eq!(checks(&w), "first second second.gate second.gate");
    w.run("audit --json feature/second").exits(0).says("baseline_shared");

    // The test now fails on any tree, which only the run's own baseline can show.
    w.sh("touch ../down");
    w.full_with("--name third --action hold").exits(0).says("shared by the run first");
    w.run("audit --json feature/third").exits(0).says("needs_service").never_says("baseline_shared");
    assert_eq!(w.calls("worker").len(), 2);

    w.env("FLAVOUR", "other").full_with("--name fourth --until 01-worktree").exits(0).never_says("shared");
}
