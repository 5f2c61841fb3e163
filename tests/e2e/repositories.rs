//! The shapes that a user's repository comes in, and the places in it that a run may be started from.

use crate::harness::*;

/// Replaces the user's checkout with a clone made with `options`.
fn clone_again(w: &World, options: &str) {
    w.sh(&format!(
        r#"cd .. && mv app old && git clone -q {options} "file://$WORLD/app.git" app && cp old/work.md app"#
    ));
}

#[test]
fn the_users_checkout_index_and_stash_are_untouched() {
    let w = World::new();
    w.sh("git switch -qc mine && echo unpushed > own.txt && git add own.txt && git commit -qm own &&
        echo stashed >> notes.txt && git stash -q && echo staged >> notes.txt && git add notes.txt &&
        echo loose >> notes.txt");
    let look = || w.sh("git status --porcelain -b; git diff; git diff --cached; git stash list --format=%H");
    let before = look();
    w.script("worker", &["echo x > draft.txt; git stash -qu; feature"]);
    w.delivered(w.full(), &["feat_1.sh"]);
    assert_eq!(look(), before);
    assert_eq!(w.history(), "feat_1.sh\ntests/feat_1.sh");
}

#[test]
fn a_run_starts_from_the_freshly_fetched_default_branch() {
    let w = World::new();
    w.remote("branch -m main trunk");
    w.teammate_pushes("echo x > mate.txt");
    w.delivered(w.full(), &["mate.txt"]);
    assert_eq!(w.prs()[0].base, "trunk");
}

#[test]
fn from_a_subfolder() {
    let w = World::new();
    w.write(".autopilotrc", "AUTOPILOT_WORKTREE_BASE=../trees\n");
    w.delivered(w.run_in("tests", "--full ../work.md"), &["feat_1.sh"]);
    assert!(w.saw("trees/app/work/feat_1.sh"));
}

#[test]
fn from_a_linked_worktree() {
    let w = World::new();
    w.sh("git worktree add -q -b side ../side && mv work.md ../side");
    w.write(".autopilotrc", "AUTOPILOT_COMMIT_FORMAT='main: {title}'\n");
    w.delivered(w.run_in("../side", "--full work.md"), &["feat_1.sh"]);
    assert_eq!(w.subjects(), ["main: Feature 1"]);
    assert_eq!(w.status()["worktree"], w.wt.to_str().unwrap());
}

#[test]
fn from_a_worktree_of_a_bare_clone() {
    let w = World::new();
    w.sh("git clone -q --bare ../app.git ../bare.git && git -C ../bare.git worktree add -q ../side main");
    w.delivered(w.run_in("../side", "--full ../app/work.md"), &["feat_1.sh"]);
}

#[test]
fn with_spaces_and_accents_in_every_path() {
    let w = World::new();
    w.sh("git clone -q ../app.git '../my café' && cp work.md '../my café/the plan.md'");
    w.set("WORKTREE_BASE", "~/work trees");
    w.script("worker", &["feature; echo x > 'naïve *[1].txt'; echo x > ./-rf; echo x > $'two\\nlines'"]);
    w.delivered(w.run_in("../my café", "--full 'the plan.md'"), &["feat_1.sh", "-rf", r#""two\nlines""#]);
    assert_eq!(w.remote("show 'feature/the-plan:naïve *[1].txt'"), "x");
}

#[test]
fn with_no_remote_the_work_is_held() {
    let w = World::new();
    w.sh("git remote remove origin && rm ../bin/gh");
    w.set("DEFAULT_ACTION", "merge").full().exits(0).says("no remote");
    assert_eq!(w.status()["outcome"], "held");
    assert_eq!(w.sh("git diff --name-only main feature/work"), "feat_1.sh\ntests/feat_1.sh");
}

#[test]
fn a_shallow_clone() {
    let w = World::new();
    w.teammate_pushes("echo x > first.txt");
    clone_again(&w, "--depth 1");
    w.delivered(w.full(), &["first.txt", "feat_1.sh"]);
    w.teammate_pushes("echo x > second.txt");
    w.full_with("--action merge").exits(0);
    assert_eq!(w.remote("show main:second.txt main:feat_1.sh"), "x\nfeat_1() { echo works; }");
    assert_eq!(w.sh("git rev-parse --is-shallow-repository"), "true");
}

#[test]
fn a_partial_clone() {
    let w = World::new();
    w.remote("config uploadpack.allowFilter true");
    clone_again(&w, "--filter=blob:none");
    w.teammate_pushes("echo unfetched > mate.txt && echo 'Mind the walnut.' > AGENTS.md");
    w.script("worker", &["feature; cp mate.txt copy.txt"]);
    w.delivered(w.full(), &["mate.txt", "copy.txt"]);
    has(&w.calls("reviewer")[0].prompt, "Mind the walnut.");
}

#[test]
fn a_sparse_checkout_deletes_nothing_outside_its_cone() {
    for index in ["--no-sparse-index", "--sparse-index"] {
        let w = World::new();
        w.write("far/away.txt", "x\n");
        w.push_base();
        w.sh(&format!("git sparse-checkout set --cone {index} tests"));
        w.script("worker", &["feature; break_add", "mend_add"]);
        w.delivered(w.full(), &["far/away.txt", "feat_1.sh"]);
        assert!(!w.wt.join("far").exists(), "{index}");
        w.teammate_pushes("echo y > far/other.txt");
        w.full_with("--action merge").exits(0);
        assert_eq!(w.remote("ls-tree --name-only main:far"), "away.txt\nother.txt");
    }
}

#[test]
fn a_split_index() {
    let w = World::new();
    w.sh("git config core.splitIndex true && git update-index --split-index");
    w.script("worker", &["feature; break_add", "mend_add"]);
    w.delivered(w.full(), &["feat_1.sh"]);
}

#[test]
fn content_filters_apply_both_ways() {
    let w = World::new();
    w.sh("git config filter.case.clean 'tr a-z A-Z' && git config filter.case.smudge 'tr A-Z a-z' &&
        echo '*.dat filter=case' > .gitattributes && echo old > old.dat");
    w.push_base();
    w.script("worker", &["feature; cp old.dat $WORLD/seen; echo new > new.dat"]);
    w.delivered(w.full(), &[]);
    assert_eq!([w.read("../seen"), w.remote("show feature/work:new.dat")], ["old", "NEW"]);
}

#[test]
fn submodules_are_checked_out_and_stay_submodules() {
    let w = World::new();
    w.sh("git config --global protocol.file.allow always && git init -q ../lib && cd ../lib &&
        echo shared > lib.txt && git add -A && git commit -qm lib && cd ../app &&
        git submodule -q add \"$WORLD/lib\" lib");
    w.push_base();
    w.set("VERIFY_CMD", format!("test -e lib/lib.txt && {VERIFY}"));
    w.delivered(w.full(), &["lib", "feat_1.sh"]);
    assert_eq!(w.history(), "feat_1.sh\ntests/feat_1.sh");
    w.run("clean").exits(0);
    assert!(!w.wt.exists());
}

#[test]
fn a_sha256_repository() {
    let w = World::new();
    w.env("GIT_DEFAULT_HASH", "sha256");
    w.sh("rm -rf .git ../app.git && git init -q --bare ../app.git && git init -q");
    w.sh("git remote add origin \"$WORLD/app.git\"");
    w.push_base();
    w.delivered(w.full(), &["feat_1.sh"]);
    assert_eq!(w.remote("rev-parse feature/work").len(), 64);
}

#[test]
fn a_remote_named_by_a_relative_path() {
    let w = World::new();
    w.sh("git remote set-url origin ../app.git");
    w.delivered(w.full(), &["feat_1.sh"]);
}

#[test]
#[ignore = "needs git 2.45 or later, for reftable"]
fn a_reftable_repository() {
    let w = World::new();
    clone_again(&w, "--ref-format=reftable");
    w.script(
        "worker",
        &["feature; break_add; git add -A; git commit -qm wip; git switch -qc other", "mend_add"],
    );
    w.delivered(w.full(), &["feat_1.sh"]);
    assert_eq!(w.run_in(&w.wt, "status").exits(0).json()["outcome"], "delivered");
    w.run("clean").exits(0);
    assert!(!w.wt.exists());
}

#[test]
#[ignore = "needs git-lfs"]
fn large_files_are_checked_out_whole_and_committed_as_pointers() {
    let w = World::new();
    w.admit("git-lfs");
    w.sh(r#"git remote set-url origin "file://$WORLD/app.git" && git lfs install && git lfs track '*.bin' &&
        echo old-content > old.bin"#);
    w.push_base();
    w.set("VERIFY_CMD", format!("grep -q old-content old.bin && {VERIFY}"));
    w.script("worker", &["feature; echo new-content > new.bin"]);
    w.delivered(w.full(), &["new.bin"]);
    has(&w.remote("show feature/work:new.bin"), "oid sha256:");
    lacks(&w.history(), "old.bin");
    assert_eq!(w.read("../proof/new.bin"), "new-content");
}
