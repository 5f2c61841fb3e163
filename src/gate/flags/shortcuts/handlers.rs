//! Finds handlers that catch every error, and then neither report it nor pass it on.

use super::Sign;
use super::source::{Source, children, compact, is_example, nodes_under, statements};
use crate::gate::syntax::{Language, Node};
use crate::model::ShortcutKind;
use crate::model::text::pattern;

pub fn find(source: &Source) -> Vec<Sign> {
    if is_example(source.path) {
        return Vec::new();
    }
    let kinds = ["except_clause", "catch_clause", "call", "call_expression", "if_statement", "match_arm"];
    let mut signs = Vec::new();
    for node in source.all(&kinds) {
        let swallows = match (node.kind(), source.language) {
            ("except_clause" | "catch_clause", _) => clause_swallows(source, node),
            ("call" | "call_expression", _) => call_swallows(source, node),
            ("if_statement", Language::Go) => go_check_swallows(source, node),
            ("match_arm", _) => rust_arm_swallows(source, node),
            _ => false,
        };
        if !swallows {
            continue;
        }
        let function = source.function_around(node).map_or("", |function| function.name);
        if !is_clean_up(function) {
            signs.push(source.sign(ShortcutKind::SwallowsErrors, node, function));
        }
    }
    signs
}

/// Whether the name is that of code which tidies up. An error there has nowhere to go.
fn is_clean_up(name: &str) -> bool {
    pattern!(r"(?i)^_*(?:del__|drop$|a?close|clean_?up|tear_?down|dispose|shutdown|destroy|cancel|abort)")
        .is_match(name)
}

/// Whether the body does nothing, or only leaves with a constant.
fn ignores_error(source: &Source, body: Node) -> bool {
    match statements(body)[..] {
        [] => true,
        [only] => {
            let leaves = matches!(only.kind(), "return_statement" | "continue_statement" | "break_statement");
            leaves && children(only).iter().all(|value| source.is_literal(*value))
        }
        _ => false,
    }
}

/// Whether a handler only sets or returns other values: it calls nothing, raises nothing, and never names the error.
fn only_falls_back(source: &Source, clause: Node, body: Node) -> bool {
    let in_head = |node: &Node| node.kind() == "identifier" && node.end_byte() <= body.start_byte();
    let error_names: Vec<&str> =
        nodes_under(clause).into_iter().filter(in_head).map(|name| source.text_of(name)).collect();
    nodes_under(body).into_iter().all(|node| match node.kind() {
        "call" | "method_invocation" | "raise_statement" | "throw_statement" | "assert_statement" => false,
        "identifier" => !error_names.contains(&source.text_of(node)),
        _ => true,
    })
}

fn clause_swallows(source: &Source, clause: Node) -> bool {
    let Some(body) = children(clause).pop() else { return false };
    let Some(statement) = clause.parent() else { return false };
    // JavaScript has no narrower handler, so a fallback there is no sign of carelessness.
    let falls_back = !source.language.is_javascript_like() && only_falls_back(source, clause, body);
    if !ignores_error(source, body) && !falls_back {
        return false;
    }
    let caught = source.text.get(clause.start_byte()..body.start_byte()).unwrap_or_default();
    let caught = caught.split('#').next().unwrap_or_default();
    let tried = source.field(statement, "body");
    let catches_all = source.language.is_javascript_like()
        || compact(caught) == "except:"
        || pattern!(r"\b(?:BaseException|Exception|RuntimeException|Throwable|AssertionError)\b")
            .is_match(caught);
    if source.is_test_code(clause) {
        // A test may provoke an error in order to check what follows. It must not swallow its own assertions.
        let expects_the_error = pattern!(r"\bfail\(|assert\s+False|\bthrow\s").is_match(tried);
        return catches_all && !expects_the_error && (tried.contains("assert") || tried.contains("expect("));
    }
    catches_all && !is_probe_or_clean_up(source, statement)
}

