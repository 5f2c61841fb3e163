//! The messages of a run's commits.

use super::driver::Driver;
use crate::model::{Attempt, Fixing, Rule, Subject, text};
use crate::process::secrets::Published;

impl Driver {
    pub(super) fn message_for(&self, attempt: &Attempt) -> Published {
        let run = self.run();
        match &attempt.subject {
            Subject::Tasks { keys } if self.hides_ticket() => {
                let title = run.ticket_title();
                match run.tasks.iter().position(|state| keys[..] == [state.key.as_str()]) {
                    Some(index) => {
                        let number = (index + 1).to_string();
                        self.commit_message(&number, &format!("{title} (task {number})"))
                    }
                    None => self.commit_message("all", &title),
                }
            }
            Subject::Tasks { keys } => match &run.tasks_of(keys).collect::<Vec<_>>()[..] {
                [only] if run.plan.rule == Rule::Prd && self.settings().commit_format.is_none() => {
                    Published::new(&format!("feat: {} - {}", only.task.id, only.task.title))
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

    pub(super) fn commit_message(&self, id: &str, title: &str) -> Published {
        let title = text::line(Published::new(title).as_str(), 200);
        match &self.settings().commit_format {
            Some(format) => Published::new(&format.fill(id, &title, self.run().identifier())),
            None => Published::new(&title),
        }
    }

    /// Git's own form, which commit linters know to let through.
    pub(super) fn merge_message(&self) -> Published {
        Published::new(&format!("Merge branch '{}' into {}", self.run().base.branch, self.run().branch))
    }
}
