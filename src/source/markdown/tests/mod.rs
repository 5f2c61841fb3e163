//! Small plans and the tasks that they give.

mod criteria;
mod dependencies;
mod properties;
mod states;

use super::read;
use crate::model::{Plan, Rule, Task};

/// The tasks as `id title`, with `+` in front for done and `?` for optional.
fn summary(plan: &Plan) -> String {
    let line = |task: &Task| {
        let done = if task.done { "+" } else { "" };
        let optional = if task.optional { "?" } else { "" };
        format!("{done}{optional}{} {}", task.id, task.title)
    };
    plan.tasks.iter().map(line).collect::<Vec<_>>().join(" | ")
}

#[track_caller]
fn check(rule: Rule, cases: &[(&str, &str)]) {
    for (text, tasks) in cases {
        let plan = read(text);
        assert_eq!((plan.rule, summary(&plan).as_str()), (rule, *tasks), "in:\n{text}");
    }
}

#[test]
fn task_headings() {
    check(
        Rule::TaskHeadings,
        &[
            (
                "## Phase 1\n### Task 1: Dig\n- [x] a\n### Task 2.10 - Sow\n- [x] a\n- [ ] b",
                "+1 Dig | 2.10 Sow",
            ),
            ("## T1: Dig\n### Task 1.1: Mark\n## Iteration 2a. Sow", "T1 Dig | 2a Sow"),
            (
                "## 🌱 **Task #1:** Dig ##\n## Task B: Port to C#\n## Task 3",
                "1 Dig | B Port to C# | 3 Task 3",
            ),
            ("Task 1: Dig\n---\n[DONE]\n\nTask 2: Sow\n---", "+1 Dig | 2 Sow"),
            ("# Task 1: Dig\n# Task 2: Sow", "1 Dig | 2 Sow"),
            ("# Task 40: Garden\n## Task 1: Dig\n## Task 1 notes\n## Task 2: Notes", "1 Dig | 2 Notes"),
            ("## Task 1: Dig\n## Task 1: Sow\n## Task 1: Reap", "1 Dig | 1_2 Sow | 1_3 Reap"),
            ("## Success criteria\n### Task 1: Dig\n- [x] a\n## Later\n- [ ] b", "+1 Dig"),
            ("## Task 1: Dig\n- [x] T001 a\n- [ ] T002 b\n## Task a user can run", "1 Dig"),
        ],
    );
}

#[test]
fn boxes_with_ids() {
    check(
        Rule::BoxesWithIds,
        &[
            ("## Phase 1\n- [X] T004 [P] Dig\n- [P] no box\n- [ ] T002 Sow", "+T004 Dig | T002 Sow"),
            (
                "- [x] 2. Beds\n  - [-] 2.1 Dig\n- [ ]* 2.10 Sow\n- [~] 3. Reap",
                "2.1 Dig | ?2.10 Sow | 3 Reap",
            ),
            ("- [ ]* 1. Beds\n  - [ ] 1.1 Dig\n- [ ] **2.** Sow", "?1.1 Dig | 2 Sow"),
            ("- [ ] 1. Dig\n- [x] 1. Dig\n- [ ] 1. Sow", "+1 Dig | 1_2 Sow"),
            ("## A\n- [ ] 1. Beds\n- [ ] 1.1 Dig\n## B\n- [ ] 1. Sow", "1.1 Dig | 1 Sow"),
            ("- [ ] 1. Dig\n  - [x] 1. Mark\n- [ ] 2. Sow", "1 Dig | 2 Sow"),
            (
                "- [ ] 1.1 Dig\n- [ ] 1.2 Sow\n## 2. Verification\n- [ ] 2.1 Look",
                "1.1 Dig | 1.2 Sow | 2.1 Look",
            ),
            ("- [ ] 1. Dig\n- [ ] 2. Sow\n## Verification\n- [ ] 2. a\n- [ ] 3. b", "1 Dig | 2 Sow"),
        ],
    );
}

#[test]
fn phase_headings() {
    check(
        Rule::PhaseHeadings,
        &[
            ("## Phase 1: Dig\n### Step 1\n1. a\n2. b\n## Milestone II: Sow", "1 Dig | II Sow"),
            ("## Overview\n### Phase 1: Short\n## Detail\n### Phase 1: Dig", "1 Dig"),
            ("## Step 1: Dig\n## Step 2: Sow\n## Wrap up\n- [ ] a", "1 Dig | 2 Sow"),
            (
                "## Stage 1: Dig\n### Success Criteria\n#### Automated\n- [x] a\n#### Manual\n- [ ] b",
                "+1 Dig",
            ),
            ("## Phase 1: Dig\n### Manual testing\n- [ ] a", "1 Dig"),
            ("## Phase 1: Dig\n### Manual testing\n- [x] a", "+1 Dig"),
            ("## Phase 1: Manual QA\n### Verification\n- [x] a\n- [ ] b", "1 Manual QA"),
        ],
    );
}

