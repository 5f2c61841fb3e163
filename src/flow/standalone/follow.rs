//! Follows a run's pull request. Looking needs no lease; a reaction is an ordinary start of the run, whose
//! fix goes through the gate, the review and the final gate before anything is pushed.

use anyhow::Result;

use crate::config::Settings;
use crate::forge::GitHub;
use crate::git::Repo;
use crate::model::follow::PrEnd;
pub use crate::model::follow::{Next, Reaction};
use crate::model::{Event, Problem, Run};
use crate::store::Store;

pub async fn github(repo: &Repo) -> Result<GitHub> {
    GitHub::of(&repo.remote().await?.ok_or(Problem::usage("the repository has no remote"))?).await
}

/// What to do about the run's pull request now.
pub async fn look(repo: &Repo, github: &GitHub, settings: &Settings, run: &Run, merge: bool) -> Result<Next> {
    let mut seen =
        github.sight(run.pull_request_number()?, &run.following.handled, &settings.follow_bots).await?;
    if seen.end.is_none() && seen.lacks_base() && run.following.pushed.contains(&seen.head) {
        let base = repo.tip(repo.remote().await?.as_ref(), &run.base.branch).await?;
        if repo.is_ancestor(&base, &seen.head).await? {
            seen.overrule_base();
        }
    }
    Ok(run.follow(&seen, settings.max_follow_rounds.0, merge))
}

/// Adds the logs of the checks that failed, where they can be had.
pub async fn with_logs(github: &GitHub, mut reaction: Reaction) -> Result<Reaction> {
    for finding in reaction.findings.iter_mut().filter(|finding| finding.category.as_deref() == Some("check"))
    {
        let log = github.failure_log(&finding.detail).await?;
        finding.detail += &log
            .map_or("\nIts log could not be fetched.".into(), |log| format!("\nThe end of its log:\n{log}"));
    }
    Ok(reaction)
}

/// Asks for the merge under the lease, so that no start is about to push.
pub async fn merge(github: &GitHub, store: &Store, run: &Run) -> Result<()> {
    let lease = store.lease().await?;
    // A run that has changed since the look needs another look.
    let is_current = store.read()?.is_some_and(|now| now.seq == run.seq);
    let Some(commit) = run.delivery.as_ref().filter(|_| is_current).map(|gated| gated.commit.clone()) else {
        return Ok(());
    };
    github.merge(run.pull_request_number()?, &commit).await?;
    store.append(&lease, |_| Ok(vec![Event::MergeAsked { commit }]))
}

/// Brings the ledger into line with a look at `run`. `None` is for a pull request that is open.
pub async fn record_end(store: &Store, run: &Run, end: Option<PrEnd>) -> Result<()> {
    if run.following.end == end {
        return Ok(());
    }
    store.append(&store.lease().await?, |now| {
        let is_news = now.following.end != end && now.pull_request_number() == run.pull_request_number();
        Ok(Vec::from_iter(is_news.then(|| end.map_or(Event::PrReopened, |end| Event::PrEnded { end }))))
    })
}
