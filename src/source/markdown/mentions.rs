//! Reads the words that declare a dependency. Only ids count: prose and names of code give nothing.

use std::ops::Range;

use super::label::{self, NUMBER};
use super::visible::Line;
use crate::model::text::{CODE_SPAN, pattern};

const UNIT: &str = "task|iteration|phase|step|stage|milestone";
/// Labels that are about dependencies, whatever follows them.
const PLAIN: &str = "depends(?:[ _-]?(?:up)?on)?|dependenc(?:y|ies)|deps|blocked[ _-]?by";
/// Labels that are as often about tools or requirements.
const LOOSE: &str = "requires|needs|prerequisites?|after";

/// A task, a group of tasks, or a range of either.
pub struct Mention {
    /// `phase`, `task` and so on, in lower case. It is empty before a bare id.
    pub unit: String,
    pub first: String,
    pub last: Option<String>,
}

/// What a line says that a task needs.
pub enum Statement {
    Nothing,
    These(Vec<Mention>),
    /// Something that has no id.
    Prose,
}

/// `(after 2, 4)` or `(depends on T012)`.
pub struct Aside {
    pub span: Range<usize>,
    pub is_after: bool,
    pub mentions: Vec<Mention>,
    /// It holds ids and nothing else.
    pub is_pure: bool,
}

impl Mention {
    /// Whether it may as well be a year, a duration or a product: `2030`, `5s`, `S3`.
    pub fn is_doubtful(&self) -> bool {
        self.unit.is_empty() && pattern!("^(?:20[0-9]{{2}}$|[a-su-zA-SU-Z])|[a-zA-Z]$").is_match(&self.first)
    }

    fn is_plain(&self) -> bool {
        !self.unit.is_empty() || self.first.starts_with(['T', 't'])
    }
}

pub fn asides(text: &str) -> Vec<Aside> {
    let found = pattern!(r"{CODE_SPAN}|\((?i:(after)|{PLAIN}|requires|needs)(?::\s*|\s+)([^()]+)\)");
    let aside = |found: regex::Captures| {
        let (mentions, is_pure) = list(found.get(2)?.as_str());
        let is_after = found.get(1).is_some();
        // "(after step 2 of the wizard)" tells when something happens in the product.
        let counts = !mentions.is_empty() && (is_pure || !is_after);
        counts.then_some(Aside { span: found.get(0)?.range(), is_after, mentions, is_pure })
    };
    found.captures_iter(text).filter_map(aside).collect()
}

/// Reads the first of `lines` as a `Depends on:` line. A bare label goes on in the list below it.
pub fn statement(lines: &[Line]) -> Option<Statement> {
    let (Line::Text { indent, text }, below) = lines.split_first()? else { return None };
    if !pattern!("(?i-u:{PLAIN}|{LOOSE})").is_match(text) {
        return None;
    }
    let item = label::list_marker(text);
    let words = pattern!(r"{CODE_SPAN}|[*_]").replace_all(item.map_or(text, |(_, rest)| rest), unmarked);
    let found = pattern!(
        r"(?i)^[^a-z0-9`\[]*(?:(?:{PLAIN}|({LOOSE}))\s*(?::|$)|(?:depends on|blocked by)\s)|[.;|·—–]\s+(?:{PLAIN}):"
    )
    .captures(&words)?;
    let mut value = words[found.get(0)?.end()..].trim().to_owned();
    if value.is_empty() {
        value = listed(below, item.map(|_| *indent), text.starts_with('#'));
    }
    if pattern!(r"(?i)^\W*(?:$|(?:none|nothing|n/a|no dependencies)\b|no\W*$)").is_match(&value) {
        return (!value.is_empty()).then_some(Statement::Nothing);
    }
    let (mentions, _) = list(&value);
    match (mentions.first(), found.get(1)) {
        (None, None) => Some(Statement::Prose),
        (Some(first), loose) if loose.is_none() || first.is_plain() => Some(Statement::These(mentions)),
        _ => None,
    }
}

