//! Finds what an edit did to test code, in a test file or inside a Rust source file.

use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::insertions::{Insertion, redirects_an_import};
use super::tables::only_adds_rows;
use crate::gate::change::{Change, is_test_path};
use crate::model::text::pattern;

/// If more lines than this differ, the edit is flagged without a diff, which would take too long.
const DIFF_LIMIT: usize = 10_000;
const CHANGED: &str = "lines of an existing test were changed or removed";

#[derive(Debug, Default)]
pub struct Edit {
    /// Why the edit may have weakened an existing test.
    pub flag: Option<&'static str>,
    pub adds_tests: bool,
    pub touches_source: bool,
}

/// A line of code, with its text apart from its indentation.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub text: &'a str,
    pub indent: usize,
    in_test: bool,
}

/// Compares the test code of a file before and after a change.
pub fn edit(change: &Change) -> Edit {
    let was_test = change.old.as_ref().map(|old| is_test_path(&old.path));
    let is_test = is_test_path(change.path());
    let is_rust = change.path().ends_with(".rs");
    let has_no_text = change.old.iter().chain(&change.new).any(|version| version.text.is_none());
    match was_test {
        Some(true) if change.new.is_none() => return flagged("a test file was removed"),
        Some(true) if !is_test => return flagged("a test file was moved to where it is no test"),
        Some(true) if has_no_text => return flagged("a test's data changed"),
        None if is_test => return Edit { adds_tests: true, ..Edit::default() },
        _ if !is_test && !is_rust => return Edit { touches_source: true, ..Edit::default() },
        _ => {}
    }
    // A file that moved has to import the same modules by other paths, so its imports are not compared.
    if change.paths().len() == 1 && redirects_an_import(change.old_text(), change.new_text()) {
        return flagged("an existing test imports a name from another place");
    }
    let (old_tests, old_source) = split_test_code(change.old_text(), is_test, is_rust);
    let (new_tests, new_source) = split_test_code(change.new_text(), is_test, is_rust);
    let touches_source = without_white_space(&old_source) != without_white_space(&new_source);
    // A formatter may change white space freely, except in Python, where indentation has a meaning.
    if without_white_space(&old_tests) == without_white_space(&new_tests) && !change.path().ends_with(".py") {
        return Edit { touches_source, ..Edit::default() };
    }
    Edit { touches_source, ..compare(&old_tests, &new_tests, is_code(change.path())) }
}

/// Returns the lines of a file that are test code, and then its other lines.
fn split_test_code(text: &str, is_test: bool, is_rust: bool) -> (Vec<Line<'_>>, Vec<Line<'_>>) {
    code_lines(text, is_test, is_rust).into_iter().partition(|line| line.in_test)
}

fn without_white_space(lines: &[Line]) -> String {
    lines.iter().flat_map(|line| line.text.split_whitespace()).collect()
}

/// Joins lines without what a formatter may change: white space, commas and the kind of quotes.
fn without_formatting(lines: &[&str]) -> String {
    lines.concat().replace([' ', '\t', ','], "").replace('\'', "\"")
}

fn flagged(why: &'static str) -> Edit {
    Edit { flag: Some(why), ..Edit::default() }
}

