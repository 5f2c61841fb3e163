//! Follows a run's pull request. Looking needs no lease; a reaction is an ordinary start of the run, whose
//! fix goes through the gate, the review and the final gate before anything is pushed.

use anyhow::{Context, Result};

use super::driver::{Driver, Leavings};
use crate::config::Settings;
use crate::forge::GitHub;
use crate::git::{Commit, Remote, Repo};
use crate::model::follow::PrEnd;
pub use crate::model::follow::{Next, Reaction};
use crate::model::{Event, Fixing, Kind, Problem, Run, Subject, text};
use crate::report::reply;
use crate::store::Store;

/// The number of the run's pull request.
pub fn number(run: &Run) -> Result<u64, Problem> {
    let url = run.delivery.as_ref().and_then(|delivery| delivery.url.as_ref());
    url.and_then(|url| url.trim_end_matches('/').rsplit('/').next()?.parse().ok()).ok_or_else(|| {
        Problem::new(Kind::Refused, format!("{} has no pull request to follow", run.name))
            .hint(format!("deliver it with `autopilot --name {} --action pr`", run.name))
    })
}

pub async fn github(repo: &Repo) -> Result<GitHub> {
    GitHub::of(&repo.remote().await?.ok_or(Problem::usage("the repository has no remote"))?).await
}

/// What to do about the run's pull request now.
pub async fn look(repo: &Repo, settings: &Settings, run: &Run, merge: bool) -> Result<Next> {
    look_through(&github(repo).await?, settings, run, merge).await
}

/// Like [`look`], for one who looks often: `github` remembers who may write.
pub async fn look_through(github: &GitHub, settings: &Settings, run: &Run, merge: bool) -> Result<Next> {
    let seen = github.sight(number(run)?, &run.following.handled, &settings.follow_bots).await?;
    Ok(run.follow(&seen, settings.max_follow_rounds.0, merge))
}

/// Adds the logs of the checks that failed, where they can be had.
pub async fn with_logs(github: &GitHub, mut reaction: Reaction) -> Reaction {
    for finding in reaction.findings.iter_mut().filter(|finding| finding.category.as_deref() == Some("check"))
    {
        let log = github.failure_log(&finding.detail).await;
        finding.detail += &log
            .map_or("\nIts log could not be fetched.".into(), |log| format!("\nThe end of its log:\n{log}"));
    }
    reaction
}

/// Asks for the merge under the lease, so that no start is about to push.
pub async fn merge(github: &GitHub, store: &Store, run: &Run) -> Result<()> {
    let (lease, commit) = (store.lease()?, run.head.clone());
    github.merge(number(run)?, &commit).await?;
    store.append(&lease, |_| Ok(vec![Event::MergeAsked { commit }]))
}

pub fn record_end(store: &Store, end: PrEnd) -> Result<()> {
    store.append(&store.lease()?, |run| {
        Ok(Vec::from_iter((run.following.end.as_ref() != Some(&end)).then_some(Event::PrEnded { end })))
    })
}

impl Driver {
    /// The first half of a round: people's commits, the base, and one fixer.
    pub(super) async fn fix_round(&self, remote: &Remote, reaction: &Reaction) -> Result<()> {
        let base = self.repo.fetch_branch(remote, &self.run().base.branch.clone()).await?;
        self.take_up_pushed(remote).await?;
        let mut unmerged = None;
        if reaction.merges_base && !self.repo.is_ancestor(&base, &self.run().head.clone()).await? {
            match self.bring_in(&base).await {
                Err(error) if Problem::of(&error).kind == Kind::NotDelivered => {
                    unmerged = Some(text::line(&error.to_string(), 400))
                }
                merged => merged?,
            }
        }
        let subject = Subject::Findings { cycle: self.run().review.cycle(), by: Fixing::Pr };
        while !reaction.findings.is_empty() && self.run().may_fix(&subject, self.settings().task_attempts.0) {
            self.attempt(subject.clone()).await?;
        }
        let run = self.run();
        let mut own = run.attempts.iter().filter(|attempt| attempt.grant == run.grant);
        let needs_review = own.any(|attempt| attempt.accepted().is_some_and(|it| it.commit.is_some()));
        self.record(Event::RoundFixed { unmerged, needs_review })
    }

    /// Brings in what people have pushed to the branch, and says whether there was anything.
    pub(super) async fn take_up_pushed(&self, remote: &Remote) -> Result<bool> {
        let (run, checkout) = (self.run(), self.checkout()?);
        let theirs = self.repo.fetch_branch(remote, &run.branch).await?;
        if self.repo.is_ancestor(&theirs, &run.head).await? {
            return Ok(false);
        }
        self.unsettle()?;
        // With nothing of its own to add, the run follows a rebase too.
        let commit =
            if run.following.pushed.contains(&run.head) || self.repo.is_ancestor(&run.head, &theirs).await? {
                theirs
            } else {
                let refused = |why: String| {
                    Problem::new(
                        Kind::NotDelivered,
                        format!(
                            "the fix cannot be merged with what was pushed to {} meanwhile: {why}",
                            run.branch
                        ),
                    )
                    .hint(format!(
                        "run `git pull --no-rebase` in the worktree, and `autopilot follow --name {}`",
                        run.name
                    ))
                };
                let conflicts = checkout.merge(&theirs).await?;
                checkout.snapshot().await?;
                let message = format!("Merge remote-tracking branch '{}/{}'", remote.name, run.branch);
                let commit = Commit {
                    parent: &run.head,
                    merges: Some(&theirs),
                    message: &message,
                    limit: self.settings().check_timeout,
                };
                let merged = match conflicts.is_empty() {
                    true => checkout.commit(&self.repo, &commit).await?,
                    false => Err(format!("they conflict in {}", text::list(&conflicts, 5, ", "))),
                };
                if merged.is_err() {
                    self.settle(Leavings::Discard).await?;
                }
                merged.map_err(refused)?
            };
        if !self.repo.is_ancestor(&run.head, &commit).await? {
            self.repo.set_ref(&run.keepsake("replaced", &run.head), &run.head).await?;
        }
        self.record(Event::HeadMoved { commit })?;
        self.settle(Leavings::Discard).await?;
        self.follow_merged_base().await.map(|()| true)
    }

    pub(super) async fn reply(&self, remote: &Remote) -> Result<()> {
        let run = self.run();
        let Some(round) = run.following.round.as_ref().filter(|round| round.reaction.needs_work()) else {
            return Ok(());
        };
        let id = format!("round {:08x}", crc32fast::hash(round.reaction.keys.join("\n").as_bytes()));
        let replied =
            GitHub::of(remote).await?.reply(number(&run)?, &id, &reply::to_round(&run, round)).await;
        replied.context("the fix is pushed, but the reply is not posted")
    }
}
