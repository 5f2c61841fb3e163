//! `AUTOPILOT_LINEAR_UPDATE`: the ticket follows the run, whatever happens to Linear or to the driver.

use std::time::{Duration, Instant};

use crate::harness::mocks::Server;
use crate::harness::mocks::board::{Board, Trouble};
use crate::harness::mocks::linear::{KEY, Linear};
use crate::harness::*;

const RUN: &str = "--full ENG-7";

fn world() -> (World, Board, Server) {
    let (w, board) = (World::new(), Board::default());
    let linear = Linear { board: board.clone(), ..Linear::default() }.serve(&w);
    w.set("LINEAR_UPDATE", "on").script("plan", &[r#"answer '{"markdown":"- [ ] Only task"}'"#]);
    (w, board, linear)
}

#[test]
fn the_ticket_follows_the_run_to_its_pull_request() {
    let (w, board, linear) = world();
    w.run("--full ENG-7 --until 02-research").exits(0);
    assert_eq!(board.card().states, ["In Progress"]);
    has(&board.comment(), "stopped after the Research step");
    w.delivered(w.run(RUN), &[]).never_says("not up to date");
    let url = w.prs().remove(0).url;
    has(&board.comment(), &url);
    assert_eq!(board.card().states, ["In Progress", "In Review"]);
    assert_eq!(board.card().links, [url]);
    assert!(w.all_calls().iter().all(|call| call.var("LINEAR_API_KEY").is_none()));

    let heard = linear.heard().len();
    w.run(RUN).exits(0);
    assert_eq!(linear.heard().len(), heard, "nothing is owed, so nothing is sent");
}

#[test]
fn nothing_is_written_unasked_or_for_a_plan() {
    let (w, _board, linear) = world();
    w.full_with("--until 01-worktree").exits(0);
    w.unset("LINEAR_UPDATE").run("--full ENG-7 --until 02-research").exits(0);
    assert_eq!(linear.heard().len(), 1);
}

#[test]
fn without_a_key_the_run_is_refused() {
    let w = World::new();
    w.refused(w.set("LINEAR_UPDATE", "on").run(RUN), 2).says("LINEAR_API_KEY").says("LINEAR_UPDATE=off");
}

#[test]
fn a_ticket_never_moves_backwards() {
    for (state, lacks, expected) in
        [("QA", "", "QA"), ("Canceled", "", "Canceled"), ("Todo", "In Review", "Todo, In Progress")]
    {
        let (w, board, _linear) = world();
        board.card().states.push(state.into());
        board.card().lacks = lacks;
        w.delivered(w.run(RUN), &[]).never_says("not up to date");
        assert_eq!(board.card().states.join(", "), expected);
    }
}

#[test]
fn the_comment_asks_the_blocking_question_and_outlives_its_deletion() {
    let (w, board, linear) = world();
    w.script(
        "worker",
        &[&format!(r#"answer '{{"status":"blocked","note":"Which currency? I saw {KEY}"}}'"#)],
    );
    w.withheld(w.run(RUN), 3);
    has(&board.comment(), "Which currency? I saw [masked]");
    lacks(&linear.heard().concat(), KEY);

    board.card().comments.clear();
    w.script("worker", &["feature"]);
    w.delivered(w.run(RUN), &[]);
    has(&board.comment(), "opened a pull request");
}

#[test]
fn what_an_outage_held_up_is_sent_by_the_next_start() {
    let (w, board, _linear) = world();
    board.card().trouble = Some(Trouble::Down);
    let ended = w.delivered(w.run(RUN), &[]).says("HTTP 503").says("when the same command is run again");
    assert_eq!(
        ended.err.matches("Linear is unavailable").count(),
        2,
        "at the first step and at the end, {ended}"
    );

    board.card().trouble = None;
    let calls = w.roles();
    w.delivered(w.run(RUN), &[]).never_says("not up to date");
    has(&board.comment(), &w.prs()[0].url);
    assert_eq!(board.card().states, ["In Review"]);
    assert_eq!((board.card().links.len(), w.roles()), (1, calls));
}

#[test]
fn a_silent_linear_is_not_waited_for() {
    let (w, board, _linear) = world();
    board.card().trouble = Some(Trouble::Silent);
    let began = Instant::now();
    w.run("--full ENG-7 --until 03-plan").exits(0).says("no answer in 4 s");
    assert!(began.elapsed() < Duration::from_secs(30), "that is the usual limit of a single request");
}

#[test]
fn a_lost_reply_or_a_refused_move_still_leaves_one_comment() {
    for (trouble, warns) in [(Trouble::LosesReply, false), (Trouble::ForbidsMoves, true)] {
        let (w, board, _linear) = world();
        board.card().trouble = Some(trouble);
        let ended = w.run("--full ENG-7 --until 01-worktree").exits(0);
        assert_eq!(ended.err.contains("not up to date"), warns, "{ended}");
        has(&board.comment(), "stopped after the Worktree step");
    }
}

/// The start that is killed both makes the comment and edits it.
#[test]
#[cfg(debug_assertions)]
fn the_comment_is_single_after_every_kill() {
    let start = "--full ENG-7 --until 01-worktree";
    let mut points = CrashPoints::new();
    loop {
        points.next_round();
        let (w, board, _linear) = world();
        if points.kill_and_repeat(&w, start).is_none() {
            points.took_more_than(10);
            return;
        }
        has(&board.comment(), "stopped after the Worktree step");
        assert_eq!(board.card().states, ["In Progress"], "at {points}");
    }
}
