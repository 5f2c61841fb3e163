//! Keeps a run true to a remote that people change under it.

use anyhow::Result;

use super::driver::{Driver, OnReset};
use crate::model::follow::PrEnd;
use crate::model::{Action, BACK_OFF_SECONDS, Event, Kind, Problem, Step, text};
use crate::report::terminal;

impl Driver {
    /// Takes `step` again while it fails by an outage of the network or the forge. It must be safe to repeat.
    pub(super) async fn through_outages(&self, step: impl AsyncFn() -> Result<()>) -> Result<()> {
        let mut waited = 0;
        for seconds in BACK_OFF_SECONDS {
            let Err(error) = step().await else { return Ok(()) };
            let problem = Problem::of(&error);
            waited += seconds;
            if problem.kind != Kind::Failed
                || !problem.is_transient
                || waited > self.settings().max_wait.as_secs()
            {
                return Err(error);
            }
            tracing::warn!("{}", text::line(&problem.message, 300));
            self.back_off(seconds, "the remote cannot be reached").await?;
        }
        step().await
    }

    /// If commits of the run's base were taken out of the base branch, which is now at `tip`, moves the run's
    /// own commits onto `tip`. Pushing them as they are would publish the removed commits again. Says whether
    /// the head moved.
    pub(super) async fn leave_rewritten_base(&self, tip: &str) -> Result<bool> {
        let run = self.run();
        // The user's own worktree command may have started from commits that the remote never had.
        let shared = if self.settings().worktree_cmd.is_some() { &run.first_base } else { &run.base.commit };
        if self.repo.is_ancestor(shared, tip).await? || !self.repo.is_ancestor(shared, &run.head).await? {
            return self.refuse_removed_commits(tip).await.map(|()| false);
        }
        let rewritten =
            format!("{} was rewritten, and no longer has {}", run.base.branch, text::short(shared));
        let rebase = format!(
            "run `git rebase --onto {} {}` in {}",
            text::short(tip),
            text::short(&run.base.commit),
            run.worktree.display()
        );
        if run.delivery.as_ref().is_some_and(|done| done.action != Action::Hold)
            && self.action() != Action::Merge
        {
            let problem =
                Problem::new(Kind::NotDelivered, format!("{rewritten}, which {} still holds", run.branch));
            return Err(problem
                .hint(format!("{rebase}, push that with force, and run the same command again"))
                .into());
        }
        self.unsettle()?;
        let moved = self.checkout()?.rebase(&self.repo, &run.base.commit, tip).await?;
        self.last_put.replace(self.checkout()?.snapshot().await?);
        if let Ok(commit) = &moved {
            self.repo.set_ref(&run.backup_ref("replaced", &run.head), &run.head).await?;
            self.record(Event::BaseMerged { base: tip.into(), commit: commit.clone() })?;
            terminal::note(&format!("{rewritten}; the run's commits are moved onto it"));
        }
        self.settle(OnReset::Discard).await?;
        let Err(said) = moved else { return Ok(true) };
        let problem = Problem::new(
            Kind::NotDelivered,
            format!("{rewritten}; the run's commits do not fit on it: {said}"),
        );
        Err(problem.hint(format!("{rebase}, and the same command again")).into())
    }

    /// A person's merge of the run's old branch brings back a base that the run had left.
    async fn refuse_removed_commits(&self, tip: &str) -> Result<()> {
        let run = self.run();
        let shared = if self.settings().worktree_cmd.is_some() { 1 } else { usize::MAX };
        for earlier in run.earlier_bases.iter().take(shared) {
            if !self.repo.is_ancestor(earlier, tip).await?
                && self.repo.is_ancestor(earlier, &run.head).await?
            {
                let message = format!(
                    "{} holds {}, which was taken out of {}",
                    run.branch,
                    text::short(earlier),
                    run.base.branch
                );
                let hint = format!(
                    "run `git rebase --interactive {}` in {}, drop the commits that are not the run's, and run the same command again",
                    text::short(tip),
                    run.worktree.display()
                );
                return Err(Problem::new(Kind::NotDelivered, message).hint(hint).into());
            }
        }
        Ok(())
    }

    /// Before a finished run is called delivered once more, asks whether the remote still has its work. Gives
    /// what to say beside that.
    pub(super) async fn confirm_delivery(&self) -> Result<Option<String>> {
        let run = self.run();
        let (Some(delivery), Some(remote)) = (&run.delivery, &self.remote) else { return Ok(None) };
        if delivery.action == Action::Hold || matches!(run.following.end, Some(PrEnd::Merged { .. })) {
            return Ok(None);
        }
        let branch = if delivery.action == Action::Merge { &run.base.branch } else { &run.branch };
        let has_work = async {
            match self.repo.list_remote(remote, &[branch]).await?.tips.get(branch) {
                None => Ok(false),
                Some(tip) if *tip == delivery.commit => Ok(true),
                Some(_) => {
                    self.repo
                        .is_ancestor(&delivery.commit, &self.repo.fetch_branch(remote, branch).await?)
                        .await
                }
            }
        };
        let gone = format!("{branch} on {} no longer has the work", remote.name);
        match has_work.await {
            Ok(true) => Ok(None),
            Err(error) if Problem::of(&error).kind == Kind::Interrupted => Err(error),
            Err(_) => Ok(Some(format!("{} cannot be reached, so this is how the run left it", remote.name))),
            // People delete or rebase the branch of a pull request as a matter of course.
            Ok(false) if delivery.action == Action::Pr => {
                Ok(Some(format!("{gone} as it was pushed; see the pull request")))
            }
            Ok(false) if delivery.action == Action::Preview && self.options.action.is_some() => {
                terminal::note(&format!("{gone}, so it is pushed again"));
                self.record(Event::Rewound { phase: run.phase_before(Step::Deliver) })?;
                // The worktree may have been cleaned away, and a push needs one.
                self.recover().await.map(|()| None)
            }
            Ok(false) => {
                let again = format!(
                    "autopilot --name {} --from {} --action {}",
                    run.name,
                    Step::Deliver,
                    delivery.action
                );
                Err(Problem::new(Kind::NotDelivered, gone)
                    .hint(format!("to deliver it again, run `{again}`"))
                    .into())
            }
        }
    }
}
