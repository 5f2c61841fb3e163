//! What is refused with its cause and remedy before any money is spent, and `doctor`, which asks the same.

use crate::harness::*;

#[test]
fn bad_input() {
    let w = World::new();
    w.write("empty.md", "\n");
    w.write("picture.md", b"\x89PNG\0\0\x01\x02");
    for (input, cause) in [
        ("wrok.md", "work.md"),
        ("statsu", "did you mean"),
        ("empty.md", "empty.md is empty"),
        ("picture.md", "not UTF-8; save it as UTF-8"),
        ("tests", "not a file"),
        ("https://tracker.example/nothing", "Linear"),
        ("work.md --name '?'", "--name"),
    ] {
        w.refused(w.run(&format!("--full {input}")), 2).says(cause);
    }
    w.full_with("--action ship").exits(2).says("merge");
    assert!(w.full_with("--name '?' --json").exits(2).json()["error"].is_string());
}

#[test]
fn no_terminal_in_interactive_mode() {
    let w = World::new();
    w.refused(w.run("work.md"), 2).says("terminal").says("--full");
}

#[test]
fn no_repository() {
    let w = World::new();
    w.env("GIT_CEILING_DIRECTORIES", w.root.display());
    w.refused(w.run_in(&w.home, "--full ../app/work.md"), 2).says("git repository");
}

#[test]
fn no_commit() {
    let w = World::new();
    w.sh("rm -rf .git && git init -q");
    w.refused(w.full(), 2).says("no commit");
}

#[test]
fn no_git_identity() {
    let w = World::new();
    w.write("../home/.gitconfig", "[user]\nuseConfigOnly = true\n");
    w.refused(w.full(), 2).says("user.name");
}

#[test]
fn a_missing_agent() {
    let w = World::new();
    w.refused(w.set("FALLBACK_AGENT", "codex").full(), 1).says("`codex`");
    w.refused(w.unset("FALLBACK_AGENT").set("AGENT_CMD", "my-agent --yes").full(), 1).says("my-agent");
    w.refused(w.unset("AGENT_CMD").full(), 1).says("`claude`").says("npm install");
}

#[test]
fn an_agent_without_a_login() {
    let w = World::new();
    w.program("../bin/claude", r#"echo '{"loggedIn": false}'; exit 1"#);
    w.program("../bin/codex", "echo 'Not logged in' >&2; exit 1");
    w.refused(w.unset("AGENT_CMD").full(), 1).says("claude auth login");
    w.refused(w.set("AGENT", "codex").full(), 1).says("codex login");
}

#[test]
fn gh_matters_only_to_a_pull_request() {
    let w = World::new();
    w.write("../gh-trouble", "exit 4");
    w.refused(w.full(), 1).says("gh auth login");
    w.sh("rm ../bin/gh");
    w.refused(w.full(), 1).says("gh is not installed");
    w.env("GH_REPO", "");
    w.refused(w.full(), 2).says("GH_REPO");
    w.full_with("--action preview").exits(0);
}

#[test]
fn a_branch_name_that_is_taken() {
    let w = World::new();
    for name in [BRANCH, "feature", "feature/work/part"] {
        w.sh(&format!("git branch {name}"));
        w.refused(w.full(), 2).says(name).says("--name");
        w.sh(&format!("git branch -qD {name}"));
    }
    w.remote("branch feature/work main");
    w.refused(w.full(), 2).says("origin").says("--name");
    w.full_with("--name other").exits(0);
}

#[test]
fn a_folder_in_the_worktrees_place() {
    let w = World::new();
    w.write(w.wt.join("precious.txt"), "mine");
    w.full().exits(2).says("wt/app/work");
    assert_eq!([w.read(w.wt.join("precious.txt")), w.roles()], ["mine", ""]);
}

#[test]
fn a_remote_that_does_not_answer() {
    let w = World::new();
    w.sh("mv ../app.git ../away.git");
    w.refused(w.full(), 1).says("git fetch origin");
    assert_eq!(w.run("list --json").exits(0).json(), serde_json::json!([]));
}

#[test]
fn doctor_passes_a_sound_set_up_and_names_the_agents_rights() {
    let w = World::new();
    w.run("doctor").exits(0).says(VERIFY).says("full rights");
    assert_eq!(w.roles(), "");
}

#[test]
fn doctor_goes_on_past_the_first_fault() {
    let w = World::new();
    w.write("../gh-trouble", "exit 4");
    let answer = w.set("MODE", "sometimes").run("doctor --json").exits(1).json();
    let failed = answer["checks"].as_array().unwrap().iter().filter(|check| check["status"] == "fail");
    let with_remedy: Vec<_> =
        failed.filter(|check| check["hint"].is_string()).map(|check| &check["name"]).collect();
    assert_eq!(with_remedy, ["settings", "gh", "agent"]);
}
