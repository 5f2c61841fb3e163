//! The rules that make a task of a heading and the text below it.

use std::ops::Range;

use super::label::{self, Checkbox, Kind, Label};
use super::outline::{Heading, Item, Outline};
use super::topic::Topic;
use super::{FoundTask, states};
use crate::model::fences::{self, Line};

type LabelledHeading<'a> = (&'a Heading, &'a Label);

/// Makes a task of each heading such as "Task 1".
pub fn tasks(outline: &Outline) -> Vec<FoundTask> {
    tasks_of_headings(outline, &shallowest(outline, Kind::Task, |_| true))
}

/// Makes a task of each heading such as "Phase 1", unless the phases only group boxes that are the tasks.
pub fn phases(outline: &Outline) -> Vec<FoundTask> {
    // An overview may list the phases that a later section spells out, so headings outside it come first.
    let mut phases = shallowest(outline, Kind::Phase, |heading| !heading.scope.background);
    if phases.is_empty() {
        phases = shallowest(outline, Kind::Phase, |_| true);
    }
    let found = tasks_of_headings(outline, &phases);
    let boxes = found.iter().flat_map(|phase| outline.boxes_in(&phase.lines));
    let (criteria, work): (Vec<_>, Vec<_>) = boxes.partition(|item| outline.scope(item).criteria);
    if criteria.len() >= work.len() { found } else { Vec::new() }
}

/// Makes a task of each numbered heading directly under a heading such as "Steps".
pub fn numbered_work(outline: &Outline) -> Vec<FoundTask> {
    let headings = shallowest(outline, Kind::Number, |heading| {
        let parent = heading.parent.map(|parent| &outline.headings[parent]);
        parent.is_some_and(|parent| {
            parent.topic == Topic::Work && !parent.scope.phase && !parent.scope.background
        })
    });
    if headings.len() >= 2 { tasks_of_headings(outline, &headings) } else { Vec::new() }
}

/// Makes a task of each numbered heading, if there are several and their numbers start at 0 or 1.
pub fn numbered(outline: &Outline) -> Vec<FoundTask> {
    let headings = shallowest(outline, Kind::Number, |heading| {
        let in_criteria = heading.parent.is_some_and(|parent| outline.headings[parent].scope.criteria);
        !heading.scope.background && !in_criteria
    });
    let starts_numbering = |label: &Label| label.id.split('.').all(|part| matches!(part.parse(), Ok(0 | 1)));
    match headings[..] {
        [(_, first), _, ..] if starts_numbering(first) => tasks_of_headings(outline, &headings),
        _ => Vec::new(),
    }
}

/// Makes one task of the whole file.
pub fn whole_file(outline: &Outline) -> Vec<FoundTask> {
    if outline.lines.iter().all(|line| matches!(line, Line::Blank | Line::Hidden)) {
        return Vec::new();
    }
    let lines = 0..outline.lines.len();
    let title_heading = if outline.title.is_some() { outline.headings.first() } else { None };
    let (title, marked_done) = match title_heading {
        Some(heading) => (heading.text.clone(), is_marked_done(outline, heading)),
        None => {
            let line = outline.first_text(lines.clone()).unwrap_or_default().trim_start_matches(['#', ' ']);
            let (_, text) = Checkbox::split(fences::without_list_marker(line));
            label::split_done_marks(text)
        }
    };
    let top = title_heading.map_or(0, |heading| heading.lines.start);
    let Progress { boxes, done } = progress(outline, &(top..lines.end));
    let done = done.unwrap_or(marked_done);
    vec![FoundTask { id: None, title, lines, done, optional: false, mark: None, boxes }]
}

/// Returns the wanted headings with this kind of id, at the shallowest level that has any.
fn shallowest(
    outline: &Outline,
    kind: Kind,
    is_wanted: impl Fn(&Heading) -> bool,
) -> Vec<LabelledHeading<'_>> {
    let labelled = outline.headings.iter().filter_map(|heading| Some((heading, heading.label.as_ref()?)));
    let mut found: Vec<_> =
        labelled.filter(|(heading, label)| label.kind == kind && is_wanted(heading)).collect();
    let level = found.iter().map(|(heading, _)| heading.level).min();
    found.retain(|(heading, _)| Some(heading.level) == level);
    found
}

/// Makes a task of each heading. A task runs up to the next task, so that another heading in its text cannot
/// cut it short.
fn tasks_of_headings(outline: &Outline, headings: &[LabelledHeading]) -> Vec<FoundTask> {
    let mut tasks = Vec::new();
    for (index, (heading, label)) in headings.iter().enumerate() {
        let end = headings.get(index + 1).map_or(heading.lines.end, |(next, _)| next.lines.start);
        let lines = heading.lines.start..end;
        let Progress { boxes, done } = progress(outline, &lines);
        tasks.push(FoundTask {
            id: Some(label.id.clone()),
            title: label.title.clone(),
            lines,
            done: done.unwrap_or_else(|| is_marked_done(outline, heading)),
            optional: false,
            mark: heading.mark.clone(),
            boxes,
        });
    }
    tasks
}

/// What the boxes of a task say.
struct Progress {
    /// The lines of the boxes that the driver ticks.
    boxes: Vec<usize>,
    /// Whether the task is done, or `None` if the boxes do not tell.
    done: Option<bool>,
}

fn progress(outline: &Outline, lines: &Range<usize>) -> Progress {
    let is_manual = |item: &Item| {
        let manual_from = item.section.and_then(|section| outline.headings[section].manual_from);
        item.labelled_manual || manual_from.is_some_and(|line| line > lines.start)
    };
    let all_ticked = |boxes: &[&Item]| boxes.iter().all(|item| item.is_ticked());
    let (manual, work): (Vec<_>, Vec<_>) =
        outline.boxes_in(lines).partition(|item| is_manual(item) || states::is_no_work(outline, item));
    // Manual checks often stay open on finished work. So they can show that a task is done, but never that it
    // is open.
    let done = if !work.is_empty() {
        Some(all_ticked(&work))
    } else if !manual.is_empty() && all_ticked(&manual) {
        Some(true)
    } else {
        None
    };
    Progress { boxes: work.iter().map(|item| item.lines.start).collect(), done }
}

/// Whether a heading, or the first line below it, has a done mark.
fn is_marked_done(outline: &Outline, heading: &Heading) -> bool {
    let first_line = outline.first_text(heading.lines.start + 1..heading.lines.end);
    // A mark on a subheading applies to that subsection only.
    heading.marked_done || first_line.is_some_and(|line| !line.starts_with('#') && label::says_done(line))
}
