//! An attempt: what it is for, how it was judged, and where the next one starts.

use serde::{Deserialize, Serialize};

use super::goal::{Approach, Move};
use super::{CommitId, Removal, Resolution, Role, Run, Shortcut, TreeId, WholeChange};

/// What an attempt is for. It holds all that is needed to take the attempt up again after a crash.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Subject {
    /// Tasks, by their keys.
    Tasks { keys: Vec<String> },
    /// One cycle of a goal, with the approach that its worker is to take.
    Cycle {
        #[serde(rename = "hop")]
        approach: Approach,
    },
    /// The findings that are open in this cycle.
    Findings { cycle: u32, by: Fixing },
    /// A merge of `base` that git could not finish. `tree` has the conflict markers.
    Conflict { base: CommitId, tree: TreeId, paths: Vec<String> },
    /// The work as a whole failed: in the final gate, or, if `early`, in the full check after the last task.
    FinalGate { failure: Rejection, early: bool },
    /// What the gate has refused in the person's branch that the run was started from.
    Branch,
}

/// Who fixes findings. The attempts of each are counted separately.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fixing {
    Fixer,
    /// The worker, in its resumed session.
    Inline,
    /// A fixer, after the visual step.
    Visual,
    /// A fixer, for what the pull request shows.
    Pr,
}

/// Why the gate refused a change.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rejection {
    /// The cause, in one sentence.
    pub reason: String,
    /// The output that shows the cause.
    pub output: String,
    /// The paths whose changes are undone before the next attempt continues this tree.
    pub restore: Vec<String>,
    /// The ids that a person could waive to allow the change.
    pub waivable: Vec<String>,
    /// Something that worked before no longer does.
    pub broke: bool,
    /// The attempt left the tree as it was, so there is no work to keep. Records of 0.1.0 do not say so.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub changed_nothing: bool,
}

impl Rejection {
    pub fn new(reason: impl Into<String>, output: impl Into<String>) -> Self {
        Self { reason: reason.into(), output: output.into(), ..Self::default() }
    }

    /// Returns the rejection of an attempt that changed nothing.
    pub fn of_nothing() -> Self {
        Self { changed_nothing: true, ..Self::new("nothing was changed", "") }
    }
}

/// What is recorded about a change that passed the gate.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Acceptance {
    /// The new head. `None` if nothing had to change.
    pub commit: Option<CommitId>,
    /// The agent's own account. Reviewers never see it.
    pub note: String,
    /// The worker thinks that an inline review will do.
    pub suits_inline: bool,
    /// A fixer's answer to each finding.
    pub resolutions: Vec<Resolution>,
    /// The flags that the change raised, which a reviewer then let pass.
    pub flags: Vec<String>,
    /// The known ways to fake a pass that the change added, which the same reviewer let pass.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub shortcuts: Vec<Shortcut>,
    #[serde(skip_serializing_if = "WholeChange::is_unremarkable")]
    pub whole_change: WholeChange,
    /// The tests that the agent declared that it removed or skipped.
    pub removal: Option<Removal>,
    /// The change leaves tests failing, for a later task to make pass.
    #[serde(rename = "red")]
    pub leaves_tests_failing: bool,
    /// The check that the next change is compared with.
    #[serde(rename = "standard")]
    pub last_accepted: Option<usize>,
}

/// How an attempt ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Verdict {
    Accepted(Acceptance),
    Rejected(Rejection),
    /// The call did not finish, so its tree was not judged.
    CutShort {
        reason: String,
    },
    /// The worker needs a person's answer.
    Blocked {
        question: String,
    },
    /// Tasks that were accepted meanwhile changed the same lines. The attempt does not count against the
    /// allowance.
    Conflicted {
        paths: Vec<String>,
    },
    /// The attempt's subject is no longer wanted. The attempt does not count against the allowance.
    Abandoned,
}

/// Where an attempt's files are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// The run's worktree, which has room for one attempt.
    Worktree,
    /// The checkout of the slot with this number.
    Slot(usize),
    /// The attempt is a parallel one, and no checkout holds its files now.
    Unplaced,
}

