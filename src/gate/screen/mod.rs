//! Refuses a command that a plan or an agent proposes, if running the command could do lasting harm.
//!
//! The screen parses the command as bash, and assumes that it starts in the root of a checkout. The screen
//! guards against carelessness and is no security boundary: it does not look into scripts, build files or
//! other languages.
//!
//! `walk` goes through the parsed script, and `launch` hands each simple command to the rules in `files`,
//! `git`, `network` and `credentials`. A new rule goes into one of those four, with rows in `tests`.

mod args;
mod credentials;
mod expand;
mod files;
mod git;
mod launch;
mod network;
mod place;
mod runners;
pub(super) mod shell;
#[cfg(test)]
mod tests;
mod walk;
pub(super) mod wrappers;

use std::fmt;

use crate::model::text;

/// How many characters of a command a refusal shows.
const PART_WIDTH: usize = 200;

/// Why a command may not run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// The offending command or words, as one line that is safe to print.
    pub part: String,
    /// One clause, such as "it deletes files outside the checkout".
    pub reason: String,
}

/// The result of one rule for one command. The error is the reason for refusing the command.
type RuleResult = Result<(), &'static str>;

/// Checks a command against all the rules, and returns the first refusal.
pub fn screen(command: &str) -> Result<(), Refusal> {
    // Expansion uses control characters as placeholders, so the command itself must not hold any.
    if command.contains(|c: char| c.is_control() && !matches!(c, '\n' | '\t')) {
        return Err(Refusal::new(command, "it holds a control character"));
    }
    walk::Walk::new().text(command, &expand::Stream::Nothing)?;
    Ok(())
}

impl Refusal {
    fn new(part: &str, reason: &str) -> Self {
        let part = credentials::masked(&part.replace(expand::is_placeholder, "…"));
        Self { part: text::line(&part, PART_WIDTH), reason: reason.to_owned() }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "`{}` is refused: {}", self.part, self.reason)
    }
}

impl std::error::Error for Refusal {}

fn refuse_if(harmful: bool, reason: &'static str) -> RuleResult {
    if harmful { Err(reason) } else { Ok(()) }
}

/// Whether `word` is in `list`, whose words are separated by white space.
pub(super) fn listed(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|entry| entry == word)
}
