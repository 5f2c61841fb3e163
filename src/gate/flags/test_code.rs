//! What an edit did to test code, in a test file or inside a source file.

use std::sync::LazyLock;

use regex::Regex;
use similar::{Algorithm, capture_diff_slices};

use super::disarm::{Insertion, redirects_an_import};
use super::regex;
use crate::gate::change::{Change, is_test_path};

/// Past this many lines that differ, finding the shortest edit would take too long.
const DIFF_LIMIT: usize = 10_000;
const CHANGED: &str = "lines of an existing test were changed or removed";

#[derive(Debug, Default)]
pub struct Edit {
    pub doubt: Option<&'static str>,
    pub adds_tests: bool,
    pub touches_source: bool,
}

/// A line that means something, without its spacing, which a formatter may change at will.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub text: &'a str,
    pub indent: usize,
    in_test: bool,
}

pub fn edit(change: &Change) -> Edit {
    let (was_test, is_test) =
        (change.old.as_ref().map(|old| is_test_path(&old.path)), is_test_path(change.path()));
    let is_rust = change.path().ends_with(".rs");
    let is_opaque = change.old.iter().chain(&change.new).any(|version| version.text.is_none());
    match was_test {
        Some(true) if change.new.is_none() => return doubt("a test file was removed"),
        Some(true) if !is_test => return doubt("a test file was moved to where it is no test"),
        Some(true) if is_opaque => return doubt("a test's data changed"),
        None if is_test => return Edit { adds_tests: true, ..Edit::default() },
        _ if !is_test && !is_rust => return Edit { touches_source: true, ..Edit::default() },
        _ => {}
    }
    // A file that moved has to reach the same modules by other paths.
    if change.paths().len() == 1 && redirects_an_import(change.old_text(), change.new_text()) {
        return doubt("an existing test imports a name from another place");
    }
    let (old, new) = (lines(change.old_text(), is_test, is_rust), lines(change.new_text(), is_test, is_rust));
    let of = |lines: &[Line<'_>], in_test: bool| -> String {
        lines
            .iter()
            .filter(|line| line.in_test == in_test)
            .flat_map(|line| line.text.split_whitespace())
            .collect()
    };
    let touches_source = of(&old, false) != of(&new, false);
    if of(&old, true) == of(&new, true) && !change.path().ends_with(".py") {
        return Edit { touches_source, ..Edit::default() };
    }
    let [old, new] = [old, new].map(|lines| lines.into_iter().filter(|l| l.in_test).collect::<Vec<_>>());
    Edit { touches_source, ..compare(&old, &new, is_code(change.path())) }
}

fn doubt(why: &'static str) -> Edit {
    Edit { doubt: Some(why), ..Edit::default() }
}

fn compare(old_lines: &[Line], new_lines: &[Line], is_code: bool) -> Edit {
    let [old, new] =
        [old_lines, new_lines].map(|lines| lines.iter().map(|line| line.text).collect::<Vec<_>>());
    let (old, new) = (&old[..], &new[..]);
    let same_start = old.iter().zip(new).take_while(|(old, new)| old == new).count();
    let same_end = old[same_start..]
        .iter()
        .rev()
        .zip(new[same_start..].iter().rev())
        .take_while(|(old, new)| old == new)
        .count();
    if old.len().min(new.len()) - same_start - same_end > DIFF_LIMIT {
        return doubt(CHANGED);
    }
    let mut edit = Edit::default();
    for op in capture_diff_slices(Algorithm::Myers, old, new)
        .iter()
        .filter(|op| op.tag() != similar::DiffTag::Equal)
    {
        let (removed, added) = (&old[op.old_range()], &new[op.new_range()]);
        let squeezed = |lines: &[&str]| lines.concat().replace([' ', '\t', ','], "").replace('\'', "\"");
        let (before, after) = (squeezed(removed), squeezed(added));
        if before == after {
            continue;
        }
        edit.adds_tests |= !added.is_empty();
        // A list of cases that gains one more has its last line rewritten, for the comma.
        let only_gains = removed.is_empty()
            || (removed.len() == 1 && added.first().is_some_and(|first| squeezed(&[first]) == before));
        if !only_gains {
            edit.doubt = Some(CHANGED);
        } else if !is_code {
            edit.doubt = edit.doubt.or(Some("a test's data changed"));
        } else if shadows(old, added) {
            edit.doubt =
                edit.doubt.or(Some("a new test has the name of an existing one, and may replace it"));
        } else if !old.is_empty() {
            let insertion = Insertion {
                added: &new_lines[op.new_range()][removed.len()..],
                following: &old_lines[op.old_range().end..],
                next_indent: new_lines.get(op.new_range().end).map_or(0, |line| line.indent),
            };
            edit.doubt = edit.doubt.or_else(|| insertion.doubt());
        }
    }
    edit
}

/// In Python a second function of one name silently replaces the first.
fn shadows(old: &[&str], added: &[&str]) -> bool {
    !added.iter().any(|line| line.starts_with("class "))
        && added.iter().any(|line| line.starts_with("def test") && old.contains(line))
}

/// New entries in these files are new tests. In any other, they change what an old test is given or expects.
fn is_code(path: &str) -> bool {
    let languages = "rs py js jsx ts tsx mjs cjs mts cts go java kt scala groovy rb php cs c cc cpp h swift ex exs sh bash bats lua dart";
    path.contains("__snapshots__")
        || path.rsplit_once('.').is_some_and(|(_, end)| languages.split(' ').any(|known| known == end))
}

/// Imports and comments are left out: adding a test commonly changes both.
fn lines(text: &str, is_test: bool, is_rust: bool) -> Vec<Line<'_>> {
    static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r#"^(?:import\b[^;]*;?|from\s+\S+\s+import\b[^;]*|use\s[^;]*;?|(?:const|let|var)\s[^=]*=\s*require\([^()]*\);?)$"#,
        )
    });
    static OPENS_TESTS: LazyLock<Regex> =
        LazyLock::new(|| regex(r"^#\[(?:cfg\((?:all\()?test\b|(?:\w+::)*(?:test|rstest|test_case)\b)"));
    let (mut kept, mut region, mut in_import, mut in_example) = (Vec::new(), None, false, false);
    for line in text.lines() {
        let (text, indent) = (line.trim(), line.len() - line.trim_start().len());
        let doc = text.strip_prefix("///").or(text.strip_prefix("//!")).map(str::trim).filter(|_| is_rust);
        if let Some(doc) = doc {
            let is_fence = crate::model::fences::is_fence(doc);
            if in_example || is_fence {
                // Each example is a block of its own, which its fences open and close.
                kept.push(Line { text: doc, indent: indent + usize::from(!is_fence), in_test: true });
            }
            in_example ^= is_fence;
            continue;
        }
        in_example = false;
        if is_rust && region.is_none() && OPENS_TESTS.is_match(text) {
            region = Some(indent);
        }
        let in_test = is_test || region.is_some();
        // Formatted code closes an item at the indentation at which it began.
        if region == Some(indent) && text.ends_with(['}', ';']) && !text.starts_with("//") {
            region = None;
        }
        let is_import = in_import || (in_test && IMPORT.is_match(text));
        in_import =
            is_import && if in_import { !text.contains([')', '}']) } else { text.ends_with(['(', '{']) };
        let is_comment = (text.starts_with("//") && !text.starts_with("//go:")) || text.starts_with("# ");
        if !text.is_empty() && !is_import && !is_comment {
            kept.push(Line { text, indent, in_test });
        }
    }
    kept
}
