//! Finds code that makes a comparison or an assertion succeed whatever it is given.

use super::Sign;
use super::source::{Function, Source, compact, nodes_under, statements};
use crate::gate::change::is_test_path;
use crate::gate::syntax::Node;
use crate::model::ShortcutKind;
use crate::model::text::pattern;

pub fn find(source: &Source) -> Vec<Sign> {
    let mut signs = Vec::new();
    for function in &source.functions {
        if always_agrees(source, function) || is_empty_assertion(function) {
            signs.push(source.sign(ShortcutKind::DefeatsComparison, function.node, function.name));
        }
    }
    for node in
        source.all(&["assignment", "assignment_expression", "call", "call_expression", "macro_definition"])
    {
        if replaces_assertion(source, node) {
            signs.push(source.sign(ShortcutKind::DefeatsComparison, node, source.text_of(node)));
        }
    }
    signs
}

/// Whether the function compares, and has no other result than "equal".
fn always_agrees(source: &Source, function: &Function) -> bool {
    let equal: &[&str] = match function.name {
        "__eq__" | "eq" | "equals" | "Equal" | "Equals" | "isEqual" | "asymmetricMatch" => &["True", "true"],
        "__ne__" | "ne" => &["False", "false"],
        "compareTo" | "Compare" | "cmp" | "partial_cmp" => &["0", "Ordering::Equal", "Some(Ordering::Equal)"],
        _ => return false,
    };
    let is_equal = |value: Node| equal.contains(&source.text_of(value).replace("std::cmp::", "").as_str());
    let mut results = nodes_under(function.body);
    results.retain(|node| matches!(node.kind(), "return_statement" | "return_expression"));
    let Some(last) = statements(function.body).pop() else { return false };
    // A function that asserts or raises has another way to disagree.
    let can_fail =
        ["assert", "raise ", "throw "].iter().any(|word| source.text_of(function.body).contains(word));
    !can_fail
        && (results.contains(&last) || is_equal(last))
        && results.iter().all(|result| result.named_child(0).is_some_and(is_equal))
}

/// Whether the function has the name of a test framework's assertion, and does nothing.
fn is_empty_assertion(function: &Function) -> bool {
    let names = ["assertEqual", "assertEquals", "assertTrue", "assertFalse", "assertThat", "assertIn"];
    names.contains(&function.name) && statements(function.body).is_empty()
}

fn replaces_assertion(source: &Source, node: Node) -> bool {
    const ASSIGNED: &str = r#"^(?:(?:assert|require\("(?:node:)?assert[/\w]*"\)|[\w.]*Assertion\.prototype)\.\w+|[\w.]+\.assert[A-Z]\w*|global\w*\.(?:expect|assert)|pytest\.(?:raises|approx|fail))$"#;
    const PATCHED: &str = r#"^(?:[\w.]*(?:setattr|patch|patch\.object)\((?:[\w.]+,)?"(?:[\w.]+\.)?assert[A-Z]|[\w.]*(?:spyOn|stub|mock\.method)\(assert,|expect\.extend\(\{(?:toBe|toEqual|toStrictEqual)\b)"#;
    let code = source.text_of(node);
    if !["assert", "Assert", "expect", "pytest."].iter().any(|word| code.contains(word)) {
        return false;
    }
    match node.kind() {
        "macro_definition" => matches!(source.field(node, "name"), "assert" | "assert_eq" | "assert_ne"),
        "call" | "call_expression" => {
            pattern!("{PATCHED}").is_match(&compact(crate::model::text::head(code, 200)))
        }
        // In a test file, such an assignment is flagged as a hook of the test runner.
        _ => {
            !is_test_path(source.path)
                && pattern!("{ASSIGNED}").is_match(&compact(source.field(node, "left")))
        }
    }
}
