//! A measurement of a goal on one commit, and the rule for whether one measurement is better than another.

use serde::{Deserialize, Serialize};

use super::{Archetype, Direction, GoalSpec, lint_errors};
use crate::model::CommitId;

/// The result of running a goal's check and metric on one commit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reading {
    pub commit: CommitId,
    /// The number of the check that gave the counts.
    pub check: Option<usize>,
    /// How many tests fail. A failing check that names no test counts as one.
    pub failing: usize,
    pub passing: usize,
    /// How many tests passed on the best tree, and fail on this one.
    pub regressions: usize,
    /// The check failed before it had run all the tests.
    pub is_cut_off: bool,
    /// The check failed although no test did, as when a linter fails.
    pub is_unnamed: bool,
    /// The value from each run of the metric.
    pub samples: Vec<f64>,
    /// Why the measurement failed.
    pub flaw: Option<String>,
    pub output: String,
}

/// Why a cycle's change is worth keeping.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// The result is better.
    Gain,
    /// The acceptance tests are written, and they fail as they should.
    Tests,
    /// The change is groundwork for a feature, and makes nothing pass yet.
    Scaffolding,
}

impl Reading {
    /// Returns the median of the samples.
    pub fn value(&self) -> Option<f64> {
        let mut sorted = self.samples.clone();
        sorted.sort_by(f64::total_cmp);
        sorted.get(sorted.len() / 2).copied()
    }

    /// Returns the distance between the highest sample and the lowest.
    pub fn noise(&self) -> f64 {
        let low = self.samples.iter().copied().fold(f64::MAX, f64::min);
        let high = self.samples.iter().copied().fold(f64::MIN, f64::max);
        (high - low).max(0.0)
    }

    fn tests_run(&self) -> usize {
        self.passing + if self.is_unnamed { 0 } else { self.failing }
    }

    /// Whether this is closer to passing than `best`, for a check that fails outside its tests, as in a
    /// linter.
    fn is_nearer_than(&self, best: &Self) -> bool {
        let has_fixed_tests = !best.is_unnamed && self.passing >= best.tests_run();
        let has_fixed_errors = best.is_unnamed && lint_errors::are_fewer(&best.output, &self.output);
        self.is_unnamed && best.failing > 0 && (has_fixed_tests || has_fixed_errors)
    }

    /// Returns the value that the goal's history shows: the metric, or else the number of failing tests.
    pub fn figure(&self) -> Option<f64> {
        if self.flaw.is_some() {
            return None;
        }
        Some(self.value().unwrap_or(self.failing as f64))
    }
}

impl GoalSpec {
    /// Returns by how much `new` is better than `old`. It is negative if `new` is worse.
    fn improvement(&self, new: f64, old: f64) -> f64 {
        if self.terms.direction == Some(Direction::Lower) { old - new } else { new - old }
    }

    /// Returns the metric's improvement, or 0 if the change is within `noise`.
    pub(super) fn gain(&self, old: &Reading, new: &Reading, noise: f64) -> f64 {
        let improvement = new.value().zip(old.value()).map_or(0.0, |(new, old)| self.improvement(new, old));
        if improvement.abs() > noise { improvement } else { 0.0 }
    }

    /// Returns how far the metric is from its target, if it has a target.
    pub(super) fn shortfall(&self, reading: &Reading) -> Option<f64> {
        Some(self.improvement(self.terms.target?, reading.value()?).max(0.0))
    }

    /// Returns how much is left to do, as one number: the failing tests, the regressions, and the metric's
    /// shortfall as a share of its target.
    pub fn units(&self, reading: &Reading) -> f64 {
        let scale = self.terms.target.map(f64::abs).filter(|target| *target > 0.0).unwrap_or(1.0);
        (reading.failing + reading.regressions) as f64 + self.shortfall(reading).unwrap_or(0.0) / scale
    }

    /// Returns the progress from `best` to `new`, or why `new` is not worth keeping.
    pub(super) fn judge_progress(
        &self,
        best: &Reading,
        new: &Reading,
        noise: f64,
    ) -> Result<Progress, String> {
        if new.regressions > 0 || new.passing < best.passing {
            return Err(format!(
                "tests of the check that passed no longer do: {} pass, and {} did",
                new.passing, best.passing
            ));
        }
        if best.is_cut_off && (!new.is_cut_off || new.passing > best.passing) {
            return Ok(Progress::Gain);
        }
        if new.failing < best.failing && new.tests_run() < best.tests_run() {
            return Err("fewer tests fail only because fewer ran".into());
        }
        let gain = self.gain(best, new, noise);
        let is_better = match self.terms.target {
            _ if new.failing > best.failing => false,
            Some(_) if gain != 0.0 => self.units(new) < self.units(best),
            _ => new.failing < best.failing || gain > 0.0,
        };
        if is_better || (gain >= 0.0 && new.is_nearer_than(best)) {
            return Ok(Progress::Gain);
        }
        if self.archetype == Archetype::BuildFeature && new.failing == best.failing && gain >= 0.0 {
            return Ok(Progress::Scaffolding);
        }
        if new.failing == best.failing
            && let Some(value) = new.value()
            && let Some(best) = best.value()
        {
            let label = self.label();
            if self.improvement(value, best) > 0.0 && gain == 0.0 {
                return Err(format!("{label} is {value} against {best}, which is within its noise"));
            }
            return Err(format!("{label} is {value}, and the best is {best}"));
        }
        Err(format!("the check has {} failing, and the best is {}", new.failing, best.failing))
    }
}
