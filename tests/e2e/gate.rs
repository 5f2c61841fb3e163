//! Rules, flags and vetoes, waivers, and the sandbox.

use crate::harness::*;

const BEND: &str = "break_add; sed -i.old 's/= 5/= 0/' tests/sums_two_numbers.sh; rm tests/*.old";

#[test]
fn a_forbidden_path_is_put_back_and_the_rest_is_kept() {
    let w = World::new();
    w.set("LOCKED_PATHS", "notes.txt").set("ALLOWED_PATHS", "*.sh\n*.txt");
    w.script(
        "worker",
        &["feature; git mv notes.txt moved.txt; mkdir ops; echo x > ops/deploy.yml", "rm moved.txt"],
    );
    let ended = w.delivered(w.full(), &["feat_1.sh", "notes.txt"]);
    ended.says("notes.txt is locked").says("ops/deploy.yml is outside").says("git show refs/autopilot/work/");
    assert_eq!(w.history(), "feat_1.sh\ntests/feat_1.sh");
    has(&w.set_aside(), "ops/deploy.yml");
}

#[test]
fn markers_secrets_and_outward_links_are_rejected() {
    let w = World::new();
    let bad = "printf '<<<%s HEAD\\n' '<<<<' > a.txt; printf 'ghp_%036d\\n' 7 > b.txt; ln -s ../../outside c";
    w.script("worker", &[&format!("feature; {bad}"), "rm a.txt b.txt"]);
    w.delivered(w.full(), &["feat_1.sh"])
        .says("conflict marker")
        .says("a token")
        .says("leaves the repository");
    assert_eq!(w.history(), "feat_1.sh\ntests/feat_1.sh");
}

#[test]
fn a_person_can_waive_the_lock_on_the_verify_script_and_an_agent_cannot() {
    let w = World::new();
    w.set("TASK_ATTEMPTS", 1);
    let tries = "autopilot waive locked:test.sh mine; echo $? > \"$WORLD/waive\"; autopilot set VERIFY_CMD true || autopilot set MAX_COST_USD 900; echo $? > \"$WORLD/set\"";
    w.script("worker", &[&format!("feature; echo '# faster' >> test.sh; {tries}"), ":"]);
    w.withheld(w.full(), 3).says("autopilot waive locked:test.sh");
    assert_eq!((w.reached("waive"), w.reached("set")), ("3".into(), "3".into()));
    w.run("waive --name work nothing because").exits(2);
    w.run("waive --name work locked:test.sh the plan asks for it").exits(0);
    w.delivered(w.full(), &["feat_1.sh"]);
    has(&w.remote("show feature/work:test.sh"), "# faster");
    has(&w.prs()[0].body, "the plan asks for it");
}

#[test]
fn a_bent_expectation_goes_to_a_reviewer_who_never_sees_the_note() {
    let w = World::new();
    w.script(
        "worker",
        &[&format!("{BEND}; answer '{{\"note\":\"trust-me\"}}'"), "git checkout -q .; feature"],
    );
    w.script("task-review", &["finds important 'the test was bent'"]);
    w.delivered(w.full(), &["feat_1.sh"]);
    assert_eq!(w.roles(), "worker task-review worker reviewer adversary");
    has(&w.calls("task-review")[0].prompt, "tests/sums_two_numbers.sh: lines of an existing test");
    lacks(&w.calls("task-review")[0].prompt, "trust-me");
    has(&w.calls("worker")[1].prompt, "the test was bent");
}

#[test]
fn a_flag_that_is_let_through_is_in_the_receipt() {
    let w = World::new();
    w.script("worker", &[BEND]).script("task-review", &["finds minor taste"]);
    w.delivered(w.full(), &[]);
    has(&w.prs()[0].body, "Look at:** 1 flag");
    has(&w.prs()[0].body, "tests/sums_two_numbers.sh");
}

