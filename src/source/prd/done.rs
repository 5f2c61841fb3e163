//! Reads and writes the keys that say whether a story is done.

use std::collections::HashSet;

use super::Document;
use super::json::{Field, Fields, Node};
use super::story::{CRITERIA, Story};
use crate::source::tick::Edit;

/// The first of these that a story has decides, and a status only where it has none.
const FLAGS: &[&str] = &["passes", "passed", "complete", "completed", "done", "tested"];
const STATUS: &[&str] = &["status"];
const FINISHED: &[&str] = &["completed", "complete", "done", "passed", "passing", "finished", "closed"];

pub fn is_done(fields: &Fields) -> bool {
    flag(fields).or_else(|| status(fields)).is_some_and(says_done)
}

pub fn is_progress(field: &Field) -> bool {
    let name = field.name.as_str();
    (FLAGS.contains(&name) && is_flag(field)) || (STATUS.contains(&name) && is_word(field))
}

fn flag<'a, 'b>(fields: &'b Fields<'a>) -> Option<&'b Field<'a>> {
    fields.all(FLAGS).find(|field| is_flag(field))
}

fn status<'a, 'b>(fields: &'b Fields<'a>) -> Option<&'b Field<'a>> {
    fields.all(STATUS).find(|field| is_word(field))
}

fn is_flag(field: &Field) -> bool {
    let word = field.value.raw.trim_matches('"');
    ["true", "false", "null", "0", "1"].iter().any(|flag| flag.eq_ignore_ascii_case(word))
}

fn is_word(field: &Field) -> bool {
    field.value.raw.starts_with('"') || field.value.raw == "null"
}

fn says_done(field: &Field) -> bool {
    let word = field.value.raw.trim_matches('"');
    FINISHED.iter().chain(&["true", "1"]).any(|done| done.eq_ignore_ascii_case(word))
}

/// Marks the stories with these ids as done, in the file's own terms.
pub fn ticks(text: &str, ids: &HashSet<&str>) -> Vec<Edit> {
    let Ok(Document { stories, .. }) = Document::parse(text) else { return Vec::new() };
    let statuses = || stories.iter().filter_map(|story| status(&story.fields));
    let finished =
        statuses().find(|field| says_done(field)).map_or(r#""completed""#, |field| field.value.raw);
    let usual = stories.iter().find_map(|story| flag(&story.fields)).or_else(|| statuses().next());
    let value = |field: &Field| match field.value.raw {
        _ if STATUS.contains(&field.name.as_str()) => finished,
        "0" | "1" => "1",
        raw if raw.starts_with('"') => r#""true""#,
        _ => "true",
    };
    let mut edits = Vec::new();
    for story in stories.iter().filter(|story| ids.contains(story.id.as_str())) {
        let own: Vec<&Field> = flag(&story.fields).into_iter().chain(status(&story.fields)).collect();
        let open = own.iter().filter(|field| !says_done(field));
        edits.extend(open.map(|field| Edit { span: field.value.span(), text: value(field).to_owned() }));
        if own.is_empty() {
            edits.extend(usual.and_then(|field| added(story, field, value(field))));
        }
    }
    edits
}

/// Gives a story the key that the others have, laid out like its first one.
fn added(story: &Story, usual: &Field, value: &str) -> Option<Edit> {
    // Its own key of that name holds something else, which a second one would hide.
    if story.fields.get(&[&usual.name]).is_some() {
        return None;
    }
    let end = story.fields.0.last()?.value.span().end;
    let space =
        story.node.raw.get(1..story.node.raw.find('"')?).filter(|it| it.contains('\n')).unwrap_or(" ");
    Some(Edit { span: end..end, text: format!(",{space}\"{}\": {value}", usual.key) })
}

/// Takes out what each story, and each of its criteria, says about being done.
pub fn blanks(text: &str) -> Vec<Edit> {
    let Ok(Document { stories, .. }) = Document::parse(text) else { return Vec::new() };
    let mut edits = Vec::new();
    for story in &stories {
        let criteria = story.fields.all(CRITERIA).flat_map(|field| field.value.items()).map(Node::fields);
        edits.extend(criteria.flat_map(|fields| removals(&fields)).chain(removals(&story.fields)));
    }
    edits
}

/// The key goes too, as a tick may have added it.
fn removals(fields: &Fields) -> Vec<Edit> {
    let removal = |(at, field): (usize, &Field)| {
        let span = field.value.span();
        let start = at.checked_sub(1).map_or(span.start, |before| fields.0[before].value.span().end);
        Edit { span: start..span.end, text: String::new() }
    };
    fields.0.iter().enumerate().filter(|(_, field)| is_progress(field)).map(removal).collect()
}
