//! What a task asks for, in a form that ticks, spacing and its place in the plan do not change.

use super::label::{self, Checkbox};
use super::outline::Outline;
use super::visible::{self, Line};
use crate::model::text::pattern;
use crate::model::{Rule, Task};

pub struct Wording {
    own: String,
    /// The text under a stray heading of the task's own level. It is the task's only while another follows.
    stray: String,
}

impl Wording {
    pub fn of(task: &Task, rule: Rule) -> Self {
        let raw: Vec<&str> = task.body.lines().collect();
        let outline = Outline::new(visible::lines(&raw));
        let has_sections = !matches!(rule, Rule::WholeFile | Rule::Prd);
        let heading = outline.headings.first().filter(|heading| has_sections && heading.lines.start == 0);
        let own_end = heading.map_or(raw.len(), |heading| heading.lines.end);
        // A heading of a higher level opens the next group of tasks.
        let next_group =
            heading.and_then(|own| outline.headings.iter().find(|other| other.level < own.level));
        let stray_end = next_group.map_or(raw.len(), |heading| heading.lines.start);
        let line = |at: usize| match &outline.lines[at] {
            Line::Text { text, .. } => without_ticks(text),
            Line::Code => raw[at].split_whitespace().collect(),
            Line::Blank | Line::Hidden => String::new(),
        };
        // The title stands for the first line, unless it had to be cut.
        let first = usize::from(rule != Rule::WholeFile && !task.title.ends_with('…'));
        Self { own: (first..own_end).map(line).collect(), stray: (own_end..stray_end).map(line).collect() }
    }

    pub fn differs_from(&self, other: &Self) -> bool {
        self.own != other.own
            || (!self.stray.is_empty() && !other.stray.is_empty() && self.stray != other.stray)
    }
}

fn without_ticks(line: &str) -> String {
    let is_rule = pattern!(r"^[-*_=\s]+$").is_match(line);
    let is_progress =
        pattern!(r"(?i)^\W*status\W+(?:done|completed?|in progress|open|todo|pending|not started)\W*$");
    if is_rule || is_progress.is_match(line) {
        return String::new();
    }
    let text = label::list_marker(line).map_or(line, |(_, text)| text);
    label::words(Checkbox::split(text).1).0.split_whitespace().collect::<String>()
        + if line.contains("~~") { "~" } else { "" }
}
