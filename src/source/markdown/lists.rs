//! The rules that make a task of a list item and what is nested in it.

use std::collections::{HashMap, HashSet};

use super::label::{Kind, Label, Title};
use super::outline::{Item, Outline};
use super::topic;
use super::{Found, names, states};
use crate::model::text;
use crate::source::mark::Mark;

/// A list item with its first line taken apart.
struct Entry<'a> {
    item: &'a Item,
    words: String,
    label: Option<Label>,
    done: bool,
    mark: Option<Mark>,
}

impl<'a> Entry<'a> {
    fn new(outline: &Outline, item: &'a Item) -> Self {
        let below = || outline.first_text(item.lines.start + 1..item.lines.end).unwrap_or_default();
        let Title { words, is_done, mark } =
            Title::new(if item.text.is_empty() { below() } else { &item.text });
        let mark = mark.or_else(|| states::of_box(outline, item));
        let label = Label::parse(&words).filter(|label| label.kind != Kind::Phase);
        Self { item, words, label, done: item.checkbox.map_or(is_done, |checkbox| checkbox.ticked), mark }
    }

    fn id(&self) -> Option<&str> {
        self.label.as_ref().map(|label| label.id.as_str())
    }

    /// The task under the id that its text starts with.
    fn labelled(&self) -> Found {
        let title = self.label.as_ref().map_or(&self.words, |label| &label.title);
        Found { title: title.clone(), ..self.found(self.id().map(str::to_owned)) }
    }

    fn found(&self, id: Option<String>) -> Found {
        let optional = self.item.checkbox.is_some_and(|checkbox| checkbox.optional)
            || topic::is_optional(self.label.as_ref().map_or(&self.words, |label| &label.title));
        let boxes = self.item.checkbox.map(|_| self.item.lines.start).into_iter().collect();
        Found {
            id,
            title: self.words.clone(),
            lines: self.item.lines.clone(),
            done: self.done,
            optional,
            mark: self.mark.clone(),
            boxes,
        }
    }
}

pub fn boxes_with_ids(outline: &Outline) -> Vec<Found> {
    let is_work = |item: &Item| !outline.scope(item).criteria;
    let boxes = || outline.items.iter().filter(|item| item.checkbox.is_some());
    let mut entries: Vec<Entry> = boxes().map(|item| Entry::new(outline, item)).collect();
    // A plain number inside another box counts that box's steps.
    let is_step = |entry: &Entry, id: &str| entry.item.outer_box.is_some() && id.parse::<u32>().is_ok();
    entries.retain(|entry| entry.id().is_some_and(|id| !is_step(entry, id)));
    let work: Vec<&str> = entries.iter().filter(|entry| is_work(entry.item)).filter_map(Entry::id).collect();
    if work.len() < 2 || work.len() * 2 < boxes().filter(|item| is_work(item)).count() {
        return Vec::new();
    }
    // Under "Verification", a box that carries on the numbering is a task; one that starts over is not.
    let taken: HashSet<&str> = work.into_iter().flat_map(|id| ancestors(id).chain([id])).collect();
    let mut restarted = None;
    let tasks = entries.iter().filter(|entry| {
        if !is_work(entry.item) && entry.id().is_some_and(|id| taken.contains(id)) {
            restarted = Some(entry.item.section);
        }
        restarted != Some(entry.item.section)
    });
    let mut found = leaves(merge_repeats(tasks.map(Entry::labelled)));
    found.extend(boxes_without_ids(outline, &found));
    found.sort_by_key(|task| task.lines.start);
    found
}

/// The boxes that stand in one list with these tasks, and lack an id or have a mistyped one. Each is
/// named after the task above it: `T002a`, `T002b`.
fn boxes_without_ids(outline: &Outline, tasks: &[Found]) -> Vec<Found> {
    let outermost: Vec<&Item> =
        outline.items.iter().filter(|item| item.checkbox.is_some() && item.outer_box.is_none()).collect();
    let is_one_list = |above: &&Item, item: &&Item| {
        above.section == item.section && outline.first_text(above.lines.end..item.lines.start).is_none()
    };
    let mut added = Vec::new();
    for list in outermost.chunk_by(is_one_list) {
        if list.iter().all(|item| names::within(tasks, &item.lines).is_empty()) {
            continue;
        }
        let mut letter = b'a';
        for item in list {
            let inside = names::within(tasks, &item.lines);
            let entry = Entry::new(outline, item);
            if !inside.is_empty() {
                letter = b'a';
            } else if entry.label.is_none() && !entry.words.is_empty() {
                let above = tasks[..inside.start].last();
                if above.is_none_or(|above| above.lines.end <= item.lines.start) {
                    let above = above.and_then(|above| above.id.as_deref()).unwrap_or("0");
                    added.push(entry.found(Some(format!("{above}{}", char::from(letter)))));
                    letter = (letter + 1).min(b'z');
                }
            }
        }
    }
    added
}

