//! `revise` adds one task to finished work, and takes it to where that work went.

use crate::harness::*;

#[test]
fn a_revision_joins_what_others_pushed_and_outlives_an_edit_of_the_plan() {
    let w = World::new();
    w.sh("git add work.md && git commit -qm plan && git push -q");
    w.write(".env", "SHOP_TOKEN=k3Jd8wQz7Lm2Xp9v\n");
    w.full().exits(0).says("autopilot revise --name work");
    w.sh("echo 'Deploy after noon.' >> ../github/1/body");
    w.sh(&format!(
        "git clone -qb {BRANCH} ../app.git ../mate && cd ../mate && touch mate.txt && git add . && git commit -qm mate && git push -q"
    ));
    w.script("worker:R1", &["test -e mate.txt && feature"]);
    let text = "- Round down\n\n## Task 7: not a task\n- [ ] nor this, k3Jd8wQz7Lm2Xp9v";
    let revise = format!("revise --name work --full -- '{text}'");
    w.delivered(w.run(&revise), &["feat_1.sh", "feat_R1.sh", "mate.txt"]);
    assert_eq!(w.subjects().last().unwrap(), "Round down");
    has(&w.calls("reviewer")[1].prompt, "## Task 7: not a task");
    has(&w.prs()[0].body, "Deploy after noon.");
    has(&w.prs()[0].body, "Round down");
    lacks(&w.read(w.ledger()), "k3Jd8wQz7Lm2Xp9v");
    lacks(&w.in_wt("cat work.md"), "Round down");
    w.run(&revise).exits(0).says("done already");

    w.plan(2);
    w.delivered(w.full(), &["feat_2.sh"]);
    assert_eq!(w.calls("worker").len(), 3);
    assert_eq!(w.status()["tasks"][2]["id"], "R1");

    w.sh("echo CLOSED > ../github/1/state");
    w.run("revise --name work --full more").exits(3).says("merged or closed");
    assert_eq!(w.status()["outcome"], "delivered");
}

#[test]
fn a_working_run_takes_a_revision_after_its_step_and_a_held_one_stays_held() {
    let w = World::new();
    w.set("DEFAULT_ACTION", "hold").script("worker:1", &["reach working; await sent; feature"]);
    let running = w.spawn("--full work.md");
    w.reached("working");
    w.run("revise --name work add more").exits(0).says("is running");
    w.run("revise --name work add more").exits(0).says("has this revision already");
    w.sh("touch ../sent");
    running.wait().exits(0);
    assert_eq!(w.roles(), "worker worker reviewer adversary");

    w.unset("DEFAULT_ACTION");
    w.run("revise --name work --detach and still more").exits(0);
    w.run("logs -f --name work").exits(0);
    assert!(w.status()["outcome"] == "held" && w.prs().is_empty());
    w.delivered(w.full_with("--action pr"), &["feat_R1.sh", "feat_R2.sh"]);
}

#[test]
fn a_revision_of_a_goal_is_a_task_and_the_goal_is_measured_again() {
    let w = World::new();
    w.script("worker", &["feature; touch met.txt", "feature"]);
    w.run("goal 'meet it' --check 'test -e met.txt' --name work --full").exits(0);
    let status = w.run("revise --name work --full --json add more").exits(0).json();
    assert!(status["verdict"] == "converged" && status["outcome"] == "held", "{status}");
    assert_eq!(w.roles(), "worker reviewer adversary worker reviewer adversary");
}
