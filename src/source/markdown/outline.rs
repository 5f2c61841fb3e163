//! The headings and list items of a document, each with its place in the tree and its extent.

use std::ops::Range;

use super::label::{self, Checkbox, Kind, Label, Title};
use super::topic::{self, Scope, Topic};
use super::visible::Line;
use super::{slips, states};
use crate::model::text::pattern;
use crate::source::mark::Mark;

pub struct Outline {
    pub lines: Vec<Line>,
    pub title: Option<String>,
    pub headings: Vec<Heading>,
    pub items: Vec<Item>,
    /// What the plan's own key says that signs such as `[-]` mean.
    pub legend: Vec<(char, Mark)>,
}

pub struct Heading {
    /// Up to the next heading of its level or higher.
    pub lines: Range<usize>,
    pub level: usize,
    /// Without emphasis and done marks.
    pub text: String,
    pub label: Option<Label>,
    pub marked_done: bool,
    pub optional: bool,
    /// What it says became of its task, or of the tasks below it.
    pub mark: Option<Mark>,
    pub parent: Option<usize>,
    pub topic: Topic,
    pub scope: Scope,
    /// The line of the nearest Manual heading, this one included.
    pub manual_from: Option<usize>,
}

pub struct Item {
    /// With everything nested in it.
    pub lines: Range<usize>,
    pub indent: usize,
    pub number: Option<u32>,
    pub checkbox: Option<Checkbox>,
    /// The first line, without the marker and the box.
    pub text: String,
    /// The item that it is nested in.
    pub parent: Option<usize>,
    /// The nearest item around it that is a box.
    pub outer_box: Option<usize>,
    pub section: Option<usize>,
    /// It stands below a label such as `**Manual checks:**`.
    pub labelled_manual: bool,
}

impl Outline {
    pub fn new(mut lines: Vec<Line>) -> Self {
        slips::mend(&mut lines);
        let (headings, items) = blocks(&lines);
        let legend = states::legend(&lines);
        let mut outline = Self { lines, title: None, headings, items, legend };
        let wrapper = outline.wrapper();
        outline.take_title(wrapper);
        outline.link(wrapper);
        outline
    }

    pub fn scope(&self, item: &Item) -> Scope {
        item.section.map(|section| self.headings[section].scope).unwrap_or_default()
    }

    /// The last heading at or above a line.
    pub fn section_at(&self, line: usize) -> Option<usize> {
        self.headings.partition_point(|heading| heading.lines.start <= line).checked_sub(1)
    }

    /// The heading that a line is, or stands under, and those above it.
    pub fn headings_over(&self, line: usize) -> impl Iterator<Item = &Heading> {
        let nearest = self.section_at(line).map(|section| &self.headings[section]);
        std::iter::successors(nearest, |heading| self.headings.get(heading.parent?))
    }

    /// The boxes that start within these lines.
    pub fn boxes_in(&self, lines: &Range<usize>) -> impl Iterator<Item = &Item> {
        let index = |line: usize| self.items.partition_point(|item| item.lines.start < line);
        self.items[index(lines.start)..index(lines.end)].iter().filter(|item| item.checkbox.is_some())
    }

    /// The list item that starts on this line.
    pub fn item_at(&self, line: usize) -> Option<&Item> {
        self.items.get(self.items.binary_search_by_key(&line, |item| item.lines.start).ok()?)
    }

    /// The first text within these lines.
    pub fn first_text(&self, lines: Range<usize>) -> Option<&str> {
        self.lines[lines].iter().find_map(|line| match line {
            Line::Text { text, .. } if !is_rule(text) && !is_underline(text) => Some(text.as_str()),
            _ => None,
        })
    }

    /// The H1 that the whole plan sits under. It names the subject, so its words are no topic.
    fn wrapper(&self) -> Option<usize> {
        let last = self.headings.iter().rposition(|heading| heading.level == 1)?;
        let start = self.headings[last].lines.start;
        let leads = self.headings[..last].iter().all(|heading| heading.level == 1)
            && self.items.first().is_none_or(|item| item.lines.start > start);
        leads.then_some(last)
    }

    fn take_title(&mut self, wrapper: Option<usize>) {
        let Some(first) = self.headings.first_mut().filter(|heading| heading.level == 1) else { return };
        // "# Task 12: Login" is a title when it stands alone, and a task beside "# Task 13".
        if first.label.is_none() || wrapper == Some(0) {
            first.label = None;
            self.title = Some(first.text.clone()).filter(|title| !title.is_empty());
        }
    }

    /// Gives each heading its parent, its end and what it inherits.
    fn link(&mut self, wrapper: Option<usize>) {
        let mut open: Vec<usize> = Vec::new();
        for index in 0..self.headings.len() {
            let (level, line) = (self.headings[index].level, self.headings[index].lines.start);
            while let Some(ended) = open.pop_if(|last| self.headings[*last].level >= level) {
                self.headings[ended].lines.end = line;
            }
            let parent = open.last().map(|parent| &self.headings[*parent]);
            let (scope, manual_from) = parent.map(|it| (it.scope, it.manual_from)).unwrap_or_default();
            let heading = &mut self.headings[index];
            if wrapper == Some(index) {
                heading.topic = Topic::Other;
            }
            heading.parent = open.last().copied();
            heading.scope = scope.enter(heading.topic, heading.label.as_ref());
            heading.manual_from = topic::is_manual(&heading.text).then_some(line).or(manual_from);
            open.push(index);
        }
    }
}

