//! Takes one line apart: its list marker, box, id, done mark and title.

use regex::Captures;

use crate::model::text::{CODE_SPAN, pattern};
use crate::source::mark::{self, Mark};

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
    /// What stands between the brackets.
    pub sign: char,
}

impl Checkbox {
    /// Takes the box off the front of a text.
    pub fn split(text: &str) -> (Option<Self>, &str) {
        let boxed =
            text.strip_prefix('[').and_then(|rest| rest.strip_prefix([' ', 'x', 'X', '-', '~', '/', '!']));
        // `[x](url)` is a link.
        let Some(rest) = boxed.and_then(|rest| rest.strip_prefix(']')).filter(|rest| !rest.starts_with('('))
        else {
            return (None, text);
        };
        let starred = rest.strip_prefix('*').or_else(|| rest.strip_prefix(r"\*"));
        let starred = starred.filter(|rest| rest.is_empty() || rest.starts_with(char::is_whitespace));
        let sign = text.chars().nth(1).unwrap_or(' ');
        let checkbox = Self { ticked: matches!(sign, 'x' | 'X'), optional: starred.is_some(), sign };
        (Some(checkbox), starred.unwrap_or(rest).trim_start())
    }
}

/// The first line of a task or of a group of tasks, taken apart.
pub struct Title {
    /// Without emphasis and marks.
    pub words: String,
    pub is_done: bool,
    pub mark: Option<Mark>,
}

impl Title {
    pub fn new(line: &str) -> Self {
        let struck = struck_words(line);
        let (words, is_done) = self::words(struck.as_deref().unwrap_or(line));
        let (words, mark) = Mark::take_from(&words);
        if struck.is_none() {
            return Self { words, is_done, mark };
        }
        Self { words, is_done: is_done || self::words(line).1, mark: Some(Mark::Cancelled) }
    }
}

/// The id and the words of a title that is struck out, without the remark that may follow them.
/// Where other words carry on, as in `~~Use Redis~~ Use Postgres`, the title was only corrected.
pub fn struck_words(line: &str) -> Option<String> {
    if !line.contains(['~', '<']) {
        return None;
    }
    let strike =
        pattern!(r"(?i)~~(.+?)(?:~~|$)|<(?:del|s|strike)>(.+?)(?:</(?:del|s|strike)>|$)|~([^\s~/\d][^~]*)~");
    let found = strike.captures(line)?;
    let before = &line[..found.get(0)?.start()];
    let after = line[found.get(0)?.end()..].trim_matches(['*', '_', ' ']);
    let struck = found.iter().skip(1).flatten().next()?.as_str();
    let is_remark = pattern!(
        r"(?i)^(?:\W*$|[(\[:,;.—–~-]|\W*(?:not|no|moved|see|replaced|covered|already|duplicate|done|removed)\b|(?:we|i|per|since|because)\s)"
    );
    let is_whole =
        mark::is_only_id(before) && (is_remark.is_match(after) || Mark::of_status(after).is_some());
    is_whole.then(|| format!("{}{}", before.replace("**", ""), struck.trim()))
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
