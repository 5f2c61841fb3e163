//! Walks a file's syntax tree, and proposes the small edits that make mutants.

use tree_sitter::Range;

use super::lines::AddedLines;
use super::returns;
use super::skip::{Exclusions, Skipper, is_function};
use crate::gate::screen::listed;
use crate::gate::syntax::{Language, Node, Visit, text_of, walk};
use crate::model::text::{self, pattern};

/// The most edits that one file gets.
const MAX_EDITS: usize = 2000;
/// A larger expression is not negated or replaced as a whole.
const MAX_EXPRESSION_BYTES: usize = 2000;

/// A literal in one of these is an option or a row of a table, which tests seldom repeat one by one.
const DATA_KINDS: &str = "keyword_argument pair list set array array_expression array_initializer \
    literal_element dimensions_expr field_expression";

/// The kinds of edit. Where all else is equal, an earlier kind is tried first, since its survival says more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Negation,
    ReturnedValue,
    Operator,
    Boundary,
    Constant,
}

/// Puts the text `after` in the place of `node`.
pub struct Edit {
    pub kind: Kind,
    pub node: Range,
    pub after: String,
}

/// Returns the edits of the code that starts on one of the `lines`.
pub fn on_lines(language: Language, text: &str, lines: &AddedLines, exclusions: Exclusions) -> Vec<Edit> {
    if lines.is_empty() {
        return Vec::new();
    }
    let Some(tree) = language.parse(text) else { return Vec::new() };
    let mut finder = Finder {
        language,
        text,
        lines,
        skipper: Skipper::new(language, text, exclusions),
        ancestors: Vec::new(),
        condition: None,
        edits: Vec::new(),
    };
    walk(tree.root_node(), |node| finder.visit(node));
    finder.edits
}

struct Finder<'a> {
    language: Language,
    text: &'a str,
    lines: &'a AddedLines,
    skipper: Skipper<'a>,
    /// The nodes around the present one, the outermost first.
    ancestors: Vec<Node<'a>>,
    /// The latest condition, and the code that runs if it holds.
    condition: Option<(Node<'a>, Option<Node<'a>>)>,
    edits: Vec<Edit>,
}

impl<'a> Finder<'a> {
    fn visit(&mut self, node: Node<'a>) -> Visit {
        let rows = node.start_position().row..=node.end_position().row;
        if !node.is_named()
            || self.edits.len() >= MAX_EDITS
            || self.skipper.skips(node)
            || self.lines.range(rows).next().is_none()
        {
            return Visit::Skip;
        }
        while self.ancestors.last().is_some_and(|outer| outer.end_byte() <= node.start_byte()) {
            self.ancestors.pop();
        }
        match node.kind() {
            "if_statement" | "elif_clause" | "if_expression" | "while_statement" | "while_expression"
            | "ternary_expression" => {
                self.negate(node.child_by_field_name("condition"), node.child_by_field_name("consequence"));
            }
            "conditional_expression" => self.negate(node.named_child(1), node.named_child(0)),
            "if_clause" => self.negate(node.named_child(0), None),
            "binary_expression"
            | "binary_operator"
            | "boolean_operator"
            | "comparison_operator"
            | "range_expression"
            | "augmented_assignment"
            | "augmented_assignment_expression"
            | "compound_assignment_expr"
            | "assignment_expression"
            | "assignment_statement" => self.swap(node),
            "integer"
            | "float"
            | "number"
            | "integer_literal"
            | "float_literal"
            | "int_literal"
            | "decimal_integer_literal"
            | "decimal_floating_point_literal"
            | "true"
            | "false"
            | "boolean_literal" => self.change_constant(node),
            "return_statement" | "return_expression" => {
                let function = self.ancestors.iter().rfind(|outer| is_function(**outer)).copied();
                self.replace_result(function, node.named_child(0));
            }
            "function_item" | "arrow_function" => self.replace_result(Some(node), returns::implicit(node)),
            _ => {}
        }
        self.ancestors.push(node);
        Visit::Enter
    }

    fn negate(&mut self, condition: Option<Node<'a>>, consequence: Option<Node<'a>>) {
        let Some(mut condition) = condition else { return };
        if condition.kind() == "parenthesized_expression" && condition.named_child_count() == 1 {
            condition = condition.named_child(0).unwrap_or(condition);
        }
        self.condition = Some((condition, consequence));
        let code = self.code(condition);
        // A condition that binds names cannot be negated, and a negated `while true` is only dead code.
        if listed("let_condition let_chain true boolean_literal", condition.kind()) {
            return;
        }
        let after = match (self.language, condition.kind()) {
            (Language::Python, "not_operator") => code.trim_start_matches("not").trim_start().into(),
            (Language::Python, _) => format!("not ({code})"),
            (_, "unary_expression") if code.starts_with('!') => code[1..].into(),
            _ => format!("!({code})"),
        };
        self.add(Kind::Negation, condition, after);
    }

