//! The user's checkout is left as it was.

use crate::harness::*;

/// A step of the scripted agent that names a write in its stream, and makes it.
fn stray_write(path: &str) -> String {
    format!(
        r#"emit '{{"type":"assistant","message":{{"content":[{{"type":"tool_use","id":"1","name":"Write","input":{{"file_path":"'$WORLD'/app/{path}","content":"stray\n"}}}}]}}}}'
        echo stray > $WORLD/app/{path}
        "#
    )
}

#[test]
fn what_set_up_and_agents_change_in_hooks_and_settings_is_undone() {
    let w = World::new();
    w.hook("pre-commit", "true");
    w.sh("git branch mine");
    let look = || {
        w.sh("git branch --list mine; git config user.email; ls .git/hooks; cat .git/hooks/*; git config --local --list | grep -v ^branch | sort")
    };
    let before = look();
    w.set("SETUP_CMD", "echo false > $WORLD/app/.git/hooks/pre-commit; git config core.hooksPath .husky/_");
    w.script(
        "worker",
        &[r#"git branch -qD mine; git config --global user.email bot@example.com
        git config user.name Agent; git remote set-url origin /nowhere
        ln -s "$PWD/test.sh" "$(git rev-parse --git-path hooks)/pre-push"; feature"#],
    );
    w.delivered(w.full(), &[]).says("is undone");
    assert_eq!(look(), before);
}

#[test]
fn a_change_to_the_settings_is_undone_after_a_crash_too() {
    let w = World::new();
    w.script("worker", &[&format!("git config user.name Agent; {} hang", stray_write("add.sh")), "feature"]);
    let running = w.spawn("--full work.md");
    w.reached("hanging");
    wait_for("the write in the log", || {
        w.sh("cat ~/wt/app/work/.autopilot/logs/*worker*").contains("Write").then_some(())
    });
    running.signal(Signal::SIGKILL).wait();
    w.delivered(w.full(), &[]);
    assert_eq!(w.sh("git config user.name; git status --porcelain"), "Dev\n?? work.md");
}

#[test]
fn a_user_who_keeps_working_in_their_checkout_notices_nothing() {
    let w = World::new();
    w.sh("echo stashed > notes.txt && git stash -q");
    w.script("worker", &["reach working; await go; git config user.name; feature"]);
    let running = w.spawn("--full work.md");
    w.reached("working");
    w.sh("git stash pop -q && git config user.name Renamed && echo new > idea.txt && git add idea.txt");
    w.hook("post-merge", "true");
    w.write("../go", "");
    w.delivered(running.wait(), &[]).never_says("warning");
    assert_eq!(w.roles(), "worker reviewer adversary");
    let left = w.sh("git stash list; git config user.name; ls .git/hooks; git status --porcelain");
    assert_eq!(left, "Renamed\npost-merge\nA  idea.txt\n M notes.txt\n?? work.md");
}

#[test]
fn a_hook_that_works_in_a_scratch_repository_spares_the_real_one() {
    let w = World::new();
    let scratch =
        r#"cd "$(mktemp -d)" && git init -q && touch scratch && git add . && git commit -qm scratch"#;
    w.hook("pre-commit", scratch);
    w.hook("pre-push", scratch);
    w.delivered(w.full(), &[]).never_says("undone");
    assert_eq!(w.sh("git config core.bare"), "false");
    assert_eq!(w.subjects(), ["Feature 1"]);
    assert_eq!(w.history(), "feat_1.sh\ntests/feat_1.sh");
}

#[test]
fn generated_hooks_apply_in_the_worktree() {
    let w = World::new();
    w.write(".husky/pre-commit", "test ! -e debug.txt\n");
    w.push_base();
    w.write(".husky/_/.gitignore", "*\n");
    w.program(".husky/_/pre-commit", r#"sh -e "${0%/*}/../pre-commit""#);
    w.sh("git config core.hooksPath .husky/_");
    w.script("worker", &["feature; touch debug.txt", "rm debug.txt"]);
    w.delivered(w.full(), &[]);
    assert_eq!(w.history(), "feat_1.sh\ntests/feat_1.sh");
}

#[test]
fn a_write_that_the_stream_names_is_undone() {
    let w = World::new();
    w.write(".gitignore", ".env\n");
    w.push_base();
    w.write(".env", "MINE=1\n");
    w.write("notes.txt", "not committed\n");
    let writes: String = ["notes.txt", ".env", "add.sh", "new.txt"].map(stray_write).concat();
    w.script("worker", &[&format!("{writes} feature")]);
    w.delivered(w.full(), &[]).says("in your own checkout");
    assert_eq!(
        w.sh("cat notes.txt .env; git status --porcelain"),
        "not committed\nMINE=1\n M notes.txt\n?? work.md"
    );
    let kept = "$(git for-each-ref --format='%(refname)' 'refs/autopilot/work/uncommitted-*')";
    assert_eq!(w.sh(&format!("git show {kept}:notes.txt")), "not committed");
}

#[test]
fn a_linked_file_is_not_written_through_and_follows_the_users_changes() {
    let w = World::new();
    w.write("local.ini", "mine\n");
    w.write("data/rows.csv", "precious\n");
    w.set("SYMLINKS", "local.ini\ndata").script("worker", &["echo theirs > local.ini; rm data/*; feature"]);
    w.full_with("--until 04-implement").exits(0);
    assert_eq!(w.sh("cat local.ini data/rows.csv"), "mine\nprecious");
    w.write("local.ini", "newer\n");
    w.delivered(w.full(), &[]);
    assert_eq!(w.in_wt("cat local.ini"), "newer");
}

#[test]
fn a_push_in_a_call_reaches_no_remote_but_a_scratch_one() {
    let w = World::new();
    w.sh("git clone -q --bare . ../fork.git && git remote add fork /nowhere && git remote set-url --push fork $WORLD/fork.git");
    w.script(
        "worker",
        &["feature; git add -A; git commit -qm wip; git fetch -q origin && reach fetched
        git push -q origin HEAD:stray; git push -q fork HEAD:stray; git push -q file://$WORLD/app.git HEAD:stray
        git init -q --bare $WORLD/app.git-scratch.git; git clone -q . $WORLD/clone
        (cd $WORLD/clone; git remote set-url origin $WORLD/app.git-scratch.git; git push -q origin HEAD:stray)"],
    );
    w.delivered(w.full(), &[]);
    assert!(w.saw("fetched"));
    let pushed =
        w.sh("for r in app fork app.git-scratch; do git -C ../$r.git branch --list stray --format=$r; done");
    assert_eq!(pushed, "app.git-scratch");
}

#[test]
fn the_users_stash_is_neither_lost_nor_pushed() {
    for step in
        ["git stash pop", "git stash apply", "git stash clear", "git stash pop; echo edited >> notes.txt"]
    {
        let w = World::new();
        w.sh("git config apply.whitespace error && git config diff.noprefix true");
        w.sh("echo 'ends in a space ' > notes.txt && git commit -qam space && git push -q");
        w.sh("echo private > notes.txt && git stash -q");
        w.script("worker", &[&format!("{{ {step}; }} > /dev/null; feature")]);
        w.delivered(w.full(), &[]).says("your stash");
        assert_eq!(w.history(), "feat_1.sh\ntests/feat_1.sh", "{step}");
        assert_eq!(w.sh("git show stash:notes.txt"), "private", "{step}");
    }
}

#[test]
fn an_edit_in_the_worktree_during_a_check_is_kept() {
    let w = World::new();
    let save = "[ -e feat_1.sh ] && mkdir $WORLD/once 2> /dev/null && echo mine | grep . > idea.txt";
    w.delivered(w.set("VERIFY_CMD", format!("{save}; {VERIFY}")).full(), &[]).says("idea.txt");
    has(&w.set_aside(), "idea.txt");
    lacks(&w.history(), "idea.txt");
}

#[test]
fn clean_spares_a_persons_ignored_file_and_not_what_checks_built() {
    let w = World::new();
    w.write(".gitignore", ".env\nout/\n");
    w.push_base();
    w.write("local.ini", "mine\n");
    w.set("COPIES", "local.ini").set("VERIFY_CMD", format!("mkdir -p out; touch out/built; {VERIFY}"));
    w.delivered(w.full(), &[]);
    w.in_wt("echo only-here > .env; mkdir __pycache__; touch __pycache__/a");
    w.run("clean").exits(3).says(".env").never_says("out/built");
    w.in_wt("rm .env");
    w.run("clean").exits(0);
    assert!(!w.wt.exists());
}

#[test]
fn a_worktree_is_no_more_readable_than_its_project() {
    for (project, expected) in [("700", "closed"), ("755", "open")] {
        let w = World::new();
        w.sh(&format!(
            "chmod {project} . && chmod 755 ~ && umask 022 && autopilot --full --until 01-worktree work.md"
        ));
        let closed = w.sh("find ~/wt -maxdepth 2 -type d ! -perm -001");
        assert_eq!(if closed.is_empty() { "open" } else { "closed" }, expected);
    }
}
