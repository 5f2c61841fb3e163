//! Reads the words that declare a dependency. Only ids count: prose and names of code give nothing.

use std::ops::Range;

use super::label::{Checkbox, NUMBER};
use crate::model::fences::{self, Line};
use crate::model::text::{CODE_SPAN, pattern};

const UNIT: &str = "task|iteration|phase|step|stage|milestone";
/// Labels that are about dependencies, whatever follows them.
const CLEAR_LABEL: &str = "depends(?:[ _-]?(?:up)?on)?|dependenc(?:y|ies)|deps|blocked[ _-]?by";
/// Labels that are as often about tools or requirements.
const VAGUE_LABEL: &str = "requires|needs|prerequisites?|after";
/// The most items that are read of a list below a label.
const ITEM_LIMIT: usize = 100;

/// A task, a group of tasks, or a range of either.
pub struct Mention {
    /// `phase`, `task` and so on, in lower case. It is empty before a bare id.
    pub unit: String,
    pub first: String,
    /// The end of a range.
    pub last: Option<String>,
}

/// What a line says that a task depends on.
pub enum Statement {
    Nothing,
    Tasks(Vec<Mention>),
    /// Something that has no id.
    Prose,
}

/// Dependencies in parentheses, such as `(after 2, 4)` or `(depends on T012)`.
pub struct Parenthesis {
    pub span: Range<usize>,
    pub is_after: bool,
    /// Empty for `(after none)`.
    pub mentions: Vec<Mention>,
    pub has_only_ids: bool,
}

struct IdList {
    mentions: Vec<Mention>,
    has_only_ids: bool,
}

impl Mention {
    /// Whether the mention may as well be a year, a duration or a product: `2030`, `5s`, `S3`.
    pub fn is_ambiguous(&self) -> bool {
        self.unit.is_empty() && pattern!("^(?:20[0-9]{{2}}$|[a-su-zA-SU-Z])|[a-zA-Z]$").is_match(&self.first)
    }

    /// Whether the mention says that it is an id, as `task 2` and `T2` do.
    fn is_explicit(&self) -> bool {
        !self.unit.is_empty() || self.first.starts_with(['T', 't'])
    }
}

pub fn parentheses(text: &str) -> Vec<Parenthesis> {
    let tokens = pattern!(
        r"{CODE_SPAN}|\((?i:(?P<after>after)|{CLEAR_LABEL}|requires|needs)(?::\s*|\s+)(?P<ids>[^()]+)\)"
    );
    let parenthesis = |found: regex::Captures| {
        let ids = found.name("ids")?.as_str();
        let span = found.get(0)?.range();
        let is_after = found.name("after").is_some();
        if pattern!(r"(?i)^\W*(?:none|nothing|n/a)\W*$").is_match(ids) {
            return Some(Parenthesis { span, is_after, mentions: Vec::new(), has_only_ids: true });
        }
        let IdList { mentions, has_only_ids } = id_list(ids);
        // "(after step 2 of the wizard)" tells when something happens in the product.
        if mentions.is_empty() || (is_after && !has_only_ids) {
            return None;
        }
        Some(Parenthesis { span, is_after, mentions, has_only_ids })
    };
    tokens.captures_iter(text).filter_map(parenthesis).collect()
}

/// Reads the first of `lines` as a `Depends on:` line. A label with nothing after it continues in the list below.
pub fn statement(lines: &[Line]) -> Option<Statement> {
    let (Line::Text { indent, text }, below) = lines.split_first()? else { return None };
    if !pattern!("(?i-u:{CLEAR_LABEL}|{VAGUE_LABEL})").is_match(text) {
        return None;
    }
    let words = without_emphasis(fences::without_list_marker(text));
    let label = pattern!(
        r"(?i)^[^a-z0-9`\[]*(?:(?:{CLEAR_LABEL}|(?P<vague>{VAGUE_LABEL}))\s*(?::|$)|(?:depends on|blocked by)\s)|[.;|·—–]\s+(?:{CLEAR_LABEL}):"
    )
    .captures(&words)?;
    let is_vague = label.name("vague").is_some();
    let mut value = words[label.get(0)?.end()..].trim().to_owned();
    if value.is_empty() {
        value = items_below(text, *indent, below).join(", ");
    }
    if value.is_empty() {
        return None;
    }
    if pattern!(r"(?i)^\W*(?:$|(?:none|nothing|n/a|no dependencies)\b|no\W*$)").is_match(&value) {
        return Some(Statement::Nothing);
    }
    let mentions = id_list(&value).mentions;
    if is_vague && !mentions.first().is_some_and(Mention::is_explicit) {
        None
    } else if mentions.is_empty() {
        Some(Statement::Prose)
    } else {
        Some(Statement::Tasks(mentions))
    }
}

