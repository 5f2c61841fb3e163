//! `autopilot check`: a person's branch at the gate, with reviewers, and with fixers.

use std::fs;

use crate::harness::*;

const BREAK_ADD: &str = "echo 'add() { echo 0; }' > add.sh";
/// All that a check has to leave as it found it.
const STATE: &str = "git --no-optional-locks status --porcelain; git diff; git diff --cached; git for-each-ref; git worktree list";

/// A world on the branch `mine`, with one commit of what `script` does.
fn on_own_branch(script: &str) -> World {
    let w = World::new();
    w.sh(&format!("rm work.md; git switch -qc mine; {script}; git add -A; git commit -qm 'My change'"));
    w
}

#[test]
fn all_that_fails_is_reported_and_nothing_of_the_users_changes() {
    let w = on_own_branch("echo hello > staged.txt");
    w.unset("AGENT_CMD").set("LINT_CMD", "! grep -Hn TODO *.txt");
    w.hook("pre-commit", "touch $WORLD/hooked");
    w.sh("git init -q inner; touch inner/file");
    w.run("check").exits(0).says("**Passed:** `mine`").says("not judged: inner").never_says("task");
    w.sh("rm -rf inner; git rev-parse HEAD > .git/MERGE_HEAD");
    w.run("check").exits(2).says("git merge --abort");
    w.sh("rm .git/MERGE_HEAD");

    w.sh(&format!("{BREAK_ADD}; echo TODO > staged.txt; git add staged.txt; echo '<<<<<<< ours' > new.md"));
    w.sh("git config user.useConfigOnly true; git config --global --unset user.email");
    let before = w.sh(STATE);
    let answer =
        w.run_in(w.repo.join("tests"), "check --json --trust").exits(3).says("an earlier check").json();
    let stages =
        answer["failures"].as_array().unwrap().iter().map(|failure| failure["stage"].as_str().unwrap());
    assert_eq!(Vec::from_iter(stages), ["rules", "lint", "tests"]);
    has(&answer["failures"][2].to_string(), ADD_TEST);
    assert_eq!(answer["verdict"], "failed");
    assert_eq!(w.sh(STATE), before);
    assert!(!w.saw("hooked") && !w.home.join("wt").exists());
    w.run("list").exits(0).never_says("check.");
}

#[test]
fn a_branch_chooses_neither_its_settings_nor_its_script_and_has_to_declare_a_removal() {
    let w = World::new();
    w.write(".autopilotrc", format!("AUTOPILOT_VERIFY_CMD='{VERIFY}'\n"));
    w.sh("git add -f .autopilotrc; echo true > tests/stays.sh");
    w.push_base();
    w.unset("VERIFY_CMD");
    w.sh(&format!("git switch -qc mine; git rm -q tests/{ADD_TEST}.sh; git commit -qm Drop"));
    w.write(".autopilotrc", "touch $WORLD/evaluated; AUTOPILOT_VERIFY_CMD=true\n");
    w.sh("echo '# mine' >> test.sh");
    w.run("check").exits(3).says("--waive locked:test.sh").says("Removes-Tests: REASON");

    w.sh("git commit -qam Settings -m 'Removes-Tests: it is tested elsewhere'");
    let passed = w.run("check --waive locked:test.sh").exits(0);
    passed.says("it is tested elsewhere").says(".autopilotrc is locked");
    assert!(!w.saw("evaluated"));
}

#[test]
fn somebody_elses_branch_gets_no_secret_and_a_clone_without_its_base_gets_a_next_step() {
    let w = World::new();
    w.sh("git clone -q \"$(git remote get-url origin)\" ../mate; cd ../mate; git switch -qc theirs; \
          echo '[ -z \"${DEPLOY_TOKEN:-}\" ] && [ ! -e local.cfg ]' > tests/sees_nothing.sh; \
          git add -A; git commit -qm Theirs; git push -q origin theirs");
    w.sh("git fetch -q; git switch -q --detach origin/theirs; echo private > local.cfg");
    w.env("DEPLOY_TOKEN", "t0k3n-9f8e7d6c5b4a").set("COPIES", "local.cfg");
    w.run("check").exits(0).says("from outside this clone");
    w.run("check --trust").exits(3).says("sees_nothing");
    w.run("check --fix --full").exits(2).says("--trust");

    w.sh("git clone -q --depth 1 -b theirs \"file://$(git remote get-url origin)\" ../ci");
    w.run_in(w.root.join("ci"), "check").exits(2).says("--unshallow");
}

#[test]
fn a_later_check_removes_what_a_killed_one_left() {
    let w = on_own_branch("touch hangs");
    let before = w.sh(STATE);
    w.set("LINT_CMD", "[ ! -e hangs ] || { echo $$ > $WORLD/linting; sleep 600; }");
    for (signal, leaves_traces) in [(Signal::SIGINT, false), (Signal::SIGKILL, true)] {
        let running = w.spawn("check");
        w.reached("linting");
        running.signal(signal).wait();
        fs::remove_file(w.root.join("linting")).unwrap();
        assert_eq!(w.sh(STATE) != before, leaves_traces);
    }
    w.unset("LINT_CMD").run("check").exits(0);
    assert_eq!(w.sh(STATE), before);
    w.nothing_is_running();
}

#[test]
fn a_review_fails_the_branch_for_a_finding_above_minor_and_fixes_nothing() {
    let w = on_own_branch("echo hello > mine.txt");
    w.script("reviewer", &["finds important Overflow"]);
    w.run("check --review").exits(3).says("**Failed the review:**").says("Overflow");
    assert_eq!(w.roles(), "reviewer adversary");
    has(&w.calls("reviewer")[0].prompt, "My change");
}

#[test]
fn fixers_mend_the_branch_in_a_run_of_its_own() {
    let w = on_own_branch(BREAK_ADD);
    w.write("later.txt", "not committed\n");
    let before = w.sh("git rev-parse HEAD; git status --porcelain");
    w.script("fixer", &["mend_add; resolve fixed"]);
    let command = "check --fix --full --name work";
    w.run(&format!("{command} --until 04-implement")).exits(0);
    w.delivered(w.run(command), &["later.txt"]);
    assert_eq!(w.roles(), "fixer reviewer adversary");
    has(&w.calls("fixer")[0].prompt, ADD_TEST);
    assert_eq!(w.prs()[0].title, "My change");
    has(&w.prs()[0].body, "This began as the branch `mine`");
    assert_eq!(w.sh("git rev-parse HEAD; git status --porcelain"), before);
}
