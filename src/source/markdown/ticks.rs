//! Says which marks of a Markdown plan to change.

use std::collections::HashSet;

use super::outline::{Item, Outline};
use super::{find, states, unique_ids, visible};
use crate::model::text::{self, pattern};
use crate::source::tick::Edit;

/// Ticks the open boxes of the tasks with these ids, but for those that also ask to push or publish.
pub fn ticks(text: &str, ids: &HashSet<&str>) -> Vec<Edit> {
    let outline = outline(text);
    let (_, found) = find(&outline);
    let wanted = found.iter().zip(unique_ids(&found)).filter(|(_, id)| ids.contains(id.as_str()));
    let lines: HashSet<usize> = wanted.flat_map(|(task, _)| task.boxes.iter().copied()).collect();
    let is_due = |item: &&Item| {
        lines.contains(&item.lines.start)
            && item.checkbox.is_some_and(|checkbox| !checkbox.ticked)
            && !states::needs_a_person(&outline, item)
    };
    marks(text, outline.items.iter().filter(is_due).map(|item| item.lines.start), "x")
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
        let mut tokens = pattern!(r"<!--.*?-->|\[[^\[\]]{{0,4}}\]").find_iter(text[start..].lines().next()?);
        let brackets = tokens.find(|token| token.as_str().starts_with('['))?;
        Some(Edit { span: start + brackets.start() + 1..start + brackets.end() - 1, text: mark.to_owned() })
    };
    lines.filter_map(edit).collect()
}
