//! The final gate as a receipt records it, and the checks that an audit repeats from that record.

use serde::{Deserialize, Serialize};

use super::final_checks::{FinalChecks, RequiredCommand};
use super::ratchet::PassThreshold;
use crate::model::lint::LintResult;

/// All that is needed to run the final gate again. It is part of the receipt's JSON, which other clones read,
/// so fields may be added but never changed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RecordedGate {
    pub fresh_checkout: bool,
    pub sandboxed: bool,
    pub setup: Option<String>,
    pub verify: Option<String>,
    pub demo: Option<String>,
    /// The commands of the tasks' criteria.
    pub criteria: Vec<String>,
    /// The commands of the whole plan's criteria. Tolerated tests may fail in them.
    pub validation: Vec<String>,
    /// The checks of the findings that count as fixed because these pass.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<String>,
    pub reports: Vec<String>,
    pub fewest_passing: usize,
    /// The tests that failed on the base, and still fail.
    pub tolerated: Vec<String>,
    /// The lint commands, each with its result.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lint: Vec<LintResult>,
}

impl RecordedGate {
    pub fn commands_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let single = [&mut self.setup, &mut self.verify, &mut self.demo].into_iter().flatten();
        let lint = self.lint.iter_mut().map(|result| &mut result.command);
        single.chain(&mut self.criteria).chain(&mut self.validation).chain(&mut self.findings).chain(lint)
    }

    /// Returns the checks that the final gate ran.
    pub fn final_checks(&self) -> FinalChecks {
        let mut others = Vec::new();
        if let Some(demo) = &self.demo {
            let label = "the demo command".into();
            others.push(RequiredCommand {
                label,
                command: demo.clone(),
                tolerant: false,
                criterion_id: None,
            });
        }
        let criterion = |command: &String| RequiredCommand {
            label: "a criterion".into(),
            command: command.clone(),
            tolerant: false,
            criterion_id: None,
        };
        for command in &self.criteria {
            others.push(criterion(command));
        }
        for command in &self.validation {
            others.push(RequiredCommand { tolerant: true, ..criterion(command) });
        }
        for command in &self.findings {
            others
                .push(RequiredCommand { label: "the check of a fixed finding".into(), ..criterion(command) });
        }
        let may_fail = self.tolerated.iter().cloned().collect();
        let threshold = PassThreshold { min_passing: self.fewest_passing, may_fail };
        FinalChecks { verify: self.verify.clone(), threshold, others }
    }
}