impl Heading {
    fn new(lines: Range<usize>, level: usize, text: &str) -> Self {
        let (checkbox, text) = Checkbox::split(text);
        let Title { words, is_done: marked, mark } = Title::new(text);
        // The box may also stand inside the emphasis.
        let (inner_checkbox, text) = Checkbox::split(&words);
        let checkbox = checkbox.or(inner_checkbox);
        let mark = mark.or_else(|| Mark::of_heading(text));
        let label = Label::parse(text).filter(|label| !is_remark(text, label));
        let topic = match &label {
            None => Topic::mentioned_in(text),
            Some(label) if label.kind == Kind::Number => Topic::named_by(&label.title),
            Some(_) => Topic::Other,
        };
        let marked_done = marked || checkbox.is_some_and(|checkbox| checkbox.ticked);
        let title = label.as_ref().map_or(text, |label| &label.title);
        let optional = topic::is_optional(title) || topic::names_options(title);
        let (text, scope) = (text.to_owned(), Scope::default());
        Self {
            lines,
            level,
            text,
            label,
            marked_done,
            optional,
            mark,
            parent: None,
            topic,
            scope,
            manual_from: None,
        }
    }
}

/// "Phase 1 notes" is about a phase, where "Phase 1: Notes" is one.
fn is_remark(text: &str, label: &Label) -> bool {
    let lead = text.strip_suffix(&label.title).unwrap_or_default().trim_end();
    label.kind != Kind::Number
        && lead.ends_with(&label.id)
        && matches!(Topic::named_by(&label.title), Topic::Aside | Topic::Criteria)
}

fn blocks(lines: &[Line]) -> (Vec<Heading>, Vec<Item>) {
    let (mut headings, mut items) = (Vec::<Heading>::new(), Vec::<Item>::new());
    // The items that the next line could still belong to, outermost first.
    let mut open: Vec<usize> = Vec::new();
    let mut end = 0;
    let (mut in_paragraph, mut labelled_manual) = (false, false);
    for (at, line) in lines.iter().enumerate() {
        let Line::Text { indent, text } = line else {
            in_paragraph &= matches!(line, Line::Hidden);
            // Code stays with the item above it, even if its author did not indent it.
            end = if matches!(line, Line::Code) { at + 1 } else { end };
            continue;
        };
        let marker = label::list_marker(text).filter(|_| !is_rule(text));
        let underline = || underlined(text, lines.get(at + 1)?).filter(|_| !in_paragraph && marker.is_none());
        let heading = hashed(text).or_else(|| underline().filter(|_| *indent == 0)).filter(|_| *indent < 4);
        let is_break = heading.is_some() || (*indent == 0 && (is_rule(text) || is_underline(text)));
        let continues = in_paragraph && marker.is_none();
        // One column of indent is a slip, not a level.
        let ends = |item: &Item| is_break || (!continues && *indent < item.indent + 2);
        while let Some(ended) = open.pop_if(|last| ends(&items[*last])) {
            items[ended].lines.end = end;
        }
        if let Some((level, text)) = heading {
            headings.push(Heading::new(at..lines.len(), level, text));
            labelled_manual = false;
        } else if let Some((number, text)) = marker {
            let (checkbox, text) = Checkbox::split(text);
            let outer_box =
                open.last().and_then(|last| items[*last].checkbox.map(|_| *last).or(items[*last].outer_box));
            items.push(Item {
                lines: at..at + 1,
                indent: *indent,
                number,
                checkbox,
                text: text.to_owned(),
                parent: open.last().copied(),
                outer_box,
                section: headings.len().checked_sub(1),
                labelled_manual,
            });
            open.push(items.len() - 1);
        } else if open.is_empty() {
            labelled_manual = topic::is_manual_label(text).unwrap_or(labelled_manual);
        }
        (end, in_paragraph) = (at + 1, !is_break);
    }
    for ended in open {
        items[ended].lines.end = end;
    }
    (headings, items)
}

fn hashed(line: &str) -> Option<(usize, &str)> {
    let text = line.trim_start_matches('#');
    let level = line.len() - text.len();
    // Closing hashes come after a space, unlike the one in "C#".
    let unclosed = Some(text.trim_end_matches('#')).filter(|text| text.ends_with(char::is_whitespace));
    let spaced = text.is_empty() || text.starts_with(char::is_whitespace);
    ((1..=6).contains(&level) && spaced).then(|| (level, unclosed.unwrap_or(text).trim()))
}

fn underlined<'a>(line: &'a str, below: &Line) -> Option<(usize, &'a str)> {
    let Line::Text { text: below, .. } = below else { return None };
    (is_underline(below) && !is_rule(line)).then(|| (if below.starts_with('=') { 1 } else { 2 }, line))
}

fn is_underline(line: &str) -> bool {
    pattern!("^(?:==+|--+)$").is_match(line)
}

fn is_rule(line: &str) -> bool {
    pattern!(r"^(?:(?:-\s*){{3,}}|(?:\*\s*){{3,}}|(?:_\s*){{3,}})$").is_match(line)
}
