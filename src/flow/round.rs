//! One round on a pull request: the fix, and then, after its review, the push and the reply. People may push
//! to the branch, or end the pull request, at any time.

use anyhow::{Context, Result};

use super::driver::{Driver, OnReset};
use super::follow::number;
use crate::forge::GitHub;
use crate::git::{Commit, Push, Remote};
use crate::model::round::Round;
use crate::model::{Action, Event, Finding, Fixing, Kind, Problem, Subject, text};
use crate::process::secrets::Published;
use crate::report::reply;

/// How often a branch that moves during the final gate is merged in again.
const RACES: usize = 5;

impl Driver {
    /// The first half: people's commits, the base, and one fixer.
    pub(super) async fn fix_round(&self, remote: &Remote, round: &Round) -> Result<()> {
        let base = self.repo.fetch_branch(remote, &self.run().base.branch.clone()).await?;
        self.take_up_pushed(remote).await?;
        self.leave_rewritten_base(&base).await?;
        let mut unmerged = None;
        if round.reaction.merges_base && !self.repo.is_ancestor(&base, &self.run().head.clone()).await? {
            match self.merge_in_base(&base).await {
                Err(error) if Problem::of(&error).kind == Kind::NotDelivered => {
                    unmerged = Some(text::line(&error.to_string(), 400))
                }
                merged => merged?,
            }
        }
        let subject = Subject::Findings { cycle: self.run().review.cycle(), by: Fixing::Pr };
        while round.findings(&self.run()).any(Finding::is_open)
            && self.run().may_fix(&subject, self.settings().task_attempts.0)
        {
            self.attempt(subject.clone()).await?;
        }
        self.record(Event::RoundFixed { unmerged, needs_review: self.run().has_unreviewed_fix() })
    }

    /// The second half. Each outside effect in it can be repeated after a crash without being doubled.
    pub(super) async fn update_pull_request(&self, remote: &Remote) -> Result<()> {
        let (run, github) = (self.run(), GitHub::of(remote).await?);
        for _ in 0..RACES {
            self.final_gate().await?;
            // The final gate has a fixer of its own.
            if self.run().has_unreviewed_fix() {
                let unmerged = run.following.round.as_ref().and_then(|round| round.unmerged.clone());
                return self.record(Event::RoundFixed { unmerged, needs_review: true });
            }
            let Some(open) = github.find(&run.branch).await? else {
                tracing::warn!("the pull request is no longer open, so the fix stays on the local branch");
                let delivery = run.delivery.clone().context("the run was never delivered")?;
                return self.record(Event::Delivered { delivery });
            };
            self.store_receipt().await?;
            if !self.take_up_pushed(remote).await?
                && self.push(remote, &run.branch, Some(&self.run().following.shared)).await? == Push::Done
            {
                self.push_receipt(remote).await?;
                let receipt = self.public_receipt().await?;
                let body = self.description(&receipt, &github);
                github.describe(&open, &body).await.context("the receipt is not renewed yet")?;
                self.reply(&github).await.context("the reply is not posted yet")?;
                return self.delivered(Action::Pr, Some(open.url), None);
            }
        }
        let problem =
            Problem::failed(format!("{} moved during each of {RACES} runs of the final gate", run.branch));
        Err(problem.hint("run the same command again").into())
    }

    async fn reply(&self, github: &GitHub) -> Result<()> {
        let run = self.run();
        let is_due = |round: &&Round| round.reaction.needs_work() || round.has_fix(&run);
        let Some(round) = run.following.round.as_ref().filter(is_due) else { return Ok(()) };
        let id = format!("round {:08x}", crc32fast::hash(round.reaction.keys.join("\n").as_bytes()));
        github.reply(number(&run)?, &id, &reply::to_round(&run, round, self.hides_ticket())).await
    }

    /// Brings in what people have pushed to the branch, and says whether that moved the head.
    async fn take_up_pushed(&self, remote: &Remote) -> Result<bool> {
        let run = self.run();
        let (shared, theirs) = (&run.following.shared, self.repo.fetch_branch(remote, &run.branch).await?);
        let within = async |one: &str, other: &str| self.repo.is_ancestor(one, other).await;
        let is_rewritten = !within(shared, &theirs).await?;
        // Pushing would bring back the commits that a person has taken off the branch.
        let is_cut_back = is_rewritten && within(&theirs, shared).await? && within(shared, &run.head).await?;
        let commit = if within(&theirs, &run.head).await? && !is_cut_back {
            run.head.clone()
        } else if run.head == *shared || within(&run.head, &theirs).await? {
            // With nothing of its own to add, the run follows a rebase too.
            if is_rewritten {
                self.repo.set_ref(&run.backup_ref("replaced", &run.head), &run.head).await?;
            }
            self.unsettle()?;
            theirs.clone()
        } else if is_rewritten {
            let onto = format!("git rebase --onto {} {}", text::short(&theirs), text::short(shared));
            return Err(self.diverged("its history was rewritten", &onto).into());
        } else {
            self.merge_pushed(remote, &theirs).await?
        };
        let has_moved = commit != run.head;
        let seen = (theirs != *shared).then_some(Event::PushSeen { commit: theirs });
        self.record_all(has_moved.then_some(Event::HeadMoved { commit }).into_iter().chain(seen))?;
        if has_moved {
            self.settle(OnReset::Discard).await?;
        }
        self.follow_merged_base().await.map(|()| has_moved)
    }

    /// The commit that joins the run's unpushed work with a person's.
    async fn merge_pushed(&self, remote: &Remote, theirs: &str) -> Result<String> {
        let (run, checkout) = (self.run(), self.checkout()?);
        self.unsettle()?;
        let conflicts = checkout.merge(theirs).await?;
        checkout.snapshot().await?;
        let message =
            Published::new(&format!("Merge remote-tracking branch '{}/{}'", remote.name, run.branch));
        let limit = self.settings().check_timeout;
        let commit = Commit { parent: &run.head, merges: Some(theirs), message: &message, limit };
        let merged = match conflicts.is_empty() {
            true => checkout.commit(&self.repo, &commit).await?,
            false => Err(format!("they conflict in {}", text::list(&conflicts, 5, ", "))),
        };
        if merged.is_err() {
            self.settle(OnReset::Discard).await?;
        }
        Ok(merged.map_err(|why| self.diverged(&why, &format!("git merge {}", text::short(theirs))))?)
    }

    fn diverged(&self, why: &str, remedy: &str) -> Problem {
        let run = self.run();
        let message = format!("the fix does not fit what was pushed to {} meanwhile: {why}", run.branch);
        Problem::new(Kind::NotDelivered, message).hint(format!(
            "run `{remedy}` in {}, and then `autopilot follow --name {}`",
            run.worktree.display(),
            run.name
        ))
    }
}
