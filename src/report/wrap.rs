//! Folds long lines for a narrow terminal, which would cut them in mid-word and lose their columns.

use console::measure_text_width as width;

/// Breaks lines between words. What is to be typed stays whole, so that it can be pasted.
pub fn wrap(text: &str, columns: usize) -> String {
    text.split('\n').map(|line| fold(line, columns)).collect::<Vec<_>>().join("\n")
}

/// The least width to which the text can be folded.
pub fn longest_word(text: &str) -> usize {
    words(text).map(width).max().unwrap_or(0)
}

fn fold(line: &str, columns: usize) -> String {
    if width(line) <= columns {
        return line.into();
    }
    let (lead, body) = line.split_at(body_start(line, columns));
    if body.starts_with("autopilot ") {
        return line.into();
    }
    let is_cell = !lead.trim().is_empty();
    let indent = width(lead) + if is_cell || lead.is_empty() { 0 } else { 2 };
    let (mut folded, mut used) = (lead.to_owned(), width(lead));
    for (n, word) in words(body).enumerate() {
        if n > 0 && used + 1 + width(word) > columns {
            folded += &format!("\n{:indent$}", "");
            used = indent;
        } else if n > 0 {
            folded.push(' ');
            used += 1;
        }
        folded += word;
        used += width(word);
    }
    folded
}

/// After the indentation, or the last gap between a table's columns that leaves half of the screen.
fn body_start(line: &str, columns: usize) -> usize {
    let starts = line.char_indices().filter(|(at, c)| *c != ' ' && line[..*at].ends_with("  "));
    starts.map(|(at, _)| at).take_while(|at| width(&line[..*at]) <= columns / 2).last().unwrap_or(0)
}

/// A command in backticks is one word.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let (is_balanced, mut is_quoted) = (text.matches('`').count().is_multiple_of(2), false);
    text.split(move |c| {
        is_quoted ^= is_balanced && c == '`';
        c == ' ' && !is_quoted
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn lines_keep_their_columns_and_their_commands() {
        for (line, folded) in [
            ("short\n\nlines\n", "short\n\nlines\n"),
            ("plain words that go on and on", "plain words that go\non and on"),
            ("  a step that goes on and on", "  a step that goes\n    on and on"),
            ("ok  gh  is logged in and sees it", "ok  gh  is logged in\n        and sees it"),
            ("hint: now run `git switch -c x` there", "hint: now run\n`git switch -c x`\nthere"),
            ("Next  autopilot --name long --full", "Next  autopilot --name long --full"),
            ("see /a/path/longer/than/the/screen", "see\n/a/path/longer/than/the/screen"),
        ] {
            assert_eq!(wrap(line, 20), folded);
        }
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]
        #[test]
        fn only_spaces_change(text in "[a `é漢\n]{0,80}", columns in 0..30_usize) {
            let ink = |text: &str| text.split_whitespace().collect::<String>();
            prop_assert_eq!(ink(&wrap(&text, columns)), ink(&text));
        }
    }
}
