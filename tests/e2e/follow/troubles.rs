//! Outages and kills.

use super::*;

fn fails(hub: &GitHub, words: &'static str, status: u16) {
    hub.state().trouble = Some(Trouble { words, status });
}

#[test]
#[ignore = "needs gh"]
fn a_failed_query_is_not_no_comments() {
    let (w, hub) = delivered();
    hub.check(1, "test", "SUCCESS", "");
    hub.comment(1, Place::Conversation, READER, "Nice");
    for words in ["", "/comments", "/permission"] {
        fails(&hub, words, 502);
        once_merging(&w).exits(1).says("502");
    }
    fails(&hub, "/comments", 404);
    once_merging(&w).exits(0).says("does not give the comments");
    fails(&hub, "", 401);
    w.run("follow --merge --name work").exits(1).says("gh auth login");
    assert_eq!(hub.status(1), "OPEN");

    fails(&hub, "", 502);
    let looks = hub.heard("");
    let follower = w.spawn("follow --merge --name work");
    wait_for("a second look", || (hub.heard("") > looks + 1).then_some(()));
    hub.state().trouble = None;
    follower.wait().exits(0).says("Merged:");
}

#[test]
#[ignore = "needs gh"]
fn a_round_goes_on_after_each_outage() {
    let (w, hub) = delivered();
    let receipt = w.prs().remove(0).body;
    hub.check(1, "lint", "FAILURE", "walnut");
    w.set("MAX_WAIT", "1s");
    for (words, said) in [
        ("/logs", "read a log"),
        (r#"{"body":"#, "receipt is not renewed"),
        ("addComment(", "reply is not posted"),
    ] {
        fails(&hub, words, 503);
        once(&w).exits(1).says(said);
    }
    hub.state().trouble = None;
    w.delivered(once(&w), &["fixes.txt"]);
    has(&w.calls("fixer")[0].prompt, "walnut");
    assert_eq!((roles(&w).as_str(), hub.replies(1).len()), ("fixer final-review", 1));
    assert_ne!(w.prs()[0].body, receipt);
}

#[test]
#[ignore = "needs gh"]
fn a_server_without_logs_permissions_or_rest_still_gets_its_round() {
    let (w, hub) = delivered();
    let receipt = w.prs().remove(0).body;
    hub.check(1, "lint", "FAILURE", "acorn");
    asks(&hub, "walnut");
    hub.comment(1, Place::Conversation, "stranger", "acorn");
    fails(&hub, "/repos/", 404);
    w.delivered(once(&w), &["fixes.txt"]);
    has(&w.calls("fixer")[0].prompt, "walnut");
    lacks(&w.calls("fixer")[0].prompt, "acorn");
    assert_ne!(w.prs()[0].body, receipt);
}

#[test]
#[ignore = "needs gh"]
fn kills_in_a_round_double_no_fix_push_or_reply() {
    let (w, hub) = delivered();
    let hang = |name| format!("[ -e $WORLD/{name} ] || {{ echo > $WORLD/{name}; exec sleep 600; }}");
    w.script("final-review", &[&hang("reviewing")]);
    let count = format!("grep refs/heads >> $WORLD/pushes || exit 0; {}", hang("pushed"));
    w.program("../app.git/hooks/post-receive", &count);
    w.sh("mv ../bin/gh ../bin/real-gh");
    w.program("../bin/gh", &format!("real-gh \"$@\" || exit; [ \"$2\" != comment ] || {}", hang("replied")));
    asks(&hub, "Make it faster");
    for point in ["reviewing", "pushed", "replied"] {
        let follower = w.spawn("follow --once --name work");
        w.reached(point);
        follower.signal(Signal::SIGKILL).wait().exits(137);
    }
    w.delivered(once(&w), &["fixes.txt"]);
    once(&w).exits(0).says("awaits a review");
    assert_eq!(roles(&w), "fixer final-review final-review");
    assert_eq!((w.read("../pushes").lines().count(), hub.replies(1).len()), (1, 1));
    w.nothing_is_running();
}
