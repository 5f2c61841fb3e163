//! Keeps a mistyped box or heading from dropping its task: the line is corrected, or the plan is refused.

use std::collections::HashSet;

use super::label::{self, Kind, Label, Title};
use super::outline::Outline;
use super::{FoundTask, lists};
use crate::model::fences::Line;
use crate::model::text::{self, pattern};
use crate::model::{Problem, Rule};
use crate::source::mark::Mark;

/// Rewrites the lines that can only be meant as a box or a heading. The file itself stays as it is.
pub fn correct(lines: &mut [Line]) {
    let is_box = |line: &&Line| matches!(line, Line::Text { text, .. } if as_box(text).is_some());
    // A single `- [] is returned` in a plan without boxes is about an empty list.
    let has_boxes = lines.iter().filter(is_box).count() >= 2;
    for line in lines {
        let Line::Text { text, .. } = line else { continue };
        if let Some(corrected) = as_heading(text) {
            *text = corrected;
        } else if has_boxes && let Some(corrected) = as_box(text) {
            *text = corrected;
        }
    }
}

/// Returns the line as a well-formed heading with an id, if it is one or nearly so. For example, `##Task 2`
/// lacks its space, and `~~## Task 2~~` is struck out together with its hashes.
fn as_heading(line: &str) -> Option<String> {
    if !line.starts_with(['#', '~']) {
        return None;
    }
    let found = pattern!(r"^(?P<strike>~~)?(?P<hashes>#{{1,6}})\s*(?P<text>[^#\s].*)$").captures(line)?;
    let strike = found.name("strike").map_or("", |strike| strike.as_str());
    let text = format!("{strike}{}", &found["text"]);
    let label = Label::parse(&Title::new(&text).words)?;
    // `#12: Fix it` starts with the number of an issue.
    if label.kind == Kind::Number && &found["hashes"] == "#" {
        return None;
    }
    Some(format!("{} {text}", &found["hashes"]))
}

/// Returns the line as a well-formed box, if it is one or nearly so.
fn as_box(line: &str) -> Option<String> {
    if !line.contains('[') {
        return None;
    }
    let found = pattern!(
        r"^(?P<strike>~~)?(?P<marker>[0-9]{{1,9}}[.)]|[-*+•–—]{{1,2}}|- -)?\s*(?P<inner>~~)?\[(?P<sign>[^\[\]]*)\](?P<rest>.*)$"
    )
    .captures(line)?;
    let marker = found.name("marker").map(|marker| marker.as_str());
    let rest = &found["rest"];
    let is_spaced = rest.starts_with(char::is_whitespace) || rest.starts_with("* ");
    let mut words = rest.to_owned();
    let sign = match found["sign"].trim() {
        "" | "_" if found["sign"].len() <= 4 => " ",
        "x" | "X" | "xx" | "XX" | "×" | "✓" | "✔" | "✔\u{fe0f}" | "✅" => "x",
        sign @ ("-" | "~" | "/" | "!") => sign,
        // `- [blocked] Parse` has its status in the place of its box.
        status if marker.is_some() && is_spaced && Mark::of_status(status).is_some() => {
            words = format!(" [{status}]{rest}");
            " "
        }
        _ => return None,
    };
    // `[]string` is a type, `[x](url)` is a link, and `[x] = done` is a legend of the signs.
    let starts_title = marker.is_some() && rest.starts_with(char::is_uppercase);
    let is_legend = marker.is_none() && pattern!(r"^\s*(?:[=:|—–-]|means\b)|\[.\]").is_match(rest);
    if !(is_spaced || starts_title) || is_legend {
        return None;
    }
    let marker = marker.filter(|marker| marker.ends_with(['.', ')'])).unwrap_or("-");
    if found.name("strike").or(found.name("inner")).is_some() {
        words = format!(" ~~{}", words.trim_start());
    }
    Some(format!("{marker} [{sign}]{words}"))
}

