//! Tells autopilot's text from people's in a description that has no marks. Version 0.1.0 wrote none, and people
//! delete them. In doubt, a line counts as a person's and is kept.

use std::collections::HashSet;

use super::block::{NOTICE, Surroundings};
use crate::model::fences;
use crate::model::text::pattern;

/// One line of a description, or one whole code block.
struct Part {
    text: String,
    is_code: bool,
    is_own: bool,
}

impl Part {
    fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }

    /// Whether only autopilot writes such a line: a mark, the verdict or the last line of a receipt.
    fn is_landmark(&self) -> bool {
        let landmark = pattern!(
            r"(?x) ^ (?: \W* autopilot:(?:begin|end) \W* $
                | \*\*The\ final\ gate\ passed\*\*\ on\ \w+,\ in\ (?:a\ fresh\ checkout|the\ run's\ worktree)\.$
                | \*\*Unverified:\*\*\ no\ verify\ command\ ran\ on\ \w+\.$
                | autopilot\ \S*\ computed\ this\ from\ its\ ledger,\ for\ the\ tree\ `\w+`\.$ )"
        );
        !self.is_code && landmark.is_match(self.text.trim())
    }
}

/// Returns people's text, split at the place where autopilot's text stood. `own_pages` are the pages that
/// autopilot may have written there. If none of autopilot's text is left, the block goes at the end.
pub fn around_unmarked(description: &str, own_pages: &[String]) -> Surroundings {
    let own_lines = own_pages.iter().flat_map(|page| page.lines()).chain([NOTICE]);
    let parts = parts(description, &own_lines.map(wording).collect());
    let Some(mut first) = parts.iter().position(Part::is_landmark) else {
        return Surroundings { before: with_blank_line(description), after: String::new() };
    };
    let mut last = parts.iter().rposition(Part::is_landmark).unwrap_or(first);
    // A person's heading may read like one of autopilot's, so only the lines that adjoin a landmark are removed.
    let may_be_own = |part: &&Part| part.is_own || part.is_blank();
    first -= parts[..first].iter().rev().take_while(may_be_own).count();
    last += parts[last + 1..].iter().take_while(may_be_own).count();
    // autopilot's text neither begins nor ends with a heading.
    let is_edge = |part: &&Part| part.is_blank() || part.text.starts_with('#');
    first += parts[first..].iter().take_while(is_edge).count();
    last -= parts[..=last].iter().rev().take_while(is_edge).count();

    let mut inserted = String::new();
    let mut follows_kept_line = false;
    for part in parts.get(first..=last).unwrap_or_default() {
        let is_kept = if part.is_blank() { follows_kept_line } else { !part.is_own };
        if is_kept {
            inserted += &part.text;
        }
        follows_kept_line = is_kept;
    }
    let join = |parts: &[Part]| parts.iter().map(|part| part.text.as_str()).collect::<String>();
    let rest = inserted + &join(&parts[(last + 1).max(first)..]);
    let after = if rest.trim().is_empty() {
        String::new()
    } else {
        format!("\n\n{}", rest.trim_start_matches(['\r', '\n']))
    };
    Surroundings { before: join(&parts[..first]), after }
}

fn parts(description: &str, own_wordings: &HashSet<String>) -> Vec<Part> {
    let mut parts: Vec<Part> = Vec::new();
    for (text, (line, is_code)) in description.split_inclusive('\n').zip(fences::mark_code(description)) {
        let is_own = own_wordings.contains(&wording(line));
        match parts.last_mut() {
            Some(block) if is_code && block.is_code => {
                block.text += text;
                block.is_own &= is_own;
            }
            _ => parts.push(Part { text: text.into(), is_code, is_own }),
        }
    }
    for part in &mut parts {
        part.is_own |= part.is_landmark();
    }
    parts
}

/// Returns what a line says, without its markup and its commit ids, which differ between releases and pushes.
fn wording(line: &str) -> String {
    let without_ids = pattern!(r"\b[0-9a-f]{{9,40}}\b").replace_all(line, "");
    let words: String = without_ids.chars().filter(|c| c.is_alphanumeric()).collect();
    if words.is_empty() { line.trim().into() } else { words }
}

fn with_blank_line(text: &str) -> String {
    if text.is_empty() { String::new() } else { format!("{text}\n\n") }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PAGE: &str = "Totals were wrong.\n\n**The final gate passed** on 0123456ab, in a fresh checkout.\n\
        - Tests: 3 passed.\n\n### Tests\n\n```text\nmake && make test\n```\n\n- Task 1: Fix a && b\n\n\
        autopilot 0.1.0 computed this from its ledger, for the tree `abcdef012`.\n\nCloses #7\n";

    #[test]
    fn only_autopilots_own_lines_are_removed() {
        let as_first_release =
            PAGE.replace("###", "##").replace("a && b", "a `&&` b").replace("0123456ab", "ba6543210");
        let with_remarks = PAGE.replace("### Tests", "Ask Ann.\n\n```text\nmake\n```\n\n### Tests");
        let without_end = PAGE.split("autopilot 0.1.0").next().unwrap();
        for (description, before, after) in [
            (PAGE.to_owned(), "", ""),
            (format!("Closes #41.\n\n{as_first_release}\nThanks"), "Closes #41.\n\n", "\n\nThanks"),
            (format!("## Tests\n\n{PAGE}\n## Tests\nBy hand."), "## Tests\n\n", "\n\n## Tests\nBy hand."),
            (format!("a\n{PAGE}b\nc").replace('\n', "\r\n"), "a\r\n", "\n\nb\r\nc"),
            (format!("<!-- autopilot:begin -->\n{NOTICE}\n\n{PAGE}\n<!-- autopilot:end\nb"), "", "\n\nb"),
            (format!("<!-- autopilot:begin -->\n{without_end}Deploy late."), "", "\n\nDeploy late."),
            (with_remarks, "", "\n\nAsk Ann.\n\n```text\nmake\n```\n\n"),
            ("All mine.\n### Tests".into(), "All mine.\n### Tests\n\n", ""),
            (String::new(), "", ""),
        ] {
            let expected = Surroundings { before: before.into(), after: after.into() };
            assert_eq!(around_unmarked(&description, &[PAGE.into()]), expected, "{description}");
        }
    }
}
