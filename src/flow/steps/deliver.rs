//! `06-merged`: passes the final gate, and then holds, pushes, opens a pull request or merges.

use anyhow::Result;

use super::review::withheld;
use crate::flow::driver::{Driver, OnReset};
use crate::forge::{Draft, GitHub};
use crate::git::{Commit, Push, Remote};
use crate::model::{Action, Delivery, Event, Finding, Kind, Problem, Step, Subject, text};
use crate::process::secrets::Published;
use crate::report::terminal;

/// How often a base that moves during the final gate is merged in again.
const RACES: usize = 5;

impl Driver {
    pub(in crate::flow) async fn deliver(&self) -> Result<()> {
        self.learn_again_what_is_private().await?;
        let round = self.run().following.round.clone().zip(self.remote.as_ref());
        if let Some((round, remote)) = round.as_ref().filter(|(round, _)| !round.is_fixed) {
            self.fix_round(remote, round).await?;
            if self.run().next() != Some(Step::Deliver) {
                return Ok(());
            }
        }
        if self.run().review.open().any(Finding::withholds) {
            return Err(withheld(&self.run()).into());
        }
        let action = self.action();
        if let Some((_, remote)) = round.filter(|_| action != Action::Merge) {
            return self.update_pull_request(remote).await;
        }
        if !self.is_empty().await? || self.run().passes() > 0 {
            // The merge has a final gate of its own, but the gate's fixer may yet give empty work something to merge.
            if action != Action::Merge || self.is_empty().await? {
                self.follow_edited_plan(action).await?;
                self.final_gate().await?;
            }
            if action == Action::Merge && !self.is_empty().await? && self.merge().await? {
                return Ok(());
            }
        }
        if let Some(remote) = &self.remote
            && matches!(action, Action::Pr | Action::Preview)
            && !self.is_empty().await?
        {
            self.gate_on_present_base(remote).await?;
        }
        if self.is_empty().await? {
            return self.delivered(
                Action::Hold,
                None,
                Some("nothing had to change, so there is nothing to deliver"),
            );
        }
        match (&self.remote, action) {
            (Some(remote), Action::Pr) => {
                let url = self.open_pull_request(remote).await?;
                self.delivered(action, Some(url), None)
            }
            (Some(remote), Action::Preview) => {
                self.publish(remote).await?;
                self.delivered(action, None, None)
            }
            (remote, _) => {
                self.store_receipt().await?;
                let note = remote.is_none().then_some("there is no remote, so the work stays on its branch");
                self.delivered(Action::Hold, None, note)
            }
        }
    }

    /// The base may have been rewritten at any time up to the push.
    async fn gate_on_present_base(&self, remote: &Remote) -> Result<()> {
        let base = self.run().base.clone();
        let listing = self.repo.list_remote(remote, &[&base.branch]).await?;
        match listing.tips.get(&base.branch) {
            Some(tip) if *tip == base.commit => return self.leave_rewritten_base(tip).await.map(drop),
            // A branch can be pushed without its base, and a pull request cannot be opened.
            None if self.action() == Action::Preview => return Ok(()),
            _ => {}
        }
        if self.leave_rewritten_base(&self.base_tip().await?).await? {
            self.final_gate().await?;
        }
        Ok(())
    }

    /// If the user has pushed an edit of the plan to the base, the pull request would conflict in its ticks.
    async fn follow_edited_plan(&self, action: Action) -> Result<()> {
        let run = self.run();
        let is_due = run.plan.is_edited_file && action == Action::Pr;
        let Some((remote, path)) = self.remote.as_ref().zip(run.plan_file()).filter(|_| is_due) else {
            return Ok(());
        };
        if self.repo.file(&run.head, path).await?.is_none() {
            return Ok(());
        }
        let tip = self.repo.fetch_branch(remote, &run.base.branch).await?;
        let is_only_conflict =
            self.repo.merge_trees(&run.head, &tip).await?.is_err_and(|paths| paths == [path]);
        if is_only_conflict { self.merge_in_base(&tip).await } else { Ok(()) }
    }

