//! The receipt's JSON. Other clones read it, so fields may be added but never changed.

use serde::{Deserialize, Serialize};

use super::check::BranchRow;
use super::results::{ComparedBy, CriterionResult, ReviewerVerdict, TaskResult};
use crate::gate::recorded::RecordedGate;
use crate::model::goal::GoalSpec;
use crate::model::{Base, CommitId, Counts, Finding, Inspection, Removal, ReviewPath, Stop, TreeId, Waiver};

pub const VERSION: u32 = 1;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Receipt {
    pub version: u32,
    /// The version of autopilot that wrote the receipt.
    pub autopilot: String,
    pub name: String,
    pub title: String,
    /// What changed and why, as paragraphs from the plan's opening. A list item starts with `- `.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub summary: Vec<String>,
    pub ticket: Option<String>,
    pub ticket_url: Option<String>,
    /// The ticket is private, so tasks, criteria and findings have only their numbers and results.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub by_number: bool,
    pub branch: String,
    /// The person's branch that the work began as, with `check`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_branch: Option<BranchRow>,
    pub base: Base,
    pub commit: CommitId,
    /// The base's commit that holds the work, once its pull request is merged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub merged_as: Option<CommitId>,
    pub tree: TreeId,
    /// How many files and lines changed, in words.
    pub change: String,
    /// `None` until the final gate has passed on this tree.
    pub gate: Option<RecordedGate>,
    /// How the last start ended, if it did not deliver.
    pub stop: Option<Stop>,
    /// The command that resumes the run.
    pub resume: Option<String>,
    /// What a reviewer should look at, the most serious first.
    pub concerns: Vec<String>,
    /// What was not verified, and other limits of the proof.
    pub caveats: Vec<String>,
    /// What blocked workers asked.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub questions: Vec<QuestionRow>,
    /// What a person asked to change in the plan, at its checkpoint.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub change_requests: Vec<String>,
    /// What a person told the run's calls.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub guidance: Vec<GuidanceRow>,
    /// The changes to the work that a person asked for. Each is one of the last tasks too.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub revisions: Vec<String>,
    /// The approvals that a person sent with `approve`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub approvals: Vec<ApprovalRow>,
    pub tasks: Vec<TaskRow>,
    pub goal: Option<GoalRow>,
    pub criteria: Vec<CriterionRow>,
    pub tests: Tests,
    /// `None` if no mutant was tried on a line that the tree still has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mutants: Option<MutantsRow>,
    pub flags: Vec<String>,
    pub waivers: Vec<Waiver>,
    pub review_cycles: usize,
    pub review_mode: Option<ReviewPath>,
    pub findings: Vec<Finding>,
    /// What the last visual check found.
    pub visual: Option<Inspection>,
    /// What `--verify` found.
    pub verification: Option<Inspection>,
    pub attempts: usize,
    pub rejected_attempts: usize,
    pub calls: usize,
    pub cost_usd: f64,
    pub calls_of_unknown_cost: usize,
    pub calls_of_estimated_cost: usize,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ApprovalRow {
    /// `go` for the plan, and else the action.
    pub answer: String,
    /// The commit whose delivery was approved. It is `None` for the plan.
    pub commit: Option<CommitId>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TaskRow {
    pub id: String,
    pub title: String,
    pub status: TaskResult,
    pub attempts: usize,
    pub commit: Option<CommitId>,
    /// The worker's own words, which nothing has checked.
    pub note: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct GoalRow {
    #[serde(rename = "aim")]
    pub spec: GoalSpec,
    /// How far the goal has come, in words.
    pub standing: String,
    pub history: Vec<Option<f64>>,
    /// The predicate held on this commit in a fresh checkout.
    pub confirmed: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CriterionRow {
    pub id: String,
    pub text: String,
    pub commands: Vec<String>,
    pub result: CriterionResult,
    /// Why each of the criterion's other commands is not run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub not_run: Vec<String>,
    /// `None` if the criterion was not for a reviewer to judge.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub review: Option<CriterionReview>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CriterionReview {
    pub verdict: ReviewerVerdict,
    /// The reviewer's own words, which nothing has checked.
    pub reason: String,
    /// The commit that the reviewer read.
    pub commit: Option<CommitId>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct QuestionRow {
    pub task: Option<String>,
    /// It is empty where the ticket is private, and so is the answer.
    pub question: String,
    /// It is empty if the ledger has no answer.
    pub answer: String,
    /// The answer came as a message. Otherwise it is what a person added to the plan.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub told: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct GuidanceRow {
    pub task: Option<String>,
    /// It is empty where the ticket is private.
    pub text: String,
    pub reached_a_call: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Tests {
    pub compared_by: ComparedBy,
    pub before: Option<Counts>,
    pub after: Option<Counts>,
    pub flaky: Vec<String>,
    pub removed: Vec<Removal>,
    pub pass_on_base: Vec<String>,
    /// Source changed, and no test did.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unchanged: bool,
    /// The results from before the change come from another run.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub baseline_shared: bool,
    /// A sentence that counts the flags for which the receipt has no room.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flags_left_out: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct MutantsRow {
    pub tried: usize,
    pub caught: usize,
    pub survivors: Vec<Survivor>,
    /// The commits before the receipt's own on which some of the mutants were tried.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tried_earlier: Vec<CommitId>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Survivor {
    pub file: String,
    /// The line in the receipt's tree.
    pub line: usize,
    pub before: String,
    pub after: String,
}
