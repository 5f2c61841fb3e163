//! Decides which tasks of a Markdown plan get no worker. `docs/plans.md` gives the rules.

use super::FoundTask;
use super::label::{self, Label, Title};
use super::outline::{Item, Outline};
use crate::model::fences::{self, Line};
use crate::model::text::pattern;
use crate::model::{LeftOut, Rule, Task};
use crate::source::mark::Mark;
use crate::source::publishing::{self, Publishes};

pub struct Reader<'a> {
    outline: &'a Outline,
    rule: Rule,
    /// The mark that the front matter, or a status line above the first task, puts on every task.
    plan_mark: Option<Mark>,
    /// In plans that write `(after 2)`, `[~]` means blocked. In other plans it means begun.
    tilde_blocks: bool,
}

impl<'a> Reader<'a> {
    pub fn new(
        raw: &[&str],
        outline: &'a Outline,
        rule: Rule,
        found: &[FoundTask],
        uses_after: bool,
    ) -> Self {
        let is_hidden = |index: &usize| matches!(outline.lines[*index], Line::Hidden | Line::Blank);
        let in_front_matter = (0..raw.len()).take_while(is_hidden).find_map(|index| {
            Mark::of_status(raw[index].strip_prefix("status:")?.trim_matches([' ', '"', '\'']))
        });
        let first_task = found.first().map_or(0, |task| task.lines.start);
        let first_section = outline.headings.get(if outline.title.is_some() { 1 } else { 0 });
        let opening = 0..first_section.map_or(first_task, |heading| heading.lines.start.min(first_task));
        let plan_mark = in_front_matter.or_else(|| outline.texts(opening).find_map(status_line));
        Self { outline, rule, plan_mark, tilde_blocks: uses_after }
    }

    /// Records in `task` why it gets no worker, if it gets none. Returns a warning if the plan is unclear.
    pub fn apply(&self, found: &FoundTask, task: &mut Task) -> Option<String> {
        if task.done {
            return None;
        }
        if let Some(mark) = self.mark(found) {
            mark.apply_to(task);
            return None;
        }
        let own_box = self.outline.item_at(found.lines.start).and_then(|item| item.checkbox);
        let has_unexplained_tilde = own_box.is_some_and(|checkbox| checkbox.sign == '~')
            && !pattern!(r"(?i)\b(?:in[ -]progress|wip|started)\b").is_match(&task.title);
        if has_unexplained_tilde && self.tilde_blocks {
            Mark::Blocked(String::new()).apply_to(task);
            return None;
        }
        let warning = match self.publishes(found) {
            Publishes::Only => {
                task.left_out = Some(LeftOut::ForPerson);
                return None;
            }
            Publishes::Partly => "also asks to push or publish, and that part is left to you",
            Publishes::No if has_unexplained_tilde => {
                "is marked [~], and is tried like any open task; add (blocked) to hold it"
            }
            Publishes::No => return None,
        };
        Some(format!("line {}: task {} {warning}", task.line, task.id))
    }

    /// Returns the mark that applies to a task. A mark near the task wins over one further away.
    fn mark(&self, found: &FoundTask) -> Option<Mark> {
        let outline = self.outline;
        let of_parents = || {
            let own = outline.item_at(found.lines.start)?;
            parents(outline, own).find_map(|parent| Title::new(&parent.text).mark)
        };
        let of_headings =
            || outline.headings_over(found.lines.start).find_map(|heading| heading.mark.clone());
        let of_blocked_step = || {
            let open = self.steps(found).filter(|step| step.is_open_box());
            open.filter_map(|step| mark_of_item(outline, step)).find(|mark| matches!(mark, Mark::Blocked(_)))
        };
        found
            .mark
            .clone()
            .or_else(|| self.status_in_text(found))
            .or_else(of_parents)
            .or_else(of_headings)
            .or_else(|| self.plan_mark.clone())
            .or_else(of_blocked_step)
    }

    /// Reads a `Status:` line above the task's first subheading, or a mark that is the whole first line of
    /// the task's text.
    fn status_in_text(&self, found: &FoundTask) -> Option<Mark> {
        let own = self.outline.texts(found.lines.start + 1..found.lines.end);
        // A task may open with fields such as `Owner: Ann`. This stays true until the first other line.
        let mut is_among_fields = true;
        for (index, line) in own.take_while(|line| !line.starts_with('#')).enumerate() {
            let is_item = fences::list_marker(line).is_some();
            let text = fences::without_list_marker(line);
            // Further down, `- status: cancelled` is more likely a field of the product that the task describes.
            if (is_among_fields || !is_item)
                && let Some(mark) = status_line(text)
            {
                return Some(mark);
            }
            // `Blocked by:` is read as a dependency, and not as a mark.
            if index == 0
                && !is_item
                && !text.to_lowercase().contains("blocked by")
                && let Some(mark) = Mark::of_status(&text.replace('*', ""))
            {
                return Some(mark);
            }
            // The name's length is checked apart, since a counted repeat of `\w` is slow to compile.
            let field = pattern!(r"^([\w *-]+):[*\s]+\S").captures(text);
            is_among_fields &= field.is_some_and(|field| field[1].chars().count() <= 30);
        }
        None
    }

