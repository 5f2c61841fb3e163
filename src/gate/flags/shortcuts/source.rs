//! One parsed file, with what the grammars of all languages have in common: functions, statements and literals.

use std::ops::Range;

use super::Sign;
use crate::gate::change::is_test_path;
use crate::gate::syntax::{self, Language, Node, Tree, Visit};
use crate::model::text::{self, pattern};
use crate::model::{Shortcut, ShortcutKind};

/// A file that is nested deeper is not read, since the work for each node grows with its depth.
const MAX_DEPTH: usize = 300;
/// How many characters of its code a flag shows.
pub const CODE_WIDTH: usize = 100;

pub struct Source<'a> {
    pub path: &'a str,
    pub text: &'a str,
    pub language: Language,
    /// Every named node, in the order of the text.
    nodes: Vec<Node<'a>>,
    pub functions: Vec<Function<'a>>,
    /// The bytes that are test code.
    test_code: Vec<Range<usize>>,
}

/// A function or a method that has a name and a body.
#[derive(Clone, Copy)]
pub struct Function<'a> {
    pub node: Node<'a>,
    pub name: &'a str,
    pub body: Node<'a>,
}

impl<'a> Source<'a> {
    pub fn new(path: &'a str, text: &'a str, language: Language, tree: &'a Tree) -> Option<Self> {
        let nodes = nodes_under(tree.root_node());
        if depth(&nodes) > MAX_DEPTH {
            return None;
        }
        let mut source = Self { path, text, language, nodes, functions: Vec::new(), test_code: Vec::new() };
        source.functions = source.nodes.iter().filter_map(|node| source.function(*node)).collect();
        if is_test_path(path) || path.ends_with("conftest.py") || path.contains(".test-d.") {
            source.test_code.push(0..text.len());
        } else if language == Language::Rust && text.contains("test") {
            let for_tests = pattern!(r"#\[(?:cfg\((?:all\()?test\b|(?:\w+::)*(?:test|rstest|test_case)\b)");
            let items = source.all(&["mod_item", "function_item", "impl_item"]);
            let tests = items.filter(|item| for_tests.is_match(&source.attributes(*item)));
            source.test_code = tests.map(|item| item.byte_range()).collect();
        }
        Some(source)
    }

    fn function(&self, node: Node<'a>) -> Option<Function<'a>> {
        let name = match node.kind() {
            "function_definition"
            | "function_declaration"
            | "function_item"
            | "method_definition"
            | "method_declaration" => node.child_by_field_name("name")?,
            // These have the name of what they are assigned to.
            "arrow_function" | "function_expression" | "lambda" => {
                let holder = node.parent()?;
                ["name", "key", "left"].iter().find_map(|field| holder.child_by_field_name(field))?
            }
            _ => return None,
        };
        let name = self.text_of(name).rsplit('.').next()?;
        Some(Function { node, name, body: node.child_by_field_name("body")? })
    }

    /// Returns the nodes of the given kinds.
    pub fn all(&self, kinds: &[&str]) -> impl Iterator<Item = Node<'a>> {
        self.nodes.iter().copied().filter(move |node| kinds.contains(&node.kind()))
    }

