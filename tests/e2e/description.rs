//! The pull request's description: its opening, the repository's template, and people's text in it.

use crate::harness::*;

const PLAN: &str = "# Show prices\n\nShoppers cannot see **what they pay**.\n\n## Task 1: Print the price\n";

/// Returns the position of each of `parts` in `text`.
fn positions(text: &str, parts: &[&str]) -> Vec<usize> {
    parts.iter().map(|part| text.find(part).unwrap_or_else(|| panic!("{part} is not in:\n{text}"))).collect()
}

#[test]
fn the_description_explains_the_change_inside_the_template() {
    let w = World::new();
    let template =
        "\u{feff}## Summary\r\n<!-- Say why. -->\r\n\r\n## Checklist\r\n- [x] Tried on staging\r\n";
    w.write("docs/Pull_Request_Template.txt", template);
    w.push_base();
    w.write("work.md", PLAN);
    w.script("worker", &[r#"answer '{"status":"blocked","note":"Which currency?"}'"#, "feature"]);
    w.full().exits(3);
    w.write("work.md", format!("{PLAN}\nEuros, says @ann.\n"));
    w.delivered(w.full(), &[]);
    let in_order = [
        "## Summary\n<!-- Say why. -->\n",
        "Shoppers cannot see what they pay.",
        "The final gate passed",
        "asked: “Which currency?”\n  - A person answered in the plan: “Euros, says `@ann`.”",
        "<details>",
        "## Checklist\n- [ ] Tried on staging",
    ];
    let body = &w.prs()[0].body;
    assert!(positions(body, &in_order).is_sorted(), "{body}");
}

#[test]
fn peoples_text_survives_with_the_marks_and_without_them() {
    let w = World::new();
    let mut plan = PLAN.to_owned();
    w.write("work.md", &plan);
    w.delivered(w.full(), &[]);
    for (task, keeps_marks) in [(2, true), (3, false)] {
        let body = w.prs().remove(0).body;
        let kept: Vec<&str> = body.lines().filter(|line| keeps_marks || !line.starts_with("<!--")).collect();
        w.write(
            "../github/1/body",
            format!("Above {task}.\r\n\r\n{}\r\n\r\nBelow {task}.", kept.join("\r\n")),
        );
        plan += &format!("\n## Task {task}: Part {task}\n");
        w.write("work.md", &plan);
        w.full().exits(0);
    }
    let body = &w.prs()[0].body;
    let (above, rest) = body.split_once("<!-- autopilot:begin -->").unwrap();
    let (block, below) = rest.split_once("<!-- autopilot:end -->").unwrap();
    assert_eq!(above.trim_end(), "Above 3.\r\n\r\nAbove 2.");
    assert_eq!(below.trim_start(), "Below 2.\r\n\r\nBelow 3.");
    has(block, "Task 3: Part 3");
}
