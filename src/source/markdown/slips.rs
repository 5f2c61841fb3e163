//! Keeps a mistyped box or heading from dropping its task: the line is mended, or the plan is refused.

use std::collections::HashSet;

use super::label::{self, Kind, Label, Title};
use super::outline::Outline;
use super::visible::Line;
use super::{Found, lists};
use crate::model::text::{self, pattern};
use crate::model::{Problem, Rule};
use crate::source::mark::Mark;

/// Rewrites the lines that can only be meant as a box or a heading. The file itself stays as it is.
pub fn mend(lines: &mut [Line]) {
    let is_box = |line: &&Line| matches!(line, Line::Text { text, .. } if as_box(text).is_some());
    // A single `- [] is returned` in a plan without boxes is about an empty list.
    let has_boxes = lines.iter().filter(is_box).count() >= 2;
    for line in lines {
        let Line::Text { text, .. } = line else { continue };
        if let Some(mended) = as_heading(text) {
            *text = mended;
        } else if has_boxes && let Some(mended) = as_box(text) {
            *text = mended;
        }
    }
}

/// `##Task 2` lacks its space, and `~~## Task 2~~` is struck out with its hashes.
fn as_heading(line: &str) -> Option<String> {
    if !line.starts_with(['#', '~']) {
        return None;
    }
    let found = pattern!(r"^(~~)?(#{{1,6}})\s*([^#\s].*)$").captures(line)?;
    let strike = found.get(1).map_or("", |strike| strike.as_str());
    let label = Label::parse(&Title::new(&format!("{strike}{}", &found[3])).words)?;
    // `#12: Fix it` is the number of an issue.
    let is_issue = label.kind == Kind::Number && found[2].len() == 1;
    (!is_issue).then(|| format!("{} {strike}{}", &found[2], &found[3]))
}

/// The line as a well-formed box, if it is one or nearly so.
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
    // `[]string` is a type, `[x](url)` a link and `[x] = done` a key to the signs.
    let is_word = marker.is_some() && rest.starts_with(char::is_uppercase);
    let is_key = marker.is_none() && pattern!(r"^\s*(?:[=:|—–-]|means\b)|\[.\]").is_match(rest);
    if !(is_spaced || is_word) || is_key {
        return None;
    }
    let marker = marker.filter(|marker| marker.ends_with(['.', ')'])).unwrap_or("-");
    if found.name("strike").or(found.name("inner")).is_some() {
        words = format!(" ~~{}", words.trim_start());
    }
    Some(format!("{marker} [{sign}]{words}"))
}

/// Looks for a line that seems to be one more of these tasks. A problem's message lacks the file's name.
pub fn find(outline: &Outline, rule: Rule, found: &[Found], warnings: &mut Vec<String>) -> Option<Problem> {
    let is_about_boxes = matches!(rule, Rule::Boxes | Rule::BoxesWithIds);
    let is_about_headings = matches!(rule, Rule::TaskHeadings | Rule::PhaseHeadings | Rule::NumberedHeadings);
    let number = |task: &Found| task.id.as_deref()?.trim_start_matches(['T', 't', '-']).parse().ok();
    let ids: HashSet<i64> = found.iter().filter_map(number).collect();
    for (at, line) in outline.lines.iter().enumerate() {
        let Line::Text { indent, text } = line else { continue };
        let next = found.partition_point(|task| task.lines.start < at);
        let place = Place { outline, at, text, above: found[..next].last(), below: found.get(next) };
        if place.below.is_some_and(|task| task.lines.start == at) {
            continue;
        }
        let model = if is_about_boxes {
            place.mistyped_box(*indent, warnings)
        } else if is_about_headings && *indent < 4 {
            place.mistyped_heading(&ids)
        } else {
            None
        };
        if let Some(model) = model {
            let message = format!(
                "has a line that looks like a task, and is not written like the one on line {} (line {}): {}",
                model.lines.start + 1,
                at + 1,
                text::line(text, 100)
            );
            return Some(
                Problem::usage(message).hint("write the two alike, or reword the one that is no task"),
            );
        }
    }
    None
}

/// A line that starts no task, with the tasks that start nearest to it.
struct Place<'a> {
    outline: &'a Outline,
    at: usize,
    text: &'a str,
    above: Option<&'a Found>,
    below: Option<&'a Found>,
}

