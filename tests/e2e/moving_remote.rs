//! The remote changes, or fails, under a run.

use crate::harness::*;

/// A teammate has pushed `dump.sql` by mistake, and takes it out of the history while the worker works.
fn purged(how: &str) -> World {
    let w = World::new();
    w.teammate_pushes("echo customers > dump.sql && echo fine > mate.txt");
    w.script(
        "worker",
        &[&format!("feature; (cd $WORLD/mate; {how}; env -u GIT_CONFIG_PARAMETERS git push -qf)")],
    );
    w
}

#[test]
fn a_purged_commit_is_never_published_again() {
    for (how, action) in
        [("git rm -q dump.sql; git commit -q --amend -m mate", "pr"), ("git reset -q --hard HEAD~", "merge")]
    {
        let w = purged(how);
        w.full_with(&format!("--action {action}")).exits(0).says("rewritten");
        assert_eq!(w.remote("log --format=%h --all -- dump.sql"), "", "{action}");
        assert_eq!(w.remote("log --format=%s --branches -- feat_1.sh"), "Feature 1");
        assert_eq!(w.roles(), "worker reviewer adversary");
    }
}

#[test]
fn a_purged_commit_that_a_person_merges_back_is_not_delivered() {
    let w = purged("git reset -q --hard HEAD~");
    w.full_with("--action preview").exits(0);
    w.in_wt(
        "git merge -q --no-edit $(git for-each-ref --format='%(refname)' 'refs/autopilot/work/replaced-*')",
    );
    w.full_with("--action merge").exits(3).says("taken out of main");
    assert_eq!(w.remote("log --format=%h --all -- dump.sql"), "");
}

#[test]
fn work_that_does_not_fit_a_rewritten_base_waits_for_a_person() {
    let w = purged("git reset -q --hard HEAD~; echo edited >> ~/wt/app/work/dump.sql");
    w.withheld(w.full(), 3).says("dump.sql").says("git rebase --onto");
    w.in_wt("git rebase -q --onto origin/main HEAD~ 2>&1; git rm -q dump.sql && GIT_EDITOR=: git rebase --continue");
    w.delivered(w.full(), &["feat_1.sh"]);
    assert_eq!(w.remote("log --format=%h --all -- dump.sql"), "");
}

#[test]
fn a_dropped_push_and_a_failing_forge_are_tried_again() {
    let w = World::new();
    w.program("../app.git/hooks/pre-receive", "mkdir $WORLD/dropped 2> /dev/null && kill -9 $PPID; exit 0");
    w.full_with("--action preview").exits(0).says("trying again");
    w.write(
        "../gh-trouble",
        r#"[ "$2" != create ] || ! mkdir "$WORLD/failed" 2> /dev/null || { echo 'HTTP 502' >&2; exit 1; }"#,
    );
    w.delivered(w.full_with("--action pr"), &["feat_1.sh"]).says("HTTP 502");
}

#[test]
fn only_what_the_remote_has_is_called_delivered() {
    let w = World::new();
    w.full_with("--action preview").exits(0);
    w.remote("update-ref -d refs/heads/feature/work");
    w.full().exits(3).says("no longer has the work");
    w.full_with("--action preview").exits(0);
    assert!(w.files(BRANCH).contains(&"feat_1.sh".into()));
}

#[test]
fn empty_work_is_not_merged() {
    let w = World::new();
    w.script("worker", &[r#"answer '{"status":"unchanged"}'"#]);
    w.full_with("--action merge").exits(0).says("nothing to deliver");
    assert_eq!(w.status()["outcome"], "held");
}

#[test]
fn a_deleted_base_is_named_as_the_cause() {
    let w = World::new();
    w.sh("git push -q origin main:release");
    w.script("worker", &["feature; git -C $WORLD/app.git update-ref -d refs/heads/release"]);
    w.set("BASE_BRANCH", "release")
        .full()
        .exits(1)
        .says("no longer has the branch release")
        .never_says("password");
}

#[test]
fn a_stuck_fetch_holds_up_no_run_that_needs_no_network() {
    let w = World::new();
    w.full_with("--action hold").exits(0);
    w.full_with("--name other --until 07-checkpoint").exits(0);
    w.program("../bin/stalled", "echo $$ > $WORLD/stuck; exec sleep 600");
    w.sh("git config remote.origin.uploadpack stalled");
    let stuck = w.spawn("--full --action merge work.md");
    w.reached("stuck");
    w.full_with("--name other --action hold").exits(0);
    stuck.signal(Signal::SIGTERM).wait().exits(130);
}
