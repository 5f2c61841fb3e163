//! Writes a PRD's fields as Markdown, for a worker to read. Progress is left out, so a tick changes nothing.

use super::json::{Field, Fields, Node};
use super::story::{ID, NEEDS, Story, TITLE, WORDS};
use super::{BRANCH, GROUPS, LISTS, done};
use crate::model::text::{self, pattern};
use crate::process::secrets;
use crate::source::{TITLE_WIDTH, wish};

pub fn story(story: &Story) -> String {
    // A title that had to be cut is given again in full.
    let is_title = |field: &Field| field.value.text().is_some_and(|text| text == story.title);
    let is_known = |field: &Field| is_among(field, &[ID, NEEDS, &["priority"]]) || is_title(field);
    section(Some(format!("## {}: {}", story.id, story.title)), &story.fields, is_known)
}

pub fn preamble(title: Option<&str>, top: &Fields, groups: &[Fields]) -> String {
    let is_list = |field: &Field| {
        is_among(field, &[LISTS, GROUPS]) && field.value.items().into_iter().any(Node::is_object)
    };
    let is_title = |field: &Field| title.is_some() && field.value.text().as_deref() == title;
    let is_known =
        |field: &Field| is_list(field) || is_title(field) || is_among(field, &[BRANCH, &["$schema"]]);
    let phase = |(group, n): (&Fields, usize)| {
        let name = text::line(&group.text(TITLE).unwrap_or(format!("Phase {n}")), TITLE_WIDTH);
        section(Some(format!("## {name}")), group, |field| is_list(field) || is_among(field, &[ID, TITLE]))
    };
    let head = section(title.map(|title| format!("# {title}")), top, is_known);
    let parts: Vec<String> = [head].into_iter().chain(groups.iter().zip(1..).map(phase)).collect();
    parts.join("\n\n").trim().to_owned()
}

fn is_among(field: &Field, lists: &[&[&str]]) -> bool {
    lists.iter().any(|names| names.contains(&field.name.as_str()))
}

fn section(heading: Option<String>, fields: &Fields, is_known: impl Fn(&Field) -> bool) -> String {
    let paragraph = |field: &Field| match field.value.text() {
        Some(text) if field.name == "description" => Some(text),
        _ => entry(field, 0),
    };
    let shown = fields.0.iter().filter(|field| !done::is_progress(field) && !is_known(field));
    heading.into_iter().chain(shown.filter_map(paragraph)).collect::<Vec<_>>().join("\n\n")
}

/// `Label: text`, or the label over a list. An empty field gives nothing.
fn entry(field: &Field, depth: usize) -> Option<String> {
    let words = pattern!("([a-z])([A-Z])|_").replace_all(&field.key, "$1 $2").to_lowercase();
    let mut label = text::line(&secrets::mask(&words), TITLE_WIDTH);
    label.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
    match field.value.text() {
        Some(command) if field.name == "testcommand" => Some(format!("{label}: {}", wish::quoted(&command))),
        Some(text) => Some(format!("{label}: {text}")),
        None => Some(bullets(field.value, depth))
            .filter(|list| !list.is_empty())
            .map(|list| format!("{label}:{list}")),
    }
}

/// A line for each item or field, each after a line end. The parser bounds the depth.
fn bullets(node: Node, depth: usize) -> String {
    let bullet = |depth: usize, text: String| format!("\n{}- {text}", "  ".repeat(depth.min(8)));
    if node.is_object() {
        let fields = node.fields();
        let words = fields.all(WORDS).find_map(|field| Some((field.value.span(), field.value.text()?)));
        let is_detail = |field: &&Field| {
            !done::is_progress(field) && words.as_ref().is_none_or(|(span, _)| *span != field.value.span())
        };
        let inner = depth + usize::from(words.is_some());
        let details = fields.0.iter().filter(is_detail).filter_map(|field| entry(field, inner + 1));
        let details: String = details.map(|text| bullet(inner, text)).collect();
        return words.map(|(_, text)| bullet(depth, text)).unwrap_or_default() + &details;
    }
    let items = if node.is_array() { node.items() } else { Vec::new() };
    items
        .into_iter()
        .map(|item| item.text().map_or_else(|| bullets(item, depth), |text| bullet(depth, text)))
        .collect()
}
