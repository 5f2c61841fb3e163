//! Where settings come from, and the two commands that write them: `init` and `set`.

use crate::harness::*;

fn action(w: &World, flags: &str) -> serde_json::Value {
    w.run(&format!("--dry-run --json work.md {flags}")).exits(0).json()["action"].take()
}

#[test]
fn each_source_wins_over_the_one_before() {
    let w = World::new();
    assert_eq!(action(&w, ""), "pr");
    w.write("../home/.config/autopilot/autopilotrc", "export AUTOPILOT_DEFAULT_ACTION=hold\n");
    assert_eq!(action(&w, ""), "hold");
    w.write(".autopilotrc", ": \"${AUTOPILOT_DEFAULT_ACTION:=$(echo merge)}\"\n");
    assert_eq!(action(&w, ""), "merge");
    w.write(".autopilotrc", "AUTOPILOT_DEFAULT_ACTION=merge\n");
    w.set("DEFAULT_ACTION", "preview");
    assert_eq!(action(&w, ""), "preview");
    assert_eq!(action(&w, "--action hold"), "hold");
    w.run("--dry-run work.md --delivery hold").exits(2).says("--delivery");
}

#[test]
fn a_file_saved_on_windows_is_read() {
    let w = World::new();
    let file =
        "\u{feff}AUTOPILOT_MODE=full\r\nAUTOPILOT_SETUP_CMD=\"touch $WORLD/one\r\ntouch $WORLD/two\"\r\n";
    w.write(".autopilotrc", file);
    w.write("work.md", "\u{feff}# Plan\r\n\r\n## Task 1: Feature 1\r\n");
    w.delivered(w.run("work.md"), &[]);
    assert!(w.saw("one") && w.saw("two"));
    assert_eq!(w.subjects(), ["Feature 1"]);
}

#[test]
fn a_bad_value_is_refused_by_name() {
    let w = World::new();
    for (name, value) in [
        ("DEFAULT_ACTION", "ship"),
        ("MAX_COST_USD", "-1"),
        ("REVIEW_CYCLES", "4"),
        ("TASK_ATTEMPTS", "0"),
        ("CALL_TIMEOUT", "soon"),
        ("USAGE_CEILING", "101"),
        ("SYMLINKS", "../outside"),
        ("COMMIT_FORMAT", "{nonsense}"),
    ] {
        w.refused(w.set(name, value).full(), 2).says(&format!("AUTOPILOT_{name}"));
        w.unset(name);
    }
}

#[test]
fn a_broken_file_is_refused() {
    let w = World::new();
    for content in ["AUTOPILOT_MODE='full\n", "AUTOPILOT_VERIFY_CMD=npm test\n", "exit 1\n"] {
        w.write(".autopilotrc", content);
        w.refused(w.full(), 2).says(".autopilotrc");
    }
}

#[test]
fn an_unknown_name_warns_with_a_suggestion() {
    let w = World::new();
    w.set("MAX_COST", 5).run("--dry-run work.md").exits(0).says("warning").says("AUTOPILOT_MAX_COST_USD");
}

#[test]
fn a_name_with_one_slip_is_refused() {
    let w = World::new();
    w.refused(w.set("MAX_COST_UDS", 5).full(), 2).says("in the environment").says("AUTOPILOT_MAX_COST_USD");
    w.unset("MAX_COST_UDS").write(".autopilotrc", "AUTOPLOT_DEFAULT_ACTION=hold\n");
    w.refused(w.full(), 2).says(".autopilotrc").says("AUTOPILOT_DEFAULT_ACTION");
}

#[test]
fn the_example_file_changes_nothing() {
    let w = World::new();
    w.unset("AGENT_CMD");
    let before = w.run("--dry-run work.md").exits(0);
    w.write(".autopilotrc", include_str!("../../.autopilotrc.example"));
    let after = w.run("--dry-run work.md").exits(0);
    assert_eq!((after.out, after.err), (before.out, before.err));
}

#[test]
fn only_the_main_checkouts_file_counts_and_readers_evaluate_none() {
    let w = World::new();
    w.full_with("--until 04-implement").exits(0);
    w.write(w.wt.join(".autopilotrc"), "touch $WORLD/evaluated\n");
    w.run_in(&w.wt, "--full").exits(0);
    w.write(".autopilotrc", "touch $WORLD/evaluated\n");
    for command in ["status", "list", "logs"] {
        w.run_in(&w.wt, command).exits(0);
    }
    assert!(!w.saw("evaluated"));
}