/// Looks for a line that seems to be one more task but was not read as one. The caller puts the file's name
/// before the problem's message.
pub fn find(
    outline: &Outline,
    rule: Rule,
    found: &[FoundTask],
    warnings: &mut Vec<String>,
) -> Option<Problem> {
    let number = |task: &FoundTask| task.id.as_deref()?.trim_start_matches(['T', 't', '-']).parse().ok();
    let task_numbers: HashSet<i64> = found.iter().filter_map(number).collect();
    for (index, line) in outline.lines.iter().enumerate() {
        let Line::Text { indent, text } = line else { continue };
        let next = found.partition_point(|task| task.lines.start < index);
        let candidate =
            Candidate { outline, line: index, text, above: found[..next].last(), below: found.get(next) };
        if candidate.below.is_some_and(|task| task.lines.start == index) {
            continue;
        }
        let similar_task = match rule {
            Rule::Boxes | Rule::BoxesWithIds => candidate.mistyped_box(*indent, warnings),
            Rule::TaskHeadings | Rule::PhaseHeadings | Rule::NumberedHeadings if *indent < 4 => {
                candidate.mistyped_heading(&task_numbers)
            }
            _ => None,
        };
        if let Some(task) = similar_task {
            let message = format!(
                "has a line that looks like a task, and is not written like the one on line {} (line {}): {}",
                task.lines.start + 1,
                index + 1,
                text::line(text, 100)
            );
            let hint = "write that line like the other task, or reword it if it is not a task";
            return Some(Problem::usage(message).hint(hint));
        }
    }
    None
}

/// A line that starts no task, with the tasks that start nearest to it.
struct Candidate<'a> {
    outline: &'a Outline,
    line: usize,
    text: &'a str,
    above: Option<&'a FoundTask>,
    below: Option<&'a FoundTask>,
}

