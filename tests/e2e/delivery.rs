//! The final gate, and delivery by pull request, by push alone, or not yet.

use crate::harness::*;

/// The worker's test passes only thanks to a file that git ignores.
fn works_only_in_the_worktree() -> World {
    let w = World::new();
    w.sh("echo '*.local' >> .gitignore");
    w.push_base();
    w.script("worker", &["feature; touch data.local; echo 'ls data.*' > tests/finds_its_data.sh"]);
    w
}

#[test]
fn the_final_gate_runs_in_a_fresh_checkout_and_gets_one_fixer() {
    let w = works_only_in_the_worktree();
    w.withheld(w.full(), 3).says("final gate");
    assert_eq!(w.roles(), "worker reviewer adversary fixer");
    has(&w.calls("fixer")[0].prompt, "finds_its_data");
    assert_eq!(w.status()["outcome"], "not-delivered");
    w.script("fixer", &["touch data.txt; resolve fixed"]);
    w.delivered(w.full(), &["data.txt"]);
    assert_eq!(w.sh("ls ~/wt/app"), "work");
}

#[test]
fn the_fresh_checkout_can_be_turned_off() {
    let w = works_only_in_the_worktree();
    w.set("FRESH_CHECKOUT", "off").full().exits(0);
    assert_eq!((w.prs().len(), w.calls("fixer").len()), (1, 0));
}

#[test]
fn a_final_gate_that_fails_once_is_run_again() {
    let w = World::new();
    // The new-test check has a checkout of the same name, but without the feature.
    let is_final_gate = "[[ $PWD == *.gate && -e feat_1.sh ]]";
    w.set("VERIFY_CMD", format!("if {is_final_gate} && mkdir $WORLD/failed; then exit 1; fi; {VERIFY}"));
    w.delivered(w.full(), &[]);
    assert!(w.saw("failed") && w.calls("fixer").is_empty());
}

#[test]
fn a_held_run_goes_on_to_a_preview_and_a_pull_request_with_no_call() {
    let w = World::new();
    w.withheld(w.full_with("--action hold"), 0).says("--action pr");
    assert_eq!(w.status()["outcome"], "held");
    w.withheld(w.full(), 0);
    w.run("--name work --action preview").exits(0);
    assert!(w.files(BRANCH).contains(&"feat_1.sh".into()) && w.prs().is_empty());
    w.delivered(w.run_in(&w.wt, "--action pr"), &["feat_1.sh"]);
    assert_eq!(w.roles(), "worker reviewer adversary");
}

#[test]
fn a_held_run_that_a_person_broke_is_not_delivered() {
    let w = World::new();
    w.full_with("--action hold").exits(0);
    w.in_wt("echo 'add() { echo 0; }' > add.sh");
    w.withheld(w.full_with("--action pr"), 3);
}

#[test]
fn a_failed_push_is_a_failure_and_is_retried_with_no_call() {
    let w = World::new();
    w.program("../app.git/hooks/pre-receive", "echo 'closed for the night' >&2; exit 1");
    w.withheld(w.full(), 1).says("closed for the night");
    assert_eq!(w.status()["outcome"], "error");
    w.sh("rm ../app.git/hooks/pre-receive");
    w.delivered(w.full(), &[]);
    assert_eq!(w.roles(), "worker reviewer adversary");
}

#[test]
fn a_failed_pull_request_is_a_failure_and_is_retried_with_no_call() {
    let w = World::new();
    w.write("../gh-trouble", r#"[ "$2" != create ] || { echo 'HTTP 502: Bad Gateway' >&2; exit 1; }"#);
    w.set("MAX_WAIT", "1s").full().exits(1).says("HTTP 502");
    w.write("../gh-trouble", r#"[ "$2" != create ] || exit 0"#);
    w.full().exits(1);
    w.sh("rm ../gh-trouble");
    w.delivered(w.full(), &[]);
    assert_eq!(w.roles(), "worker reviewer adversary");
}

#[test]
fn a_pull_request_whose_answer_was_lost_is_found() {
    let w = World::new();
    w.write("../gh-trouble", r#"[ "$2" != create ] || { exec > /dev/null; trap 'exit 1' EXIT; }"#);
    w.delivered(w.full(), &[]).says(&w.prs()[0].url);

    // The same, where GitHub then goes down.
    let w = World::new();
    let trouble = r#"[ ! -e "$WORLD/github/1" ] && { [ "$2" != create ] || trap 'exit 1' EXIT; } || exit 1"#;
    w.write("../gh-trouble", trouble);
    w.full().exits(1);
    w.sh("rm ../gh-trouble");
    w.delivered(w.full(), &[]).says(&w.prs()[0].url);
}

#[test]
fn a_closed_pull_request_of_the_same_branch_is_other_work() {
    let w = World::new();
    w.sh("git push -q origin main:feature/work && gh pr create --head feature/work < /dev/null &&
        echo MERGED > ../github/1/state && git push -q origin :feature/work");
    w.full().exits(0).says("pull/2");
}

#[test]
fn a_branch_that_somebody_pushed_to_is_never_forced() {
    let w = World::new();
    w.full_with("--action preview").exits(0);
    w.teammate_pushes("git switch -q feature/work && echo x > mate.txt");
    w.in_wt("echo x > mine.txt");
    w.full_with("--action pr").exits(1).says("git pull");
    assert!(w.files(BRANCH).contains(&"mate.txt".into()));
    w.in_wt("git pull -q --no-rebase --no-edit origin feature/work");
    w.delivered(w.full(), &["mate.txt", "mine.txt"]);
}

#[test]
fn a_held_run_suggests_a_delivery_that_works_and_its_commits_close_no_issue() {
    let w = World::new();
    w.write("work.md", "## Task 1: Fixes #12 of the list\n");
    w.full_with("--action hold").exits(0).says("--action pr\n");
    let ended = w.env("GH_REPO", "").full().exits(0);
    w.sh(ended.out.lines().find_map(|line| line.strip_prefix("Next")).unwrap());
    assert_eq!(w.subjects(), ["Fixes #\u{2060}12 of the list"]);
}