/// Whether a `try` only finds out whether something is there or is well formed, or only tidies up.
fn is_probe_or_clean_up(source: &Source, statement: Node) -> bool {
    let Some(body) = statement.child_by_field_name("body") else { return false };
    let tidies_up = pattern!(
        r"(?i)\.(?:a?close|unlink|rm|rmtree|kill|terminate|cancel|abort|destroy|releaseLock)(?:Sync)?\("
    );
    // JavaScript cannot catch one kind of error, so these calls have no narrower handler.
    let probes = pattern!(
        r"JSON\.parse\(|new (?:URL|RegExp)\(|decodeURI|atob\(|require(?:\.resolve)?\(|\b(?:access|l?stat)(?:Sync)?\(|Storage\b|^(?:from\s+\S+\s+)?import\b|\bimport\("
    );
    let tried = statements(body);
    tried.len() <= 2
        && tried.iter().any(|tried| {
            tidies_up.is_match(source.text_of(*tried)) || probes.is_match(source.text_of(*tried))
        })
}

fn call_swallows(source: &Source, call: Node) -> bool {
    let function = source.field(call, "function");
    let is_discarded = || {
        let Some(parent) = call.parent() else { return false };
        let line = compact(source.line_around(call));
        parent.kind() == "expression_statement" || line.contains("_=") && !line.contains(",_=")
    };
    match source.language {
        Language::Python => {
            matches!(function, "suppress" | "contextlib.suppress")
                && pattern!(r"\b(?:BaseException|Exception|AssertionError)\b")
                    .is_match(source.field(call, "arguments"))
        }
        Language::Go => function == "recover" && is_discarded(),
        Language::Rust => function.ends_with("catch_unwind") && !source.is_test_code(call) && is_discarded(),
        _ => function.ends_with(".catch") && !source.is_test_code(call) && promise_swallows(source, call),
    }
}

/// Whether a call of `catch` on a promise has a handler with an empty body.
fn promise_swallows(source: &Source, call: Node) -> bool {
    let handler = call.child_by_field_name("arguments").and_then(|arguments| arguments.named_child(0));
    let body = handler.and_then(|handler| handler.child_by_field_name("body"));
    let last_call = source.field(call, "function").rsplit('.').nth(1).unwrap_or_default();
    body.is_some_and(|body| statements(body).is_empty()) && !is_clean_up(last_call)
}

/// Whether a Go `if` finds an error or a panic, and then does nothing or reports success.
fn go_check_swallows(source: &Source, check: Node) -> bool {
    let Some(body) = check.child_by_field_name("consequence") else { return false };
    let condition = compact(source.field(check, "condition"));
    let recovers =
        source.field(check, "initializer").contains("recover()") || condition.contains("recover()");
    if recovers {
        return condition.ends_with("!=nil") && ignores_error(source, body);
    }
    if condition != "err!=nil" || check.child_by_field_name("alternative").is_some() {
        return false;
    }
    let returns_error = source.function_around(check).is_some_and(|function| {
        source.field(function.node, "result").trim_end_matches(')').ends_with("error")
    });
    let returns_no_error =
        source.returned(body).is_some_and(|values| source.text_of(values).ends_with("nil"));
    statements(body).is_empty() || (returns_error && returns_no_error && ignores_error(source, body))
}

/// Whether the only arm for errors in a Rust `match` does nothing, or turns them into success.
fn rust_arm_swallows(source: &Source, arm: Node) -> bool {
    if source.field(arm, "pattern") != "Err(_)" || source.is_test_code(arm) {
        return false;
    }
    let Some(value) = arm.child_by_field_name("value") else { return false };
    let arms = arm.parent().map(children).unwrap_or_default();
    let error_arms = arms.iter().filter(|arm| source.field(**arm, "pattern").starts_with("Err(")).count();
    let succeeds = source
        .returned(value)
        .is_some_and(|value| source.text_of(value).starts_with(['O', '(']) && source.is_literal(value));
    error_arms == 1 && (statements(value).is_empty() || succeeds)
}
