//! Turns the error of a model's provider into words for a person. The ledger and the call's log keep the original.

use serde_json::{Deserializer, Value};

use crate::model::text::pattern;
use crate::model::{CallEnd, Ending};

/// Returns why a call failed. If the provider refused the call, its JSON body is reduced to the message in it.
pub fn readable(end: &CallEnd) -> String {
    match end.ending {
        Ending::Unavailable
        | Ending::UsageLimit
        | Ending::NoLogin
        | Ending::NoCredit
        | Ending::UnknownModel => without_json(&end.detail),
        _ => end.detail.clone(),
    }
}

/// Replaces the first JSON body in `detail`, and all that follows the body, with the body's message.
fn without_json(detail: &str) -> String {
    let Some(opening) = pattern!(r#"(?:\[\s*)?\{{\s*["']"#).find(detail) else { return detail.to_owned() };
    let (before, body) = detail.split_at(opening.start());
    let parsed = Deserializer::from_str(body).into_iter::<Value>().next().and_then(Result::ok);
    // Some agents wrap the provider's body in the message of a body of their own.
    let message = parsed.as_ref().and_then(message_of).map(without_json).unwrap_or_default();
    let before = before.trim_end_matches([' ', '\n', ':', '-']);
    if before.is_empty() && message.is_empty() {
        "the call's log has the provider's answer".into()
    } else if before.is_empty() {
        message
    } else if before.contains(&message) {
        before.to_owned()
    } else {
        format!("{before}: {message}")
    }
}

fn message_of(body: &Value) -> Option<&str> {
    let places = ["/error/message", "/0/error/message", "/message", "/detail", "/error", "/error/type"];
    places.into_iter().find_map(|place| body.pointer(place)?.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_json_body_is_reduced_to_its_message() {
        for (detail, expected) in [
            (
                r#"API Error: 529 {"type":"error","error":{"message":"Overloaded"}}"#,
                "API Error: 529: Overloaded",
            ),
            (r#"503 Busy: {"error":"Busy"}, url: /v1"#, "503 Busy"),
            ("[{\n \"error\": {\"message\": \"Busy\"}}]", "Busy"),
            (r#"{"error":{"message":"{\"error\":{\"message\":\"Busy\"}}"}}"#, "Busy"),
            ("Error code: 529 - {'type': 'error'}", "Error code: 529"),
            (r#"{"error":{"mess"#, "the call's log has the provider's answer"),
            ("Connection refused", "Connection refused"),
        ] {
            assert_eq!(without_json(detail), expected);
        }
    }
}
