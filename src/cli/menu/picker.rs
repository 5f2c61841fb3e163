//! Lets the user choose from one list. The list is drawn in place, and is replaced by a line with the choice.
//! The cursor is never hidden, so a crash cannot leave it hidden.

use std::io::Write;

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use console::{Alignment, Term, measure_text_width, pad_str, truncate_str};

use super::entry::Entry;
use super::input::{Key, Keyboard};
use crate::model::{Kind, text};
use crate::process::secrets;
use crate::report::terminal::{self, Tone};

pub enum Picked<'a> {
    Entry(&'a Entry),
    Back,
    /// The user wants to leave the menu, with this exit code.
    Exit(u8),
}

pub fn pick<'a>(title: &str, entries: &'a [Entry]) -> Result<Picked<'a>> {
    // The keyboard is taken before the list is drawn, so that an early key is not echoed into the list.
    let keyboard = Keyboard::take()?;
    let mut selection = Selection::default();
    loop {
        let (rows, columns) = Term::stderr().size();
        let lines = frame(title, entries, selection.index, rows.into(), columns.into());
        let _ = write!(anstream::stderr(), "{}", lines.join("\n"));
        let key = keyboard.read_key();
        // This erases the list. It bypasses anstream, which would remove the codes under NO_COLOR.
        let _ = write!(std::io::stderr(), "\r\x1b[{}A\x1b[J", lines.len() - 1);
        match key {
            Key::Enter => {
                let entry = &entries[selection.index];
                terminal::say(Tone::Quiet, &printable(&format!("{title}: {}", entry.label)));
                return Ok(Picked::Entry(entry));
            }
            Key::Escape => return Ok(Picked::Back),
            Key::Quit => return Ok(Picked::Exit(0)),
            Key::Interrupt => return Ok(Picked::Exit(Kind::Interrupted.exit_code())),
            key => selection.press(key, entries.len()),
        }
    }
}

#[derive(Default)]
pub(super) struct Selection {
    /// The index of the marked entry.
    pub index: usize,
    /// The number that the digits typed so far make, or 0 if the last key was no digit.
    typed: usize,
}

impl Selection {
    /// Moves the mark in a list of `count` entries.
    pub fn press(&mut self, key: Key, count: usize) {
        let typed_before = std::mem::take(&mut self.typed);
        match key {
            Key::Up => self.index = (self.index + count - 1) % count,
            Key::Down => self.index = (self.index + 1) % count,
            Key::Digit(digit) => {
                // A digit extends the number before it if that names an entry, and otherwise starts a new number.
                let extended = typed_before * 10 + digit;
                let number = if extended <= count { extended } else { digit };
                if (1..=count).contains(&number) {
                    self.index = number - 1;
                    self.typed = number;
                }
            }
            _ => {}
        }
    }
}

/// Returns the lines to draw. They must fit the screen, because a line that wraps or scrolls away could not
/// be erased.
pub(super) fn frame(
    title: &str,
    entries: &[Entry],
    marked: usize,
    rows: usize,
    columns: usize,
) -> Vec<String> {
    let bold = Style::new().bold();
    let dim = Style::new().dimmed();
    let max_entries = rows.saturating_sub(3).max(1);
    let width = columns.saturating_sub(1).max(1);
    let digits = entries.len().to_string().len();
    let widest = entries.iter().map(|entry| measure_text_width(&printable(&entry.label))).max().unwrap_or(0);
    let label_width = widest.min((width * 3 / 5).max(24));
    // A list that is too long scrolls to keep the mark in the middle.
    let first = marked.saturating_sub(max_entries / 2).min(entries.len().saturating_sub(max_entries));

    let mut lines = vec![format!("{bold}{}{bold:#}", printable(title))];
    for (index, entry) in entries.iter().enumerate().skip(first).take(max_entries) {
        let mark = if index == marked { '>' } else { ' ' };
        let style = if index == marked { AnsiColor::Cyan.on_default().bold() } else { Style::new() };
        let label = shortened(&printable(&entry.label), label_width);
        let label = pad_str(&label, label_width, Alignment::Left, None);
        let detail = printable(&entry.detail);
        lines.push(format!("{style}{mark} {:digits$} {label}{style:#}  {dim}{detail}{dim:#}", index + 1));
    }
    let position = if entries.len() > max_entries {
        format!("{} of {} · ", marked + 1, entries.len())
    } else {
        String::new()
    };
    lines.push(format!("{dim}{position}↑↓ or number, Enter · Esc back · q quit{dim:#}"));
    lines.iter().map(|line| truncate_str(line, width, "…").into()).collect()
}

/// Shortens a label to `width` by cutting out its middle, because paths differ mostly at their ends.
fn shortened(label: &str, width: usize) -> String {
    if measure_text_width(label) <= width {
        return label.into();
    }
    let start = truncate_str(label, width / 3, "…");
    let end_width = width - measure_text_width(&start);
    let mut ends = label.char_indices().map(|(index, _)| &label[index..]);
    let end = ends.find(|end| measure_text_width(end) <= end_width).unwrap_or_default();
    format!("{start}{end}")
}

fn printable(outside_text: &str) -> String {
    text::line(&secrets::mask(outside_text), 300)
}