    /// Decides how much of a task is pushing or publishing, by its title and its steps.
    fn publishes(&self, found: &FoundTask) -> Publishes {
        if self.rule == Rule::WholeFile {
            return Publishes::No;
        }
        let outline = self.outline;
        let detail_lines = outline.texts(found.lines.start + 1..found.lines.end).count();
        let steps: Vec<Publishes> = self.steps(found).map(item_publishes).collect();
        let publishing_steps = steps.iter().filter(|step| **step == Publishes::Only).count();
        let has_work =
            self.steps(found).any(|step| !outline.scope(step).criteria && !is_no_work(outline, step));
        let every_line_publishes = !steps.is_empty() && publishing_steps == detail_lines && !has_work;
        match publishing::of_title(&found.title, detail_lines > 0) {
            Publishes::Only if has_work => Publishes::Partly,
            Publishes::No if every_line_publishes && is_only_a_name(&found.title) => Publishes::Only,
            Publishes::No if steps.iter().any(|step| *step != Publishes::No) => Publishes::Partly,
            by_title => by_title,
        }
    }

    /// Returns the boxes within a task, except the task's own box.
    fn steps(&self, found: &FoundTask) -> impl Iterator<Item = &'a Item> {
        let own_line = found.lines.start;
        self.outline.boxes_in(&found.lines).filter(move |item| item.lines.start != own_line)
    }
}

/// Whether a title such as "Release" asks for nothing beyond the steps below it.
fn is_only_a_name(title: &str) -> bool {
    title.split_whitespace().count() <= 2
}

/// Whether a step or a criterion is not for a worker: it is cancelled or deferred, or only pushes or publishes.
pub fn is_no_work(outline: &Outline, item: &Item) -> bool {
    matches!(mark_of_item(outline, item), Some(Mark::Cancelled | Mark::Deferred))
        || item_publishes(item) == Publishes::Only
}

/// Whether a box stays open after its task is accepted, because a person still has to push or publish.
pub fn needs_a_person(outline: &Outline, item: &Item) -> bool {
    let nested = item.lines.start + 1..item.lines.end;
    let has_details = outline.first_text(nested.clone()).is_some();
    publishing::of_title(&title(item), has_details) != Publishes::No
        || outline.boxes_in(&nested).any(|step| step.is_open_box() && item_publishes(step) != Publishes::No)
}

/// Returns the mark that the sign in an item's box stands for. Without a legend, only `[!]` is a mark.
pub fn mark_of_box(outline: &Outline, item: &Item) -> Option<Mark> {
    let sign = item.checkbox?.sign;
    match outline.legend.iter().find(|(known, _)| *known == sign) {
        Some((_, mark)) => Some(mark.clone()),
        None if sign == '!' => Some(Mark::Blocked(String::new())),
        None => None,
    }
}

/// Reads a legend such as ``Legend: `[-]` cancelled, `[~]` = blocked``.
pub fn legend(lines: &[Line]) -> Vec<(char, Mark)> {
    let mut legend = Vec::new();
    for line in lines {
        let Line::Text { text, .. } = line else { continue };
        if !["[-]", "[~]", "[/]", "[!]"].iter().any(|sign| text.contains(sign)) {
            continue;
        }
        let entries = pattern!(
            r"\[(?P<sign>[-~/!])\]`?\s*(?:[=:|—–-]|means|is)?\s*(?P<meaning>[A-Za-z' ]+?)\s*(?:$|[,;.|·`(\[])"
        );
        let mut from = 0;
        while let Some(entry) = entries.captures_at(text, from) {
            // The match may end in the next entry's bracket, so the search goes on right after the meaning.
            from = entry.name("meaning").map_or(text.len(), |meaning| meaning.end());
            let is_task = fences::list_marker(text).is_some_and(|(_, rest)| rest.starts_with(&entry[0]));
            if !is_task
                && let Some(mark) = Mark::of_status(&entry["meaning"])
                && let Some(sign) = entry["sign"].chars().next()
            {
                legend.push((sign, mark));
            }
        }
    }
    legend
}

fn mark_of_item(outline: &Outline, item: &Item) -> Option<Mark> {
    Title::new(&item.text).mark.or_else(|| mark_of_box(outline, item))
}

fn item_publishes(item: &Item) -> Publishes {
    publishing::of_title(&title(item), false)
}

/// Returns an item's words without its id.
fn title(item: &Item) -> String {
    let words = label::words(&item.text);
    Label::parse(&words).map_or(words, |label| label.title)
}

/// Returns the list items that an item is nested in, innermost first.
fn parents<'a>(outline: &'a Outline, item: &'a Item) -> impl Iterator<Item = &'a Item> {
    std::iter::successors(Some(item), |item| outline.items.get(item.parent?)).skip(1)
}

/// Reads `Status: Blocked`, bold or not.
fn status_line(line: &str) -> Option<Mark> {
    let found = pattern!(r"^[\s>*_-]*(?i-u:status|state)[*_]*\s*:[*_\s]*(.+)$").captures(line)?;
    Mark::of_status(&found[1].replace(['*', '`'], ""))
}