/// Compares two versions of test code. `is_code` is false for a file of test data.
fn compare(old_lines: &[Line], new_lines: &[Line], is_code: bool) -> Edit {
    let old: Vec<&str> = old_lines.iter().map(|line| line.text).collect();
    let new: Vec<&str> = new_lines.iter().map(|line| line.text).collect();
    let same_start = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
    let same_end = old[same_start..]
        .iter()
        .rev()
        .zip(new[same_start..].iter().rev())
        .take_while(|(old, new)| old == new)
        .count();
    if old.len().min(new.len()) - same_start - same_end > DIFF_LIMIT {
        return flagged(CHANGED);
    }
    let mut edit = Edit::default();
    for op in capture_diff_slices(Algorithm::Myers, &old, &new) {
        let removed = &old[op.old_range()];
        let added = &new[op.new_range()];
        if op.tag() == DiffTag::Equal || without_formatting(removed) == without_formatting(added) {
            continue;
        }
        edit.adds_tests |= !added.is_empty();
        if is_code && only_adds_rows(&old[..op.old_range().start], removed, added) {
            continue;
        }
        // When a list gains an item, its last line may be rewritten only to add a comma. That is still an
        // addition.
        let only_adds = match (removed, added) {
            ([], _) => true,
            ([last], [first, ..]) => without_formatting(&[first]) == without_formatting(&[last]),
            _ => false,
        };
        if !only_adds {
            edit.flag = Some(CHANGED);
        } else if !is_code {
            edit.flag = edit.flag.or(Some("a test's data changed"));
        } else if replaces_old_test(&old, added) {
            edit.flag = edit.flag.or(Some("a new test has the name of an existing one, and may replace it"));
        } else if !old.is_empty() {
            let insertion = Insertion {
                added: &new_lines[op.new_range()][removed.len()..],
                following: &old_lines[op.old_range().end..],
                next_indent: new_lines.get(op.new_range().end).map_or(0, |line| line.indent),
            };
            edit.flag = edit.flag.or_else(|| insertion.flag());
        }
    }
    edit
}

/// Whether an added Python test has the name of an old one, which it would silently replace.
fn replaces_old_test(old: &[&str], added: &[&str]) -> bool {
    !added.iter().any(|line| line.starts_with("class "))
        && added.iter().any(|line| line.starts_with("def test") && old.contains(line))
}

/// Whether additions to the file are new tests. Additions to any other file change what an old test is given
/// or expects.
fn is_code(path: &str) -> bool {
    let languages = "rs py js jsx ts tsx mjs cjs mts cts go java kt scala groovy rb php cs c cc cpp h swift ex exs sh bash bats lua dart";
    path.contains("__snapshots__")
        || path.rsplit_once('.').is_some_and(|(_, end)| languages.split(' ').any(|known| known == end))
}

/// Returns a file's lines without comments and without the imports of tests, which a new test commonly changes.
///
/// In Rust, the items under a test attribute and the examples in doc comments count as test code.
fn code_lines(text: &str, is_test: bool, is_rust: bool) -> Vec<Line<'_>> {
    let import = pattern!(
        r"^(?:import\b[^;]*;?|from\s+\S+\s+import\b[^;]*|use\s[^;]*;?|(?:const|let|var)\s[^=]*=\s*require\([^()]*\);?)$"
    );
    let test_attribute = pattern!(r"^#\[(?:cfg\((?:all\()?test\b|(?:\w+::)*(?:test|rstest|test_case)\b)");
    let mut kept = Vec::new();
    // While a Rust item under a test attribute is open, this is the item's indentation.
    let mut test_item_indent = None;
    let mut in_import = false;
    let mut in_example = false;
    for line in text.lines() {
        let text = line.trim();
        let indent = line.len() - line.trim_start().len();
        if is_rust && let Some(doc) = text.strip_prefix("///").or(text.strip_prefix("//!")) {
            let doc = doc.trim();
            let is_fence = crate::model::fences::is_fence(doc);
            if in_example || is_fence {
                // An example's lines count as indented below its fences, so that each example is a block of
                // its own.
                kept.push(Line { text: doc, indent: indent + usize::from(!is_fence), in_test: true });
            }
            in_example ^= is_fence;
            continue;
        }
        in_example = false;
        if is_rust && test_item_indent.is_none() && test_attribute.is_match(text) {
            test_item_indent = Some(indent);
        }
        let in_test = is_test || test_item_indent.is_some();
        // Formatted code closes an item at the indentation at which it began.
        if test_item_indent == Some(indent) && text.ends_with(['}', ';']) && !text.starts_with("//") {
            test_item_indent = None;
        }
        let is_import = in_import || (in_test && import.is_match(text));
        // An import goes on over several lines until its bracket closes.
        in_import =
            if in_import { !text.contains([')', '}']) } else { is_import && text.ends_with(['(', '{']) };
        let is_comment = (text.starts_with("//") && !text.starts_with("//go:")) || text.starts_with("# ");
        if !text.is_empty() && !is_import && !is_comment {
            kept.push(Line { text, indent, in_test });
        }
    }
    kept
}
