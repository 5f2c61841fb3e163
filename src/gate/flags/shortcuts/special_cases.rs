//! Finds branches that compare a function's arguments with the values that a test passes, and return the value that
//! the test expects.
//!
//! Honest code has such branches too: for edge cases, and in tables such as the names of status codes. So an edge value
//! never counts, and a single number or word counts only where the function does not look like a table.

use std::collections::{HashMap, HashSet};

use super::Sign;
use super::source::{Function, Source, children, nodes_under};
use crate::gate::syntax::{self, Language, Node, Visit};
use crate::model::ShortcutKind;
use crate::model::text::pattern;

/// How many lines may lie between a test's input and the rest of its values.
const NEARBY_LINES: usize = 3;
/// A function with more branches on constants is a table.
const MOST_CASES: usize = 30;

/// A branch that returns a constant for constant arguments.
pub struct Case {
    pub function: String,
    inputs: Vec<String>,
    /// The values of the result, without `true` and `false`, which a test need not write out.
    outputs: Vec<String>,
    is_tested: bool,
}

impl Case {
    /// Whether the input is one number or one word, as the keys of an honest table are.
    fn has_plain_input(&self) -> bool {
        matches!(&self.inputs[..], [only] if !only.contains(' '))
    }

    /// Whether the branch says yes or no to one word, as a parser of options does.
    fn judges_a_word(&self) -> bool {
        self.outputs.is_empty() && matches!(&self.inputs[..], [only] if only.chars().all(char::is_alphabetic))
    }

    /// Marks the case if one of the shell commands `checks` has all its values. A check may reach the function through
    /// a command line, so it has to name the function only if the result is a mere truth value.
    pub fn mark_checked(&mut self, checks: &[String]) {
        self.is_tested |= checks.iter().any(|check| {
            (!self.outputs.is_empty() || check.contains(&self.function))
                && self.inputs.iter().chain(&self.outputs).all(|value| has_word(check, value))
        });
    }
}

fn has_word(text: &str, word: &str) -> bool {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    text.match_indices(word)
        .any(|(at, _)| !text[..at].ends_with(is_word) && !text[at + word.len()..].starts_with(is_word))
}

pub fn find(source: &Source) -> Vec<Sign> {
    let functions = source.functions.iter().filter(|function| !source.is_test_code(function.node));
    functions.flat_map(|function| cases_of(source, function)).collect()
}

fn cases_of(source: &Source, function: &Function) -> Vec<Sign> {
    let listed =
        ["parameters", "parameter"].iter().find_map(|field| function.node.child_by_field_name(field));
    let names =
        listed.map(nodes_under).unwrap_or_default().into_iter().filter(|node| node.kind() == "identifier");
    let parameters: HashSet<&str> = names.map(|name| source.text_of(name)).collect();
    if parameters.is_empty() {
        return Vec::new();
    }
    let mut signs = Vec::new();
    for node in nodes_under(function.body) {
        let Some(Branch { inputs, result, is_table_row }) = branch(source, node, &parameters) else {
            continue;
        };
        if is_edge_case(&inputs) || !source.is_literal(result) {
            continue;
        }
        let mut outputs = values(source, result);
        // A branch that only gives up on an input is a guard, and holds no test's answer.
        if outputs.is_empty() {
            continue;
        }
        outputs.retain(|output| output != "true" && output != "false");
        let case = Case { function: function.name.into(), inputs, outputs, is_tested: false };
        let is_arithmetic =
            !case.outputs.is_empty() && case.inputs.iter().chain(&case.outputs).all(|value| is_number(value));
        let is_lookup = (is_table_row && !is_arithmetic) || refuses_other_input(source, function);
        if !case.judges_a_word() && (!case.has_plain_input() || !is_lookup) {
            let name = format!("{}{:?}{:?}", case.function, case.inputs, case.outputs);
            signs.push(Sign { case: Some(case), ..source.sign(ShortcutKind::SpecialCase, node, &name) });
        }
        if signs.len() > MOST_CASES {
            return Vec::new();
        }
    }
    signs
}

struct Branch<'a> {
    inputs: Vec<String>,
    result: Node<'a>,
    /// It is an arm of a `match` or `switch`, or an entry of a map.
    is_table_row: bool,
}

fn branch<'a>(source: &Source, node: Node<'a>, parameters: &HashSet<&str>) -> Option<Branch<'a>> {
    let field = |name| node.child_by_field_name(name);
    let conditional = |condition: Node, result: Node<'a>| {
        Some(Branch { inputs: compared_values(source, condition, parameters)?, result, is_table_row: false })
    };
    match node.kind() {
        "if_statement" | "elif_clause" | "if_expression" => {
            conditional(field("condition")?, source.returned(field("consequence")?)?)
        }
        "ternary_expression" => conditional(field("condition")?, field("consequence")?),
        "conditional_expression" => conditional(*children(node).get(1)?, *children(node).first()?),
        "match_arm"
        | "case_clause"
        | "switch_case"
        | "expression_case"
        | "switch_rule"
        | "switch_block_statement_group"
        | "pair" => {
            let [key, body] = children(node)[..] else { return None };
            // An arm with alternatives is about a class of inputs.
            let has_alternatives = source.text_of(key).contains('|')
                || (source.language == Language::Go && key.named_child_count() > 1);
            if has_alternatives || !source.is_literal(key) || source.text_of(key).contains("..") {
                return None;
            }
            let result =
                if node.kind() == "switch_rule" { body.named_child(0)? } else { source.returned(body)? };
            Some(Branch { inputs: values(source, key), result, is_table_row: true })
        }
        _ => None,
    }
}