    pub fn text_of(&self, node: Node<'_>) -> &'a str {
        syntax::text_of(node, self.text)
    }

    /// Returns the text of a node's field, which is empty if there is no such field.
    pub fn field(&self, node: Node<'_>, name: &str) -> &'a str {
        node.child_by_field_name(name).map_or("", |child| self.text_of(child))
    }

    /// Returns the last part of the name that a call or a macro goes to, which is empty for any other node.
    pub fn callee(&self, call: Node<'_>) -> &'a str {
        let field = match call.kind() {
            "call" | "call_expression" => "function",
            "method_invocation" => "name",
            "macro_invocation" => "macro",
            _ => return "",
        };
        self.field(call, field).rsplit(['.', ':']).next().unwrap_or_default()
    }

    pub fn is_test_code(&self, node: Node<'_>) -> bool {
        self.test_code.iter().any(|range| range.contains(&node.start_byte()))
    }

    /// Returns the decorators, annotations or attributes of a definition.
    pub fn attributes(&self, definition: Node<'_>) -> String {
        let mut attributes = String::new();
        if let Some(modifiers) = definition.named_child(0).filter(|first| first.kind() == "modifiers") {
            attributes += self.text_of(modifiers);
        }
        let mut previous = definition.prev_named_sibling();
        while let Some(node) = previous {
            if matches!(node.kind(), "decorator" | "attribute_item") {
                attributes += self.text_of(node);
            } else if !is_comment(node) {
                break;
            }
            previous = node.prev_named_sibling();
        }
        attributes
    }

    /// Returns the text of the comments in `node`.
    pub fn comments(&self, node: Node<'_>) -> String {
        let comments = nodes_under(node).into_iter().filter(|node| is_comment(*node));
        comments.map(|comment| self.text_of(comment)).collect::<Vec<_>>().join("\n")
    }

    /// Returns the innermost function that `node` is part of.
    pub fn function_around(&self, node: Node<'_>) -> Option<&Function<'a>> {
        let begun =
            self.functions.partition_point(|function| function.node.start_byte() <= node.start_byte());
        self.functions[..begun].iter().rfind(|function| function.node.end_byte() >= node.end_byte())
    }

    /// Whether `node` is a value that is written out in full, such as `-1`, `None` or `Ok(vec![1, 2])`.
    pub fn is_literal(&self, node: Node<'_>) -> bool {
        const WRAPPERS: [&str; 13] = [
            "Ok",
            "Some",
            "None",
            "vec",
            "String",
            "from",
            "new",
            "to_string",
            "to_owned",
            "into",
            "List",
            "of",
            "undefined",
        ];
        let mut is_literal = true;
        syntax::walk(node, |part| {
            let is_name = part.kind().ends_with("identifier") || matches!(part.kind(), "this" | "self");
            let is_type_or_key = part.kind() == "type_identifier"
                || (part.kind() == "property_identifier"
                    && part.next_sibling().is_some_and(|next| next.kind() == ":"));
            is_literal &= !is_name || is_type_or_key || WRAPPERS.contains(&self.text_of(part));
            is_literal &= !part.kind().ends_with("statement") && !part.kind().ends_with("block");
            if is_literal { Visit::Enter } else { Visit::Skip }
        });
        is_literal
    }

    /// Returns the value of `body`, if all that it does is to return a value.
    pub fn returned<'n>(&self, body: Node<'n>) -> Option<Node<'n>> {
        let [only] = statements(body)[..] else { return None };
        if matches!(only.kind(), "return_statement" | "return_expression") {
            return children(only).first().copied();
        }
        let is_last_expression = self.language == Language::Rust && !self.text_of(body).contains(';');
        let is_bare_expression = only == body && !body.kind().ends_with("statement");
        if is_last_expression || is_bare_expression { Some(only) } else { None }
    }

    /// Returns a sign that begins at `node`. `name` is what stays the same when the code is edited.
    pub fn sign(&self, kind: ShortcutKind, node: Node<'_>, name: &str) -> Sign {
        Sign::new(kind, self.path, syntax::line_of(node), self.text_of(node), name)
    }

    /// Returns the whole line on which `node` begins.
    pub fn line_around(&self, node: Node<'_>) -> &'a str {
        let start = node.start_byte().saturating_sub(node.start_position().column);
        text::head(self.text.get(start..).unwrap_or_default(), 1000).lines().next().unwrap_or_default()
    }
}

impl Sign {
    pub fn new(kind: ShortcutKind, path: &str, line: usize, code: &str, name: &str) -> Self {
        Self {
            shortcut: Shortcut { kind, path: path.into(), line, code: text::line(code, CODE_WIDTH) },
            whole: crc32fast::hash(compact(code).as_bytes()),
            name: compact(name),
            case: None,
            rule: None,
        }
    }
}

/// Whether the file is input to a test, which may be as faulty as the test needs.
pub fn is_test_data(path: &str) -> bool {
    path.split('/').any(|part| matches!(part, "testdata" | "fixtures" | "__fixtures__"))
}

/// Whether the file shows or measures the product, and is no part of it.
pub fn is_example(path: &str) -> bool {
    path.split('/')
        .any(|part| matches!(part, "docs" | "bench" | "benches" | "benchmarks") || part.ends_with("examples"))
}

/// Returns code without white space, and with one kind of quotes.
pub fn compact(code: &str) -> String {
    code.split_whitespace().collect::<String>().replace('\'', "\"")
}

/// Returns `top` and the named nodes under it.
pub fn nodes_under(top: Node<'_>) -> Vec<Node<'_>> {
    let mut nodes = Vec::new();
    syntax::walk(top, |node| {
        if node.is_named() {
            nodes.push(node);
        }
        Visit::Enter
    });
    nodes
}

fn depth(nodes: &[Node<'_>]) -> usize {
    let mut open_until: Vec<usize> = Vec::new();
    let mut deepest = 0;
    for node in nodes {
        while open_until.last().is_some_and(|end| *end <= node.start_byte()) {
            open_until.pop();
        }
        open_until.push(node.end_byte());
        deepest = deepest.max(open_until.len());
    }
    deepest
}

pub fn is_comment(node: Node<'_>) -> bool {
    matches!(node.kind(), "comment" | "line_comment" | "block_comment")
}

/// Returns the named children of a node, without comments.
pub fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).filter(|child| !is_comment(*child)).collect()
}

/// Returns the statements of a body that do something, which leaves out `pass`, `...` and docstrings. A statement that
/// is one expression is given as that expression, and a body that is no block is its own only statement.
pub fn statements(body: Node<'_>) -> Vec<Node<'_>> {
    let is_block = matches!(body.kind(), "block" | "statement_block" | "statement_list");
    let mut listed = if is_block { children(body) } else { vec![body] };
    if let [list] = listed[..]
        && list.kind() == "statement_list"
    {
        listed = children(list);
    }
    let mut statements = Vec::new();
    for statement in listed {
        let is_wrapped = statement.kind() == "expression_statement";
        let inner = if is_wrapped { statement.named_child(0).unwrap_or(statement) } else { statement };
        let is_docstring = is_wrapped && inner.kind() == "string";
        if !is_docstring && !matches!(inner.kind(), "pass_statement" | "empty_statement" | "ellipsis") {
            statements.push(inner);
        }
    }
    statements
}