impl<'a> Place<'a> {
    /// Gives the task that the line should have been written like.
    fn mistyped_box(&self, indent: usize, warnings: &mut Vec<String>) -> Option<&'a Found> {
        let outline = self.outline;
        let item = outline.item_at(self.at);
        if item.is_some_and(|item| item.checkbox.is_some()) {
            return None;
        }
        let is_sibling = |task: &&Found| {
            outline.item_at(task.lines.start).is_some_and(|own| {
                own.indent.abs_diff(indent) < 2 && own.section == outline.section_at(self.at)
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
        // Without a list marker, it is more likely a key to the signs or a piece of data.
        if near_box.is_match(self.text) && (item.is_some() || self.text.starts_with(['-', '☐', '□'])) {
            return Some(sibling);
        }
        let item = item.filter(|item| {
            above.is_some_and(|task| task.lines.end == item.lines.start)
                && below.is_some_and(|task| task.lines.start == item.lines.end)
        })?;
        let title = Title::new(&item.text);
        let id = Label::parse(&title.words).filter(|label| label.kind != Kind::Phase).map(|label| label.id);
        let below_id = below.and_then(|task| task.id.as_deref()).unwrap_or_default();
        let is_parent = lists::ancestors(below_id).any(|ancestor| Some(ancestor) == id.as_deref());
        if title.is_done || title.mark == Some(Mark::Cancelled) || is_parent {
            return None;
        }
        if id.is_some() || item.number.is_some() {
            return Some(sibling);
        }
        warnings.push(format!("line {}: this item has no box, so it is no task", self.at + 1));
        None
    }

    /// The line carries a number that the tasks skip at this very place, or lacks only its number.
    fn mistyped_heading(&self, ids: &HashSet<i64>) -> Option<&'a Found> {
        let outline = self.outline;
        let own = outline.headings_over(self.at).next().filter(|heading| heading.lines.start == self.at);
        let is_title = own.is_some_and(|heading| outline.title.as_ref() == Some(&heading.text));
        let is_aside = outline.headings_over(self.at).any(|heading| {
            heading.optional || heading.marked_done || heading.mark.is_some() || heading.scope.aside
        });
        if is_title || is_aside || outline.item_at(self.at).is_some() {
            return None;
        }
        let (unit, number) = numbering(self.text)?;
        let is_like = |task: &&Found, step: i64| {
            let Some(heading) = outline.headings_over(task.lines.start).next() else { return false };
            let Some((task_unit, Some(task_number))) = numbering(&heading.text) else { return false };
            let is_level = own.is_some_and(|own| own.level == heading.level);
            let Some(number) = number else {
                return is_level && step > 0 && !unit.is_empty() && unit == task_unit;
            };
            let is_placed = if unit.is_empty() || task_unit.is_empty() {
                is_level
            } else {
                is_level || task.lines.contains(&self.at) || (step < 0 && own.is_some())
            };
            // One slip turns `T` into any other letter, so only a whole word may have one.
            let slips = usize::from(task_unit.len() > 3);
            let is_same_unit =
                strsim::damerau_levenshtein(&unit, &task_unit) <= slips || (unit.is_empty() && is_level);
            is_placed && is_same_unit && number == task_number + step && !ids.contains(&number)
        };
        let model =
            self.above.filter(|task| is_like(task, 1)).or(self.below.filter(|task| is_like(task, -1)))?;
        // "Step 2" within "Step 1" carries on a numbering of its own if another "Step 1" stands between.
        let is_inner = self.above.is_some_and(|task| {
            outline.lines[task.lines.start + 1..self.at].iter().any(|line| match line {
                Line::Text { text, .. } => {
                    numbering(text) == Some((unit.clone(), number.map(|number| number - 1)))
                }
                _ => false,
            })
        });
        (!is_inner).then_some(model)
    }
}

/// The word and the whole number that a heading starts with: `Task 2:`, `2. `, or `Task:` with none.
fn numbering(line: &str) -> Option<(String, Option<i64>)> {
    let words = label::words(line.trim_start_matches(['#', ' '])).0;
    let found =
        pattern!(r"^(?:([A-Za-z]{{1,10}})\s*([0-9]{{1,6}})?\s*(?::|[.—–-]\s)|([0-9]{{1,6}})[.):]?\s*[A-Z])")
            .captures(&words)?;
    let unit = found.get(1).map_or(String::new(), |unit| unit.as_str().to_lowercase());
    Some((unit, found.get(2).or(found.get(3)).and_then(|number| number.as_str().parse().ok())))
}
