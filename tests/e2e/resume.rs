//! Going on after things went missing or broke: the ledger, the worktree, git's locks, the disk.

use std::fs;

use crate::harness::*;

fn implemented() -> World {
    let w = World::new();
    w.full_with("--until 04-implement").exits(0);
    w
}

#[track_caller]
fn goes_on(w: &World) {
    w.delivered(w.full(), &["feat_1.sh"]);
    assert_eq!(w.roles(), "worker reviewer adversary");
    assert_eq!(w.subjects(), ["Feature 1"]);
}

fn edit_ledger(w: &World, edit: impl Fn(&str) -> String) -> String {
    let edited = edit(&fs::read_to_string(w.ledger()).unwrap());
    w.write(w.ledger(), &edited);
    edited
}

/// Kills the driver once a script has reached `hanging`.
fn kill_while_hanging(w: &World) {
    let run = w.spawn("--full work.md");
    w.reached("hanging");
    run.signal(Signal::SIGKILL).wait().exits(137);
}

const HANG_ONCE: &str =
    "if [ -e feat_1.sh -a ! -e $WORLD/hanging ]; then echo $$ > $WORLD/hanging; exec sleep 600; fi";

#[test]
fn a_torn_last_line_is_dropped() {
    let w = implemented();
    edit_ledger(&w, |text| format!(r#"{text}{{"v":1,"seq":99,"event":{{"type":"deliv"#));
    assert_eq!(w.status()["phase"], "implement_done");
    goes_on(&w);
    assert_eq!(json_lines(&w.read(w.ledger())).last().unwrap()["event"]["type"], "ended");
}

#[test]
fn other_damage_is_reported_and_the_advice_works() {
    let w = implemented();
    let whole = fs::read_to_string(w.ledger()).unwrap();
    let second_line = whole.split_inclusive('\n').nth(1).unwrap();
    let damaged = whole.replace("implement_done", "review_approved").replacen(second_line, "", 1);
    w.write(w.ledger(), &damaged);
    w.run("status --name work").exits(1).says("damaged").says("autopilot --name work");
    w.full_with("--dry-run").exits(1).says("damaged");
    assert_eq!(fs::read_to_string(w.ledger()).unwrap(), damaged);
    goes_on(&w);
    assert_eq!(fs::read_to_string(w.ledger().with_file_name("ledger-damaged-1.jsonl")).unwrap(), damaged);
}

#[test]
fn without_its_ledger_a_run_goes_on_from_its_state() {
    let w = implemented();
    w.sh("mv .git/autopilot/runs/work ../away");
    goes_on(&w);
}

#[test]
fn a_newer_format_is_refused_untouched() {
    let w = implemented();
    let newer = edit_ledger(&w, |text| format!("{text}{{\"v\":99,\"seq\":1}}\n{{\"torn"));
    let state = w.view("state.json");
    w.withheld(w.full(), 1).says("newer").says("upgrade");
    assert_eq!((fs::read_to_string(w.ledger()).unwrap(), w.view("state.json")), (newer, state));
}

#[test]
fn deleted_or_emptied_views_are_written_again() {
    let w = implemented();
    w.in_wt(": > .autopilot/state.json; : > .autopilot/plan.md");
    w.full_with("--until 04-implement").exits(0);
    assert_eq!(w.view("state.json")["phase"], "implement_done");
    w.in_wt("rm -r .autopilot");
    goes_on(&w);
    has(&w.read(w.wt.join(".autopilot/plan.md")), "Feature 1");
}

#[test]
fn a_deleted_worktree_is_rebuilt_from_the_branch() {
    for deletion in ["rm -rf ~/wt", "git worktree remove --force ~/wt/app/work"] {
        let w = implemented();
        w.write(".env", "TOKEN=1\n");
        w.set("SYMLINKS", ".env").sh(deletion);
        goes_on(&w);
        assert!(w.wt.join(".env").is_file());
    }
}

#[test]
fn an_interrupted_workers_edits_outlast_the_worktree() {
    let w = World::new();
    w.script("worker", &["echo x > half.txt; hang", "feature"]);
    let run = w.spawn("--full work.md");
    w.reached("hanging");
    run.signal(Signal::SIGINT).wait().exits(130);
    w.sh("rm -rf ~/wt");
    w.delivered(w.full(), &["feat_1.sh"]);
    has(&w.set_aside(), "half.txt");
}

#[test]
fn without_worktree_and_branch_the_run_starts_anew() {
    let w = implemented();
    w.sh("git worktree remove --force ~/wt/app/work && git branch -qD feature/work");
    w.delivered(w.full(), &["feat_1.sh"]);
    assert_eq!(w.roles(), "worker worker reviewer adversary");
    assert_eq!(w.status()["total_cost_usd"], 0.75);
}

#[test]
fn a_kill_during_a_check_repeats_no_call() {
    let w = World::new();
    w.set("VERIFY_CMD", format!("echo x > litter.txt; {HANG_ONCE}; {VERIFY}"));
    kill_while_hanging(&w);
    goes_on(&w);
    lacks(&w.history(), "litter.txt");
    w.nothing_is_running();
}

#[test]
fn a_kill_during_a_commit_repeats_no_call() {
    let w = World::new();
    w.hook("pre-commit", HANG_ONCE);
    kill_while_hanging(&w);
    goes_on(&w);
    w.nothing_is_running();
}

#[test]
fn a_kill_during_one_review_keeps_the_other() {
    let w = World::new();
    let after_the_reviewer =
        "until grep -q '\"findings\"' $WORLD/app/.git/autopilot/runs/work/ledger.jsonl; do sleep 0.05; done";
    w.set("CODEX_CMD", "agent").script("cross", &[&format!("{after_the_reviewer}; break_add; hang"), ":"]);
    kill_while_hanging(&w);
    w.delivered(w.full(), &[]);
    assert_eq!((w.calls("reviewer").len(), w.calls("cross").len()), (1, 2));
}

const LOCK_ALL: &str = r#"for name in index HEAD refs/heads/feature/work refs/remotes/origin/main; do
    touch "$(git rev-parse --git-path $name).lock"; done"#;

#[test]
fn locks_that_a_killed_child_left_are_cleared() {
    let w = World::new();
    w.script("worker", &[&format!("feature; {LOCK_ALL}; hang"), ":"]);
    kill_while_hanging(&w);
    w.teammate_pushes("echo x > mate.txt");
    w.full_with("--action merge").exits(0);
    assert!(w.files("main").contains(&"feat_1.sh".into()));
}

#[test]
fn locks_that_a_finished_call_left_are_cleared() {
    let w = World::new();
    w.script("worker", &[&format!("feature; {LOCK_ALL}")]).script("reviewer", &[LOCK_ALL]);
    goes_on(&w);
}

/// A limit on the size of files stands in for the disk: writes past it fail, part-way too.
#[test]
fn a_full_disk_stops_the_run_and_loses_nothing() {
    let w = World::new();
    // The agent's copies of its prompt and environment are not the driver's to answer for.
    w.set("AGENT_CMD", "ulimit -S -f unlimited; agent");
    let mut starts = 0;
    let ended = loop {
        starts += 1;
        let kilobytes = fs::metadata(w.ledger()).map_or(0, |about| about.len() / 1024) + 1 + starts / 4;
        let script = format!(
            "set -o pipefail; (trap '' XFSZ; ulimit -S -f {kilobytes}; autopilot --full work.md) 2>&1 | cat"
        );
        let ended = w.shell("bash", &script);
        if ended.code == 0 {
            break ended;
        }
        ended.exits(1).says("too large");
        assert!(starts < 60, "the run makes no progress");
    };
    assert!(starts > 2, "the limit was hardly felt");
    w.delivered(ended, &["feat_1.sh"]);
    assert_eq!(w.subjects(), ["Feature 1"]);
    assert_eq!(w.status()["outcome"], "delivered");
    w.nothing_is_running();
}
