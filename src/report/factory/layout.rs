//! Fits a factory's table to a terminal. Titles give way first, since the detail says what to do.

use console::measure_text_width as measure;

use crate::model::text;
use crate::report::table::aligned;

const TITLE: usize = 2;
const DETAIL: usize = 5;
const GAP: usize = 2;
const USUAL_TITLE: usize = 32;
const LEAST_TITLE: usize = 12;
/// Titles are cut so that the detail has this much, if it needs it.
const AMPLE_DETAIL: usize = 36;
/// With less room, a detail goes below its row.
const LEAST_DETAIL: usize = 20;

/// The cells are state, job, title, pull request, cost and detail.
pub fn table(rows: Vec<[String; 6]>, width: Option<usize>) -> String {
    let Some(width) = width else {
        return aligned(rows.into_iter().map(|mut row| {
            row[TITLE] = text::line(&row[TITLE], USUAL_TITLE);
            row
        }));
    };
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(|cell| text::line(&cell, 2000))).collect();
    let mut widths: [usize; 6] =
        std::array::from_fn(|column| rows.iter().map(|row| measure(&row[column])).max().unwrap_or(0));
    let fixed: usize = [0, 1, 3, 4].map(|column| widths[column] + GAP).iter().sum();
    let spare = width.saturating_sub(fixed + GAP + widths[DETAIL].min(AMPLE_DETAIL));
    widths[TITLE] = if spare < widths[TITLE].min(LEAST_TITLE) { 0 } else { spare.min(widths[TITLE]) };
    let columns: Vec<usize> = (0..DETAIL).filter(|column| widths[*column] > 0).collect();
    let start: usize = columns.iter().map(|column| widths[*column] + GAP).sum();
    let is_below = width.saturating_sub(start) < widths[DETAIL].min(LEAST_DETAIL);
    let indent = if is_below { GAP } else { start };
    let mut table = String::new();
    for (n, row) in rows.iter().enumerate() {
        let cell = |column: &usize| {
            let (cell, width) = (&row[*column], widths[*column]);
            let cell =
                if measure(cell) > width { console::truncate_str(cell, width, "…") } else { cell.into() };
            format!("{cell}{}", " ".repeat((width + GAP).saturating_sub(measure(&cell))))
        };
        let mut detail = wrap(&row[DETAIL], width.saturating_sub(indent)).into_iter();
        let beside = if is_below { None } else { detail.next() };
        let line = columns.iter().map(cell).chain(beside).collect::<String>();
        table += &format!("{}\n", line.trim_end());
        // The heading names no column that is not there.
        detail.filter(|_| n > 0).for_each(|more| table += &format!("{:indent$}{more}\n", ""));
    }
    table
}

pub fn paragraph(text: &str, width: Option<usize>) -> String {
    wrap(text, width.unwrap_or(usize::MAX)).join("\n") + "\n"
}

/// At most `most` lines, of which the last says what is left out.
pub fn first_lines(text: &str, most: usize) -> String {
    let (lines, kept) = (text.lines().count(), most.saturating_sub(1));
    if lines <= most {
        return text.into();
    }
    let shown: String = text.split_inclusive('\n').take(kept).collect();
    format!("{shown}… and {} more lines\n", lines - kept)
}

/// A word that is too long stays whole, so that an address can still be copied.
fn wrap(text: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut().filter(|line| measure(line) + measure(word) < width) {
            Some(line) => *line += &format!(" {word}"),
            None => lines.push(word.into()),
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    const WHY: &str = "its pull request was closed without a merge";

    fn shown(job: &str, width: usize) -> String {
        let rows = [
            ["STATE", "JOB", "TITLE", "PR", "COST", "DETAIL"],
            ["failed", job, "Let 利用者 search all of their invoices by amount", "#12", "$1.75", WHY],
        ];
        table(rows.map(|row| row.map(String::from)).into(), Some(width))
    }

    #[test]
    fn every_width_is_kept_and_no_detail_is_lost() {
        for (job, width) in
            ["ENG-1", "a-plan-with-a-long-name"].into_iter().flat_map(|job| (50..170).map(move |n| (job, n)))
        {
            let table = shown(job, width);
            assert!(table.lines().all(|line| measure(line) <= width), "{width}:\n{table}");
            assert!(text::line(&table, 500).ends_with(WHY) && table.contains(job), "{width}:\n{table}");
        }
        assert!(shown("ENG-1", 160).contains("by amount") && !shown("ENG-1", 60).contains("TITLE"));
    }

    #[test]
    fn a_screenful_says_what_it_leaves_out() {
        assert_eq!(first_lines("a\nb\nc\n", 3), "a\nb\nc\n");
        assert_eq!(first_lines("a\nb\nc\nd\n", 3), "a\nb\n… and 2 more lines\n");
    }
}
