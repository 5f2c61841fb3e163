//! A worker's question reaches a person, and the answer reaches the next worker with the earlier edits.

use crate::harness::*;

pub const ASKS: &str = r#"answer '{"status":"blocked","note":"Which currency?"}'"#;

#[test]
fn a_stopped_run_is_answered_and_keeps_the_edits_that_do_not_conflict() {
    let w = World::new();
    w.write("work.md", crate::plans::prd("A B"));
    w.set("TASK_ATTEMPTS", 1);
    w.script("worker:A", &[&format!("echo > begun.txt; echo draft-of-A > shared.txt; {ASKS}"), "feature"]);
    w.script("worker:B", &["[ ! -e begun.txt ] && feature; echo B > shared.txt"]);
    w.full().exits(3).says("Which currency?").says("autopilot tell --name work --task A");
    w.run("tell --name work Euros").exits(0).says("which asked: Which currency?").says("Next: autopilot");
    assert!(w.status()["tasks"][0]["question"].is_null());
    w.delivered(w.full(), &["begun.txt", "feat_A.sh", "feat_B.sh"]);

    let prompt = &w.calls("worker")[2].prompt;
    for words in ["Which currency?", "The person answered:\n\nEuros", "+draft-of-A"] {
        has(prompt, words);
    }
    lacks(prompt, "did not succeed");
    has(&w.calls("reviewer")[0].prompt, "The person answered:\n\nEuros");
    has(&w.prs()[0].body, "asked: “Which currency?”\n  - A person answered: “Euros”");
}

#[test]
fn an_answer_is_taken_up_beside_other_tasks_and_during_the_wait() {
    let w = World::new();
    w.write("work.md", crate::plans::prd("A B"));
    w.set("PARALLEL", 2)
        .set("ANSWER_WAIT", "10m")
        .set("NOTIFY_CMD", "cat >> $WORLD/notices; echo 1 > $WORLD/notified");
    w.script("worker:A", &[&format!("echo > begun.txt; {ASKS}"), "feature; reach answered"]);
    w.script("worker:B", &[&format!("await answered; {ASKS}"), "[ -e rates.txt ] && feature"]);
    let running = w.spawn("--full work.md --until 04-implement");
    w.reached("notified");
    has(&w.read("../notices"), "autopilot tell --name work --task A");
    w.run("tell --name work --task A Euros").exits(0).says("goes on with it");
    wait_for("the wait", || (w.status()["outcome"] == "waiting").then_some(()));
    w.in_wt("echo > rates.txt");
    w.run("tell --name work see rates.txt").exits(0).says("task B");
    running.wait().exits(0).says("committing your changes to rates.txt");
    w.in_wt("git cat-file -e HEAD:begun.txt && git cat-file -e HEAD:feat_B.sh");
}

#[test]
fn an_interactive_run_asks_on_the_terminal() {
    let w = World::new();
    w.write("work.md", crate::plans::prd("A B"));
    w.script("worker", &[&format!("await typed; {ASKS}"), ASKS, "told Euros && feature"]);
    let mut terminal = w.terminal("work.md");
    // A line that is typed before the question is shown is no answer to it.
    terminal.types("go");
    w.sh("touch ../typed");
    terminal.answer("your answer, skip, or stop?", "skip");
    terminal.answer("your answer, skip, or stop?", "Euros");
    terminal.wait().exits(3);
    let tasks = w.status()["tasks"].clone();
    assert_eq!([0, 1].map(|n| tasks[n]["status"].clone()), ["blocked", "done"]);
}
