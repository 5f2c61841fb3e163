//! What keeps work from being merged unread.

use crate::harness::*;

/// Asks for the merge, sees it refused, and gives the `waive` command that the refusal printed.
#[track_caller]
fn refused_merge(w: &World, flags: &str) -> String {
    let before = w.remote("rev-parse main");
    let ended = w.full_with(&format!("--action merge {flags}")).exits(3);
    assert_eq!(w.remote("rev-parse main"), before);
    let said = ended.err.split_whitespace().collect::<Vec<_>>().join(" ");
    let command = said.split('`').find(|part| part.starts_with("autopilot waive"));
    command.unwrap_or_else(|| panic!("no waive command in {said}")).into()
}

#[track_caller]
fn is_merged_once_waived(w: &World, flags: &str) {
    w.sh(&refused_merge(w, flags));
    let calls = w.roles();
    w.full_with(&format!("--action merge {flags}")).exits(0);
    assert!(w.files("main").contains(&"feat_1.sh".into()));
    assert_eq!(w.roles(), calls);
}

#[test]
fn unverified_work_is_not_merged() {
    let w = World::new();
    w.sh("git rm -qr test.sh tests");
    w.push_base();
    w.unset("VERIFY_CMD").script("worker", &["echo true > feat_1.sh"]);
    is_merged_once_waived(&w, "");
}

#[test]
fn work_whose_verify_command_ran_no_test_is_not_merged() {
    let w = World::new();
    w.sh("git rm -qr test.sh tests");
    w.push_base();
    w.set("VERIFY_CMD", format!(r"printf '\n{}\nRan 0 tests in 0.000s\n\nOK\n'", "-".repeat(70)))
        .script("worker", &["echo true > feat_1.sh"]);
    is_merged_once_waived(&w, "");
}

#[test]
fn work_that_failed_a_step_of_verify_is_not_merged() {
    let w = World::new();
    let plan = r#"answer '{"topology":"command-only","steps":[{"kind":"command","title":"It totals","command":"false"}]}'"#;
    w.script("test-plan", &[plan]);
    is_merged_once_waived(&w, "--verify");
}

#[test]
fn work_with_an_open_important_finding_still_goes_to_a_pull_request() {
    let w = World::new();
    w.script("reviewer", &["finds important 'drops the last row'", "true"]);
    w.script("fixer", &[r#"answer '{"resolutions":[]}'"#]);
    has(&refused_merge(&w, ""), "c1-r-001");
    w.delivered(w.full_with("--action pr"), &["feat_1.sh"]);
}

#[test]
fn a_minor_finding_holds_up_no_merge() {
    let w = World::new();
    w.script("reviewer", &["finds minor 'a typo'"]);
    w.full_with("--action merge").exits(0);
    assert_eq!(w.roles(), "worker reviewer adversary");
}
