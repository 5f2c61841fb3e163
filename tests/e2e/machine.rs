//! The machine misbehaves: garbage collection, full disks and damaged files.

use std::fs;

use crate::harness::*;

#[test]
fn garbage_collection_during_a_conflict_is_harmless() {
    let w = World::new();
    w.script("worker", &["feature; echo ours > notes.txt"]);
    w.script("fixer", &["echo both > notes.txt; git -C $WORLD/app gc -q --prune=now; resolve fixed"]);
    w.full_with("--action hold").exits(0);
    w.teammate_pushes("echo theirs > notes.txt");
    w.full_with("--action merge").exits(0);
    w.sh("git reflog expire --expire=now --all && git gc -q --prune=now");
    w.sh(&format!(
        "for id in $(grep -ow '[0-9a-f]\\{{40\\}}' {}); do git cat-file -e $id || exit; done",
        w.ledger().display()
    ));
}

#[test]
fn whichever_record_is_lost_no_finished_task_is_repeated() {
    let kinds = [
        "created",
        "checked-out",
        "plan-set",
        "attempt-opened",
        "call-started",
        "check-ran",
        "attempt-judged",
    ];
    for kind in kinds {
        let w = World::new();
        w.plan(2);
        w.script("worker:2", &[r#"answer '{"status":"blocked","note":"Which name?"}'"#, "feature"]);
        w.full().exits(3);
        let whole = fs::read_to_string(w.ledger()).unwrap();
        w.write(w.ledger(), whole.replacen(&format!(r#""type":"{kind}""#), "\0\0\0", 1));
        w.delivered(w.full(), &["feat_1.sh", "feat_2.sh"]).says("damaged");
        assert_eq!(w.roles(), "worker worker worker reviewer adversary", "{kind}");
        assert_eq!(w.status()["total_cost_usd"], 1.25, "{kind}");
    }
}

#[test]
fn after_a_crash_and_a_lost_ledger_no_unjudged_edit_passes_as_a_persons() {
    let w = World::new();
    w.set("LOCKED_PATHS", "notes.txt")
        .script("worker", &["echo forbidden > notes.txt; git commit -qam wip; hang", "feature"]);
    let running = w.spawn("--full work.md");
    let agent = w.reached("hanging");
    running.signal(Signal::SIGKILL).wait();
    w.write(w.ledger(), "garbage\n");
    w.delivered(w.full(), &["feat_1.sh"]);
    assert!(!is_alive(&agent));
    assert_eq!(w.history(), "feat_1.sh\ntests/feat_1.sh");
    has(&w.set_aside(), "notes.txt");
}

#[test]
fn a_ledger_that_lost_its_end_repeats_no_task_and_lets_no_edit_through() {
    for cut in ["head -n 4", "sed '/attempt-snapshotted/,$s/^./X/'"] {
        let w = World::new();
        w.plan(2);
        w.set("LOCKED_PATHS", "notes.txt")
            .script("worker:2", &["echo forbidden > notes.txt; hang", "feature"]);
        let running = w.spawn("--full work.md");
        w.reached("hanging");
        running.signal(Signal::SIGKILL).wait();
        w.sh(&format!("{cut} {0} > ../cut && cp ../cut {0}", w.ledger().display()));
        w.delivered(w.full(), &["feat_1.sh", "feat_2.sh"]).says("damaged");
        assert_eq!(w.roles(), "worker worker worker reviewer adversary", "{cut}");
        assert_eq!(w.status()["total_cost_usd"], 1.0, "{cut}");
        lacks(&w.history(), "notes.txt");
    }
}

#[test]
fn damaged_indexes_and_a_torn_metrics_line_cost_nothing() {
    let w = World::new();
    w.write("../home/.local/state/autopilot/runs.jsonl", r#"{"version":1,"tick"#);
    w.script(
        "worker",
        &["echo half > half.txt; feature; for f in $(git rev-parse --git-dir)/*index; do : > $f; done"],
    );
    w.delivered(w.full(), &["half.txt"]);
    w.run("stats").exits(0).says("$0.75");
}

#[test]
#[cfg(target_os = "linux")]
fn an_answer_that_cannot_be_written_is_a_failure() {
    let w = World::new();
    w.full_with("--until 01-worktree").exits(0);
    for command in ["handover", "status --json"] {
        w.shell("bash", &format!("autopilot {command} --name work > /dev/full"))
            .exits(1)
            .says("cannot write the answer");
    }
}

/// Runs `script` with a file system of 8 MB at `folder`.
fn with_small_disk(w: &World, folder: &str, script: &str) -> Ended {
    w.admit("unshare");
    w.admit("mount");
    w.write(
        "../steps",
        format!("mkdir -p {folder} && mount -t tmpfs -o size=8m small {folder} || exit 99\n{script}"),
    );
    w.shell("bash", "unshare -rm bash ../steps")
}

#[test]
#[ignore = "needs mount namespaces"]
fn a_full_disk_spends_no_attempt() {
    let w = World::new();
    w.set("VERIFY_CMD", format!("echo x > $TMPDIR/out.$$ && {VERIFY}"));
    w.script("worker", &["feature; cat /dev/zero > $TMPDIR/filler 2> /dev/null"]);
    with_small_disk(&w, "$TMPDIR", "autopilot --full work.md").exits(1).says("is full");
    w.delivered(w.full(), &["feat_1.sh"]);
    assert_eq!(w.roles(), "worker reviewer adversary");
}

#[test]
#[ignore = "needs mount namespaces"]
fn a_full_disk_loses_no_answer() {
    let w = World::new();
    let long = "x".repeat(9000);
    w.script(
        "reviewer",
        &[&format!("cat /dev/zero > $WORLD/app/.git/autopilot/filler 2> /dev/null; finds minor {long}")],
    );
    let steps = "autopilot --full work.md 2> $WORLD/said &
        until grep -qs 'is full' $WORLD/said || [ -z \"$(jobs -r)\" ]; do sleep 0.1; done; rm .git/autopilot/filler; wait $!";
    with_small_disk(&w, ".git/autopilot", steps).exits(0);
    assert_eq!(w.roles(), "worker reviewer adversary");
}

#[test]
fn a_stuck_git_command_yields_to_a_signal() {
    let w = World::new();
    w.sh("git config filter.stuck.clean 'echo $$ > $WORLD/stuck; rm .gitattributes; sleep 600'");
    w.script("worker", &["feature; echo 'feat_1.sh filter=stuck' > .gitattributes"]);
    let running = w.spawn("--full work.md");
    let filter = w.reached("stuck");
    running.signal(Signal::SIGTERM).wait().exits(130);
    assert!(!is_alive(&filter));
}

#[test]
fn what_a_server_of_the_set_up_prints_later_goes_to_its_log() {
    let w = World::new();
    w.set("SETUP_CMD", "(until [ -e $WORLD/go ]; do sleep 0.1; done; echo later) &");
    w.full_with("--until 01-worktree").exits(0);
    w.write("../go", "");
    wait_for("the line", || w.in_wt("cat .autopilot/logs/set-up.log").contains("later").then_some(()));
}

#[test]
fn one_broken_worktree_does_not_stop_clean() {
    let w = World::new();
    for name in ["first", "second"] {
        w.full_with(&format!("--action preview --name {name}")).exits(0);
    }
    w.sh("rm -r .git/worktrees/first");
    w.run("clean").exits(1).says("not a worktree");
    assert_eq!(w.sh("ls ~/wt/app"), "first");
}

#[test]
#[ignore = "needs truncate"]
fn a_file_that_the_forge_would_refuse_is_not_pushed_in_a_persons_commit_either() {
    let w = World::new();
    w.admit("truncate");
    w.full_with("--action hold").exits(0);
    w.in_wt("truncate -s 101M dump.bin && git add dump.bin && git commit -qm dump && git rm -q dump.bin && git commit -qm tidy");
    w.withheld(w.full_with("--action pr"), 3).says("dump.bin is over 100 MB");
}

#[test]
fn what_tools_made_is_not_delivered_unless_the_base_has_files_there() {
    let w = World::new();
    w.write("kept/node_modules/old.js", "");
    w.push_base();
    w.script("worker", &["feature; mkdir -p env/lib dist node_modules/a build
        touch env/pyvenv.cfg env/lib/a.py dist/app.js node_modules/a/a.js kept/node_modules/new.js build/make.sh"]);
    w.delivered(w.full(), &[]).says("stays out of the commit");
    assert_eq!(w.history(), "build/make.sh\nfeat_1.sh\nkept/node_modules/new.js\ntests/feat_1.sh");
    assert_eq!(w.roles(), "worker reviewer adversary");
}
