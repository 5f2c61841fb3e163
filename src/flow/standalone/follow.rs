//! Looks at a run's pull request, and records what has become of it.
//!
//! A look needs no lease. A reaction is an ordinary start of the run, so its fix passes the gate, the review and the
//! final gate before anything is pushed.

use anyhow::Result;

use crate::config::Settings;
use crate::forge::{self, Forge};
use crate::git::Repo;
use crate::model::follow::PrEnd;
pub use crate::model::follow::{Next, Reaction};
use crate::model::{Event, Problem, Run};
use crate::store::Store;

/// Looks at the run's pull request, and decides what to do about it now. `merge` says whether the user wants the pull
/// request merged.
pub async fn look(
    repo: &Repo,
    forge: &dyn Forge,
    settings: &Settings,
    run: &Run,
    merge: bool,
) -> Result<Next> {
    let mut seen =
        forge.snapshot(run.pull_request_number()?, &run.following.handled, &settings.follow_bots).await?;
    // The forge may still report a conflict or an outdated branch after the run has pushed the merge. Git knows better.
    if seen.end.is_none() && seen.lacks_base() && run.following.pushed.contains(&seen.head) {
        let base = repo.tip(repo.remote().await?.as_ref(), &run.base.branch).await?;
        if repo.is_ancestor(&base, &seen.head).await? {
            seen.overrule_base();
        }
    }
    Ok(run.follow(&seen, settings.max_follow_rounds.0, merge))
}

/// Returns the forge's repository behind the remote.
pub async fn forge_of(repo: &Repo) -> Result<Box<dyn Forge>> {
    let remote = repo.remote().await?.ok_or(Problem::usage("the repository has no remote"))?;
    forge::of_remote(&remote).await
}

/// Adds the end of its log to each finding about a failed check.
pub async fn with_logs(forge: &dyn Forge, mut reaction: Reaction) -> Result<Reaction> {
    for finding in &mut reaction.findings {
        if finding.category.as_deref() != Some("check") {
            continue;
        }
        match forge.failure_log(&finding.detail).await? {
            Some(log) => finding.detail += &format!("\nThe end of its log:\n{log}"),
            None => finding.detail += "\nIts log could not be fetched.",
        }
    }
    Ok(reaction)
}

/// Asks the forge to merge the delivered commit. The lease is held meanwhile, so that no start can push.
pub async fn merge(forge: &dyn Forge, store: &Store, run: &Run) -> Result<()> {
    let lease = store.lease().await?;
    // A run that has changed since the look needs another look.
    let has_changed = store.read()?.is_none_or(|now| now.seq != run.seq);
    if has_changed {
        return Ok(());
    }
    let Some(delivery) = &run.delivery else { return Ok(()) };
    let commit = delivery.commit.clone();
    forge.merge(run.pull_request_number()?, &commit).await?;
    store.append(&lease, |_| Ok(vec![Event::MergeAsked { commit }]))
}

/// Records that the pull request of `run` has ended, or with `None` that it is open again.
pub async fn record_end(store: &Store, run: &Run, end: Option<PrEnd>) -> Result<()> {
    if run.following.end == end {
        return Ok(());
    }
    store.append(&store.lease().await?, |now| {
        // Since the look, another process may have recorded the same end, or opened another pull request.
        if now.following.end == end || now.pull_request_number() != run.pull_request_number() {
            return Ok(Vec::new());
        }
        let event = match end {
            Some(end) => Event::PrEnded { end },
            None => Event::PrReopened,
        };
        Ok(vec![event])
    })
}
