//! Finds the tasks in a Markdown plan. Each line ends up in one task or in the preamble.
//!
//! The reader goes by lines, because a CommonMark parser closes a fence at the first nested one
//! and so loses the tasks that follow. `docs/plans.md` gives the rules.

mod blocks;
mod headings;
mod label;
mod layout;
mod links;
mod lists;
mod mentions;
mod names;
mod outline;
mod slips;
mod states;
#[cfg(test)]
mod tests;
mod ticks;
mod topic;
mod visible;
mod wishes;
mod wording;

use std::collections::HashMap;
use std::ops::Range;

use self::links::Links;
use self::outline::{Heading, Outline};
pub(super) use self::ticks::{blanks, ticks};
use self::topic::Topic;
pub(super) use self::wording::Wording;
use super::TITLE_WIDTH;
use super::mark::Mark;
use super::order::Unordered;
use crate::model::{CriterionSpec, Plan, Rule, Task, text};

/// A task as a rule finds it, before it has a unique id and a place in the order.
struct Found {
    id: Option<String>,
    title: String,
    lines: Range<usize>,
    done: bool,
    optional: bool,
    /// What its own first line, or that of a parent box, says became of it.
    mark: Option<Mark>,
    /// The lines of the boxes that say it is done.
    boxes: Vec<usize>,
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

/// The tasks and criteria of a text with `\n` line ends, in file order and without dependencies.
/// Only a file that shows nothing has no tasks.
pub fn read(text: &str) -> Plan {
    unordered(text).plan
}

/// The criteria in a ticket's description. Boxes there are never tasks.
pub fn ticket_criteria(text: &str) -> Vec<CriterionSpec> {
    let lines: Vec<&str> = text.lines().collect();
    wishes::read_ticket(&lines, &Outline::new(visible::lines(&lines)))
}

pub(super) fn unordered(text: &str) -> Unordered {
    let lines: Vec<&str> = text.lines().collect();
    let outline = Outline::new(visible::lines(&lines));
    let (rule, mut found) = find(&outline);
    let ids = unique_ids(&found);
    let Links { places, order, uses_after, mut warnings } = links::read(&outline, rule, &mut found, &ids);
    let refusal = slips::find(&outline, rule, &found, &mut warnings);
    let states = states::Reader::new(&lines, &outline, rule, &found, uses_after);
    let extents: Vec<_> = found.iter().map(|task| task.lines.clone()).zip(ids.iter().cloned()).collect();
    let task = |(found, id): (&Found, String)| {
        let title = text::line(&found.title, TITLE_WIDTH);
        let mut task = Task {
            optional: found.optional || (rule != Rule::WholeFile && is_left_to_user(&outline, found)),
            title: if title.is_empty() { format!("Task {id}") } else { title },
            body: passage(&lines[found.lines.clone()]),
            done: found.done,
            line: found.lines.start + 1,
            id,
            ..Task::default()
        };
        warnings.extend(states.read(found, &mut task));
        task
    };
    let tasks = found.iter().zip(ids).map(task).collect();
    let plan = Plan {
        title: outline.title.as_deref().map(|title| text::line(title, TITLE_WIDTH)),
        preamble: preamble(&lines, &found),
        tasks,
        rule,
        criteria: wishes::read(&lines, &outline, &extents),
        order,
        branch: None,
        warnings,
    };
    Unordered { plan, places, refusal }
}

/// A title from outside Markdown without its mark. It may be struck out all the same.
pub(super) fn split_mark(title: &str) -> (String, Option<Mark>) {
    match label::struck_words(title) {
        Some(words) => (words, Some(Mark::Cancelled)),
        None => Mark::take_from(title),
    }
}

fn find(outline: &Outline) -> (Rule, Vec<Found>) {
    let mut results = PRECEDENCE.iter().map(|(rule, find)| (*rule, find(outline)));
    results.find(|(_, found)| !found.is_empty()).unwrap_or_default()
}

/// Whether its heading, or one above it, makes a task optional or a check for a person.
fn is_left_to_user(outline: &Outline, task: &Found) -> bool {
    let is_title = |heading: &&Heading| heading.level == 1 && outline.title.as_ref() == Some(&heading.text);
    let is_box = task.boxes.first() == Some(&task.lines.start);
    outline.headings_over(task.lines.start).filter(|heading| !is_title(heading)).any(|heading| {
        heading.optional
            || (is_box
                && heading.topic == Topic::Criteria
                && heading.manual_from == Some(heading.lines.start))
    })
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
