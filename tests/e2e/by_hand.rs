//! What becomes of a person's edits, and what must not be taken for one.

use crate::harness::*;

#[test]
fn a_copied_secret_stays_out_after_its_setting_is_gone() {
    let w = World::new();
    w.write(".env", "PASSWORD=walnut-4711\n");
    w.set("COPIES", ".env").script("worker", &["feature; cat .env"]);
    w.full_with("--action hold").exits(0).never_says("walnut-4711");
    w.unset("COPIES");
    w.delivered(w.full_with("--action pr"), &[]);
    lacks(&w.history(), ".env");
}

#[test]
fn a_stray_file_does_not_deliver_merged_work_again() {
    let w = World::new();
    w.full_with("--action merge").exits(0);
    w.in_wt("echo x > stray.txt");
    w.full().exits(0).says("--action");
    assert!(!w.files("main").contains(&"stray.txt".into()));
}

#[test]
fn a_key_is_not_committed_in_a_persons_name() {
    let w = World::new();
    w.full_with("--action hold").exits(0);
    w.in_wt("printf 'ghp_%036d\\n' 7 > token.txt");
    w.withheld(w.full_with("--action pr"), 2).says("token.txt");
}

#[test]
fn a_critical_finding_can_be_mended_by_hand() {
    let w = World::new();
    w.script("reviewer", &["finds critical overflow", ":"]).script("fixer", &["resolve fixed"]);
    w.withheld(w.full(), 3);
    w.in_wt("echo mended >> notes.txt");
    w.delivered(w.full(), &[]);
    assert_eq!(w.findings(), ["c1-r-001 critical fixed"]);
    has(&w.calls("final-review")[0].prompt, "+mended");
}

#[test]
fn removing_tests_by_hand_takes_a_waiver() {
    let w = World::new();
    w.script("worker", &["echo x > work.txt"]).script("fixer", &["resolve fixed"]);
    w.write("tests/spare.sh", "true\n");
    w.push_base();
    w.full_with("--action hold").exits(0);
    w.in_wt("rm tests/spare.sh");
    w.withheld(w.full_with("--action pr"), 3).says("fewer-tests");
    w.run("waive --name work fewer-tests 'it was spare'").exits(0);
    w.delivered(w.full(), &[]);
}

#[test]
fn an_unfinished_redo_is_resumed_by_the_same_command() {
    let w = World::new();
    w.full_with("--action hold").exits(0);
    w.program("../app.git/hooks/pre-receive", "test -e \"$WORLD/open\"");
    w.withheld(w.full_with("--from 05-review-cycles --action pr"), 1);
    w.write("../open", "");
    w.delivered(w.full_with("--from 05-review-cycles --action pr"), &[]);
    assert_eq!(w.roles(), "worker reviewer adversary reviewer adversary");
}

#[test]
fn other_prose_at_the_same_path_is_another_run() {
    let w = World::new();
    for text in ["Add a search box to the front page.", "Remove the billing module."] {
        w.write("work.md", format!("# Plan\n\n{text}\n"));
        w.full().exits(0);
    }
    assert_eq!(
        w.prs().iter().map(|pr| pr.head.as_str()).collect::<Vec<_>>(),
        ["feature/work", "feature/work-2"]
    );
}

#[test]
fn work_that_was_cut_short_is_continued_by_the_next_start() {
    let w = World::new();
    w.set("TASK_ATTEMPTS", 1)
        .script("worker", &["echo x > half.txt; fail '\"subtype\":\"error_max_budget_usd\"'", "feature"]);
    w.withheld(w.full(), 3).says("AUTOPILOT_MAX_CALL_COST_USD");
    w.delivered(w.full(), &["half.txt", "feat_1.sh"]);
}

#[test]
fn an_agent_that_echoes_its_prompt_has_not_reviewed() {
    let w = World::new();
    w.set("AGENT_CMD_REVIEW", "cat");
    w.withheld(w.full(), 1).says("the prompt's example");
}
