//! What earlier attempts have to tell later workers. Reviewers never see it.

use super::{Verdict, text};

/// The bytes of a worker's prompt that the entries may take.
const PLACE: usize = 4000;
const ENTRY_WIDTH: usize = 600;
pub const LESSON_LIMIT: usize = 15;
const LESSON_WIDTH: usize = 300;

#[derive(Clone, Debug, Default)]
pub struct Journal {
    /// One line each, oldest first.
    pub entries: Vec<String>,
    pub lessons: Vec<String>,
    /// How many of the entries the lessons stand for.
    covered: usize,
}

impl Journal {
    /// `task` names the task that the verdict is about.
    pub(super) fn add(&mut self, task: &str, verdict: &Verdict) {
        let (what, words) = match verdict {
            Verdict::Accepted(acceptance) => ("was accepted", &acceptance.note),
            Verdict::Rejected(rejection) => ("was rejected", &rejection.reason),
            Verdict::Blocked { question } => ("was blocked", question),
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

    /// The entries that no lesson stands for yet.
    pub fn fresh(&self) -> &[String] {
        &self.entries[self.covered..]
    }

    pub fn has_outgrown_its_place(&self) -> bool {
        self.fresh().iter().map(String::len).sum::<usize>() > PLACE
    }

    /// What has to do for lessons when no agent gives any: the newest of what there is.
    pub fn newest(&self) -> Vec<String> {
        let all = [&self.lessons, self.fresh()].concat();
        all[all.len().saturating_sub(LESSON_LIMIT)..].to_vec()
    }
}
