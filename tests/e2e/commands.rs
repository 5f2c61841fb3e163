//! The commands around a run: help, `status`, `list`, `logs` and `clean`.

use serde_json::json;

use crate::harness::*;

#[test]
fn help_lists_everyday_commands_before_those_for_scripts() {
    let w = World::new();
    for args in ["--help", "help", ""] {
        let help = w.run(args).exits(0).out.clone();
        let parts =
            ["Everyday commands:", "  status ", "Commands for scripts and agents:", "  step ", "Options:"];
        let positions = parts.map(|part| help.find(part).unwrap_or_else(|| panic!("no {part} in {help}")));
        assert!(positions.is_sorted(), "{help}");
        lacks(&help, "runtime-keep");
    }
}

#[test]
fn help_has_examples_and_the_version_is_the_crates() {
    let w = World::new();
    w.run("--help").exits(0).says("Examples:").says("autopilot ENG-123");
    w.run("").exits(0).says("Usage:");
    assert_eq!(w.run("--version").exits(0).out, format!("autopilot {}\n", env!("CARGO_PKG_VERSION")));
}

#[test]
fn status_finds_a_run_from_its_worktree_by_name_or_as_the_only_one() {
    let w = World::new();
    w.run("status").exits(2).says("no run yet");
    w.full_with("--until 04-implement").exits(0);
    let status = w.run_in(w.wt.join("tests"), "status").exits(0).json();
    let expected = json!({
        "ticket": "work", "phase": "implement_done", "next": "05-review-cycles", "outcome": "waiting",
        "in_flight": null, "total_cost_usd": 0.25, "worktree": w.wt, "branch": BRANCH,
    });
    expected
        .as_object()
        .unwrap()
        .iter()
        .for_each(|(key, value)| assert_eq!(status.get(key), Some(value), "{key}"));
    assert_eq!(w.run("status --ticket work").exits(0).json(), status);
    assert_eq!(w.run("status").exits(0).json(), status);
    w.run("status --name other").exits(2).says("other");
}

#[test]
fn list_shows_every_run_that_can_be_read() {
    let w = World::new();
    assert_eq!(w.run("list").exits(0).out, "");
    w.full_with("--until 01-worktree").exits(0);
    w.full_with("--name later --action hold").exits(0);
    w.run("list").exits(0).says("later").says("held").says("Implement");
    let runs = w.run("list --json").exits(0).json();
    assert_eq!([&runs[0]["ticket"], &runs[1]["ticket"]], ["later", "work"]);
    w.run("status").exits(2).says("--name: later, work");
    w.write(w.ledger(), "garbage\n");
    w.run("list").exits(0).says("later").says("damaged");
}

#[test]
fn logs_follow_a_run_to_its_end() {
    let w = World::new();
    w.script("worker", &["say 'Early words.'; feature"]).script("reviewer", &["reach reviewing; await go"]);
    let run = w.spawn("--full work.md");
    w.reached("reviewing");
    w.run("logs --name work").exits(0).says("Early words.").never_says("pull/1");
    w.sh("(autopilot logs -f --name work > ../followed; echo $? > ../followed-to-the-end) &");
    w.reached("followed");
    w.write("../go", "");
    run.wait().exits(0);
    assert_eq!(w.reached("followed-to-the-end"), "0");
    has(&w.read("../followed"), "pull/1");
}

#[test]
fn diagnostics_are_there_when_asked_for() {
    let w = World::new();
    w.run("--dry-run work.md").exits(0).never_says("DEBUG");
    has(&w.set("LOG", "debug").run("--dry-run work.md").exits(0).err, "DEBUG");
}

#[test]
fn a_closed_stream_does_not_stop_a_run() {
    let w = World::new();
    w.delivered(w.shell("bash", "set -o pipefail; autopilot --full work.md 2>&1 | true"), &["feat_1.sh"]);
}

#[test]
fn clean_removes_only_finished_runs() {
    let w = World::new();
    w.full().exits(0);
    w.full_with("--name unfinished --until 01-worktree").exits(0);
    w.run("clean --dry-run").exits(0).says("would be removed");
    assert_eq!(w.sh("ls ~/wt/app"), "unfinished\nwork");
    w.run_in(&w.wt, "clean").exits(0);
    assert_eq!(w.sh("ls ~/wt/app"), "unfinished");
    lacks(&w.sh("git worktree list"), "app/work");
    w.run("clean --name unfinished").exits(3);
    w.delivered(w.full(), &[]);
    assert_eq!(w.roles(), "worker reviewer adversary");
}

#[test]
fn clean_refuses_to_drop_work_that_exists_nowhere_else() {
    let w = World::new();
    w.full_with("--action hold").exits(0);
    w.run("clean").exits(3);
    w.full_with("--action pr").exits(0);
    w.in_wt("echo idea > idea.txt");
    w.run("clean").exits(3).says("not committed");
    w.in_wt("git add -A && git commit -qm idea");
    assert_eq!(w.run("clean --json").exits(3).json()[0]["result"], "kept");
    w.in_wt("git push -q");
    w.run("clean").exits(0);
    assert!(!w.wt.exists());
}

#[test]
fn a_name_is_used_or_refused_and_tables_fit_the_terminal() {
    let w = World::new();
    for name in ["work", "other"] {
        w.full_with(&format!("--until 01-worktree --name {name}")).exits(0);
    }
    w.run("list --name other").exits(0).says("other").never_says("\nwork");
    w.run("list --name nosuch").exits(2).says("no run named nosuch");
    for command in ["set MAX_COST_USD 5", "init", "doctor", "factory status"] {
        w.run(&format!("{command} --name work")).exits(2).says("takes no --name");
    }
    w.admit("stty");
    w.sh("mv ../bin/autopilot ../bin/real");
    w.program("../bin/autopilot", r#"stty rows 24 cols 44 && exec real "$@""#);
    for command in ["list", "--dry-run work.md --name work"] {
        let shown = w.terminal(command).wait().exits(0).out;
        let is_too_wide = |line: &&str| line.chars().count() > 44 && line.trim().contains(' ');
        assert_eq!(shown.lines().find(is_too_wide), None, "in:\n{shown}");
    }
}
