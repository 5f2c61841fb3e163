//! What the ledger proves about a tree. No agent writes it; their words appear only as quotations.
//!
//! These types are the receipt's JSON, which other clones read. Fields may be added, never changed.

mod build;
mod concerns;
mod markdown;
mod numbered;

pub use concerns::concerns;
use serde::{Deserialize, Serialize};

use crate::gate::final_checks::{FinalChecks, RequiredCommand};
use crate::gate::ratchet::PassThreshold;
use crate::model::goal::GoalSpec;
use crate::model::{Base, Counts, Finding, Inspection, Removal, ReviewPath, Stop, Waiver};

pub const VERSION: u32 = 1;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Receipt {
    pub version: u32,
    pub autopilot: String,
    pub name: String,
    pub title: String,
    pub ticket: Option<String>,
    pub ticket_url: Option<String>,
    /// The ticket is private, so tasks, criteria and findings have their numbers and results, and no words.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub by_number: bool,
    pub branch: String,
    pub base: Base,
    pub commit: String,
    /// The base's commit that holds the work, once its pull request is merged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub merged_as: Option<String>,
    pub tree: String,
    pub change: String,
    /// `None` until the final gate has passed on this very tree.
    pub gate: Option<Gate>,
    /// How the last start ended, unless by delivering.
    pub stop: Option<Stop>,
    /// The command that goes on from there.
    pub resume: Option<String>,
    /// What a reviewer should look at, the gravest first.
    pub concerns: Vec<String>,
    /// What was not verified, and other limits of the proof.
    pub caveats: Vec<String>,
    pub tasks: Vec<TaskRow>,
    pub goal: Option<GoalRow>,
    pub criteria: Vec<CriterionRow>,
    pub tests: Tests,
    pub flags: Vec<String>,
    pub waivers: Vec<Waiver>,
    pub review_cycles: usize,
    pub review_mode: Option<ReviewPath>,
    pub findings: Vec<Finding>,
    /// The visual step's last pass, if it made one.
    pub visual: Option<Inspection>,
    /// What `--verify` found.
    pub verification: Option<Inspection>,
    pub attempts: usize,
    pub rejected_attempts: usize,
    pub calls: usize,
    pub cost_usd: f64,
    pub calls_of_unknown_cost: usize,
    #[serde(default)]
    pub calls_of_estimated_cost: usize,
}

/// All that is needed to hold the final gate again.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Gate {
    pub fresh_checkout: bool,
    pub sandboxed: bool,
    pub setup: Option<String>,
    pub verify: Option<String>,
    pub demo: Option<String>,
    /// The commands of the tasks' criteria.
    pub criteria: Vec<String>,
    /// Those of the whole plan's, in which tolerated tests may fail.
    pub validation: Vec<String>,
    pub reports: Vec<String>,
    pub fewest_passing: usize,
    /// Tests that failed at the base, and still do.
    pub tolerated: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TaskRow {
    pub id: String,
    pub title: String,
    pub status: String,
    pub attempts: usize,
    pub commit: Option<String>,
    /// The worker's own words, which nothing has checked.
    pub note: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct GoalRow {
    #[serde(rename = "aim")]
    pub spec: GoalSpec,
    /// How far it has come, in words.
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
    pub result: String,
    /// Why each of its other commands is not run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub not_run: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Tests {
    /// `names`, `counts` or `exit code`; empty where no test command has run.
    pub compared_by: String,
    pub before: Option<Counts>,
    pub after: Option<Counts>,
    pub flaky: Vec<String>,
    pub removed: Vec<Removal>,
    pub pass_on_base: Vec<String>,
}

impl Gate {
    pub fn commands_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let single = [&mut self.setup, &mut self.verify, &mut self.demo].into_iter().flatten();
        single.chain(&mut self.criteria).chain(&mut self.validation)
    }

    pub fn final_checks(&self) -> FinalChecks {
        let of = |label: &str, commands: &[String], tolerant, is_criterion| -> Vec<RequiredCommand> {
            commands
                .iter()
                .map(|command| RequiredCommand {
                    label: label.into(),
                    command: command.clone(),
                    tolerant,
                    is_criterion,
                })
                .collect()
        };
        let demo = of("the demo command", self.demo.as_slice(), false, false);
        let others = [
            demo,
            of("a criterion", &self.criteria, false, true),
            of("a criterion", &self.validation, true, true),
        ]
        .concat();
        FinalChecks {
            verify: self.verify.clone(),
            threshold: PassThreshold {
                min_passing: self.fewest_passing,
                may_fail: self.tolerated.iter().cloned().collect(),
            },
            others,
        }
    }
}
