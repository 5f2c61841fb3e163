//! What holds for any text, and what must not change the tasks of a plan.

use std::collections::HashSet;

use proptest::prelude::*;
use proptest::sample::select;

use super::{read, summary};
use crate::model::Rule;
use crate::source::{differs_only_in_ticks, read_plan, tick};

/// The text of one task in each shape: `{n}` is its number, `{t}` its title, `{x}` a box, `{m}` a mark.
const SHAPES: &[(Rule, &str)] = &[
    (Rule::TaskHeadings, "## Task {n}: {t}\n- [{x}] step"),
    (Rule::BoxesWithIds, "- [{x}] {n}. {t}\n    - detail"),
    (Rule::PhaseHeadings, "## Phase {n}: {t}\n### Success criteria\n- [{x}] check"),
    (Rule::NumberedHeadings, "## {n}. {t}{m}\nProse."),
    (Rule::Boxes, "- [{x}] {t}\n    - [ ] step"),
    (Rule::NumberedList, "{n}. {t}{m}\n    - detail"),
];

const ABOVE: &[&str] = &[
    "",
    "---\ntags:\n- [ ] no\n---\n",
    "# Implementation plan\n",
    "# Verification of notes\n",
    "# Phase 7 rollout\n",
    "Summary\n=======\n",
];

const BETWEEN: &[&str] = &[
    "\n",
    "\n\n",
    "\n<!--\n## Task 9: No\n\n- [ ] T9 no\n-->\n",
    "\n```md\n## Task 9: No\n```sh\n# no\n```\n- [ ] no\n```\n",
    "\n~~~\n1. no\n~~~\n",
];

const PIECES: &[&str] = &[
    "\n",
    "\n",
    "\n",
    "\n",
    "\n- [ ] ",
    "\n  - [x] ",
    "\n1. ",
    "\n2. ",
    "\n# ",
    "\n## ",
    "\n### ",
    " ",
    "\t",
    "- ",
    "[ ]",
    "*",
    "**",
    "~~",
    "`",
    "```",
    "<!--",
    "-->",
    "---",
    "===",
    "Task 1",
    "Phase 2",
    "T3 ",
    "t3 ",
    "1. ",
    "1.1 ",
    ":",
    "Plan",
    "Risks",
    "Verification",
    "Manual",
    "Done when ",
    "\n## Verification\n",
    "\n```sh\n",
    ". A",
    "[DONE]",
    "✅",
    "é",
    "\u{212a}",
    "\u{a0}",
    "\x1b[1m",
    "key: ",
    " (after 1)",
    " (after 2-T3)",
    "\nDepends on: ",
    "[P] ",
    "\n-[] ",
    "\n##",
    " (cancelled)",
    " [blocked]",
    "Push",
];

fn scramble() -> impl Strategy<Value = String> {
    let piece = prop_oneof![
        20 => select(PIECES).prop_map(String::from),
        1 => any::<char>().prop_filter("line ends are normalised", |c| *c != '\r').prop_map(String::from),
    ];
    prop::collection::vec(piece, 0..60).prop_map(|pieces| pieces.concat())
}

fn filled_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty())
}

proptest! {
    #![proptest_config(crate::model::seeded())]

    #[test]
    fn any_text_gives_usable_tasks(text in scramble()) {
        let mut ids = HashSet::new();
        for task in read_plan(&text, "plan").unwrap_or_default().tasks {
            prop_assert!(!task.id.is_empty());
            prop_assert!(task.id.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c)));
            prop_assert!(task.depends_on.iter().all(|id| ids.contains(&id.to_lowercase())));
            prop_assert!(ids.insert(task.id.to_lowercase()));
            prop_assert!(!task.title.is_empty() && !task.title.contains(char::is_control));
        }
    }

    #[test]
    fn any_text_gives_usable_criteria(text in scramble()) {
        let plan = read(&text);
        for spec in &plan.criteria {
            prop_assert!(!spec.text.is_empty() && !spec.text.contains(char::is_control));
            prop_assert!(spec.task.iter().all(|id| plan.tasks.iter().any(|task| task.id == *id)));
        }
    }

    #[test]
    fn any_text_keeps_its_meaning_when_ticked(text in scramble()) {
        let read = |file: &[u8]| read_plan(&crate::model::text::decode(file)?, "plan").ok();
        let before = read(text.as_bytes()).unwrap_or_default();
        if let Some(ticked) = tick(text.as_bytes(), &before.keys()) {
            let after = read(&ticked).unwrap();
            prop_assert!(differs_only_in_ticks(text.as_bytes(), &ticked));
            prop_assert_eq!(tick(&ticked, &after.keys()), None);
            prop_assert_eq!((after.keys(), after.criteria), (before.keys(), before.criteria));
        }
    }

    #[test]
    fn no_line_is_lost_or_repeated(text in scramble()) {
        let plan = read(&text);
        let parts = plan.tasks.iter().map(|task| &task.body).chain([&plan.preamble]);
        let mut kept: Vec<_> = parts.flat_map(|part| filled_lines(part)).collect();
        let mut written: Vec<_> = filled_lines(&text).collect();
        kept.sort_unstable();
        written.sort_unstable();
        prop_assert_eq!(kept, written);
    }

    #[test]
    fn the_tasks_do_not_depend_on_the_formatting(
        (rule, shape) in select(SHAPES),
        tasks in prop::collection::vec((select(&["dig", "write the notes", "検索 `x`"][..]), any::<bool>()), 2..6),
        (above, between) in (select(ABOVE), select(BETWEEN)),
        (bullet, indent) in (select(&["- ", "* ", "+\t", "• "][..]), select(&["    ", "  ", "\t"][..])),
        case in select(&[str::to_owned as fn(&str) -> String, str::to_lowercase, str::to_uppercase][..]),
    ) {
        let mut written = Vec::new();
        let mut expected = Vec::new();
        for (n, (title, done)) in (1..).zip(tasks) {
            let (tick, mark, plus) = if done { ("x", " [Done]", "+") } else { (" ", "", "") };
            let task = shape.replace("{n}", &n.to_string()).replace("{t}", title);
            written.push(task.replace("{x}", tick).replace("{m}", mark));
            expected.push(case(&format!("{plus}{n} {title}")));
        }
        let text = written.join(between).replace("- ", bullet).replace("    ", indent);
        let plan = read(&case(&format!("{above}{text}")));
        prop_assert_eq!((plan.rule, summary(&plan)), (rule, expected.join(" | ")));
    }
}
