//! The messages of a run's commits.

use super::driver::Driver;
use crate::model::{Attempt, Fixing, Rule, Subject, text};

impl Driver {
    pub(super) fn message_for(&self, attempt: &Attempt) -> String {
        let run = self.run();
        match &attempt.subject {
            Subject::Tasks { keys } => match &run.tasks_of(keys).collect::<Vec<_>>()[..] {
                [only] if run.plan.rule == Rule::Prd && self.settings().commit_format.is_none() => {
                    format!("feat: {} - {}", only.task.id, only.task.title)
                }
                [only] => self.commit_message(&only.task.id, &only.task.title),
                _ => self.commit_message("all", &run.title()),
            },
            Subject::Findings { by: Fixing::Visual, .. } => {
                self.commit_message("visual", "Fix what the browser showed")
            }
            Subject::Findings { by: Fixing::Pr, .. } => self.commit_message(
                &format!("pr-{}", run.following.rounds),
                "Answer the pull request's checks and comments",
            ),
            Subject::Findings { cycle, .. } => {
                self.commit_message(&format!("review-{cycle}"), "Fix review findings")
            }
            Subject::Cycle { .. } => {
                let n = run.goal.as_ref().map_or(0, |goal| goal.cycles.len()) + 1;
                self.commit_message(
                    &format!("cycle-{n}"),
                    &format!("{} (cycle {n})", text::line(&run.title(), 60)),
                )
            }
            Subject::Conflict { .. } => self.merge_message(),
            Subject::FinalGate { .. } => {
                self.commit_message("gate", "Make the finished work pass its checks")
            }
        }
    }

    pub(super) fn commit_message(&self, id: &str, title: &str) -> String {
        let (title, format) = (text::line(title, 200), self.settings().commit_format.clone());
        format.map_or(title.clone(), |format| format.fill(id, &title, self.run().identifier()))
    }

    /// Git's own form, which commit linters know to let through.
    pub(super) fn merge_message(&self) -> String {
        format!("Merge branch '{}' into {}", self.run().base.branch, self.run().branch)
    }
}
