//! Sums the metrics lines: where the money went, how starts ended, and what each review source caught.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::metrics::{CallRow, Line};
use super::table;
use crate::model::{Spend, text};

const BAR: f64 = 24.0;

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Sum {
    cost_usd: f64,
    calls: usize,
    calls_of_unknown_cost: usize,
    calls_of_estimated_cost: usize,
}

#[derive(Debug, Default, Serialize)]
pub struct Stats {
    pub starts: usize,
    runs: usize,
    #[serde(flatten)]
    total: Sum,
    by_step: BTreeMap<String, Sum>,
    by_role: BTreeMap<String, Sum>,
    by_model: BTreeMap<String, Sum>,
    outcomes: BTreeMap<String, usize>,
    findings_by_source: BTreeMap<String, BTreeMap<String, usize>>,
    #[serde(skip)]
    names: BTreeSet<(String, String)>,
}

impl Sum {
    fn add(&mut self, call: &CallRow) {
        self.cost_usd += call.cost_usd.unwrap_or(0.0);
        self.calls += 1;
        self.calls_of_unknown_cost += usize::from(call.cost_usd.is_none());
        self.calls_of_estimated_cost += usize::from(call.cost_is_estimate);
    }

    fn spend(&self) -> Spend {
        Spend {
            known_usd: self.cost_usd,
            unknown_calls: self.calls_of_unknown_cost,
            estimated_calls: self.calls_of_estimated_cost,
            calls: self.calls,
        }
    }
}

impl Stats {
    pub fn add(&mut self, line: Line) {
        self.names.insert((line.project, line.ticket));
        (self.starts, self.runs) = (self.starts + 1, self.names.len());
        *self.outcomes.entry(line.outcome).or_default() += 1;
        for call in &line.calls {
            let model = call.model.as_ref().unwrap_or(&call.agent);
            self.total.add(call);
            for (sums, key) in [
                (&mut self.by_step, &call.step),
                (&mut self.by_role, &call.role),
                (&mut self.by_model, model),
            ] {
                sums.entry(key.clone()).or_default().add(call);
            }
        }
        // A line from the shell tool of the same name has sums and no calls.
        if line.calls.is_empty() {
            self.total.cost_usd += line.cost_usd;
            line.per_phase
                .into_iter()
                .for_each(|(step, sum)| self.by_step.entry(step).or_default().cost_usd += sum.cost);
        }
        for (source, counts) in line.findings_by_source {
            let sums = self.findings_by_source.entry(source).or_default();
            for (status, n) in counts {
                let sum = sums.entry(status).or_default();
                *sum = sum.saturating_add(n);
            }
        }
    }

    pub fn text(&self) -> String {
        let (starts, runs) = (text::count(self.starts, "start"), text::count(self.runs, "run"));
        let mut shown = format!("{starts} of {runs}: {}\n", self.total.spend());
        for (title, sums) in [("STEP", &self.by_step), ("ROLE", &self.by_role), ("MODEL", &self.by_model)] {
            let most = sums.values().map(|sum| sum.cost_usd).fold(0.0, f64::max);
            let rows = sums.iter().map(|(name, sum)| {
                [name.clone(), sum.calls.to_string(), sum.spend().short(), threshold(sum.cost_usd, most)]
            });
            shown += &section([title, "CALLS", "COST", ""], rows);
        }
        let most = self.outcomes.values().copied().max().unwrap_or(0) as f64;
        let rows =
            self.outcomes.iter().map(|(name, n)| [name.clone(), n.to_string(), threshold(*n as f64, most)]);
        shown += &section(["OUTCOME", "STARTS", ""], rows);
        let count = |counts: &BTreeMap<String, usize>, status: &str| counts.get(status).copied().unwrap_or(0);
        let most =
            self.findings_by_source.values().map(|counts| count(counts, "fixed")).max().unwrap_or(0) as f64;
        let rows = self.findings_by_source.iter().map(|(source, counts)| {
            let [open, wontfix, dropped, fixed] =
                ["open", "wontfix", "dropped_by_adversary", "fixed"].map(|s| count(counts, s).to_string());
            [source.clone(), open, wontfix, dropped, fixed, threshold(count(counts, "fixed") as f64, most)]
        });
        shown + &section(["FINDINGS", "LEFT OPEN", "WONTFIX", "DROPPED", "FIXED", ""], rows)
    }
}

fn section<const N: usize>(header: [&str; N], rows: impl ExactSizeIterator<Item = [String; N]>) -> String {
    if rows.len() == 0 {
        return String::new();
    }
    format!("\n{}", table::aligned([header.map(String::from)].into_iter().chain(rows)))
}

fn threshold(value: f64, most: f64) -> String {
    "█".repeat((value / most * BAR).ceil().clamp(0.0, BAR) as usize)
}

pub const CSV_HEADER: &str = "started_at,project,run,step,role,task,agent,model,ending,cost_usd,input_tokens,output_tokens,turns,seconds,cost_is_estimate\n";

/// One row for each call of the line. An unknown cost is an empty cell.
pub fn csv(line: &Line) -> String {
    let row = |call: &CallRow| {
        let (task, model) = (call.task.clone().unwrap_or_default(), call.model.clone().unwrap_or_default());
        let names = [
            &call.started_at,
            &line.project,
            &line.ticket,
            &call.step,
            &call.role,
            &task,
            &call.agent,
            &model,
            &call.ending,
        ];
        let cost = call.cost_usd.map(|cost| cost.to_string()).unwrap_or_default();
        let names = names.map(|name| cell(name)).join(",");
        format!(
            "{names},{cost},{},{},{},{:.1},{}\n",
            call.input_tokens, call.output_tokens, call.turns, call.seconds, call.cost_is_estimate
        )
    };
    line.calls.iter().map(row).collect()
}

/// A spreadsheet would take a cell that starts with one of these signs for a formula.
fn cell(value: &str) -> String {
    let value = text::line(value, 500);
    let value = if value.starts_with(['=', '+', '-', '@']) { format!("'{value}") } else { value };
    if value.contains([',', ';', '"']) { format!("\"{}\"", value.replace('"', "\"\"")) } else { value }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_is_never_a_formula() {
        for (value, expected) in [("opus", "opus"), ("=1+1", "'=1+1"), ("\t@a,\"b\"", "\"'@a,\"\"b\"\"\"")] {
            assert_eq!(cell(value), expected);
        }
    }

    #[test]
    fn an_unknown_cost_is_not_shown_as_zero() {
        let call = |model: &str, cost_usd| CallRow {
            step: "04-implement".into(),
            role: "worker".into(),
            model: Some(model.into()),
            cost_usd,
            ..CallRow::default()
        };
        let mut stats = Stats::default();
        stats.add(Line {
            outcome: "held".into(),
            calls: vec![call("a", Some(1.5)), call("b", None)],
            ..Line::default()
        });
        insta::assert_snapshot!(stats.text());
    }
}
