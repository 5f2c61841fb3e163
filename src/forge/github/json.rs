//! Reads parts of gh's answers that may be absent.

use serde_json::Value;

/// Returns the items of an array. Any other value has none.
pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Returns the text of a string. Any other value gives the empty text.
pub fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
