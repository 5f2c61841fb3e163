//! Takes an attempt's tree through the gate.

use anyhow::Result;

use super::driver::Driver;
use crate::agent::answer::{Fixes, Work, WorkStatus};
use crate::git::Commit;
use crate::model::{Acceptance, Attempt, CallEnd, Purpose, Rejection, Remedy, Subject, Verdict};

impl Driver {
    /// The worktree holds `tree`, and the latest snapshot is of it.
    pub(super) async fn judge(&self, attempt: &Attempt, tree: &str, end: &CallEnd) -> Result<Verdict> {
        let reject = |reason: &str, output: &str| Ok(Verdict::Rejected(Rejection::new(reason, output)));
        let answer = end.answer.clone().unwrap_or_default();
        let work: Work = serde_json::from_value(answer.clone()).unwrap_or_default();
        let resolutions =
            serde_json::from_value::<Fixes>(answer).map(|fixes| fixes.resolutions).unwrap_or_default();
        let note = work.note.unwrap_or_default();
        if work.status == Some(WorkStatus::Blocked) {
            return Ok(Verdict::Blocked { question: note });
        }
        let is_empty = tree == self.tree_before(attempt).await?;
        let may_be_empty = match &attempt.subject {
            Subject::Tasks { keys } => {
                work.status == Some(WorkStatus::Unchanged) || self.run().tasks_of(keys).all(|task| task.redo)
            }
            _ if end.answer.is_none() => return reject("the fixer gave no valid answer", &end.detail),
            Subject::Findings { .. } => {
                resolutions.iter().all(|resolution| resolution.status != Remedy::Fixed)
            }
            _ => false,
        };
        if is_empty {
            return if may_be_empty {
                Ok(Verdict::Accepted(Acceptance { commit: None, note, resolutions }))
            } else {
                Ok(Verdict::Rejected(Rejection::of_nothing()))
            };
        }
        let message = self.message_for(attempt);
        let merges =
            if let Subject::Conflict { base, .. } = &attempt.subject { Some(base.as_str()) } else { None };
        let commit =
            Commit { parent: &attempt.head, merges, message: &message, limit: self.settings().check_timeout };
        let checkout = self.checkout()?;
        let candidate = match checkout.commit(&self.repo, &commit).await? {
            Ok(candidate) => candidate,
            Err(said) => return reject("the pre-commit hook refused the change", &said),
        };
        if let Some(failure) = self.set_up(checkout).await? {
            return Ok(Verdict::Rejected(failure));
        }
        if let Some(command) = self.commands().verify {
            let tree = self.repo.tree(&candidate).await?;
            let (check, output) = self.check(checkout, &command, &tree, Purpose::Attempt).await?;
            if !check.passed() {
                return reject(&format!("`{command}` {}", check.failure()), &output);
            }
        }
        Ok(Verdict::Accepted(Acceptance { commit: Some(candidate), note, resolutions }))
    }

    fn message_for(&self, attempt: &Attempt) -> String {
        let run = self.run();
        match &attempt.subject {
            Subject::Tasks { keys } => match &run.tasks_of(keys).collect::<Vec<_>>()[..] {
                [only] => self.commit_message(&only.task.id, &only.task.title),
                _ => self.commit_message("all", &run.title()),
            },
            Subject::Findings { cycle } => {
                self.commit_message(&format!("review-{cycle}"), "Fix review findings")
            }
            Subject::Conflict { .. } => self.merge_message(),
            Subject::FinalGate { .. } => {
                self.commit_message("gate", "Make the finished work pass its checks")
            }
        }
    }

    /// Git's own form, which commit linters know to let through.
    pub(super) fn merge_message(&self) -> String {
        format!("Merge branch '{}' into {}", self.run().base.branch, self.run().branch)
    }
}
