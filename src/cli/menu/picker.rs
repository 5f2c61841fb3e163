//! One list to choose from. It is drawn in place, and leaves a line that says what was chosen.

use std::io::Write;

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use console::{Alignment, measure_text_width, pad_str, truncate_str};

use super::offers::Entry;
use super::tty::{Key, Keyboard};
use crate::model::text;
use crate::process::secrets;
use crate::report::terminal::{self, Tone};

pub enum Picked {
    Entry(usize),
    Back,
    Quit,
    Interrupted,
}

pub fn pick(title: &str, entries: &[Entry]) -> Result<Picked> {
    // Before anything is drawn, so that no key meant for the list is echoed or becomes a signal.
    let keyboard = Keyboard::take()?;
    let (mut at, mut number) = (0, 0);
    loop {
        let (rows, columns) = console::Term::stderr().size();
        let lines = frame(title, entries, at, rows.into(), columns.into());
        let _ = write!(anstream::stderr(), "{}", lines.join("\n"));
        let key = keyboard.key();
        // Past anstream, which would drop this with the colours under NO_COLOR.
        let _ = write!(std::io::stderr(), "\r\x1b[{}A\x1b[J", lines.len() - 1);
        match key {
            Key::Enter => {
                let chosen = safe(&format!("{title}: {}", entries[at].label));
                terminal::say(Tone::Quiet, &chosen);
                return Ok(Picked::Entry(at));
            }
            Key::Escape => return Ok(Picked::Back),
            Key::Quit => return Ok(Picked::Quit),
            Key::Interrupt => return Ok(Picked::Interrupted),
            key => (at, number) = moved(at, number, key, entries.len()),
        }
    }
}

/// The marked entry after `key`, and the number that the digits so far make.
pub(super) fn moved(at: usize, number: usize, key: Key, entries: usize) -> (usize, usize) {
    match key {
        Key::Up => ((at + entries - 1) % entries, 0),
        Key::Down => ((at + 1) % entries, 0),
        Key::Digit(digit) => [number * 10 + digit, digit]
            .into_iter()
            .find(|number| (1..=entries).contains(number))
            .map_or((at, 0), |number| (number - 1, number)),
        _ => (at, 0),
    }
}

/// The lines to draw. None wraps, and they fit the screen, or else they could not be taken back.
pub(super) fn frame(title: &str, entries: &[Entry], at: usize, rows: usize, columns: usize) -> Vec<String> {
    let (bold, dim) = (Style::new().bold(), Style::new().dimmed());
    let (room, width) = (rows.saturating_sub(3).max(1), columns.saturating_sub(1).max(1));
    let digits = entries.len().to_string().len();
    let widest = entries.iter().map(|entry| measure_text_width(&safe(&entry.label))).max().unwrap_or(0);
    let label_width = widest.min((width * 3 / 5).max(24));
    let row = |(index, entry): (usize, &Entry)| {
        let (mark, style) =
            if index == at { ('>', AnsiColor::Cyan.on_default().bold()) } else { (' ', Style::new()) };
        let label = shortened(&safe(&entry.label), label_width);
        let label = pad_str(&label, label_width, Alignment::Left, None);
        format!("{style}{mark} {:digits$} {label}{style:#}  {dim}{}{dim:#}", index + 1, safe(&entry.detail))
    };
    let first = at.saturating_sub(room / 2).min(entries.len().saturating_sub(room));
    let place =
        if entries.len() > room { format!("{} of {} · ", at + 1, entries.len()) } else { String::new() };
    let mut lines = vec![format!("{bold}{}{bold:#}", safe(title))];
    lines.extend(entries.iter().enumerate().skip(first).take(room).map(row));
    lines.push(format!("{dim}{place}↑↓ or number, Enter · Esc back · q quit{dim:#}"));
    lines.iter().map(|line| truncate_str(line, width, "…").into()).collect()
}

/// Paths differ at their ends, so it is the middle that goes.
fn shortened(label: &str, width: usize) -> String {
    if measure_text_width(label) <= width {
        return label.into();
    }
    let start = truncate_str(label, width / 3, "…");
    let room = width - measure_text_width(&start);
    let end = label.char_indices().map(|(at, _)| &label[at..]).find(|end| measure_text_width(end) <= room);
    format!("{start}{}", end.unwrap_or_default())
}

fn safe(outside: &str) -> String {
    text::line(&secrets::mask(outside), 300)
}