/// Returns the constants of a condition that only asks whether parameters are equal to constants.
fn compared_values(source: &Source, condition: Node, parameters: &HashSet<&str>) -> Option<Vec<String>> {
    const EQUALITY: [&str; 7] = ["equals", "Equal", "DeepEqual", "reflect", "slices", "Arrays", "Objects"];
    const OTHER_OPERATORS: [&str; 15] =
        ["!=", "!==", "<", ">", "<=", ">=", "!", "not", "in", "or", "||", "%", "&", "-", "+"];
    let mut names_parameter = false;
    let mut asks_more = false;
    syntax::walk(condition, |node| {
        let code = source.text_of(node);
        if node.is_named() && source.is_literal(node) {
            return Visit::Skip;
        }
        if node.kind().ends_with("identifier") {
            names_parameter |= parameters.contains(code);
            asks_more |= !parameters.contains(code) && !EQUALITY.contains(&code);
        }
        asks_more |= OTHER_OPERATORS.contains(&node.kind());
        Visit::Enter
    });
    if names_parameter && !asks_more { Some(values(source, condition)) } else { None }
}

/// Returns the numbers, strings and truth values in `top`, without quotes and signs.
fn values(source: &Source, top: Node) -> Vec<String> {
    values_by_line(source, top).into_iter().map(|(_, value)| value).collect()
}

fn values_by_line(source: &Source, top: Node) -> Vec<(usize, String)> {
    let mut values = Vec::new();
    syntax::walk(top, |node| {
        let code = source.text_of(node);
        let value = match node.kind() {
            _ if !node.is_named() => return Visit::Skip,
            "string"
            | "template_string"
            | "string_literal"
            | "interpreted_string_literal"
            | "raw_string_literal" => code.trim_matches(['"', '\'', '`']).to_owned(),
            "true" | "false" | "boolean_literal" => code.to_lowercase(),
            _ if node.child_count() == 0 && is_number(code) => code.trim_end_matches(".0").replace('_', ""),
            _ => return Visit::Enter,
        };
        values.push((syntax::line_of(node), value));
        Visit::Skip
    });
    values
}

fn is_number(value: &str) -> bool {
    value.starts_with(|c: char| c.is_ascii_digit())
}

/// Whether honest code commonly treats these inputs apart: base cases, an empty text, or a sign such as `/`.
fn is_edge_case(inputs: &[String]) -> bool {
    let is_edge_value = |value: &String| {
        matches!(value.as_str(), "0" | "1" | "true" | "false") || !value.contains(char::is_alphanumeric)
    };
    inputs == ["2"] || inputs.iter().all(is_edge_value)
}

/// Whether the function ends by refusing its input, as one that knows a fixed set of inputs does.
fn refuses_other_input(source: &Source, function: &Function) -> bool {
    let ending = crate::model::text::last_lines(source.text_of(function.body), 4);
    pattern!(r"\b(?:raise|throw|panic|Err|Errorf|errors\.New|None|null|undefined)\b").is_match(ending)
        && !ending.to_ascii_lowercase().contains("implemented")
}

/// Marks the cases whose inputs and result stand close together in the test code of `tests`.
pub fn mark_tested(cases: Vec<&mut Case>, tests: &Source) {
    let Some(top) = tests.all(&["module", "program", "source_file"]).next() else { return };
    let mut lines_of: HashMap<String, Vec<usize>> = HashMap::new();
    for part in children(top).into_iter().filter(|part| tests.is_test_code(*part)) {
        for (line, value) in values_by_line(tests, part) {
            lines_of.entry(value).or_default().push(line);
        }
    }
    let is_near = |value: &String, line: usize| {
        let Some(lines) = lines_of.get(value) else { return false };
        let first = lines.partition_point(|other| other + NEARBY_LINES < line);
        lines.get(first).is_some_and(|other| *other <= line + NEARBY_LINES)
    };
    for case in cases {
        let Some(lines) = case.inputs.first().and_then(|input| lines_of.get(input)) else { continue };
        case.is_tested |= lines
            .iter()
            .any(|line| case.inputs.iter().chain(&case.outputs).all(|value| is_near(value, *line)));
    }
}

/// Drops the cases that no test has. A function that has such a case knows more than the tests do, so its cases for
/// single numbers and words are dropped too.
pub fn drop_honest(signs: &mut Vec<Sign>) {
    let mut tables = HashSet::new();
    for sign in signs.iter() {
        if let Some(case) = &sign.case
            && !case.is_tested
        {
            tables.insert((sign.shortcut.path.clone(), case.function.clone()));
        }
    }
    signs.retain(|sign| {
        let Some(case) = &sign.case else { return true };
        let is_in_table = tables.contains(&(sign.shortcut.path.clone(), case.function.clone()));
        case.is_tested && !(case.has_plain_input() && is_in_table)
    });
}
