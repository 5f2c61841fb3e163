//! Makes a criterion of a sentence, in the same way for each kind of plan.

use crate::model::CriterionSpec;
use crate::model::text::{self, CODE_SPAN, pattern};

pub const WIDTH: usize = 2000;

/// A criterion with no task and no snippets yet. `lead` is what introduces the list that it stands in.
pub fn worded(lead: &str, words: &str) -> Option<CriterionSpec> {
    let text = text::line(&format!("{lead} {words}"), WIDTH);
    let manual =
        pattern!(r"(?i)^manual(?:ly\b|:| (?:test|check|qa))|[(\[]manual(?:ly)?[)\]]").is_match(&text);
    let applies = !text.is_empty() && !pattern!(r"^\W*(?i:n/a|not applicable)\b").is_match(words);
    applies.then(|| CriterionSpec { text, manual, ..CriterionSpec::default() })
}

/// What stands between backticks.
pub fn spans(words: &str) -> Vec<String> {
    let inner = |span: &str| {
        let inside = span.strip_prefix("``").and_then(|span| span.strip_suffix("``"));
        inside.unwrap_or_else(|| span.trim_matches('`')).trim().to_owned()
    };
    let spans = pattern!("{CODE_SPAN}").find_iter(words).map(|span| inner(span.as_str()));
    spans.filter(|span| !span.is_empty()).collect()
}

/// A command between backticks.
pub fn quoted(command: &str) -> String {
    if command.contains('`') { format!("`` {command} ``") } else { format!("`{command}`") }
}
