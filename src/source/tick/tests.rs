//! What a tick changes, in each kind of plan and each saved form.

use super::{differs_only_in_ticks, tick};
use crate::model::text;
use crate::process::secrets;
use crate::source::read_plan;

/// Plans with a task called "Sow". `«a|b»` is `a` before its tick and `b` after, and `'` stands for `"`.
const CASES: &[&str] = &[
    "# Gärten\n- [ ] Dig\n- [« |x»] Sow\n  - [ ] step [ ]",
    "- [ ] 1. Beds\n  - [«-|x»] 1.1 Sow\n  - [«~|x»]* 1.1 Sow\n- [ ] 2. Reap\n",
    "- [ ] 1. (after 2) Dig\n<!-- [ ] --> - [« |x»] 2. Sow\n",
    "## Task 1: Sow\n- [X] a\n  1. [« |x»] b\n```\n- [ ] c\n```\n### Manual checks\n- [ ] d\n## Task 2\n- [ ] e\n",
    "## Task 1: Sow\n**Manual testing:**\n- [ ] a\n\n**Steps**\n- [« |x»] b\n",
    "# Sow\n## Acceptance criteria\n- [« |x»] `make` passes\n",
    "[{'title': 'Düng', 'passes': false},\n{'steps': [{'passes': false}], 'title': 'Sow', 'passes' : «false|true»}]",
    "[{'title': 'Sow', 'status': '«open|completed»', 'tested': «null|true»}]",
    "[{'title': 'Dig', 'status': 'DONE'}, {'title': 'Sow', 'status': '«todo|DONE»'}]",
    "[{'title': 'Dig', 'complete': false}, {\n  'title': 'Sow'«|,\n  'complete': true»\n}]\n",
];

const FORMS: &[fn(&str) -> Vec<u8>] = &[
    |text| text.into(),
    |text| text.replace('\n', "\r\n").into(),
    |text| format!("\u{feff}{text}").into(),
    |text| text.replace("[ ", "[\u{a0}").replace("] ", "]\u{a0}").replace("[{", "[\u{a0}{").into(),
];

fn sow() -> [String; 1] {
    ["sow#1".into()]
}

#[test]
fn only_the_marks_change() {
    let choice = regex::Regex::new(r"«([^|]*)\|([^»]*)»").unwrap();
    for (case, form) in CASES.iter().flat_map(|case| FORMS.iter().map(move |form| (case, form))) {
        let [before, after] =
            ["$1", "$2"].map(|side| form(&choice.replace_all(case, side).replace('\'', "\"")));
        assert_eq!(tick(&before, &sow()).as_ref(), Some(&after), "in:\n{case}");
        assert!(differs_only_in_ticks(&before, &after), "in:\n{case}");
        let plan = read_plan(&text::decode(&after).unwrap(), "plan").unwrap();
        assert!(plan.tasks.iter().any(|task| task.title == "Sow" && task.done), "in:\n{case}");
    }
}

#[test]
fn some_files_are_left_alone() {
    for file in [
        "- [x] Sow",
        "- [ ] Dig",
        "## Task 1: Sow\nIn rows.",
        "## Task 1: Sow\n### Manual checks\n- [ ] a",
        "1. Dig\n2. Sow",
        r#"[{"title": "Sow"}]"#,
        r#"[{"title": "Sow", "passes": false},]"#,
        "",
    ] {
        assert_eq!(tick(file.as_bytes(), &sow()), None, "in:\n{file}");
    }
}

#[test]
fn a_file_that_is_not_utf8_is_left_alone() {
    let utf16: Vec<u8> = "\u{feff}- [ ] Sow".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(tick(&utf16, &sow()), None);
    assert_eq!(tick(b"# G\xe4rten\n- [ ] Sow", &sow()), None);
}

#[test]
fn a_title_with_a_secret_is_found_by_its_masked_key() {
    let text = format!("- [ ] Revoke ghp_{}", "a".repeat(36));
    let keys = read_plan(&secrets::mask(&text), "plan").unwrap().keys();
    assert_eq!(tick(text.as_bytes(), &keys), Some(text.replace("[ ]", "[x]").into()));
}

#[test]
fn any_other_change_is_a_difference() {
    for (a, b, same) in [
        ("- [ ] 1. A\n  - [x] 1.1 B", "- [X] 1. A\n  - [-] 1.1 B", true),
        (r#"[{"id": 1, "steps": [{"passes": false}]}]"#, r#"[{"id": 1, "steps": [{"passes": true}]}]"#, true),
        ("- [ ] A", "- [x] B", false),
        ("- [ ] A\n", "- [x] A\r\n", false),
        ("- [ ] Print a[ ]", "- [ ] Print a[x]", false),
        ("```\n- [ ] A\n```", "```\n- [x] A\n```", false),
        (r#"[{"id": 1, "optional": false}]"#, r#"[{"id": 1, "optional": true}]"#, false),
        ("\0\0a", "\0\0b", false),
    ] {
        assert_eq!(differs_only_in_ticks(a.as_bytes(), b.as_bytes()), same, "{a} and {b}");
    }
}
