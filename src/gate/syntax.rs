//! Parses source files with tree-sitter, and walks their syntax trees.
//!
//! The text may be anything that an agent wrote. So a parse is bounded in size and in work, and no walk recurses.

use std::ops::ControlFlow;

pub use tree_sitter::{Node, Tree};
use tree_sitter::{ParseOptions, ParseState, Parser};

/// A larger file is not parsed. It is hardly written by hand.
const MAX_BYTES: usize = 1 << 20;
/// The parser reports its progress about every hundred steps, and is stopped after this many reports. A count, unlike
/// a clock, gives the same answer on every machine.
const MAX_PROGRESS_REPORTS: u32 = 50_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Python,
    /// JavaScript, with or without JSX.
    JavaScript,
    TypeScript,
    Tsx,
    Rust,
    Go,
    Java,
}

impl Language {
    /// Returns the language of the file at `path`, by its extension.
    pub fn of(path: &str) -> Option<Self> {
        match path.rsplit_once('.')?.1 {
            "py" => Some(Self::Python),
            "js" | "jsx" | "mjs" | "cjs" => Some(Self::JavaScript),
            "ts" | "mts" | "cts" => Some(Self::TypeScript),
            "tsx" => Some(Self::Tsx),
            "rs" => Some(Self::Rust),
            "go" => Some(Self::Go),
            "java" => Some(Self::Java),
            _ => None,
        }
    }

    /// Whether this is JavaScript or TypeScript, whose grammars share most kinds of node.
    pub fn is_javascript_like(self) -> bool {
        matches!(self, Self::JavaScript | Self::TypeScript | Self::Tsx)
    }

    /// Parses `text`, or returns `None` if it is too large or takes too much work. Text with a syntax error still has
    /// a tree, with error nodes in it.
    pub fn parse(self, text: &str) -> Option<Tree> {
        if text.len() > MAX_BYTES {
            return None;
        }
        let mut parser = Parser::new();
        parser.set_language(&self.grammar()).ok()?;
        let mut reports = 0;
        let mut on_progress = |_: &ParseState| {
            reports += 1;
            if reports > MAX_PROGRESS_REPORTS { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let options = ParseOptions::new().progress_callback(&mut on_progress);
        let mut read = |offset: usize, _| text.as_bytes().get(offset..).unwrap_or_default();
        parser.parse_with_options(&mut read, None, Some(options))
    }

    fn grammar(self) -> tree_sitter::Language {
        match self {
            Self::Python => tree_sitter_python::LANGUAGE.into(),
            Self::JavaScript => tree_sitter_javascript::LANGUAGE.into(),
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into(),
            Self::Tsx => tree_sitter_typescript::LANGUAGE_TSX.into(),
            Self::Rust => tree_sitter_rust::LANGUAGE.into(),
            Self::Go => tree_sitter_go::LANGUAGE.into(),
            Self::Java => tree_sitter_java::LANGUAGE.into(),
        }
    }
}

/// Where a walk goes after a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visit {
    /// On to the node's children.
    Enter,
    /// Past the node and all that is in it.
    Skip,
}

/// Calls `visit` for `top` and the nodes under it, in the order of the text. Punctuation and keywords are nodes too.
pub fn walk<'tree>(top: Node<'tree>, mut visit: impl FnMut(Node<'tree>) -> Visit) {
    let mut cursor = top.walk();
    loop {
        if visit(cursor.node()) == Visit::Enter && cursor.goto_first_child() {
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return;
            }
        }
    }
}

/// Returns the part of `text` that `node` stands for.
pub fn text_of<'text>(node: Node<'_>, text: &'text str) -> &'text str {
    text.get(node.byte_range()).unwrap_or_default()
}

/// Returns the number of the line on which `node` begins, from 1.
pub fn line_of(node: Node<'_>) -> usize {
    node.start_position().row + 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_language_is_known_by_its_path_and_parsed() {
        for (path, text) in [
            ("a.py", "\u{feff}def f():\r\n    return 'é'\r\n"),
            ("a.jsx", "const f = () => <b>{1}</b>;"),
            ("a.mts", "const f = <T>(x: T): T => x;"),
            ("a.tsx", "const f = (x: number) => <b>{x}</b>;"),
            ("a.rs", "fn f() -> u8 { 1 }"),
            ("a.go", "package a\nfunc f() int { return 1 }\n"),
            ("A.java", "class A { int f() { return 1; } }"),
        ] {
            let tree = Language::of(path).unwrap().parse(text).unwrap();
            assert!(!tree.root_node().has_error(), "{path}");
        }
        assert_eq!(Language::of("a.py/README"), None);
    }

    #[test]
    fn a_walk_stays_under_its_top_and_out_of_what_it_skips() {
        let text = "a(b, c(d))\ne\n";
        let tree = Language::Python.parse(text).unwrap();
        let mut names = Vec::new();
        walk(tree.root_node().child(0).unwrap(), |node| {
            if node.kind() == "identifier" {
                names.push(text_of(node, text));
            }
            if text_of(node, text) == "c(d)" { Visit::Skip } else { Visit::Enter }
        });
        assert_eq!(names, ["a", "b"]);
    }

    #[test]
    fn deep_nesting_is_walked_and_a_huge_file_is_not_parsed() {
        let text = format!("x = {}1{}", "[".repeat(20_000), "]".repeat(20_000));
        let tree = Language::JavaScript.parse(&text).unwrap();
        let mut arrays = 0;
        walk(tree.root_node(), |node| {
            arrays += usize::from(node.kind() == "array");
            Visit::Enter
        });
        assert_eq!(arrays, 20_000);
        assert!(Language::Python.parse(&"x = 1\n".repeat(200_000)).is_none());
    }
}
