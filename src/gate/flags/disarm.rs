//! Ways to keep a test from failing that leave every one of its lines in place.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::regex;
use super::test_code::Line;

/// How far below a new binding its use is looked for, so that the time stays linear.
const REACH: usize = 500;

/// Lines that were put into test code, and the old lines after them.
pub struct Insertion<'a> {
    pub added: &'a [Line<'a>],
    pub following: &'a [Line<'a>],
    /// The indentation that the first of those has now.
    pub next_indent: usize,
}

impl Insertion<'_> {
    pub fn doubt(&self) -> Option<&'static str> {
        if self.stops() {
            Some("an existing test gained a line that may keep it from failing")
        } else if self.encloses() || self.splits() {
            Some("lines of an existing test were put inside a new block")
        } else {
            self.rebinds().then_some("a name that an existing test uses was given a new meaning")
        }
    }

    fn stops(&self) -> bool {
        static OPENS_A_TEST: LazyLock<Regex> = LazyLock::new(|| {
            regex(
                r"\b(?:def|fn|func|function|class|void|fun|mod)\s+[\w(`]|\b(?:it|test|describe|Run)(?:\.\w+)*\s*[(`]|^(?:it|test|@test)\s",
            )
        });
        static STOPS: LazyLock<Regex> = LazyLock::new(|| {
            regex(concat!(
                r#"(?i)(?:^|^if\b.*[\s:{]|;\s*)return\b|^try\b|^if\s*\(?\s*(?:false|0)\b|^/\*|catch_unwind|\bsuppress\b|"#,
                r"(?:^@.*|^|\b(?:pytest|unittest|mark|self|this|t|ctx|context)\.)skip|\bskip\s*:|SkipTest|",
                r"xfail|expectedFailure|should_panic|^#\[(?:ignore|cfg)|^@(?:Disabled|Ignore)|exit\s*\(|(?:^|[;&|]\s*)exit\b",
            ))
        });
        // What follows a new test's first line is its own, and so are the marks above that line.
        let own = self.added.iter().position(|line| OPENS_A_TEST.is_match(&code(line.text)));
        let is_theirs = |line: &&Line| own.is_none() || !line.text.starts_with(['@', '#', '/', '*']);
        let mut lines = self.added[..own.unwrap_or(self.added.len())].iter().filter(is_theirs);
        lines.any(|line| line.text == r#"""""# || STOPS.is_match(&code(line.text)))
    }

    fn encloses(&self) -> bool {
        let (Some(last), Some(next)) = (self.added.last(), self.following.first()) else { return false };
        let is_pushed_in = self.next_indent > next.indent
            && self.in_scope().any(|line| line.indent < self.next_indent && line.text.ends_with(['{', ':']));
        let is_left_flat =
            last.text.ends_with('{') && last.indent >= self.next_indent && !next.text.starts_with('}');
        is_pushed_in || is_left_flat
    }

    /// A new function opens inside an old one, and takes the rest of its lines.
    fn splits(&self) -> bool {
        let opens = |line: &Line<'_>| {
            line.indent < self.next_indent
                && ["def ", "async def ", "fn ", "func ", "function "]
                    .iter()
                    .any(|word| line.text.starts_with(word))
        };
        // A new test that ends as the one before it does looks the same to a diff.
        let could_slide =
            self.added.first().map(|line| line.text) == self.following.first().map(|line| line.text);
        !could_slide && !self.following.is_empty() && self.in_scope().any(opens)
    }

    fn rebinds(&self) -> bool {
        self.in_scope().any(|line| {
            let Some(name) = bound(line.text) else { return false };
            let mut block = self.following.iter().take(REACH).take_while(|old| old.indent >= line.indent);
            // A test that sets the name again before it reads it loses nothing.
            let first = block.find(|old| old.text.contains(name) && mentions(&code(old.text), name));
            first.is_some_and(|old| bound(old.text) != Some(name))
        })
    }

    /// The added lines whose block is still open where the old lines go on.
    fn in_scope(&self) -> impl Iterator<Item = &Line<'_>> {
        let mut least = self.next_indent;
        self.added.iter().rev().filter(move |line| {
            least = least.min(line.indent);
            line.indent == least
        })
    }
}

/// A line without the text of its strings.
pub(super) fn code(line: &str) -> std::borrow::Cow<'_, str> {
    static STRING: LazyLock<Regex> = LazyLock::new(|| regex(r#""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"#));
    STRING.replace_all(line, "''")
}

/// The name that a line defines or assigns to.
fn bound(line: &str) -> Option<&str> {
    static BINDS: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"^(?:(?:let mut|let|const|var|def|fn|function|macro_rules!)\s+(\w+)|([\w.]+)\s*:?=[^=>].*[^,]$|([\w.]+) = \w$)",
        )
    });
    BINDS
        .captures(line)?
        .iter()
        .skip(1)
        .flatten()
        .next()
        .map(|name| name.as_str())
        .filter(|name| *name != "_")
}

fn mentions(code: &str, name: &str) -> bool {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    code.match_indices(name).any(|(at, _)| {
        let before = code[..at].trim_end_matches("self.");
        !before.ends_with(|c| is_word(c) || c == '.' || c == ':')
            && !code[at + name.len()..].starts_with(is_word)
    })
}

/// Whether a name that a Python or JavaScript file imported now comes from somewhere else.
pub fn redirects_an_import(old: &str, new: &str) -> bool {
    let before = imports(old);
    let names: BTreeSet<&str> = before.iter().map(|(name, _)| *name).collect();
    imports(new).difference(&before).any(|(name, _)| names.contains(name))
}

/// Each imported name with its module.
fn imports(text: &str) -> BTreeSet<(&str, &str)> {
    static FORMS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
        [
            r"(?m)^from\s+(?<module>\S+)\s+import\s+(?<names>\([^)]*\)|[^#\n]*)",
            r"(?m)^import (?<names>(?<module>[\w.]+)(?: as \w+)?)\s*$",
            r#"(?m)^import\s+(?<names>[\w\s{},*$]+?)\s+from\s+['"](?:node:)?(?<module>[^'"]+)"#,
            r#"(?m)^(?:const|let|var)\s+(?<names>[\w\s{},:$]+?)\s*=\s*require\(['"](?:node:)?(?<module>[^'"]+)"#,
        ]
        .map(regex)
    });
    let mut found = BTreeSet::new();
    for import in FORMS.iter().flat_map(|form| form.captures_iter(text)) {
        let [names, module] =
            ["names", "module"].map(|part| import.name(part).map_or("", |part| part.as_str()));
        // Of `a as b` and `a: b`, the last word is the name.
        let names = names.split([',', '(', ')', '{', '}']).filter_map(|item| item.split_whitespace().last());
        found.extend(names.filter(|name| *name != "*").map(|name| (name, module)));
    }
    found
}
