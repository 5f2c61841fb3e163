//! How a checkout is prepared and torn down: links, copies, and the user's own commands.

use crate::harness::*;

#[test]
fn links_and_copies_are_in_every_checkout_and_in_no_commit() {
    let w = World::new();
    w.write(".env", "TOKEN=1\n");
    w.write("config/local/db.ini", "original\n");
    w.set("SYMLINKS", ".env\nmissing.env").set("COPIES", "config/local");
    w.set("VERIFY_CMD", format!("test -f .env -a -f config/local/db.ini -a ! -L config/local && {VERIFY}"));
    w.script("worker", &["feature; echo changed > config/local/db.ini; git add -Af; git commit -qm wip"]);
    w.delivered(w.full(), &[]).says("missing.env");
    assert_eq!(w.history(), "feat_1.sh\ntests/feat_1.sh");
    assert_eq!(w.read("config/local/db.ini"), "original");
    lacks(&w.remote("log --all --name-only --format="), ".env");
}

#[test]
fn two_clones_never_share_a_worktree() {
    let w = World::new();
    w.sh("git clone -q ../app.git ../second && cp work.md ../second");
    let start = "autopilot --full work.md --until 01-worktree";
    let codes =
        w.sh(&format!("for clone in app second; do (cd ../$clone; {start} >&2; echo $?) & done | sort"));
    assert_eq!(codes, "0\n2");
    let winner = w.in_wt("git rev-parse --git-common-dir");
    let loser = if winner.contains("/second/") { "../app" } else { "../second" };
    w.in_wt("echo mine > draft.txt");
    w.run_in(w.repo.join(loser), "--full work.md").exits(2).says("--name");
    assert_eq!(w.in_wt("git rev-parse --git-common-dir; cat draft.txt"), format!("{winner}\nmine"));
}

#[test]
fn a_cleaned_run_leaves_alone_the_worktree_that_another_clone_made_in_its_place() {
    let w = World::new();
    w.full_with("--until 01-worktree").exits(0);
    w.sh("git worktree remove --force ~/wt/app/work && git clone -q ../app.git ../second && cp work.md ../second");
    w.run_in(w.root.join("second"), "--full work.md --until 01-worktree").exits(0);
    let state = w.view("state.json");
    w.full().exits(2).says("a worktree of another repository");
    assert_eq!(w.view("state.json"), state);
}

#[test]
fn a_linked_folder_outlives_rejections_and_clean() {
    let w = World::new();
    w.write("data/rows.csv", "precious\n");
    w.set("SYMLINKS", "data").set("VERIFY_CMD", format!("test -f data/rows.csv && {VERIFY}"));
    w.script("worker", &["feature; break_add", "git clean -qffdx; feature", "feature; mend_add"]);
    w.delivered(w.full(), &["feat_1.sh"]);
    w.run("clean").exits(0);
    assert_eq!(w.read("data/rows.csv"), "precious");
}

#[test]
fn set_up_is_quiet_and_what_it_makes_is_not_committed() {
    let w = World::new();
    w.write("../set-up", "echo chatter; mkdir -p deps; touch deps/lib");
    w.set("SETUP_CMD", "bash $WORLD/set-up").set("VERIFY_CMD", format!("test -e deps/lib && {VERIFY}"));
    w.delivered(w.full(), &[]).never_says("chatter");
    assert_eq!(w.history(), "feat_1.sh\ntests/feat_1.sh");
}

#[test]
fn a_failing_set_up_shows_its_output_and_is_run_again() {
    let w = World::new();
    w.write("../set-up", "echo registry is down; exit 7");
    w.withheld(w.set("SETUP_CMD", "bash $WORLD/set-up").full(), 1).says("registry is down");
    assert_eq!(w.roles(), "");
    w.write("../set-up", "touch $WORLD/prepared");
    w.delivered(w.full(), &[]);
    assert!(w.saw("prepared"));
}

#[test]
fn set_up_runs_again_only_when_a_lockfile_changes() {
    let w = World::new();
    w.plan(3);
    w.write("Gemfile.lock", "one\n");
    w.push_base();
    w.set("SETUP_CMD", "[ \"${PWD##*/}\" != work ] || cat Gemfile.lock >> $WORLD/installed");
    w.script("worker:2", &["feature; echo two > Gemfile.lock"]);
    w.delivered(w.full(), &[]);
    assert_eq!(w.read("../installed"), "one\ntwo");
}

#[test]
fn what_set_up_starts_lives_until_teardown() {
    let w = World::new();
    w.set(
        "SETUP_CMD",
        "sleep 600 & echo $! > $WORLD/server-${PWD##*/}; echo $COMPOSE_PROJECT_NAME >> $WORLD/stacks",
    );
    w.set("TEARDOWN_CMD", "touch $WORLD/down-${PWD##*/}; echo $COMPOSE_PROJECT_NAME >> $WORLD/stacks");
    w.delivered(w.full(), &[]);
    assert!(is_alive(&w.reached("server-work")) && !w.saw("down-work"));
    assert!(!is_alive(&w.reached("server-work.gate")) && w.saw("down-work.gate"));
    w.run("clean").exits(0);
    assert!(w.saw("down-work"));
    w.nothing_is_running();
    assert_eq!(w.sh("sort -u ../stacks"), "app-work");
}

#[test]
fn a_failing_teardown_only_warns() {
    let w = World::new();
    w.set("TEARDOWN_CMD", "echo no such stack; exit 1");
    w.delivered(w.full(), &[]).says("no such stack");
}

#[test]
fn the_users_own_command_can_make_the_worktree() {
    let w = World::new();
    w.program(
        "../bin/new-tree",
        r#"git worktree add -q -b "$1" ../custom "$2"; echo made it; echo "$WORLD/custom""#,
    );
    w.delivered(w.set("WORKTREE_CMD", "new-tree").full(), &["feat_1.sh"]);
    let custom = w.root.join("custom");
    assert_eq!(w.read("../home/.local/state/autopilot/last-wt"), custom.to_str().unwrap());
    assert_eq!(w.run_in(&custom, "status").exits(0).json()["worktree"], custom.to_str().unwrap());
    assert!(!w.wt.exists());
}

#[test]
fn a_worktree_command_has_to_make_a_worktree_on_the_branch() {
    let w = World::new();
    for (command, cause) in [
        ("echo no quota; exit 1 # $1", "no quota"),
        ("pwd # $1", "AUTOPILOT_WORKTREE_CMD"),
        ("git worktree add -q --detach ../loose $2; echo ../loose # $1", BRANCH),
    ] {
        w.withheld(w.set("WORKTREE_CMD", command).full(), 1).says(cause);
    }
    assert_eq!(w.roles(), "");
    w.delivered(w.unset("WORKTREE_CMD").full(), &["feat_1.sh"]);
}
