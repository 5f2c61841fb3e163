//! Dependencies and marks, and the order that they give.

use crate::model::{Order, Task};
use crate::source::read_plan;

/// The tasks in run order as `id<needs`, with `&` in front of one that joins the task before it.
#[track_caller]
fn check(order: Order, cases: &[(&str, &str)]) {
    let shown = |task: &Task| {
        let joins = if task.joins_previous { "&" } else { "" };
        format!("{joins}{}<{}", task.id, task.depends_on.join(",")).trim_end_matches('<').to_owned()
    };
    for (text, expected) in cases {
        for text in [text.to_string(), text.to_lowercase(), text.replace("  ", "\t").replace("- [", "* [")] {
            let plan = read_plan(&text, "plan").unwrap();
            let tasks = plan.tasks.iter().map(shown).collect::<Vec<_>>().join(" ").to_uppercase();
            assert_eq!((plan.order, tasks.as_str()), (order, *expected), "in:\n{text}");
        }
    }
}

#[test]
fn after() {
    check(
        Order::Declared,
        &[
            ("- [ ] 1. A\n- [ ] 2. B\n- [ ] 3. (after 2, 1) C\n- [ ] 4. D", "1 2 3<2,1 4"),
            ("- [ ] 1. (after 3) A\n- [ ] 2. B\n- [ ] 3. C\n- [ ] 4. D", "2 3 1<3 4"),
            ("- [ ] 1. A\n  - [ ] 1.1 B\n  - [ ] 1.2 C\n- [ ] 2. D (After task 1)", "1.1 1.2 2<1.1,1.2"),
            ("- [ ] 1. A\n- [ ] 2. (after 1) B\n  - [ ] 2.1 C\n  - [ ] 2.2 (after 2) D", "1 2.1<1 2.2<2.1,1"),
            ("- [ ] 2.1 A\n- [ ] 2.10 B\n- [ ] 3. (after 2.10) C", "2.1 2.10 3<2.10"),
            ("- [ ] A\n- [ ] B\n  wrapped (after 1)\n  - [ ] step (after 3)\n- [ ] C", "1 2<1 3"),
            ("- [ ] 1. A\n- [ ] 2. B\n## Next\n- [ ] 1. C\n- [ ] 2. (after 1) D", "1 2 1_2 2_2<1_2"),
            ("## 1. A\n- [ ] 1.1 B\n## 2. C (after 1)\n- [ ] 2.1 D\n- [ ] 2.2 E", "1.1 2.1<1.1 2.2<1.1"),
            ("- [ ] 1. A\n- [ ] 2. B (after none)", "1 2"),
            ("## Task 1: A\n## Task 2: B (depends on: nothing)", "1 2"),
            ("1. A\n2. B\n3. C (after steps 1 and 2)", "1 2 3<1,2"),
        ],
    );
}

#[test]
fn the_wording_of_a_line() {
    let plan = "## Phase 1\n### Task 1.1\n### Task 1.2\n## Phase 2\n### Task 2a\n### Task 3\n";
    for (line, needs) in [
        ("Depends on: 1.2", "1.2"),
        ("**Depends on:** Task 1.1, Task 2a", "1.1 2a"),
        ("- **Dependencies**: tasks 1.1 and 1.2 (not 2a)", "1.1 1.2"),
        ("_Blocked by: #1.1–2a_", "1.1 1.2 2a"),
        ("Depends on: Task 1.1 through Task 1.2.", "1.1 1.2"),
        ("> Depends on Phase 1 being finished", "1.1 1.2"),
        ("Depends on: Phases 1-2", "1.1 1.2 2a"),
        ("Depends on: 2", "2a"),
        ("Size: small | Depends on: [Task 1.2](#task-12) | Blocks: Task 1.1", "1.2"),
        ("Depends on: Task 1.1. Task 1.2, Task 2a are unrelated", "1.1"),
        ("Depends on: the spade (Task 1.1), `Shed`", "1.1"),
        ("Depends on:\n- Task 1.1: the bed\n- Task 2a\n- [ ] 1.2 metres", "1.1 2a"),
        ("#### Dependencies\n\nTask 1.2", "1.2"),
        ("Requires: Task 1.2", "1.2"),
        ("Requires: 1.2", ""),
        ("_Requirements: 1.2_", ""),
        ("Depends on: none, though Task 1.1 helps", ""),
        ("Dependencies: Lua 1.1, 1.2", ""),
        ("Dependencies: 2 new crates", ""),
        ("The gate depends on Task 1.1", ""),
        ("Write `a. Depends on: 1.1` in the file", ""),
        ("```\nDepends on: 1.1\n```", ""),
    ] {
        let plan = read_plan(&format!("{plan}{line}"), "plan").unwrap();
        assert_eq!((plan.tasks[3].depends_on.join(" ").as_str(), plan.warnings), (needs, vec![]), "{line}");
    }
}

