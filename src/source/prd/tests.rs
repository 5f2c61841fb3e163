//! Small PRDs and the plans that they give.

use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use crate::model::{Order, Plan, Rule, Task};
use crate::source::{differs_only_in_ticks, read_plan, tick};

/// The cases have `'` for `"`.
fn read(text: &str) -> Plan {
    read_plan(&text.replace('\'', "\""), "prd").unwrap()
}

/// The tasks as `id title<needs`, with `+` in front for done and `&` for joining the one before.
#[track_caller]
fn check(order: Order, cases: &[(&str, &str)]) {
    let shown = |task: &Task| {
        let done = if task.done { "+" } else { "" };
        let joins = if task.joins_previous { "&" } else { "" };
        let shown = format!("{done}{joins}{} {}<{}", task.id, task.title, task.depends_on.join(","));
        shown.trim_end_matches('<').to_owned()
    };
    for (text, expected) in cases {
        let plan = read(text);
        let tasks = plan.tasks.iter().map(shown).collect::<Vec<_>>().join(" | ");
        assert_eq!((plan.rule, plan.order, tasks.as_str()), (Rule::Prd, order, *expected), "in:\n{text}");
    }
}

#[test]
fn lists_ids_titles_and_done_keys() {
    check(
        Order::Listed,
        &[
            ("{'userStories': [{'id': 'A', 'title': 'Dig', 'passes': true}]}", "+A Dig"),
            ("{'Stories': [{'ID': 1.10, 'name': 'Dig'}, {'id': 1.1, 'name': 'Dig'}]}", "1.10 Dig | 1.1 Dig"),
            (
                "[{'description': 'Dig\\nDeep.', 'tested': true}, {'title': 'Sow', 'complete': false}]",
                "+1 Dig | 2 Sow",
            ),
            (
                "{'phases': [{'tasks': [{'title': 'Dig', 'status': 'Done'}]}, {'tasks': [{'id': 'B'}]}]}",
                "+1 Dig | B B",
            ),
            ("[{'title': 'Dig', 'passes': false, 'status': 'completed'}]", "1 Dig"),
            ("[{'title': 'Dig', 'steps': [{'text': 'a', 'passes': true}]}]", "1 Dig"),
            ("[{'title': 'Dig'}, {'id': 1, 'title': 'Sow'}]", "1_2 Dig | 1 Sow"),
            ("[{'id': ' A\\n\\u001b[1mB\\u0000', 'title': 'Dig\\r\\nit'}]", "A B Dig it"),
        ],
    );
}

#[test]
fn order() {
    check(
        Order::Declared,
        &[
            (
                "[{'id': 'A', 'priority': 1, 'dependsOn': ['C']}, {'id': 'B', 'priority': 3}, {'id': 'C', 'priority': 2}]",
                "C C | A A<C | B B",
            ),
            ("[{'id': 1, 'priority': 1, 'dependencies': []}, {'id': 2, 'priority': 1}]", "1 1 | 2 2"),
            (
                "[{'id': 1}, {'id': 2, 'depends_on': [1, '1']}, {'id': 3, 'blockedBy': '2'}]",
                "1 1 | 2 2<1 | 3 3<2",
            ),
        ],
    );
    check(
        Order::Priorities,
        &[(
            "[{'id': 'A', 'priority': 'P1'}, {'id': 'B', 'priority': 0}, {'id': 'C', 'priority': 1}]",
            "B B | A A | &C C",
        )],
    );
    check(
        Order::Listed,
        &[
            ("[{'id': 'A'}, {'id': 'B', 'priority': 10}, {'id': 'C', 'priority': 2.5}]", "C C | B B | A A"),
            ("[{'id': 'A', 'priority': 'low'}, {'id': 'B', 'priority': 'High'}]", "B B | A A"),
            (
                "{'phases': [{'tasks': [{'id': 'A', 'priority': 1}]}, {'tasks': [{'id': 'B', 'priority': 1}]}]}",
                "A A | B B",
            ),
        ],
    );
}