impl<'a> Candidate<'a> {
    /// If the line is a mistyped box, returns the task that it should have been written like.
    fn mistyped_box(&self, indent: usize, warnings: &mut Vec<String>) -> Option<&'a FoundTask> {
        let outline = self.outline;
        let item = outline.item_at(self.line);
        if item.is_some_and(|item| item.is_box()) {
            return None;
        }
        let is_sibling = |task: &&FoundTask| {
            outline.item_at(task.lines.start).is_some_and(|own| {
                own.indent.abs_diff(indent) < 2 && own.section == outline.section_at(self.line)
            })
        };
        let above = self.above.filter(is_sibling);
        let below = self.below.filter(is_sibling);
        let sibling = above.or(below)?;
        let near_box = pattern!(
            r"(?x) ^ (?:[0-9]+[.)]|[-*+•])? \s* (?:
                [\[({{［] \s* (?i: [^\w\s\]] | [xov0] | wip | todo | in\ progress )? \s* [\])}}］\[] \s+ \w
              | \[ [xX]? \s [^\]]* $ | [xX]? \] \s | [☐□⬜] )"
        );
        // Without a list marker, such a line is more likely a legend of the signs or a piece of data.
        if near_box.is_match(self.text) && (item.is_some() || self.text.starts_with(['-', '☐', '□'])) {
            return Some(sibling);
        }

        // What is left is an item with no box at all, which is suspect only directly between two tasks.
        let item = item?;
        let below = below?;
        if above?.lines.end != item.lines.start || below.lines.start != item.lines.end {
            return None;
        }
        let title = Title::new(&item.text);
        let id = Label::parse(&title.words).filter(|label| label.kind != Kind::Phase).map(|label| label.id);
        let below_id = below.id.as_deref().unwrap_or_default();
        let is_parent = lists::ancestors(below_id).any(|ancestor| Some(ancestor) == id.as_deref());
        if title.is_done || title.mark == Some(Mark::Cancelled) || is_parent {
            return None;
        }
        if id.is_some() || item.number.is_some() {
            return Some(sibling);
        }
        warnings.push(format!("line {}: this item has no box, so it is no task", self.line + 1));
        None
    }

    /// If the line is a mistyped heading, returns the task that it should have been written like. Such a line
    /// has a number that the tasks skip at this very place, or lacks only its number.
    fn mistyped_heading(&self, task_numbers: &HashSet<i64>) -> Option<&'a FoundTask> {
        let outline = self.outline;
        let is_title = outline
            .heading_at(self.line)
            .is_some_and(|heading| outline.title.as_ref() == Some(&heading.text));
        let is_outside_work = outline.headings_over(self.line).any(|heading| {
            heading.optional || heading.marked_done || heading.mark.is_some() || heading.scope.background
        });
        if is_title || is_outside_work || outline.item_at(self.line).is_some() {
            return None;
        }
        let own = Numbering::of(self.text)?;
        if own.number.is_some_and(|number| task_numbers.contains(&number)) {
            return None;
        }
        let above = self.above.filter(|task| self.continues_numbering(&own, task, Side::Above));
        let similar =
            above.or(self.below.filter(|task| self.continues_numbering(&own, task, Side::Below)))?;
        if self.continues_inner_numbering(&own) { None } else { Some(similar) }
    }

    /// Whether the line, numbered as `own`, would be the direct neighbour of a task on that side of it.
    fn continues_numbering(&self, own: &Numbering, task: &FoundTask, side: Side) -> bool {
        let Some(task_heading) = self.outline.headings_over(task.lines.start).next() else { return false };
        let Some(Numbering { unit: task_unit, number: Some(task_number) }) =
            Numbering::of(&task_heading.text)
        else {
            return false;
        };
        let own_heading = self.outline.heading_at(self.line);
        let is_same_level = own_heading.is_some_and(|heading| heading.level == task_heading.level);
        let Some(number) = own.number else {
            return is_same_level && side == Side::Above && !own.unit.is_empty() && own.unit == task_unit;
        };
        let is_well_placed = if own.unit.is_empty() || task_unit.is_empty() {
            is_same_level
        } else {
            is_same_level || task.lines.contains(&self.line) || (side == Side::Below && own_heading.is_some())
        };
        // One typo turns `T` into any other letter, so only a whole word may have a typo.
        let allowed_typos = if task_unit.len() > 3 { 1 } else { 0 };
        let is_same_unit = strsim::damerau_levenshtein(&own.unit, &task_unit) <= allowed_typos
            || (own.unit.is_empty() && is_same_level);
        let expected = match side {
            Side::Above => task_number + 1,
            Side::Below => task_number - 1,
        };
        is_well_placed && is_same_unit && number == expected
    }

    /// Whether the line counts steps inside the task above. A "Step 2" within the task "Step 1" does so if
    /// another "Step 1" stands between the two.
    fn continues_inner_numbering(&self, own: &Numbering) -> bool {
        let Some(task) = self.above else { return false };
        let previous = Numbering { unit: own.unit.clone(), number: own.number.map(|number| number - 1) };
        let mut between = self.outline.texts(task.lines.start + 1..self.line);
        between.any(|text| Numbering::of(text).as_ref() == Some(&previous))
    }
}

/// Where a task stands, as seen from a candidate line.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    Above,
    Below,
}

/// The word and the whole number that a heading starts with. `Task 2:` has both, `2. ` has no word, and
/// `Task:` has no number.
#[derive(PartialEq)]
struct Numbering {
    unit: String,
    number: Option<i64>,
}

impl Numbering {
    fn of(line: &str) -> Option<Self> {
        let words = label::words(line.trim_start_matches(['#', ' ']));
        let found = pattern!(
            r"^(?:([A-Za-z]{{1,10}})\s*([0-9]{{1,6}})?\s*(?::|[.—–-]\s)|([0-9]{{1,6}})[.):]?\s*[A-Z])"
        )
        .captures(&words)?;
        Some(Self {
            unit: found.get(1).map_or(String::new(), |unit| unit.as_str().to_lowercase()),
            number: found.get(2).or(found.get(3)).and_then(|number| number.as_str().parse().ok()),
        })
    }
}
