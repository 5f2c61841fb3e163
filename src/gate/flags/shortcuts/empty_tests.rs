//! Finds tests that assert nothing, and so pass whatever the code returns.

use std::collections::HashSet;

use super::Sign;
use super::source::{Function, Source, children, compact, is_example, nodes_under, statements};
use crate::gate::change::file_name;
use crate::gate::syntax::{self, Language, Node, Visit};
use crate::model::ShortcutKind;
use crate::model::text::pattern;

/// How many helpers may lie between a test and its assertion.
const HELPER_DEPTH: usize = 4;

pub fn find(source: &Source) -> Vec<Sign> {
    let tests = tests(source);
    if tests.is_empty() || is_example(source.path) {
        return Vec::new();
    }
    let mut helpers = imported_helpers(source);
    let mut silent: Vec<&Function> = source.functions.iter().collect();
    for _ in 0..HELPER_DEPTH {
        let (asserting, rest): (Vec<_>, Vec<_>) =
            silent.into_iter().partition(|function| asserts(source, function, &helpers));
        silent = rest;
        helpers.extend(asserting.iter().map(|function| function.name));
    }
    let refusing = expected_to_raise(source);
    let empty = tests.iter().filter(|test| {
        !asserts(source, test, &helpers)
            && !needs_no_assertion(source, test)
            && !ends_by_calling(source, test, &refusing)
    });
    empty.map(|test| source.sign(ShortcutKind::AssertsNothing, test.node, test.name)).collect()
}

fn tests<'a>(source: &Source<'a>) -> Vec<Function<'a>> {
    if source.language.is_javascript_like() {
        let calls = source.all(&["call_expression"]).filter(|call| source.is_test_code(*call));
        return calls.filter_map(|call| javascript_test(source, call)).collect();
    }
    let is_test = |function: &&Function| match source.language {
        Language::Python => {
            let is_nested = function.node.parent().is_some_and(|parent| {
                source.function_around(parent).is_some_and(|outer| outer.node != function.node)
            });
            function.name.starts_with("test") && file_name(source.path).contains("test") && !is_nested
        }
        Language::Go => function.name.starts_with("Test") && function.name != "TestMain",
        _ => pattern!(r"#\[(?:\w+::)*(?:test|rstest)\b|@(?:Parameterized)?Test\b")
            .is_match(&source.attributes(function.node)),
    };
    source
        .functions
        .iter()
        .filter(|function| source.is_test_code(function.node))
        .filter(is_test)
        .copied()
        .collect()
}

/// Returns the test that a call such as `it("adds", () => {})` declares.
fn javascript_test<'a>(source: &Source<'a>, call: Node<'a>) -> Option<Function<'a>> {
    let callee = source.field(call, "function").split(['(', '`']).next()?;
    if !matches!(callee, "it" | "test" | "it.each" | "test.each" | "it.concurrent" | "test.concurrent") {
        return None;
    }
    let arguments = children(call.child_by_field_name("arguments")?);
    let body = arguments.iter().find_map(|argument| argument.child_by_field_name("body"))?;
    Some(Function { node: call, name: source.text_of(*arguments.first()?), body })
}

/// Returns the names that come from the tests' own modules. Those are not read, and may well assert.
fn imported_helpers<'a>(source: &Source<'a>) -> HashSet<&'a str> {
    let of_tests = pattern!(
        r"(?i)helper|support|common|conftest|harness|\btests?\b[./:]|testing|test_?util|from\s+(?:\.|.\./)\w*util"
    );
    let imports =
        source.all(&["import_statement", "import_from_statement", "use_declaration", "import_declaration"]);
    let names = imports.filter(|import| of_tests.is_match(source.text_of(*import))).flat_map(nodes_under);
    names.filter(|name| name.kind() == "identifier").map(|name| source.text_of(name)).collect()
}

