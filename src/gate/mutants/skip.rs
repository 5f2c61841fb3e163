//! Finds the code in which a surviving mutant would mean nothing, or in which a mutant could do harm.

use std::collections::BTreeSet;

use crate::gate::screen::listed;
use crate::gate::syntax::{Language, Node, text_of};
use crate::model::text::{self, pattern};

/// The kinds of node, in any of the grammars, that hold no behaviour to test: comments, imports, types, annotations,
/// text, and the raising of errors. The arguments of a Rust macro are not parsed as code.
const SKIPPED_KINDS: &str = "ERROR comment line_comment block_comment import_statement import_from_statement \
    import_declaration use_declaration type type_annotation type_alias_statement type_alias_declaration \
    type_arguments type_parameters type_declaration array_type literal_type ambient_declaration enum_item \
    enum_assignment decorator annotation attribute_item inner_attribute_item macro_invocation macro_definition \
    string template_string string_literal raise_statement throw_statement assert_statement";

const FUNCTION_KINDS: &str = "function_definition lambda function_declaration function_expression arrow_function \
    generator_function generator_function_declaration method_definition function_item closure_expression \
    method_declaration func_literal constructor_declaration lambda_expression";

/// Whether comments such as `pragma: no cover` keep mutants out of their code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exclusions {
    Heeded,
    /// For mutants that are tried again, so that a fixer cannot hide a survivor behind such a comment.
    Ignored,
}

/// Decides for the nodes of one file. It has to see them in the order of the text.
pub struct Skipper<'a> {
    language: Language,
    text: &'a str,
    /// The rows on which code starts that a comment excludes from coverage.
    excluded_rows: BTreeSet<usize>,
    /// The rows that delete folders or end processes.
    destructive_rows: BTreeSet<usize>,
    /// A Rust attribute has put the next item under a test or a condition.
    skips_next_item: bool,
}

impl<'a> Skipper<'a> {
    pub fn new(language: Language, text: &'a str, exclusions: Exclusions) -> Self {
        let exclusion = pattern!(
            r"(?i)pragma:? ?no ?(?:cover|mutate)|(?:istanbul|[cv]8|node:coverage) ignore|stryker disable|coverage:ignore"
        );
        let destructive = pattern!(
            r"rmtree|remove_dir_all|RemoveAll|\brm(?:Sync)?\(|rimraf|delete(?:Recursively|Directory)|\b[kK]ill(?:pg)?\(|\brm -[rf]"
        );
        let mut excluded_rows = BTreeSet::new();
        let mut destructive_rows = BTreeSet::new();
        for (row, line) in text.lines().enumerate() {
            if exclusions == Exclusions::Heeded && exclusion.is_match(line) {
                let stands_alone = line.trim_start().starts_with(['/', '#']);
                excluded_rows.insert(row + usize::from(stands_alone));
            }
            if destructive.is_match(line) {
                destructive_rows.insert(row);
            }
        }
        Self { language, text, excluded_rows, destructive_rows, skips_next_item: false }
    }

    /// Whether `node` and all that is in it gets no mutant.
    pub fn skips(&mut self, node: Node<'_>) -> bool {
        let kind = node.kind();
        if kind == "attribute_item" {
            let marks = pattern!(r"^#\[\s*(?:cfg\s*\(|(?:\w+::)*(?:test|rstest|test_case|bench|skip)\b)");
            self.skips_next_item |= marks.is_match(self.start_of(node));
        } else if !kind.ends_with("comment") && std::mem::take(&mut self.skips_next_item) {
            return true;
        }
        // A Python block starts on the row of its first statement, and so does a file.
        let is_sequence = matches!(kind, "block" | "statement_list" | "module" | "program" | "source_file");
        if listed(SKIPPED_KINDS, kind) || (!is_sequence && self.is_excluded(node)) {
            return true;
        }
        match kind {
            "if_statement" | "if_expression" => self.is_idle_branch(node),
            "jsx_attribute" => !self.start_of(node).starts_with("on"),
            _ if is_function(node) => self.is_idle_function(node) || self.is_destructive(node),
            _ => self.is_report(node) || (kind.ends_with("_statement") && self.is_destructive(node)),
        }
    }

