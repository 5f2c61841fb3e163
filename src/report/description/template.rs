//! Finds the place for autopilot's block in a repository's pull request template.

use super::block::Surroundings;
use crate::model::fences::{self, Line};
use crate::model::text::pattern;
use crate::process::secrets::Published;
use crate::report::inert;

/// Returns the template, split at the block's place. That is where the template has autopilot's marks, or else
/// below the first heading that asks what changed or why, or else the top.
pub fn around_template(template: &str) -> Surroundings {
    let template = without_claims(template);
    if let Some(marked) = Surroundings::of_marked(&template) {
        return marked;
    }
    let lines: Vec<&str> = template.lines().collect();
    let (before, after) = lines.split_at(place(&lines).unwrap_or(0));
    let before = before.join("\n");
    let after = after.join("\n");
    Surroundings {
        before: if before.is_empty() { before } else { format!("{}\n\n", before.trim_end()) },
        after: if after.trim().is_empty() {
            String::new()
        } else {
            format!("\n\n{}", after.trim_matches('\n'))
        },
    }
}

/// Clears the template's ticks, since nothing has proved them. An example such as "Fixes #123" is made inert, since
/// the merge would close that issue.
fn without_claims(template: &str) -> String {
    let mut cleared = String::new();
    for (line, is_code) in fences::mark_code(template) {
        if is_code {
            cleared += line;
        } else {
            cleared += &pattern!(r"^([>\s]*(?:[-*+]|[0-9]+[.)])\s+)\[[xX]\]").replace(line, "${1}[ ]");
        }
        cleared.push('\n');
    }
    Published::new(&inert::commit_message(&cleared, "")).as_str().into()
}

/// Returns the index of the line before which the block goes: past the heading, and past the comments below it.
fn place(raw: &[&str]) -> Option<usize> {
    let lines = fences::scan(raw);
    let mut folds = 0_usize;
    for (index, line) in lines.iter().enumerate() {
        let Line::Text { text, .. } = line else { continue };
        // The block must not land in a folded part of the template.
        folds = (folds + text.matches("<details").count()).saturating_sub(text.matches("</details").count());
        let is_underlined =
            raw.get(index + 1).is_some_and(|next| pattern!(r"^(?:==+|--+)\s*$").is_match(next));
        let is_heading = is_underlined || pattern!(r"^(?:#{{1,6}}\s|\*\*[^*]+\*\*:?$)").is_match(text);
        if folds > 0 || !is_heading || !asks_what_or_why(text) {
            continue;
        }
        let below = index + 1 + usize::from(is_underlined);
        let guidance = lines[below..].iter().take_while(|line| matches!(line, Line::Blank | Line::Hidden));
        let place = below + guidance.count();
        // A comment may end in the middle of a line that has text, and the block must not land in the comment.
        let above = raw[..place].join("\n");
        if above.rfind("<!--") <= above.rfind("-->") {
            return Some(place);
        }
    }
    None
}

fn asks_what_or_why(heading: &str) -> bool {
    let asks = pattern!(
        r"(?i)\b(?:summary|descri\w+|overview|what|why|changes?|changed|motivation|context|purpose|problem|about)\b"
    );
    let is_other_topic = pattern!(
        r"(?i)\b(?:types?|kinds?|check\w*|test\w*|breaking|release|user-facing|screenshots?|related|reviewers?)\b"
    );
    asks.is_match(heading) && !is_other_topic.is_match(heading)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_block_goes_where_the_template_asks_what_changed() {
        for (template, expected) in [
            ("## Why\n\n## Checklist\n\n- [ ] Tried\n", "## Why\n\n§\n\n## Checklist\n\n- [ ] Tried"),
            (
                "## Type of change\n- [x] Fix\n## Summary\n<!--\n## Why\n-->\n\nFixes #123\n",
                "## Type of change\n- [ ] Fix\n## Summary\n<!--\n## Why\n-->\n\n§\n\nFixes #\u{2060}123",
            ),
            ("Description\n---\nSay it.", "Description\n---\n\n§\n\nSay it."),
            ("**What this PR does**:\n", "**What this PR does**:\n\n§"),
            ("- [ ] Signed\n```\n# Why\n- [x] a\n```", "§\n\n- [ ] Signed\n```\n# Why\n- [x] a\n```"),
            ("<details>\n\n## Why\n</details>", "§\n\n<details>\n\n## Why\n</details>"),
            ("## Why\n## Proof\n<!-- autopilot:begin --><!-- autopilot:end -->\n", "## Why\n## Proof\n§\n"),
            (" \n", "§"),
        ] {
            let Surroundings { before, after } = around_template(template);
            assert_eq!(format!("{before}§{after}"), expected);
        }
    }
}