#[derive(Clone, Debug)]
pub struct Attempt {
    /// The attempt's number within the run, from 1.
    pub n: usize,
    pub subject: Subject,
    /// The commit that the attempt builds on.
    pub head: CommitId,
    /// The earlier attempt whose tree this one starts from.
    pub continues: Option<usize>,
    pub place: Place,
    /// The attempt began in a slot, so others may have run beside it.
    pub parallel: bool,
    /// The tree that the attempt's finished call left, which the gate judges.
    pub snapshot: Option<TreeId>,
    /// The rejection for work in the slot that the snapshot cannot hold, such as a change inside a submodule.
    pub slot_rejection: Option<Rejection>,
    /// The tree with the attempt's edits as an interrupt left them.
    pub kept: Option<TreeId>,
    /// A start has ended in an orderly way since the snapshot, so what differs from the snapshot is a
    /// person's work.
    pub may_have_manual_edits: bool,
    /// `None` while the attempt is open.
    pub verdict: Option<Verdict>,
    /// The number of the allowance under which the attempt was made; see [`Run::allowance`].
    pub allowance: u32,
}

impl Attempt {
    pub(super) fn leave_slot(&mut self) {
        if self.place != Place::Worktree {
            self.place = Place::Unplaced;
        }
    }

    /// Returns the key of the attempt's calls.
    pub fn key(&self) -> String {
        format!("attempt-{}", self.n)
    }

    /// Whether the attempt counts against the run's cap on attempts.
    pub fn spent(&self) -> bool {
        !matches!(self.verdict, None | Some(Verdict::Abandoned | Verdict::Conflicted { .. }))
    }

    /// Whether a worker ended the attempt with a question. That is no failure, and does not count against the
    /// subject's allowance.
    pub fn has_asked(&self) -> bool {
        matches!(self.verdict, Some(Verdict::Blocked { .. })) && self.subject.role() == Role::Worker
    }

    pub fn accepted(&self) -> Option<&Acceptance> {
        match &self.verdict {
            Some(Verdict::Accepted(acceptance)) => Some(acceptance),
            _ => None,
        }
    }

    /// Returns why the attempt did not succeed, in one sentence.
    pub fn failure(&self) -> Option<&str> {
        match self.verdict.as_ref()? {
            Verdict::Rejected(Rejection { reason, .. }) | Verdict::CutShort { reason } => Some(reason),
            Verdict::Blocked { question } => Some(question),
            Verdict::Accepted(_) | Verdict::Conflicted { .. } | Verdict::Abandoned => None,
        }
    }
}

impl Subject {
    /// Returns the keys of the subject's tasks. Other subjects have none.
    pub fn keys(&self) -> &[String] {
        if let Self::Tasks { keys } = self { keys } else { &[] }
    }

    pub fn role(&self) -> Role {
        match self {
            Self::Tasks { .. } | Self::Cycle { .. } => Role::Worker,
            Self::Findings { by: Fixing::Inline, .. } => Role::Inline,
            _ => Role::Fixer,
        }
    }

    /// Whether attempts at the two subjects are counted together.
    pub fn same_as(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Conflict { base, .. }, Self::Conflict { base: other, .. }) => base == other,
            (Self::FinalGate { early, .. }, Self::FinalGate { early: other, .. }) => early == other,
            (Self::Cycle { .. }, Self::Cycle { .. }) => true,
            _ => self == other,
        }
    }

    /// Whether the two subjects are the same, or share a task.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.same_as(other) || self.keys().iter().any(|key| other.keys().contains(key))
    }
}

impl Run {
    pub fn attempt(&self, n: usize) -> Option<&Attempt> {
        self.attempts.get(n.checked_sub(1)?)
    }

    pub fn open_attempts(&self) -> impl Iterator<Item = &Attempt> {
        self.attempts.iter().filter(|attempt| attempt.verdict.is_none())
    }

    /// Returns the open attempt whose files are in the run's worktree.
    pub fn open_attempt(&self) -> Option<&Attempt> {
        self.open_attempts().find(|attempt| attempt.place == Place::Worktree)
    }

    /// Returns how many attempts the whole run has spent.
    pub fn spent_attempts(&self) -> usize {
        self.attempts.iter().filter(|attempt| attempt.spent()).count()
    }

    /// Returns the attempts spent on `subject` under the present allowance, oldest first.
    pub fn tries(&self, subject: &Subject) -> Vec<&Attempt> {
        let counts = |attempt: &&Attempt| {
            let is_try = attempt.spent() && !attempt.has_asked();
            is_try && attempt.allowance == self.allowance && attempt.subject.same_as(subject)
        };
        self.attempts.iter().filter(counts).collect()
    }