    pub(in crate::flow) fn delivered(
        &self,
        action: Action,
        url: Option<String>,
        note: Option<&str>,
    ) -> Result<()> {
        let commit = self.run().head.clone();
        self.record(Event::Delivered {
            delivery: Delivery { action, commit, url, note: note.map(String::from) },
        })
    }

    pub(in crate::flow) async fn store_receipt(&self) -> Result<()> {
        let receipt = self.public_receipt().await?;
        self.repo.store_receipt(&receipt.tree, &Published::json(&receipt)?).await
    }

    pub(in crate::flow) async fn push_receipt(&self, remote: &Remote) -> Result<()> {
        let tree = self.repo.tree(&self.run().head).await?;
        if let Push::Refused(why) = self.checkout()?.push_receipt(&self.repo, remote, &tree).await? {
            let why = text::line(&why, 300);
            tracing::warn!(
                "{} did not take the receipt's ref, so `autopilot audit` works in this clone only: {why}",
                remote.name
            );
        }
        Ok(())
    }

    /// Pushes the branch and its receipt.
    async fn publish(&self, remote: &Remote) -> Result<()> {
        self.store_receipt().await?;
        let branch = self.run().branch.clone();
        if self.push(remote, &branch, None).await? == Push::Behind {
            let problem =
                Problem::failed(format!("{branch} on {} has commits that the run lacks", remote.name));
            let hint = format!(
                "run `git pull --no-rebase {} {branch}` in the worktree, and the same command again",
                remote.name
            );
            return Err(problem.hint(hint).into());
        }
        self.repo.track(remote, &branch).await?;
        self.push_receipt(remote).await
    }

    pub(in crate::flow) async fn push(
        &self,
        remote: &Remote,
        branch: &str,
        expected: Option<&str>,
    ) -> Result<Push> {
        self.refuse_to_push_secrets(remote).await?;
        terminal::doing("push", branch);
        // A pre-push hook may leave files behind.
        self.unsettle()?;
        let head = self.run().head.clone();
        let pushed = self.checkout()?.push(&self.repo, remote, &head, branch, expected).await?;
        self.settle(OnReset::Backup("the worktree changed during the push")).await?;
        let other_way =
            if branch == self.run().base.branch { ", or deliver with another --action" } else { "" };
        match pushed {
            Push::Refused(why) => {
                let hint =
                    format!("put that right and run the same command again{other_way}; no call is repeated");
                Err(Push::problem(branch, &why).hint(hint).into())
            }
            pushed => Ok(pushed),
        }
    }

    /// Publishes the branch, and gives the address of its one pull request.
    async fn open_pull_request(&self, remote: &Remote) -> Result<String> {
        let (run, github) = (self.run(), GitHub::of(remote).await?);
        let (published, earlier) = tokio::join!(self.publish(remote), github.find(&run.branch));
        published?;
        let receipt = self.public_receipt().await?;
        let (title, body) = (receipt.headline(), self.description(&receipt, &github));
        // A push can take long, so one that was open then may be closed, and one may have been opened.
        let open = if earlier?.is_some() { github.find(&run.branch).await? } else { None };
        let Some(open) = open else {
            let draft = Draft { branch: &run.branch, base: &run.base.branch, title: &title, body: &body };
            return match github.create(&draft).await {
                Err(error) => github.find(&run.branch).await.ok().flatten().map(|open| open.url).ok_or(error),
                created => created,
            };
        };
        if run.delivery.as_ref().is_some_and(|earlier| earlier.url.is_some())
            && let Err(error) = github.describe(&open, &body).await
        {
            tracing::warn!("the pull request still has its earlier receipt: {error:#}");
        }
        Ok(open.url)
    }

