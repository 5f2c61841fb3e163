//! Lays out rows in aligned columns.

use std::ops::Range;

use console::{Alignment, measure_text_width, pad_str};

use super::terminal;
use super::wrap::{longest_word, wrap};
use crate::model::text;

const GAP: &str = "  ";

/// Lays out the rows with one line each. Columns are two spaces apart, and rows end without padding.
pub fn aligned<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    fitted(rows, usize::MAX)
}

/// Lays out values with a label before each.
pub fn labelled<'a>(facts: impl IntoIterator<Item = (&'a str, String)>) -> String {
    aligned(facts.into_iter().map(|(label, value)| [label.to_owned(), value]))
}

/// Lays out the rows to fit the terminal on stdout. In a pipe, each row is one line.
pub fn for_answer<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    fitted(rows, terminal::answer_size().map_or(usize::MAX, |size| size.columns))
}

/// Lays out the rows within `max_width`. Columns that do not fit go on a further line below their row, and
/// the last column is wrapped. Nothing is cut off, so a single word can still be wider than `max_width`.
fn fitted<const N: usize>(rows: impl IntoIterator<Item = [String; N]>, max_width: usize) -> String {
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(|cell| text::line(&cell, 2000))).collect();
    let widest = |column: usize, measure: fn(&str) -> usize| {
        rows.iter().map(|row| measure(&row[column])).max().unwrap_or(0)
    };
    let widths: [usize; N] = std::array::from_fn(|column| widest(column, measure_text_width));
    let lines = columns_by_line(&widths, widest(N - 1, longest_word), max_width);
    let mut table = String::new();
    for row in &rows {
        for columns in &lines {
            let is_first_line = columns.start == 0;
            let mut line = String::from(if is_first_line { "" } else { GAP });
            for column in columns.clone() {
                line += &pad_str(&row[column], widths[column], Alignment::Left, None);
                line += GAP;
            }
            if is_first_line || !line.trim().is_empty() {
                table += &wrap(line.trim_end(), max_width);
                table.push('\n');
            }
        }
    }
    table
}

/// Returns which columns go on each line of a row. `last_word` is the width of the last column's longest word.
fn columns_by_line(widths: &[usize], last_word: usize, max_width: usize) -> Vec<Range<usize>> {
    let mut lines = Vec::new();
    let mut first = 0;
    let mut used = 0;
    for (column, width) in widths.iter().enumerate() {
        let can_wrap = column + 1 == widths.len() && used <= max_width / 2 && used + last_word <= max_width;
        if column > first && used + width > max_width && !can_wrap {
            lines.push(first..column);
            first = column;
            used = GAP.len();
        }
        used += width + GAP.len();
    }
    lines.push(first..widths.len());
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows() -> [[String; 4]; 2] {
        [
            ["plain", "held", "04-implement", "it is not finished, so it stays"],
            ["検索機能", "delivered", "-", "work.md"],
        ]
        .map(|row| row.map(String::from))
    }

    #[test]
    fn wide_characters_take_two_columns() {
        assert_eq!(
            aligned(rows()),
            "plain     held       04-implement  it is not finished, so it stays\n\
             検索機能  delivered  -             work.md\n"
        );
    }

    #[test]
    fn every_width_is_kept_and_no_word_is_lost() {
        for max_width in 16..80 {
            let table = fitted(rows(), max_width);
            assert!(table.lines().all(|line| measure_text_width(line) <= max_width), "{max_width}:\n{table}");
            assert_eq!(text::line(&table, 500), text::line(&aligned(rows()), 500));
        }
    }
}