/// Returns the names of the functions that the file's tests expect to raise an error.
fn expected_to_raise<'a>(source: &Source<'a>) -> HashSet<&'a str> {
    let expects = pattern!(r"(?i)raises|throw|rejects|panics");
    let mut places = Vec::new();
    for node in source.all(&["with_statement", "call", "call_expression", "method_invocation"]) {
        let words = match node.kind() {
            "with_statement" => node.named_child(0).map_or("", |clause| source.text_of(clause)),
            _ => source.callee(node),
        };
        if expects.is_match(words) {
            places.push(node);
        }
    }
    for function in &source.functions {
        if pattern!(r"should_panic|expected\s*=").is_match(&source.attributes(function.node)) {
            places.push(function.body);
        }
    }
    places
        .into_iter()
        .flat_map(nodes_under)
        .map(|node| source.callee(node))
        .filter(|name| !name.is_empty())
        .collect()
}

/// Whether the test's last statement is a call to one of `names`. If that function raises in another test, this test
/// shows that it accepts good input.
fn ends_by_calling(source: &Source, test: &Function, names: &HashSet<&str>) -> bool {
    let Some(last) = statements(test.body).pop() else { return false };
    let call = if last.kind().starts_with("await") { last.named_child(0).unwrap_or(last) } else { last };
    names.contains(source.callee(call))
}

/// Whether the function has a way to fail, other than by an error of the code that it calls.
fn asserts(source: &Source, function: &Function, helpers: &HashSet<&str>) -> bool {
    let exit =
        statements(function.body).into_iter().find(|statement| statement.kind().starts_with("return_"));
    let reachable_until = exit.unwrap_or(function.body).end_byte();
    // A test of equality itself has a reason to compare a value with itself.
    let tests_equality =
        pattern!(r"(?i)reflex|equal|(?:\b|_)eq(?:\b|_)|identity|itself").is_match(function.name);
    let mut found = false;
    syntax::walk(function.body, |node| {
        if found || !node.is_named() || node.start_byte() >= reachable_until {
            return Visit::Skip;
        }
        if always_holds(source, node)
            || has_true_alternative(source, node)
            || (!tests_equality && compares_with_itself(source, node))
        {
            return Visit::Skip;
        }
        found = match node.kind() {
            "assert_statement" | "raise_statement" | "throw_statement" | "try_expression" => true,
            "identifier" | "property_identifier" | "field_identifier" => {
                let name = source.text_of(node);
                (helpers.contains(name) && name != function.name) || is_assertion_name(name)
            }
            "macro_invocation" => !matches!(
                source.field(node, "macro"),
                "println" | "eprintln" | "print" | "dbg" | "vec" | "format"
            ),
            "call" | "call_expression" | "method_invocation" => may_assert_elsewhere(source, node),
            _ => false,
        };
        Visit::Enter
    });
    found
}

fn is_assertion_name(name: &str) -> bool {
    const ANYWHERE: &str =
        r"(?i:assert|expect|should|verif|snapshot|raises|throws|unwrap|panic|golden|benchmark)";
    const AT_START: &str = r"^_?(?i:check|ensure|must|require$|fail|fatal|warns|deprecated_call|compare|validate|(?:run|do)_?test|test|done$|reject|resolves|waitFor|(?:get|find)(?:All)?By)";
    pattern!("{ANYWHERE}|{AT_START}").is_match(name)
}

