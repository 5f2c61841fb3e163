//! Finds the tasks in a Markdown plan. Each line ends up in one task or in the preamble.
//!
//! The reader goes by lines, because a CommonMark parser closes a fence at the first nested one
//! and so loses the tasks that follow. `docs/plans.md` gives the rules.

mod blocks;
mod headings;
mod label;
mod lists;
mod outline;
#[cfg(test)]
mod tests;
mod topic;
mod visible;
mod wishes;

use std::collections::HashMap;
use std::ops::Range;

use self::outline::Outline;
use crate::model::{Plan, Rule, Task, text};

const TITLE_WIDTH: usize = 200;

/// A task as a rule finds it, before it has a unique id and a place in the order.
struct Found {
    id: Option<String>,
    title: String,
    lines: Range<usize>,
    done: bool,
    optional: bool,
}

/// Gives a plan's tasks in file order and without overlap, or none if it has another shape.
type Finder = fn(&Outline) -> Vec<Found>;

const PRECEDENCE: [(Rule, Finder); 8] = [
    (Rule::TaskHeadings, headings::tasks),
    (Rule::BoxesWithIds, lists::boxes_with_ids),
    (Rule::PhaseHeadings, headings::phases),
    (Rule::NumberedHeadings, headings::numbered_work),
    (Rule::Boxes, lists::boxes),
    (Rule::NumberedHeadings, headings::numbered),
    (Rule::NumberedList, lists::numbered),
    (Rule::WholeFile, headings::whole_file),
];

/// Reads a plan from text with `\n` line ends. Only a file that shows nothing has no tasks.
pub fn read(text: &str) -> Plan {
    let lines: Vec<&str> = text.lines().collect();
    let outline = Outline::new(visible::lines(&lines));
    let (rule, found) = PRECEDENCE
        .iter()
        .map(|(rule, find)| (*rule, find(&outline)))
        .find(|(_, found)| !found.is_empty())
        .unwrap_or_default();
    let title = outline.title.as_deref().map(|title| text::line(title, TITLE_WIDTH));
    let places: Vec<_> = found.iter().map(|task| task.lines.clone()).zip(unique_ids(&found)).collect();
    let criteria = wishes::read(&lines, &outline, &places);
    Plan {
        title,
        preamble: preamble(&lines, &found),
        tasks: tasks(&lines, found),
        rule,
        criteria,
        ..Plan::default()
    }
}

fn tasks(lines: &[&str], found: Vec<Found>) -> Vec<Task> {
    let mut previous = None;
    let ids = unique_ids(&found);
    let task = |(found, id): (Found, String)| {
        let title = text::line(&found.title, TITLE_WIDTH);
        Task {
            title: if title.is_empty() { format!("Task {id}") } else { title },
            body: passage(&lines[found.lines.clone()]),
            done: found.done,
            optional: found.optional,
            depends_on: previous.replace(id.clone()).into_iter().collect(),
            joins_previous: false,
            line: found.lines.start + 1,
            id,
        }
    };
    found.into_iter().zip(ids).map(task).collect()
}

/// A repeated id gets a suffix: `2`, `2_2`, `2_3`. No id that is read from a plan has a `_`.
fn unique_ids(found: &[Found]) -> Vec<String> {
    let mut uses: HashMap<String, usize> = HashMap::new();
    let unique = |(index, task): (usize, &Found)| {
        let id = task.id.clone().unwrap_or_else(|| (index + 1).to_string());
        // Ids name files, and some file systems ignore case.
        let nth = *uses.entry(id.to_ascii_lowercase()).and_modify(|n| *n += 1).or_insert(1);
        if nth == 1 { id } else { format!("{id}_{nth}") }
    };
    found.iter().enumerate().map(unique).collect()
}

fn preamble(lines: &[&str], found: &[Found]) -> String {
    let starts = [0].into_iter().chain(found.iter().map(|task| task.lines.end));
    let ends = found.iter().map(|task| task.lines.start).chain([lines.len()]);
    let gaps = starts.zip(ends).map(|(start, end)| passage(&lines[start..end]));
    gaps.filter(|gap| !gap.is_empty()).collect::<Vec<_>>().join("\n\n")
}

/// The lines as one text, without blank lines at either end.
fn passage(lines: &[&str]) -> String {
    let blank = lines.iter().take_while(|line| line.trim().is_empty()).count();
    lines[blank..].join("\n").trim_end().to_owned()
}
