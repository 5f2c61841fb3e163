//! Recognises an edit that only adds rows to the table of a parameterised test, on lines that had rows already.

use crate::model::text::pattern;

/// How many lines above an edit the table may begin.
const MOST_LINES_ABOVE: usize = 50;

/// Whether replacing the lines `removed` by `added` only adds rows to a table. `above` are the lines before them.
pub fn only_adds_rows(above: &[&str], removed: &[&str], added: &[&str]) -> bool {
    let opener = pattern!(
        r"^(?:@[\w.]*(?:parametrize|parameterized\.expand|(?:Value|Csv)Source)|[\w.]+\.each)\(|^#\[values\("
    );
    let above = &above[above.len().saturating_sub(MOST_LINES_ABOVE)..];
    let start = match removed.first() {
        None => return false,
        Some(first) if opener.is_match(first) => Some(above.len()),
        Some(_) => above.iter().rposition(|line| opener.is_match(line)),
    };
    let Some(start) = start else { return false };
    let old = Table::read(&[&above[start..], removed].concat().join("\n"));
    let new = Table::read(&[&above[start..], added].concat().join("\n"));
    let mut new_rows = new.rows.iter();
    old.rest == new.rest && old.rows.iter().all(|row| new_rows.any(|other| other == row))
}

/// Code that begins with a table, without its white space and commas.
#[derive(Default)]
struct Table {
    rows: Vec<String>,
    /// All that is not a row.
    rest: String,
}

impl Table {
    /// The rows stand inside two brackets, as in `parametrize("n", [1, 2])`.
    fn read(code: &str) -> Self {
        let mut table = Self::default();
        let mut row = String::new();
        let mut depth = 0_usize;
        let mut has_ended = false;
        for token in pattern!(r#""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\S"#).find_iter(code) {
            let token = token.as_str();
            if matches!(token, ")" | "]" | "}") {
                depth = depth.saturating_sub(1);
                has_ended |= depth == 0;
            }
            let is_in_row = !has_ended && (depth > 2 || (depth == 2 && token != ","));
            if !is_in_row && !row.is_empty() {
                table.rows.push(std::mem::take(&mut row));
            }
            if is_in_row {
                row += token;
            } else if token != "," {
                table.rest += token;
            }
            depth += usize::from(matches!(token, "(" | "[" | "{"));
        }
        if !row.is_empty() {
            table.rows.push(row);
        }
        table
    }
}
