//! Moves between the menu's screens, and runs the command that the user arrives at.

use std::num::NonZeroUsize;

use anyhow::Result;
use clap::Parser;

use super::entry::{Effect, Entry, returns_to_menu, with_answer};
use super::picker::{self, Picked};
use super::{facts, input, offers, plans, settings};
use crate::cli::args::Cli;
use crate::cli::dispatch::dispatch;
use crate::cli::{help, project};
use crate::flow::trusted;
use crate::model::{Problem, Run, text};
use crate::report::terminal::{self, Tone};

/// What follows a screen or a choice.
enum Then {
    GoBack,
    Exit(u8),
}

/// Shows the menu, and returns the exit code.
pub async fn menu() -> Result<u8> {
    let facts = facts::gather().await?;
    match list_screen("What next", &offers::first_screen(&facts)).await? {
        Then::GoBack => Ok(0),
        Then::Exit(code) => Ok(code),
    }
}

async fn list_screen(title: &str, entries: &[Entry]) -> Result<Then> {
    loop {
        let entry = match picker::pick(title, entries)? {
            Picked::Entry(entry) => entry,
            Picked::Back => return Ok(Then::GoBack),
            Picked::Exit(code) => return Ok(Then::Exit(code)),
        };
        match Box::pin(choose(entry)).await? {
            // A list of a setting's values closes after a choice, so that the screen before shows the new value.
            Then::GoBack if entry.changes_setting() => return Ok(Then::GoBack),
            Then::GoBack => {}
            exit => return Ok(exit),
        }
    }
}

/// Shows all settings, or with `start` the settings and the ways to start that work. The settings are read
/// again after each choice.
async fn settings_screen(title: &str, start: Option<(&[String], &Run)>) -> Result<Then> {
    let repo = project::repo().await?;
    let mut parallel = None;
    loop {
        let current = trusted::settings(&repo).await?;
        let entries = match start {
            Some((words, run)) => settings::before_start(words, run, &current, parallel),
            None => settings::all(&current),
        };
        let entry = match picker::pick(title, &entries)? {
            Picked::Entry(entry) => entry,
            Picked::Back => return Ok(Then::GoBack),
            Picked::Exit(code) => return Ok(Then::Exit(code)),
        };
        if let Effect::AskParallel = entry.effect {
            parallel = ask_parallel().await?.or(parallel);
        } else if let Then::Exit(code) = Box::pin(choose(entry)).await? {
            return Ok(Then::Exit(code));
        }
    }
}

async fn ask_parallel() -> Result<Option<NonZeroUsize>> {
    let Some(answer) = input::ask("How many tasks at once").await? else { return Ok(None) };
    let count = answer.parse().ok();
    if count.is_none() {
        terminal::show("That is not a whole number above 0.");
    }
    Ok(count)
}

async fn choose(entry: &Entry) -> Result<Then> {
    match &entry.effect {
        Effect::Command(words) => run_command(words).await,
        Effect::Ask(question, words) => match input::ask(question).await? {
            Some(answer) => run_command(&with_answer(words, &answer)).await,
            None => Ok(Then::GoBack),
        },
        Effect::Screen(entries) => list_screen(&entry.label, entries).await,
        Effect::Start(words, run) => settings_screen(&entry.label, Some((words, run))).await,
        Effect::StartTyped => match input::ask("A ticket's id or URL, or a plan file").await? {
            Some(answer) => {
                let argument = plans::as_argument(&answer, dirs::home_dir().as_deref());
                settings_screen(&format!("Start {answer}"), Some((&[argument], &Run::default()))).await
            }
            None => Ok(Then::GoBack),
        },
        Effect::Settings => settings_screen("Settings", None).await,
        // `settings_screen` asks this question itself, because it keeps the answer.
        Effect::AskParallel => Ok(Then::GoBack),
    }
}

/// Shows the command line, and runs it.
async fn run_command(words: &[String]) -> Result<Then> {
    terminal::say(Tone::Heading, &text::line(&format!("$ autopilot {}", shell_words::join(words)), 2000));
    let line = ["autopilot"].into_iter().chain(words.iter().map(String::as_str));
    let result = match Cli::try_parse_from(line) {
        Ok(cli) => Box::pin(dispatch(cli)).await,
        Err(error) => Err(help::usage_problem(&error).into()),
    };
    if !returns_to_menu(words) {
        return Ok(Then::Exit(result?));
    }
    if let Err(error) = result {
        terminal::problem(&Problem::of(&error));
    }
    Ok(Then::GoBack)
}
