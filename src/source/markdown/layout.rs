//! Tells which tasks a line of the plan is about, so that a dependency on that line goes to those tasks.

use super::FoundTask;
use super::label::{self, Label};
use super::names::{self, Names};
use super::outline::{Item, Outline};

pub struct Layout<'a> {
    pub outline: &'a Outline,
    pub found: &'a [FoundTask],
    pub names: Names,
}

impl Layout<'_> {
    /// Whether a line is the title of a group of tasks, or continues the title of a task that is a list item.
    pub fn is_title_text(&self, line: usize) -> bool {
        let item = self.last_item(line).filter(|item| item.lines.contains(&line));
        match self.task_at(line) {
            Some(task) => {
                let start = self.found[task].lines.start;
                line > start && item.is_some_and(|item| item.lines.start == start)
            }
            None => {
                self.outline.heading_at(line).is_some()
                    || item.is_some_and(|item| item.lines.start == line && item.is_box())
            }
        }
    }

    /// Returns the index of the task that a line is about. A task's lines run up to the next task, so they can
    /// include the opening of the next phase. Such lines are about no task.
    pub fn task_at(&self, line: usize) -> Option<usize> {
        let index = self.found.partition_point(|task| task.lines.start <= line).checked_sub(1)?;
        let lines = &self.found[index].lines;
        let is_under_own_heading =
            self.outline.heading_at(lines.start).is_none_or(|heading| heading.lines.contains(&line));
        if lines.contains(&line) && is_under_own_heading { Some(index) } else { None }
    }

    /// Returns the indexes of the tasks that a line is about: its own task, or else the tasks below the parent
    /// box or the heading that the line belongs to.
    pub fn owners(&self, line: usize) -> Vec<usize> {
        if let Some(task) = self.task_at(line) {
            return vec![task];
        }
        let next_task = names::tasks_within(self.found, &(0..line)).end;
        if next_task == self.found.len() {
            return Vec::new();
        }
        if let Some(parent) = self.box_around(line) {
            return match Label::parse(&label::words(&parent.text)) {
                Some(label) => self.names.get("", &label.id, next_task).to_vec(),
                None => Vec::new(),
            };
        }
        let Some(heading) = self.outline.headings_over(line).next() else { return Vec::new() };
        let tasks = names::tasks_within(self.found, &heading.lines);
        // A line above every task is about what the whole plan needs, which cannot be one of its tasks.
        let is_whole_plan = tasks.len() == self.found.len();
        if tasks.start == next_task && !is_whole_plan { tasks.collect() } else { Vec::new() }
    }

    /// Returns the innermost box whose lines include this line.
    fn box_around(&self, line: usize) -> Option<&Item> {
        let item = self.last_item(line)?;
        let nearest = if item.is_box() { item } else { self.outline.items.get(item.outer_box?)? };
        if nearest.lines.contains(&line) { Some(nearest) } else { None }
    }

    /// Returns the last list item that starts at or above a line.
    fn last_item(&self, line: usize) -> Option<&Item> {
        let items = &self.outline.items;
        items[..items.partition_point(|item| item.lines.start <= line)].last()
    }
}