#[test]
fn numbered_headings() {
    check(
        Rule::NumberedHeadings,
        &[
            ("## Steps\n### 3. Dig\n- [x] a\n### 4) Sow\n- [ ] b\n## Risks\n### 1. Frost", "+3 Dig | 4 Sow"),
            ("## 1. Dig\n## 2. Write the notes\n## 3. Risks", "1 Dig | 2 Write the notes"),
            ("## 1. Overview\n## 2. Implementation\n### 2.1 Dig\n### 2.2 Sow", "2.1 Dig | 2.2 Sow"),
            ("## 1. Bed changes\n### 1.1 a\n### 1.2 b\n## 2. Sow", "1 Bed changes | 2 Sow"),
        ],
    );
}

#[test]
fn boxes() {
    check(
        Rule::Boxes,
        &[
            (
                "- [ ] Dig\n\t- [x] Mark\n* [x] Sow\n + [ ] 3 rows\n- [x](url)\n- [ ]",
                "1 Dig | +2 Sow | 3 3 rows",
            ),
            ("## Phase 1\n### Tasks\n#### 1. A\n- [ ] Dig\n#### 2. B\n- [ ] Sow", "1 Dig | 2 Sow"),
            ("## Email verification\n- [ ] Send\n## Final verification\n- [ ] Look", "1 Send"),
            ("## Phase 2: Verification\n- Beds\n  - [ ] Look", "1 Look"),
            ("4. [ ] Dig\n7. [x] Sow", "4 Dig | +7 Sow"),
            ("- [ ] T7 Dig\n  - [ ] a\n  - [ ] b\n  - [ ] c\n- [ ] T9 Sow", "T7 Dig | T9 Sow"),
            (
                "- [ ] 1.5 metres\n- [ ]**Sow** in src/**/a/**\n- [ ]\n  Reap",
                "1 1.5 metres | 2 Sow in src/**/a/** | 3 Reap",
            ),
        ],
    );
}

#[test]
fn numbered_lists() {
    check(
        Rule::NumberedList,
        &[
            ("1. Dig\n   1. Mark\n\nProse.\n\n2. Sow ✅", "1 Dig | +2 Sow"),
            ("1. Dig\n1. Sow\n## Open questions\n1. a\n2. b", "1 Dig | 2 Sow"),
            ("## Goals\n1. a\n2. b\n## Plan\n1. Dig\n2. Sow\n## Rollback plan\n1. c", "1 Dig | 2 Sow"),
            ("## Steps\n### Beds\n1. Dig\n2. Sow\n### Shed\n1. Paint", "1 Dig | 2 Sow | 3 Paint"),
        ],
    );
}

#[test]
fn whole_files() {
    check(
        Rule::WholeFile,
        &[
            ("", ""),
            (" \n\t\n<!-- later -->\n", ""),
            ("Dig the bed.\nThen rest.", "1 Dig the bed."),
            ("# Dig\n## Acceptance criteria\n1. a\n2. b\n- [ ] c", "1 Dig"),
            ("# Dig\n## Definition of done\n- [x] a", "+1 Dig"),
            ("# Dig\n## Risks\n### 1. a\n### 2. b", "1 Dig"),
            ("# Dig\n## Soil\n1. a\n2. b\n## Tools\n1. c\n2. d", "1 Dig"),
            ("```\n- [ ] a\n```", "1 Task 1"),
        ],
    );
}

