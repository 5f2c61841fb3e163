//! Decides which tasks of a Markdown plan get no worker. `docs/plans.md` gives the rules.

use std::ops::Range;

use super::Found;
use super::label::{self, Label, Title};
use super::outline::{Item, Outline};
use super::visible::Line;
use crate::model::text::pattern;
use crate::model::{LeftOut, Rule, Task};
use crate::source::mark::Mark;
use crate::source::release::{self, Release};

pub struct Reader<'a> {
    outline: &'a Outline,
    rule: Rule,
    /// What the front matter, or a status line above the first task, says of every task.
    of_plan: Option<Mark>,
    /// In the dialect that writes `(after 2)`, `[~]` means blocked. In the others it means begun.
    tilde_blocks: bool,
}

impl<'a> Reader<'a> {
    pub fn new(raw: &[&str], outline: &'a Outline, rule: Rule, found: &[Found], uses_after: bool) -> Self {
        let is_hidden = |at: &usize| matches!(outline.lines[*at], Line::Hidden | Line::Blank);
        let in_front_matter = (0..raw.len())
            .take_while(is_hidden)
            .find_map(|at| Mark::of_status(raw[at].strip_prefix("status:")?.trim_matches([' ', '"', '\''])));
        let first_task = found.first().map_or(0, |task| task.lines.start);
        let first_section = outline.headings.get(usize::from(outline.title.is_some()));
        let head = 0..first_section.map_or(first_task, |heading| heading.lines.start.min(first_task));
        let of_plan = in_front_matter.or_else(|| texts(outline, head).find_map(status_line));
        Self { outline, rule, of_plan, tilde_blocks: uses_after }
    }

    /// Says in `task` why it is left out, if it is. Gives a warning where the plan leaves room for doubt.
    pub fn read(&self, found: &Found, task: &mut Task) -> Option<String> {
        if task.done {
            return None;
        }
        if let Some(mark) = self.mark(found) {
            mark.apply_to(task);
            return None;
        }
        let own_box = self.outline.item_at(found.lines.start).and_then(|item| item.checkbox);
        let has_bare_tilde = own_box.is_some_and(|checkbox| checkbox.sign == '~')
            && !pattern!(r"(?i)\b(?:in[ -]progress|wip|started)\b").is_match(&task.title);
        if has_bare_tilde && self.tilde_blocks {
            Mark::Blocked(String::new()).apply_to(task);
            return None;
        }
        let warning = match self.release(found) {
            Release::Wholly => {
                task.left_out = Some(LeftOut::ForPerson);
                return None;
            }
            Release::Partly => "also asks to push or publish, and that part is left to you",
            Release::No if has_bare_tilde => {
                "is marked [~], and is tried like any open task; add (blocked) to hold it"
            }
            Release::No => return None,
        };
        Some(format!("line {}: task {} {warning}", task.line, task.id))
    }

    fn mark(&self, found: &Found) -> Option<Mark> {
        let outline = self.outline;
        let blocked_step = || {
            let open =
                self.steps(found).filter(|step| step.checkbox.is_some_and(|checkbox| !checkbox.ticked));
            open.filter_map(|step| of_item(outline, step)).find(|mark| matches!(mark, Mark::Blocked(_)))
        };
        let of_parents = || {
            let own = outline.item_at(found.lines.start)?;
            parents(outline, own).find_map(|parent| Title::new(&parent.text).mark)
        };
        let of_headings =
            || outline.headings_over(found.lines.start).find_map(|heading| heading.mark.clone());
        (found.mark.clone())
            .or_else(|| self.status_in_text(found))
            .or_else(of_parents)
            .or_else(of_headings)
            .or_else(|| self.of_plan.clone())
            .or_else(blocked_step)
    }

    /// A `Status:` line above the task's first subheading, or a mark that is its whole first line.
    fn status_in_text(&self, found: &Found) -> Option<Mark> {
        let own = texts(self.outline, found.lines.start + 1..found.lines.end);
        let mut is_among_fields = true;
        for (nth, line) in own.take_while(|line| !line.starts_with('#')).enumerate() {
            let bullet = label::list_marker(line).map(|(_, text)| text);
            let text = bullet.unwrap_or(line);
            // Further down, `- status: cancelled` is more likely a field that the task describes.
            if (is_among_fields || bullet.is_none())
                && let Some(mark) = status_line(text)
            {
                return Some(mark);
            }
            // `Blocked by:` is read as a dependency.
            if nth == 0
                && bullet.is_none()
                && !text.to_lowercase().contains("blocked by")
                && let Some(mark) = Mark::of_status(&text.replace('*', ""))
            {
                return Some(mark);
            }
            is_among_fields &= pattern!(r"^[\w *-]{{1,30}}:[*\s]+\S").is_match(text);
        }
        None
    }

