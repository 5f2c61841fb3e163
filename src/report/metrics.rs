//! The JSON that leaves a run: a metrics line for each start, and a notice for whoever waits on it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::model::{Call, Run, Stop};

pub const FILE: &str = "runs.jsonl";
const VERSION: u32 = 1;

/// One call. Names are text, so that a line from another version still reads.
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

/// One start. Its costs and findings are its own, so that lines can be added up.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Line {
    pub version: u32,
    pub ticket: String,
    pub project: String,
    pub branch: String,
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
    /// By source and then by status: the findings that this start raised or settled.
    pub findings_by_source: BTreeMap<String, BTreeMap<String, usize>>,
    pub calls: Vec<CallRow>,
}

pub fn line(run: &Run, project: &str, stop: &Stop, ended_at: Timestamp) -> Value {
    let (began, first_call, before) =
        run.start.as_ref().map_or((ended_at, 0, &[][..]), |s| (s.at, s.calls, &s.findings));
    let own = run.calls.get(first_call..).unwrap_or_default();
    let spend = crate::model::Spend::of(own);
    let mut line = Line {
        version: VERSION,
        ticket: run.name.clone(),
        project: project.into(),
        branch: run.branch.clone(),
        started_at: began.to_string(),
        seconds: ended_at.duration_since(began).as_secs_f64(),
        outcome: stop.outcome.to_string(),
        phase: run.phase.to_string(),
        final_action: run
            .delivery
            .as_ref()
            .filter(|_| run.next().is_none())
            .map(|delivery| delivery.action.to_string()),
        cost_usd: spend.known_usd,
        calls_of_unknown_cost: spend.unknown_calls,
        calls_of_estimated_cost: spend.estimated_calls,
        cycles: run.review.feedback.cycles.len(),
        calls: own.iter().filter_map(row).collect(),
        ..Line::default()
    };
    for call in &line.calls {
        let sum = line.per_phase.entry(call.step.clone()).or_default();
        sum.cost += call.cost_usd.unwrap_or(0.0);
        sum.turns = sum.turns.saturating_add(call.turns);
        sum.calls += 1;
        sum.calls_of_unknown_cost += usize::from(call.cost_usd.is_none());
        sum.calls_of_estimated_cost += usize::from(call.cost_is_estimate);
    }
    for (_, item) in
        run.review.feedback.items.iter().enumerate().filter(|(n, item)| before.get(*n) != Some(&item.status))
    {
        *line
            .findings_by_source
            .entry(item.source.to_string())
            .or_default()
            .entry(item.status.to_string())
            .or_default() += 1;
    }
    json!(line)
}

fn row(call: &Call) -> Option<CallRow> {
    let (start, end) = (call.start.clone(), call.end.as_ref()?);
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

pub fn notice(run: &Run, stop: &Stop) -> Value {
    let delivery = run.delivery.as_ref().filter(|_| run.next().is_none());
    let shown = Run { stop: Some(stop.clone()), ..run.clone() };
    json!({
        "version": VERSION,
        "name": run.name,
        "ticket": run.name,
        "outcome": stop.outcome,
        "message": format!("{}: {}", run.name, crate::model::text::line(&super::status::headline(&shown, stop.outcome), 400)),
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
