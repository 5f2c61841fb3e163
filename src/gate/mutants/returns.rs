//! Finds another value for a function to return. In a typed language it has the declared type, so that it compiles.

use crate::gate::screen::listed;
use crate::gate::syntax::{Language, Node, text_of};

/// This is not empty, because an empty text that is joined to a path could lead to the root of the disk.
const OTHER_TEXT: &str = "\"mutant\"";

const INTEGER_TYPES: &str = "u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize \
    int int8 int16 int32 int64 uint uint8 uint16 uint32 uint64 long Integer Long";

/// Returns the expression that is the result of a Rust function or an arrow function, without a `return`.
pub fn implicit(function: Node<'_>) -> Option<Node<'_>> {
    let body = function.child_by_field_name("body")?;
    if function.kind() == "arrow_function" {
        // Such a call is often made for its effect, and nobody reads its result.
        let is_effect = listed("statement_block call_expression assignment_expression", body.kind());
        return if is_effect { None } else { Some(body) };
    }
    let last =
        body.named_children(&mut body.walk()).filter(|node| !node.kind().ends_with("comment")).last()?;
    let is_value = !last.kind().ends_with("_statement") && last.kind() != "return_expression";
    if is_value { Some(last) } else { None }
}

/// Returns the part of the returned `value` to replace, and the code to put there.
pub fn replacement<'tree>(
    language: Language,
    text: &str,
    function: Node<'tree>,
    value: Node<'tree>,
) -> Option<(Node<'tree>, String)> {
    if listed("None NotImplemented null undefined nil", text_of(value, text)) || value.kind() == "comment" {
        return None;
    }
    match language {
        Language::Python => Some((value, "None".into())),
        Language::JavaScript => Some((value, "null".into())),
        Language::TypeScript | Language::Tsx => Some((value, "null as never".into())),
        Language::Rust => in_rust(text, function.child_by_field_name("return_type")?, value),
        Language::Go => in_go(text, function.child_by_field_name("result")?, value),
        Language::Java => in_java(text, function.child_by_field_name("type")?, value),
    }
}

fn in_rust<'tree>(
    text: &str,
    mut result: Node<'tree>,
    mut value: Node<'tree>,
) -> Option<(Node<'tree>, String)> {
    if text_of(value, text).starts_with("Ok(") && value.kind() == "call_expression" {
        result = result.child_by_field_name("type_arguments")?.named_child(0)?;
        value = value.child_by_field_name("arguments")?.named_child(0)?;
    }
    let code = text_of(value, text);
    let after = match text_of(result, text) {
        "f32" | "f64" => format!("({code}) + 1.0"),
        "String" => format!("String::from({OTHER_TEXT})"),
        "&str" | "&'static str" => OTHER_TEXT.into(),
        name if name.starts_with("Option<") => "None".into(),
        name if name.starts_with("Vec<") && code != "vec![]" => "Vec::new()".into(),
        name => other_scalar(name, code)?,
    };
    Some((value, after))
}

/// Replaces the first of the returned `values`. Nobody reads that value if it comes with an error.
fn in_go<'tree>(text: &str, mut result: Node<'tree>, values: Node<'tree>) -> Option<(Node<'tree>, String)> {
    if result.kind() == "parameter_list" {
        if text_of(result, text).ends_with("error)") && !text_of(values, text).ends_with(", nil") {
            return None;
        }
        if result.named_child_count() > values.named_child_count() {
            return None;
        }
        result = result.named_child(0)?.child_by_field_name("type")?;
    }
    let value = values.named_child(0)?;
    let code = text_of(value, text);
    let after = match text_of(result, text) {
        "float32" | "float64" => format!("({code}) + 1"),
        "string" => format!("({code}) + {OTHER_TEXT}"),
        _ if listed("slice_type map_type pointer_type", result.kind()) => "nil".into(),
        name => other_scalar(name, code)?,
    };
    Some((value, after))
}

fn in_java<'tree>(text: &str, result: Node<'tree>, value: Node<'tree>) -> Option<(Node<'tree>, String)> {
    let code = text_of(value, text);
    let after = match text_of(result, text) {
        "float" | "double" => format!("({code}) + 1"),
        "byte" | "short" | "char" => return None,
        name => other_scalar(name, code).unwrap_or("null".into()),
    };
    Some((value, after))
}

/// Returns another truth value or integer. It still uses `code`, since Go refuses a variable that is not used.
fn other_scalar(type_name: &str, code: &str) -> Option<String> {
    if listed("bool boolean Boolean", type_name) {
        Some(format!("!({code})"))
    } else if listed(INTEGER_TYPES, type_name) {
        Some(format!("({code}) + 1"))
    } else {
        None
    }
}
