//! Wraps long lines between words. A narrow terminal would break them inside a word, and lose their columns.
//!
//! Commands, paths and URLs are never broken, so that they can be copied.

use console::{Term, measure_text_width as width};
use textwrap::core::Word;
use textwrap::{Options, WordSeparator, WordSplitter, WrapAlgorithm};

/// Wraps text to the width of `terminal`. Text for a pipe is returned as it is.
pub fn wrap_for(terminal: &Term, text: &str) -> String {
    match terminal.size_checked() {
        Some((_, columns)) => wrap(text, columns.into()),
        None => text.into(),
    }
}

/// Wraps each line of the text, and keeps the line's indentation or table column.
pub fn wrap(text: &str, columns: usize) -> String {
    text.split('\n').map(|line| wrap_line(line, columns)).collect::<Vec<_>>().join("\n")
}

/// Breaks a paragraph into lines with no indentation. An empty paragraph has no lines.
pub fn lines(paragraph: &str, columns: usize) -> Vec<String> {
    if paragraph.is_empty() {
        return Vec::new();
    }
    textwrap::wrap(paragraph, options(columns)).into_iter().map(String::from).collect()
}

/// Returns the width of the longest word, which is the least width that the text can be wrapped to.
pub fn longest_word(text: &str) -> usize {
    words(text).map(|word| width(&word)).max().unwrap_or(0)
}

fn wrap_line(line: &str, columns: usize) -> String {
    if width(line) <= columns {
        return line.into();
    }
    let (lead, body) = line.split_at(body_start(line, columns));
    // A command that fills a table cell has no backticks around it.
    if body.starts_with("autopilot ") {
        return line.into();
    }
    // An indented line goes on two spaces further in. A table cell goes on in its own column.
    let is_indented = !lead.is_empty() && lead.trim().is_empty();
    let indent = " ".repeat(width(lead) + if is_indented { 2 } else { 0 });
    textwrap::wrap(body, options(columns).initial_indent(lead).subsequent_indent(&indent)).join("\n")
}

fn options<'a>(columns: usize) -> Options<'a> {
    Options::new(columns)
        .break_words(false)
        .word_separator(WordSeparator::Custom(words))
        .word_splitter(WordSplitter::NoHyphenation)
        .wrap_algorithm(WrapAlgorithm::FirstFit)
}

/// Returns where the part of the line that is wrapped starts: after the indentation, or after the last gap
/// between table columns that lies in the left half of the screen.
fn body_start(line: &str, columns: usize) -> usize {
    let mut start = 0;
    for (index, character) in line.char_indices() {
        let before = &line[..index];
        if character != ' ' && before.ends_with("  ") {
            if width(before) > columns / 2 {
                break;
            }
            start = index;
        }
    }
    start
}

/// Splits text at its spaces. Text between backticks is one word, unless a backtick is unmatched.
fn words(text: &str) -> Box<dyn Iterator<Item = Word<'_>> + '_> {
    let is_balanced = text.matches('`').count().is_multiple_of(2);
    let mut is_quoted = false;
    let ends_word = move |character| {
        if is_balanced && character == '`' {
            is_quoted = !is_quoted;
        }
        character == ' ' && !is_quoted
    };
    Box::new(text.split_inclusive(ends_word).map(Word::from))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn lines_keep_their_columns_and_their_commands() {
        for (line, wrapped) in [
            ("short\n\nlines\n", "short\n\nlines\n"),
            ("plain words that go on and on", "plain words that go\non and on"),
            ("  a step that goes on and on", "  a step that goes\n    on and on"),
            ("ok  gh  is logged in and sees it", "ok  gh  is logged in\n        and sees it"),
            ("hint: now run `git switch -c x` there", "hint: now run\n`git switch -c x`\nthere"),
            ("Next  autopilot --name long --full", "Next  autopilot --name long --full"),
            ("see /a/path/longer/than/the/screen", "see\n/a/path/longer/than/the/screen"),
        ] {
            assert_eq!(wrap(line, 20), wrapped);
        }
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]
        #[test]
        fn only_spaces_change(text in "[a `é漢\n]{0,80}", columns in 0..30_usize) {
            let visible = |text: &str| text.split_whitespace().collect::<String>();
            prop_assert_eq!(visible(&wrap(&text, columns)), visible(&text));
        }
    }
}