    /// Returns the latest spent attempt at `subject`, under any allowance, if that attempt failed or
    /// ended with a question.
    pub fn last_failure(&self, subject: &Subject) -> Option<&Attempt> {
        let last = self.attempts.iter().rfind(|attempt| attempt.spent() && attempt.subject.same_as(subject));
        last.filter(|attempt| attempt.failure().is_some())
    }

    /// Returns the latest judged attempt at `subject`, if that attempt met a conflict.
    pub fn last_conflict(&self, subject: &Subject) -> Option<&Attempt> {
        let is_conflict = |attempt: &&Attempt| matches!(attempt.verdict, Some(Verdict::Conflicted { .. }));
        self.attempts
            .iter()
            .rfind(|attempt| (attempt.spent() || is_conflict(attempt)) && attempt.subject == *subject)
            .filter(is_conflict)
    }

    /// Returns the attempt whose tree the next attempt at `subject` starts from. A tree gets one repair,
    /// since after a second rejection it is more likely to mislead than to help. Work that was only cut
    /// short, that ended with a question, or whose fault a person has waived, is always continued.
    pub fn to_continue(&self, subject: &Subject) -> Option<usize> {
        // A task's edits can be carried over what other tasks have added, but not over a person's commit, unless the
        // worker had asked for that person's help.
        let is_current = |last: &&Attempt| {
            last.head == self.head
                || last.has_asked()
                || (!subject.keys().is_empty() && last.n > self.attempts_before_manual_commit)
        };
        let last = self.last_failure(subject).filter(is_current)?;
        if self.last_conflict(subject).is_some() {
            return None;
        }
        let is_waived = |ids: &[String]| !ids.is_empty() && ids.iter().all(|id| self.is_waived(id));
        match &last.verdict {
            _ if last.has_asked() => return Some(last.n),
            Some(Verdict::CutShort { .. }) => return Some(last.n),
            Some(Verdict::Rejected(rejection)) if is_waived(&rejection.waivable) => return Some(last.n),
            _ => {}
        }
        // A new allowance starts afresh. So does each cycle of a goal, as an idea that gained nothing is not
        // worth a repair.
        if last.allowance != self.allowance || matches!(subject, Subject::Cycle { .. }) {
            return None;
        }
        let continued = std::iter::successors(Some(last), |attempt| self.attempt(attempt.continues?));
        let rejections = continued.filter(|attempt| matches!(attempt.verdict, Some(Verdict::Rejected(_))));
        if rejections.count() < 2 { Some(last.n) } else { None }
    }

    /// Returns the rejection of an earlier attempt that left the same files as `attempt`, if `command` has failed
    /// on their `tree` the last two times. After a new start the files are tested again, since a person may have
    /// mended something outside them.
    pub fn standing_rejection(&self, attempt: &Attempt, command: &str, tree: &TreeId) -> Option<&Rejection> {
        let restart = self.restarts.last().copied().unwrap_or(0);
        let runs = self.checks_of(command).rev().filter(|check| check.tree == *tree && check.id > restart);
        if runs.take_while(|check| !check.passed()).count() < 2 {
            return None;
        }
        for earlier in self.tries(&attempt.subject) {
            if let Some(Verdict::Rejected(rejection)) = &earlier.verdict
                && rejection.broke
                && earlier.head == attempt.head
                && earlier.snapshot == attempt.snapshot
            {
                return Some(rejection);
            }
        }
        None
    }

    /// Whether no further attempt at `subject` may be made under the present allowance.
    pub fn exhausted(&self, subject: &Subject, allowed: u32) -> bool {
        let tries = self.tries(subject);
        // Only a worker's question can be answered, so a fixer that is blocked has given up.
        let has_given_up =
            tries.last().is_some_and(|last| matches!(last.verdict, Some(Verdict::Blocked { .. })));
        has_given_up || self.waiting_question(subject).is_some() || tries.len() >= allowed as usize
    }

    /// Whether an attempt that a crash left open is still worth finishing.
    pub fn wants(&self, attempt: &Attempt) -> bool {
        attempt.allowance == self.allowance
            && match &attempt.subject {
                Subject::Tasks { keys } => self.are_due(keys),
                Subject::Findings { by: Fixing::Inline, .. } => self.review.open().next().is_some(),
                Subject::Findings { .. } => self.review.has_serious(),
                Subject::Cycle { .. } => matches!(self.goal_move(), Some(Move::Attempt(_))),
                Subject::Conflict { .. } | Subject::FinalGate { .. } | Subject::Branch => true,
            }
    }
}
