//! Pull requests that look ready to merge and are not, or that look blocked and are not.

use super::*;

#[test]
#[ignore = "needs gh"]
fn a_green_status_is_not_enough_while_a_workflow_has_not_passed() {
    let w = World::new();
    let hub = github::serve(&w);
    w.write(".github/workflows/ci.yml", "on:\n  pull_request:\n    paths-ignore: ['docs/**', README.md]\n");
    w.push_base();
    w.set("REVIEW_CYCLES", 1).set("POLL_INTERVAL", "100ms").full().exits(0);
    hub.check(1, "cla", "SUCCESS", "");
    hub.state().merging.has_actions = true;
    for (run, said) in [
        (None, "has not started"),
        (Some("action_required"), "a maintainer must approve"),
        (Some("startup_failure"), "failed outside any job"),
        (Some("queued"), "still to finish"),
    ] {
        hub.state().merging.workflow_run = run;
        once_merging(&w).exits(0).says(said).says("ci.yml");
    }
    hub.state().merging.workflow_run = Some("success");
    hub.state().trouble = Some(Trouble { words: "/actions/", status: 403 });
    once_merging(&w).exits(0).says("give the token read access");
    hub.state().trouble = None;
    assert_eq!((hub.status(1), roles(&w)), ("OPEN".into(), String::new()));
    once_merging(&w).exits(0).says("Merged:");
}

#[test]
#[ignore = "needs gh"]
fn a_merge_needs_two_clean_looks() {
    let (w, hub) = delivered();
    hub.check(1, "cla", "SUCCESS", "");
    hub.state().merging.status = Some("UNSTABLE");
    once_merging(&w).exits(0).says("failed or unfinished");
    hub.state().merging.status = Some("BLOCKED");
    hub.state().merging.required_check = Some("deploy");
    once_merging(&w).exits(0).says("has not started").says("deploy");
    hub.state().merging.awaited_reviewer = Some(WRITER);
    once_merging(&w).exits(0).says("ann must review");
    hub.state().merging = Default::default();

    // The second look waits at its start, until a check has appeared.
    w.sh("mv ../bin/gh ../bin/real-gh");
    let hold = r#"case "$*" in *statusCheckRollup*)
        if [ -e $WORLD/first ]; then echo > $WORLD/second; until [ -e $WORLD/go ]; do sleep 0.05; done; fi
        echo > $WORLD/first ;;
    esac; exec real-gh "$@""#;
    w.program("../bin/gh", hold);
    let follower = w.spawn("follow --once --merge --name work");
    w.reached("second");
    hub.check(1, "late", "IN_PROGRESS", "");
    w.write("../go", "");
    follower.wait().exits(0).says("still to finish: late");
    assert_eq!(hub.status(1), "OPEN");
}

#[test]
#[ignore = "needs gh"]
fn a_writers_request_for_changes_holds_the_merge_without_a_review_rule() {
    let (w, hub) = delivered();
    hub.check(1, "test", "SUCCESS", "");
    for login in [WRITER, "stranger"] {
        hub.comment(1, Place::Review("CHANGES_REQUESTED"), login, "");
    }
    once_merging(&w).exits(0).says("ann asked for changes").never_says("stranger");
    hub.comment(1, Place::Review("APPROVED"), WRITER, "");
    // GitHub does not tell a login without push access who may write, and that must stop nothing.
    hub.state().trouble = Some(Trouble { words: "/permission", status: 403 });
    once_merging(&w).exits(0).says("Merged:");
}

#[test]
#[ignore = "needs gh"]
fn only_the_latest_run_of_a_check_counts_and_a_branch_rule_picks_the_method() {
    let (w, hub) = delivered();
    hub.check(1, "title", "FAILURE", "");
    hub.check_again(1, "title", "ACTION_REQUIRED");
    once_merging(&w).exits(0).says("a person must open the check that needs action: title");
    hub.check_again(1, "title", "SUCCESS");
    hub.state().merging.wants_linear_history = true;
    w.set("MERGE_METHOD", "merge").run("follow --merge --name work").exits(2).says("AUTOPILOT_MERGE_METHOD");
    assert_eq!(hub.status(1), "OPEN");
    w.set("MERGE_METHOD", "");
    once_merging(&w).exits(0).says("Merged:");
    assert_eq!((hub.heard(r#""mergeMethod":"SQUASH""#), roles(&w)), (1, String::new()));
}

#[test]
#[ignore = "needs gh"]
fn a_queue_is_entered_without_auto_merge_and_takes_no_push() {
    let (w, hub) = delivered();
    hub.state().has_merge_queue = true;
    hub.state().merging.is_auto_merge_off = true;
    hub.check(1, "test", "SUCCESS", "");
    once_merging(&w).exits(0).says("its merge is queued");
    assert_eq!(hub.heard("enqueuePullRequest("), 1);
    assert_eq!(hub.heard(&format!(r#""expectedHeadOid":"{}""#, head(&w))), 2);
    hub.state().merging.is_queued = false;
    once_merging(&w).exits(0).says("not in the merge queue");

    hub.state().merging.is_queued = true;
    asks(&hub, "Make it faster");
    once_merging(&w).exits(0).says("take it out of the queue");
    assert_eq!(roles(&w), "");
    hub.state().merging.is_queued = false;
    w.delivered(once_merging(&w), &["fixes.txt"]);
}

#[test]
#[ignore = "needs gh"]
fn a_token_that_cannot_read_checks_stops_the_watch_but_sees_a_merge() {
    let (w, hub) = delivered();
    hub.state().merging.hides_checks = true;
    w.run("follow --name work").exits(1).says("Resource not accessible").says("fine-grained");
    hub.merge(1);
    w.run("follow --name work").exits(0).says("Merged:");
}

#[test]
#[ignore = "needs gh"]
fn a_rate_limit_pauses_the_looks_of_every_process() {
    let (w, hub) = delivered();
    hub.state().merging.is_rate_limited = true;
    let before = hub.heard("");
    for _ in 0..2 {
        once(&w).exits(1).says("rate limit");
        assert_eq!(hub.heard(""), before + 1);
    }
    hub.merge(1);
    hub.state().merging.is_rate_limited = false;
    let file = "../home/.local/state/autopilot/rate-limit-v1-github-localhost.json";
    has(&w.read(file), r#""pauses":1"#);
    let follower = w.spawn("follow --name work");
    w.write(file, r#"{"until": "2020-01-01T00:00:00Z", "pauses": 1}"#);
    follower.wait().exits(0).says("Merged:");
}
