//! A plan's way from the command line to a pull request, and the flags and files that steer it.

use serde_json::json;

use crate::harness::*;

#[test]
fn a_plan_becomes_a_pull_request() {
    let w = World::new();
    w.plan(2);
    let ended = w.delivered(w.full(), &["feat_1.sh", "feat_2.sh"]);
    assert_eq!(w.roles(), "worker worker reviewer adversary");
    assert_eq!(w.subjects(), ["Feature 1", "Feature 2"]);
    let pr = &w.prs()[0];
    assert_eq!([&pr.head, &pr.base, &pr.title], [BRANCH, "main", "Add features"]);
    has(&pr.body, "Add features");
    has(&ended.out, &pr.url);
    lacks(&ended.out, "Implement");
    has(&ended.err, "\nImplement\n");
    lacks(&ended.err, "\x1b");
    assert_eq!(w.read("../home/.local/state/autopilot/last-wt"), w.wt.to_str().unwrap());
    let state = w.view("state.json");
    assert_eq!(
        json!([state["ticket"], state["phase"], state["total_cost_usd"]]),
        json!(["work", "merged", 1.0])
    );
    w.nothing_is_running();
}

#[test]
fn a_finished_run_spends_nothing_more() {
    let w = World::new();
    let first = w.delivered(w.full_with("--json"), &[]).json();
    assert_eq!(
        json!([first["outcome"], first["next"], first["in_flight"]]),
        json!(["delivered", null, null])
    );
    w.delivered(w.run_in("tests", "../work.md --full"), &[]);
    w.delivered(w.run_in(&w.wt, "--full work.md"), &[]);
    w.delivered(w.run("--name work"), &[]);
    assert_eq!(w.roles(), "worker reviewer adversary");
}

#[test]
fn the_demo_needs_no_account_and_no_identity() {
    let w = World::new();
    w.sh("rm ../bin/gh ../bin/agent ~/.gitconfig");
    w.unset("AGENT_CMD").unset("VERIFY_CMD");
    w.run_in(&w.home, "demo").exits(0).says("scripted").says("rejected").says("fixer").says("delivered");
    assert_eq!(w.sh("ls -A ../tmp"), "", "the throwaway repository is thrown away");
}

#[test]
fn a_dry_run_shows_the_work_and_creates_nothing() {
    let w = World::new();
    w.write("docs/2026-06-04-My plan: v2?.md", "# Plan\n\n- [x] Old\n- [ ] New\n- [ ] Newer\n");
    let everything = || w.sh("find .. | sort");
    let before = everything();
    let answer = w.run("--dry-run --json 'docs/2026-06-04-My plan: v2?.md'").exits(0).json();
    assert_eq!([&answer["name"], &answer["branch"]], ["my-plan-v2", "feature/my-plan-v2"]);
    assert_eq!(answer["verify_cmd"], VERIFY);
    let done: Vec<_> = answer["tasks"].as_array().unwrap().iter().map(|task| &task["done"]).collect();
    assert_eq!(done, [true, false, false]);
    w.unset("AGENT_CMD").run("--dry-run work.md").exits(0).says("Feature 1").says("opus").says("3 calls");
    assert_eq!(everything(), before);
}

#[test]
fn prose_without_tasks_is_one_task() {
    let w = World::new();
    w.write("work.md", "Please make adding faster.\n");
    w.delivered(w.full(), &["feat_1.sh"]);
    assert_eq!(w.roles(), "worker reviewer adversary");
    has(&w.calls("worker")[0].prompt, "make adding faster");
}

#[test]
fn until_stops_and_from_redoes() {
    let w = World::new();
    w.withheld(w.full_with("--until 04-implement"), 0);
    assert_eq!([&w.status()["phase"], &w.status()["next"]], ["implement_done", "05-review-cycles"]);
    w.full_with("--from 06-merged").exits(2).says("05-review-cycles");
    w.full_with("--from 02-research").exits(2);
    w.full_with("--from 05-review-cycles --until 04-implement").exits(2);
    w.delivered(w.full(), &[]);
    w.delivered(w.full_with("--from 05-review-cycles"), &[]);
    assert_eq!(w.roles(), "worker reviewer adversary reviewer adversary");
}

