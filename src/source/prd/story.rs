//! One story of a PRD, under whichever keys its author chose.

use std::collections::HashSet;

use super::json::{Fields, Node};
use crate::model::{CriterionSpec, text};
use crate::source::mark::Mark;
use crate::source::markdown::split_mark;
use crate::source::release::{self, Release};
use crate::source::{TITLE_WIDTH, wish};

pub const ID_WIDTH: usize = 100;
pub const ID: &[&str] = &["id", "storyid", "taskid"];
pub const TITLE: &[&str] = &["title", "name"];
pub const NEEDS: &[&str] = &["dependson", "dependencies", "blockedby", "depends", "deps"];
pub const CRITERIA: &[&str] = &["acceptancecriteria", "acceptance", "criteria", "successcriteria", "steps"];
pub const WORDS: &[&str] = &["text", "description", "criterion", "title", "name"];
const COMMAND: &[&str] = &["testcommand", "testcommands"];

pub struct Story<'a> {
    pub node: Node<'a>,
    pub fields: Fields<'a>,
    pub id: String,
    has_id: bool,
    pub title: String,
    pub mark: Option<Mark>,
    /// Its phase, counted from 0.
    pub group: usize,
}

impl<'a> Story<'a> {
    /// `None` means that nothing says what it is about.
    pub fn new(node: Node<'a>, position: usize, group: usize) -> Option<Self> {
        let fields = node.fields();
        let id = fields.text(ID).map(|id| text::line(&id, ID_WIDTH));
        let summary = || fields.text(&["description", "summary", "story", "task", "feature", "text"]);
        let first_line = || summary()?.lines().next().map(str::to_owned);
        let (title, titled) = split_mark(&fields.text(TITLE).or_else(first_line).or_else(|| id.clone())?);
        let title = text::line(&title, TITLE_WIDTH);
        let mark = mark(&fields).or(titled);
        Some(Self {
            node,
            fields,
            has_id: id.is_some(),
            id: id.unwrap_or(position.to_string()),
            title,
            mark,
            group,
        })
    }

    pub fn id_node(&self) -> Node<'a> {
        self.fields.get(ID).map_or(self.node, |field| field.value)
    }

    /// The ids that it depends on, each with its place. `None` means that it has no such key.
    pub fn needs(&self) -> Option<Vec<(String, Node<'a>)>> {
        needs(&self.fields)
    }

    /// In thousandths, since a story is often slipped in as 2.5.
    pub fn priority(&self) -> Option<i64> {
        let word = self.fields.text(&["priority"])?.to_lowercase();
        let named = ["critical", "high", "medium", "low"].iter().position(|name| *name == word);
        let number = named.map(|at| at as f64).or_else(|| word.trim_start_matches('p').parse().ok())?;
        Some((number * 1000.0).round() as i64)
    }

    pub fn is_optional(&self) -> bool {
        self.fields.text(&["optional"]).is_some_and(|value| value == "true")
    }

    /// Whether it asks for nothing but a push or a release.
    pub fn is_release(&self) -> bool {
        let has_details = self.fields.get(CRITERIA).is_some() || self.fields.get(&["description"]).is_some();
        release::asked_by(&self.title, has_details) == Release::Wholly
    }
}

/// The ids that a story or a phase depends on, each with its place. `None` means that it has no such key.
pub fn needs<'a>(fields: &Fields<'a>) -> Option<Vec<(String, Node<'a>)>> {
    fields.get(NEEDS)?;
    let named = |node: Node<'a>| {
        let id = if node.is_object() { node.fields().text(ID) } else { node.text() };
        // What is no id at all is kept as written, so that it is refused and not passed over.
        let id = id.or_else(|| (node.is_object() || node.is_array()).then(|| node.raw.to_owned()))?;
        Some((text::line(&id, ID_WIDTH), node))
    };
    Some(fields.all(NEEDS).flat_map(|field| field.value.items()).filter_map(named).collect())
}

/// What the keys of a story, a phase or the whole PRD say became of it.
pub fn mark(fields: &Fields) -> Option<Mark> {
    let is_set = |names: &[&str]| fields.text(names).is_some_and(|value| value.eq_ignore_ascii_case("true"));
    let by_status = fields.all(&["status", "state"]).find_map(|field| Mark::of_status(&field.value.text()?));
    if is_set(&["cancelled", "canceled", "skip", "skipped"]) {
        return Some(Mark::Cancelled);
    }
    if is_set(&["blocked"]) || by_status == Some(Mark::Blocked(String::new())) {
        let reason = fields.text(&["blockedreason", "blockreason", "reason"]).unwrap_or_default();
        return Some(Mark::Blocked(text::line(&reason, TITLE_WIDTH)));
    }
    by_status.or(is_set(&["deferred"]).then_some(Mark::Deferred))
}

/// A story that goes by its position gives way to one that has this number for an id.
pub fn part_ids(stories: &mut [Story]) {
    let taken: HashSet<String> = stories.iter().filter(|it| it.has_id).map(|it| it.id.clone()).collect();
    for story in stories.iter_mut().filter(|story| !story.has_id && taken.contains(&story.id)) {
        story.id.push_str("_2");
    }
}

/// The criteria of a story, or of the whole PRD.
pub fn criteria(fields: &Fields, task: Option<&String>) -> Vec<CriterionSpec> {
    let items = fields.all(CRITERIA).map(|field| field.value.items()).find(|items| !items.is_empty());
    let listed = items.into_iter().flatten().flat_map(|item| {
        let inner = item.fields();
        let words = item.text().or_else(|| inner.text(WORDS)).unwrap_or_default();
        let worded =
            || wish::worded("", &words).map(|it| CriterionSpec { snippets: wish::spans(&words), ..it });
        let commands = commands(&inner, &words);
        if commands.is_empty() { worded().into_iter().collect() } else { commands }
    });
    listed.chain(commands(fields, "")).map(|wish| CriterionSpec { task: task.cloned(), ..wish }).collect()
}

/// A criterion for each `testCommand`. Its text holds the command, as criteria are told apart by their text.
fn commands(fields: &Fields, words: &str) -> Vec<CriterionSpec> {
    let words = text::line(words, wish::WIDTH / 2);
    let certain = |command: String| {
        let quoted = wish::quoted(&command);
        let text = if words.is_empty() { quoted } else { format!("{words} ({quoted})") };
        CriterionSpec {
            text: text::line(&text, wish::WIDTH),
            snippets: vec![command],
            certain: true,
            ..CriterionSpec::default()
        }
    };
    fields.all(COMMAND).flat_map(|field| field.value.items()).filter_map(Node::text).map(certain).collect()
}
