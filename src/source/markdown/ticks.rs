//! Says which marks of a Markdown plan to change.

use std::collections::HashSet;

use super::outline::Outline;
use super::{find, unique_ids, visible};
use crate::model::text::{self, pattern};
use crate::source::tick::Edit;

/// Ticks the open boxes of the tasks with these ids.
pub fn ticks(text: &str, ids: &HashSet<&str>) -> Vec<Edit> {
    let (_, found) = find(&outline(text));
    let wanted = found.iter().zip(unique_ids(&found)).filter(|(_, id)| ids.contains(id.as_str()));
    let mut edits = marks(text, wanted.flat_map(|(task, _)| task.boxes.iter().copied()), "x");
    edits.retain(|edit| !text[edit.span.clone()].eq_ignore_ascii_case("x"));
    edits
}

/// Empties every box.
pub fn blanks(text: &str) -> Vec<Edit> {
    let outline = outline(text);
    marks(text, outline.boxes_in(&(0..outline.lines.len())).map(|item| item.lines.start), " ")
}

fn outline(text: &str) -> Outline {
    Outline::new(visible::lines(&text::plain(text).lines().collect::<Vec<_>>()))
}

/// Puts `mark` into the box on each of these lines.
fn marks(text: &str, lines: impl Iterator<Item = usize>, mark: &str) -> Vec<Edit> {
    let starts: Vec<usize> = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
    let edit = |line: usize| {
        let start = *starts.get(line)?;
        let mut tokens = pattern!(r"<!--.*?-->|\[[ xX~-]\]").find_iter(text[start..].lines().next()?);
        let at = start + tokens.find(|token| token.as_str().starts_with('['))?.start() + 1;
        Some(Edit { span: at..at + 1, text: mark.to_owned() })
    };
    lines.filter_map(edit).collect()
}
