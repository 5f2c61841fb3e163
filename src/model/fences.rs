//! Tells the code fences of a Markdown text from its prose, line by line.
//!
//! Front matter and HTML comments are found here too, because a fence inside a comment is no fence, and a
//! comment inside a fence is no comment.

use super::text::{CODE_SPAN, pattern};

/// What one line of a Markdown text is.
#[derive(Debug, PartialEq, Eq)]
pub enum Line {
    Blank,
    /// Front matter, or a line that holds only a comment.
    Hidden,
    Code(Code),
    /// `indent` is in columns. `text` is trimmed and has no comments.
    Text {
        indent: usize,
        text: String,
    },
}

/// The part that a line plays in a fenced block.
#[derive(Debug, PartialEq, Eq)]
pub enum Code {
    /// The block's first line. `language` is the first word after the fence, in lower case, and may be empty.
    Opening {
        language: String,
    },
    Content,
    /// The closing fence, or a fence of a block that is quoted inside this one.
    Fence,
}

/// What a fence line with a language means inside another fence.
#[derive(Clone, Copy, PartialEq)]
enum Nesting {
    /// The line opens an inner block, which is what authors who quote Markdown mean by it.
    Nested,
    /// The line opens nothing, as in CommonMark.
    Flat,
}

/// Returns one `Line` for each line of a text.
pub fn scan(raw: &[&str]) -> Vec<Line> {
    let nested = scan_with(raw, Nesting::Nested);
    // If nesting leaves a fence open, the author did not mean the fences to nest.
    if nested.ends_inside_fence { scan_with(raw, Nesting::Flat).lines } else { nested.lines }
}

/// Returns each line of a text, with whether the line belongs to a fenced block.
pub fn mark_code(text: &str) -> Vec<(&str, bool)> {
    let raw: Vec<&str> = text.lines().collect();
    let is_code = scan(&raw).into_iter().map(|line| matches!(line, Line::Code(_)));
    raw.into_iter().zip(is_code).collect()
}

/// Returns the lines of a text that are outside its fenced blocks, each with its index.
pub fn outside_code(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = mark_code(text).into_iter().enumerate();
    lines.filter(|(_, (_, is_code))| !is_code).map(|(index, (line, _))| (index, line))
}

/// Whether a line, taken alone, could open or close a fenced block.
pub fn is_fence(line: &str) -> bool {
    Fence::parse(line).is_some()
}

/// Splits a list item into its number, if it has one, and its text. Returns `None` for any other line.
pub fn list_marker(text: &str) -> Option<(Option<u32>, &str)> {
    let after_digits = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let (number, rest) = match &text[..text.len() - after_digits.len()] {
        "" => (None, text.strip_prefix(['-', '*', '+', '•', '◦', '▪', '‣'])?),
        digits => (Some(digits.parse().ok()?), after_digits.strip_prefix(['.', ')'])?),
    };
    if rest.is_empty() || rest.starts_with(char::is_whitespace) {
        Some((number, rest.trim_start()))
    } else {
        None
    }
}

/// Returns a list item's text, or the whole line if the line is no list item.
pub fn without_list_marker(text: &str) -> &str {
    list_marker(text).map_or(text, |(_, rest)| rest)
}

struct Scan {
    lines: Vec<Line>,
    ends_inside_fence: bool,
}

fn scan_with(raw: &[&str], nesting: Nesting) -> Scan {
    let mut lines: Vec<Line> = (0..front_matter_length(raw)).map(|_| Line::Hidden).collect();
    let mut comments = Comments::new(raw);
    let mut open: Vec<Fence> = Vec::new();
    for (index, line) in raw.iter().enumerate().skip(lines.len()) {
        if nesting == Nesting::Flat && open.last().is_some_and(|fence| fence.is_left_by(line)) {
            open.pop();
        }
        if let Some(outer) = open.last() {
            let Some(fence) = Fence::parse(line).filter(|fence| outer.is_matched_by(fence)) else {
                lines.push(Line::Code(Code::Content));
                continue;
            };
            if fence.language.is_empty() {
                open.pop();
            } else if nesting == Nesting::Nested {
                open.push(fence);
            }
            lines.push(Line::Code(Code::Fence));
            continue;
        }
        let visible = comments.strip(index, line);
        if let Some(fence) = Fence::opened_by(&visible) {
            lines.push(Line::Code(Code::Opening { language: fence.language.clone() }));
            open.push(fence);
        } else if line.trim().is_empty() {
            lines.push(Line::Blank);
        } else if visible.trim().is_empty() {
            lines.push(Line::Hidden);
        } else {
            lines.push(Line::Text { indent: indent(line), text: visible.trim().to_owned() });
        }
    }
    Scan { lines, ends_inside_fence: !open.is_empty() }
}

