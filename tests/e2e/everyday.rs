//! `diff`, `discard` and `list --all`.

use crate::harness::*;

#[test]
fn a_diff_has_the_runs_change_and_no_escape_codes() {
    let w = World::new();
    w.script("worker", &[r"feature; printf 'a\033[2Jb\n' > notes.txt"]);
    w.full_with("--until 04-implement").exits(0);
    w.teammate_pushes("echo theirs > theirs.txt");
    w.in_wt("git pull -q --no-rebase --no-edit origin main && echo mine > mine.txt && git add mine.txt && git commit -qm mine");
    w.sh("echo 'touch $WORLD/evaluated' > .autopilotrc && git config core.pager 'sed s/^/paged:/'");
    let diff = w.run("diff").exits(0).says("+a<U+001B>[2Jb").says("+mine").says("feat_1.sh");
    diff.never_says("theirs").never_says("\x1b").never_says("paged:");
    w.terminal("diff --stat notes.txt").shows("paged: notes.txt");
    w.sh(&format!("git worktree remove --force {} && git branch -qD {BRANCH}", w.wt.display()));
    w.run_in(w.repo.join("tests"), "diff ../notes.txt").exits(0).says("notes.txt").never_says("feat_1.sh");
    assert!(!w.saw("evaluated"));
}

#[test]
fn a_discard_keeps_all_work_and_is_finished_after_a_kill() {
    let w = World::new();
    w.set("TEARDOWN_CMD", "touch $WORLD/torn");
    w.full_with("--until 04-implement").exits(0);
    w.sh("mkdir -p .git/info && echo private.txt >> .git/info/exclude");
    w.in_wt("echo mine > mine.txt && echo ignored > private.txt");
    w.shell("bash", "AUTOPILOT_ROLE=worker autopilot discard").exits(3).says("only a person");
    w.sh(&format!("git worktree add -q --force ../a-look {BRANCH}"));
    w.in_wt("git checkout -q --detach");
    w.run("discard").exits(3).says("a-look");
    w.sh("git worktree remove ../a-look");

    // The first discards are killed, each at the next point that none has passed yet.
    let repeat = "touch ../points; for n in {1..20}; do \
        AUTOPILOT_CRASH_AT=$WORLD/points autopilot discard --json 2> /dev/null && break; done";
    let discarded = w.shell("bash", repeat).exits(0).json();
    assert!(w.read("../points").lines().count() > 3);
    let kept = w.sh("git for-each-ref --format='%(refname)' 'refs/autopilot/work/discarded-*'");
    assert_eq!(discarded["refs"], serde_json::json!([kept]));
    let files = w.sh(&format!("git ls-tree --name-only {kept}"));
    assert!(
        files.contains("mine.txt") && files.contains("feat_1.sh") && !files.contains("private"),
        "{files}"
    );
    has(&w.read(format!("{}/private.txt", discarded["ignored_files"].as_str().unwrap())), "ignored");
    assert!(w.saw("torn") && !w.wt.exists());
    assert_eq!(w.sh("git branch --list 'feature/*'"), "");
    w.run("discard --name work").exits(2).says(&kept);

    w.full_with("--until 04-implement").exits(0);
    assert_eq!(w.calls("worker").len(), 2);
    let stats = w.run("stats --json").exits(0).json();
    assert_eq!(stats["runs"], 2);
    assert_eq!(stats["by_run"][0]["discarded"], true);
}

#[test]
fn a_discard_takes_neither_a_live_run_nor_the_next_one() {
    let w = World::new();
    w.full_with("--name other --until 01-worktree").exits(0);
    w.script("worker", &["echo early > early.txt; reach working; hang"]);
    let run = w.spawn("--full work.md");
    w.reached("working");
    w.run("discard").exits(2).says("--name: other, work");
    w.run("discard --name work").exits(3).says("stop --now");
    run.signal(Signal::SIGKILL).wait();

    let script = format!(
        r#"eval "$(autopilot shell-init bash)"; cd {}; autopilot discard; echo "now in $PWD."; autopilot discard"#,
        w.wt.display()
    );
    w.shell("bash", &script).exits(2).says(&format!("now in {}.", w.repo.display())).says("--name other");
    has(&w.sh("git log --name-only --glob='refs/autopilot/work/discarded-*'"), "early.txt");
    assert_eq!(w.metrics()[1]["outcome"], "interrupted");
}

#[test]
fn every_repositorys_runs_are_listed_from_anywhere() {
    let w = World::new();
    w.full().exits(0);
    w.sh(
        "git clone -q --bare . ../shop.git && git clone -q ../shop.git ../shop && cp work.md ../shop/cart.md",
    );
    w.run_in(w.root.join("shop"), "--full --action hold --until 01-worktree cart.md").exits(0);
    let listed = || {
        let rows = w.run_in(&w.home, "list --all --json").exits(0).json();
        let gist =
            |row: &serde_json::Value| format!("{} {} {}", row["project"], row["ticket"], row["pr_state"]);
        rows.as_array().unwrap().iter().map(gist).collect::<Vec<_>>().join(", ").replace('"', "")
    };
    assert_eq!(listed(), "shop cart null, app work open");
    w.run("list").exits(0).says("open http").says("pull/1").never_says("cart");
    assert_eq!(w.run("list --json").exits(0).json()[0]["max_cost_usd"], 50.0);
    w.run("stats").exits(0).says("work").never_says("cart");
    w.run("stats --all").exits(0).says("app/work").says("shop/cart");

    w.sh("mv ../shop ../moved");
    assert_eq!(listed(), "app work open, shop null null");
    // Release 0.1.0 kept no record of repositories.
    w.sh("rm ~/.local/state/autopilot/repositories.json");
    assert_eq!(listed(), "app work open");

    let complete = r#"eval "$(autopilot completions bash)"; COMP_WORDS=(autopilot diff --name w) COMP_CWORD=3
        _autopilot autopilot w --name; echo "${COMPREPLY[@]}""#;
    assert_eq!(w.sh(complete), "work");
}
