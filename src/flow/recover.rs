//! Reconciles the record with the worktree, before a start does anything else.

use anyhow::Result;

use super::driver::{Driver, Leavings};
use crate::git::Commit;
use crate::model::{CallEnd, Ending, Event, Outcome, Phase, Problem, Step, Stop, Verdict};

impl Driver {
    /// Does the bookkeeping that a killed driver could not.
    pub(super) async fn close_crashed_start(&self) -> Result<()> {
        let run = self.run();
        let lost = run
            .calls_in_flight()
            .map(|call| Event::CallEnded { id: call.id, end: CallEnd::new(Ending::Lost) });
        self.record_all(lost)?;
        if let Some(first) = run.calls_in_flight().next() {
            self.unstash(first.started_at.as_second()).await?;
        }
        if run.start.is_some() && run.stop.is_none() {
            let reason = Some("the driver was killed".into());
            self.write_metrics(&Stop { outcome: Outcome::Interrupted, reason, hint: None }, run.updated_at)
                .await;
        }
        Ok(())
    }

    pub(super) async fn recover(&self) -> Result<()> {
        let run = self.run();
        self.export_hints();
        if !run.checked_out {
            return Ok(());
        }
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
        if run.open_attempt().is_none() {
            if run.unsettled {
                let why = "the last start was cut off while the worktree differed from its branch";
                self.settle(Leavings::Keep(why)).await?;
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
        crate::store::views::write(&self.run(), true)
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

    /// What differs from the head while the driver was away is a person's work, and is kept.
    pub(super) async fn take_up_changes(&self) -> Result<()> {
        let (run, checkout) = (self.run(), self.checkout()?);
        let place = run.worktree.display();
        if let Some(operation) = checkout.operation() {
            let problem = Problem::usage(format!("a git {operation} is unfinished in {place}"));
            return Err(problem.hint("finish or abort it, and run the same command again").into());
        }
        let tip = self.repo.branch_tip(&run.branch).await?;
        let Some(mut tip) = tip else {
            return Err(Problem::usage(format!("the run's branch {} is gone", run.branch))
                .hint(format!("run `git switch -c {}` in {place}", run.branch))
                .into());
        };
        if !checkout.is_on_branch().await? {
            let problem = Problem::usage(format!("{place} is not on the run's branch"));
            return Err(problem.hint(format!("run `git switch {}` there", run.branch)).into());
        }
        checkout.trust_index()?;
        if checkout.snapshot().await? != self.repo.tree(&tip).await? {
            let message = self.commit_message("manual", "Keep the changes made by hand");
            let commit = Commit {
                parent: &tip,
                merges: None,
                message: &message,
                limit: self.settings().check_timeout,
            };
            tip = checkout.commit(&self.repo, &commit).await?.map_err(|said| {
                Problem::failed(format!("the pre-commit hook refused your changes in {place}: {said}"))
                    .hint("commit or undo them, and run the same command again")
            })?;
        }
        if tip != run.head {
            self.record(Event::HeadMoved { commit: tip })?;
            self.follow_merged_base().await?;
        }
        Ok(())
    }

    /// A person may have merged the base, or rebased onto it. Its commits are not the run's work.
    async fn follow_merged_base(&self) -> Result<()> {
        let run = self.run();
        let name = match &self.remote {
            Some(remote) => format!("refs/remotes/{}/{}", remote.name, run.base.branch),
            None => format!("refs/heads/{}", run.base.branch),
        };
        let Some(forked) = self.repo.merge_base(&name, &run.head).await? else { return Ok(()) };
        if forked != run.base.commit
            && forked != run.head
            && self.repo.is_ancestor(&run.base.commit, &forked).await?
        {
            self.record(Event::BaseMerged { base: forked, commit: run.head.clone() })?;
        }
        Ok(())
    }

    /// An attempt that a crash or an interrupt left open comes before anything else in its step.
    pub(super) async fn finish_open_attempt(&self) -> Result<()> {
        let run = self.run();
        match run.open_attempt() {
            Some(attempt) if run.wants(attempt) => self.attempt(attempt.subject.clone()).await,
            Some(_) => {
                self.reset_to_head(Leavings::Keep("an unfinished attempt is no longer wanted")).await?;
                self.record_all([Event::AttemptJudged { verdict: Verdict::Abandoned }, Event::Settled])
            }
            None => Ok(()),
        }
    }
}
