//! Tells the old diagnostics of one file from the new ones. Each old diagnostic excuses at most one.

use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Range;

use similar::{Algorithm, DiffTag};

use super::diagnostic::Diagnostic;
use crate::gate::change::Change;
use crate::model::text::{self, pattern};

/// The lines of a longer file are not compared, because that could take minutes.
const MAX_LINES: usize = 20_000;
/// In a longer run of changed lines, no line is looked for that shows an old diagnostic to be fixed.
const MAX_HUNK_LINES: usize = 200;
/// Two lines that are at least this similar, from 0 to 1, are taken for two versions of one line.
const SAME_LINE: f64 = 0.7;
/// A line that stands more than this many lines below the place of an old one has to compete with the line in that place.
const NEARBY_LINES: usize = 3;

/// How the lines of a file were changed. Lines are numbered from 1, and their indentation does not count.
pub(super) struct Edit<'a> {
    old: Vec<&'a str>,
    new: Vec<&'a str>,
    /// The indentation of each line, which is `None` for a blank line.
    old_indents: Vec<Option<usize>>,
    new_indents: Vec<Option<usize>>,
    /// The new number of each line that was kept, by its old number.
    kept: HashMap<usize, usize>,
    /// Each run of old lines that was replaced, with the new lines. Either may be empty.
    hunks: Vec<(Range<usize>, Range<usize>)>,
}

impl<'a> Edit<'a> {
    /// Returns `None` if the file's lines cannot be compared. Tools count a notebook's lines cell by cell.
    pub fn of(change: &'a Change) -> Option<Self> {
        let lines =
            |text: &'a Option<String>| Some(text.as_ref()?.lines().map(str::trim).collect::<Vec<_>>());
        let old = lines(&change.old.as_ref()?.text)?;
        let new = lines(&change.new.as_ref()?.text)?;
        if old.len().max(new.len()) > MAX_LINES || change.path().ends_with(".ipynb") {
            return None;
        }
        let mut kept = HashMap::new();
        let mut hunks = Vec::new();
        for operation in similar::capture_diff_slices(Algorithm::Patience, &old, &new) {
            let (tag, before, after) = operation.as_tag_tuple();
            let before = before.start + 1..before.end + 1;
            let after = after.start + 1..after.end + 1;
            if tag == DiffTag::Equal {
                kept.extend(before.zip(after));
            } else {
                hunks.push((before, after));
            }
        }
        let old_indents = indents(change.old_text());
        let new_indents = indents(change.new_text());
        Some(Self { old, new, old_indents, new_indents, kept, hunks })
    }

    /// Whether the change wrote the line that now has this number.
    pub fn wrote(&self, line: usize) -> bool {
        self.hunks.iter().any(|(_, after)| after.contains(&line))
    }

    /// Whether the line `new` is what the change made of the line `old`. The lines beside a hunk count too, since a
    /// diagnostic about a block moves to whatever becomes the block's first line.
    fn replaces(&self, old: usize, new: usize) -> bool {
        let is_near = |lines: &Range<usize>, line: usize| (lines.start - 1..=lines.end).contains(&line);
        self.hunks.iter().any(|(before, after)| {
            is_near(before, old)
                && is_near(after, new)
                && !self.became_another(old, new, after)
                && !self.is_in_another_block(old, new, after)
                && !self.was_mended_in_place(old, new, before, after)
        })
    }

    /// Whether the line `new` is in another function or block than the line `old` was. A block that was only put around
    /// the line, or taken away, does not count.
    fn is_in_another_block(&self, old: usize, new: usize, written: &Range<usize>) -> bool {
        let Some(old_indent) = indent_at(&self.old_indents, old) else { return false };
        let Some(new_indent) = indent_at(&self.new_indents, new) else { return false };
        let indent = old_indent.min(new_indent);
        let Some(old_opener) = block_opener(&self.old_indents, old, indent) else { return false };
        let Some(new_opener) = block_opener(&self.new_indents, new, indent) else { return false };
        // A signature that was wrapped ends with a line of its own, which opens no other block.
        if !written.contains(&new_opener) || line_at(&self.new, new_opener).starts_with([')', '{']) {
            return false;
        }
        self.kept.contains_key(&old_opener) || self.became_another(old_opener, new_opener, written)
    }

    /// Whether a line like the line `old` stands in its place, while the line `new` is well below that.
    fn was_mended_in_place(
        &self,
        old: usize,
        new: usize,
        before: &Range<usize>,
        after: &Range<usize>,
    ) -> bool {
        let place = after.start + old.saturating_sub(before.start);
        if !before.contains(&old) || new <= place + NEARBY_LINES {
            return false;
        }
        let old = text::head(line_at(&self.old, old), 200);
        let in_place = text::head(line_at(&self.new, place), 200);
        !old.starts_with(in_place.trim_end_matches(','))
            && strsim::normalized_levenshtein(old, in_place) >= SAME_LINE
    }

