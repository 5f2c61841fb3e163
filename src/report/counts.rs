//! Counts of tasks and findings that several reports show.

use std::fmt;

use crate::model::{Finding, Run, Status, text};

pub fn tasks_done(run: &Run) -> usize {
    run.tasks.iter().filter(|task| task.is_done()).count()
}

/// How many review findings were fixed, were dismissed, and are still open, and how many comments were answered.
#[derive(Default)]
pub struct FindingCounts {
    pub fixed: usize,
    pub dismissed: usize,
    pub answered: usize,
    pub open: usize,
}

impl FindingCounts {
    pub fn of(findings: &[Finding]) -> Self {
        let mut counts = Self::default();
        for finding in findings {
            match finding.status {
                Status::Fixed => counts.fixed += 1,
                Status::Wontfix if finding.is_answered_comment() => counts.answered += 1,
                Status::Wontfix | Status::DroppedByAdversary => counts.dismissed += 1,
                Status::Open => counts.open += 1,
            }
        }
        counts
    }
}

impl fmt::Display for FindingCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} fixed, {} dismissed, {} open", self.fixed, self.dismissed, self.open)?;
        if self.answered > 0 {
            write!(f, ", {} answered", text::count(self.answered, "comment"))?;
        }
        Ok(())
    }
}