/// Joins a line that an agent repeated when ticking it, and ends each task where the next one starts.
fn merge_repeats(tasks: impl Iterator<Item = Found>) -> Vec<Found> {
    let mut merged: Vec<Found> = Vec::new();
    for task in tasks {
        if let Some(last) = merged.last_mut() {
            let adjacent = last.lines.end >= task.lines.start;
            if adjacent && last.id == task.id && text::fold(&last.title) == text::fold(&task.title) {
                last.lines.end = last.lines.end.max(task.lines.end);
                last.done |= task.done;
                last.mark = last.mark.take().or(task.mark);
                last.boxes.extend(task.boxes);
                continue;
            }
            last.lines.end = last.lines.end.min(task.lines.start);
        }
        merged.push(task);
    }
    merged
}

/// Drops parents. They are known by id, as children are often not indented.
fn leaves(mut tasks: Vec<Found>) -> Vec<Found> {
    // The latest use of an id is the parent, since numbering may start over in each section.
    let mut latest: HashMap<String, usize> = HashMap::new();
    let mut parents = HashSet::new();
    for index in 0..tasks.len() {
        let id = tasks[index].id.clone().unwrap_or_default().to_ascii_lowercase();
        for &parent in ancestors(&id).filter_map(|ancestor| latest.get(ancestor)) {
            parents.insert(parent);
            tasks[index].optional |= tasks[parent].optional;
            if tasks[index].mark.is_none() {
                tasks[index].mark = tasks[parent].mark.clone();
            }
        }
        latest.insert(id, index);
    }
    tasks
        .into_iter()
        .enumerate()
        .filter(|(index, _)| !parents.contains(index))
        .map(|(_, task)| task)
        .collect()
}

/// `1` and `1.2` for `1.2.3`.
pub fn ancestors(id: &str) -> impl Iterator<Item = &str> {
    id.match_indices('.').map(|(at, _)| &id[..at])
}

pub fn boxes(outline: &Outline) -> Vec<Found> {
    let outermost = outline.items.iter().filter(|item| item.checkbox.is_some() && item.outer_box.is_none());
    identified(outline, outermost.filter(|item| !outline.scope(item).criteria))
}

pub fn numbered(outline: &Outline) -> Vec<Found> {
    let items: Vec<&Item> =
        outline.items.iter().filter(|item| item.number.is_some() && item.parent.is_none()).collect();
    // Prose may interrupt a list, so only a new section or a new start after a gap begins another.
    let continues = |above: &&Item, item: &&Item| {
        let unbroken = || outline.first_text(above.lines.end..item.lines.start).is_none();
        above.section == item.section && (item.number > above.number || unbroken())
    };
    let mut lists: Vec<&[&Item]> = items.chunk_by(continues).collect();
    lists.retain(|list| !outline.scope(list[0]).aside && !outline.scope(list[0]).criteria);
    if lists.len() > 1 {
        lists.retain(|list| outline.scope(list[0]).work);
    }
    let mut found = identified(outline, lists.iter().flat_map(|list| list.iter().copied()));
    // What stands between two items of a list is the first one's detail, indented or not.
    let pairs = lists.iter().flat_map(|list| list.windows(2));
    let next: HashMap<usize, usize> = pairs.map(|pair| (pair[0].lines.start, pair[1].lines.start)).collect();
    for task in &mut found {
        task.lines.end = next.get(&task.lines.start).copied().unwrap_or(task.lines.end);
    }
    if found.len() >= 2 { found } else { Vec::new() }
}

/// Makes tasks of items. Ids in their text, or else their numbers, are used if each has its own.
fn identified<'a>(outline: &Outline, items: impl Iterator<Item = &'a Item>) -> Vec<Found> {
    let is_placeholder = |entry: &Entry| entry.words.is_empty() && entry.item.lines.len() == 1;
    let entries: Vec<Entry> =
        items.map(|item| Entry::new(outline, item)).filter(|entry| !is_placeholder(entry)).collect();
    if identifies(entries.iter().map(Entry::id)) {
        return entries.iter().map(Entry::labelled).collect();
    }
    let numbers: Vec<_> = entries.iter().map(|entry| entry.item.number.map(|n| n.to_string())).collect();
    let usable = identifies(numbers.iter().map(Option::as_deref));
    entries.iter().zip(numbers).map(|(entry, number)| entry.found(number.filter(|_| usable))).collect()
}

/// Whether every task has an id, and no two have the same one.
fn identifies<'a>(ids: impl IntoIterator<Item = Option<&'a str>>) -> bool {
    let mut seen = HashSet::new();
    ids.into_iter().all(|id| id.is_some_and(|id| seen.insert(id)))
}
