//! Decides how a run follows a pull request that was aimed at another base branch.

use serde::{Deserialize, Serialize};

use crate::model::{CommitId, Run};

/// A change of the base branch that the run can follow.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Retarget {
    /// The new base branch.
    pub branch: String,
    /// The old base's commit, if the new base has its changes under other commits, as after a squash or a rebase.
    pub squashed: Option<CommitId>,
}

/// What git shows about the old base's commit that the run builds on.
#[derive(Clone, Copy, Debug, Default)]
pub struct OldBase {
    /// The run's branch has the commit, and the new base lacks it.
    pub is_extra: bool,
    /// The new base has had all of the old base's changes.
    pub changes_are_merged: bool,
    /// The new base has changed a file that the old base changed.
    pub shares_a_file: bool,
    pub is_deleted: bool,
}

/// What has become of the old base's commits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OldCommits {
    /// The new base has them, or a person has taken them off the run's branch.
    Settled,
    Squashed,
    /// Merging the pull request would bring them into a branch that never accepted them. Undoing their changes
    /// is no remedy, because git would then skip them when their own branch is merged.
    Unmerged,
}

impl OldBase {
    pub fn commits(self) -> OldCommits {
        // A review may have reworked the old base before the squash. Once that branch is deleted, its last state
        // cannot be compared, so a change to the same files has to do as evidence.
        let seems_merged = self.is_deleted && self.shares_a_file;
        if !self.is_extra {
            OldCommits::Settled
        } else if self.changes_are_merged || seems_merged {
            OldCommits::Squashed
        } else {
            OldCommits::Unmerged
        }
    }
}

impl Run {
    /// Whether the run still builds on a base that was squashed, because its new base is not merged in yet.
    pub fn builds_on_squashed_base(&self) -> bool {
        self.squashed_bases.contains(&self.base.commit)
    }

    pub(in crate::model) fn retarget(&mut self, to: Retarget) {
        self.base.branch = to.branch;
        if let Some(commit) = to.squashed {
            self.base.commit = commit.clone();
            self.squashed_bases.push(commit);
        }
        self.final_pass = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_old_base_counts_as_squashed_only_with_evidence() {
        let extra = OldBase { is_extra: true, ..OldBase::default() };
        for (old, expected) in [
            (OldBase::default(), OldCommits::Settled),
            (OldBase { is_deleted: true, shares_a_file: true, ..OldBase::default() }, OldCommits::Settled),
            (OldBase { changes_are_merged: true, ..extra }, OldCommits::Squashed),
            (OldBase { is_deleted: true, shares_a_file: true, ..extra }, OldCommits::Squashed),
            (OldBase { is_deleted: true, ..extra }, OldCommits::Unmerged),
            (OldBase { shares_a_file: true, ..extra }, OldCommits::Unmerged),
            (extra, OldCommits::Unmerged),
        ] {
            assert_eq!(old.commits(), expected, "{old:?}");
        }
    }
}
