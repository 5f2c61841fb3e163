//! Writes progress, notes and errors to stderr, and updates the live lines below them.

use std::io::{IsTerminal, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anstyle::{AnsiColor, Style};
use console::Term;

use super::live::Live;
use super::log;
use crate::model::{Problem, text};
use crate::process::secrets;
use crate::report::wrap::wrap_for;

/// How many of one call's actions are shown. The call's own log has all of them.
const MAX_ACTIONS: usize = 300;
/// A command that prints more lines than this is not slowed down by showing them.
const MAX_LINES_A_SECOND: usize = 100;
/// Slots are numbered from 1, so this number is free for the line of [`on_own_line`].
const SIDE_LINE: usize = 0;
/// How many messages are held back while a person types. The log has the rest.
const MAX_HELD: usize = 2000;

tokio::task_local! {
    static OWN_LINE: usize;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Heading,
    Plain,
    Quiet,
    Good,
    Warning,
    Bad,
}

impl Tone {
    fn style(self) -> Style {
        match self {
            Self::Heading => Style::new().bold(),
            Self::Plain => Style::new(),
            Self::Quiet => Style::new().dimmed(),
            Self::Good => AnsiColor::Green.on_default(),
            Self::Warning => AnsiColor::Yellow.on_default(),
            Self::Bad => AnsiColor::Red.on_default(),
        }
    }
}

/// Where the summary at the end of a start is written.
#[derive(Clone, Copy)]
pub enum SummaryTo {
    LogAndStderr,
    /// For a summary that the command prints as its answer, or that is not worth showing.
    LogOnly,
}

struct Screen {
    live: Option<Live>,
    muted: bool,
    /// The messages that wait until a person has finished typing.
    held: Option<Vec<(Tone, String)>>,
}

/// While this value lives, messages go only to the log, and no live line is drawn. Dropping it shows the messages.
pub struct HeldBack(());

impl HeldBack {
    /// Ends the line of a prompt that got no input, and shows the messages.
    pub fn end_line(self) {
        screen().print(Tone::Plain, "");
    }
}

impl Drop for HeldBack {
    fn drop(&mut self) {
        let mut screen = screen();
        for (tone, text) in screen.held.take().unwrap_or_default() {
            screen.print(tone, &text);
        }
    }
}

impl Screen {
    fn print(&self, tone: Tone, text: &str) {
        if self.muted {
            return;
        }
        let write = || {
            let style = tone.style();
            let text = wrap_for(&Term::stderr(), text);
            let _ = anstream::stderr().write_all(format!("{style}{text}{style:#}\n").as_bytes());
        };
        match &self.live {
            Some(live) => live.suspend(write),
            None => write(),
        }
    }
}

fn screen() -> MutexGuard<'static, Screen> {
    static SCREEN: Mutex<Screen> = Mutex::new(Screen { live: None, muted: false, held: None });
    SCREEN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Stops all text output but the log. Nobody reads the stdout or stderr of a run in the background.
pub fn mute() {
    screen().muted = true;
}

pub(super) fn is_muted() -> bool {
    screen().muted
}

/// Shows a message, and copies it to the log.
pub fn say(tone: Tone, text: &str) {
    let text = printable(text);
    log::write(&text);
    let mut screen = screen();
    match &mut screen.held {
        Some(held) if held.len() < MAX_HELD => held.push((tone, text)),
        Some(_) => {}
        None => screen.print(tone, &text),
    }
}

/// Keeps the screen still while a person types beside running work.
pub fn hold_back() -> HeldBack {
    let mut screen = screen();
    screen.live = None;
    screen.held = Some(Vec::new());
    HeldBack(())
}

fn is_held_back() -> bool {
    screen().held.is_some()
}

pub fn show(text: &str) {
    say(Tone::Plain, text);
}

pub fn note(text: &str) {
    say(Tone::Quiet, &format!("note: {text}"));
}

/// Shows an error with its hint.
pub fn problem(problem: &Problem) {
    end_live_view();
    say(Tone::Bad, &format!("error: {}", problem.message));
    if let Some(hint) = &problem.hint {
        show(&format!("hint: {hint}"));
    }
}

/// Ends the progress of a start with an empty line and the start's summary.
pub fn summary(text: &str, to: SummaryTo) {
    show("");
    match to {
        SummaryTo::LogAndStderr => show(text),
        SummaryTo::LogOnly => log::write(&printable(text)),
    }
}

/// Sets the start of the live line, which says where the run is and what it has cost.
pub fn set_position(text: &str) {
    let can_draw = std::io::stderr().is_terminal() && std::env::var("TERM").is_ok_and(|term| term != "dumb");
    if can_draw && !is_held_back() {
        screen().live.get_or_insert_with(Live::new).set_position(&text::line(text, 80));
    }
}

/// Sets the end of the live line, which says who is doing what.
pub fn doing(who: &str, what: &str) {
    if let Some(live) = &screen().live {
        live.set_activity(
            OWN_LINE.try_with(|line| *line).ok(),
            &format!("{who}: {}", printable_line(what, 200)),
        );
    }
}

/// Shows that `who` runs `command`, and returns a function that shows each line of the command's output after that.
pub fn doing_with_output(who: &str, command: &str) -> impl FnMut(&str) + use<> {
    doing(who, command);
    let who = format!("{who}: {}", printable_line(command, 30));
    let is_live = screen().live.is_some();
    let mut second = Instant::now();
    let mut shown = 0;
    move |line: &str| {
        if !is_live || line.trim().is_empty() {
            return;
        }
        if second.elapsed() > Duration::from_secs(1) {
            second = Instant::now();
            shown = 0;
        }
        if shown < MAX_LINES_A_SECOND {
            shown += 1;
            // A progress bar writes each of its states after a carriage return.
            doing(&who, line.rsplit('\r').next().unwrap_or(line));
        }
    }
}

/// Awaits `work`, and shows what it is [`doing`] on a live line of its own.
pub async fn on_own_line<T>(label: &str, work: impl Future<Output = T>) -> T {
    add_slot_line(SIDE_LINE, label);
    let value = OWN_LINE.scope(SIDE_LINE, work).await;
    remove_slot_line(SIDE_LINE);
    value
}

/// Sets the end of a slot's live line.
pub fn doing_in(slot: usize, what: &str) {
    if let Some(live) = &screen().live {
        live.set_activity(Some(slot), &printable_line(what, 200));
    }
}

/// Gives the task in a slot a live line of its own.
pub fn add_slot_line(slot: usize, label: &str) {
    if let Some(live) = &mut screen().live {
        live.add_slot(slot, &printable_line(label, 30));
    }
}

pub fn remove_slot_line(slot: usize) {
    if let Some(live) = &mut screen().live {
        live.remove_slot(slot);
    }
}

/// Shows a call's new `actions`, of which it has had `earlier` before. A terminal shows only the latest
/// action, on the live line. A pipe and the log get a line for each.
pub fn activity(slot: Option<usize>, role: &str, actions: &[String], earlier: usize) {
    let is_live = is_held_back() || screen().live.is_some();
    if let Some(latest) = actions.last() {
        match slot {
            Some(slot) => doing_in(slot, latest),
            None => doing(role, latest),
        }
    }
    for (index, action) in (earlier..=MAX_ACTIONS).zip(actions) {
        let line = if index < MAX_ACTIONS {
            format!("    {role}: {}", printable_line(action, 160))
        } else {
            format!("    {role}: … the rest is in its log")
        };
        if is_live {
            log::write(&printable(&line));
        } else {
            say(Tone::Quiet, &line);
        }
    }
}

/// Removes the live lines from the terminal.
pub fn end_live_view() {
    screen().live = None;
}

fn printable(text: &str) -> String {
    text::plain(&secrets::mask(text)).trim_end().to_owned()
}

fn printable_line(text: &str, width: usize) -> String {
    text::line(&secrets::mask(text), width)
}
