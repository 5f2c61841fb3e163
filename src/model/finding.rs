//! A finding, as reviewers raise it and as `feedback.json` shows it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::{CommitId, Proof, text};

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    Display
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    #[serde(alias = "Minor", alias = "MINOR")]
    Minor,
    #[default]
    #[serde(alias = "Important", alias = "IMPORTANT")]
    Important,
    #[serde(alias = "Critical", alias = "CRITICAL")]
    Critical,
}

/// Who raised a finding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Origin {
    #[default]
    Reviewer,
    Adversary,
    /// The cross reviewer, whichever program it is.
    Codex,
    /// The review of a single commit.
    Commit,
    Visual,
    /// A check or a comment of the pull request.
    Pr,
    /// The driver, because too many mutants survived.
    Mutant,
}

/// What has become of a finding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    #[default]
    Open,
    Fixed,
    Wontfix,
    DroppedByAdversary,
}

// A finding as a reviewer reports it. This type and the next four are part of agents' answers. They have no
// doc comments, which would become part of the JSON schemas that agents are given.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Raised {
    pub severity: Severity,
    pub title: String,
    pub detail: String,
    pub category: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<String>,
}

// The adversary's judgement of one finding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Challenge {
    pub id: String,
    pub action: Ruling,
    pub severity: Option<Severity>,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Ruling {
    Confirm,
    Downgrade,
    Drop,
}

// A fixer's answer to one finding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Resolution {
    pub id: String,
    pub status: Remedy,
    pub note: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Remedy {
    Fixed,
    Wontfix,
}

/// A finding with its history, as `feedback.json` shows it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Finding {
    pub id: String,
    pub cycle: u32,
    pub source: Origin,
    pub severity: Severity,
    pub category: Option<String>,
    pub title: String,
    pub detail: String,
    pub status: Status,
    pub resolution_sha: Option<CommitId>,
    pub resolution_note: Option<String>,
    /// The severity that the finding had before the adversary lowered it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raised_as: Option<Severity>,
    /// A final review, or a person, has accepted that the finding is dismissed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub dismissal_stands: bool,
    /// A command that, says the reviewer, fails because of the fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<String>,
    /// The driver has seen the fault for itself, so no agent's word makes the finding fixed.
    #[serde(rename = "proven", skip_serializing_if = "std::ops::Not::not")]
    pub is_proven: bool,
    /// The driver's latest trial of the finding.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proof: Option<Proof>,
}

/// One cycle of the review, with the range of commits that it read.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ReviewCycle {
    pub n: u32,
    pub started_at: String,
    pub base_sha: CommitId,
    pub head_sha: CommitId,
}

/// The content of `feedback.json`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Feedback {
    pub cycles: Vec<ReviewCycle>,
    pub items: Vec<Finding>,
}

impl Finding {
    pub fn is_open(&self) -> bool {
        self.status == Status::Open
    }

    /// Whether the finding keeps the work from being delivered.
    pub fn withholds(&self) -> bool {
        self.is_open() && self.severity == Severity::Critical
    }

    /// Whether the finding was raised as critical, and was then declined, dropped or lowered instead of
    /// fixed.
    pub fn is_dismissed_critical(&self) -> bool {
        self.raised_as.unwrap_or(self.severity) == Severity::Critical
            && self.status != Status::Fixed
            && !self.withholds()
    }

    /// Whether the finding was raised in `cycle`, and an agent declined to fix it.
    pub(super) fn is_dismissed_in(&self, cycle: u32) -> bool {
        self.cycle == cycle && self.status == Status::Wontfix && !self.dismissal_stands
    }

    pub fn is_repeated_by(&self, raised: &Raised) -> bool {
        text::fold(&raised.title) == text::fold(&self.title) || raised.title.contains(&self.id)
    }

    pub(super) fn challenge(&mut self, challenge: &Challenge) {
        // A reviewer's check may ask for the wrong thing, so the adversary may overrule it. The driver's own
        // trial is not open to that doubt.
        if self.is_proven && self.check.is_none() {
            return;
        }
        let one_lower =
            if self.severity == Severity::Critical { Severity::Important } else { Severity::Minor };
        let lowered = challenge.severity.unwrap_or(one_lower);
        match challenge.action {
            Ruling::Drop => self.status = Status::DroppedByAdversary,
            Ruling::Downgrade if lowered < self.severity => {
                self.raised_as.get_or_insert(self.severity);
                self.severity = lowered;
            }
            Ruling::Downgrade | Ruling::Confirm => return,
        }
        self.resolution_note = Some(challenge.reason.clone());
    }

    /// Applies a fixer's answer. `commit` is the change that passed the gate, and without one nothing counts
    /// as fixed. A dismissal counts only with a reason.
    pub(super) fn resolve(&mut self, resolution: &Resolution, commit: Option<&CommitId>) {
        match (resolution.status, commit) {
            (Remedy::Fixed, None) => return,
            // The finding stays open until the driver has tried it. Only the answer is kept, for the reviewers.
            (Remedy::Fixed, Some(_)) if self.is_proven => {}
            (Remedy::Fixed, Some(commit)) => {
                self.status = Status::Fixed;
                self.resolution_sha = Some(commit.clone());
            }
            (Remedy::Wontfix, _) if resolution.note.trim().is_empty() => return,
            (Remedy::Wontfix, _) if self.is_proven && self.check.is_some() => {}
            (Remedy::Wontfix, _) => self.status = Status::Wontfix,
        }
        self.resolution_note = Some(resolution.note.clone());
    }

    /// Raises the severity to `severity`, if that is higher. An earlier dismissal was of a lesser finding,
    /// and so no longer stands.
    pub(super) fn escalate(&mut self, severity: Severity) {
        if severity > self.severity {
            self.severity = severity;
            self.dismissal_stands = false;
            self.raised_as = self.raised_as.filter(|first| *first > severity);
        }
    }

    /// Opens a dismissed critical finding again.
    pub(super) fn reopen(&mut self) {
        self.status = Status::Open;
        self.severity = Severity::Critical;
        self.raised_as = None;
        self.dismissal_stands = false;
        self.resolution_note = Some("The final review raised it again.".into());
    }
}
