//! The answer of `check`: a verdict, with the receipt of the branch that was judged.

use serde::{Deserialize, Serialize};

use super::data::{Receipt, VERSION};
use crate::model::branch::Failure;
use crate::model::lint::LintResult;
use crate::model::{Base, CommitId, Run, Severity};

#[derive(Serialize)]
pub struct CheckAnswer {
    pub verdict: CheckVerdict,
    /// The branch has the same files as its base, so nothing was run.
    pub nothing_to_judge: bool,
    /// All that the gate refuses.
    pub failures: Vec<Failure>,
    #[serde(flatten)]
    pub receipt: Receipt,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CheckVerdict {
    Passed,
    Failed,
}

/// What a receipt says of the person's branch that the work began as.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct BranchRow {
    /// `None` for a detached head.
    pub name: Option<String>,
    pub tip: CommitId,
    pub uncommitted: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<Failure>,
    pub lint: Vec<LintResult>,
    pub tolerated: Vec<String>,
    pub verify: Option<String>,
}

impl CheckVerdict {
    pub fn of(has_passed: bool) -> Self {
        if has_passed { Self::Passed } else { Self::Failed }
    }
}

impl CheckAnswer {
    pub fn of(mut receipt: Receipt) -> Self {
        let mut failures = Vec::new();
        if let Some(row) = &mut receipt.source_branch {
            failures = std::mem::take(&mut row.failures);
            receipt.branch = row.name.clone().unwrap_or_default();
        }
        let verdict = CheckVerdict::of(failures.is_empty() && receipt.serious_findings() == 0);
        Self { verdict, nothing_to_judge: false, failures, receipt }
    }

    pub fn of_no_change(base: Base) -> Self {
        let receipt = Receipt { version: VERSION, base, ..Receipt::default() };
        Self { nothing_to_judge: true, ..Self::of(receipt) }
    }
}

impl Receipt {
    /// Counts the open findings above `minor`.
    pub(super) fn serious_findings(&self) -> usize {
        self.findings.iter().filter(|finding| finding.is_open() && finding.severity > Severity::Minor).count()
    }
}

impl BranchRow {
    pub(super) fn of(run: &Run) -> Option<Self> {
        let source = run.source_branch()?;
        let verdict = run.branch_verdict.clone().unwrap_or_default();
        Some(Self {
            name: source.name.clone(),
            tip: source.tip.clone(),
            uncommitted: source.uncommitted.clone(),
            failures: verdict.failures,
            lint: verdict.lint,
            tolerated: verdict.tolerated,
            verify: run.commands.verify.clone(),
        })
    }
}