/// Counts the lines of the front matter. A leading `---` with no key after it is only a horizontal rule.
fn front_matter_length(raw: &[&str]) -> usize {
    let mut filled = raw.iter().map(|line| line.trim_end()).enumerate().filter(|(_, line)| !line.is_empty());
    let opens = filled.next().is_some_and(|(_, line)| line == "---")
        && filled.next().is_some_and(|(_, line)| pattern!(r#"^["']?\w[\w.-]*["']?:(?:\s|$)"#).is_match(line));
    if !opens {
        return 0;
    }
    filled.find(|(_, line)| matches!(*line, "---" | "...")).map_or(0, |(index, _)| index + 1)
}

/// Returns the column at which a line's text starts. A tab moves to the next multiple of four.
fn indent(line: &str) -> usize {
    let blanks = line.chars().take_while(|c| c.is_whitespace());
    blanks.fold(0, |column, c| if c == '\t' { column / 4 * 4 + 4 } else { column + 1 })
}

struct Fence {
    indent: usize,
    symbol: char,
    length: usize,
    language: String,
}

impl Fence {
    fn parse(line: &str) -> Option<Self> {
        let text = line.trim();
        let symbol = text.chars().next().filter(|c| matches!(c, '`' | '~'))?;
        let info = text.trim_start_matches(symbol);
        let length = text.len() - info.len();
        // A line with more of the symbol further on is inline code.
        if length < 3 || info.contains(symbol) {
            return None;
        }
        let language = info.split_whitespace().next().unwrap_or_default().to_lowercase();
        Some(Self { indent: indent(line), symbol, length, language })
    }

    /// Parses an opening fence, which may also stand after a list marker.
    fn opened_by(line: &str) -> Option<Self> {
        let text = without_list_marker(line.trim_start());
        let marker_width = line.trim_start().len() - text.len();
        Self::parse(text).map(|fence| Self { indent: indent(line) + marker_width, ..fence })
    }

    /// Whether `inner` counts as a fence inside this block, and not as its content.
    fn is_matched_by(&self, inner: &Self) -> bool {
        inner.symbol == self.symbol && inner.length >= self.length && inner.indent < self.indent + 4
    }

    /// Whether the line is outside the list item in which this fence opened. The block ends with its item.
    fn is_left_by(&self, line: &str) -> bool {
        !line.trim().is_empty() && indent(line) + 2 <= self.indent && !is_fence(line)
    }
}

/// Follows HTML comments across lines. A `<!--` that nothing closes is text, so that it cannot hide tasks.
struct Comments {
    is_inside: bool,
    /// One entry for each line of the text.
    below: Vec<Below>,
}

/// The indexes of the nearest lines below a line that decide whether a comment on it is closed.
#[derive(Clone, Copy)]
struct Below {
    /// The next line with a `-->`.
    close: Option<usize>,
    /// The next blank line, or the end of the text.
    blank: usize,
}

impl Comments {
    fn new(raw: &[&str]) -> Self {
        let mut next = Below { close: None, blank: raw.len() };
        let mut below = vec![next; raw.len()];
        for (index, line) in raw.iter().enumerate().rev() {
            below[index] = next;
            if line.contains("-->") {
                next.close = Some(index);
            } else if line.trim().is_empty() {
                next.blank = index;
            }
        }
        Self { is_inside: false, below }
    }

    /// Returns the line at `index` without its comments. The lines must be given in order.
    fn strip(&mut self, index: usize, line: &str) -> String {
        let mut visible = String::new();
        let mut rest = line;
        loop {
            if self.is_inside {
                let Some((_, after)) = rest.split_once("-->") else { return visible };
                rest = after;
                self.is_inside = false;
            }
            let mut tokens = pattern!("{CODE_SPAN}|<!--").find_iter(rest);
            let Some(opener) = tokens.find(|token| token.as_str() == "<!--") else { return visible + rest };
            let before = &rest[..opener.start()];
            // The opener's dashes stay in `after`, because `<!-->` is a whole comment.
            let after = &rest[opener.start() + "<!".len()..];
            // A comment that starts in the middle of a line has to end within its paragraph.
            let Below { close, blank } = self.below[index];
            let starts_line = || visible.trim().is_empty() && before.trim().is_empty();
            let is_closed =
                after.contains("-->") || close.is_some_and(|close| close < blank || starts_line());
            if !is_closed {
                return visible + rest;
            }
            visible.push_str(before);
            rest = after;
            self.is_inside = true;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fenced_lines_are_left_out() {
        for (text, expected) in [
            ("a\n```sh\nx\n```\nb", "a b"),
            ("a\n~~~\n```\nx\n~~~\nb", "a b"),
            ("````\n```\nx\n````\nb", "b"),
            ("```md\n```sh\nx\n```\ny\n```\nb", "b"),
            ("```md\n```sh\n```\nb", "b"),
            ("- ```sh\n  x\n  ```\nb", "b"),
            ("- a\n  ```\n  never closed\nb", "- a b"),
            ("```x``` inline\nb", "```x``` inline b"),
            ("<!--\n```\n-->\nb", "<!-- ``` --> b"),
        ] {
            let lines: Vec<&str> = outside_code(text).map(|(_, line)| line).collect();
            assert_eq!(lines.join(" "), expected, "in:\n{text}");
        }
    }

    #[test]
    fn a_block_has_a_language_and_content() {
        let expected = [Code::Opening { language: "sh".into() }, Code::Content, Code::Content, Code::Fence];
        assert_eq!(scan(&["``` Sh title", "make", "~~~", "```"]), expected.map(Line::Code));
    }
}