    fn release(&self, found: &Found) -> Release {
        if self.rule == Rule::WholeFile {
            return Release::No;
        }
        let outline = self.outline;
        let details = texts(outline, found.lines.start + 1..found.lines.end).count();
        let steps = self.steps(found).count();
        let for_person = self.steps(found).filter(|step| asked_by(step) == Release::Wholly).count();
        let has_work =
            self.steps(found).any(|step| !outline.scope(step).criteria && !is_no_work(outline, step));
        match release::asked_by(&found.title, details > 0) {
            Release::Wholly if has_work => Release::Partly,
            Release::No
                if steps > 0 && for_person == details && !has_work && is_only_a_name(&found.title) =>
            {
                Release::Wholly
            }
            Release::No if self.steps(found).any(|step| asked_by(step) != Release::No) => Release::Partly,
            asked => asked,
        }
    }

    /// The boxes within a task, but for its own.
    fn steps(&self, found: &Found) -> impl Iterator<Item = &'a Item> {
        let own_line = found.lines.start;
        self.outline.boxes_in(&found.lines).filter(move |item| item.lines.start != own_line)
    }
}

/// Whether a title such as "Release" asks for nothing beyond the steps below it.
fn is_only_a_name(title: &str) -> bool {
    title.split_whitespace().count() <= 2
}

/// Whether a step or a criterion is nothing for a worker: it is called off, or only pushes or publishes.
pub fn is_no_work(outline: &Outline, item: &Item) -> bool {
    matches!(of_item(outline, item), Some(Mark::Cancelled | Mark::Deferred))
        || asked_by(item) == Release::Wholly
}

/// Whether a box stays open after its task is accepted, since some of it is a push or a release.
pub fn needs_a_person(outline: &Outline, item: &Item) -> bool {
    let has_details = outline.first_text(item.lines.start + 1..item.lines.end).is_some();
    release::asked_by(&title(item), has_details) != Release::No
        || outline.boxes_in(&(item.lines.start + 1..item.lines.end)).any(|step| {
            step.checkbox.is_some_and(|checkbox| !checkbox.ticked) && asked_by(step) != Release::No
        })
}

/// What the sign in an item's box says.
pub fn of_box(outline: &Outline, item: &Item) -> Option<Mark> {
    let sign = item.checkbox?.sign;
    match outline.legend.iter().find(|(own, _)| *own == sign) {
        Some((_, mark)) => Some(mark.clone()),
        None => (sign == '!').then(|| Mark::Blocked(String::new())),
    }
}

/// Reads a key such as ``Legend: `[-]` cancelled, `[~]` = blocked``.
pub fn legend(lines: &[Line]) -> Vec<(char, Mark)> {
    let mut legend = Vec::new();
    for line in lines {
        let Line::Text { text, .. } = line else { continue };
        if !["[-]", "[~]", "[/]", "[!]"].iter().any(|sign| text.contains(sign)) {
            continue;
        }
        let entries =
            pattern!(r"\[([-~/!])\]`?\s*(?:[=:|—–-]|means|is)?\s*([A-Za-z' ]+?)\s*(?:$|[,;.|·`(\[])");
        let mut from = 0;
        while let Some(entry) = entries.captures_at(text, from) {
            from = entry.get(2).map_or(text.len(), |meaning| meaning.end());
            let is_task = label::list_marker(text).is_some_and(|(_, rest)| rest.starts_with(&entry[0]));
            if !is_task && let Some(mark) = Mark::of_status(&entry[2]) {
                legend.extend(entry[1].chars().next().map(|sign| (sign, mark)));
            }
        }
    }
    legend
}

fn of_item(outline: &Outline, item: &Item) -> Option<Mark> {
    Title::new(&item.text).mark.or_else(|| of_box(outline, item))
}

fn asked_by(item: &Item) -> Release {
    release::asked_by(&title(item), false)
}

/// An item's words without its id.
fn title(item: &Item) -> String {
    let words = label::words(&item.text).0;
    Label::parse(&words).map_or(words, |label| label.title)
}

/// The list items that this one is nested in, innermost first.
fn parents<'a>(outline: &'a Outline, item: &'a Item) -> impl Iterator<Item = &'a Item> {
    std::iter::successors(Some(item), |item| outline.items.get(item.parent?)).skip(1)
}

/// Reads `Status: Blocked`, bold or not.
fn status_line(line: &str) -> Option<Mark> {
    let found = pattern!(r"^[\s>*_-]*(?i-u:status|state)[*_]*\s*:[*_\s]*(.+)$").captures(line)?;
    Mark::of_status(&found[1].replace(['*', '`'], ""))
}

fn texts(outline: &Outline, lines: Range<usize>) -> impl Iterator<Item = &str> {
    outline.lines[lines].iter().filter_map(|line| match line {
        Line::Text { text, .. } => Some(text.as_str()),
        _ => None,
    })
}
