//! The attempt: reserve budget, call an agent, gate the tree that it left, keep it or set it aside, record.
//!
//! Each stage first looks whether the ledger has it already, so a crash anywhere repeats nothing. Calls may
//! work side by side in slots, but the gate is always in the run's worktree, and takes one at a time.

use anyhow::{Context, Result};

use super::call::Question;
use super::driver::{Driver, OnReset};
use super::judge::{beyond_the_snapshot, without_gate};
use super::slots::Slot;
use crate::model::{Attempt, CallEnd, Event, Kind, Place, Problem, Subject, Verdict, text};
use crate::report::terminal;

impl Driver {
    /// Makes one attempt at `subject`, or finishes the one that is open. The verdict is in the ledger.
    pub(super) async fn attempt(&self, subject: Subject) -> Result<()> {
        self.attempt_in(None, subject).await
    }

    /// Without a slot, its call works in the run's worktree.
    pub(super) async fn attempt_in(&self, slot: Option<&Slot>, subject: Subject) -> Result<()> {
        let open = self.run().open_attempts().find(|open| open.subject == subject).map(|open| open.n);
        let n = match open {
            Some(n) => n,
            None => self.open_attempt(subject, slot.is_some()).await?,
        };
        let end = self.work(&self.recorded(n)?.0, slot).await?;
        if let Some(verdict) = without_gate(&self.recorded(n)?.0, &end) {
            return self.conclude(n, verdict).await;
        }
        slot.iter().for_each(|slot| terminal::doing_in(slot.n, "waiting for the gate"));
        let _turn = self.turn.lock().await;
        if let Some(slot) = slot {
            terminal::doing_in(slot.n, "at the gate");
            // The gate failed on another attempt, which keeps the worktree until the next start.
            if self.run().open_attempt().is_some() {
                return Ok(());
            }
            if let Err(paths) = self.integrate(n).await? {
                return self.conclude(n, Verdict::Conflicted { paths }).await;
            }
        }
        let (attempt, tree) = self.recorded(n)?;
        let verdict = self.judge(&attempt, &tree, &end).await?;
        self.conclude(n, verdict).await
    }

    /// The attempt as the ledger has it now, and its snapshot if it has one.
    fn recorded(&self, n: usize) -> Result<(Attempt, String)> {
        let attempt = self.run().attempt(n).cloned().context("the attempt is not in the ledger")?;
        let tree = attempt.snapshot.clone().unwrap_or_default();
        Ok((attempt, tree))
    }

    async fn open_attempt(&self, subject: Subject, aside: bool) -> Result<usize> {
        self.may_go_on()?;
        self.refresh_settings().await?;
        self.check_budget()?;
        self.check_passes()?;
        if !subject.keys().is_empty() {
            self.condense_journal().await?;
        }
        if !aside {
            self.last_accepted_for(&subject).await?;
        }
        let continues = self.run().to_continue(&subject);
        if continues.is_none() && !aside {
            self.prepare().await?;
            // A repository that a check or a person left here is not this attempt's doing.
            if self.run().last_failure(&subject).is_none() {
                self.checkout()?.exclude_paths(self.checkout()?.nested_repositories())?;
            }
        }
        // Other slots may have taken the last attempt meanwhile.
        self.check_passes()?;
        self.record(Event::AttemptOpened { subject, continues, aside })?;
        Ok(self.run().attempts.len())
    }

    fn check_passes(&self) -> Result<()> {
        let run = self.run();
        let cap = run.pass_cap(self.settings().max_passes.map(|cap| cap.0));
        if run.passes() + run.open_attempts().count() < cap {
            return Ok(());
        }
        let problem = Problem::new(
            Kind::Budget,
            format!("the run has reached its cap of {}", text::count(cap, "attempt")),
        );
        Err(problem.hint("raise AUTOPILOT_MAX_PASSES, and run the same command again").into())
    }

    /// Has the attempt's call made and its tree recorded, and says how the call ended.
    async fn work(&self, attempt: &Attempt, slot: Option<&Slot>) -> Result<CallEnd> {
        let key = attempt.key();
        let last_call =
            self.run().calls.iter().rfind(|call| call.start.key == key).map(|call| call.end.clone());
        if let (Some(tree), Some(Some(end))) = (&attempt.snapshot, &last_call) {
            if slot.is_none() {
                self.retake(attempt, tree).await?;
            }
            return Ok(end.clone());
        }
        let start = self.starting_tree(attempt).await?;
        let checkout = match slot {
            Some(slot) => self.prepare_slot(attempt, slot, attempt.kept.as_ref().or(start.as_ref())).await?,
            None => self.checkout()?,
        };
        // A worktree that was rebuilt has lost the tree that the first call was given.
        if let Some(tree) = start.as_ref().filter(|_| slot.is_none())
            && (last_call.is_none() || checkout.snapshot().await? == self.repo.tree(&attempt.head).await?)
        {
            self.reset(&attempt.head, tree, OnReset::Discard).await?;
        }
        let (task, context) =
            (self.task_id(&attempt.subject), self.brief_attempt(attempt, start.is_some()).await?);
        let end = self
            .ask(Question {
                role: attempt.subject.role(),
                key,
                task,
                slot: slot.map(|slot| slot.n),
                token: None,
                context,
            })
            .await?;
        let left = checkout.snapshot().await?;
        // The agent's own commits are about to leave the branch.
        if let Some(tip) = checkout.tip(&self.repo).await?.filter(|tip| *tip != attempt.head) {
            self.keep_attempt(attempt, &left, &tip).await?;
        }
        let stranded = if slot.is_some() { beyond_the_snapshot(checkout).await? } else { None };
        slot.filter(|_| stranded.is_some()).into_iter().for_each(Slot::mark_unusable);
        let tree = self.spare_plan(attempt, &left).await?;
        self.record(Event::AttemptSnapshotted { attempt: attempt.n, tree: tree.clone(), stranded })?;
        self.repo.hold_waiting().await?;
        let generated = checkout.generated();
        if !generated.is_empty() {
            let listed = text::list(&generated, 30, ", ");
            terminal::note(&format!("what a tool made stays out of the commit: {listed}"));
        }
        if tree != left && slot.is_none() {
            self.reset(&attempt.head, &tree, OnReset::Discard).await?;
        }
        Ok(end)
    }