#[test]
fn hidden_text_is_not_structure() {
    check(
        Rule::Boxes,
        &[
            ("```md\n```sh\nx\n```\n- [ ] No\n```\n- [ ] Dig", "1 Dig"),
            ("```md\n```sh\n```\n- [ ] Dig", "1 Dig"),
            ("````\n```\n- [ ] No\n````\n~~~\n```\n~~~\n- [ ] Dig", "1 Dig"),
            ("- ```sh\n  - [ ] No\n  ```\n- [ ] Dig", "1 Dig"),
            ("- [ ] Dig\n  ```\n  never closed\n- [ ] Sow", "1 Dig | 2 Sow"),
            ("```x``` is inline\n- [ ] Dig\n> - [ ] Quoted", "1 Dig"),
            ("<!--\n```\n\n- [ ] No\n-->\n- [ ] Dig <!-- why -->", "1 Dig"),
            ("- [ ] Cut `<!--`\n- [ ] Cut <!--\n\n- [ ] a --> b", "1 Cut `<!--` | 2 Cut <!-- | 3 a --> b"),
            ("<!-- never closed\n- [ ] Dig", "1 Dig"),
            ("---\nsteps:\n- [ ] No\n---\n- [ ] Dig", "1 Dig"),
            ("---\n# Garden\n- [ ] Dig\n---", "1 Dig"),
        ],
    );
}

#[test]
fn a_done_mark_is_no_part_of_the_title() {
    for heading in [
        "✅ Task 1: Dig",
        "[x] Task 1: Dig",
        "Task 1 ✓: Dig",
        "Task 1: [DONE] Dig",
        "Task 1: Dig - **[complete]**",
        "Task 1: Dig (Done)",
        "Task 1: Dig ✔\u{fe0f} COMPLETED",
        "~~Task 1: Dig~~ ✅",
        "Task 1: Dig\n\n- Status: **[COMPLETE]**",
    ] {
        check(Rule::TaskHeadings, &[(&format!("## {heading}"), "+1 Dig")]);
    }
    check(
        Rule::TaskHeadings,
        &[
            ("## Task 1: ✅ Complete the bed", "+1 Complete the bed"),
            ("## Task 1: Dig ✅\n- [ ] a", "1 Dig"),
            ("## Task 1: Handle the [DONE] event\nSend `[DONE]`", "1 Handle the [DONE] event"),
            ("## Task 1: Dig\n### Mark [DONE]", "1 Dig"),
        ],
    );
}

#[test]
fn text_goes_to_its_task_or_to_the_preamble() {
    for (text, preamble, bodies) in [
        (
            "# G\n\nWhy.\n## Task 1\na\n## Stray\nb\n\n## Task 2\n### Sub\n## End\nc\n",
            "# G\n\nWhy.\n\n## End\nc",
            ["## Task 1\na\n## Stray\nb", "## Task 2\n### Sub"],
        ),
        (
            "- [ ] 1. Beds\n  - [ ] 1.1 a\nwrapped\n\n    more\n- [ ] 2. b\n```\nx\n```\n\nEnd.",
            "- [ ] 1. Beds\n\nEnd.",
            ["  - [ ] 1.1 a\nwrapped\n\n    more", "- [ ] 2. b\n```\nx\n```"],
        ),
        ("1. a\n- detail\n2. b\n---\nEnd.", "---\nEnd.", ["1. a\n- detail", "2. b"]),
    ] {
        let plan = read(text);
        assert_eq!(plan.preamble, preamble);
        assert_eq!(plan.tasks.iter().map(|task| &task.body).collect::<Vec<_>>(), bodies);
    }
}

#[test]
fn tasks_know_their_line() {
    let plan = read("---\nkey: value\n---\n# The **garden**\n- [ ] T9 Dig\n\n- [ ] T3 Sow\n");
    assert_eq!(plan.title.as_deref(), Some("The garden"));
    assert_eq!(plan.tasks.iter().map(|task| task.line).collect::<Vec<_>>(), [5, 7]);
}

#[test]
fn some_tasks_are_left_to_the_user() {
    for (text, optional) in [
        ("## Phase 1: Dig\n## Phase 2: Pave (Future)\n## Phase 3: Optional: Paint", "2 3"),
        ("- [ ] Add an optional gate\n- [ ] Paint (optional)\n- [ ] Call `f(optional)`", "2"),
        ("- [ ] 1. Dig\n- [ ] 2. [Optional] Shed\n- [ ] 2.1 Paint", "2.1"),
        ("## Now\n- [ ] Dig\n## Nice to have\n### Shed\n- [ ] Paint\n## Optional gates\n- [ ] Hang", "2"),
        ("- [ ] 1.1 Dig\n- [ ] 1.2 Sow\n## 2. Manual testing\n- [ ] 2.1 Look", "2.1"),
        ("# Garden (future)\n## Manual watering\n- [ ] Dig", ""),
    ] {
        let ids = read(text).tasks.into_iter().filter(|task| task.optional).map(|task| task.id);
        assert_eq!(ids.collect::<Vec<_>>().join(" "), optional, "in:\n{text}");
    }
}
