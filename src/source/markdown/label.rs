//! Takes one line apart: its box, id, done mark and title.

use regex::Captures;

use crate::model::text::{CODE_SPAN, pattern};
use crate::source::mark::{self, Mark};

const DONE_WORD: &str = "(?i:done|completed?)";
/// The bounds keep an id short enough to be part of a file name.
pub const NUMBER: &str = r"[0-9]{1,9}[a-zA-Z]?(?:\.[0-9]{1,9}[a-zA-Z]?){0,5}";
/// What separates an id from its title, other than a space.
const SEPARATOR: &str = r"(?:\s*(?:[:：)\]—–]|[.-](?:\s|$)|$))";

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
    /// Reads the id at the start of a line from which `words` has removed the emphasis.
    pub fn parse(text: &str) -> Option<Self> {
        // Emoji and brackets may stand before the id. An id in quotes or in code is only being mentioned.
        let line = text.trim_start_matches(|c: char| !c.is_alphanumeric() && !"`\"'$<>~".contains(c));
        let (kind, found) = Self::named(line).or_else(|| Self::numbered(line))?;
        let id = found.iter().skip(1).flatten().next()?.as_str().to_owned();
        let title = line[found.get(0)?.end()..].trim();
        Some(Self { kind, id, title: if title.is_empty() { text } else { title }.to_owned() })
    }

    /// Matches an id that follows a word, such as `Task 1` or `Phase II`.
    fn named(line: &str) -> Option<(Kind, Captures<'_>)> {
        // A letter or a Roman numeral needs a separator after it: "Task a user can run" has no id.
        let named = pattern!(
            r"(?x) ^(?i:task|iteration|phase|step|stage|milestone)
              (?: [\s\#-]* ([a-zA-Z]?{NUMBER}) (?:{SEPARATOR}|\s)
                | \s+ ([a-zA-Z](?:\.{NUMBER})?|(?i-u:[ivx]{{2,5}})) {SEPARATOR} )"
        );
        let is_task = pattern!("^(?i:task|iteration)").is_match(line);
        let kind = if is_task { Kind::Task } else { Kind::Phase };
        named.captures(line).map(|found| (kind, found))
    }

    /// Matches an id that has no word before it, such as `T1` or `1.2`.
    fn numbered(line: &str) -> Option<(Kind, Captures<'_>)> {
        if let Some(found) = pattern!(r"^([Tt]-?{NUMBER})(?:{SEPARATOR}|\s)").captures(line) {
            return Some((Kind::Task, found));
        }
        // A plain number needs a separator as well: "3 retries" has no id.
        let number =
            pattern!(r"^(?:([0-9]{{1,9}}\.{NUMBER})(?:{SEPARATOR}|\s)|({NUMBER})(?:[.):]|\s[-—–])(?:\s|$))");
        Some((Kind::Number, number.captures(line)?))
    }
}

#[derive(Clone, Copy)]
pub struct Checkbox {
    pub ticked: bool,
    /// A star after the box, as in `[ ]*`, makes the task optional.
    pub optional: bool,
    /// What stands between the brackets.
    pub sign: char,
}

impl Checkbox {
    /// Splits a text into the box at its front, if it has one, and the rest.
    pub fn split(text: &str) -> (Option<Self>, &str) {
        let Some((sign, rest)) = split_brackets(text) else { return (None, text) };
        let after_star = rest
            .strip_prefix('*')
            .or_else(|| rest.strip_prefix(r"\*"))
            .filter(|rest| rest.is_empty() || rest.starts_with(char::is_whitespace));
        let checkbox = Self { ticked: matches!(sign, 'x' | 'X'), optional: after_star.is_some(), sign };
        (Some(checkbox), after_star.unwrap_or(rest).trim_start())
    }
}

/// Splits `[x] rest` into the sign and all that follows the closing bracket.
fn split_brackets(text: &str) -> Option<(char, &str)> {
    let inside = text.strip_prefix('[')?;
    let sign = inside.chars().next().filter(|sign| " xX-~/!".contains(*sign))?;
    let rest = inside.strip_prefix(sign)?.strip_prefix(']')?;
    // `[x](url)` is a link.
    if rest.starts_with('(') { None } else { Some((sign, rest)) }
}

/// The first line of a task or of a group of tasks, taken apart.
pub struct Title {
    /// The line without its emphasis and its marks.
    pub words: String,
    pub is_done: bool,
    pub mark: Option<Mark>,
}

impl Title {
    pub fn new(line: &str) -> Self {
        let struck = struck_words(line);
        let (words, is_done) = split_done_marks(struck.as_deref().unwrap_or(line));
        let (words, mark) = Mark::take_from(&words);
        if struck.is_none() {
            return Self { words, is_done, mark };
        }
        // A done mark may stand outside the struck words.
        let (_, line_is_done) = split_done_marks(line);
        Self { words, is_done: is_done || line_is_done, mark: Some(Mark::Cancelled) }
    }
}

/// Returns the id and the words of a title that is struck out, without the remark that may follow them.
/// Returns `None` if other words follow, as in `~~Use Redis~~ Use Postgres`, since that title was only corrected.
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
    let remark = pattern!(
        r"(?i)^(?:\W*$|[(\[:,;.—–~-]|\W*(?:not|no|moved|see|replaced|covered|already|duplicate|done|removed)\b|(?:we|i|per|since|because)\s)"
    );
    let is_whole = mark::is_only_id(before) && (remark.is_match(after) || Mark::of_status(after).is_some());
    if !is_whole {
        return None;
    }
    Some(format!("{}{}", before.replace("**", ""), struck.trim()))
}

/// Returns a line without its emphasis and done marks.
pub fn words(line: &str) -> String {
    let (words, _) = split_done_marks(line);
    words
}

/// Returns a line without its emphasis and done marks, and whether the line had a done mark.
pub fn split_done_marks(line: &str) -> (String, bool) {
    let line = without_emphasis(line);
    let marks = pattern!(
        r"(?x) {CODE_SPAN}
          | (?:\s[-—–]\s+)? (?: \[{DONE_WORD}\] | \({DONE_WORD}\) | [✅✓✔☑]\x{{fe0f}}? (?:\s*{DONE_WORD}$)? )"
    );
    let mut kept = String::new();
    let mut from = 0;
    for mark in marks.find_iter(&line).filter(|mark| is_mark(&line, mark)) {
        kept.push_str(line[from..mark.start()].trim_end());
        from = mark.end();
    }
    kept.push_str(&line[from..]);
    (kept.trim().to_owned(), from > 0)
}

/// Whether a line of a task's text says `[DONE]` or `[COMPLETE]`. A ✓ does not count there, since it may be
/// about anything.
pub fn says_done(line: &str) -> bool {
    let line = without_emphasis(line);
    pattern!(r"{CODE_SPAN}|\[{DONE_WORD}\]").find_iter(&line).any(|mark| is_mark(&line, &mark))
}

/// Whether a match is meant as a mark. In code or between two words it is only mentioned, as in "Handle the
/// [DONE] event".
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
