//! The only writer to the terminal. The answer goes to stdout, and all else to stderr: under a live line
//! on a terminal, and as plain lines in a pipe. A closed stream never stops a run.

use std::io::{IsTerminal, Write};
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use console::Term;
use tracing::field::{Field, Visit};
use tracing::{Level, Subscriber};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

use super::live::Live;
use super::wrap::wrap;
use crate::model::{Problem, text};
use crate::process::{Log, interrupt, secrets};

/// How many lines of one call's doings are shown. Its log has the rest.
const ACTIVITY_LIMIT: usize = 300;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Heading,
    Plain,
    Quiet,
    Good,
    Warning,
    Bad,
}

struct Screen {
    live: Option<Live>,
    log: Option<Log>,
    muted: bool,
}

fn screen() -> MutexGuard<'static, Screen> {
    static SCREEN: Mutex<Screen> = Mutex::new(Screen { live: None, log: None, muted: false });
    SCREEN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Sends warnings to the user. `AUTOPILOT_LOG=debug` adds the driver's diagnostics.
pub fn start_tracing() {
    let level =
        std::env::var("AUTOPILOT_LOG").ok().and_then(|level| level.parse().ok()).unwrap_or(LevelFilter::WARN);
    let own = Targets::new().with_target("autopilot", level);
    let _ = tracing_subscriber::registry().with(Diagnostics.with_filter(own)).try_init();
}

/// Copies all later progress into a file.
pub fn log_to(path: PathBuf) {
    let log = Log::append(&path);
    screen().log = Some(log);
}

/// For a run in the background, whose stderr nobody reads.
pub fn mute() {
    screen().muted = true;
}

pub fn answer(text: &str) {
    if screen().muted {
        return;
    }
    write_answer(&text::plain(&secrets::mask(text)));
}

fn write_answer(text: &str) {
    let written = std::io::stdout().write_all(text.as_bytes()).and_then(|()| std::io::stdout().flush());
    // A reader such as `head` closes the pipe once it has what it wants.
    if let Err(error) = written
        && error.kind() != std::io::ErrorKind::BrokenPipe
    {
        let _ = UNWRITTEN.set(error.to_string());
    }
}

static UNWRITTEN: std::sync::OnceLock<String> = std::sync::OnceLock::new();

/// Fails if a part of the answer could not be written.
pub fn check_answer() -> Result<(), Problem> {
    let Some(why) = UNWRITTEN.get() else { return Ok(()) };
    Err(Problem::failed(format!("cannot write the answer: {why}"))
        .hint("make room for it, and run the same command again"))
}

/// An answer that is for reading only, and so may be folded to the terminal's width.
pub fn answer_in_prose(text: &str) {
    answer(&fitted(&secrets::mask(text), &Term::stdout()));
}

fn fitted(text: &str, terminal: &Term) -> String {
    terminal.size_checked().map_or(text.into(), |(_, columns)| wrap(text, columns.into()))
}

#[derive(Clone, Copy)]
pub struct Size {
    pub rows: usize,
    pub columns: usize,
}

/// That of the terminal that shows the answer. A pipe has none.
pub fn answer_size() -> Option<Size> {
    let (rows, columns) = Term::stdout().size_checked()?;
    Some(Size { rows: rows.into(), columns: columns.into() })
}

/// Makes room for an answer that replaces the last: by clearing a terminal, or with an empty line.
pub fn new_screen() {
    let mut stdout = std::io::stdout();
    let _ = stdout.write_all(if stdout.is_terminal() { b"\x1b[H\x1b[2J" } else { b"\n" });
}

/// JSON escapes what is unsafe to print, so it goes out as it is.
pub fn answer_json(value: &impl serde::Serialize) -> Result<()> {
    write_answer(&(serde_json::to_string_pretty(value)? + "\n"));
    Ok(())
}

pub fn say(tone: Tone, text: &str) {
    emit(tone, text, true);
}

/// A start's last words. They are logged always, and shown here unless they go to stdout as the answer.
pub fn close(summary: &str, on_stderr: bool) {
    say(Tone::Plain, "");
    emit(Tone::Plain, summary, on_stderr);
}

pub fn show(text: &str) {
    say(Tone::Plain, text);
}

pub fn note(text: &str) {
    say(Tone::Quiet, &format!("note: {text}"));
}

pub fn problem(problem: &Problem) {
    end_live_view();
    say(Tone::Bad, &format!("error: {}", problem.message));
    problem.hint.iter().for_each(|hint| show(&format!("hint: {hint}")));
}

