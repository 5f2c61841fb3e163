//! One story of a PRD, under whichever keys its author chose.

use std::collections::HashSet;

use super::json::{Fields, Node};
use crate::model::{CriterionSpec, text};
use crate::source::mark::Mark;
use crate::source::markdown::split_mark;
use crate::source::publishing::{self, Publishes};
use crate::source::{TITLE_WIDTH, criterion};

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
    /// Whether the story has a title or a description. Otherwise `title` is its id.
    pub is_described: bool,
    pub mark: Option<Mark>,
    /// The index of the story's phase.
    pub group: usize,
}

impl<'a> Story<'a> {
    /// Reads a story, or returns `None` if it has no title, no description and no id. A story without an id
    /// is named by its `position`.
    pub fn new(node: Node<'a>, position: usize, group: usize) -> Option<Self> {
        let fields = node.fields();
        let id = fields.text(ID).map(|id| text::line(&id, ID_WIDTH));
        let summary = || fields.text(&["description", "summary", "story", "task", "feature", "text"]);
        let first_line = || summary()?.lines().next().map(str::to_owned);
        let own_title = fields.text(TITLE).or_else(first_line);
        let is_described = own_title.is_some();
        let (title, title_mark) = split_mark(&own_title.or_else(|| id.clone())?);
        let title = text::line(&title, TITLE_WIDTH);
        let mark = mark(&fields).or(title_mark);
        Some(Self {
            node,
            fields,
            has_id: id.is_some(),
            id: id.unwrap_or(position.to_string()),
            title,
            is_described,
            mark,
            group,
        })
    }

    /// Returns the value that a message about the story's id should point at.
    pub fn id_node(&self) -> Node<'a> {
        self.fields.get(ID).map_or(self.node, |field| field.value)
    }

    /// Returns the priority in thousandths, since a story is often inserted later with a priority such as 2.5.
    pub fn priority(&self) -> Option<i64> {
        let word = self.fields.text(&["priority"])?.to_lowercase();
        let number = match ["critical", "high", "medium", "low"].iter().position(|name| *name == word) {
            Some(level) => level as f64,
            None => word.trim_start_matches('p').parse().ok()?,
        };
        Some((number * 1000.0).round() as i64)
    }

    pub fn is_optional(&self) -> bool {
        self.fields.text(&["optional"]).is_some_and(|value| value == "true")
    }

    /// Whether the story asks for nothing but a push or a release.
    pub fn only_publishes(&self) -> bool {
        let has_details = self.fields.get(CRITERIA).is_some() || self.fields.get(&["description"]).is_some();
        publishing::of_title(&self.title, has_details) == Publishes::Only
    }
}

/// Returns the ids that a story or a phase depends on, each with the value that names it. Returns `None` if
/// there is no key for dependencies.
pub fn needs<'a>(fields: &Fields<'a>) -> Option<Vec<(String, Node<'a>)>> {
    fields.get(NEEDS)?;
    let mut needs = Vec::new();
    for node in fields.all(NEEDS).flat_map(|field| field.value.items()) {
        let id = if node.is_object() || node.is_array() {
            // A value that has no id is kept as written, so that it is refused later instead of being ignored.
            Some(node.fields().text(ID).unwrap_or_else(|| node.raw.to_owned()))
        } else {
            node.text()
        };
        if let Some(id) = id {
            needs.push((text::line(&id, ID_WIDTH), node));
        }
    }
    Some(needs)
}

/// Returns the mark that the keys of a story, a phase or the whole PRD give it.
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
    if by_status.is_none() && is_set(&["deferred"]) {
        return Some(Mark::Deferred);
    }
    by_status
}

/// Adds a suffix to the id of a story that is named by its position, if another story has that number as its id.
pub fn rename_clashing_positions(stories: &mut [Story]) {
    let taken: HashSet<String> =
        stories.iter().filter(|story| story.has_id).map(|story| story.id.clone()).collect();
    for story in stories.iter_mut().filter(|story| !story.has_id && taken.contains(&story.id)) {
        story.id.push_str("_2");
    }
}

/// Returns the criteria of a story, or of the whole PRD if `task` is `None`.
pub fn criteria(fields: &Fields, task: Option<&String>) -> Vec<CriterionSpec> {
    let items = fields.all(CRITERIA).map(|field| field.value.items()).find(|items| !items.is_empty());
    let mut criteria = Vec::new();
    for item in items.unwrap_or_default() {
        let item_fields = item.fields();
        let words = item.text().or_else(|| item_fields.text(WORDS)).unwrap_or_default();
        let commands = command_criteria(&item_fields, &words);
        if !commands.is_empty() {
            criteria.extend(commands);
        } else if let Some(spec) = criterion::from_sentence("", &words) {
            criteria.push(CriterionSpec { snippets: criterion::code_spans(&words), ..spec });
        }
    }
    criteria.extend(command_criteria(fields, ""));
    for spec in &mut criteria {
        spec.task = task.cloned();
    }
    criteria
}

/// Returns a criterion for each `testCommand`. The command is put into the criterion's text, because criteria
/// are told apart by their text.
fn command_criteria(fields: &Fields, words: &str) -> Vec<CriterionSpec> {
    let words = text::line(words, criterion::WIDTH / 2);
    let spec = |command: String| {
        let code = criterion::backticked(&command);
        let text = if words.is_empty() { code } else { format!("{words} ({code})") };
        CriterionSpec {
            text: text::line(&text, criterion::WIDTH),
            snippets: vec![command],
            certain: true,
            ..CriterionSpec::default()
        }
    };
    fields.all(COMMAND).flat_map(|field| field.value.items()).filter_map(Node::text).map(spec).collect()
}
