//! An attempt: what it is for, how it was judged, and where the next one starts.

use serde::{Deserialize, Serialize};

use super::goal::{Hop, Move};
use super::{Removal, Resolution, Role, Run};

/// What an attempt is for. It holds all that is needed to take the attempt up again after a crash.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Subject {
    /// Tasks, by their keys.
    Tasks { keys: Vec<String> },
    /// One cycle of a goal.
    Cycle { hop: Hop },
    /// The findings that are open in this cycle.
    Findings { cycle: u32, by: Fixing },
    /// A merge of `base` that git could not finish. `tree` has the conflict markers.
    Conflict { base: String, tree: String, paths: Vec<String> },
    /// The work as a whole failed: in the final gate, or, if `early`, in the full check after the last task.
    FinalGate { failure: Rejection, early: bool },
}

/// Who fixes findings. Each has an allowance of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fixing {
    Fixer,
    /// The worker's resumed session.
    Inline,
    /// A fixer, after the visual step.
    Visual,
    /// A fixer, for what the pull request shows.
    Pr,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rejection {
    /// One sentence.
    pub reason: String,
    /// The output that shows it.
    pub output: String,
    /// Paths that the next attempt finds as they were before.
    pub restore: Vec<String>,
    /// What a person could waive to allow it.
    pub waivable: Vec<String>,
    /// Something that worked before no longer does.
    pub broke: bool,
}

impl Rejection {
    pub fn new(reason: impl Into<String>, output: impl Into<String>) -> Self {
        Self { reason: reason.into(), output: output.into(), ..Self::default() }
    }

    pub fn of_nothing() -> Self {
        Self::new("nothing was changed", "")
    }

    pub fn is_of_nothing(&self) -> bool {
        self.reason == Self::of_nothing().reason
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Acceptance {
    /// `None` when nothing had to change.
    pub commit: Option<String>,
    /// The agent's own account. Reviewers never see it.
    pub note: String,
    /// The worker thinks that an inline review will do.
    pub suits_inline: bool,
    pub resolutions: Vec<Resolution>,
    /// What sent it to a review, which let it pass.
    pub flags: Vec<String>,
    pub removal: Option<Removal>,
    /// It leaves tests failing, for a later task to make pass.
    pub red: bool,
    /// The check that the next change is compared with.
    #[serde(rename = "standard")]
    pub last_accepted: Option<usize>,
}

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
    /// Tasks that were accepted meanwhile changed the same lines. It spends nothing.
    Conflicted {
        paths: Vec<String>,
    },
    /// Its subject is no longer wanted. It spends nothing.
    Abandoned,
}

/// Where an attempt's files are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// The run's worktree, which has room for one attempt.
    Worktree,
    Slot(usize),
    /// It works aside, and no checkout holds its files now.
    Aside,
}

#[derive(Clone, Debug)]
pub struct Attempt {
    /// From 1, across the run.
    pub n: usize,
    pub subject: Subject,
    /// The commit that it builds on.
    pub head: String,
    /// The earlier attempt whose tree it continues.
    pub continues: Option<usize>,
    pub place: Place,
    /// It began aside, so that others may have run beside it.
    pub parallel: bool,
    pub snapshot: Option<String>,
    pub stranded: Option<Rejection>,
    /// Its edits as an interrupt left them.
    pub kept: Option<String>,
    /// A start has ended in order since the snapshot, so what differs from it is a person's.
    pub handed_back: bool,
    pub verdict: Option<Verdict>,
    /// The allowance of attempts that it was made under.
    pub grant: u32,
}

impl Attempt {
    pub(super) fn leave_slot(&mut self) {
        if self.place != Place::Worktree {
            self.place = Place::Aside;
        }
    }

    /// The key of its calls.
    pub fn key(&self) -> String {
        format!("attempt-{}", self.n)
    }

    pub fn spent(&self) -> bool {
        !matches!(self.verdict, None | Some(Verdict::Abandoned | Verdict::Conflicted { .. }))
    }

    pub fn accepted(&self) -> Option<&Acceptance> {
        match &self.verdict {
            Some(Verdict::Accepted(acceptance)) => Some(acceptance),
            _ => None,
        }
    }

    /// Why it did not succeed, in one sentence.
    pub fn failure(&self) -> Option<&str> {
        match self.verdict.as_ref()? {
            Verdict::Rejected(Rejection { reason, .. }) | Verdict::CutShort { reason } => Some(reason),
            Verdict::Blocked { question } => Some(question),
            Verdict::Accepted(_) | Verdict::Conflicted { .. } | Verdict::Abandoned => None,
        }
    }
}