fn emit(tone: Tone, text: &str, on_screen: bool) {
    let text = text::plain(&secrets::mask(text)).trim_end().to_owned();
    let style = match tone {
        Tone::Heading => Style::new().bold(),
        Tone::Plain => Style::new(),
        Tone::Quiet => Style::new().dimmed(),
        Tone::Good => AnsiColor::Green.on_default(),
        Tone::Warning => AnsiColor::Yellow.on_default(),
        Tone::Bad => AnsiColor::Red.on_default(),
    };
    let mut screen = screen();
    if let Some(log) = &mut screen.log {
        let time = jiff::ZonedDateTime::now().strftime("%m-%d %H:%M:%S").to_string();
        text.lines().filter(|line| !line.is_empty()).for_each(|line| log.line(&format!("{time} {line}")));
        log.flush();
    }
    let write = || {
        let text = fitted(&text, &Term::stderr());
        drop(anstream::stderr().write_all(format!("{style}{text}{style:#}\n").as_bytes()));
    };
    match &screen.live {
        _ if screen.muted || !on_screen => {}
        Some(live) => live.suspend(write),
        None => write(),
    }
}

/// Sets the start of the live line: where the run is, and what it has cost.
pub fn place(text: &str) {
    let mut screen = screen();
    let can_draw = std::io::stderr().is_terminal() && std::env::var("TERM").is_ok_and(|term| term != "dumb");
    if can_draw {
        screen.live.get_or_insert_with(Live::new).place(&text::line(text, 80));
    }
}

/// Sets the end of the live line.
pub fn doing(who: &str, what: &str) {
    screen().live.iter().for_each(|live| live.doing(None, &format!("{who}: {}", inert(what, 200))));
}

/// Gives the task in a slot a live line of its own.
pub fn open_lane(slot: usize, label: &str) {
    screen().live.iter_mut().for_each(|live| live.open_lane(slot, &inert(label, 30)));
}

pub fn close_lane(slot: usize) {
    screen().live.iter_mut().for_each(|live| live.close_lane(slot));
}

/// Sets the end of a slot's live line.
pub fn doing_in(slot: usize, what: &str) {
    screen().live.iter().for_each(|live| live.doing(Some(slot), &inert(what, 200)));
}

fn inert(text: &str, width: usize) -> String {
    text::line(&secrets::mask(text), width)
}

/// What one call has just done, after `earlier` other things.
pub fn activity(slot: Option<usize>, role: &str, doings: &[String], earlier: usize) {
    let is_live = screen().live.is_some();
    match (slot, doings.last().filter(|_| is_live)) {
        (_, None) => {}
        (Some(slot), Some(latest)) => doing_in(slot, latest),
        (None, Some(latest)) => doing(role, latest),
    }
    for (nth, what) in (earlier..=ACTIVITY_LIMIT).zip(doings) {
        let what = if nth < ACTIVITY_LIMIT { inert(what, 160) } else { "… the rest is in its log".into() };
        emit(Tone::Quiet, &format!("    {role}: {what}"), !is_live);
    }
}

pub fn end_live_view() {
    screen().live = None;
}

/// A typed line, or `None` at the end of input.
pub async fn ask(choices: &str) -> Result<Option<String>> {
    end_live_view();
    let bold = Style::new().bold();
    let _ = write!(anstream::stderr(), "{bold}{choices}?{bold:#} ");
    let (sender, typed) = tokio::sync::oneshot::channel();
    // A thread of its own, which an interrupt can leave behind.
    std::thread::spawn(move || {
        let mut line = Vec::new();
        let read = std::io::BufRead::read_until(&mut std::io::stdin().lock(), b'\n', &mut line);
        sender
            .send(read.is_ok_and(|bytes| bytes > 0).then(|| String::from_utf8_lossy(&line).trim().to_owned()))
    });
    Ok(interrupt::unless(typed).await?.unwrap_or_default())
}

struct Diagnostics;

impl<S: Subscriber> Layer<S> for Diagnostics {
    fn on_event(&self, event: &tracing::Event<'_>, _: Context<'_, S>) {
        let mut fields = Fields(String::new());
        event.record(&mut fields);
        match *event.metadata().level() {
            Level::ERROR | Level::WARN => say(Tone::Warning, &format!("warning:{}", fields.0)),
            level => say(Tone::Quiet, &format!("{level} {}:{}", event.metadata().target(), fields.0)),
        }
    }
}

struct Fields(String);

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn std::fmt::Debug) {
        self.0 +=
            &if field.name() == "message" { format!(" {value:?}") } else { format!(" {field}={value:?}") };
    }
}
