//! Attempts at a task, and what becomes of all that a worker may do with git.

use serde_json::json;

use crate::harness::*;

#[test]
fn each_task_gets_a_fresh_worker_in_the_worktree() {
    let w = World::new();
    w.plan(2);
    w.delivered(w.set("COMMIT_FORMAT", "feat({ticket}): {id}. {title}").full(), &[]);
    assert_eq!(w.subjects(), ["feat(work): 1. feature 1", "feat(work): 2. feature 2"]);
    let second = &w.calls("worker")[1];
    has(&second.prompt, "Add feat_2.sh.");
    assert_eq!([second.var("AUTOPILOT_TASK"), second.var("PWD")], [Some("2"), w.wt.to_str()]);
    assert_eq!(second.var("AUTOPILOT_BASE").unwrap(), w.remote("rev-parse main"));
}

#[test]
fn one_worker_can_take_the_whole_plan() {
    let w = World::new();
    w.plan(3);
    w.delivered(w.set("IMPLEMENT", "whole").full(), &["feat_all.sh"]);
    assert_eq!(w.roles(), "worker reviewer adversary");
    (1..=3).for_each(|n| has(&w.calls("worker")[0].prompt, &format!("Add feat_{n}.sh.")));
}

#[test]
fn a_rejected_tree_gets_one_repair_and_is_then_set_aside() {
    let w = World::new();
    w.script("worker", &["feature; break_add; echo x > first.txt", "cp first.txt second.txt", "feature"]);
    w.delivered(w.full(), &["feat_1.sh"]);
    let workers = w.calls("worker");
    lacks(&workers[0].prompt, ADD_TEST);
    has(&workers[1].prompt, ADD_TEST);
    assert_eq!(w.history(), "feat_1.sh\ntests/feat_1.sh");
    has(&w.set_aside(), "second.txt");
}

#[test]
fn a_task_that_keeps_failing_blocks_the_run_until_it_is_started_again() {
    let w = World::new();
    w.plan(3);
    w.script("worker:2", &["feature; break_add; say 'All tests pass. <promise>COMPLETE</promise>'"]);
    w.withheld(w.set("TASK_ATTEMPTS", 2).full(), 3).says("blocked");
    let status = w.status();
    let tasks =
        status["tasks"].as_array().unwrap().iter().map(|task| json!([task["status"], task["attempts"]]));
    assert_eq!(json!(tasks.collect::<Vec<_>>()), json!([["done", 1], ["blocked", 2], ["open", 0]]));
    assert_eq!(status["outcome"], "blocked");
    assert_eq!(w.in_wt("git status --porcelain; git log --format=%s main.."), "Feature 1");
    w.script("worker:2", &["feature"]);
    w.delivered(w.full(), &["feat_1.sh", "feat_2.sh", "feat_3.sh"]);
    assert_eq!(w.calls("worker").len(), 5);
}

