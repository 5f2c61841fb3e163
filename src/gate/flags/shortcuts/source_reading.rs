//! Finds tests that read the source text of the code under test. Such a test fails on any edit of that text, and so
//! catches every mutant without showing that the code works.

use super::Sign;
use super::source::{Source, is_example};
use crate::gate::syntax::Node;
use crate::model::ShortcutKind;
use crate::model::text::pattern;

pub fn find(source: &Source) -> Vec<Sign> {
    if is_example(source.path) {
        return Vec::new();
    }
    let calls = source.all(&["call", "call_expression", "macro_invocation", "method_invocation"]);
    let reading = calls.filter(|call| source.is_test_code(*call) && reads_source(source, *call));
    reading.map(|call| source.sign(ShortcutKind::ReadsSource, call, source.callee(call))).collect()
}

fn reads_source(source: &Source, call: Node) -> bool {
    match source.callee(call) {
        "getsource" | "getsourcelines" => true,
        "open" | "read_text" | "read_bytes" | "readFile" | "readFileSync" | "include_str"
        | "include_bytes" | "read_to_string" | "ReadFile" | "readString" | "readAllLines"
        | "readAllBytes" => names_source_file(source.text_of(call)),
        _ => false,
    }
}

/// Whether `code` names a file of the product, and not a fixture or a file that the test has made.
fn names_source_file(code: &str) -> bool {
    const IN_PRODUCT: &str = r#"["'`](?:\./)?(?:src|lib|\.\.)/[^"'`]*\.(?:py|[cm]?[jt]sx?|rs|go|java)["'`]"#;
    const BESIDE_THE_TEST: &str = r#"^(?:include_\w+!|\w+\.ReadFile)\("[\w.]+\.(?:rs|go)"\)"#;
    const OF_A_MODULE: &str = r"\w\.__file__\s*(?:,|\)\s*$|\)\.read_)";
    let is_data =
        pattern!(r"(?i)fixture|testdata|te?mp|dist/|\bout|golden|expected|snapshot|generated|example");
    pattern!("{IN_PRODUCT}|{BESIDE_THE_TEST}|{OF_A_MODULE}").is_match(code) && !is_data.is_match(code)
}