    /// Whether one of the lines `written` resembles the line `old` more than the line `new` does. The old diagnostic
    /// was then fixed there. A line that was only wrapped does not count.
    fn became_another(&self, old: usize, new: usize, written: &Range<usize>) -> bool {
        if self.kept.contains_key(&old) || written.len() > MAX_HUNK_LINES {
            return false;
        }
        let old = text::head(line_at(&self.old, old), 200);
        let likeness = |line| strsim::normalized_levenshtein(old, text::head(line_at(&self.new, line), 200));
        let own = likeness(new);
        let mut unwrapped = written.clone().filter(|line| !old.starts_with(line_at(&self.new, *line)));
        unwrapped.any(|line| {
            let other = likeness(line);
            other >= SAME_LINE && other > own
        })
    }
}

fn indents(text: &str) -> Vec<Option<usize>> {
    text.lines().map(|line| line.find(|c: char| !c.is_whitespace())).collect()
}

fn indent_at(indents: &[Option<usize>], number: usize) -> Option<usize> {
    *indents.get(number.wrapping_sub(1))?
}

/// Returns the nearest line above `line` that is indented less than `indent`.
fn block_opener(indents: &[Option<usize>], line: usize, indent: usize) -> Option<usize> {
    let mut above = (1..line).rev().take(MAX_HUNK_LINES);
    above.find(|number| indent_at(indents, *number).is_some_and(|other| other < indent))
}

fn line_at<'a>(lines: &[&'a str], number: usize) -> &'a str {
    lines.get(number.wrapping_sub(1)).copied().unwrap_or_default()
}

/// The diagnostics of one file that have no counterpart yet.
pub(super) struct Unmatched<'a> {
    pub old: Vec<&'a Diagnostic>,
    pub new: Vec<&'a Diagnostic>,
}

impl<'a> Unmatched<'a> {
    /// Removes each pair of an old and a new diagnostic that are the same, the surest pairs first. `edit` is `None` if
    /// the file is unchanged, or if its lines cannot be compared.
    pub fn pair_off(&mut self, edit: Option<&Edit<'_>>) {
        let line_now = |old: &Diagnostic| match edit {
            Some(edit) if old.line > 0 => edit.kept.get(&old.line).copied(),
            _ => Some(old.line),
        };
        self.pair_by(|old| (kind(old), line_now(old)), |new| (kind(new), Some(new.line)));
        // A message may name a type or a file that was renamed elsewhere.
        let spot = |found: &'a Diagnostic| {
            let rule = if found.rule.is_empty() { &found.message } else { &found.rule };
            (rule, found.is_warning, found.column)
        };
        self.pair_by(|old| (spot(old), line_now(old)), |new| (spot(new), Some(new.line)));
        let Some(edit) = edit else { return self.pair_by(kind, kind) };
        // The line was moved within its file.
        self.pair_by(
            |old| (kind(old), line_at(&edit.old, old.line)),
            |new| (kind(new), line_at(&edit.new, new.line)),
        );
        self.pair_where(kind, kind, |old, new| edit.replaces(old.line, new.line));
    }

    fn pair_by<K: Eq + Hash>(
        &mut self,
        old_key: impl Fn(&'a Diagnostic) -> K,
        new_key: impl Fn(&'a Diagnostic) -> K,
    ) {
        self.pair_where(old_key, new_key, |_, _| true);
    }

    /// Removes the pairs that have equal keys and that `fit`.
    fn pair_where<K: Eq + Hash>(
        &mut self,
        old_key: impl Fn(&'a Diagnostic) -> K,
        new_key: impl Fn(&'a Diagnostic) -> K,
        fit: impl Fn(&Diagnostic, &Diagnostic) -> bool,
    ) {
        let mut candidates = HashMap::<K, Vec<&Diagnostic>>::new();
        for old in self.old.drain(..) {
            candidates.entry(old_key(old)).or_default().push(old);
        }
        for new in std::mem::take(&mut self.new) {
            if let Some(alike) = candidates.get_mut(&new_key(new))
                && let Some(position) = alike.iter().position(|old| fit(old, new))
            {
                alike.remove(position);
            } else {
                self.new.push(new);
            }
        }
        self.old.extend(candidates.into_values().flatten());
        self.old.sort();
    }
}

/// Returns what a diagnostic says, without the numbers in its message, which may be lines or lengths.
fn kind(found: &Diagnostic) -> (String, bool) {
    let message = pattern!(r"\b\d+\b").replace_all(&found.message, "#");
    (format!("{} {message}", found.rule), found.is_warning)
}
