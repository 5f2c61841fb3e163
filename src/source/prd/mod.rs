//! Reads a PRD: a JSON file with a list of stories. `docs/plans.md` gives the keys.
//!
//! A problem's message lacks its subject, which is the file's name.

mod done;
mod json;
mod needs;
mod prose;
mod story;
mod syntax;
#[cfg(test)]
mod tests;

pub use self::done::{blanks, ticks};
use self::json::{Fields, Node};
use self::story::Story;
use super::TITLE_WIDTH;
use super::order::Unordered;
use crate::model::text::{self, pattern};
use crate::model::{LeftOut, Order, Plan, Problem, Rule, Task};

const LISTS: &[&str] = &["userstories", "stories", "tasks", "features", "items"];
const GROUPS: &[&str] = &["phases", "epics", "milestones"];
const BRANCH: &[&str] = &["branchname", "branch"];

struct Document<'a> {
    top: Fields<'a>,
    groups: Vec<Fields<'a>>,
    stories: Vec<Story<'a>>,
    /// Where each line ends.
    ends: Vec<usize>,
}

/// Whether a text is meant as JSON, valid or not. A link, a box or a template tag is Markdown.
pub fn is_json(text: &str) -> bool {
    pattern!(
        r#"(?x) ^ (?:\s|//.*\n|/\*(?s:.*?)\*/)*
          (?: \{{ \s* (?: ["'“}}/,] | [A-Za-z_]+\s*: | $ ) | \{{ [\ \t]*\n
            | \[ \s* (?: \{{ \s* (?:["'“}}/]|[A-Za-z_]+\s*:|$) | // | "[^"]*"\s*(?:,|\]\s*$) | \]?\s*$ ) | \[ [\ \t]*\n )"#
    )
    .is_match(text)
}

pub fn unordered(text: &str) -> Result<Unordered, Problem> {
    let document = Document::parse(text)?;
    let Document { top, groups, stories, .. } = &document;
    let task = |story: &Story| {
        let mut task = Task {
            id: story.id.clone(),
            title: story.title.clone(),
            body: prose::story(story),
            done: done::is_done(&story.fields),
            optional: story.is_optional(),
            line: document.line(story.node),
            ..Task::default()
        };
        let group = groups.get(story.group).and_then(story::mark);
        match story.mark.clone().or(group).or_else(|| story::mark(top)) {
            Some(mark) => mark.apply_to(&mut task),
            None if story.is_release() => task.left_out = Some(LeftOut::ForPerson),
            None => {}
        }
        task
    };
    let project = top.get(&["project"]).and_then(|project| project.value.fields().text(&["name", "title"]));
    let title = project.or_else(|| top.text(&["project", "projectname", "name", "title", "description"]));
    let title = title.map(|title| text::line(&title, TITLE_WIDTH));
    let is_declared = stories.iter().any(|story| story.needs().is_some());
    let own = stories.iter().flat_map(|story| story::criteria(&story.fields, Some(&story.id)));
    let plan = Plan {
        preamble: prose::preamble(title.as_deref(), top, groups),
        title,
        tasks: stories.iter().map(task).collect(),
        rule: Rule::Prd,
        criteria: own.chain(story::criteria(top, None)).collect(),
        order: if is_declared { Order::Declared } else { Order::Priorities },
        branch: top.text(BRANCH),
        warnings: Vec::new(),
    };
    Ok(Unordered { plan, places: document.places()?, refusal: None })
}

impl<'a> Document<'a> {
    fn parse(text: &'a str) -> Result<Self, Problem> {
        let root = Node::parse(text).map_err(|error| {
            Problem::usage(format!("is not valid JSON: {error}")).hint(syntax::remedy(text, &error))
        })?;
        let ends = text.match_indices('\n').map(|(at, _)| at).collect();
        let mut document = Self { top: root.fields(), groups: Vec::new(), stories: Vec::new(), ends };
        let own = if root.is_array() { root.items() } else { list(&document.top, LISTS) };
        let mut nodes: Vec<(usize, Node)> = own.into_iter().map(|node| (0, node)).collect();
        if nodes.is_empty() {
            document.groups = list(&document.top, GROUPS).into_iter().map(Node::fields).collect();
            for (at, group) in document.groups.iter().enumerate() {
                nodes.extend(list(group, LISTS).into_iter().map(|node| (at, node)));
            }
        }
        if nodes.is_empty() {
            return Err(Problem::usage("is JSON with no list of stories")
                .hint(r#"a PRD looks like {"userStories": [{"id": "A", "title": "Add search"}]}"#));
        }
        for (at, (group, node)) in nodes.into_iter().enumerate() {
            document.stories.push(Story::new(node, at + 1, group).ok_or_else(|| {
                Problem::usage(format!("has a story with no title (line {})", document.line(node)))
                    .hint(r#"write each story as an object with a "title" or a "description""#)
            })?);
        }
        story::part_ids(&mut document.stories);
        Ok(document)
    }

    fn line(&self, node: Node) -> usize {
        self.ends.partition_point(|end| *end < node.span().start) + 1
    }
}

/// The items of the first of these arrays that holds objects.
fn list<'a>(fields: &Fields<'a>, names: &[&str]) -> Vec<Node<'a>> {
    let mut lists = fields.all(names).filter(|field| field.value.is_array()).map(|field| field.value.items());
    lists.find(|items| items.iter().any(|item| item.is_object())).unwrap_or_default()
}