fn unmarked(found: &regex::Captures) -> String {
    if found[0].starts_with('`') { found[0].to_owned() } else { String::new() }
}

/// The items below a label, as one list. `outer` is the label's indent if it is an item itself.
fn listed(below: &[Line], outer: Option<usize>, is_heading: bool) -> String {
    let lines = below.iter().skip_while(|line| matches!(line, Line::Blank));
    let items = lines.take(100).enumerate().map_while(|(nth, line)| {
        let Line::Text { indent, text } = line else { return None };
        let item = label::list_marker(text).map(|(_, rest)| rest);
        let text = item.or((is_heading && nth == 0 && !text.starts_with('#')).then_some(text))?;
        let belongs = outer.is_none_or(|outer| *indent > outer) && label::Checkbox::split(text).0.is_none();
        belongs.then(|| text.split(". ").next().unwrap_or_default().replace('*', ""))
    });
    items.collect::<Vec<_>>().join(", ")
}

/// The ids in a list, and whether it holds nothing else.
fn list(value: &str) -> (Vec<Mention>, bool) {
    // A remark in brackets is dropped, unless it is the id: "the parser (Task 2)".
    let bare = pattern!(r"(?i)\(((?:{UNIT})s? {NUMBER})\)|\([^()]*\)").replace_all(value, ",$1,");
    let bare = bare.replace(['`', '[', ']'], "");
    // What follows these is about other relations: "Task 1. Blocks Task 4".
    let ends = pattern!(r"(?i)[^.]\.\s|\||\b(?:(?:un)?block(?:s|ing)|parallel|independent|but|not|before)\b");
    let end = ends.find(&bare).map(|end| end.start() + end.as_str().find('.').unwrap_or_default());
    let pieces = pattern!(r"(?i)[,;&+/]|\band\b").split(&bare[..end.unwrap_or(bare.len())]);
    let (mut mentions, mut is_pure) = (Vec::<Mention>::new(), true);
    for piece in pieces.map(|piece| piece.trim().trim_end_matches('.')).filter(|piece| !piece.is_empty()) {
        // A bare number is an id only among ids, and not in "Python 3.11, 3.12" or "2 new crates".
        let is_id = |(mention, rest): &(Mention, &str)| {
            mention.is_plain() || (is_pure && (rest.is_empty() || rest.starts_with([':', '-', '—', '–'])))
        };
        let Some((mut mention, rest)) = mention(piece).filter(is_id) else {
            is_pure = false;
            continue;
        };
        if let Some(before) = mentions.last().filter(|_| !mention.is_plain()) {
            mention.unit.clone_from(&before.unit);
        }
        is_pure &= rest.is_empty();
        mentions.push(mention);
    }
    (mentions, is_pure && end.is_none())
}

/// The mention that a piece starts with, and the rest of the piece.
fn mention(piece: &str) -> Option<(Mention, &str)> {
    let lettered = pattern!(r"(?i-u)^({UNIT})s? +([a-z]|[ivx]{{2,5}})() *(:|$)");
    let numbered = pattern!(
        r"(?xi) ^(?:({UNIT})s?[\s-]*)? \#? ((?-u:t-|[a-z])?{NUMBER})
          (?: (?:\s*(?:[-–—]|\.\.+)\s*|\s+(?:to|through)\s+) (?:(?:{UNIT})\s*)? \#? ((?-u:t-|[a-z])?{NUMBER}) )?
          ([\s:]|$)"
    );
    let found = numbered.captures(piece).or_else(|| lettered.captures(piece))?;
    let part = |n: usize| found.get(n).map_or("", |part| part.as_str()).to_owned();
    let last = Some(part(3)).filter(|last| !last.is_empty());
    let mention = Mention { unit: part(1).to_lowercase(), first: part(2), last };
    Some((mention, piece[found.get(4)?.start()..].trim_start()))
}
