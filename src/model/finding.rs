//! A finding, as reviewers raise it and as `feedback.json` shows it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::text;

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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Origin {
    #[default]
    Reviewer,
    Adversary,
    /// The cross reviewer, whichever program it is.
    Codex,
    Commit,
    Visual,
    /// A check or a comment of the pull request.
    Pr,
}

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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Raised {
    pub severity: Severity,
    pub title: String,
    pub detail: String,
    pub category: Option<String>,
}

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
    pub resolution_sha: Option<String>,
    pub resolution_note: Option<String>,
    /// The severity before the adversary lowered it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raised_as: Option<Severity>,
    /// A final review, or a person, let its dismissal stand.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub dismissal_stands: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cycle {
    pub n: u32,
    pub started_at: String,
    pub base_sha: String,
    pub head_sha: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Feedback {
    pub cycles: Vec<Cycle>,
    pub items: Vec<Finding>,
}

impl Finding {
    pub fn is_open(&self) -> bool {
        self.status == Status::Open
    }

    pub fn withholds(&self) -> bool {
        self.is_open() && self.severity == Severity::Critical
    }

    /// Raised as critical, and then declined, dropped or lowered instead of fixed.
    pub fn is_dismissed_critical(&self) -> bool {
        self.raised_as.unwrap_or(self.severity) == Severity::Critical
            && self.status != Status::Fixed
            && !self.withholds()
    }

    /// Raised in that cycle, and declined by an agent.
    pub(super) fn is_dismissed_in(&self, cycle: u32) -> bool {
        self.cycle == cycle && self.status == Status::Wontfix && !self.dismissal_stands
    }

    pub fn is_repeated_by(&self, raised: &Raised) -> bool {
        text::fold(&raised.title) == text::fold(&self.title) || raised.title.contains(&self.id)
    }

    pub(super) fn challenge(&mut self, challenge: &Challenge) {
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

    /// `commit` is the change that passed the gate; without one, nothing counts as fixed. A dismissal needs a reason.
    pub(super) fn resolve(&mut self, resolution: &Resolution, commit: Option<&str>) {
        match (resolution.status, commit) {
            (Remedy::Fixed, None) => return,
            (Remedy::Fixed, Some(commit)) => {
                (self.status, self.resolution_sha) = (Status::Fixed, Some(commit.into()))
            }
            (Remedy::Wontfix, _) if resolution.note.trim().is_empty() => return,
            (Remedy::Wontfix, _) => self.status = Status::Wontfix,
        }
        self.resolution_note = Some(resolution.note.clone());
    }

    /// Raised anew, and judged worse. Whatever was decided about it before was about something less.
    pub(super) fn escalate(&mut self, severity: Severity) {
        if severity > self.severity {
            (self.severity, self.dismissal_stands) = (severity, false);
            self.raised_as = self.raised_as.filter(|first| *first > severity);
        }
    }

    pub(super) fn reopen(&mut self) {
        (self.status, self.severity) = (Status::Open, Severity::Critical);
        (self.raised_as, self.dismissal_stands) = (None, false);
        self.resolution_note = Some("The final review raised it again.".into());
    }
}
