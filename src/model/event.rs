//! The facts that the ledger holds. Stored runs are read through these types, so a change to one
//! must still read what earlier releases wrote.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::follow::{PrEnd, Reaction};
use super::goal::{Asked, Proposal, Reading};
use super::writeback::Write;
use super::{
    Action, CallEnd, CallStart, Check, Commands, CriterionSpec, Depth, Feedback, FinalPass, Inspection,
    NewTestCheck, Outcome, Phase, Plan, Rejection, ReviewEvent, Role, Step, Subject, Ticket, TicketRef,
    Verdict, Waiver,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
pub enum Event {
    /// `found` is in this first record, so that a crash cannot leave a worktree half imported.
    Created {
        name: String,
        source: Source,
        worktree: PathBuf,
        branch: String,
        base: Base,
        found: Option<Box<Found>>,
    },
    /// A driver took the run. `usual_action` is what its settings would deliver by.
    Started {
        version: String,
        interactive: bool,
        usual_action: Action,
        /// `pr` where one could be opened, else `preview` where there is a remote, else `merge`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        nearest_action: Option<Action>,
    },
    /// Which of the optional steps the run has.
    StepsSet {
        visual: bool,
        verify: Depth,
    },
    /// A master's step begins.
    Commissioned {
        step: Step,
    },
    /// That step has ended.
    Reported {
        failure: Option<Outcome>,
    },
    CheckedOut {
        worktree: PathBuf,
    },
    CommandsSet {
        commands: Commands,
    },
    ModelsSet {
        models: Models,
    },
    TicketRead {
        ticket: Box<Ticket>,
        criteria: Vec<CriterionSpec>,
    },
    Researched {
        markdown: String,
    },
    /// `file_sum` is the checksum of the user's plan file, when the text came from there.
    PlanSet {
        text: String,
        plan: Plan,
        file_sum: Option<u32>,
    },
    /// All that the user has said of a goal beside its text.
    GoalAsked {
        asked: Asked,
    },
    GoalProposed {
        proposal: Proposal,
    },
    GoalReported {
        markdown: String,
    },
    /// The head, in the worktree. The first is round 0.
    Measured {
        reading: Reading,
    },
    MeasuredAfresh {
        reading: Reading,
    },
    /// The open attempt's candidate. `tests` are its acceptance tests' files.
    AttemptMeasured {
        reading: Reading,
        tests: Vec<String>,
    },
    ChangesRequested {
        text: String,
    },
    /// A person has read the plan and said `go`.
    PlanApprovedByPerson,
    Advanced {
        phase: Phase,
    },
    Rewound {
        phase: Phase,
    },
    CallStarted {
        call: CallStart,
    },
    CallEnded {
        id: usize,
        end: CallEnd,
    },
    CheckRan {
        check: Check,
    },
    /// That check is the baseline of its command at this base.
    BaselineSet {
        check: usize,
        base: String,
    },
    /// That check is what the next change is compared with. Without one, the old standard stays.
    #[serde(rename = "standard-set")]
    LastAcceptedSet {
        command: String,
        check: Option<usize>,
    },
    /// These have both failed and passed on one tree, and the change is not to blame.
    Flaky {
        tests: Vec<String>,
    },
    /// The full verify command showed what the quicker one had not, and a reviewer let it pass.
    Flagged {
        flags: Vec<String>,
    },
    #[serde(rename = "bitten")]
    NewTestsChecked {
        #[serde(rename = "bite")]
        new_tests: NewTestCheck,
    },
    /// Commands that were found in criteria, by the criterion's text. Once found, they stay.
    CommandsFound {
        commands: BTreeMap<String, Vec<String>>,
    },
    Waived {
        waiver: Waiver,
    },
    /// With `aside`, its call works in a slot's checkout, and not in the run's worktree.
    AttemptOpened {
        subject: Subject,
        continues: Option<usize>,
        aside: bool,
    },
    /// From now on, that slot's checkout holds the attempt's files.
    #[serde(rename = "attempt-seated")]
    AttemptPlaced {
        attempt: usize,
        slot: usize,
    },
    /// `stranded` is about work in a slot that the tree could not carry.
    AttemptSnapshotted {
        attempt: usize,
        tree: String,
        stranded: Option<Rejection>,
    },
    /// The start ended before the attempt's call did, and left this tree.
    AttemptKept {
        attempt: usize,
        tree: String,
    },
    /// What it did aside, carried onto the head, is this tree. The gate judges that in the run's worktree.
    AttemptIntegrated {
        attempt: usize,
        tree: String,
    },
    AttemptJudged {
        attempt: usize,
        verdict: Verdict,
    },
    /// No further attempt at it may be made before a person has been asked.
    Blocked {
        subject: Subject,
    },
    /// The driver marked tasks as done in its own copy of the plan.
    PlanTicked {
        splice: Splice,
    },
    /// These stand for the journal's first `entries`.
    Condensed {
        lessons: Vec<String>,
        entries: usize,
    },
    /// The driver is about to let something change the worktree.
    Unsettled,
    /// The worktree is the head again. Whatever differs from now on is a person's.
    Settled,
    /// A person's commits were taken up.
    HeadMoved {
        commit: String,
    },
    BaseMerged {
        base: String,
        commit: String,
    },
    /// The driver waits: for a time, or else for a person.
    Paused {
        pause: Pause,
    },
    Review {
        review: ReviewEvent,
    },
    /// One pass of the visual step.
    Looked {
        seen: Inspection,
    },
    Verified {
        seen: Inspection,
    },
    ActionChosen {
        action: Action,
    },
    FinalGatePassed {
        pass: FinalPass,
    },
    Delivered {
        delivery: Delivery,
    },
    /// A round of work on the pull request begins.
    Reacted {
        reaction: Reaction,
    },
    /// `unmerged` says why the base could not be merged in.
    RoundFixed {
        unmerged: Option<String>,
        needs_review: bool,
    },
    /// The run's head has all that the remote's branch had at `commit`.
    PushSeen {
        commit: String,
    },
    MergeAsked {
        commit: String,
    },
    PrEnded {
        end: PrEnd,
    },
    /// The pull request that was closed is open again.
    PrReopened,
    /// The ticket's comment is about to be sent under this id.
    CommentBegun {
        id: String,
    },
    /// Linear took that change, or had no need of it.
    TicketWritten {
        write: Write,
    },
    Ended {
        ending: Stop,
    },
}

impl Event {
    /// The commits and trees that it is the first to name.
    pub fn objects(&self) -> Vec<&String> {
        match self {
            Self::Created { base, found, .. } => {
                found.iter().map(|found| &found.head).chain([&base.commit]).collect()
            }
            Self::AttemptOpened { subject: Subject::Conflict { base, tree, .. }, .. } => vec![base, tree],
            Self::AttemptSnapshotted { tree, .. }
            | Self::AttemptKept { tree, .. }
            | Self::AttemptIntegrated { tree, .. } => vec![tree],
            Self::AttemptJudged { verdict: Verdict::Accepted(acceptance), .. } => {
                acceptance.commit.iter().collect()
            }
            Self::AttemptMeasured { reading, .. } => vec![&reading.commit],
            Self::CheckRan { check } => vec![&check.tree],
            Self::BaselineSet { base, .. } => vec![base],
            Self::HeadMoved { commit } | Self::PushSeen { commit } => vec![commit],
            Self::BaseMerged { base, commit } => vec![base, commit],
            _ => Vec::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Source {
    Ticket(TicketRef),
    /// `key` is the path from the top of its checkout, so that it is the same in every worktree.
    Plan {
        path: PathBuf,
        key: PathBuf,
    },
    /// What the user wants, in their own words.
    Idea {
        text: String,
    },
    Goal {
        text: String,
    },
}

/// An edit of a text: the bytes from `start` to `end` become `text`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Splice {
    pub start: usize,
    pub end: usize,
    pub text: String,
}

impl Splice {
    /// The shortest one that turns `old` into `new`.
    pub fn between(old: &str, new: &str) -> Self {
        fn shared(pairs: impl Iterator<Item = (char, char)>) -> usize {
            pairs.take_while(|(a, b)| a == b).map(|(same, _)| same.len_utf8()).sum()
        }
        let start = shared(old.chars().zip(new.chars()));
        let tail = shared(old[start..].chars().rev().zip(new[start..].chars().rev()));
        Self { start, end: old.len() - tail, text: new[start..new.len() - tail].into() }
    }

    pub(super) fn apply(&self, to: &mut String) {
        if to.get(self.start..self.end).is_some() {
            to.replace_range(self.start..self.end, &self.text);
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Base {
    pub branch: String,
    pub commit: String,
}

/// A run that had a `state.json` and no ledger.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Found {
    pub phase: Phase,
    pub head: String,
    pub cost_usd: f64,
    pub ticket: Option<Ticket>,
    pub research: Option<String>,
    pub plan: Option<(String, Plan)>,
    pub file_sum: Option<u32>,
    pub feedback: Feedback,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pause {
    pub reason: String,
    pub until: Option<Timestamp>,
}

/// The model for each role, and the settings that led to it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Models {
    pub agent: String,
    pub preset: String,
    pub roles: BTreeMap<Role, Choice>,
    /// While these stay as they are, so do the roles' models, whatever a later release would pick.
    pub settings: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Choice {
    pub model: Option<String>,
    pub effort: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Delivery {
    pub action: Action,
    pub commit: String,
    pub url: Option<String>,
    /// Why it went less far than was asked.
    pub note: Option<String>,
}

/// How one start of a run ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stop {
    pub outcome: Outcome,
    pub reason: Option<String>,
    pub hint: Option<String>,
}