    /// Puts what an attempt did aside into the run's worktree, on top of all that was accepted meanwhile.
    /// The inner error names the paths in conflict.
    async fn integrate(&self, n: usize) -> Result<Result<(), Vec<String>>> {
        let ((attempt, tree), head) = (self.recorded(n)?, self.run().head.clone());
        crate::process::interrupt::check()?;
        let tree = match self.repo.carry(&tree, &attempt.head, &head).await? {
            Ok(tree) => tree,
            Err(paths) => return Ok(Err(paths)),
        };
        self.checkout()?.exclude_paths(self.checkout()?.nested_repositories())?;
        self.record(Event::AttemptIntegrated { attempt: n, tree: tree.clone() })?;
        self.reset(&head, &tree, OnReset::Discard).await.map(Ok)
    }

    async fn conclude(&self, n: usize, verdict: Verdict) -> Result<()> {
        let (attempt, tree) = self.recorded(n)?;
        if !matches!(verdict, Verdict::Accepted(_)) {
            self.check_disks()?;
            self.keep_attempt(&attempt, &tree, &attempt.head).await?;
        }
        self.record(Event::AttemptJudged { attempt: n, verdict })?;
        if attempt.place == Place::Worktree {
            self.tick_own_copy()?;
            self.settle(OnReset::Discard).await?;
            self.pin_commands()?;
        }
        Ok(())
    }

    /// The id of the one task that `subject` is about.
    pub(super) fn task_id(&self, subject: &Subject) -> Option<String> {
        let is_whole = self.settings().implement == crate::config::Implement::Whole;
        self.run().tasks_of(subject.keys()).next().filter(|_| !is_whole).map(|state| state.task.id.clone())
    }

    /// Puts the tree to judge into the worktree, for an attempt whose call finished in an earlier start.
    async fn retake(&self, attempt: &Attempt, snapshot: &str) -> Result<()> {
        let (found, clean) = (self.checkout()?.snapshot().await?, self.repo.tree(&attempt.head).await?);
        let tree = if attempt.handed_back && found != clean { found.clone() } else { snapshot.into() };
        let why = "the worktree had changed since the unjudged attempt's snapshot";
        let on_reset = if found == tree || found == clean { OnReset::Discard } else { OnReset::Backup(why) };
        self.reset(&attempt.head, &tree, on_reset).await?;
        let mended = Event::AttemptSnapshotted { attempt: attempt.n, tree, stranded: None };
        self.record_all(attempt.handed_back.then_some(mended))
    }

    /// The files that the attempt's first call finds, where they are not the head's.
    async fn starting_tree(&self, attempt: &Attempt) -> Result<Option<String>> {
        let earlier = attempt.continues.and_then(|n| self.run().attempt(n).cloned());
        let Some((earlier, mut tree)) =
            earlier.and_then(|earlier| Some((earlier.clone(), earlier.snapshot?)))
        else {
            return Ok(if let Subject::Conflict { tree, .. } = &attempt.subject {
                Some(tree.clone())
            } else {
                None
            });
        };
        if let Some(Verdict::Rejected(rejection)) = &earlier.verdict {
            let paths = self.run().to_restore(rejection);
            tree = self.checkout()?.revert_paths(&tree, &self.tree_before(&earlier).await?, &paths).await?;
        }
        Ok(self.repo.carry(&tree, &earlier.head, &attempt.head).await?.ok())
    }

    /// What the attempt's change is measured against: the head, or git's own merge.
    pub(super) async fn tree_before(&self, attempt: &Attempt) -> Result<String> {
        match &attempt.subject {
            Subject::Conflict { tree, .. } => Ok(tree.clone()),
            _ => self.repo.tree(&attempt.head).await,
        }
    }

    pub(super) async fn keep_attempt(&self, attempt: &Attempt, tree: &str, parent: &str) -> Result<()> {
        let name = self.run().backup_ref(&attempt.key(), tree);
        let is_empty = parent == attempt.head && tree == self.repo.tree(parent).await?;
        if is_empty || self.repo.resolve(&name).await?.is_some() {
            return Ok(());
        }
        self.repo.keep(&name, tree, parent, &format!("Attempt {} of {}", attempt.n, self.run().name)).await
    }

    pub(super) fn abandon(&self, attempt: &Attempt) -> Result<()> {
        self.record(Event::AttemptJudged { attempt: attempt.n, verdict: Verdict::Abandoned })
    }

    /// Records the files that an unfinished call left in `checkout`, or gives the attempt up if there are none.
    pub(super) async fn shelve(&self, attempt: &Attempt, checkout: &crate::git::Checkout) -> Result<()> {
        let tree = checkout.snapshot().await?;
        let tip = checkout.tip(&self.repo).await?.unwrap_or(attempt.head.clone());
        let has_answered = self.run().history(&attempt.key()).iter().any(|(_, end)| end.answer.is_some());
        if tip == attempt.head && tree == self.repo.tree(&tip).await? && !has_answered {
            return self.abandon(attempt);
        }
        self.keep_attempt(attempt, &tree, &tip).await?;
        self.record(Event::AttemptKept { attempt: attempt.n, tree })
    }
}