#[test]
fn a_worker_that_asks_a_question_is_not_asked_again() {
    let w = World::new();
    w.script("worker", &[r#"answer '{"status":"blocked","note":"Which currency?"}'"#]);
    w.withheld(w.full(), 3).says("Which currency?");
    assert_eq!(w.roles(), "worker");
}

#[test]
fn changing_nothing_has_to_be_declared() {
    let w = World::new();
    w.script("worker", &[":", r#"answer '{"status":"unchanged"}'"#]);
    w.withheld(w.full(), 0).says("nothing to deliver");
    assert_eq!(w.roles(), "worker worker");
}

#[test]
fn what_a_check_leaves_behind_is_not_committed() {
    let w = World::new();
    w.plan(2);
    w.set("VERIFY_CMD", format!("echo $$ > coverage.out; {VERIFY}"));
    w.delivered(w.full(), &[]);
    lacks(&w.history(), "coverage.out");
}

/// The worker runs `script`. Whatever that does with git, its files arrive as one commit on the run's branch.
#[track_caller]
fn tamed(script: &str) -> World {
    let w = World::new();
    w.script("worker", &[&format!("{{ {script}\n}} >&2")]);
    w.delivered(w.full(), &["feat_1.sh"]);
    assert_eq!(w.subjects(), ["Feature 1"]);
    assert_eq!(w.remote("rev-parse feature/work^"), w.remote("rev-parse main"));
    assert_eq!(w.in_wt("git status --porcelain; git branch --show-current"), BRANCH);
    assert_eq!(w.roles(), "worker reviewer adversary");
    w
}

#[test]
fn a_worker_that_commits_everything() {
    let w = tamed("feature; git add -Af; git commit -m one; echo x > loose.txt");
    has(&w.history(), "loose.txt");
}

#[test]
fn a_worker_that_amends_the_base() {
    tamed("feature; git add -A; git commit --amend -m rewritten");
}

#[test]
fn a_worker_that_stashes() {
    let w = tamed("echo draft >> notes.txt; git stash; feature");
    assert_eq!(w.sh("git stash list"), "");
    has(&w.sh("git log -m -p --glob='refs/autopilot/*' --not main"), "+draft");
}

#[test]
fn a_worker_that_switches_branch_and_deletes_its_own() {
    tamed("git switch -c mine; git branch -D feature/work; feature; git add -A; git commit -m mine");
}

#[test]
fn a_worker_that_detaches_the_head() {
    tamed("git switch --detach; feature");
}

const DIVERGE: &str = "git switch -c side; echo a > notes.txt; git commit -am a; git switch feature/work
    echo b > notes.txt; git commit -am b";

#[test]
fn a_worker_that_leaves_a_rebase_open() {
    let w = tamed(&format!("{DIVERGE}; git rebase side; echo settled > notes.txt; feature"));
    lacks(&w.in_wt("git status"), "rebas");
    assert_eq!(w.remote("show feature/work:notes.txt"), "settled");
}

#[test]
fn a_worker_that_leaves_a_merge_open() {
    let w = tamed(&format!("{DIVERGE}; git merge side; echo settled > notes.txt; feature"));
    lacks(&w.in_wt("git status"), "merg");
}

#[test]
fn a_worker_that_hides_a_change_from_git() {
    let w = tamed("git update-index --assume-unchanged notes.txt; echo two > notes.txt; feature");
    assert_eq!(w.remote("show feature/work:notes.txt"), "two");
}

#[test]
fn a_worker_that_starts_a_repository_of_its_own() {
    tamed("rm .git; git init; feature; git add -A; git commit -m own");
}

#[test]
fn a_worker_that_wipes_the_drivers_files() {
    let w = tamed("git clean -ffdx; rm -rf .autopilot; feature");
    assert_eq!(w.view("state.json")["total_cost_usd"], 0.75);
}

#[test]
fn a_worker_that_writes_the_drivers_files() {
    let w = tamed(
        r#"feature; echo '{"phase":"merged"}' > .autopilot/state.json; echo lies > .autopilot/plan.md"#,
    );
    has(&w.read(w.wt.join(".autopilot/plan.md")), "Feature 1");
}

#[test]
fn an_inherited_git_dir_misleads_no_child() {
    let w = World::new();
    w.script("worker", &["feature; git add -A; git commit -qm wip"]);
    w.shell("bash", "GIT_DIR=$PWD/.git GIT_INDEX_FILE=$PWD/.git/index autopilot --full work.md").exits(0);
    assert_eq!(w.sh("git log --format=%s; git status --porcelain"), "base\n?? work.md");
    assert_eq!(w.subjects(), ["Feature 1"]);
}

#[test]
fn a_worker_that_pops_the_users_stash_gives_it_back() {
    let w = World::new();
    w.sh("echo private >> notes.txt && git stash push -qm mine");
    w.script("worker", &["git stash -q; git stash pop -q; feature"]);
    w.delivered(w.full(), &["feat_1.sh"]).says("off your stash");
    lacks(&w.history(), "notes.txt");
    has(&w.sh("git stash show -p"), "+private");
}
