//! Tells which tasks a line of the plan speaks for.

use super::Found;
use super::label::{self, Label};
use super::names::{self, Names};
use super::outline::{Item, Outline};

pub struct Layout<'a> {
    pub outline: &'a Outline,
    pub found: &'a [Found],
    pub names: Names,
}

impl Layout<'_> {
    /// Whether a line is the title of a group, or carries on the title of a list item.
    pub fn is_lead(&self, line: usize) -> bool {
        let item = self.last_item(line).filter(|item| item.lines.contains(&line));
        let is_heading = self.outline.headings_over(line).next().is_some_and(|it| it.lines.start == line);
        match self.task_at(line).map(|at| self.found[at].lines.start) {
            Some(start) => line > start && item.is_some_and(|item| item.lines.start == start),
            None => {
                is_heading || item.is_some_and(|item| item.lines.start == line && item.checkbox.is_some())
            }
        }
    }

    /// The task that a line speaks for. The start of the next phase is in a task's text, but is not its own.
    pub fn task_at(&self, line: usize) -> Option<usize> {
        let at = self.found.partition_point(|task| task.lines.start <= line).checked_sub(1)?;
        let lines = &self.found[at].lines;
        let heading =
            self.outline.headings_over(lines.start).next().filter(|it| it.lines.start == lines.start);
        (lines.contains(&line) && heading.is_none_or(|it| it.lines.contains(&line))).then_some(at)
    }

    /// That task, or else the tasks of the parent box or the section that the line opens.
    pub fn owners(&self, line: usize) -> Vec<usize> {
        if let Some(at) = self.task_at(line) {
            return vec![at];
        }
        let (items, next) = (&self.outline.items, names::within(self.found, &(0..line)).end);
        let item = self.last_item(line);
        let parent = item.and_then(|item| item.checkbox.map(|_| item).or_else(|| items.get(item.outer_box?)));
        if let Some(parent) = parent.filter(|parent| parent.lines.contains(&line)) {
            let label = Label::parse(&label::words(&parent.text).0).filter(|_| next < self.found.len());
            return label.map(|label| self.names.get("", &label.id, next).to_vec()).unwrap_or_default();
        }
        let tasks = self.outline.headings_over(line).next().map(|it| names::within(self.found, &it.lines));
        // What the whole plan needs lies outside it.
        tasks
            .filter(|tasks| tasks.start == next && tasks.len() < self.found.len())
            .unwrap_or_default()
            .collect()
    }

    fn last_item(&self, line: usize) -> Option<&Item> {
        let items = &self.outline.items;
        items[..items.partition_point(|item| item.lines.start <= line)].last()
    }
}