impl Subject {
    /// The keys of the tasks that it is about.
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

    /// Whether attempts at the two count against one allowance.
    pub fn same_as(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Conflict { base, .. }, Self::Conflict { base: other, .. }) => base == other,
            (Self::FinalGate { early, .. }, Self::FinalGate { early: other, .. }) => early == other,
            (Self::Cycle { .. }, Self::Cycle { .. }) => true,
            _ => self == other,
        }
    }
}

impl Run {
    pub fn attempt(&self, n: usize) -> Option<&Attempt> {
        self.attempts.get(n.checked_sub(1)?)
    }

    pub fn open_attempts(&self) -> impl Iterator<Item = &Attempt> {
        self.attempts.iter().filter(|attempt| attempt.verdict.is_none())
    }

    /// The open attempt that has the run's worktree.
    pub fn open_attempt(&self) -> Option<&Attempt> {
        self.open_attempts().find(|attempt| attempt.place == Place::Worktree)
    }

    pub fn passes(&self) -> usize {
        self.attempts.iter().filter(|attempt| attempt.spent()).count()
    }

    /// The attempts spent on `subject` under the present allowance, oldest first.
    pub fn tries(&self, subject: &Subject) -> Vec<&Attempt> {
        let counts = |a: &&Attempt| a.grant == self.grant && a.spent() && a.subject.same_as(subject);
        self.attempts.iter().filter(counts).collect()
    }

    /// The latest attempt at `subject`, under any allowance, if it failed.
    pub fn last_failure(&self, subject: &Subject) -> Option<&Attempt> {
        let last = self.attempts.iter().rfind(|a| a.spent() && a.subject.same_as(subject));
        last.filter(|attempt| attempt.failure().is_some())
    }

    /// The latest attempt at `subject` that was judged, if it met a conflict.
    pub fn last_conflict(&self, subject: &Subject) -> Option<&Attempt> {
        let is_conflict = |a: &&Attempt| matches!(a.verdict, Some(Verdict::Conflicted { .. }));
        self.attempts
            .iter()
            .rfind(|a| (a.spent() || is_conflict(a)) && a.subject == *subject)
            .filter(is_conflict)
    }

    /// The attempt whose tree the next one at `subject` continues. A tree gets one repair; after a second
    /// rejection it is more likely to mislead than to help. Work that was only cut short, or whose fault a
    /// person has waived, is never started over.
    pub fn to_continue(&self, subject: &Subject) -> Option<usize> {
        // A task's edits can be carried over what other tasks have added, but a person's change outdates them.
        let is_current = |last: &&Attempt| {
            last.head == self.head || (!subject.keys().is_empty() && last.n > self.moved_after)
        };
        let last = self
            .last_failure(subject)
            .filter(is_current)
            .filter(|_| self.last_conflict(subject).is_none())?;
        let is_waived = |ids: &[String]| !ids.is_empty() && ids.iter().all(|id| self.is_waived(id));
        match &last.verdict {
            Some(Verdict::CutShort { .. }) => return Some(last.n),
            Some(Verdict::Rejected(rejection)) if is_waived(&rejection.waivable) => return Some(last.n),
            // An idea that did not gain is not worth a repair.
            _ if last.grant != self.grant || matches!(subject, Subject::Cycle { .. }) => return None,
            _ => {}
        }
        let lineage = std::iter::successors(Some(last), |attempt| self.attempt(attempt.continues?));
        let rejections = lineage.filter(|attempt| matches!(attempt.verdict, Some(Verdict::Rejected(_))));
        (rejections.count() < 2).then_some(last.n)
    }

    /// Whether no further attempt at `subject` may be made under the present allowance.
    pub fn exhausted(&self, subject: &Subject, allowed: u32) -> bool {
        let tries = self.tries(subject);
        let asked = tries.last().is_some_and(|last| matches!(last.verdict, Some(Verdict::Blocked { .. })));
        asked || tries.len() >= allowed as usize
    }

    /// Whether an attempt that a crash left open is still worth finishing.
    pub fn wants(&self, attempt: &Attempt) -> bool {
        attempt.grant == self.grant
            && match &attempt.subject {
                Subject::Tasks { keys } => self.are_due(keys),
                Subject::Findings { by: Fixing::Inline, .. } => self.review.open().next().is_some(),
                Subject::Findings { .. } => self.review.has_serious(),
                Subject::Cycle { .. } => matches!(self.goal_move(), Some(Move::Attempt(_))),
                Subject::Conflict { .. } | Subject::FinalGate { .. } => true,
            }
    }
}
