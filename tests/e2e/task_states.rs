//! Tasks that a plan keeps from the workers, and finished tasks whose text changes.

use crate::harness::*;
use crate::plans::worked_on;

fn track_plan(w: &World, text: &str) {
    w.write("work.md", text);
    w.sh("git add work.md && git commit -qm plan && git push -q");
}

#[test]
fn tasks_that_are_left_out_get_no_worker_and_the_rest_is_delivered() {
    let w = World::new();
    let plan = "- [ ] 1. ~~Remove the old API~~\n\
        - [ ] 2. Drop the table (blocked: waiting for legal)\n  Done when `test -f dropped` exits 0\n\
        - [ ] 3. (after 2) Free the disk\n\
        - [ ] 4. Push the tag: `git push origin v1`\n\
        - [ ] 5. (after 1, 4) Publish events to the queue\n";
    track_plan(&w, plan);
    w.run("--dry-run work.md").exits(0).says("blocked in the plan: waiting for legal").says("1 × worker");
    w.delivered(w.full(), &["feat_5.sh"]);
    assert_eq!(w.roles(), "worker reviewer adversary");
    assert_eq!(w.remote(&format!("show {BRANCH}:work.md")), plan.replace("[ ] 5", "[x] 5").trim());
    has(&w.calls("reviewer")[0].prompt, "- 1 Remove the old API (cancelled)");
    has(&w.prs()[0].body, "waiting for legal");
    let tasks = w.status()["tasks"].take();
    assert_eq!([1, 4].map(|n| tasks[n]["status"].clone()), ["blocked", "done"]);
    assert_eq!([0, 2, 3].map(|n| tasks[n]["left_out"].clone()), ["cancelled", "waiting", "for a person"]);
}

#[test]
fn a_plan_that_is_all_blocked_stops_until_the_mark_is_taken_off() {
    let w = World::new();
    w.set("IMPLEMENT", "whole");
    w.write("work.md", "## Task 1: Drop it (blocked)\n\n## Task 2: Keep it (cancelled)\n\nkeep-the-table\n");
    w.withheld(w.full(), 3).says("task 1: blocked in the plan");
    assert_eq!(w.roles(), "");
    w.write("work.md", w.read("work.md").replace(" (blocked)", ""));
    w.delivered(w.full(), &[]);
    lacks(&w.calls("worker")[0].prompt, "keep-the-table");
}

#[test]
fn a_finished_task_is_done_again_only_if_its_text_changes() {
    let w = World::new();
    w.plan(2);
    w.delivered(w.full(), &["feat_2.sh"]);
    let edited =
        w.read("work.md").replace("Add feat_1.sh.", "Add  feat_1.sh.\n").replace("feat_2.sh.", "euros.");
    w.write("work.md", edited);
    w.script("worker", &["echo '# euros' >> feat_2.sh"]);
    w.delivered(w.full(), &[]).says("task 2 was finished and its text has changed");
    assert_eq!(worked_on(&w), "1 2 2");
    has(&w.remote(&format!("show {BRANCH}:feat_2.sh")), "euros");
}

#[test]
fn work_that_awaits_its_gate_is_not_accepted_for_a_new_text() {
    let w = World::new();
    let hang = "if [ -e feat_1.sh ] && [ ! -e $WORLD/checking ]; then echo > $WORLD/checking; sleep 600; fi";
    w.set("VERIFY_CMD", format!("{hang}; {VERIFY}"));
    let run = w.spawn("--full work.md");
    w.reached("checking");
    run.signal(Signal::SIGINT).wait().exits(130);
    w.write("work.md", w.read("work.md") + " Use euros.");
    w.delivered(w.full(), &["feat_1.sh"]);
    has(&w.calls("worker")[1].prompt, "Use euros.");
}

#[test]
fn the_drivers_tick_does_not_close_a_reworded_box() {
    let w = World::new();
    track_plan(&w, "- [ ] Export\n");
    w.full_with("--action hold").exits(0);
    w.in_wt("echo '- [x] Export in euros' > work.md");
    w.script("worker", &["echo '# euros' >> feat_1.sh"]);
    w.delivered(w.full_with("--action pr"), &[]);
    has(&w.calls("worker")[1].prompt, "Export in euros");
}
