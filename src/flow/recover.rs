//! Reconciles the record with the worktree, before a start does anything else.

use anyhow::Result;

use super::driver::{Driver, OnReset};
use crate::model::{Attempt, CallEnd, Ending, Event, Outcome, Phase, Place, Step, Stop};

impl Driver {
    /// Does the bookkeeping that a killed driver could not.
    pub(super) async fn close_crashed_start(&self) -> Result<()> {
        let run = self.run();
        let lost = run
            .calls_in_flight()
            .map(|call| Event::CallEnded { id: call.id, end: CallEnd::new(Ending::Lost) });
        self.record_all(lost)?;
        // A crash may also have come just after a call's end was recorded.
        for call in &run.calls {
            self.undo_lost_writes(call).await?;
        }
        if let Some(first) = run.calls_in_flight().next() {
            self.unstash(&run.branch, first.started_at.as_second()).await?;
        }
        if run.start.is_some() && run.stop.is_none() {
            let reason = Some("the driver was killed".into());
            self.write_metrics(&Stop { outcome: Outcome::Interrupted, reason, hint: None }, run.updated_at)
                .await;
        }
        Ok(())
    }

    pub(super) async fn recover(&self) -> Result<()> {
        self.export_hints();
        self.repo.undo_guarded_changes().await?;
        super::roll_back_abandoned(&self.repo).await?;
        if !self.run().checked_out {
            return Ok(());
        }
        if !self.run().worktree.exists() {
            let moved = self.repo.worktree_of(&self.run().branch.clone()).await?;
            self.record_all(
                moved
                    .filter(|path| path.exists() && *path != self.repo.main)
                    .map(|worktree| Event::CheckedOut { worktree }),
            )?;
        }
        let run = self.run();
        let tip = self.repo.branch_tip(&run.branch).await?;
        let is_finished = run.phase == Phase::Merged;
        let is_gone = !run.worktree.exists()
            || run.worktree.read_dir().is_ok_and(|mut entries| entries.next().is_none());
        let is_half_rebuilt = self.store.folder.join("rebuilding").exists();
        if is_gone && is_finished && tip.as_ref() == Some(&run.head) {
            return Ok(());
        }
        if is_gone || is_half_rebuilt {
            self.rebuild_worktree().await?;
        }
        self.open_checkout().await?;
        self.clear_slots().await?;
        if let Some((attempt, tree)) =
            run.open_attempt().filter(|_| is_gone).and_then(|open| Some((open, open.kept.as_ref()?)))
        {
            self.reset(&attempt.head, tree, OnReset::Discard).await?;
        }
        if run.open_attempt().is_none() {
            if run.unsettled {
                let why = "the last start was cut off while the worktree differed from its branch";
                self.settle(OnReset::Backup(why)).await?;
            } else {
                self.take_up_changes().await?;
            }
        }
        if self.run().next().is_some() {
            self.remove_gate_checkouts().await?;
            if self.run().open_attempt().is_none() {
                self.prepare().await?;
            }
            self.pin_commands()?;
            if self.run().next().is_some_and(|next| (Step::Research..=Step::Review).contains(&next)) {
                self.take_baselines().await?;
            }
        }
        self.tick_own_copy()?;
        self.restore_views()
    }

    async fn rebuild_worktree(&self) -> Result<()> {
        let run = self.run();
        crate::report::terminal::note("the worktree is gone, and is rebuilt from its branch");
        // Half a checkout would otherwise pass for a person's deleting the other half.
        let marker = self.store.folder.join("rebuilding");
        crate::store::replace(&marker, "")?;
        self.repo.remove_worktree(&run.worktree).await?;
        self.repo.add_worktree(&run.worktree, Some(&run.branch), &run.head).await?;
        Ok(std::fs::remove_file(marker)?)
    }

    /// An attempt that a crash or an interrupt left in the worktree comes before anything else in its step.
    pub(super) async fn finish_open_attempt(&self) -> Result<()> {
        let run = self.run();
        let is_unwanted = |open: &&Attempt| open.place != Place::Worktree && !run.wants(open);
        run.open_attempts().filter(is_unwanted).try_for_each(|open| self.abandon(open))?;
        match run.open_attempt() {
            Some(attempt) if run.wants(attempt) => self.attempt(attempt.subject.clone()).await,
            Some(attempt) => {
                self.reset_to_head(OnReset::Backup("an unfinished attempt is no longer wanted")).await?;
                self.abandon(attempt)?;
                self.record(Event::Settled)
            }
            None => Ok(()),
        }
    }
}
