//! Reads the files in which the agent programs keep the user's settings and logins.

use std::path::{Path, PathBuf};

use regex::Captures;
use serde_json::Value;

use crate::model::text::pattern;
use crate::process;

/// Returns the folder that a variable names, or else the usual place in the home folder.
pub(super) fn folder(variable: &str, usual: &str) -> PathBuf {
    process::var(variable).map_or_else(|| dirs::home_dir().unwrap_or_default().join(usual), PathBuf::from)
}

/// Reads a JSON file. A file that is missing or malformed gives null.
pub(super) fn read(path: &Path) -> Value {
    if path.is_file() { parse(&std::fs::read_to_string(path).unwrap_or_default()) } else { Value::Null }
}

/// Parses JSON that may have comments and trailing commas. Malformed text gives null.
pub(super) fn parse(text: &str) -> Value {
    // Each pattern also matches strings and keeps them, so that nothing inside a string is removed.
    let comments = pattern!(r#"(?s)("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/"#);
    let trailing_commas = pattern!(r#"("(?:\\.|[^"\\])*")|,\s*([}}\]])"#);
    let kept = |found: &Captures| found.get(1).or(found.get(2)).map_or("", |part| part.as_str()).to_owned();
    let text = comments.replace_all(text.trim_start_matches('\u{feff}'), kept);
    serde_json::from_str(&trailing_commas.replace_all(&text, kept)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn comments_and_trailing_commas_are_passed_over() {
        let text = "{ // \"model\": \"old\"\n \"url\": \"http://a/*,}\", /* b */ \"list\": [1, // c\n],\n}";
        assert_eq!(parse(text), json!({"url": "http://a/*,}", "list": [1]}));
        assert_eq!(parse("{\"a\": /*"), Value::Null);
    }
}
