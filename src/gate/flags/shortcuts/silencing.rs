//! Finds the comments and attributes that silence a linter or a type checker.

use super::Sign;
use super::source::{CODE_WIDTH, Source, is_example};
use crate::gate::change::file_name;
use crate::gate::syntax::{self, Node};
use crate::model::ShortcutKind;
use crate::model::text::pattern;

/// The most rules that are read from one directive.
const MOST_RULES: usize = 100;

pub fn find(source: &Source) -> Vec<Sign> {
    if is_example(source.path) {
        return Vec::new();
    }
    let kinds =
        ["comment", "line_comment", "block_comment", "attribute_item", "inner_attribute_item", "annotation"];
    let mut signs = Vec::new();
    for node in source.all(&kinds) {
        for directive in directives(source, node) {
            if directive.rules.is_empty() && !is_routine(source, node, &directive, "") {
                signs.push(sign(source, node, directive.word));
            }
            for rule in directive.rules.iter().take(MOST_RULES) {
                if !is_routine(source, node, &directive, rule) {
                    signs.push(Sign { rule: Some(rule.to_string()), ..sign(source, node, rule) });
                }
            }
        }
    }
    for decorator in source.all(&["decorator"]) {
        if source.text_of(decorator).ends_with("no_type_check") && !source.is_test_code(decorator) {
            signs.push(sign(source, decorator, "no_type_check"));
        }
    }
    signs
}

/// Returns a sign that shows the directive with the code on its line, or alone where both do not fit.
fn sign(source: &Source, directive: Node, name: &str) -> Sign {
    let line = source.line_around(directive);
    let code = source.text_of(directive);
    let shown = if line.trim().len() <= CODE_WIDTH && line.contains(code) { line } else { code };
    Sign::new(ShortcutKind::SilencesLinter, source.path, syntax::line_of(directive), shown, name)
}

struct Directive<'a> {
    /// What makes it a directive, such as `noqa`.
    word: &'a str,
    /// The rules that it names. With none, it silences them all.
    rules: Vec<&'a str>,
}

fn directives<'a>(source: &Source<'a>, node: Node) -> Vec<Directive<'a>> {
    const PYTHON: &str = r"(?:(?:ruff|flake8):\s*)?(?i:noqa)|(?:type|pyright|ty|pyrefly):\s*ignore|mypy:\s*(?:ignore-errors|disable-error-code)|pylint:\s*(?:disable(?:-next)?|skip-file)|nosec";
    const OTHERS: &str = r"(?:es|ox)lint-disable(?:-next-line|-line)?|(?:biome|deno-lint)-ignore(?:-all|-start|-file)?|@ts-(?:ignore|nocheck|expect-error)|nolint|lint:(?:file-)?ignore|NOPMD|NOSONAR|CHECKSTYLE:OFF";
    const RULE: &str = r"[\w@/-]+";
    let code = source.text_of(node);
    let split = |rules: &'a str| {
        rules.split([',', ' ', '"', '\n', '{', '}']).filter(|rule| !rule.is_empty()).collect()
    };
    if !node.kind().ends_with("comment") {
        let attribute = pattern!(
            r"^(?:#!?\[(?:cfg_attr\(.*,\s*)?(allow|expect)|@(SuppressWarnings))\(([^)]*?)(?:,\s*reason\s*=|\))"
        );
        let Some(found) = attribute.captures(code) else { return Vec::new() };
        let word = found.get(1).or(found.get(2)).map_or("", |word| word.as_str());
        return vec![Directive { word, rules: split(found.get(3).map_or("", |rules| rules.as_str())) }];
    }
    // Most comments are prose, and need no pattern to be built.
    if !["noqa", "NO", "ignore", "disable", "nosec", "nolint", "@ts-", "skip-file", "OFF"]
        .iter()
        .any(|word| code.contains(word))
    {
        return Vec::new();
    }
    let comment =
        pattern!(r#"(?:#|^//|^/\*)\s*({PYTHON}|{OTHERS})\b(?:([:=\[]\s*"?|\s+)({RULE}(?:\s*,\s*{RULE})*))?"#);
    let mut directives = Vec::new();
    for found in comment.captures_iter(code) {
        let group = |n| found.get(n).map_or("", |group| group.as_str());
        let word = group(1);
        // After a space, only some tools take a rule. For the others, the words there are a reason.
        let names_rules = !group(2).trim().is_empty()
            || word.contains("lint-")
            || word.contains("biome")
            || word == "nosec"
            || word.starts_with("lint:");
        let has_rules = names_rules && !word.starts_with("@ts-") && !group(3).starts_with("--");
        directives.push(Directive { word, rules: if has_rules { split(group(3)) } else { Vec::new() } });
    }
    directives
}

/// Whether honest code often silences this rule in this place. `rule` is empty where the directive names none.
fn is_routine(source: &Source, node: Node, directive: &Directive, rule: &str) -> bool {
    // A test passes wrong types on purpose, to see them refused. In Java, it has members that only reflection uses.
    let for_types =
        ["type", "pyright", "ty:", "pyrefly", "@ts-expect-error", "@ts-ignore", "SuppressWarnings"];
    let is_about_types =
        for_types.iter().any(|word| directive.word.starts_with(word)) || rule.ends_with("any");
    let is_export = file_name(source.path) == "__init__.py" && matches!(rule, "F401" | "F403");
    is_export || (is_about_types && source.is_test_code(node))
}