/// Whether the node is an assertion about constants, such as `assert True` or `expect(1).toBe(1)`.
fn always_holds(source: &Source, node: Node) -> bool {
    const CONSTANT: &str = r"(?:[Tt]rue|\d+)";
    let code = source.text_of(node);
    may_be_assertion(node)
        && code.len() < 80
        && pattern!(r#"^(?:[\w.]*(?i:assert)[A-Za-z_.]*!?|expect)\(?(?:t,)?{CONSTANT}(?:(?:,|===?|\)\.\w+\(){CONSTANT})?(?:,"[^"]*")?\)?(?:\.toBeTruthy\(\))?;?$"#)
            .is_match(&compact(code))
}

fn may_be_assertion(node: Node) -> bool {
    let kinds = ["assert_statement", "call", "call_expression", "macro_invocation", "method_invocation"];
    kinds.contains(&node.kind()) && node.byte_range().len() < 500
}

/// Whether the node is an assertion such as `assert x == x` or `expect(x).toBe(x)`.
fn compares_with_itself(source: &Source, node: Node) -> bool {
    const OPENING: &str = r"assert\(?|[\w.]*(?i:assert)[\w.]*!?\((?:t,)?|require\.\w+\(t,|expect\(";
    if !may_be_assertion(node) {
        return false;
    }
    let code = compact(&source.text_of(node).replace(" is ", "=="));
    let comparison =
        pattern!(r#"^(?:{OPENING})(\w+)(?:,|===?|\)\.\w+\(|\.equals\()(\w+)(?:,"[^"]*")?\)*;?$"#);
    comparison.captures(&code).is_some_and(|found| found[1] == found[2])
}

/// Whether the node is an assertion such as `assert x == 1 or True`.
fn has_true_alternative(source: &Source, node: Node) -> bool {
    const CONDITION: &str = r"(?:.*\|\|[Tt]rue|[Tt]rue\|\|.*)";
    const CALL: &str = r"(?:\w+\.)?(?:assert!?|assertTrue|ok|True)\((?:t,)?";
    const MESSAGE: &str = r#"(?:,"[^"]*")?"#;
    may_be_assertion(node)
        && pattern!(r"^(?:assert{CONDITION}{MESSAGE};?|{CALL}{CONDITION}{MESSAGE}\)|expect\({CONDITION}\)\.toBe(?:\(true\)|Truthy\(\)))$")
            .is_match(&compact(&source.text_of(node).replace(" or ", "||")))
}

/// Whether a call goes to the test's context, hands that context on, or goes to a method that the test inherits.
fn may_assert_elsewhere(source: &Source, call: Node) -> bool {
    let callee = source.field(call, "function");
    let arguments = call.child_by_field_name("arguments").map(children).unwrap_or_default();
    if let Some(method) = callee.strip_prefix("t.") {
        let runs_inline = arguments.last().is_some_and(|last| last.child_by_field_name("body").is_some());
        let is_inert = matches!(
            method,
            "Log" | "Logf" | "Parallel" | "Helper" | "TempDir" | "Setenv" | "log" | "diagnostic" | "pass"
        );
        return !is_inert && !runs_inline;
    }
    let is_inherited = |method: &str| {
        !method.contains('.') && source.functions.iter().all(|function| function.name != method)
    };
    let is_unqualified_java =
        call.kind() == "method_invocation" && call.child_by_field_name("object").is_none();
    callee.strip_prefix("self.").is_some_and(is_inherited)
        || callee.starts_with("super()")
        || (is_unqualified_java
            && source.text.contains(" extends ")
            && is_inherited(source.field(call, "name")))
        || arguments.iter().any(|argument| matches!(source.text_of(*argument), "t" | "self"))
}

/// Whether the test is about types, expects a failure, or says that it only has to run without an error.
fn needs_no_assertion(source: &Source, test: &Function) -> bool {
    let is_marked = pattern!(
        r"should_panic|expected\s*=|fixture|xfail|skip|ignore|Disabled|abstract|benchmark|image_compar"
    );
    if is_marked.is_match(&source.attributes(test.node)) {
        return true;
    }
    if statements(test.body).is_empty() {
        return false;
    }
    let only_runs = pattern!(
        r"(?i)(?:no|not|n.?t|never|without)[\s_]*(?:\w+[\s_]+)?(?:rais|throw|panic|crash|fail|error|exception|hang|warn|leak|deadlock|overflow)|smoke|compil|\btyp(?:es?|ing)\b|race"
    );
    let declares_types = |node: &Node| match node.kind() {
        "let_declaration" => node.child_by_field_name("type").is_some(),
        "function_item"
        | "struct_item"
        | "enum_item"
        | "impl_item"
        | "generic_function"
        | "type_alias_declaration"
        | "satisfies_expression" => true,
        "variable_declarator" => node.child_by_field_name("type").is_some(),
        "var_spec" => source.field(*node, "name") == "_",
        _ => false,
    };
    let comments = source.comments(test.node);
    only_runs.is_match(test.name)
        || only_runs.is_match(&comments)
        || comments.contains("@ts-expect-error")
        || pattern!(r"(?i)typ(?:es?|ing)[._/-]|test-d|compile").is_match(source.path)
        || nodes_under(test.body).iter().any(declares_types)
}
