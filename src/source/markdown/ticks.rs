//! Works out the edits that tick or untick the boxes of a Markdown plan.

use std::collections::HashSet;

use super::outline::{Item, Outline};
use super::{find_tasks, states, unique_ids};
use crate::model::text::{self, pattern};
use crate::source::tick::Edit;

/// Returns the edits that tick the open boxes of the tasks with these ids. A box that also asks to push or
/// publish stays open.
pub fn ticks(text: &str, ids: &HashSet<&str>) -> Vec<Edit> {
    let outline = outline(text);
    let (_, found) = find_tasks(&outline);
    let wanted = found.iter().zip(unique_ids(&found)).filter(|(_, id)| ids.contains(id.as_str()));
    let lines: HashSet<usize> = wanted.flat_map(|(task, _)| task.boxes.iter().copied()).collect();
    let needs_tick = |item: &&Item| {
        lines.contains(&item.lines.start) && item.is_open_box() && !states::needs_a_person(&outline, item)
    };
    set_boxes(text, outline.items.iter().filter(needs_tick), "x")
}

/// Returns the edits that empty every box.
pub fn unticks(text: &str) -> Vec<Edit> {
    let outline = outline(text);
    set_boxes(text, outline.items.iter().filter(|item| item.is_box()), " ")
}

fn outline(text: &str) -> Outline {
    Outline::new(&text::plain(text).lines().collect::<Vec<_>>())
}

/// Returns the edits that put `sign` into the box of each item.
fn set_boxes<'a>(text: &str, items: impl Iterator<Item = &'a Item>, sign: &str) -> Vec<Edit> {
    let line_starts: Vec<usize> =
        [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
    let edit = |item: &Item| {
        let start = *line_starts.get(item.lines.start)?;
        // Comments are matched too, so that brackets inside a comment are not taken for the box.
        let mut tokens = pattern!(r"<!--.*?-->|\[[^\[\]]{{0,4}}\]").find_iter(text[start..].lines().next()?);
        let brackets = tokens.find(|token| token.as_str().starts_with('['))?;
        Some(Edit { span: start + brackets.start() + 1..start + brackets.end() - 1, text: sign.to_owned() })
    };
    items.filter_map(edit).collect()
}