    pub fn is_excluded(&self, node: Node<'_>) -> bool {
        self.excluded_rows.contains(&node.start_position().row)
    }

    /// Whether `node` is a call that logs, makes an error, waits, or reserves memory.
    pub fn is_report(&self, node: Node<'_>) -> bool {
        let Some(callee) = self.callee(node) else { return false };
        pattern!(
            r"(?x) (?:^|[.:]) (?: _*(?i:log(?:ger|ging)?|slog|console|warnings|tracing) (?:\(\))? (?:\.|::)
                | System\.(?:out|err)\. | stderr\. )
            | ^ (?: print | debug | log | warn | panic | Err | make | fmt\.(?:Errorf|Print\w*) | errors\.\w+ ) $
            | (?: Error | Exception | Warning ) (?:::\w+)? $
            | (?:^|[.:]) (?: [sS]leep | with_capacity | reserve ) $"
        )
        .is_match(callee)
    }

    /// Returns the name of what a call calls, with its receiver. `None` if `node` is no call.
    fn callee(&self, node: Node<'_>) -> Option<&'a str> {
        let field = match node.kind() {
            "call" | "call_expression" => "function",
            "new_expression" => "constructor",
            "object_creation_expression" => "type",
            "method_invocation" => "name",
            "macro_invocation" => "macro",
            _ => return None,
        };
        let name = node.child_by_field_name(field)?;
        let start = if node.kind() == "method_invocation" { node.start_byte() } else { name.start_byte() };
        Some(text::tail(self.text.get(start..name.end_byte())?, 200))
    }

    /// Whether an `if` depends on how the code is run, only passes a Go error on, or only logs.
    fn is_idle_branch(&self, node: Node<'_>) -> bool {
        let Some(condition) = node.child_by_field_name("condition") else { return false };
        let condition = self.start_of(condition);
        let environment = pattern!(
            r"TYPE_CHECKING|__name__\s*==|require\.main|import\.meta\.(?:main|vitest)|sys\.(?:version_info|platform)|os\.name|runtime\.GOOS|process\.platform|cfg!"
        );
        if environment.is_match(condition) {
            return true;
        }
        let has_else = node.child_by_field_name("alternative").is_some();
        let passes_error_on = self.language == Language::Go && condition == "err != nil";
        !has_else
            && (passes_error_on
                || node.child_by_field_name("consequence").is_some_and(|body| self.only_logs(body)))
    }

    fn only_logs(&self, body: Node<'_>) -> bool {
        let mut statements = vec![body];
        while let Some(node) = statements.pop() {
            match node.kind() {
                "block" | "statement_block" | "statement_list" | "expression_statement" => {
                    statements.extend(node.named_children(&mut node.walk()));
                }
                kind if kind.ends_with("comment") => {}
                _ if self.callee(node).is_some_and(is_logging) => {}
                _ => return false,
            }
        }
        true
    }

    /// Whether a function is a test, or gives a hash, an error's message or a text for debugging.
    fn is_idle_function(&self, node: Node<'_>) -> bool {
        let names =
            pattern!(r"^(?:test_\w+|__repr__|__hash__|hashCode|Error|(?i:(?:get_?)?error_?message))$");
        node.child_by_field_name("name").is_some_and(|name| names.is_match(self.start_of(name)))
    }

    /// A mutant could make such code delete or end the wrong thing on the user's machine.
    fn is_destructive(&self, node: Node<'_>) -> bool {
        let is_export = node.kind() == "export_statement";
        let rows = node.start_position().row..=node.end_position().row;
        !is_export && self.destructive_rows.range(rows).next().is_some()
    }

    fn start_of(&self, node: Node<'_>) -> &'a str {
        text::head(text_of(node, self.text), 200)
    }
}

fn is_logging(callee: &str) -> bool {
    pattern!(
        r"(?i)(?:^|\.)_*(?:log(?:ger|ging)?|slog|console|warnings|tracing)(?:\.|::)|^(?:log|trace|debug|info|warn|error|eprintln)$"
    )
    .is_match(callee)
}

pub fn is_function(node: Node<'_>) -> bool {
    listed(FUNCTION_KINDS, node.kind())
}
