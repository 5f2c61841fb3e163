//! Takes one line apart: its list marker, box, id, done mark and title.

use regex::Captures;

use crate::model::text::{CODE_SPAN, pattern};

const DONE_WORD: &str = "(?i:done|completed?)";
/// The bounds keep an id short enough to be part of a file name.
pub const NUMBER: &str = r"[0-9]{1,9}[a-zA-Z]?(?:\.[0-9]{1,9}[a-zA-Z]?){0,5}";
/// What parts an id from its title, other than a space.
const STOP: &str = r"(?:\s*(?:[:：)\]—–]|[.-](?:\s|$)|$))";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// `Task 1`, `Iteration 1`, `T1`.
    Task,
    /// `Phase 1`, `Step 1`, `Stage 1`, `Milestone 1`.
    Phase,
    /// `1.`, `1.2`.
    Number,
}

/// The id that a line starts with.
pub struct Label {
    pub kind: Kind,
    pub id: String,
    /// What follows the id, or the whole line if nothing does.
    pub title: String,
}

impl Label {
    /// `text` has been through `words`.
    pub fn parse(text: &str) -> Option<Self> {
        // Emoji and brackets may lead, but a quoted or code word is only being mentioned.
        let line = text.trim_start_matches(|c: char| !c.is_alphanumeric() && !"`\"'$<>~".contains(c));
        let (kind, found) = Self::named(line).or_else(|| Self::numbered(line))?;
        let id = found.iter().skip(1).flatten().next()?.as_str().to_owned();
        let title = line[found.get(0)?.end()..].trim();
        Some(Self { kind, id, title: if title.is_empty() { text } else { title }.to_owned() })
    }

    fn named(line: &str) -> Option<(Kind, Captures<'_>)> {
        // A letter or a Roman numeral needs a stop after it: "Task a user can run" has no id.
        let named = pattern!(
            r"(?x) ^(?i:task|iteration|phase|step|stage|milestone)
              (?: [\s\#-]* ([a-zA-Z]?{NUMBER}) (?:{STOP}|\s)
                | \s+ ([a-zA-Z](?:\.{NUMBER})?|(?i-u:[ivx]{{2,5}})) {STOP} )"
        );
        let is_task = pattern!("^(?i:task|iteration)").is_match(line);
        let kind = if is_task { Kind::Task } else { Kind::Phase };
        named.captures(line).map(|found| (kind, found))
    }

    fn numbered(line: &str) -> Option<(Kind, Captures<'_>)> {
        let task = pattern!(r"^([Tt]-?{NUMBER})(?:{STOP}|\s)").captures(line);
        // A plain number needs a stop as well: "3 retries" has no id.
        let number =
            pattern!(r"^(?:([0-9]{{1,9}}\.{NUMBER})(?:{STOP}|\s)|({NUMBER})(?:[.):]|\s[-—–])(?:\s|$))");
        task.map(|found| (Kind::Task, found)).or_else(|| Some((Kind::Number, number.captures(line)?)))
    }
}

/// Splits a list item into its number, if it has one, and its text.
pub fn list_marker(text: &str) -> Option<(Option<u32>, &str)> {
    let after_digits = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let (number, rest) = match &text[..text.len() - after_digits.len()] {
        "" => (None, text.strip_prefix(['-', '*', '+', '•', '◦', '▪', '‣'])?),
        digits => (Some(digits.parse().ok()?), after_digits.strip_prefix(['.', ')'])?),
    };
    (rest.is_empty() || rest.starts_with(char::is_whitespace)).then(|| (number, rest.trim_start()))
}

#[derive(Clone, Copy)]
pub struct Checkbox {
    pub ticked: bool,
    pub optional: bool,
}

impl Checkbox {
    /// Takes the box off the front of a text.
    pub fn split(text: &str) -> (Option<Self>, &str) {
        let boxed = text.strip_prefix('[').and_then(|rest| rest.strip_prefix([' ', 'x', 'X', '-', '~']));
        // `[x](url)` is a link.
        let Some(rest) = boxed.and_then(|rest| rest.strip_prefix(']')).filter(|rest| !rest.starts_with('('))
        else {
            return (None, text);
        };
        let starred = rest.strip_prefix('*').or_else(|| rest.strip_prefix(r"\*"));
        let starred = starred.filter(|rest| rest.is_empty() || rest.starts_with(char::is_whitespace));
        let checkbox = Self { ticked: text[1..].starts_with(['x', 'X']), optional: starred.is_some() };
        (Some(checkbox), starred.unwrap_or(rest).trim_start())
    }
}

/// A line without its emphasis and done marks, and whether it had such a mark.
pub fn words(line: &str) -> (String, bool) {
    let line = without_emphasis(line);
    let marks = pattern!(
        r"(?x) {CODE_SPAN}
          | (?:\s[-—–]\s+)? (?: \[{DONE_WORD}\] | \({DONE_WORD}\) | [✅✓✔☑]\x{{fe0f}}? (?:\s*{DONE_WORD}$)? )"
    );
    let (mut kept, mut from) = (String::new(), 0);
    for mark in marks.find_iter(&line).filter(|mark| is_mark(&line, mark)) {
        kept.push_str(line[from..mark.start()].trim_end());
        from = mark.end();
    }
    kept.push_str(&line[from..]);
    (kept.trim().to_owned(), from > 0)
}

/// Whether a line of a task's text says `[DONE]` or `[COMPLETE]`. A tick there may be about anything.
pub fn says_done(line: &str) -> bool {
    let line = without_emphasis(line);
    pattern!(r"{CODE_SPAN}|\[{DONE_WORD}\]").find_iter(&line).any(|mark| is_mark(&line, &mark))
}

/// In code or between two words, a mark is being talked about: "Handle the [DONE] event".
fn is_mark(line: &str, mark: &regex::Match) -> bool {
    let in_sentence = line[..mark.start()].trim_end().ends_with(char::is_alphabetic)
        && line[mark.end()..].trim_start().starts_with(char::is_alphabetic);
    !mark.as_str().starts_with('`') && !in_sentence
}

/// Removes bold and strike-through. `__` stays, since it is more often part of a name.
fn without_emphasis(line: &str) -> String {
    let inner = |found: &Captures| found.get(1).map_or(&found[0], |inner| inner.as_str()).to_owned();
    let line = pattern!(r"{CODE_SPAN}|~~(\S.*?)~~").replace_all(line, inner);
    pattern!(r"{CODE_SPAN}|\*\*([^\s/*](?:.*?\S)??)\*\*").replace_all(&line, inner).into_owned()
}
