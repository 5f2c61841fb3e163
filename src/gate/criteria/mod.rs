//! Picks out the snippets of a criterion that the driver should run.
//!
//! In doubt a snippet is no command: reviewers still see the criterion, whereas a command that can
//! never pass would reject good work for ever.

mod endless;
mod shape;
#[cfg(test)]
mod tests;
mod wording;

use std::cell::RefCell;
use std::fmt;

use self::shape::Shape;
use self::wording::Wording;
use crate::model::{Criterion, CriterionSpec, text};

pub const BUILTINS: [&str; 16] = [
    "test", "[", "[[", "!", "cd", "true", "false", "echo", "printf", "export", "source", ".", "command",
    "type", "set", "eval",
];

/// Why something that is written like a command is not run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NotRun {
    /// One of these programs or paths is not there.
    Missing(Vec<String>),
    Placeholder,
    ForeignPath,
    Endless,
    MeantToFail,
    OnlyMentioned,
}

impl fmt::Display for NotRun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing(names) => write!(f, "{} was not found", text::list(names, 3, " or ")),
            Self::Placeholder => f.write_str("it has a placeholder"),
            Self::ForeignPath => f.write_str("it names a path on another machine"),
            Self::Endless => f.write_str("it would not end by itself"),
            Self::MeantToFail => f.write_str("it is meant to fail; put ! in front to have it run"),
            Self::OnlyMentioned => f.write_str("the sentence does not say that it has to pass"),
        }
    }
}

enum Reading {
    Command,
    NotRun(NotRun),
    /// Code, a name or output.
    Other,
}

/// `exists` says whether a first word is a program on `PATH`, a shell builtin or a path in the repository.
/// The commands have not been screened.
pub fn commands(wish: &CriterionSpec, exists: &dyn Fn(&str) -> bool) -> Vec<String> {
    if wish.certain {
        return wish.snippets.clone();
    }
    let mut commands = Vec::new();
    for snippet in &wish.snippets {
        let command = without_prompt(snippet).to_owned();
        if !wish.manual
            && matches!(read(snippet, wish, exists), Reading::Command)
            && !commands.contains(&command)
        {
            commands.push(command);
        }
    }
    commands
}

/// A sentence for each of the criterion's snippets that is written like a command, and is not run.
pub fn explain_not_run(criterion: &Criterion<'_>) -> Vec<String> {
    if !criterion.needs_reading() || criterion.is_held {
        return Vec::new();
    }
    let sentence =
        |(command, why): (&str, NotRun)| format!("`{}` is not run: {why}", text::line(command, 120));
    not_run(criterion.spec, criterion.commands).into_iter().map(sentence).collect()
}

/// `found` are the wish's commands. A snippet that is none, but would be one if all its programs existed,
/// lacks a program.
fn not_run<'a>(wish: &'a CriterionSpec, found: &[String]) -> Vec<(&'a str, NotRun)> {
    let mut all = Vec::new();
    for snippet in &wish.snippets {
        let command = without_prompt(snippet);
        if found.iter().any(|known| known == command) {
            continue;
        }
        let needed = RefCell::new(Vec::new());
        let assume_it_exists = |word: &str| {
            if !BUILTINS.contains(&word) && !needed.borrow().iter().any(|known| known == word) {
                needed.borrow_mut().push(word.to_owned());
            }
            true
        };
        match read(snippet, wish, &assume_it_exists) {
            Reading::Command if needed.borrow().iter().any(|word| shape::is_personal(word)) => {
                all.push((command, NotRun::ForeignPath));
            }
            Reading::Command if !needed.borrow().is_empty() => {
                all.push((command, NotRun::Missing(needed.take())))
            }
            Reading::NotRun(why) => all.push((command, why)),
            Reading::Command | Reading::Other => {}
        }
    }
    all
}

fn read(snippet: &str, wish: &CriterionSpec, exists: &dyn Fn(&str) -> bool) -> Reading {
    let command = without_prompt(snippet);
    let wording = Wording::around(snippet, &wish.text);
    match shape::of(command, exists) {
        Shape::Other => return Reading::Other,
        Shape::Unfit(why) => return Reading::NotRun(why),
        Shape::Name if !wording.gives_status() => return Reading::Other,
        Shape::Runner if !wording.says_run() => return Reading::NotRun(NotRun::OnlyMentioned),
        Shape::Name | Shape::Runner | Shape::Command => {}
    }
    // `! grep x` and `test -z "$(grep x)"` pass by finding nothing.
    let inverts =
        ["! ", "test -z ", "test ! ", "[ -z ", "[ ! "].iter().any(|start| command.starts_with(start));
    if wording.only_mentions() {
        Reading::NotRun(NotRun::OnlyMentioned)
    } else if wording.expects_failure() && !inverts {
        Reading::NotRun(NotRun::MeantToFail)
    } else {
        Reading::Command
    }
}

fn without_prompt(snippet: &str) -> &str {
    snippet.trim().trim_start_matches("$ ")
}