/// Removes each `*` and `_` outside code spans.
fn without_emphasis(text: &str) -> String {
    let keep_code =
        |found: &regex::Captures| if found[0].starts_with('`') { found[0].to_owned() } else { String::new() };
    pattern!(r"{CODE_SPAN}|[*_]").replace_all(text, keep_code).into_owned()
}

/// Returns the first sentence of each item in the list below a label.
fn items_below(label: &str, label_indent: usize, below: &[Line]) -> Vec<String> {
    let label_is_item = fences::list_marker(label).is_some();
    let mut items = Vec::new();
    for line in below.iter().skip_while(|line| matches!(line, Line::Blank)).take(ITEM_LIMIT) {
        let Line::Text { indent, text } = line else { break };
        let item = match fences::list_marker(text) {
            Some((_, item)) => item,
            // Under a heading such as "### Dependencies", the first line needs no list marker.
            None if label.starts_with('#') && items.is_empty() && !text.starts_with('#') => text,
            None => break,
        };
        let (checkbox, _) = Checkbox::split(item);
        if checkbox.is_some() || (label_is_item && *indent <= label_indent) {
            break;
        }
        items.push(item.split(". ").next().unwrap_or_default().replace('*', ""));
    }
    items
}

/// Reads the ids in a list such as "T1, T3 and phase 2".
fn id_list(value: &str) -> IdList {
    // A remark in parentheses is dropped, unless it is the id: "the parser (Task 2)".
    let bare = pattern!(r"(?i)\(((?:{UNIT})s? {NUMBER})\)|\([^()]*\)").replace_all(value, ",$1,");
    let bare = bare.replace(['`', '[', ']'], "");
    // The list ends at a full stop or at a word for another relation: "Task 1. Blocks Task 4".
    let ends = pattern!(r"(?i)[^.]\.\s|\||\b(?:(?:un)?block(?:s|ing)|parallel|independent|but|not|before)\b");
    let end = ends.find(&bare).map(|end| end.start() + end.as_str().find('.').unwrap_or_default());
    let pieces = pattern!(r"(?i)[,;&+/]|\band\b").split(&bare[..end.unwrap_or(bare.len())]);
    let mut mentions: Vec<Mention> = Vec::new();
    let mut has_only_ids = true;
    for piece in pieces.map(|piece| piece.trim().trim_end_matches('.')).filter(|piece| !piece.is_empty()) {
        let Some((mut mention, rest)) = split_mention(piece) else {
            has_only_ids = false;
            continue;
        };
        if !mention.is_explicit() {
            // A bare number is an id only among ids, and not in "Python 3.11, 3.12" or "2 new crates".
            let stands_alone = rest.is_empty() || rest.starts_with([':', '-', '—', '–']);
            if !has_only_ids || !stands_alone {
                has_only_ids = false;
                continue;
            }
            // In "phases 1, 2", the second number is a phase too.
            if let Some(before) = mentions.last() {
                mention.unit.clone_from(&before.unit);
            }
        }
        has_only_ids &= rest.is_empty();
        mentions.push(mention);
    }
    IdList { mentions, has_only_ids: has_only_ids && end.is_none() }
}

/// Splits a piece of a list into the mention that it starts with and the rest.
fn split_mention(piece: &str) -> Option<(Mention, &str)> {
    let lettered = pattern!(r"(?i-u)^(?P<unit>{UNIT})s? +(?P<first>[a-z]|[ivx]{{2,5}}) *(?P<end>:|$)");
    let numbered = pattern!(
        r"(?xi) ^(?:(?P<unit>{UNIT})s?[\s-]*)? \#? (?P<first>(?-u:t-|[a-z])?{NUMBER})
          (?: (?:\s*(?:[-–—]|\.\.+)\s*|\s+(?:to|through)\s+) (?:(?:{UNIT})\s*)? \#?
              (?P<last>(?-u:t-|[a-z])?{NUMBER}) )?
          (?P<end>[\s:]|$)"
    );
    let found = numbered.captures(piece).or_else(|| lettered.captures(piece))?;
    let part = |name: &str| found.name(name).map(|part| part.as_str().to_owned());
    let mention = Mention {
        unit: part("unit").unwrap_or_default().to_lowercase(),
        first: part("first")?,
        last: part("last"),
    };
    Some((mention, piece[found.name("end")?.start()..].trim_start()))
}
