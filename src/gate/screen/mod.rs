//! Refuses a command that a plan or an agent proposes if running it could do lasting harm.
//!
//! It judges parsed words, for bash in the root of a checkout. It guards against carelessness and is
//! no security boundary: it does not look into scripts, build files or other languages.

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

const PART_WIDTH: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// The offending command or words, as one line that is safe to print.
    pub part: String,
    /// One clause, such as "it deletes files outside the checkout".
    pub reason: String,
}

/// What a rule says about a command. The error is the reason for refusing it.
type Ruling = Result<(), &'static str>;

pub fn screen(command: &str) -> Result<(), Refusal> {
    // Expanded words use control characters as marks, and no honest command needs one.
    if command.contains(|c: char| c.is_control() && !matches!(c, '\n' | '\t')) {
        return Err(Refusal::new(command, "it holds a control character"));
    }
    walk::Walk::new().text(command, &expand::Stream::Nothing).map(drop)
}

impl Refusal {
    fn new(part: &str, reason: &str) -> Self {
        let part = credentials::masked(&part.replace(expand::is_mark, "…"));
        Self { part: text::line(&part, PART_WIDTH), reason: reason.to_owned() }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "`{}` is refused: {}", self.part, self.reason)
    }
}

impl std::error::Error for Refusal {}

fn refuse_if(harmful: bool, reason: &'static str) -> Ruling {
    if harmful { Err(reason) } else { Ok(()) }
}

/// Whether a list of words, parted by white space, has this one.
pub(super) fn listed(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|entry| entry == word)
}
