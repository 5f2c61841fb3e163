//! Makes mutants: small bugs in the changed source lines, which the tests ought to notice.
//!
//! | To change | Go to |
//! |---|---|
//! | Which files are source | `paths.rs` |
//! | Which lines count as changed | `lines.rs` |
//! | Which code is left alone | `skip.rs` |
//! | What a mutant changes | `edits.rs`, and `returns.rs` for returned values |
//! | Which mutants are tried | `choose.rs` |
//! | What a run of the tests says about a mutant | `fate.rs` |

mod choose;
mod edits;
pub mod fate;
mod lines;
mod paths;
mod returns;
mod skip;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

pub use self::choose::choose;
use self::edits::{Edit, Kind};
use self::lines::LineChanges;
pub use self::lines::line_after;
pub use self::paths::Touched;
pub use self::skip::Exclusions;
use super::change::Change;
use super::syntax::Language;
use crate::model::mutants::{Fate, TriedMutant};
use crate::model::text;

/// No further file is parsed once a change has this many mutants to choose from.
const MAX_CANDIDATES: usize = 20_000;
/// How many characters of the code before and after a mutation are stored.
const SHOWN_WIDTH: usize = 80;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// One edit of one file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mutant {
    /// Tells the mutant from the others. It stays the same when the mutant's line moves.
    pub id: u32,
    pub file: String,
    kind: Kind,
    /// The row and the byte column at which the replaced code starts and ends, all from 0.
    start: (usize, usize),
    end: (usize, usize),
    before: String,
    after: String,
}

impl Mutant {
    pub fn line(&self) -> usize {
        self.start.0 + 1
    }

    /// Returns the file's `content` with the mutation. Its line ends, byte order mark and other bytes stay as they
    /// are. Returns `None` if the content does not have the expected code in that place, as with UTF-16.
    pub fn apply(&self, content: &[u8]) -> Option<Vec<u8>> {
        let start = offset(content, self.start)?;
        let end = offset(content, self.end)?;
        let replaced = std::str::from_utf8(content.get(start..end)?).ok()?;
        if replaced.replace("\r\n", "\n") != self.before {
            return None;
        }
        let line_end = if replaced.contains("\r\n") { "\r\n" } else { "\n" };
        let after = self.after.replace('\n', line_end);
        Some([&content[..start], after.as_bytes(), &content[end..]].concat())
    }

    /// Returns what the ledger keeps of the mutant.
    pub fn with_fate(&self, fate: Fate) -> TriedMutant {
        TriedMutant {
            id: self.id,
            file: self.file.clone(),
            line: self.line(),
            before: text::line(&self.before, SHOWN_WIDTH),
            after: text::line(&self.after, SHOWN_WIDTH),
            fate,
        }
    }
}

/// Returns where a row and a column of the decoded text are among the bytes of the file.
fn offset(content: &[u8], (row, column): (usize, usize)) -> Option<usize> {
    let line_start = match row.checked_sub(1) {
        Some(rows_between) => memchr::memchr_iter(b'\n', content).nth(rows_between)? + 1,
        None if content.starts_with(BYTE_ORDER_MARK) => BYTE_ORDER_MARK.len(),
        None => 0,
    };
    Some(line_start + column)
}

/// Gathers the mutants of a change, one file at a time.
pub struct Candidates {
    exclusions: Exclusions,
    /// Each mutant with the checksum of its line.
    found: Vec<(Mutant, u32)>,
    /// The checksums of the lines that the change took out of any source file.
    removed: HashSet<u32>,
}

impl Candidates {
    pub fn new(exclusions: Exclusions) -> Self {
        Self { exclusions, found: Vec::new(), removed: HashSet::new() }
    }

    pub fn add(&mut self, change: &Change) {
        let Some(language) = Language::of(change.path()) else { return };
        if !paths::is_worth_mutating(change) || self.found.len() >= MAX_CANDIDATES {
            return;
        }
        let text = change.new_text();
        let lines = LineChanges::between(change.old_text(), text);
        self.removed.extend(&lines.removed);
        for Edit { kind, node, after } in edits::on_lines(language, text, &lines.added, self.exclusions) {
            let start = (node.start_point.row, node.start_point.column);
            let Some(line) = lines.added.get(&start.0) else { continue };
            let column = start.1.saturating_sub(line.indent);
            let identity = format!("{} {} {} {column} {after}", change.path(), line.sum, line.repeats);
            let mutant = Mutant {
                id: crc32fast::hash(identity.as_bytes()),
                file: change.path().into(),
                kind,
                start,
                end: (node.end_point.row, node.end_point.column),
                before: text.get(node.start_byte..node.end_byte).unwrap_or_default().into(),
                after,
            };
            self.found.push((mutant, line.sum));
        }
    }

    /// Returns the mutants. A line that only moved, within its file or to another, has none.
    pub fn finish(self) -> Vec<Mutant> {
        let new = self.found.into_iter().filter(|(_, line)| !self.removed.contains(line));
        new.map(|(mutant, _)| mutant).collect()
    }
}
