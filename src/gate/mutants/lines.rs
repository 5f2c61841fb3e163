//! Compares the lines of a file before and after a change. White space and the kind of quotes do not count, so
//! indenting or formatting a line does not change it.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices_deadline};

/// A longer line is minified code or data.
const MAX_LINE_BYTES: usize = 500;
/// After this time, the lines that are still to be compared count as replaced.
const DIFF_TIME: Duration = Duration::from_secs(1);

/// The new and changed lines of a file, by their row from 0.
pub type AddedLines = BTreeMap<usize, AddedLine>;

pub struct AddedLine {
    pub sum: u32,
    /// How many earlier lines of the file have the same checksum.
    pub repeats: usize,
    pub indent: usize,
}

pub struct LineChanges {
    pub added: AddedLines,
    /// The checksums of the lines that were taken out.
    pub removed: Vec<u32>,
}

impl LineChanges {
    pub fn between(old: &str, new: &str) -> Self {
        let old_sums = sums(old);
        let new_sums = sums(new);
        let mut is_added = vec![false; new_sums.len()];
        let mut removed = Vec::new();
        for op in diff(&old_sums, &new_sums).into_iter().filter(|op| op.tag() != DiffTag::Equal) {
            removed.extend(old_sums.get(op.old_range()).unwrap_or_default());
            is_added.get_mut(op.new_range()).unwrap_or_default().fill(true);
        }

        let mut added = AddedLines::new();
        let mut seen = HashMap::<u32, usize>::new();
        for (row, (line, sum)) in new.lines().zip(new_sums).enumerate() {
            let repeats = seen.entry(sum).or_default();
            if is_added[row] && line.len() <= MAX_LINE_BYTES {
                let indent = line.len() - line.trim_start().len();
                added.insert(row, AddedLine { sum, repeats: *repeats, indent });
            }
            *repeats += 1;
        }
        Self { added, removed }
    }
}

/// Returns the number that line `line` of `old` has in `new`, or `None` if the line was changed or removed.
pub fn line_after(old: &str, new: &str, line: usize) -> Option<usize> {
    let row = line.checked_sub(1)?;
    let op = diff(&sums(old), &sums(new)).into_iter().find(|op| op.old_range().contains(&row))?;
    if op.tag() == DiffTag::Equal { Some(op.new_range().start + line - op.old_range().start) } else { None }
}

/// Whether the two texts differ in more than comments, blank lines and formatting.
pub fn differ_in_code(old: &str, new: &str) -> bool {
    fn code(text: &str) -> impl Iterator<Item = char> {
        let is_comment = |line: &str| {
            ["//", "/*", "*/", "* ", "# "].iter().any(|start| line.starts_with(start))
                || ["*", "#"].contains(&line)
        };
        text.lines().map(str::trim).filter(move |line| !is_comment(line)).flat_map(without_formatting)
    }
    !code(old).eq(code(new))
}

fn without_formatting(line: &str) -> impl Iterator<Item = char> {
    let kept = line.trim_end().trim_end_matches([',', ';']).chars().filter(|c| !c.is_whitespace());
    kept.map(|c| if c == '\'' { '"' } else { c })
}

fn sums(text: &str) -> Vec<u32> {
    let sum = |line| {
        let code = String::from_iter(without_formatting(line));
        // Formatters put whole statements in parentheses. One inside a line may change its meaning, and counts.
        crc32fast::hash(code.trim_start_matches('(').trim_end_matches(')').as_bytes())
    };
    text.lines().map(sum).collect()
}

fn diff(old: &[u32], new: &[u32]) -> Vec<DiffOp> {
    capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(Instant::now() + DIFF_TIME))
}