#[test]
fn the_verify_command_is_detected() {
    let npm = ("package.json", r#"{"scripts": {"test": "node --test"}}"#);
    let w = World::new();
    w.unset("VERIFY_CMD").sh("rm -r test.sh tests");
    for (files, expected) in [
        (vec![("Cargo.toml", "[package]\nname = 'a'\n")], "cargo test"),
        (vec![npm, ("package-lock.json", "{}")], "npm "),
        (vec![npm, ("pnpm-lock.yaml", "")], "pnpm "),
        (vec![npm, ("yarn.lock", "")], "yarn "),
        (vec![npm, ("bun.lock", "")], "bun "),
        (
            vec![("pyproject.toml", "[tool.pytest.ini_options]\n"), ("test_a.py", "def test_a(): pass\n")],
            "pytest",
        ),
        (vec![("go.mod", "module a\n")], "go test"),
        (vec![("pom.xml", "<project/>")], "mvn "),
        (vec![("build.gradle", "")], "gradle "),
        (vec![("Makefile", "test:\n\t./check\n")], "make "),
        (vec![("justfile", "test:\n    ./check\n")], "just "),
    ] {
        files.iter().for_each(|(name, content)| w.write(name, content));
        has(&w.run("--dry-run --json work.md").exits(0).json()["verify_cmd"].to_string(), expected);
        files.iter().for_each(|(name, _)| std::fs::remove_file(w.repo.join(name)).unwrap());
    }
}

#[test]
fn without_a_verify_command_the_result_is_called_unverified() {
    let w = World::new();
    w.unset("VERIFY_CMD").sh("rm -r test.sh tests");
    w.push_base();
    w.script("worker", &["echo two >> notes.txt"]);
    let ended = w.full().exits(0);
    assert!(ended.err.find("unverified").unwrap() < ended.err.find("\nImplement\n").unwrap(), "{ended}");
    has(&ended.out, "unverified");
}

#[test]
fn init_writes_what_it_detects_and_keeps_an_existing_file() {
    let w = World::new();
    w.unset("VERIFY_CMD")
        .sh("rm test.sh && echo .env >> .gitignore && touch .env && echo 'module a' > go.mod");
    w.run_in("tests", "init").exits(0).says("go test").says(".env");
    has(&w.read(".autopilotrc"), "go test");
    w.run("--dry-run work.md").exits(0).says("go test").never_says("warning");
    w.write(".autopilotrc", "# mine\n");
    w.run("init").exits(2).says("--force");
    assert_eq!(w.read(".autopilotrc"), "# mine");
    w.run("init --force").exits(0);
    has(&w.read(".autopilotrc"), ".env");
}

#[test]
fn set_changes_one_value_and_keeps_the_comments() {
    let w = World::new();
    w.write(
        ".autopilotrc",
        "# Why we hold\nAUTOPILOT_DEFAULT_ACTION=hold\nAUTOPILOT_SETUP_CMD='one\ntwo'\n# End\n",
    );
    w.run("set default_action merge").exits(0);
    w.run(r#"set AUTOPILOT_SETUP_CMD 'echo "$(touch $WORLD/ran)"'"#).exits(0);
    let preview = w.run("--dry-run --json work.md").exits(0).never_says("warning").json();
    assert_eq!([&preview["action"], &preview["setup_cmd"]], ["merge", r#"echo "$(touch $WORLD/ran)""#]);
    assert!(!w.saw("ran"));
    let file = w.read(".autopilotrc");
    assert!(file.starts_with("# Why we hold\n") && file.contains("# End") && !file.contains("two"), "{file}");
}

#[test]
fn set_refuses_what_a_run_would_refuse() {
    let w = World::new();
    w.run("set MAX_COST_USD lots").exits(2).says("AUTOPILOT_MAX_COST_USD");
    w.run("set MAX_CSOT_USD 5").exits(2).says("MAX_COST_USD");
    w.run("set LINEAR_API_KEY lin_api_x").exits(2);
    assert!(!w.repo.join(".autopilotrc").exists());
}

#[test]
fn a_name_that_lacks_its_end_suggests_the_whole_name() {
    World::new().run("set MAX_COST 5").exits(2).says("AUTOPILOT_MAX_COST_USD");
}
