//! A factory follows its pull requests, with the real gh against the mock.

use wiremock::{Request, Respond};

use super::*;
use crate::harness::mocks::board::{self, Board};
use crate::harness::mocks::github::{self, Trouble};

#[test]
#[ignore = "needs gh"]
fn a_pull_request_is_followed_and_only_its_merge_releases() {
    let (w, project, _server) = with_linear();
    let hub = github::serve(&w);
    project
        .add("unstarted", &[])
        .add("unstarted", &[1])
        .add("unstarted", &[])
        .change(2, |it| it.priority = 1);
    let factory = w.spawn(&start(URL, "--max-open-prs 1"));
    reaches(&w, "ENG-1:in-review ENG-2:waiting ENG-3:waiting");
    // As Linear's own link to GitHub would.
    project.change(1, |it| it.state = "started");
    hub.check(1, "lint", "FAILURE", "add.sh is untidy");
    wait_for("the reply", || (hub.replies(1).len() == 1).then_some(()));
    has(&w.calls("fixer")[0].prompt, "add.sh is untidy");
    reaches(&w, "ENG-1:in-review ENG-2:waiting ENG-3:waiting");
    wait_for("the hold", || status(&w)["hold"].as_str().map(|hold| has(hold, "--max-open-prs")));
    polled(&project);
    assert_eq!((worked(&w), w.calls("fixer").len()), ("eng-1".into(), 1));

    hub.merge(1);
    reaches(&w, "ENG-1:done ENG-2:in-review ENG-3:waiting");
    has(&saw(&w, "eng-2"), "feat_eng_1.sh");
    hub.set_status(2, "CLOSED");
    reaches(&w, "ENG-1:done ENG-2:failed ENG-3:in-review");
    hub.merge(3);
    factory.wait().exits(3).says("closed without a merge").says("hint: reopen http");

    w.run("factory retry ENG-2").exits(0);
    let factory = w.spawn(&start(URL, ""));
    wait_for("a new pull request", || {
        job(&w, "ENG-2")["pr"].as_str().filter(|url| url.ends_with("/4")).map(drop)
    });
    hub.merge(4);
    factory.wait().exits(0);
    assert_eq!(worked(&w), "eng-1 eng-2 eng-3");
}

#[test]
#[ignore = "needs gh"]
fn an_outage_of_github_fails_no_job_and_a_merge_counts_once_the_base_shows_it() {
    let w = with_plans(&[("a", "none"), ("b", "a")]);
    let hub = github::serve(&w);
    let is_said =
        |words: &str| job(&w, "a")["reason"].as_str().is_some_and(|why| why.contains(words)).then_some(());
    hub.state().trouble = Some(Trouble { words: "", status: 502 });
    let factory = w.spawn(&start("plans", ""));
    wait_for("the delay", || is_said("502"));
    hub.state().trouble = None;
    reaches(&w, "a:in-review b:waiting");

    hub.state().trouble = Some(Trouble { words: "", status: 503 });
    wait_for("the failed look", || is_said("503"));
    let before = w.remote("rev-parse main");
    hub.merge(1);
    let merged = w.remote("rev-parse main");
    w.remote(&format!("update-ref refs/heads/main {before}"));
    hub.state().trouble = None;
    wait_for("the merge to be missed", || is_said("does not show"));
    assert_eq!(states(&w), "a:in-review b:waiting");
    w.remote(&format!("update-ref refs/heads/main {merged}"));
    reaches(&w, "a:done b:in-review");
    hub.merge(2);
    factory.wait().exits(0);
}

#[test]
#[ignore = "needs gh"]
fn a_ticket_is_kept_up_to_date_after_its_worker_has_gone() {
    let (w, project, board) = (world(), Project::default(), Board::default());
    let (tickets, card) = (project.clone(), board.clone());
    let server = Server::start(move |request: &Request| {
        card.reply(&request.body_json().unwrap()).unwrap_or_else(|| tickets.respond(request))
    });
    w.env("LINEAR_API_URL", format!("{}/graphql", server.url())).env("LINEAR_API_KEY", linear::KEY);
    let hub = github::serve(&w);
    project.add("unstarted", &[]);
    board.card().trouble = Some(board::Trouble::Down);
    let first = w.set("LINEAR_UPDATE", "on").spawn(&start(URL, ""));
    reaches(&w, "ENG-1:in-review");
    first.signal(Signal::SIGINT).wait().exits(130);

    board.card().trouble = None;
    let second = w.spawn(&start(URL, ""));
    wait_for("the comment", || (!board.card().comments.is_empty()).then_some(()));
    assert_eq!(board.card().states, ["In Review"]);
    second.signal(Signal::SIGINT).wait().exits(130);

    // As Linear's own link to GitHub would, before the factory has looked.
    hub.merge(1);
    project.change(1, |it| it.state = "completed");
    w.run(&start(URL, "")).exits(0);
    has(&board.comment(), "is merged into");
    assert_eq!((&job(&w, "ENG-1")["reason"], worked(&w).as_str()), (&"merged".into(), "eng-1"));
}
