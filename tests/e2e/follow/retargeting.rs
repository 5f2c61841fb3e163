//! A pull request that is aimed at another base branch.

use super::*;

/// A world whose pull request aims at the branch `lower`, which adds two files to main.
fn delivered_on_lower() -> (World, GitHub) {
    let w = World::new();
    let hub = github::serve(&w);
    w.sh(
        "git switch -qc lower && echo 1 > kept.txt && echo 1 > dropped.txt && git add kept.txt dropped.txt &&
        git commit -qm lower && git push -qu origin lower && git switch -q main",
    );
    w.set("REVIEW_CYCLES", 1).set("POLL_INTERVAL", "100ms").set("BASE_BRANCH", "lower");
    w.full().exits(0);
    (w, hub)
}

fn aim_at_main(w: &World) {
    w.sh("echo main > $WORLD/github/1/base");
}

#[test]
#[ignore = "needs gh"]
fn a_squashed_base_is_left_without_bringing_back_what_it_dropped() {
    let (w, hub) = delivered_on_lower();
    let before = head(&w);
    // The review of `lower` changed one file and removed the other.
    w.teammate_pushes("echo 2 > kept.txt");
    w.remote("update-ref -d refs/heads/lower");
    aim_at_main(&w);
    w.delivered(once(&w), &["kept.txt"]).says("the base branch is now main");
    assert_eq!(w.remote(&format!("rev-parse {BRANCH}^1")), before);
    assert_eq!(w.remote(&format!("rev-parse {BRANCH}^2")), w.remote("rev-parse main"));
    assert_eq!(w.remote(&format!("show {BRANCH}:kept.txt")), "2");
    lacks(&w.files(BRANCH).join(" "), "dropped.txt");
    assert_eq!(roles(&w), "");
    has(&hub.replies(1).concat(), "now aims at `main`");
    w.run(&format!("audit {}", head(&w))).exits(0);

    // The old base's commits stay in the branch, and are not taken for those of a rewritten base.
    asks(&hub, "Make it faster");
    w.delivered(once(&w), &["fixes.txt"]);
}

#[test]
#[ignore = "needs gh"]
fn a_base_that_is_not_merged_yet_is_waited_for() {
    let (w, hub) = delivered_on_lower();
    let before = head(&w);
    hub.state().usual_check = Some("SUCCESS");
    aim_at_main(&w);
    once_merging(&w).exits(0).says("would bring commits of lower along").says("git rebase --onto");
    assert_eq!(head(&w), before);
    assert_eq!(hub.status(1), "OPEN");

    // The squash is recognised although the branch is kept, and although main has moved on in the same file.
    w.teammate_pushes("echo 1 > kept.txt && echo 1 > dropped.txt");
    w.teammate_pushes("echo 3 > kept.txt");
    w.run("follow --merge --name work").exits(0).says("Merged:");
    assert_eq!(w.remote("show main:kept.txt"), "3");
}
