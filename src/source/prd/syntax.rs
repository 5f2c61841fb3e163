//! Tells the user what to do about a PRD that is not valid JSON.

use serde_json::Error;

/// Chooses a hint by the parser's message and by the text at which the parser stopped. serde_json has no
/// public error codes, so its message is all there is to go by.
pub fn hint(text: &str, error: &Error) -> &'static str {
    let line = text.lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
    let rest = line.get(error.column().saturating_sub(1)..).unwrap_or_default();
    let message = error.to_string();
    let says = |words: &str| message.contains(words);
    if text.trim().is_empty() {
        r#"the file is empty; a PRD looks like {"userStories": [{"id": "A", "title": "Add search"}]}"#
    } else if error.is_eof() {
        "the file ends too early; add the closing quote or brackets that are missing"
    } else if says("control character") {
        r"close the string on its line, and write a line break in it as \n and a tab as \t"
    } else if says("escape") || says("surrogate") || says("code point") {
        r"write a backslash in a string as \\"
    } else if says("recursion limit") {
        "nest its lists and objects less deeply"
    } else if says("trailing comma") {
        "remove the comma before the closing bracket"
    } else if rest.starts_with("//") || rest.starts_with("/*") {
        "remove the comment, since JSON has none"
    } else if rest.starts_with(['\'', '“', '”', '‘']) {
        "use straight double quotes around keys and strings"
    } else if says("key must be a string") {
        "put the key in double quotes"
    } else if says("expected `:`") {
        "put a colon between the key and its value"
    } else if says("expected `,`") {
        r#"add the comma or the bracket that is missing before that place, or write a quote in a string as \""#
    } else if says("trailing characters") {
        "remove what follows the last closing bracket, or put all the stories into one list"
    } else if says("number") {
        "write a plain number, or put the value in double quotes"
    } else if !text.trim_start().starts_with(['{', '[']) {
        "remove what stands before the first bracket; if the plan is Markdown, give it a name that ends in .md"
    } else {
        "a value is a string in double quotes, a number, true, false, null, a list or an object"
    }
}
