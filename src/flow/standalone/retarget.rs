//! Finds out from git whether a run can follow its pull request to another base branch.

use anyhow::Result;

use crate::config::Settings;
use crate::git::{Remote, Repo};
use crate::model::follow::{OldBase, OldCommits, PrSnapshot, Retarget, Wait};
use crate::model::{CommitId, Run};

pub enum Retargeting {
    Follow(Retarget),
    Wait(Wait),
}

/// Looks at the history of the pull request `seen`, which now aims at `branch`.
pub async fn examine(
    repo: &Repo,
    settings: &Settings,
    remote: &Remote,
    run: &Run,
    seen: &PrSnapshot,
    branch: &str,
) -> Result<Retargeting> {
    let follow = |squashed| Retargeting::Follow(Retarget { branch: branch.into(), squashed });
    let tip = repo.fetch_branch(remote, branch).await?;
    // The user's own worktree command may have started from commits that the remote never had.
    if settings.worktree_cmd.is_some() && repo.is_ancestor(&run.first_base, &tip).await? {
        return Ok(follow(None));
    }
    let head = if repo.has_commit(&seen.head).await? {
        seen.head.clone()
    } else {
        repo.fetch_branch(remote.head(), &run.branch).await?
    };
    let old_tip = repo.fetch_branch_if_present(remote, &run.base.branch).await?;
    let mut old_commit = run.base.commit.clone();
    let mut old_states = Vec::new();
    // If the old base was rewritten, its tip says nothing about the commits that the run builds on.
    if let Some(old_tip) = &old_tip
        && let Some(shared) = repo.merge_base(old_tip, &head).await?
        && repo.is_ancestor(&old_commit, &shared).await?
    {
        // A person may have merged more of the old base than the run knows of.
        old_commit = shared;
        old_states.push(old_tip.clone());
    }
    if !old_states.contains(&old_commit) {
        old_states.push(old_commit.clone());
    }

    let mut old = OldBase {
        is_extra: repo.is_ancestor(&old_commit, &head).await? && !repo.is_ancestor(&old_commit, &tip).await?,
        is_deleted: old_tip.is_none(),
        ..OldBase::default()
    };
    if old.is_extra {
        let mut candidates = repo.commits_on_same_files(&old_commit, &tip).await?;
        old.shares_a_file = !candidates.is_empty();
        candidates.insert(0, tip.clone());
        old.changes_are_merged = any_has_changes(repo, &candidates, &old_states).await?;
    }
    Ok(match old.commits() {
        OldCommits::Settled => follow(None),
        OldCommits::Squashed => follow(Some(old_commit)),
        OldCommits::Unmerged => Retargeting::Wait(Wait::OldBaseUnmerged {
            old: run.base.branch.clone(),
            new: branch.into(),
            rebase: format!("git rebase --onto {} {}", tip.short(), old_commit.short()),
        }),
    })
}

/// Whether one of `commits` has all the changes of one of `sides`.
async fn any_has_changes(repo: &Repo, commits: &[CommitId], sides: &[CommitId]) -> Result<bool> {
    for commit in commits {
        for side in sides {
            if repo.has_changes_of(commit, side).await? {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
