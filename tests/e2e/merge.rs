//! `--action merge`: the base moves only forward, and only to a commit that has passed the final gate.

use crate::harness::*;

/// A held run that changed `notes.txt`, and whose feature calls `add`.
fn held() -> World {
    let w = World::new();
    w.script("worker", &["feature; echo ours > notes.txt; echo '. ./add.sh && add 1 1' > tests/uses_add.sh"]);
    w.full_with("--action hold").exits(0);
    w
}

#[track_caller]
fn is_not_merged(w: &World) -> Ended {
    let before = w.remote("rev-parse main");
    let ended = w.withheld(w.full_with("--action merge"), 3);
    assert_eq!(w.remote("rev-parse main"), before);
    assert_eq!(w.in_wt("git status --porcelain"), "");
    ended
}

#[test]
fn an_unmoved_base_is_fast_forwarded_without_touching_the_users_checkout() {
    let w = World::new();
    let look = || w.sh("git rev-parse HEAD; git status --porcelain");
    let before = look();
    w.full_with("--action merge").exits(0);
    assert_eq!(w.remote("log --format=%s main"), "Feature 1\nbase");
    assert_eq!(look(), before);
    assert!(w.prs().is_empty());
}

#[test]
fn a_moved_base_is_brought_in_with_no_call() {
    let w = held();
    w.teammate_pushes("echo x > mate.txt");
    let parents = w.in_wt("git rev-parse HEAD") + " " + &w.remote("rev-parse main");
    w.full_with("--action merge").exits(0);
    assert_eq!(w.remote("log -1 --format=%P main"), parents);
    assert_eq!(w.remote("show main:mate.txt main:notes.txt"), "x\nours");
    assert_eq!(w.roles(), "worker reviewer adversary");
}

#[test]
fn a_conflict_gets_a_fixer() {
    let w = held();
    w.teammate_pushes("echo theirs > notes.txt && echo x > mate.txt");
    w.script("fixer", &["cp notes.txt $WORLD/seen; echo both > notes.txt; resolve fixed"]);
    w.full_with("--action merge").exits(0);
    has(&w.read("../seen"), "<<<<<<<");
    has(&w.calls("fixer")[0].prompt, "notes.txt");
    assert_eq!(w.remote("show main:mate.txt main:notes.txt"), "x\nboth");
    w.passes_its_tests("main");
}

#[test]
fn a_conflict_that_the_fixer_bungles_is_left_to_a_person() {
    let w = held();
    w.teammate_pushes("echo theirs > notes.txt");
    w.script("fixer", &["echo both > notes.txt; break_add; resolve fixed"]);
    is_not_merged(&w).says("notes.txt");
    w.in_wt("git merge -q origin/main; echo by-hand > notes.txt && git commit -qam Merge");
    w.full().exits(0);
    assert_eq!(w.remote("show main:notes.txt"), "by-hand");
    assert_eq!(w.calls("fixer").len(), 1);
}

#[test]
fn a_clean_merge_that_breaks_a_test_does_not_land() {
    let w = held();
    w.teammate_pushes(&format!("git mv add.sh sum.sh && echo '. ./sum.sh && add 3 2' > tests/{ADD_TEST}.sh"));
    is_not_merged(&w).says("uses_add");
}

#[test]
fn a_base_that_moves_during_the_gate_is_brought_in_again() {
    let w = held();
    w.sh("git clone -q ../app.git ../mate && cd ../mate && echo x > late.txt && git add -A && git commit -qm late");
    w.hook("pre-push", "unset GIT_DIR; rm $WORLD/race 2> /dev/null && git -C $WORLD/mate push -q; exit 0");
    w.write("../race", "");
    w.full_with("--action merge").exits(0);
    assert_eq!(w.remote("show main:late.txt main:notes.txt"), "x\nours");
}

#[test]
fn a_protected_base_fails_the_merge_and_leaves_the_pull_request_open_to_ask_for() {
    let w = held();
    w.program(
        "../app.git/hooks/update",
        r#"[ "$1" != refs/heads/main ] || { echo 'protected branch'; exit 1; }"#,
    );
    w.withheld(w.full_with("--action merge"), 1).says("protected branch");
    w.delivered(w.full_with("--action pr"), &["feat_1.sh"]);
}

#[test]
fn with_no_remote_a_merge_asked_for_by_name_goes_into_the_checkout() {
    let w = World::new();
    w.script("worker", &["feature; echo ours > notes.txt"]);
    w.sh("git remote remove origin && echo unsaved > notes.txt");
    w.full_with("--action merge").exits(1).says("notes.txt");
    assert_eq!(w.read("notes.txt"), "unsaved");
    w.sh("git checkout -q notes.txt");
    w.full_with("--action merge").exits(0);
    assert_eq!(w.sh("cat notes.txt; git status --porcelain"), "ours\n?? work.md");
}

#[test]
fn all_that_sees_the_moved_base_is_told_of_it_and_the_receipt_leads_to_the_merge() {
    let w = World::new();
    let note = "[ ! -e mate.txt ] || echo $AUTOPILOT_BASE >> $WORLD/bases";
    w.set("VERIFY_CMD", format!("{note}; {VERIFY}"));
    w.script("worker", &["feature; echo ours > notes.txt"]);
    w.script("fixer", &[&format!("{note}; echo both > notes.txt; resolve fixed")]);
    w.full_with("--action hold").exits(0);
    w.teammate_pushes("echo theirs > notes.txt; echo x > mate.txt");
    let moved = w.remote("rev-parse main");
    w.full_with("--action merge").exits(0);
    assert_eq!(w.read("../bases").lines().collect::<Vec<_>>(), [&moved; 4]);

    let receipt = w.run("handover --name work").exits(0).out;
    let commands: Vec<&str> = receipt.lines().filter(|line| line.starts_with("git ")).collect();
    w.sh(&format!("cd ../mate && {} && test -e feat_1.sh", commands.join(" && ")));
}