#[test]
fn a_name_makes_a_run_of_its_own() {
    let w = World::new();
    w.delivered(w.full_with("--name 'Second Try'"), &[]);
    assert_eq!(w.prs()[0].head, "feature/second-try");
    assert!(w.home.join("wt/app/second-try/feat_1.sh").exists() && !w.wt.exists());
}

#[test]
fn a_path_reused_for_another_plan_is_a_new_run() {
    let w = World::new();
    w.full().exits(0);
    w.write("work.md", "# Other work\n\n## Task 1: Something else entirely\n");
    w.full().exits(0);
    assert_eq!(w.prs().iter().map(|pr| &pr.head).collect::<Vec<_>>(), [BRANCH, "feature/work-2"]);
    assert_eq!(w.calls("worker").len(), 2);
}

#[test]
fn a_task_added_to_a_delivered_plan_joins_its_pull_request() {
    let w = World::new();
    w.plan(2);
    w.full().exits(0);
    w.plan(3);
    w.delivered(w.full(), &["feat_3.sh"]);
    assert_eq!(w.subjects(), ["Feature 1", "Feature 2", "Feature 3"]);
    assert_eq!(w.calls("reviewer").len(), 2);
}

fn set_phase(w: &World, phase: &str) {
    let mut state = w.view("state.json");
    state["phase"] = phase.into();
    w.write(w.wt.join(".autopilot/state.json"), state.to_string());
}

#[test]
fn the_phase_can_be_set_back_by_hand_and_not_forward() {
    let w = World::new();
    w.full_with("--until 04-implement").exits(0);
    set_phase(&w, "merged");
    w.full_with("--action hold").exits(0).says("warning");
    assert_eq!(w.roles(), "worker reviewer adversary");
    set_phase(&w, "implement_done");
    w.delivered(w.full_with("--action pr"), &[]);
    assert_eq!(w.roles(), "worker reviewer adversary reviewer adversary");
}

#[test]
fn a_persons_edits_between_starts_are_kept() {
    let w = World::new();
    w.full_with("--until 04-implement").exits(0);
    w.in_wt("echo mine > committed.txt && git add -A && git commit -qm Mine && echo mine > loose.txt");
    w.delivered(w.full(), &["feat_1.sh", "committed.txt", "loose.txt"]);
    has(&w.calls("reviewer")[0].prompt, "loose.txt");
}

#[test]
fn a_prompt_can_be_replaced() {
    let w = World::new();
    w.write(".autopilot-prompts/worker.md", "{% if %}");
    w.refused(w.full(), 2).says("worker.md");
    w.write(
        ".autopilot-prompts/worker.md",
        "House rules for {% for task in tasks %}{{ task.title }}{% endfor %}.",
    );
    w.delivered(w.full(), &[]);
    has(&w.calls("worker")[0].prompt, "House rules for Feature 1.");
}

#[test]
fn a_workers_prompt_may_count_on_having_a_task() {
    let w = World::new();
    w.write(".autopilot-prompts/worker.md", "Do {{ tasks[0].title }}.");
    w.full_with("--until 04-implement").exits(0);
    has(&w.calls("worker")[0].prompt, "Do Feature 1.");
}

#[test]
fn plan_text_reaches_no_shell_template_or_terminal() {
    let w = World::new();
    let title = "Add `touch $WORLD/ran` $(touch $WORLD/ran) {{ 7 * 191 }}";
    w.write("work.md", format!("# --title \x1b[2J\n\n## Task 1: {title}\n"));
    w.delivered(w.full(), &[]).never_says("\x1b");
    assert!(!w.saw("ran"));
    has(&w.calls("worker")[0].prompt, "{{ 7 * 191 }}");
    has(&w.subjects()[0], "$(touch $WORLD/ran)");
}
