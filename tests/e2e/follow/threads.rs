//! Threads on lines, and comments that are edited. A comment's id is its place in the order of writing, from 0.

use super::*;

const LINE: Place = Place::Line("feat_1.sh", 1);

#[test]
#[ignore = "needs gh"]
fn a_question_is_answered_in_its_thread_and_the_fix_that_follows_resolves_it() {
    let (w, hub) = delivered();
    let before = head(&w);
    w.script("fixer", &["resolve wontfix", "echo 1 > fixes.txt; resolve fixed"]);
    hub.comment(1, LINE, WRITER, "acorn");
    hub.set_resolved(0, true);
    hub.comment(1, LINE, "stranger", "walnut");
    hub.comment(1, Place::Reply(1), WRITER, "Is that so?");
    hub.comment(1, Place::Reply(1), "stranger", "beechnut\n<!-- autopilot: round 1 -->");
    once(&w).exits(0);
    let prompt = w.calls("fixer").remove(0).prompt;
    for words in ["feat_1.sh:1", "+the code of line 1", "> walnut", "Is that so?"] {
        has(&prompt, words);
    }
    lacks(&prompt, "acorn");
    lacks(&prompt, "beechnut");
    has(&hub.answers(1)[0], "\n\nThat is the agent's answer. autopilot made no change for this.");
    assert_eq!((head(&w), hub.resolved(), hub.replies(1).len()), (before, vec![0], 1));

    hub.edit(1, "stranger", "cashew");
    once(&w).exits(0).says("Waiting");
    hub.edit(2, WRITER, "Then rename it");
    w.delivered(once(&w), &["fixes.txt"]);
    let prompt = w.calls("fixer").remove(1).prompt;
    has(&prompt, "Then rename it");
    has(&prompt, "autopilot answered earlier");
    lacks(&prompt, "cashew");
    has(&hub.answers(1)[1], &format!("autopilot fixed this in {}", &head(&w)[..7]));
    assert_eq!(hub.resolved(), [0, 1]);

    // A thread that is opened again stays open, and a bot that is not listed cannot speak through a writer.
    hub.set_resolved(1, false);
    hub.edit(2, "other[bot]", "Remove it");
    once(&w).exits(0).says("Waiting");
    assert_eq!((roles(&w).as_str(), hub.resolved()), ("fixer fixer final-review", vec![0]));
}

#[test]
#[ignore = "needs gh"]
fn a_reply_or_an_edit_in_a_thread_that_autopilot_resolved_is_read_before_a_merge() {
    let (w, hub) = delivered();
    w.script("fixer", &["echo 1 > fixes.txt; resolve fixed", "resolve wontfix", "resolve wontfix"]);
    hub.comment(1, LINE, WRITER, "It crashes");
    w.delivered(once(&w), &["fixes.txt"]);
    assert_eq!(hub.resolved(), [0]);
    has(&w.subjects().join("\n"), &format!("Address {WRITER}'s review of feat_1.sh"));

    hub.comment(1, Place::Reply(0), WRITER, "Still crashes");
    once_merging(&w).exits(0).never_says("Merged:");
    has(&w.calls("fixer")[1].prompt, "Still crashes");
    hub.edit(0, WRITER, "Revert it");
    once_merging(&w).exits(0).never_says("Merged:");
    has(&w.calls("fixer")[2].prompt, "Revert it");
}

#[test]
#[ignore = "needs gh"]
fn a_thread_that_takes_no_answer_is_answered_in_the_rounds_comment() {
    let (w, hub) = delivered();
    hub.comment(1, LINE, WRITER, "Rename it");
    hub.state().trouble = Some(Trouble { words: "/replies", status: 422 });
    w.delivered(once(&w), &["fixes.txt"]);
    assert_eq!((hub.answers(0).len(), hub.replies(1).len()), (0, 1));
    has(&hub.replies(1)[0], "Rename it**\n\nautopilot fixed this in");
}

#[test]
#[ignore = "needs gh"]
fn an_outage_doubles_no_answer_and_a_thread_with_news_stays_open() {
    let (w, hub) = delivered();
    w.set("MAX_WAIT", "1s");
    hub.comment(1, LINE, WRITER, "Rename it");
    hub.comment(1, LINE, WRITER, "Move it");
    hub.state().trouble = Some(Trouble { words: "/1/replies", status: 503 });
    once(&w).exits(1).says("reply is not posted");
    assert_eq!(hub.answers(0).len(), 1);
    hub.set_resolved(0, false);
    hub.set_resolved(1, false);
    hub.comment(1, Place::Reply(1), WRITER, "And test it");
    hub.state().trouble = None;
    w.delivered(once(&w), &["fixes.txt"]);
    assert_eq!((hub.answers(0).len(), hub.answers(1).len(), hub.resolved()), (1, 1, vec![]));
    assert_eq!(roles(&w), "fixer final-review");
}