#[test]
fn a_story_becomes_text_and_criteria() {
    let plan = read(
        "{'project': 'Garden', 'branchName': 'feat/beds', 'description': 'Grow food.', 'tools': ['spade'],
          'userStories': [
            {'id': 'A', 'title': 'Dig', 'description': 'Two spits deep.', 'priority': 1, 'passes': false,
             'acceptanceCriteria': ['`make bed` passes', 'Manually rake it',
               {'text': 'No stones', 'testCommand': '! grep stone bed', 'passes': true}],
             'testCommand': 'level', 'notes': '', 'soilType': 'clay'}]}",
    );
    assert_eq!((plan.title.as_deref(), plan.branch.as_deref()), (Some("Garden"), Some("feat/beds")));
    assert_eq!(plan.preamble, "# Garden\n\nGrow food.\n\nTools:\n- spade");
    assert_eq!(plan.tasks[0].line, 3);
    assert_eq!(
        plan.tasks[0].body,
        "## A: Dig\n\nTwo spits deep.\n\nAcceptance criteria:\n- `make bed` passes\n- Manually rake it\n\
         - No stones\n  - Test command: `! grep stone bed`\n\nTest command: `level`\n\nSoil type: clay"
    );
    let criteria =
        plan.criteria.iter().map(|it| (it.text.as_str(), it.snippets.len(), it.manual, it.certain));
    assert_eq!(
        criteria.collect::<Vec<_>>(),
        [
            ("`make bed` passes", 1, false, false),
            ("Manually rake it", 0, true, false),
            ("No stones (`! grep stone bed`)", 1, false, true),
            ("`level`", 1, false, true),
        ]
    );
}

#[test]
fn refusals_name_the_cause_and_the_line() {
    for (text, message) in [
        ("{\n'stories': [\n{'id': 'A',}]}", "is not valid JSON: trailing comma at line 3"),
        ("// Beds\n{'stories': []}", "is not valid JSON: expected value at line 1"),
        ("[\n{id: 1}]", "at line 2"),
        ("[{'title':\n'a\x19'}]", "at line 2"),
        ("{'name': 'garden'}", "no list of stories"),
        ("[]", "is an empty list"),
        ("{'userStories': []}", "has no story in its list \"userStories\""),
        ("{'phases': [{'tasks': []}]}", "has no story in its list \"tasks\""),
        ("{'userStories': [3]}", "a story that is a number, and not an object"),
        ("{'userStories': 'x'}", "has a string as \"userStories\", where a list"),
        ("[{'id': 'A'},\n7]", "a story that is a number, and not an object (line 2)"),
        ("[{'id': 'A'},\n{}]", "a story with no title (line 2)"),
        ("[{'id': 'A'},\n{'id': 'a'}]", "two stories with the id a (line 1 and line 2)"),
        ("[{'id': 'A', 'dependsOn': [\n'Z']}]", "no story Z, which A depends on (line 2)"),
        (
            "[{'id': 'A', 'dependsOn': ['B']},\n{'id': 'B', 'dependsOn': ['A']}]",
            "A needs B (line 1), B needs A (line 2)",
        ),
        (&format!("{{'a': {}", "[".repeat(100_000)), "recursion limit"),
    ] {
        let problem = read_plan(&text.replace('\'', "\""), "prd").unwrap_err();
        assert!(problem.message.starts_with("prd ") && problem.message.contains(message), "{problem}");
    }
}

