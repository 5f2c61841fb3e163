//! Hides what is not structure: front matter, HTML comments and code fences. Lines keep their numbers.

use super::label::list_marker;
use crate::model::text::{CODE_SPAN, pattern};

pub enum Line {
    Blank,
    /// Front matter, or a line that holds only a comment.
    Hidden,
    Code,
    /// `indent` is in columns; `text` is trimmed and has no comments.
    Text {
        indent: usize,
        text: String,
    },
}

/// What a fence line with a language tag means inside another fence.
#[derive(Clone, Copy, PartialEq)]
enum Fences {
    /// It opens an inner level, as authors who quote Markdown mean it to.
    Nested,
    /// It is content, as in CommonMark.
    Flat,
}

/// One `Line` for each line of the file.
pub fn lines(raw: &[&str]) -> Vec<Line> {
    match scan(raw, Fences::Nested) {
        (lines, open) if open.is_empty() => lines,
        _ => scan(raw, Fences::Flat).0,
    }
}

/// Also gives the fences that are still open at the end.
fn scan(raw: &[&str], fences: Fences) -> (Vec<Line>, Vec<Fence>) {
    let mut lines: Vec<Line> = (0..front_matter(raw)).map(|_| Line::Hidden).collect();
    let mut comments = Comments::new(raw);
    let mut open: Vec<Fence> = Vec::new();
    for (at, line) in raw.iter().enumerate().skip(lines.len()) {
        if fences == Fences::Flat && open.last().is_some_and(|fence| fence.is_left_by(line)) {
            open.pop();
        }
        if let Some(outer) = open.last() {
            match Fence::parse(line).filter(|fence| outer.is_matched_by(fence)) {
                Some(fence) if !fence.tagged => drop(open.pop()),
                Some(fence) if fences == Fences::Nested => open.push(fence),
                _ => {}
            }
            lines.push(Line::Code);
            continue;
        }
        let shown = comments.strip(at, line);
        lines.push(if let Some(fence) = Fence::opened_by(&shown) {
            open.push(fence);
            Line::Code
        } else if line.trim().is_empty() {
            Line::Blank
        } else if shown.trim().is_empty() {
            Line::Hidden
        } else {
            Line::Text { indent: indent(line), text: shown.trim().to_owned() }
        });
    }
    (lines, open)
}

/// How many lines the front matter takes. A leading `---` with no key after it is only a rule.
fn front_matter(raw: &[&str]) -> usize {
    let mut filled = raw.iter().map(|line| line.trim_end()).enumerate().filter(|(_, line)| !line.is_empty());
    let opens = filled.next().is_some_and(|(_, line)| line == "---")
        && filled.next().is_some_and(|(_, line)| pattern!(r#"^["']?\w[\w.-]*["']?:(?:\s|$)"#).is_match(line));
    if !opens {
        return 0;
    }
    filled.find(|(_, line)| matches!(*line, "---" | "...")).map_or(0, |(at, _)| at + 1)
}

fn indent(line: &str) -> usize {
    let blanks = line.chars().take_while(|c| c.is_whitespace());
    blanks.fold(0, |column, c| if c == '\t' { column / 4 * 4 + 4 } else { column + 1 })
}

struct Fence {
    indent: usize,
    symbol: char,
    length: usize,
    tagged: bool,
}

impl Fence {
    fn parse(line: &str) -> Option<Self> {
        let text = line.trim();
        let symbol = text.chars().next().filter(|c| matches!(c, '`' | '~'))?;
        let tag = text.trim_start_matches(symbol);
        let length = text.len() - tag.len();
        let fence = Self { indent: indent(line), symbol, length, tagged: !tag.is_empty() };
        (length >= 3 && !tag.contains(symbol)).then_some(fence)
    }

    /// A fence can also open after a list marker.
    fn opened_by(line: &str) -> Option<Self> {
        let text = list_marker(line.trim_start()).map_or(line.trim_start(), |(_, rest)| rest);
        let marker = line.trim_start().len() - text.len();
        Self::parse(text).map(|fence| Self { indent: indent(line) + marker, ..fence })
    }

    fn is_matched_by(&self, inner: &Self) -> bool {
        inner.symbol == self.symbol && inner.length >= self.length && inner.indent < self.indent + 4
    }

    /// A fence that a list item leaves open ends with the item.
    fn is_left_by(&self, line: &str) -> bool {
        !line.trim().is_empty() && indent(line) + 2 <= self.indent && Self::parse(line).is_none()
    }
}

/// Follows comments across lines. A `<!--` that nothing closes is text, so it cannot swallow tasks.
struct Comments {
    inside: bool,
    /// For each line, the next one below with a `-->`, and the next blank one.
    below: Vec<(Option<usize>, usize)>,
}

impl Comments {
    fn new(raw: &[&str]) -> Self {
        let mut next = (None, raw.len());
        let mut below = vec![next; raw.len()];
        for (at, line) in raw.iter().enumerate().rev() {
            below[at] = next;
            if line.contains("-->") {
                next.0 = Some(at);
            } else if line.trim().is_empty() {
                next.1 = at;
            }
        }
        Self { inside: false, below }
    }

    fn strip(&mut self, at: usize, mut rest: &str) -> String {
        let mut shown = String::new();
        loop {
            if self.inside {
                let Some((_, after)) = rest.split_once("-->") else { return shown };
                (rest, self.inside) = (after, false);
            }
            let mut tokens = pattern!("{CODE_SPAN}|<!--").find_iter(rest);
            let Some(opener) = tokens.find(|token| token.as_str() == "<!--") else { return shown + rest };
            let (before, after) = (&rest[..opener.start()], &rest[opener.start() + "<!".len()..]);
            // A comment that starts in the middle of a line has to end within its paragraph.
            let (close, blank) = self.below[at];
            let leads = || shown.trim().is_empty() && before.trim().is_empty();
            if !after.contains("-->") && !close.is_some_and(|close| close < blank || leads()) {
                return shown + rest;
            }
            shown.push_str(before);
            (rest, self.inside) = (after, true);
        }
    }
}
