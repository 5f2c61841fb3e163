//! Rows in aligned columns.

use std::ops::Range;

use console::{Alignment, measure_text_width, pad_str};

use super::terminal;
use super::wrap::{longest_word, wrap};
use crate::model::text;

const GAP: &str = "  ";

/// Each cell is made one plain line. Columns are two spaces apart, and rows end without padding.
pub fn aligned<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    fitted(rows, usize::MAX)
}

/// The table as it fits the terminal that shows the answer. In a pipe, each row is one line.
pub fn for_answer<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    fitted(rows, terminal::answer_size().map_or(usize::MAX, |size| size.columns))
}

/// Columns that do not fit go on below their row, and the last is folded between words. Nothing is cut, so
/// only a single word can be wider than `room`.
fn fitted<const N: usize>(rows: impl IntoIterator<Item = [String; N]>, room: usize) -> String {
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(|cell| text::line(&cell, 2000))).collect();
    let widest = |column: usize, measure: fn(&str) -> usize| {
        rows.iter().map(|row| measure(&row[column])).max().unwrap_or(0)
    };
    let widths: [usize; N] = std::array::from_fn(|column| widest(column, measure_text_width));
    let lines = columns_by_line(&widths, widest(N - 1, longest_word), room);
    let mut table = String::new();
    for row in &rows {
        for columns in &lines {
            let mut line = String::from(if columns.start == 0 { "" } else { GAP });
            for column in columns.clone() {
                line += &pad_str(&row[column], widths[column], Alignment::Left, None);
                line += GAP;
            }
            if columns.start == 0 || !line.trim().is_empty() {
                table += &wrap(line.trim_end(), room);
                table.push('\n');
            }
        }
    }
    table
}

/// `last_word` is the width of the longest word in the last column.
fn columns_by_line(widths: &[usize], last_word: usize, room: usize) -> Vec<Range<usize>> {
    let mut lines = Vec::new();
    let mut first = 0;
    let mut used = 0;
    for (column, width) in widths.iter().enumerate() {
        let can_fold = column + 1 == widths.len() && used <= room / 2 && used + last_word <= room;
        if column > first && used + width > room && !can_fold {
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
        for room in 16..80 {
            let table = fitted(rows(), room);
            assert!(table.lines().all(|line| measure_text_width(line) <= room), "{room}:\n{table}");
            assert_eq!(text::line(&table, 500), text::line(&aligned(rows()), 500));
        }
    }
}
