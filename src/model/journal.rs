//! What earlier attempts have to tell later workers. Reviewers never see it.

use super::{Verdict, text};

/// How many bytes of a worker's prompt the entries may take.
const ENTRIES_LIMIT: usize = 4000;
const ENTRY_WIDTH: usize = 600;
pub const LESSON_LIMIT: usize = 15;
const LESSON_WIDTH: usize = 300;

#[derive(Clone, Debug, Default)]
pub struct Journal {
    /// One line each, oldest first.
    pub entries: Vec<String>,
    /// The summary of the older entries.
    pub lessons: Vec<String>,
    /// How many of the entries the lessons summarize.
    covered: usize,
}

impl Journal {
    /// Adds an entry for the verdict on an attempt at `task`, if the verdict has something to say.
    pub(super) fn add(&mut self, task: &str, verdict: &Verdict) {
        let (what, words) = match verdict {
            Verdict::Accepted(acceptance) => ("was accepted", &acceptance.note),
            Verdict::Rejected(rejection) => ("was rejected", &rejection.reason),
            Verdict::Blocked { question } => ("asked a person", question),
            _ => return,
        };
        if !words.trim().is_empty() {
            self.entries.push(format!("{} {what}: {}", text::line(task, 60), text::line(words, ENTRY_WIDTH)));
        }
    }

    pub(super) fn condense(&mut self, lessons: &[String], covered: usize) {
        let lessons = lessons.iter().map(|lesson| text::line(lesson, LESSON_WIDTH));
        self.lessons = lessons.filter(|lesson| !lesson.is_empty()).take(LESSON_LIMIT).collect();
        self.covered = covered.min(self.entries.len());
    }

    /// Returns the entries that the lessons do not cover yet.
    pub fn fresh(&self) -> &[String] {
        &self.entries[self.covered..]
    }

    /// Whether the entries take too much of a prompt, and should be condensed into lessons.
    pub fn needs_condensing(&self) -> bool {
        self.fresh().iter().map(String::len).sum::<usize>() > ENTRIES_LIMIT
    }

    /// Returns the newest lessons and entries. They serve as the lessons when no agent gives any.
    pub fn newest(&self) -> Vec<String> {
        let all = [&self.lessons, self.fresh()].concat();
        all[all.len().saturating_sub(LESSON_LIMIT)..].to_vec()
    }
}
