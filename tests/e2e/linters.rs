//! The ratchet for lint commands: in an attempt, in the final gate, in the receipt and in an audit.

use crate::harness::*;

/// A linter that objects to each TODO in a text file, and that rewrites a tracked file as it goes.
const LINTER: &str = r#"echo fixed >> notes.txt
grep -Hn TODO *.txt | sed 's/:TODO\(.*\)/:1: T001 unfinished\1/' | grep . && exit 1
exit 0"#;

fn with_old_diagnostic() -> World {
    let w = World::new();
    w.program("../bin/todos", LINTER);
    w.write("old.txt", "TODO ancient\n");
    w.push_base();
    w.set("LINT_CMD", "todos\nabsent-linter");
    w
}

#[test]
fn only_a_new_diagnostic_is_sent_back_and_the_receipt_has_the_old_one() {
    let w = with_old_diagnostic();
    let first = "feature; printf 'Title\\nTODO ancient\\n' > old.txt; echo 'TODO recent' > new.txt";
    w.script("worker", &[first, "rm new.txt"]);
    w.delivered(w.full(), &["feat_1.sh"]);
    let retry = &w.calls("worker")[1].prompt;
    has(retry, "new.txt:1: unfinished recent [T001]");
    lacks(retry, "ancient");
    lacks(&w.remote("show feature/work:notes.txt"), "fixed");
    let body = &w.prs()[0].body;
    has(body, "Nothing was flagged or waived");
    has(body, "`todos`: 1 old diagnostic tolerated");
    has(body, "`absent-linter`: could not run");

    w.run_in(&w.wt, "audit --rerun").exits(0).says("todos: 1 old diagnostic tolerated");
    w.program("../bin/todos", "[ ! -e feat_1.sh ] || { echo 'feat_1.sh:1:1: T002 stricter now'; exit 1; }");
    w.run_in(&w.wt, "audit --rerun").exits(3).says("T002");
}

#[test]
fn the_final_gate_refuses_a_persons_new_diagnostic_until_it_is_waived() {
    let w = with_old_diagnostic();
    w.full_with("--action hold").exits(0);
    w.in_wt("echo 'TODO mine' > mine.txt; git add mine.txt; git commit -qm Mine");
    w.script("fixer", &[":"]);
    w.withheld(w.full_with("--action pr"), 3).says("autopilot waive lint:mine.txt");
    has(&w.calls("fixer")[0].prompt, "mine.txt:1: unfinished mine [T001]");
    w.run("waive --name work lint:mine.txt it can wait").exits(0);
    w.delivered(w.full_with("--action pr"), &["mine.txt"]);
    has(&w.prs()[0].body, "1 new diagnostic waived");
}