#[test]
fn a_single_value_is_refused_by_its_type() {
    let problem = read_plan(r#""x""#, "prd.json").unwrap_err();
    assert_eq!(problem.message, "prd.json holds only a string, and no list of stories");
}

#[test]
fn a_doubtful_story_is_a_warning() {
    let plan =
        read("[{'id': 'A'}, {'title': 'Dig', 'passes': 'maybe'}, {'description': 'Sow', 'passes': 'true'}]");
    assert_eq!(
        plan.warnings,
        [
            r#"story A has no "title" and no "description", so its id serves as its title"#,
            r#"story 2's "passes" is neither true nor false, so it does not mark the story as done"#,
        ]
    );
}

#[test]
fn each_kind_of_invalid_json_has_its_own_hint() {
    for (text, hint) in [
        (r#"[{"id": "A",}]"#, "remove the comma"),
        ("[{\"id\": \"A\" // first\n}]", "remove the comment"),
        (r#"[{"id": "A"}"#, "ends too early"),
        ("[{'id': 'A'}]", "straight double quotes"),
        ("[{\"id\": “A”}]", "straight double quotes"),
        (r#"[{id: "A"}]"#, "put the key in double quotes"),
        (r#"[{"id" "A"}]"#, "colon"),
        (r#"[{"id": "A"} {"id": "B"}]"#, "add the comma"),
        ("[{\"id\": \"A\nB\"}]", "line break"),
        (r#"[{"id": "C:\dir"}]"#, "backslash"),
        (r#"[{"id": 01}]"#, "plain number"),
        (r#"[{"passes": False}]"#, "true, false"),
        (r#"{"id": "A"} {"id": "B"}"#, "what follows"),
        ("# Plan", "Markdown"),
        ("", "is empty"),
    ] {
        let said = read_plan(text, "prd.json").unwrap_err().hint.unwrap();
        assert!(said.contains(hint), "{text}: {said}");
    }
}

#[test]
fn a_phases_stories_need_what_the_phase_does() {
    let read = |of_phase: &str, of_story: &str| {
        let text = format!(
            "{{'phases': [{{'id': 'ui', {of_phase} 'stories': [{{{of_story} 'id': 'PAGE'}}]}},
                {{'id': 'data', 'name': 'The data', 'stories': [{{'id': 'TABLE'}}, {{'id': 'INDEX'}}]}}]}}"
        );
        let plan = read_plan(&text.replace('\'', "\""), "prd").map_err(|problem| problem.message)?;
        let page = plan.tasks.iter().find(|task| task.id == "PAGE").unwrap();
        Ok::<_, String>(page.depends_on.join(" "))
    };
    for (of_phase, of_story, expected) in [
        ("'dependsOn': ['data'],", "", Ok("TABLE INDEX")),
        ("'dependencies': ['the data'],", "", Ok("TABLE INDEX")),
        ("'blockedBy': 2,", "", Ok("TABLE INDEX")),
        ("'dependsOn': ['INDEX'],", "", Ok("INDEX")),
        ("", "'dependsOn': ['data'],", Ok("TABLE INDEX")),
        ("'dependsOn': [],", "", Ok("")),
        ("'dependsOn': ['api'],", "", Err("prd has no phase api, which phase ui depends on (line 1)")),
        ("'dependsOn': ['ui'],", "", Err("prd has a cycle of dependencies: PAGE needs PAGE (line 1)")),
    ] {
        assert_eq!(read(of_phase, of_story), expected.map(String::from).map_err(String::from));
    }
}

#[test]
fn content_decides_unless_the_name_says_json() {
    for text in
        ["[Guide](a.md)\n- [ ] Dig", "[ ] Dig", "[\"Beds\"](a.md)", "{{ title }}\n- [ ] Dig", "[1] Dig"]
    {
        assert_ne!(read_plan(text, "plan").unwrap().rule, Rule::Prd);
        assert!(read_plan(text, "plan.JSON").unwrap_err().message.contains("line 1"));
    }
}

fn any_story() -> impl Strategy<Value = Value> {
    let keys =
        &["id", "title", "passes", "done", "status", "dependsOn", "priority", "steps", "text", "testCommand"]
            [..];
    let leaf = prop_oneof![
        select(vec![json!(null), json!(true), json!(false), json!(1), json!("done"), json!(""), json!([])]),
        any::<String>().prop_map(Value::from),
    ];
    let object = move |value| prop::collection::vec((select(keys), value), 0..5).prop_map(Value::from_iter);
    let value = leaf.prop_recursive(2, 8, 3, move |inner| {
        prop_oneof![prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from), object(inner)]
    });
    object(value.boxed()).prop_map(|mut story| {
        story["name"] = json!("Dig");
        story
    })
}

proptest! {
    #![proptest_config(crate::model::seeded())]

    #[test]
    fn any_stories_are_refused_or_read_and_ticked(stories in prop::collection::vec(any_story(), 1..4)) {
        let text = format!("{:#}", Value::from(stories));
        let Ok(mut before) = read_plan(&text, "prd") else { return Ok(()) };
        for word in before.tasks.iter().flat_map(|task| [&task.id, &task.title]) {
            prop_assert!(!word.is_empty() && !word.contains(char::is_control));
        }
        let Some(ticked) = tick(text.as_bytes(), &before.keys()) else { return Ok(()) };
        prop_assert!(differs_only_in_ticks(text.as_bytes(), &ticked));
        let after = read_plan(std::str::from_utf8(&ticked).unwrap(), "prd").unwrap();
        prop_assert_ne!(&before, &after);
        for (old, new) in before.tasks.iter_mut().zip(&after.tasks) {
            old.done |= new.done;
            old.line = new.line;
        }
        prop_assert_eq!(before, after);
    }
}
