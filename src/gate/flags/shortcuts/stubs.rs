//! Finds stubs: functions that stand where work is still to be done.

use super::Sign;
use super::source::{Function, Source, is_example, nodes_under, statements};
use crate::gate::syntax::{Language, Node};
use crate::model::ShortcutKind;
use crate::model::text::pattern;

pub fn find(source: &Source) -> Vec<Sign> {
    if is_example(source.path) {
        return Vec::new();
    }
    let mut signs = Vec::new();
    for function in &source.functions {
        if is_stub(source, function) && !is_meant_to_be_empty(source, function) {
            signs.push(source.sign(ShortcutKind::Stub, function.node, function.name));
        }
    }
    // One branch of a function may be left undone too.
    for exit in source.all(&["raise_statement", "throw_statement", "macro_invocation", "call_expression"]) {
        if refusal(source, exit) == Some(Refusal::Unfinished)
            && let Some(function) = source.function_around(exit)
            && only_statement(function) != Some(exit)
            && !is_meant_to_be_empty(source, function)
        {
            signs.push(source.sign(ShortcutKind::Stub, exit, function.name));
        }
    }
    signs
}

/// How a statement refuses to do the work.
#[derive(PartialEq)]
enum Refusal {
    /// It says that the work is still to come.
    Unfinished,
    /// It says only that there is no implementation, which is an honest answer to an unusual input.
    NotImplemented,
}

fn refusal(source: &Source, statement: Node) -> Option<Refusal> {
    let code = source.text_of(statement);
    let is_exit =
        ["raise ", "throw ", "panic", "todo!", "unimplemented!"].iter().any(|word| code.starts_with(word));
    let returns_error =
        statement.kind() == "return_statement" && (code.contains("errors.New(") || code.contains("Errorf("));
    if !is_exit && !returns_error && !code.starts_with("Err(") {
        return None;
    }
    let code = &format!("{code}\n{}", message_before(source, statement).unwrap_or_default());
    if pattern!(r#"(?i)^todo!|["'`]\s*(?:todo|fixme)\s*(?:["'`]|:|implement)|not\s+yet\s+implemented|not\s+implemented\s+yet|implement\s+me"#).is_match(code) {
        return Some(Refusal::Unfinished);
    }
    let is_deliberate = || {
        pattern!(r"(?i)sub-?class|overrid|abstract|must\s|should\s|support|\bonly\b|cannot|can't|\bunable\b|\bnever\b|unavailable|not\s+(?:available|allowed|applicable|possible)").is_match(code)
    };
    if pattern!(r"(?i)not\s?implemented|unimplemented").is_match(code) && !is_deliberate() {
        return Some(Refusal::NotImplemented);
    }
    None
}

/// Returns the assignment just before `exit`, if it defines a name that `exit` uses.
fn message_before<'a>(source: &Source<'a>, exit: Node) -> Option<&'a str> {
    let wrapper = exit.parent().filter(|parent| parent.kind() == "expression_statement");
    let previous = wrapper.unwrap_or(exit).prev_named_sibling()?;
    let assignment = *statements(previous).first()?;
    let name = nodes_under(assignment).into_iter().find(|node| node.kind() == "identifier")?;
    let is_used = nodes_under(exit).iter().any(|node| source.text_of(*node) == source.text_of(name));
    if is_used && is_plain_assignment(assignment) { Some(source.text_of(assignment)) } else { None }
}

/// Whether the statement gives a name a value, and calls nothing to get it.
fn is_plain_assignment(statement: Node) -> bool {
    let assigns = statement.kind().starts_with("assignment") || statement.kind().ends_with("declaration");
    let calls = |node: &Node| node.kind().starts_with("call") || node.kind().ends_with("invocation");
    assigns && !nodes_under(statement).iter().any(calls)
}

/// Returns the last statement of a function that does nothing before it but name values, such as a message.
fn only_statement<'a>(function: &Function<'a>) -> Option<Node<'a>> {
    let body = statements(function.body);
    let (last, before) = body.split_last()?;
    if before.iter().all(|statement| is_plain_assignment(*statement)) { Some(*last) } else { None }
}

