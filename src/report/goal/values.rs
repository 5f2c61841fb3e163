//! Formats, scales and counts a goal's measured values.

use crate::model::Run;
use crate::model::goal::{CycleOutcome, Goal, GoalCycle, GoalSpec};

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const SPARKLINE_WIDTH: usize = 20;

/// Returns the run's goal with its spec, once it is known how success is measured.
pub fn goal_and_spec(run: &Run) -> Option<(&Goal, &GoalSpec)> {
    let goal = run.goal.as_ref()?;
    Some((goal, goal.spec.as_ref()?))
}

pub fn value_or_dash(value: Option<f64>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}

pub fn is_kept(cycle: &GoalCycle) -> bool {
    matches!(cycle.outcome, CycleOutcome::Kept | CycleOutcome::Scaffolding)
}

pub fn count_kept(cycles: &[GoalCycle]) -> usize {
    cycles.iter().filter(|cycle| is_kept(cycle)).count()
}

/// Draws the latest values as bars. A dot stands for a cycle that was not measured.
pub fn sparkline(history: &[Option<f64>]) -> String {
    let shown = &history[history.len().saturating_sub(SPARKLINE_WIDTH)..];
    let range = ValueRange::of(shown);
    let bar = |value: &Option<f64>| match value {
        Some(value) => BARS[(range.fraction(*value) * 7.0).round() as usize],
        None => '·',
    };
    shown.iter().map(bar).collect()
}

/// The lowest and the highest of some values.
pub struct ValueRange {
    pub low: Option<f64>,
    pub high: Option<f64>,
}

impl ValueRange {
    pub fn of(values: &[Option<f64>]) -> Self {
        let measured = values.iter().flatten().copied();
        Self { low: measured.clone().reduce(f64::min), high: measured.reduce(f64::max) }
    }

    /// Returns 0 for the lowest value and 1 for the highest. If all values are equal, it returns a half.
    pub fn fraction(&self, value: f64) -> f64 {
        let low = self.low.unwrap_or(value);
        let high = self.high.unwrap_or(value);
        let fraction = (value - low) / (high - low);
        if fraction.is_finite() { fraction.clamp(0.0, 1.0) } else { 0.5 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sparkline_spans_its_values() {
        assert_eq!(sparkline(&[Some(80.0), Some(50.0), None, Some(10.0)]), "█▅·▁");
        assert_eq!(sparkline(&[Some(3.0), Some(3.0)]), "▅▅");
        assert_eq!(sparkline(&[Some(f64::MAX), Some(f64::MIN)]).chars().count(), 2);
    }
}
