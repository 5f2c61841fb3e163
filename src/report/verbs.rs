//! The JSON that `step` and `note` answer with. A script tells a step's report, a note and an error apart by
//! their first keys: `phase`, `note` and `error`.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::agent::prompt::GuidanceItem;
use crate::model::{CommitId, Outcome, Problem, Run, Spend, Step, text};
use crate::process::secrets;

const VERSION: u32 = 1;

/// The time and the number of calls when a step began.
pub struct StepStart {
    at: Timestamp,
    calls: usize,
}

impl StepStart {
    pub fn now(run: &Run) -> Self {
        Self { at: Timestamp::now(), calls: run.calls.len() }
    }
}

/// How one step ended, and what it cost. It is printed, and is stored in `reports.jsonl`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StepReport {
    #[serde(rename = "phase")]
    pub step: Step,
    #[serde(rename = "rc")]
    pub exit_code: u8,
    pub outcome: StepOutcome,
    pub reason: Option<String>,
    pub hint: Option<String>,
    pub next: Option<Step>,
    pub head: CommitId,
    pub open_findings: usize,
    pub calls: usize,
    pub cost_usd: f64,
    pub calls_of_unknown_cost: usize,
    pub calls_of_estimated_cost: usize,
    pub seconds: i64,
    pub at: Timestamp,
    pub version: u32,
    /// What the visual check or the runtime verification found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seen: Option<String>,
    /// For a master, what the person has said since its call began.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub guidance: Vec<GuidanceItem>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StepOutcome {
    Done,
    #[serde(untagged)]
    Stopped(Outcome),
}

/// The answer to a request to take a step.
#[derive(Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum StepAnswer {
    Taken(Box<StepReport>),
    Refused(ErrorReport),
}

/// The answer to a request to add a note.
#[derive(Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum NoteAnswer {
    Added(Note),
    Refused(ErrorReport),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Note {
    pub note: String,
    /// The role of the agent that wrote the note, or `person`.
    pub by: String,
    pub at: Timestamp,
    pub version: u32,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ErrorReport {
    pub error: String,
    pub hint: Option<String>,
}

impl StepReport {
    /// Reports on a step that has just ended, with the `problem` that stopped it, if any.
    pub fn new(run: &Run, step: Step, began: &StepStart, problem: Option<&Problem>) -> Self {
        let now = Timestamp::now();
        let spend = Spend::of(&run.calls[began.calls..]);
        let inspection = match step {
            Step::Visual => run.visual_checks.last(),
            Step::Verify => run.verification.as_ref(),
            _ => None,
        };
        Self {
            step,
            exit_code: problem.map_or(0, |problem| problem.kind.exit_code()),
            outcome: problem.map_or(StepOutcome::Done, |problem| StepOutcome::Stopped(problem.kind.into())),
            reason: problem.map(|problem| masked(&problem.message)),
            hint: problem.and_then(|problem| problem.hint.as_deref()).map(masked),
            next: run.next(),
            head: run.head.clone(),
            open_findings: run.review.open().count(),
            calls: spend.calls,
            cost_usd: spend.known_usd,
            calls_of_unknown_cost: spend.unknown_calls,
            calls_of_estimated_cost: spend.estimated_calls,
            seconds: now.duration_since(began.at).as_secs(),
            at: now,
            guidance: Vec::new(),
            version: VERSION,
            seen: inspection.map(|inspection| masked(&inspection.summary())),
        }
    }
}

impl Note {
    pub fn new(words: &str, by: &str) -> Self {
        let note = text::head(masked(words).trim(), 4000).to_owned();
        Self { note, by: by.into(), at: Timestamp::now(), version: VERSION }
    }
}

impl ErrorReport {
    pub fn new(problem: &Problem) -> Self {
        Self { error: masked(&problem.message), hint: problem.hint.clone() }
    }
}

/// Returns the step that a line of `reports.jsonl` reports on. A note has no step.
pub fn step_of(stored: &Value) -> Option<Step> {
    Step::deserialize(&stored["phase"]).ok()
}

fn masked(text: &str) -> String {
    secrets::mask(text).into()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::Kind;

    #[test]
    fn a_report_keeps_its_stored_names_and_is_told_from_a_refusal() {
        let run = Run::default();
        let blocked = Problem::new(Kind::Blocked, "why");
        for (problem, exit_code, outcome) in [(None, 0, "done"), (Some(&blocked), 3, "blocked")] {
            let stored = json!(StepReport::new(&run, Step::Deliver, &StepStart::now(&run), problem));
            assert_eq!(
                json!([stored["phase"], stored["rc"], stored["outcome"]]),
                json!(["06-merged", exit_code, outcome])
            );
            assert_eq!(step_of(&stored), Some(Step::Deliver));
            assert!(matches!(serde_json::from_value(stored).unwrap(), StepAnswer::Taken(_)));
        }
        let refusal = json!(ErrorReport::new(&blocked));
        assert!(matches!(serde_json::from_value(refusal).unwrap(), StepAnswer::Refused(_)));
    }
}
