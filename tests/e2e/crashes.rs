//! The crash matrix: the driver is killed at each of its crash points, and the same command has to go on.
//!
//! `CrashPoints` says which of them a test takes. A release build has no such points.
#![cfg(debug_assertions)]

use crate::harness::mocks::github::{self, Place, WRITER};
use crate::harness::mocks::linear::Linear;
use crate::harness::*;

/// A start's points are numbered from its beginning. Cutting a run into three starts lets one world take
/// the nth kill of each, so the matrix needs only as many worlds as the longest start has points.
const STARTS: [&str; 3] = ["--until 04-implement", "--until 05-review-cycles", ""];

#[test]
fn a_pull_request_survives_every_kill() {
    let calm = eventful_world();
    calm.delivered(calm.full(), &["feat_1.sh", "fixes.txt"]);
    assert_eq!(calm.roles(), "worker worker reviewer adversary fixer final-review");
    let expected = result(&calm, BRANCH);
    let mut points = CrashPoints::new();
    loop {
        points.next_round();
        let w = eventful_world();
        let kills: Vec<usize> =
            STARTS.iter().filter_map(|flags| kill_and_resume(&w, flags, &points)).collect();
        assert_eq!(result(&w, BRANCH), expected, "after kills at {points} in {}", w.root.display());
        assert_eq!(w.prs().len(), 1, "at {points}");
        assert!(w.all_calls().len() <= calm.all_calls().len() + kills.iter().sum::<usize>(), "at {points}");
        if kills.is_empty() {
            points.took_more_than(20);
            return;
        }
    }
}

/// A rejection, a repair, a finding and a fix. No step counts its calls, since a lost one is made again.
fn eventful_world() -> World {
    let w = World::new();
    w.set("REVIEW_CYCLES", 1);
    w.script("worker", &[&format!("feature; if told {ADD_TEST}; then mend_add; else break_add; fi")]);
    w.script("reviewer", &["finds important overflow"]);
    w.script("fixer", &["echo fixed > fixes.txt; resolve fixed"]);
    w
}

/// Both tasks add a line to one file, so whichever comes second has a conflict, unless a kill parted them.
#[test]
fn parallel_tasks_survive_every_kill() {
    let mut points = CrashPoints::new();
    loop {
        points.next_round();
        let w = World::new();
        w.write("work.md", crate::plans::prd("A B"));
        w.sh("git add work.md && git commit -qm plan && git push -q");
        w.set("PARALLEL", 2).set("TASK_ATTEMPTS", 1);
        w.script("worker", &["feature; grep -qx $task notes.txt || echo $task >> notes.txt"]);
        let in_flight = kill_and_resume(&w, "--until 04-implement", &points);
        let seen = w
            .in_wt("sort notes.txt; grep -c true work.md; git rev-list --count main..; git status -s; ls ..");
        assert_eq!(seen, "A\nB\none\n2\n2\nwork", "after a kill at {points} in {}", w.root.display());
        assert!(w.all_calls().len() <= 3 + in_flight.unwrap_or(0), "at {points}");
        if in_flight.is_none() {
            points.took_more_than(30);
            return;
        }
    }
}

/// `tell` itself is killed too, and so leaves messages in the inbox for the next `tell` or the driver to take.
#[test]
fn a_message_survives_every_kill() {
    let w = World::new();
    w.full_with("--until 01-worktree").exits(0);
    let recorded = || {
        let ledger = json_lines(&w.read(w.ledger()));
        let texts = ledger.iter().filter_map(|record| record["event"]["message"]["text"].as_str());
        texts.map(String::from).collect::<Vec<_>>()
    };
    let kills = kill_at_each_point(&w, "tell --name work in euros", &|| {}, &recorded);
    assert_eq!(recorded(), ["in euros"]);
    kills.took_more_than(2);

    w.sh("rm -rf ../saved");
    let leave_in_inbox = || {
        w.set("CRASH_AT", 1).run("tell --name work round down").exits(137);
        w.unset("CRASH_AT");
    };
    let kills = kill_at_each_point(&w, "--full work.md --until 04-implement", &leave_in_inbox, &|| {
        for call in w.calls("worker") {
            has(&call.prompt, "in euros\n\n### For the whole work\n\nround down\n\n## Your answer");
        }
        recorded()
    });
    assert_eq!(recorded(), ["in euros", "round down"]);
    kills.took_more_than(10);
}

#[test]
fn a_revision_survives_every_kill() {
    let w = World::new();
    w.full().exits(0);
    let kills = kill_at_each_point(&w, "revise --name work --full add more", &|| {}, &|| {
        has(&w.prs()[0].body, &w.remote(&format!("rev-parse --short=7 {BRANCH}")));
        result(&w, BRANCH)
    });
    assert_eq!((w.subjects().len(), w.prs().len()), (2, 1));
    kills.took_more_than(20);
}

#[test]
fn a_merge_survives_every_kill() {
    kill_merges("echo x > mate.txt", "worker reviewer adversary");
}

#[test]
fn a_merge_with_a_conflict_survives_every_kill() {
    kill_merges("echo theirs > notes.txt", "worker reviewer adversary fixer");
}

