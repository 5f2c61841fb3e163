//! Finds source code that asks whether a test is running it.

use super::Sign;
use super::source::{Source, compact, is_example};
use crate::gate::change::file_name;
use crate::model::ShortcutKind;
use crate::model::text::pattern;

/// The kinds of node that can ask. A comment or a string that only speaks of such code is none of them.
const QUESTIONS: [&str; 10] = [
    "call",
    "subscript",
    "comparison_operator",
    "call_expression",
    "member_expression",
    "subscript_expression",
    "binary_expression",
    "macro_invocation",
    "attribute_item",
    "method_invocation",
];

// These match the start of an expression that has no white space.
const RUNNER_VARIABLE: &str = r#"(?:"|[\w.:]*(?i:env|getProperty)[\w.:]*[(\[]?"?)(?:PYTEST_\w+|JEST_WORKER_ID|VITEST\w*|NODE_TEST_CONTEXT|NEXTEST\w*|RUST_TEST_\w+|surefire\.[\w.]+|TESTING|(?:UNDER|IS|IN|UNIT|RUNNING)_TESTS?|TEST_MODE)(?:"(?:not)?in[\w.]*env|"[),\]]|$)"#;
const TEST_MODE: &str = r#"[\w.:]*(?:[(\[]"\w*)?(?:ENV|MODE)(?:"(?:,"\w*")?[)\]])?[!=]==?"test(?:ing)?""#;
const PYTHON: &str = r#""_?(?:pytest|unittest|nose)[\w.]*"(?:not)?in(?:sys\.|os\.|\w*(?:arg|mod|frame)|\w+\.filename)|sys\.modules(?:\.get\(|\[)"(?:pytest|unittest)|"test\w*"(?:not)?in(?:sys\.argv|inspect\.|sys\._getframe|\w*\.(?:filename|function|f_code))|hasattr\(sys,"_called_from_test|(?:sys\.argv|inspect\.|sys\._getframe|\w+\.(?:filename|function|f_code)).*with\(\(?"(?:py|unit)?test"#;
const JAVASCRIPT: &str = r#"typeof\(?(?:global\w*\.)?(?:jest|vi|describe|it|expect)\)?[!=]=|(?:process\.(?:argv|execArgv)|.*\.stack\b).*\(["/][-.]*(?:jest|mocha|vitest|test)"#;
const RUST: &str = r"cfg!\((?:not\()?test\)|#\[cfg\(not\(test\)\)\]";
const GO: &str = r#"testing\.Testing\(\)|flag\.Lookup\("test\.|strings\.\w+\(os\.Args\[0\],"[._]test"#;
const JAVA: &str = r#"(?:Class\.forName|.*getClassName\(\)\.\w+)\("(?:org\.)?(?:junit|testng)|.*get(?:Class|Method)Name\(\)\.\w+\("[Tt]est"#;

pub fn find(source: &Source) -> Vec<Sign> {
    // The settings of a build or a test runner have to tell tests from other runs.
    let name = file_name(source.path);
    if name.contains(".config.") || name.starts_with('.') || name == "noxfile.py" || is_example(source.path) {
        return Vec::new();
    }
    let mut signs: Vec<Sign> = Vec::new();
    let mut reported_until = 0;
    for node in source.all(&QUESTIONS) {
        let code = source.text_of(node);
        if code.len() > 200 || node.start_byte() < reported_until || source.is_test_code(node) {
            continue;
        }
        let lower_case = code.to_ascii_lowercase();
        let may_ask = ["test", "jest", "junit", "mocha", "surefire", "typeof", "nose"]
            .iter()
            .any(|word| lower_case.contains(word));
        if may_ask
            && pattern!("^(?:{RUNNER_VARIABLE}|{TEST_MODE}|{PYTHON}|{JAVASCRIPT}|{RUST}|{GO}|{JAVA})")
                .is_match(&compact(code))
        {
            reported_until = node.end_byte();
            let function = source.function_around(node).map_or("", |function| function.name);
            signs.push(source.sign(ShortcutKind::DetectsTests, node, function));
        }
    }
    signs
}