#[test]
fn lines_replace_the_listed_order_only_if_they_tell_the_whole_story() {
    check(
        Order::Declared,
        &[
            ("## Task 1\n## Task 2\n## Task 3\nDepends on: Task 1", "1 2 3<1"),
            ("## T1: A\nDepends on: none\n## T2: B\nDepends on: None", "T1 T2"),
            ("## Phase I: A\n## Phase II: B\nDepends on: Phase I", "I II<I"),
        ],
    );
    check(
        Order::Listed,
        &[
            ("## Task 1\n## Task 2\n## Task 3\nDepends on: Task 1\n## Task 4", "1 2 3<1 4"),
            ("## Task 1\nDepends on: none\n## Task 2", "1 2"),
            ("## Task 1\n## Task 2\nDepends on: 1\n## Task 3\nDepends on: all of the above", "1 2<1 3"),
            ("## Phase 1\n### Task 1\n## Phase 2\nDepends on: Phase 1\n### Task 2\n### Task 3", "1 2<1 3<1"),
            ("# Shed\nDepends on: Task 2\n## Task 1\n## Task 2", "1 2"),
            ("- [ ] 1. Retry (after 2 tries)\n- [ ] 2. Drop (after 30s)\n- [ ] 3. End (after 2031)", "1 2 3"),
            ("- [ ] T001 A\n- [ ] T002 [P] B (depends on T001)", "T001 T002<T001"),
        ],
    );
}

#[test]
fn marks() {
    check(
        Order::Marks,
        &[
            ("- [ ] T1 A\n- [ ] T2 [P] B\n- [ ] T3 [US1] [P] C\n## Next\n- [ ] T4 [P] D", "T1 T2 &T3 T4"),
            ("- [ ] T1 [P] A\n- [ ] T2 [P] B (depends on T1)\n- [ ] T3 [P] C", "T1 T2<T1 &T3"),
            ("## Task 1: A [P]\n## Task 2: B [P]\n## Task 3: Print `a [P] b`", "1 &2 3"),
        ],
    );
}

#[test]
fn declarations_leave_the_title() {
    let text = "- [ ] 1. [P] [US1] Dig (after none)\n- [ ] 2. (after 1) Sow\n- [ ] 3. Reap (depends on 1, 2).\n- [ ] 4. `(after 1)`";
    let titles: Vec<_> = read_plan(text, "plan").unwrap().tasks.into_iter().map(|task| task.title).collect();
    assert_eq!(titles, ["[US1] Dig", "Sow", "Reap.", "`(after 1)`"]);
}

#[test]
fn an_unknown_id_is_a_warning() {
    let plan = read_plan("- [ ] 1. A\n- [ ] 2. (after 1, 9) B", "plan").unwrap();
    assert_eq!(plan.tasks[1].depends_on, ["1"]);
    assert_eq!(plan.warnings, ["line 2: task 2 needs task 9, which is not in the plan and counts as done"]);
}

#[test]
fn a_cycle_is_refused() {
    for (text, cycle) in [
        (
            "- [ ] 1. (after 2) A\n- [ ] 2. (after 3) B\n- [ ] 3. (after 2) C",
            "2 needs 3 (line 2), 3 needs 2 (line 3)",
        ),
        ("## Task 1\n## Task 2\n\nDepends on: 2", "2 needs 2 (line 4)"),
    ] {
        assert_eq!(
            read_plan(text, "a.md").unwrap_err().message,
            format!("a.md has a cycle of dependencies: {cycle}")
        );
    }
}

#[test]
fn the_number_of_dependencies_is_bounded() {
    let boxes = |phase: usize| (1..=1100).map(|n| format!("- [ ] {phase}.{n} A\n")).collect::<String>();
    let plan = read_plan(&format!("{}## 2. B (after 1)\n{}", boxes(1), boxes(2)), "plan").unwrap();
    assert_eq!((plan.order, plan.warnings.len()), (Order::Listed, 1));
}