fn kill_merges(their_change: &str, roles: &str) {
    let w = World::new();
    w.script("worker", &["feature; echo ours > notes.txt"]);
    w.script("fixer", &["echo both > notes.txt; resolve fixed"]);
    w.full_with("--action merge --until 07-checkpoint").exits(0);
    w.teammate_pushes(their_change);
    let kills = kill_at_each_point(&w, "--full work.md", &|| {}, &|| result(&w, "main"));
    w.passes_its_tests("main");
    assert_eq!(w.roles(), roles);
    kills.took_more_than(10);
}

#[test]
fn research_survives_every_kill() {
    kill_ticket_step("01-worktree", "02-research");
}

#[test]
fn planning_survives_every_kill() {
    kill_ticket_step("02-research", "03-plan");
}

/// Takes a ticket to the end of the step `before`, and kills the next step at each point.
fn kill_ticket_step(before: &str, step: &str) {
    let w = World::new();
    let description = "![a]({self}/shot.png)\n\nAcceptance criteria:\n- [ ] `test -e notes.txt` exits 0";
    let _linear = Linear { description: description.into(), ..Linear::default() }.serve(&w);
    // What a reader leaves behind must not pass for a person's work after a kill.
    w.script("research", &[r#"touch stray.txt; answer '{"markdown":"Found it."}'"#]);
    w.script("plan", &[r###"touch stray.txt; answer '{"markdown":"## Task 1: One\n\nDone when `test -d tests` exits 0."}'"###]);
    w.run(&format!("--full ENG-7 --name work --until {before}")).exits(0);
    let command = format!("--full ENG-7 --name work --until {step}");
    let kills = kill_at_each_point(&w, &command, &|| {}, &|| {
        let views = w.in_wt("cd .autopilot && cat ticket.json research.md criteria/* && cat plan.md || true");
        let preview = w.run("--dry-run --json --name work").exits(0).json();
        let files = w.in_wt("git rev-parse HEAD; git status --porcelain");
        vec![views, preview.to_string(), files, w.status()["total_cost_usd"].to_string()]
    });
    kills.took_more_than(5);
}

#[test]
#[ignore = "needs gh"]
fn a_round_of_follow_survives_every_kill() {
    let w = World::new();
    let hub = github::serve(&w);
    w.set("REVIEW_CYCLES", 1).script("fixer", &["echo fixed > fixes.txt; resolve fixed"]);
    w.full().exits(0);
    let ask = || {
        hub.delete_comments();
        hub.comment(1, Place::Conversation, WRITER, "Make it faster");
    };
    let kills = kill_at_each_point(&w, "follow --once --name work", &ask, &|| {
        let mut all = result(&w, BRANCH);
        all.push(format!("{} replies, {} pull requests", hub.replies(1).len(), w.prs().len()));
        w.run(&format!("audit {}", w.remote(&format!("rev-parse {BRANCH}")))).exits(0);
        all
    });
    assert_eq!(hub.replies(1).len(), 1);
    kills.took_more_than(15);
}

#[test]
#[ignore = "needs gh"]
fn a_merge_by_follow_survives_every_kill() {
    let w = World::new();
    let hub = github::serve(&w);
    w.set("POLL_INTERVAL", "100ms").full().exits(0);
    hub.check(1, "test", "SUCCESS", "");
    let kills = kill_at_each_point(&w, "follow --once --merge --name work", &|| {}, &|| {
        let mut all = result(&w, "main");
        all.extend([hub.status(1), w.status()["pr_end"]["state"].to_string()]);
        all
    });
    assert_eq!(hub.status(1), "MERGED");
    kills.took_more_than(1);
}

/// Runs `command` on the world as it is now: once to its end, and then with a kill at each point. `arrange` comes
/// before each of those, and `observe` has to give the same after each.
#[track_caller]
fn kill_at_each_point(
    w: &World,
    command: &str,
    arrange: &dyn Fn(),
    observe: &dyn Fn() -> Vec<String>,
) -> CrashPoints {
    const FOLDERS: &str = "app app.git calls github home";
    w.sh(&format!("cd .. && mkdir saved && cp -pPR {FOLDERS} saved"));
    arrange();
    w.run(command).exits(0);
    let expected = observe();
    let calls = w.all_calls().len();
    let mut points = CrashPoints::new();
    loop {
        points.next_round();
        w.sh(&format!("cd .. && rm -rf {FOLDERS} && cp -pPR saved/* ."));
        arrange();
        let Some(in_flight) = points.kill_and_repeat(w, command) else { return points };
        assert_eq!(observe(), expected, "after a kill at {points} in {}", w.root.display());
        assert!(w.all_calls().len() <= calls + in_flight, "at {points}");
    }
}

#[track_caller]
fn kill_and_resume(w: &World, flags: &str, points: &CrashPoints) -> Option<usize> {
    points.kill_and_repeat(w, &format!("--full work.md {flags}"))
}

/// All that a crash must leave as it would have been.
fn result(w: &World, branch: &str) -> Vec<String> {
    let status = w.status();
    let mut all = Vec::from(["outcome", "total_cost_usd", "tasks"].map(|key| status[key].to_string()));
    all.push(w.remote(&format!("log --topo-order --format='%T %s' {branch}")));
    all.push(
        w.sh("git worktree list | wc -l; git status --porcelain; git -C ~/wt/app/work status --porcelain"),
    );
    all.extend(w.findings());
    all
}