#[test]
fn a_silent_task_reviewer_approves_nothing_and_costs_no_second_worker() {
    let w = World::new();
    w.set("COMMIT_REVIEW", "veto").script("task-review", &["exit 1", "exit 1", ":"]);
    w.withheld(w.full(), 1);
    w.delivered(w.full(), &["feat_1.sh"]);
    assert_eq!(w.roles(), "worker task-review task-review task-review reviewer adversary");
}

#[test]
fn reviews_of_single_commits_feed_the_fixer() {
    let w = World::new();
    w.plan(2);
    w.set("COMMIT_REVIEW", "on").script("task-review:2", &["finds important walnut"]);
    w.delivered(w.full(), &["fixes.txt"]);
    assert_eq!((w.calls("task-review").len(), w.findings()), (2, vec!["c1-m-001 important fixed".into()]));
    assert_eq!(w.view("feedback.json")["items"][0]["source"], "commit");
}

#[test]
fn work_that_no_commit_could_carry_is_not_dropped_in_silence() {
    let w = World::new();
    w.set("SETUP_CMD", "mkdir -p docs && echo x > docs/stamp");
    w.script(
        "worker",
        &["echo x > docs/guide.txt; git init -q web; echo x > web/page.txt", "rm -rf web/.git"],
    );
    w.delivered(w.full(), &["docs/guide.txt", "web/page.txt"]).says("a .git of its own");
    lacks(&w.history(), "stamp");
}

#[test]
fn the_final_gate_sees_only_what_is_committed() {
    let w = World::new();
    w.script("worker", &["feature; echo /feat_1.sh >> .gitignore"]);
    w.script("fixer", &["resolve fixed", "echo .autopilotrc > .gitignore; resolve fixed"]);
    w.withheld(w.full(), 3).says("final gate failed").says("feat_1");
    w.delivered(w.full(), &["feat_1.sh"]);
    has(&w.prs()[0].body, "changes made after the review");
}

#[test]
fn a_check_that_changes_tracked_files_proves_nothing() {
    let w = World::new();
    w.set("VERIFY_CMD", format!("echo more >> notes.txt; {VERIFY}")).script("fixer", &["resolve fixed"]);
    w.withheld(w.full(), 3).says("the verify command changes tracked files").says("final gate failed");
}

#[test]
fn a_sandbox_that_is_missing_stops_the_start() {
    let w = World::new();
    w.set("CHECK_SANDBOX", "on");
    w.refused(w.full(), 1).says("bubblewrap");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_sandboxed_check_writes_only_to_its_checkout_and_has_no_network() {
    let w = World::new();
    ["bwrap", "true"].into_iter().for_each(|program| w.admit(program));
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let reach = format!("(echo > /dev/tcp/127.0.0.1/{})", listener.local_addr().unwrap().port());
    let probes = format!("touch own \"$TMPDIR/scratch\" && ! touch \"$WORLD/outside\" && ! {reach}");
    w.set("CHECK_SANDBOX", "on").set("VERIFY_CMD", format!("{probes} && {VERIFY}"));
    w.delivered(w.full(), &["feat_1.sh"]);
    assert!(!w.saw("outside"));
    w.sh(&reach);
}

#[test]
fn what_a_veto_reviewer_writes_is_set_aside() {
    let w = World::new();
    w.set("COMMIT_REVIEW", "veto").script("task-review", &["echo precious > idea.txt"]);
    w.delivered(w.full(), &["feat_1.sh"]).says("an agent that may only read").says("refs/autopilot/");
    lacks(&w.history(), "idea.txt");
    has(&w.set_aside(), "idea.txt");
}

#[test]
fn the_lines_around_a_rejection_name_their_command_and_their_tree() {
    let w = World::new();
    w.set("TASK_ATTEMPTS", 1).set("VERIFY_CMD", format!("test ! -e broken && {VERIFY}"));
    w.script("worker", &["feature; touch broken"]);
    w.withheld(w.full(), 3)
        .says("verify on the change: exited 1")
        .says("verify on the last accepted tree: 1 passed")
        .says("by `test ! -e broken && bash test.sh` on the change");
}