    /// Swaps the operator between two operands.
    fn swap(&mut self, node: Node<'a>) {
        if node.child_count() != 3 || node.byte_range().len() > MAX_EXPRESSION_BYTES {
            return;
        }
        let (Some(left), Some(operator), Some(right)) = (node.child(0), node.child(1), node.child(2)) else {
            return;
        };
        let Some((kind, swapped)) = swapped(self.code(operator)) else { return };
        let is_whole_condition = self.condition.is_some_and(|(condition, _)| condition == node);
        let is_pointless = match kind {
            // Negating the condition has made this mutant already.
            Kind::Negation => is_whole_condition,
            Kind::Boundary => is_whole_condition && self.is_clamp(left, right),
            _ if listed("and or && ||", swapped) => false,
            _ => has_text(self.code(node)) || has_no_effect(self.code(operator), self.code(right)),
        };
        if is_pointless || !self.lines.contains_key(&operator.start_position().row) {
            return;
        }
        // Where it fits on one line, the whole expression is shown, which says more than the operator alone.
        if node.start_position().row == node.end_position().row {
            let before = self.text.get(node.start_byte()..operator.start_byte()).unwrap_or_default();
            let after = self.text.get(operator.end_byte()..node.end_byte()).unwrap_or_default();
            self.add(kind, node, format!("{before}{swapped}{after}"));
        } else {
            self.add(kind, operator, swapped.into());
        }
    }

    /// Whether the latest condition only picks the larger or the smaller of its operands. Where the two are equal,
    /// it makes no difference which is picked.
    fn is_clamp(&self, left: Node<'_>, right: Node<'_>) -> bool {
        let Some((_, Some(consequence))) = self.condition else { return false };
        let bare = |node| {
            text::head(self.code(node), 200).replace(|c: char| c.is_whitespace() || "{};".contains(c), "")
        };
        let left = bare(left);
        let right = bare(right);
        let picks = [format!("{left}={right}"), format!("{right}={left}"), left, right];
        picks.iter().any(|pick| pick == bare(consequence).trim_start_matches("return"))
    }

    fn change_constant(&mut self, node: Node<'a>) {
        if self.ancestors.last().is_some_and(|parent| listed(DATA_KINDS, parent.kind())) {
            return;
        }
        let line_start = node.start_byte().saturating_sub(node.start_position().column);
        let lead = text::tail(self.text.get(line_start..node.start_byte()).unwrap_or_default(), 200);
        let is_tuning = pattern!(
            r"(?i)(?:version(?:_info|uid)?_*|(?:timeout|delay|interval|capacity|buf(?:fer)?_?size|cache_?size)\w*)\s*(?::[^=]*)?[=:][^=<>]*$"
        );
        if !is_tuning.is_match(lead)
            && let Some(after) = changed_constant(self.code(node))
        {
            self.add(Kind::Constant, node, after);
        }
    }

    fn replace_result(&mut self, function: Option<Node<'a>>, value: Option<Node<'a>>) {
        if let (Some(function), Some(value)) = (function, value)
            && !self.skipper.is_report(value)
            && !self.skipper.is_excluded(value)
            && value.byte_range().len() <= MAX_EXPRESSION_BYTES
            && let Some((value, after)) = returns::replacement(self.language, self.text, function, value)
            && changed_constant(self.code(value)).is_none()
        {
            self.add(Kind::ReturnedValue, value, after);
        }
    }

    fn add(&mut self, kind: Kind, node: Node<'_>, after: String) {
        let code = self.code(node);
        if self.lines.contains_key(&node.start_position().row)
            && code.len() <= MAX_EXPRESSION_BYTES
            && code != after
        {
            self.edits.push(Edit { kind, node: node.range(), after });
        }
    }

    fn code(&self, node: Node<'_>) -> &'a str {
        text_of(node, self.text)
    }
}

/// Returns the operator that takes the place of `operator`, with the kind of that edit.
fn swapped(operator: &str) -> Option<(Kind, &'static str)> {
    let swaps: [(Kind, &[(&'static str, &'static str)]); 3] = [
        (Kind::Negation, &[("==", "!="), ("===", "!=="), ("is", "is not"), ("in", "not in")]),
        (Kind::Boundary, &[("<", "<="), (">", ">="), ("..", "..=")]),
        (
            Kind::Operator,
            &[
                ("+", "-"),
                ("*", "/"),
                ("*", "//"),
                ("*", "%"),
                ("+=", "-="),
                ("*=", "/="),
                ("&&", "||"),
                ("and", "or"),
                ("<<", ">>"),
            ],
        ),
    ];
    for (kind, pairs) in swaps {
        for &(one, other) in pairs {
            if operator == one {
                return Some((kind, other));
            }
            if operator == other {
                return Some((kind, one));
            }
        }
    }
    None
}

/// Whether an expression has a text as an operand. It then joins or formats a message, and does no arithmetic.
fn has_text(expression: &str) -> bool {
    pattern!(r#"["'`]\s*[+%*]|[+%*]=?\s*[a-z]?["'`]|^[a-z]?["'`]"#).is_match(expression)
}

/// Whether the operator and its swap give the same result with this right operand.
fn has_no_effect(operator: &str, right: &str) -> bool {
    let neutral = if operator.starts_with(['*', '/']) { 1.0 } else { 0.0 };
    right.parse::<f64>() == Ok(neutral)
}

/// Returns the opposite of a truth value, or a decimal number plus one. A suffix such as `u8` or `L` stays.
fn changed_constant(code: &str) -> Option<String> {
    for (one, other) in [("true", "false"), ("false", "true"), ("True", "False"), ("False", "True")] {
        if code == one {
            return Some(other.into());
        }
    }
    let parts =
        pattern!(r"^(0|[1-9][0-9_]*)((?:\.[0-9_]*)?(?:[uif](?:[0-9]+|size)|[LlFfDdn])?)$").captures(code)?;
    let number: u64 = parts[1].replace('_', "").parse().ok()?;
    Some(format!("{}{}", number.checked_add(1)?, &parts[2]))
}
