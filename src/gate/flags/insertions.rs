//! Finds inserted lines that may keep an existing test from failing, although all of its own lines stay.

use std::collections::BTreeSet;

use super::test_code::Line;
use crate::model::text::pattern;

/// How many lines below a new binding are searched for a use of it. The limit keeps the time linear.
const MAX_LOOKAHEAD: usize = 500;

/// Lines that were inserted into test code, and the old lines after them.
pub struct Insertion<'a> {
    pub added: &'a [Line<'a>],
    pub following: &'a [Line<'a>],
    /// The indentation that the first of the `following` lines has after the change.
    pub next_indent: usize,
}

impl Insertion<'_> {
    /// Returns the flag that the insertion raises, if it raises one.
    pub fn flag(&self) -> Option<&'static str> {
        if self.adds_escape() {
            Some("an existing test gained a line that may keep it from failing")
        } else if self.encloses_old_lines() || self.splits_function() {
            Some("lines of an existing test were put inside a new block")
        } else if self.rebinds_name() {
            Some("a name that an existing test uses was given a new meaning")
        } else {
            None
        }
    }

    /// Whether an existing test gained a line that returns early, skips the test or catches its failure.
    fn adds_escape(&self) -> bool {
        const ESCAPE: &str = concat!(
            r#"(?i)(?:^|^if\b.*[\s:{]|;\s*)return\b|^try\b|^if\s*\(?\s*(?:false|0)\b|^/\*|catch_unwind|\bsuppress\b|"#,
            r"(?:^@.*|^|\b(?:pytest|unittest|mark|self|this|t|ctx|context)\.)skip|\bskip\s*:|SkipTest|",
            r"xfail|expectedFailure|should_panic|^#\[(?:ignore|cfg)|^@(?:Disabled|Ignore)|exit\s*\(|(?:^|[;&|]\s*)exit\b",
        );
        let opens_a_test = pattern!(
            r"\b(?:def|fn|func|function|class|void|fun|mod)\s+[\w(`]|\b(?:it|test|describe|Run)(?:\.\w+)*\s*[(`]|^(?:it|test|@test)\s"
        );
        let is_escape =
            |line: &Line| line.text == r#"""""# || pattern!("{ESCAPE}").is_match(&without_strings(line.text));
        let Some(new_test) =
            self.added.iter().position(|line| opens_a_test.is_match(&without_strings(line.text)))
        else {
            return self.added.iter().any(is_escape);
        };
        // The lines from a new test's first line on belong to the new test. So do the attributes and comments above.
        let is_attribute_or_comment = |line: &Line| line.text.starts_with(['@', '#', '/', '*']);
        self.added[..new_test].iter().any(|line| !is_attribute_or_comment(line) && is_escape(line))
    }

    /// Whether the old lines now stand inside a block that the insertion opens.
    fn encloses_old_lines(&self) -> bool {
        let Some(last) = self.added.last() else { return false };
        let Some(next) = self.following.first() else { return false };
        let is_indented_further = self.next_indent > next.indent
            && self.in_scope().any(|line| line.indent < self.next_indent && line.text.ends_with(['{', ':']));
        let is_enclosed_without_indent =
            last.text.ends_with('{') && last.indent >= self.next_indent && !next.text.starts_with('}');
        is_indented_further || is_enclosed_without_indent
    }

    /// Whether a new function opens inside an old function, and takes over the rest of its lines.
    fn splits_function(&self) -> bool {
        let opens = |line: &Line<'_>| {
            line.indent < self.next_indent
                && ["def ", "async def ", "fn ", "func ", "function "]
                    .iter()
                    .any(|word| line.text.starts_with(word))
        };
        // If a new test ends with the same lines as the test before it, a diff may show the insertion as
        // starting inside the old test. That is no split.
        let may_be_shifted =
            self.added.first().map(|line| line.text) == self.following.first().map(|line| line.text);
        !may_be_shifted && !self.following.is_empty() && self.in_scope().any(opens)
    }

    /// Whether the insertion gives a new value to a name that the old lines then read.
    fn rebinds_name(&self) -> bool {
        self.in_scope().any(|line| {
            let Some(name) = bound_name(line.text) else { return false };
            let mut block =
                self.following.iter().take(MAX_LOOKAHEAD).take_while(|old| old.indent >= line.indent);
            // If the old lines assign to the name before they read it, the new value has no effect.
            let first =
                block.find(|old| old.text.contains(name) && mentions(&without_strings(old.text), name));
            first.is_some_and(|old| bound_name(old.text) != Some(name))
        })
    }

    /// Returns the added lines whose block is still open where the old lines go on.
    fn in_scope(&self) -> impl Iterator<Item = &Line<'_>> {
        let mut min_indent = self.next_indent;
        self.added.iter().rev().filter(move |line| {
            min_indent = min_indent.min(line.indent);
            line.indent == min_indent
        })
    }
}

/// Returns a line with each string literal replaced by `''`.
pub(super) fn without_strings(line: &str) -> std::borrow::Cow<'_, str> {
    pattern!(r#""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"#).replace_all(line, "''")
}

/// Returns the name that a line defines or assigns to.
fn bound_name(line: &str) -> Option<&str> {
    let binding = pattern!(
        r"^(?:(?:let mut|let|const|var|def|fn|function|macro_rules!)\s+(\w+)|([\w.]+)\s*:?=[^=>].*[^,]$|([\w.]+) = \w$)"
    );
    let (_, [name]) = binding.captures(line)?.extract();
    if name == "_" { None } else { Some(name) }
}

/// Whether `text` uses `name` as a whole word, and not as a member of something other than `self`.
fn mentions(text: &str, name: &str) -> bool {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    text.match_indices(name).any(|(at, _)| {
        let before = text[..at].trim_end_matches("self.");
        !before.ends_with(|c| is_word(c) || c == '.' || c == ':')
            && !text[at + name.len()..].starts_with(is_word)
    })
}

/// Whether a name that a Python or JavaScript file imported now comes from somewhere else.
pub fn redirects_an_import(old: &str, new: &str) -> bool {
    let before = imports(old);
    let names: BTreeSet<&str> = before.iter().map(|(name, _)| *name).collect();
    imports(new).difference(&before).any(|(name, _)| names.contains(name))
}

/// Returns each name that a Python or JavaScript file imports, with its module.
fn imports(text: &str) -> BTreeSet<(&str, &str)> {
    let forms = [
        pattern!(r"(?m)^from\s+(?<module>\S+)\s+import\s+(?<names>\([^)]*\)|[^#\n]*)"),
        pattern!(r"(?m)^import (?<names>(?<module>[\w.]+)(?: as \w+)?)\s*$"),
        pattern!(r#"(?m)^import\s+(?<names>[\w\s{{}},*$]+?)\s+from\s+['"](?:node:)?(?<module>[^'"]+)"#),
        pattern!(
            r#"(?m)^(?:const|let|var)\s+(?<names>[\w\s{{}},:$]+?)\s*=\s*require\(['"](?:node:)?(?<module>[^'"]+)"#
        ),
    ];
    let mut found = BTreeSet::new();
    for import in forms.iter().flat_map(|form| form.captures_iter(text)) {
        let names = import.name("names").map_or("", |part| part.as_str());
        let module = import.name("module").map_or("", |part| part.as_str());
        // Of `a as b` and `a: b`, the last word is the name.
        let names = names.split([',', '(', ')', '{', '}']).filter_map(|item| item.split_whitespace().last());
        found.extend(names.filter(|name| *name != "*").map(|name| (name, module)));
    }
    found
}
