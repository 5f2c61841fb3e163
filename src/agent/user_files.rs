//! Reads the files in which the agent programs keep the user's settings and logins.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use crate::process;

/// The folder that a variable names, or else its usual place in the home folder.
pub(super) fn folder(variable: &str, usual: &str) -> PathBuf {
    process::var(variable).map_or_else(|| dirs::home_dir().unwrap_or_default().join(usual), PathBuf::from)
}

/// Null for a file that is missing or malformed.
pub(super) fn read(path: &Path) -> Value {
    if path.is_file() { parse(&std::fs::read_to_string(path).unwrap_or_default()) } else { Value::Null }
}

/// JSON that may have comments and trailing commas.
pub(super) fn parse(text: &str) -> Value {
    // Each pattern matches strings too, so that nothing inside one is taken for a comment or a comma.
    static EXTRAS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [r#"(?s)("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/"#, r#"("(?:\\.|[^"\\])*")|,\s*([}\]])"#]
            .map(|pattern| Regex::new(pattern).expect("the pattern is valid"))
    });
    let kept = |found: &Captures| found.get(1).or(found.get(2)).map_or("", |part| part.as_str()).to_owned();
    let mut text = text.trim_start_matches('\u{feff}').to_owned();
    for pattern in EXTRAS.iter() {
        text = pattern.replace_all(&text, kept).into_owned();
    }
    serde_json::from_str(&text).unwrap_or_default()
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
