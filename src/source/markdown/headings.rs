//! The rules that make a task of a heading and the text below it.

use std::ops::Range;

use super::label::{self, Kind, Label};
use super::outline::{Heading, Item, Outline};
use super::topic::Topic;
use super::visible::Line;
use super::{Found, states};

type Labelled<'a> = (&'a Heading, &'a Label);

pub fn tasks(outline: &Outline) -> Vec<Found> {
    sections(outline, &shallowest(outline, Kind::Task, |_| true))
}

/// Phases are tasks unless they only group boxes that are.
pub fn phases(outline: &Outline) -> Vec<Found> {
    // An overview may name the phases that a later section spells out.
    let mut phases = shallowest(outline, Kind::Phase, |heading| !heading.scope.aside);
    if phases.is_empty() {
        phases = shallowest(outline, Kind::Phase, |_| true);
    }
    let found = sections(outline, &phases);
    let boxes = found.iter().flat_map(|phase| outline.boxes_in(&phase.lines));
    let (criteria, work): (Vec<_>, Vec<_>) = boxes.partition(|item| outline.scope(item).criteria);
    if criteria.len() >= work.len() { found } else { Vec::new() }
}

pub fn numbered_work(outline: &Outline) -> Vec<Found> {
    let headings = shallowest(outline, Kind::Number, |heading| {
        let parent = heading.parent.map(|parent| &outline.headings[parent]);
        parent.is_some_and(|it| it.topic == Topic::Work && !it.scope.phase && !it.scope.aside)
    });
    if headings.len() >= 2 { sections(outline, &headings) } else { Vec::new() }
}

pub fn numbered(outline: &Outline) -> Vec<Found> {
    let headings = shallowest(outline, Kind::Number, |heading| {
        let in_criteria = heading.parent.is_some_and(|parent| outline.headings[parent].scope.criteria);
        !heading.scope.aside && !in_criteria
    });
    let is_first = |label: &Label| label.id.split('.').all(|part| matches!(part.parse(), Ok(0 | 1)));
    match headings[..] {
        [(_, first), _, ..] if is_first(first) => sections(outline, &headings),
        _ => Vec::new(),
    }
}

pub fn whole_file(outline: &Outline) -> Vec<Found> {
    if outline.lines.iter().all(|line| matches!(line, Line::Blank | Line::Hidden)) {
        return Vec::new();
    }
    let lines = 0..outline.lines.len();
    let heading = outline.headings.first().filter(|_| outline.title.is_some());
    let (title, marked) = heading.map(|it| (it.text.clone(), is_marked(outline, it))).unwrap_or_else(|| {
        let line = outline.first_text(lines.clone()).unwrap_or_default().trim_start_matches(['#', ' ']);
        let text = label::list_marker(line).map_or(line, |(_, text)| text);
        label::words(label::Checkbox::split(text).1)
    });
    let top = heading.map_or(0, |heading| heading.lines.start);
    let (boxes, ticked) = progress(outline, &(top..lines.end));
    vec![Found { id: None, title, lines, done: ticked.unwrap_or(marked), optional: false, mark: None, boxes }]
}

/// The wanted headings with this kind of id, at the shallowest level that has any.
fn shallowest(outline: &Outline, kind: Kind, wanted: impl Fn(&Heading) -> bool) -> Vec<Labelled<'_>> {
    let labelled = outline.headings.iter().filter_map(|heading| Some((heading, heading.label.as_ref()?)));
    let mut found: Vec<_> =
        labelled.filter(|(heading, label)| label.kind == kind && wanted(heading)).collect();
    let level = found.iter().map(|(heading, _)| heading.level).min();
    found.retain(|(heading, _)| Some(heading.level) == level);
    found
}

/// A task runs to the next one, so that a stray heading in its text cannot cut it short.
fn sections(outline: &Outline, headings: &[Labelled]) -> Vec<Found> {
    let section = |(index, (heading, label)): (usize, &Labelled)| {
        let end = headings.get(index + 1).map_or(heading.lines.end, |(next, _)| next.lines.start);
        let lines = heading.lines.start..end;
        let (boxes, ticked) = progress(outline, &lines);
        let done = ticked.unwrap_or_else(|| is_marked(outline, heading));
        Found {
            id: Some(label.id.clone()),
            title: label.title.clone(),
            lines,
            done,
            optional: false,
            mark: heading.mark.clone(),
            boxes,
        }
    };
    headings.iter().enumerate().map(section).collect()
}

/// The boxes in these lines that are the driver's to tick, and what all of them say about being done.
fn progress(outline: &Outline, lines: &Range<usize>) -> (Vec<usize>, Option<bool>) {
    let is_manual = |item: &&Item| {
        let from = item.section.and_then(|section| outline.headings[section].manual_from);
        item.labelled_manual || from.is_some_and(|line| line > lines.start)
    };
    let ticked = |boxes: &[&Item]| boxes.iter().all(|item| item.checkbox.is_some_and(|it| it.ticked));
    // Manual checks often stay open on finished work, so they can only speak for it.
    let (manual, others): (Vec<_>, Vec<_>) =
        outline.boxes_in(lines).partition(|item| is_manual(item) || states::is_no_work(outline, item));
    let done = if others.is_empty() {
        (!manual.is_empty() && ticked(&manual)).then_some(true)
    } else {
        Some(ticked(&others))
    };
    (others.iter().map(|item| item.lines.start).collect(), done)
}

fn is_marked(outline: &Outline, heading: &Heading) -> bool {
    let first_line = outline.first_text(heading.lines.start + 1..heading.lines.end);
    // A mark on a subheading is that section's own.
    heading.marked_done || first_line.is_some_and(|line| !line.starts_with('#') && label::says_done(line))
}
