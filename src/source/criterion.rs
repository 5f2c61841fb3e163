//! Makes a criterion of a sentence, in the same way for each kind of plan.

use crate::model::CriterionSpec;
use crate::model::text::{self, CODE_SPAN, pattern};

/// The most characters that a criterion's text may have.
pub const WIDTH: usize = 2000;

/// Returns a criterion with no task and no snippets yet, or `None` if the sentence is empty or says "N/A".
/// `intro` is the text that introduces the list in which the sentence stands.
pub fn from_sentence(intro: &str, sentence: &str) -> Option<CriterionSpec> {
    let text = text::line(&format!("{intro} {sentence}"), WIDTH);
    if text.is_empty() || pattern!(r"^\W*(?i:n/a|not applicable)\b").is_match(sentence) {
        return None;
    }
    let manual =
        pattern!(r"(?i)^manual(?:ly\b|:| (?:test|check|qa))|[(\[]manual(?:ly)?[)\]]").is_match(&text);
    Some(CriterionSpec { text, manual, ..CriterionSpec::default() })
}

/// Returns the content of each code span in a sentence.
pub fn code_spans(sentence: &str) -> Vec<String> {
    let content = |span: &str| {
        let inside = span.strip_prefix("``").and_then(|span| span.strip_suffix("``"));
        inside.unwrap_or_else(|| span.trim_matches('`')).trim().to_owned()
    };
    let spans = pattern!("{CODE_SPAN}").find_iter(sentence).map(|span| content(span.as_str()));
    spans.filter(|span| !span.is_empty()).collect()
}

/// Writes a command as a code span.
pub fn backticked(command: &str) -> String {
    if command.contains('`') { format!("`` {command} ``") } else { format!("`{command}`") }
}
