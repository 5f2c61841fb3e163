//! The JSON that a run sends out: a metrics line for each start, and a notice for the user's notify command.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{questions, status};
use crate::model::{Call, Run, Spend, Stop, text};

pub const FILE: &str = "runs.jsonl";
const VERSION: u32 = 1;

/// One call. Steps, roles and endings are kept as text, so that a line from another version can be read.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CallRow {
    pub started_at: String,
    pub step: String,
    pub role: String,
    pub task: Option<String>,
    pub agent: String,
    pub model: Option<String>,
    pub ending: String,
    pub cost_usd: Option<f64>,
    pub cost_is_estimate: bool,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub turns: u64,
    pub seconds: f64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PhaseSum {
    pub cost: f64,
    pub turns: u64,
    pub calls: usize,
    pub calls_of_unknown_cost: usize,
    pub calls_of_estimated_cost: usize,
}

/// One start. It counts only the costs and findings of that start, so that lines can be added up.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Line {
    pub version: u32,
    pub ticket: String,
    pub project: String,
    pub branch: String,
    /// When the run was created, which tells it from an earlier run of the same name. Lines of 0.1.0 lack it.
    pub run_created_at: Option<String>,
    pub started_at: String,
    pub seconds: f64,
    pub outcome: String,
    pub phase: String,
    pub final_action: Option<String>,
    pub cost_usd: f64,
    pub calls_of_unknown_cost: usize,
    pub calls_of_estimated_cost: usize,
    pub cycles: usize,
    pub per_phase: BTreeMap<String, PhaseSum>,
    /// The findings that this start raised or settled, counted by source and then by status.
    pub findings_by_source: BTreeMap<String, BTreeMap<String, usize>>,
    pub calls: Vec<CallRow>,
}

/// Returns the metrics line for the start that has just ended with `stop`.
pub fn line(run: &Run, project: &str, stop: &Stop, ended_at: Timestamp) -> Value {
    let start = run.start.as_ref();
    let started_at = start.map_or(ended_at, |start| start.at);
    let calls_before = start.map_or(0, |start| start.calls);
    let own_calls = run.calls.get(calls_before..).unwrap_or_default();
    let spend = Spend::of(own_calls);
    let calls: Vec<CallRow> = own_calls.iter().filter_map(call_row).collect();
    json!(Line {
        version: VERSION,
        ticket: run.name.clone(),
        project: project.into(),
        branch: run.branch.clone(),
        run_created_at: Some(run.created_at.to_string()),
        started_at: started_at.to_string(),
        seconds: ended_at.duration_since(started_at).as_secs_f64(),
        outcome: stop.outcome.to_string(),
        phase: run.phase.to_string(),
        final_action: status::final_delivery(run).map(|delivery| delivery.action.to_string()),
        cost_usd: spend.known_usd,
        calls_of_unknown_cost: spend.unknown_calls,
        calls_of_estimated_cost: spend.estimated_calls,
        cycles: run.review.feedback.cycles.len(),
        per_phase: sums_by_step(&calls),
        findings_by_source: findings_of_this_start(run),
        calls,
    })
}

fn sums_by_step(calls: &[CallRow]) -> BTreeMap<String, PhaseSum> {
    let mut sums: BTreeMap<String, PhaseSum> = BTreeMap::new();
    for call in calls {
        let sum = sums.entry(call.step.clone()).or_default();
        sum.cost += call.cost_usd.unwrap_or(0.0);
        sum.turns = sum.turns.saturating_add(call.turns);
        sum.calls += 1;
        sum.calls_of_unknown_cost += usize::from(call.cost_usd.is_none());
        sum.calls_of_estimated_cost += usize::from(call.cost_is_estimate);
    }
    sums
}

/// Counts the findings that are new or have a new status since the start began, by source and by status.
fn findings_of_this_start(run: &Run) -> BTreeMap<String, BTreeMap<String, usize>> {
    let mut counts: BTreeMap<String, BTreeMap<String, usize>> = BTreeMap::new();
    for (index, finding) in run.review.feedback.items.iter().enumerate() {
        let status_before = run.start.as_ref().and_then(|start| start.findings.get(index));
        if status_before != Some(&finding.status) {
            let by_status = counts.entry(finding.source.to_string()).or_default();
            *by_status.entry(finding.status.to_string()).or_default() += 1;
        }
    }
    counts
}

/// Returns the row of a call that has ended.
fn call_row(call: &Call) -> Option<CallRow> {
    let start = call.start.clone();
    let end = call.end.as_ref()?;
    Some(CallRow {
        started_at: call.started_at.to_string(),
        step: start.step.to_string(),
        role: start.role.to_string(),
        task: start.task,
        agent: start.agent,
        model: start.model,
        ending: json!(end.ending).as_str()?.into(),
        cost_usd: end.usage.cost_usd,
        cost_is_estimate: end.usage.is_estimate,
        input_tokens: end.usage.input_tokens,
        output_tokens: end.usage.output_tokens,
        turns: end.usage.turns,
        seconds: end.seconds,
    })
}

/// Returns the notice for a run that has stopped or is waiting.
pub fn notice(run: &Run, stop: &Stop) -> Value {
    let delivery = status::final_delivery(run);
    let stopped = Run { stop: Some(stop.clone()), ..run.clone() };
    let mut message = format!("{}: {}", run.name, text::line(&status::headline(&stopped, stop.outcome), 400));
    for asked in run.open_questions() {
        // The headline of a blocked run has its questions, but may be cut off before a later one.
        if !message.contains(&text::line(&asked.question, 1000)) {
            message += &format!("\nQuestion: {}", questions::asks(run, asked));
        }
        message += &format!("\nTo answer: {}", questions::command(run, asked));
    }
    json!({
        "version": VERSION,
        "name": run.name,
        "ticket": run.name,
        "outcome": stop.outcome,
        "message": message,
        "questions": questions::json(run),
        "checkpoint": run.waiting_checkpoint(),
        "until": run.pause.as_ref().and_then(|pause| pause.until),
        "action": delivery.map(|delivery| delivery.action),
        "pr_url": delivery.and_then(|delivery| delivery.url.as_ref()),
        "branch": run.branch,
        "commit": run.head,
        "worktree": run.worktree,
        "total_cost_usd": run.spend().known_usd,
        "calls_of_unknown_cost": run.spend().unknown_calls,
        "calls_of_estimated_cost": run.spend().estimated_calls,
    })
}
