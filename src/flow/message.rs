//! The messages of a run's commits.

use super::driver::Driver;
use crate::model::{Attempt, Fixing, Rule, Subject, text};
use crate::process::secrets::Published;
use crate::report::inert;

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
                    let subject = format!("feat: {} - {}", only.task.id, only.task.title);
                    Published::new(&inert::commit_message(&subject, ""))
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
        let run = self.run();
        let message = match &self.settings().commit_format {
            // The user's own format may close the run's issue on purpose.
            Some(format) => {
                inert::commit_message(&format.fill(id, &title, run.identifier()), run.identifier())
            }
            None => inert::commit_message(&title, ""),
        };
        Published::new(&message)
    }

    /// Git's own form, which commit linters know to let through.
    pub(super) fn merge_message(&self) -> Published {
        Published::new(&format!("Merge branch '{}' into {}", self.run().base.branch, self.run().branch))
    }
}
