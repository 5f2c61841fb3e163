//! A bare `autopilot` on a terminal. The menu does nothing itself: it arrives at a command line, shows it,
//! and dispatches it like a typed one.

mod facts;
mod offers;
mod picker;
mod plans;
mod settings;
#[cfg(test)]
mod tests;
mod tty;

use anyhow::Result;
use clap::Parser;
use offers::{Act, Entry};
use picker::Picked;
pub use tty::is_usable;

use super::args::Cli;
use crate::flow::trusted;
use crate::model::{Kind, Problem, Run, text};
use crate::report::terminal::{self, Tone};

/// How a screen was left.
enum Left {
    Back,
    Exit(u8),
}

pub async fn menu() -> Result<u8> {
    let facts = facts::gather().await?;
    Ok(match screen("What next", &offers::top(&facts)).await? {
        Left::Back => 0,
        Left::Exit(code) => code,
    })
}

async fn screen(title: &str, entries: &[Entry]) -> Result<Left> {
    loop {
        let entry = match pick(title, entries)? {
            Ok(entry) => entry,
            Err(left) => return Ok(left),
        };
        match Box::pin(follow(entry)).await? {
            Left::Back if !entry.sets() => {}
            // A value that was chosen leads back to the screen that shows it.
            left => return Ok(left),
        }
    }
}

/// The settings, or with a `target` the last look at them before it starts. Each change redraws it.
async fn tune(title: &str, target: Option<(&[String], &Run)>) -> Result<Left> {
    let repo = super::repo().await?;
    let mut parallel = None;
    loop {
        let given = trusted::settings(&repo).await?;
        let entries = match target {
            Some((words, run)) => settings::before_start(words, run, &given, parallel),
            None => settings::all(&given),
        };
        let entry = match pick(title, &entries)? {
            Ok(entry) => entry,
            Err(left) => return Ok(left),
        };
        if let Act::Parallel = entry.act {
            match tty::ask("How many tasks at once")?.map(|typed| typed.parse()) {
                Some(Ok(slots)) => parallel = Some(slots),
                Some(Err(_)) => terminal::show("That is not a whole number above 0."),
                None => {}
            }
        } else if let Left::Exit(code) = Box::pin(follow(entry)).await? {
            return Ok(Left::Exit(code));
        }
    }
}

fn pick<'a>(title: &str, entries: &'a [Entry]) -> Result<Result<&'a Entry, Left>> {
    Ok(match picker::pick(title, entries)? {
        Picked::Entry(index) => Ok(&entries[index]),
        Picked::Back => Err(Left::Back),
        Picked::Quit => Err(Left::Exit(0)),
        Picked::Interrupted => Err(Left::Exit(Kind::Interrupted.exit_code())),
    })
}

async fn follow(entry: &Entry) -> Result<Left> {
    match &entry.act {
        Act::Command(words) => dispatch(words).await,
        Act::Ask(question, words) => match tty::ask(question)? {
            Some(typed) => dispatch(&offers::completed(words, &typed)).await,
            None => Ok(Left::Back),
        },
        Act::Screen(entries) => screen(&entry.label, entries).await,
        Act::Start(words, run) => tune(&entry.label, Some((words, run))).await,
        Act::StartTyped => match tty::ask("A ticket's id or URL, or a plan file")? {
            Some(typed) => {
                let word = plans::as_argument(&typed, dirs::home_dir().as_deref());
                tune(&format!("Start {typed}"), Some((&[word], &Run::default()))).await
            }
            None => Ok(Left::Back),
        },
        Act::Settings => tune("Settings", None).await,
        Act::Parallel => Ok(Left::Back),
    }
}

async fn dispatch(words: &[String]) -> Result<Left> {
    terminal::say(Tone::Heading, &text::line(&format!("$ autopilot {}", shell_words::join(words)), 2000));
    let result = match Cli::try_parse_from(["autopilot"].into_iter().chain(words.iter().map(String::as_str)))
    {
        Ok(cli) => Box::pin(super::dispatch(cli)).await,
        Err(error) => {
            let said = error.to_string();
            let message = said.lines().next().unwrap_or_default().trim_start_matches("error: ");
            Err(Problem::usage(message).hint("see `autopilot --help`").into())
        }
    };
    if !offers::leads_back(words) {
        return result.map(Left::Exit);
    }
    if let Err(error) = result {
        terminal::problem(&Problem::of(&error));
    }
    Ok(Left::Back)
}