fn is_stub(source: &Source, function: &Function) -> bool {
    let body = statements(function.body);
    if let Some(only) = only_statement(function)
        && let Some(refusal) = refusal(source, only)
    {
        return refusal == Refusal::Unfinished || !is_for_overriding(source, function);
    }
    let returns_constant = source.returned(function.body).is_some_and(|value| source.is_literal(value));
    if !body.is_empty() && !returns_constant {
        return false;
    }
    let comments = source.comments(function.node);
    if !comments.is_empty() {
        let admits_it = pattern!(
            r"(?i)\b(?:todo|fixme|placeholder|stub|not\s+(?:yet\s+)?implemented|implement\s+(?:me|this|later)|for\s+now|hard-?coded)\b"
        );
        return admits_it.is_match(&comments);
    }
    let returns_nothing = source
        .returned(function.body)
        .is_some_and(|value| matches!(source.text_of(value), "None" | "null" | "undefined"));
    (body.is_empty() || returns_nothing) && is_expected_to_work(source, function)
}

/// Whether an empty body is odd for this function. Callbacks, hooks and what an interface demands are often empty.
fn is_expected_to_work(source: &Source, function: &Function) -> bool {
    let is_hook = pattern!(
        r"(?i)^(?:_|on[_A-Z]|main$|init$|close$|constructor$)|no_?op|nop$|dummy|empty|ignore|hook|callback|assert"
    );
    if is_hook.is_match(function.name) || source.attributes(function.node).contains(['@', '#']) {
        return false;
    }
    let holder = function.node.parent().filter(|parent| parent.kind() != "export_statement");
    let is_top_level = holder.is_none_or(|holder| holder.parent().is_none());
    match source.language {
        Language::Python => match class_of(function) {
            Some(class) => {
                source.field(class, "superclasses").is_empty() && !is_for_overriding(source, function)
            }
            None => is_top_level,
        },
        // A function that is empty on one platform has its work in a file for another.
        Language::Go => function.node.kind() == "function_declaration" && !source.text.contains("//go:build"),
        Language::Rust => is_top_level && source.field(function.node, "type_parameters").is_empty(),
        Language::Java => source.attributes(function.node).contains("static"),
        _ => is_top_level && function.node.kind() == "function_declaration",
    }
}

/// Returns the class, trait or `impl` of which the function is a method.
fn class_of<'a>(function: &Function<'a>) -> Option<Node<'a>> {
    let mut members = function.node.parent()?;
    if members.kind() == "decorated_definition" {
        members = members.parent()?;
    }
    let is_class =
        |node: &Node| ["class", "trait", "impl", "interface"].iter().any(|word| node.kind().contains(word));
    members.parent().filter(is_class)
}

/// Whether the function is a method that others are to override, although it is not declared abstract.
fn is_for_overriding(source: &Source, function: &Function) -> bool {
    let Some(class) = class_of(function) else { return false };
    let name = source.field(class, "name");
    let is_base = pattern!(r"Base|Abstract|Mixin|Interface|ABC|^I[A-Z][a-z]");
    let is_overridden =
        || source.functions.iter().any(|other| other.name == function.name && other.node != function.node);
    class.kind() != "impl_item"
        && (class.kind() != "class_definition" && class.kind() != "class_declaration"
            || is_base.is_match(name)
            || source.field(class, "superclasses").contains("ABC")
            || is_overridden())
}

/// Whether the function is abstract, a signature, or part of a test double.
fn is_meant_to_be_empty(source: &Source, function: &Function) -> bool {
    let attributes = source.attributes(function.node);
    let is_double =
        |name: &str| pattern!(r"(?i)(?:^|[/_.*\s])(?:mock|fake|stub|dummy|noop|null)").is_match(name);
    let is_in_signature_or_double = class_of(function).is_some_and(|class| {
        source.field(class, "superclasses").contains("Protocol")
            || is_double(source.field(class, "name"))
            || is_double(source.field(class, "type"))
    });
    source.is_test_code(function.node)
        || ["abstract", "overload", "singledispatch"].iter().any(|word| attributes.contains(word))
        || is_in_signature_or_double
        || pattern!(r"(?:^|/)(?:mocks?|fakes?|stubs|testing|testutils?)/|(?:mock|fake)s?[_.]")
            .is_match(source.path)
        || is_double(source.field(function.node, "receiver"))
}
