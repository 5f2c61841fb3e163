//! The receipt, the handover, and `audit`.

use crate::harness::*;

fn clone(w: &World) {
    w.sh("git clone -q --template= -b feature/work ../app.git ../reviewer");
}

#[test]
fn a_receipt_is_checked_in_another_clone_without_its_settings() {
    let w = World::new();
    w.delivered(w.full(), &[]);
    clone(&w);
    w.write("../reviewer/.autopilotrc", "touch \"$WORLD/evaluated\"\n");
    let receipt = w.run_in("../reviewer", "audit --json").exits(0).json();
    assert_eq!((&receipt["version"], &receipt["tests"]["after"]["passed"]), (&1.into(), &2.into()));
    w.run_in("../reviewer", "audit --rerun").exits(0).says(VERIFY).says("2 passed");
    // The auditor's wish for a sandbox holds, whatever the receipt says.
    w.set("CHECK_SANDBOX", "on").run_in("../reviewer", "audit --rerun").exits(1).says("bubblewrap");
    w.set("CHECK_SANDBOX", "off");
    w.sh(
        "cd ../reviewer && git commit -q --amend -m reworded && echo x >> notes.txt && git commit -qam later",
    );
    w.run_in("../reviewer", "audit").exits(3);
    w.run_in("../reviewer", "audit HEAD~1").exits(0);
    w.run_in("../reviewer", "audit nonsense").exits(2);
    assert!(!w.saw("evaluated"));
    assert_eq!(w.sh("git -C ../reviewer worktree list | wc -l"), "1");
}

#[test]
fn a_rerun_fails_where_the_checks_do() {
    let w = World::new();
    w.set("VERIFY_CMD", format!("test ! -e ~/elsewhere && {VERIFY}"));
    w.delivered(w.full(), &[]);
    clone(&w);
    w.write("../home/elsewhere", "");
    w.run_in("../reviewer", "audit --rerun").exits(3).says("do not pass here");
}

#[test]
fn a_rerun_screens_what_the_authors_own_settings_ran() {
    let w = World::new();
    w.set("DEMO_CMD", "rm -rf \"$HOME/data\"");
    w.delivered(w.full(), &[]);
    clone(&w);
    w.write("../home/data/kept", "x");
    w.run_in("../reviewer", "audit --rerun").exits(3).says("is refused");
    assert!(w.saw("home/data/kept"));
}

#[test]
fn a_remote_that_refuses_the_receipt_only_causes_a_warning() {
    let w = World::new();
    w.program("../app.git/hooks/update", "[[ $1 == refs/heads/* ]]");
    w.delivered(w.full(), &[]).says("did not take the receipt");
    w.run("audit --name work").exits(0);
}

#[test]
fn the_handover_is_the_pull_requests_body() {
    let w = World::new();
    w.write("work.md", "# Tell @all, closes #4\n\n## Task 1: Fixes #12 <b>\n");
    w.delivered(w.full(), &[]);
    let pr = &w.prs()[0];
    let handover = w.read(w.wt.join(".autopilot/HANDOVER.md"));
    assert_eq!(w.run("handover --name work").exits(0).out.trim_end(), handover);
    has(&pr.body, &format!("-->\n\n{handover}\n\n<!-- autopilot:end -->"));
    has(&pr.body, "Fixes `#12` `<b>`");
    lacks(&pr.title, "#4");
}

#[test]
fn a_run_that_is_not_delivered_says_why_and_has_no_receipt() {
    let w = World::new();
    w.script("worker", &["break_add"]);
    w.withheld(w.full(), 3);
    let handover = w.read(w.wt.join(".autopilot/HANDOVER.md"));
    assert!(handover.starts_with("**Not delivered** (blocked)"), "{handover}");
    has(&handover, ADD_TEST);
    has(&handover, "autopilot --name work --full");
    w.run("audit --name work").exits(3);
}

#[test]
fn the_pull_request_lists_what_was_left_open_or_dismissed() {
    let w = World::new();
    w.script("reviewer", &["finds critical overflow; finds minor naming"])
        .script("adversary", &["rules c1-r-001 drop"]);
    w.delivered(w.full(), &[]);
    let body = &w.prs()[0].body;
    has(body, "**Look at:** 1 critical finding dismissed");
    has(body, "critical, dropped by the adversary: overflow");
    has(body, "minor, **open**: naming");
}

#[test]
fn a_failed_set_up_is_not_taken_for_a_missing_verify_command() {
    let w = World::new();
    w.set("SETUP_CMD", "false").full().exits(1);
    w.run("handover --name work").says("set-up command").never_says("no verify command");
}
