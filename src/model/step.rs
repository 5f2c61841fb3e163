//! The steps of a run, the phases that record how far it has come, and the ways in which it can end.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantArray, VariantNames};

/// One step of a run. The variants are in the order in which the steps are taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[derive(Display, EnumString, VariantArray, VariantNames)]
pub enum Step {
    #[serde(rename = "01-worktree")]
    #[strum(to_string = "01-worktree")]
    Worktree,
    #[serde(rename = "02-research")]
    #[strum(to_string = "02-research")]
    Research,
    #[serde(rename = "03-plan")]
    #[strum(to_string = "03-plan")]
    Plan,
    #[serde(rename = "03-checkpoint")]
    #[strum(to_string = "03-checkpoint")]
    PlanCheckpoint,
    #[serde(rename = "04-implement")]
    #[strum(to_string = "04-implement")]
    Implement,
    #[serde(rename = "05-review-cycles")]
    #[strum(to_string = "05-review-cycles")]
    Review,
    #[serde(rename = "07-visual-verify")]
    #[strum(to_string = "07-visual-verify")]
    Visual,
    #[serde(rename = "07-checkpoint")]
    #[strum(to_string = "07-checkpoint")]
    ReviewCheckpoint,
    #[serde(rename = "08-verify")]
    #[strum(to_string = "08-verify")]
    Verify,
    #[serde(rename = "06-merged")]
    #[strum(to_string = "06-merged")]
    Deliver,
}

/// How far a run has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[derive(Display, EnumString, VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Phase {
    #[default]
    None,
    WorktreeDone,
    ResearchDone,
    PlanDone,
    PlanApproved,
    ImplementDone,
    #[serde(rename = "review_cycle_1_done")]
    #[strum(to_string = "review_cycle_1_done")]
    ReviewCycle1Done,
    #[serde(rename = "review_cycle_2_done")]
    #[strum(to_string = "review_cycle_2_done")]
    ReviewCycle2Done,
    #[serde(rename = "review_cycle_3_done")]
    #[strum(to_string = "review_cycle_3_done")]
    ReviewCycle3Done,
    VisualVerifyDone,
    ReviewApproved,
    VerifyDone,
    Merged,
}

impl Step {
    /// Says what the step does, for people. Flags and JSON use the step's name, which `Display` gives.
    pub fn title(self) -> &'static str {
        match self {
            Self::Worktree => "Worktree",
            Self::Research => "Research",
            Self::Plan => "Plan",
            Self::PlanCheckpoint => "Approve plan",
            Self::Implement => "Implement",
            Self::Review => "Review",
            Self::Visual => "Visual check",
            Self::ReviewCheckpoint => "Approve delivery",
            Self::Verify => "Verify",
            Self::Deliver => "Deliver",
        }
    }

    /// Returns the latest phase at which this step can be the next one.
    pub fn starts_at(self) -> Phase {
        match self {
            Self::Worktree => Phase::None,
            Self::Research => Phase::WorktreeDone,
            Self::Plan => Phase::ResearchDone,
            Self::PlanCheckpoint => Phase::PlanDone,
            Self::Implement => Phase::PlanApproved,
            Self::Review => Phase::ImplementDone,
            Self::Visual => Phase::ReviewCycle3Done,
            Self::ReviewCheckpoint => Phase::VisualVerifyDone,
            Self::Verify => Phase::ReviewApproved,
            Self::Deliver => Phase::VerifyDone,
        }
    }

    pub fn is_checkpoint(self) -> bool {
        matches!(self, Self::PlanCheckpoint | Self::ReviewCheckpoint)
    }
}

impl Phase {
    /// Returns the phase after `done` review cycles.
    pub fn after_cycles(done: u32) -> Self {
        match done {
            0 => Self::ImplementDone,
            1 => Self::ReviewCycle1Done,
            2 => Self::ReviewCycle2Done,
            _ => Self::ReviewCycle3Done,
        }
    }

    /// Returns how many review cycles this phase shows as done, or `None` if the run is not at the review.
    pub fn cycles(self) -> Option<u32> {
        (0..=3).find(|done| Self::after_cycles(*done) == self)
    }
}

/// How the work is delivered, from the least far-reaching way to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[derive(Display, EnumString, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Action {
    /// Leave the work on its local branch.
    Hold,
    /// Push the branch.
    Preview,
    /// Push the branch, and open a pull request.
    Pr,
    /// Merge the work into the base branch.
    Merge,
}

/// How a run stands, or how a start of it ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Outcome {
    Running,
    /// At a checkpoint, or stopped where the user asked.
    Waiting,
    Delivered,
    /// The work is finished, and was left on its local branch.
    Held,
    /// The work did not pass the review or the final gate.
    NotDelivered,
    /// A task cannot be finished without a person.
    Blocked,
    /// A cap on spend or attempts was reached.
    Budget,
    Interrupted,
    Error,
}

impl From<super::Kind> for Outcome {
    fn from(kind: super::Kind) -> Self {
        use super::Kind;
        match kind {
            Kind::Usage | Kind::Failed => Self::Error,
            Kind::Refused | Kind::NotDelivered => Self::NotDelivered,
            Kind::Blocked => Self::Blocked,
            Kind::Budget => Self::Budget,
            Kind::Stopped | Kind::Interrupted => Self::Interrupted,
        }
    }
}
