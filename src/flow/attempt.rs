//! The attempt: reserve budget, call an agent, gate the tree that it left, keep it or set it aside, record.
//!
//! Each stage first looks whether the ledger has it already, so a crash anywhere repeats nothing.

use anyhow::Result;

use super::call::Question;
use super::driver::{Driver, Leavings};
use crate::config::Implement;
use crate::model::{Attempt, CallEnd, Ending, Event, Kind, Problem, Role, Subject, Verdict};

impl Driver {
    /// Makes one attempt at `subject`, or finishes the one that is open. The verdict is in the ledger.
    pub(super) async fn attempt(&self, subject: Subject) -> Result<()> {
        if self.run().open_attempt().is_none() {
            self.open_attempt(subject).await?;
        }
        let attempt = self.run().attempts.last().cloned().expect("an attempt is open");
        let (tree, end) = self.work(&attempt).await?;
        let verdict = match end.ending {
            Ending::Answered | Ending::Invalid => self.judge(&attempt, &tree, &end).await?,
            ending => {
                Verdict::CutShort { reason: format!("the agent {ending}\n{}", end.detail).trim_end().into() }
            }
        };
        if !matches!(verdict, Verdict::Accepted(_)) {
            self.keep_attempt(&attempt, &tree, &attempt.head).await?;
        }
        self.record(Event::AttemptJudged { verdict })?;
        self.settle(Leavings::Discard).await?;
        self.pin_commands()
    }

    async fn open_attempt(&self, subject: Subject) -> Result<()> {
        self.may_go_on()?;
        self.refresh_settings().await?;
        self.check_budget()?;
        let (passes, cap) =
            (self.run().passes(), self.run().pass_cap(self.settings().max_passes.map(|cap| cap.0)));
        if passes >= cap {
            let problem = Problem::new(Kind::Budget, format!("the run has made all of its {cap} attempts"));
            return Err(problem.hint("raise AUTOPILOT_MAX_PASSES, and run the same command again").into());
        }
        self.standard_for(&subject).await?;
        let continues = self.run().to_continue(&subject);
        if continues.is_none() {
            self.prepare().await?;
            // A repository that a check or a person left here is not this attempt's doing.
            if self.run().last_failure(&subject).is_none() {
                self.checkout()?.add_litter(self.checkout()?.nested_repositories())?;
            }
        }
        self.record(Event::AttemptOpened { subject, continues })
    }

    /// The tree that the attempt's call left, in the worktree, and how that call ended.
    async fn work(&self, attempt: &Attempt) -> Result<(String, CallEnd)> {
        let key = format!("attempt-{}", attempt.n);
        let last_call =
            self.run().calls.iter().rfind(|call| call.start.key == key).map(|call| call.end.clone());
        if let (Some(tree), Some(Some(end))) = (&attempt.snapshot, &last_call) {
            return Ok((self.retake(attempt, tree).await?, end.clone()));
        }
        let is_untouched = async || {
            Ok::<_, anyhow::Error>(self.checkout()?.snapshot().await? == self.repo.tree(&attempt.head).await?)
        };
        // A worktree that was rebuilt has lost the tree that the first call was given.
        if let Some(tree) = self.starting_tree(attempt).await?
            && (last_call.is_none() || is_untouched().await?)
        {
            self.reset(&attempt.head, &tree, Leavings::Discard).await?;
        }
        let role = if matches!(attempt.subject, Subject::Tasks { .. }) { Role::Worker } else { Role::Fixer };
        let task = self.task_id(&attempt.subject);
        let end = self.ask(Question { role, key, task, context: self.brief_attempt(attempt).await? }).await?;
        let checkout = self.checkout()?;
        let tree = checkout.snapshot().await?;
        // The agent's own commits are about to leave the branch.
        if let Some(tip) = checkout.tip(&self.repo).await?.filter(|tip| *tip != attempt.head) {
            self.keep_attempt(attempt, &tree, &tip).await?;
        }
        self.record(Event::AttemptSnapshotted { tree: tree.clone() })?;
        Ok((tree, end))
    }

    /// The id of the one task that `subject` is about.
    pub(super) fn task_id(&self, subject: &Subject) -> Option<String> {
        let Subject::Tasks { keys } = subject else { return None };
        self.run()
            .tasks_of(keys)
            .next()
            .filter(|_| self.settings().implement == Implement::Task)
            .map(|state| state.task.id.clone())
    }

    /// The tree to judge for an attempt whose call finished in an earlier start.
    async fn retake(&self, attempt: &Attempt, snapshot: &str) -> Result<String> {
        let found = self.checkout()?.snapshot().await?;
        let is_mended = attempt.handed_back && found != self.repo.tree(&attempt.head).await?;
        let tree = if is_mended { found.clone() } else { snapshot.into() };
        let why = "the worktree had changed since the unjudged attempt's snapshot";
        self.reset(&attempt.head, &tree, if found == tree { Leavings::Discard } else { Leavings::Keep(why) })
            .await?;
        self.record_all(attempt.handed_back.then(|| Event::AttemptSnapshotted { tree: tree.clone() }))?;
        Ok(tree)
    }

    /// The files that the attempt's first call finds, where they are not the head's.
    async fn starting_tree(&self, attempt: &Attempt) -> Result<Option<String>> {
        let earlier = attempt.continues.and_then(|n| self.run().attempt(n).cloned());
        Ok(match (earlier, &attempt.subject) {
            (Some(Attempt { snapshot: Some(tree), verdict: Some(Verdict::Rejected(rejection)), .. }), _)
                if !rejection.restore.is_empty() =>
            {
                let is_waived = |path: &String| {
                    let mut own = rejection
                        .waivable
                        .iter()
                        .filter(|id| id.split_once(':').is_some_and(|(_, own)| own == path))
                        .peekable();
                    own.peek().is_some() && own.all(|id| self.run().is_waived(id))
                };
                let paths: Vec<String> =
                    rejection.restore.iter().filter(|path| !is_waived(path)).cloned().collect();
                Some(self.checkout()?.revert_paths(&tree, &self.tree_before(attempt).await?, &paths).await?)
            }
            (Some(earlier), _) => earlier.snapshot,
            (None, Subject::Conflict { tree, .. }) => Some(tree.clone()),
            (None, _) => None,
        })
    }

    /// What the attempt's change is measured against: the head, or git's own merge.
    pub(super) async fn tree_before(&self, attempt: &Attempt) -> Result<String> {
        match &attempt.subject {
            Subject::Conflict { tree, .. } => Ok(tree.clone()),
            _ => self.repo.tree(&attempt.head).await,
        }
    }

    pub(super) async fn keep_attempt(&self, attempt: &Attempt, tree: &str, parent: &str) -> Result<()> {
        let name = self.run().keepsake(&format!("attempt-{}", attempt.n), tree);
        let is_empty = parent == attempt.head && tree == self.repo.tree(parent).await?;
        if is_empty || self.repo.resolve(&name).await?.is_some() {
            return Ok(());
        }
        self.repo.keep(&name, tree, parent, &format!("Attempt {} of {}", attempt.n, self.run().name)).await
    }

    pub(super) fn commit_message(&self, id: &str, title: &str) -> String {
        let (run, settings) = (self.run(), self.settings());
        let title = crate::model::text::line(title, 200);
        let title = if title.is_empty() { format!("Task {id}") } else { title };
        let ticket = match &run.source {
            Some(crate::model::Source::Ticket(ticket)) => &ticket.identifier,
            _ => &run.name,
        };
        settings.commit_format.as_ref().map_or(title.clone(), |format| format.fill(id, &title, ticket))
    }
}