    /// The base branch moves only by a fast-forward to a commit that has passed the final gate. Says whether
    /// there was anything to merge.
    async fn merge(&self) -> Result<bool> {
        let branch = self.run().base.branch.clone();
        // Runs of one repository take turns, so that none has its final gate overtaken by another's.
        terminal::doing("merge", "waiting for its turn");
        let _turn = self.repo.lock_named("merge.lock", "merging").await?;
        for _ in 0..RACES {
            let tip = self.base_tip().await?;
            let head = self.run().head.clone();
            // A crash may have come between the push and its record.
            let has_landed = self.repo.is_ancestor(&head, &tip).await?;
            if !has_landed {
                self.merge_in_base(&tip).await?;
            }
            if self.is_empty().await? {
                return Ok(false);
            }
            self.final_gate().await?;
            if !has_landed && let Some(refusal) = self.run().merge_refusal() {
                return Err(refusal.into());
            }
            let gated = self.run().head.clone();
            let is_done = match &self.remote {
                _ if has_landed => gated == head,
                Some(remote) => self.push(remote, &branch, Some(&tip)).await? == Push::Done,
                None if self.repo.branch_tip(&branch).await?.as_ref() != Some(&tip) => false,
                None => self.repo.fast_forward(&branch, &tip, &gated).await.map(|()| true)?,
            };
            if is_done {
                self.store_receipt().await?;
                if let Some(remote) = &self.remote {
                    self.push_receipt(remote).await?;
                    self.close_issue().await;
                }
                return self.delivered(Action::Merge, None, None).map(|()| true);
            }
        }
        let problem =
            Problem::failed(format!("{branch} moved during each of {RACES} runs of the final gate"));
        Err(problem
            .hint("run the same command again, or deliver with another --action")
            .affecting_every_run()
            .into())
    }

    pub(in crate::flow) async fn base_tip(&self) -> Result<String> {
        self.repo.tip(self.remote.as_ref(), &self.run().base.branch).await
    }

    /// Merges the moved base into the run's branch. A conflict gets one fixer attempt.
    pub(in crate::flow) async fn merge_in_base(&self, base: &str) -> Result<()> {
        self.leave_rewritten_base(base).await?;
        let (checkout, head) = (self.checkout()?, self.run().head.clone());
        if self.repo.is_ancestor(base, &head).await? {
            return Ok(());
        }
        self.unsettle()?;
        let paths = self.reconcile_plan(base, checkout.merge(base).await?).await?;
        let tree = checkout.snapshot().await?;
        self.last_put.replace(tree.clone());
        if paths.is_empty() {
            let message = self.merge_message();
            let commit = Commit {
                parent: &head,
                merges: Some(base),
                message: &message,
                limit: self.settings().check_timeout,
            };
            let committed = checkout.commit(&self.repo, &commit).await?;
            self.record_all(
                committed
                    .iter()
                    .map(|commit| Event::BaseMerged { base: base.into(), commit: commit.clone() }),
            )?;
            self.settle(OnReset::Discard).await?;
            let refused =
                |said| unmerged(format!("the pre-commit hook refused the merge of the base: {said}"));
            return Ok(committed.map(drop).map_err(refused)?);
        }
        self.settle(OnReset::Discard).await?;
        let listed = text::line(&paths.join(", "), 300);
        let subject = Subject::Conflict { base: base.into(), tree, paths };
        if !self.run().exhausted(&subject, 1) {
            self.attempt(subject.clone()).await?;
        }
        match self.run().last_failure(&subject).and_then(|attempt| attempt.failure()) {
            Some(why) => Err(unmerged(format!(
                "the base conflicts in {listed}, and the fixer did not resolve it: {why}"
            ))
            .into()),
            None => Ok(()),
        }
    }
}

fn unmerged(message: String) -> Problem {
    Problem::new(Kind::NotDelivered, message).hint(
        "merge the base in the worktree and run the same command again, or deliver with another --action",
    )
}
