//! An entry of the menu, and what choosing it does.

use crate::model::Run;

/// The label and the detail may hold outside text. The picker makes them safe to print.
pub struct Entry {
    pub label: String,
    pub detail: String,
    pub effect: Effect,
}

pub enum Effect {
    /// Runs `autopilot` with these arguments.
    Command(Vec<String>),
    /// Asks the question, and runs `autopilot` with these arguments and the answer.
    Ask(&'static str, Vec<String>),
    /// Opens another list.
    Screen(Vec<Entry>),
    /// Shows the settings before a start. It holds the arguments that name the work, and the run so far.
    Start(Vec<String>, Box<Run>),
    /// Asks for a ticket or a file, and then goes on like `Start`.
    StartTyped,
    /// Opens the list of settings.
    Settings,
    /// Asks how many tasks may run at once. Only the screen before a start has this entry.
    AskParallel,
}

impl Entry {
    pub fn new(label: impl Into<String>, detail: impl Into<String>, effect: Effect) -> Self {
        Self { label: label.into(), detail: detail.into(), effect }
    }

    pub fn changes_setting(&self) -> bool {
        match &self.effect {
            Effect::Command(words) | Effect::Ask(_, words) => words.first().is_some_and(|word| word == "set"),
            _ => false,
        }
    }
}

pub fn words(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| word.to_string()).collect()
}

pub fn command(line: &[&str]) -> Effect {
    Effect::Command(words(line))
}

/// Returns the arguments with a typed answer at their end, such that the answer is never taken for a flag.
pub fn with_answer(words: &[String], answer: &str) -> Vec<String> {
    let mut line = words.to_vec();
    if !answer.starts_with('-') {
        line.push(answer.into());
    } else if let Some(flag) = line.last_mut()
        && flag.starts_with("--")
    {
        *flag = format!("{flag}={answer}");
    } else {
        line.extend(["--".into(), answer.into()]);
    }
    line
}

/// Whether the menu comes back after this command. It comes back after commands that only prepare a decision.
pub fn returns_to_menu(words: &[String]) -> bool {
    words.first().is_some_and(|first| ["set", "status", "diff", "--dry-run"].contains(&first.as_str()))
}
