//! Neither an outage nor the loss of the factory's own files fails or repeats a job.

use super::*;

#[test]
fn an_empty_account_pauses_the_factory_and_the_same_command_goes_on() {
    let w = with_plans(&[("a", "none"), ("b", "none")]);
    let start = start("plans", "--action merge --max-workers 1");
    w.script("worker", &["api_error billing_error", WORK]);
    w.run(&start).exits(3).says("has no credit").says("add credit");
    assert_eq!(states(&w), "a:waiting b:waiting");
    w.run(&start).exits(0);
    assert_eq!(worked(&w), "a a b");
}

#[test]
fn lost_files_repeat_no_merged_job_and_forget_no_spend() {
    let w = with_plans(&[("a", "none")]);
    let start = start("plans", "--action merge --max-cost 0.75");
    w.run(&start).exits(0);
    w.run("clean").exits(0);
    w.sh("git branch -D feature/a");
    w.write("plans/b.md", "# Plan b\n\nDepends on: a\n\n## Task 1: Do b\n");
    for harm in [
        "rm shares.json",
        "rm factory.db shares.json",
        "seq 999 > factory.db; echo { > shares.json",
        "rm -r ./*",
    ] {
        w.sh(&format!("cd .git/autopilot/factories/plans-* && {{ {harm}; }}"));
        w.run(&start).exits(3).says("$0.75 of the cap");
        assert_eq!(states(&w), "a:done b:waiting", "{harm}");
        assert_eq!(status(&w)["total_cost_usd"], 0.75, "{harm}");
    }
    assert_eq!(worked(&w), "a");
}

#[test]
fn a_base_that_keeps_moving_fails_no_job() {
    let w = with_plans(&[("a", "none")]);
    let start = start("plans", "--action merge");
    w.sh("git clone -q ../app.git ../mate");
    w.hook(
        "pre-push",
        "unset GIT_DIR; [ ! -e $WORLD/calm ] || exit 0
        cd $WORLD/mate && echo x >> late.txt && git add -A && git commit -qm late && git push -q",
    );
    w.run(&start).exits(3).says("moved during");
    assert_eq!(states(&w), "a:waiting");
    w.write("../calm", "");
    w.run(&start).exits(0);
    assert_eq!(worked(&w), "a");
}
