//! The text about a goal that agents get in their prompts.

use super::values::{goal_and_spec, value_or_dash};
use crate::model::goal::{Goal, GoalTerms, Reading};
use crate::model::{Run, text};

/// Lists the terms that the user has set, for the agent that proposes the other terms.
pub fn given(terms: &GoalTerms) -> String {
    let all = serde_json::json!(terms);
    let given = all.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    given.map(|(name, value)| format!("{name}: {value}\n")).collect()
}

/// Describes one measurement in a line. The progress lines use the same words.
pub fn reading(run: &Run, reading: &Reading) -> String {
    let Some((_, spec)) = goal_and_spec(run) else { return String::new() };
    if let Some(flaw) = &reading.flaw {
        return flaw.clone();
    }
    let mut parts = Vec::new();
    if spec.terms.check.is_some() {
        parts.push(format!("{} failing", reading.failing));
    }
    if let Some(value) = reading.value() {
        let mut part = format!("{} is {value}", text::line(spec.label(), 60));
        if reading.noise() > 0.0 {
            part += &format!(
                " (the median of {}, which lie {:.3} apart)",
                reading.samples.len(),
                reading.noise()
            );
        }
        parts.push(part);
    }
    let mut line = parts.join(", ");
    if let Some(target) = spec.terms.target {
        line += &format!("; the target is {target}");
    }
    line
}

/// Returns a line for each of the last `limit` cycles, so that the next worker knows what was tried.
pub fn tried(goal: &Goal, limit: usize) -> Vec<String> {
    let mut lines = Vec::new();
    for (index, cycle) in goal.cycles.iter().enumerate().skip(goal.cycles.len().saturating_sub(limit)) {
        let value = value_or_dash(cycle.value);
        let line = format!("{}. [{}; {value}] {} {}", index + 1, cycle.outcome, cycle.idea, cycle.why);
        lines.push(line.trim_end().into());
    }
    lines
}
