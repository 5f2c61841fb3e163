//! What the predicate showed of one commit, and whether that is better than what it showed of another.

use serde::{Deserialize, Serialize};

use super::{Aim, Archetype, Direction, complaints};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reading {
    pub commit: String,
    /// The check that gave the counts.
    pub check: Option<usize>,
    /// A red check that names no test counts as one.
    pub failing: usize,
    pub passing: usize,
    /// Tests that passed on the best tree, and fail on this one.
    pub regressions: usize,
    /// The check failed before it came to all the tests.
    pub is_cut_off: bool,
    /// The check failed, and no test did.
    pub is_unnamed: bool,
    /// Each time that the metric was run.
    pub samples: Vec<f64>,
    /// Why there is no measurement.
    pub flaw: Option<String>,
    pub output: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Gain,
    /// The acceptance tests are there, and fail.
    Tests,
    /// A feature's groundwork, which makes nothing pass yet.
    Scaffolding,
}

impl Reading {
    /// The median of the samples.
    pub fn value(&self) -> Option<f64> {
        let mut sorted = self.samples.clone();
        sorted.sort_by(f64::total_cmp);
        sorted.get(sorted.len() / 2).copied()
    }

    /// How far apart the samples lie.
    pub fn noise(&self) -> f64 {
        let (low, high) =
            self.samples.iter().fold((f64::MAX, f64::MIN), |(low, high), it| (low.min(*it), high.max(*it)));
        (high - low).max(0.0)
    }

    fn tests_run(&self) -> usize {
        self.passing + if self.is_unnamed { 0 } else { self.failing }
    }

    /// Whether it has come further than `best` in a check that fails outside its tests, as in a linter.
    fn is_nearer_than(&self, best: &Self) -> bool {
        let has_mended_tests = !best.is_unnamed && self.passing >= best.tests_run();
        let has_mended_errors = best.is_unnamed && complaints::are_fewer(&best.output, &self.output);
        self.is_unnamed && best.failing > 0 && (has_mended_tests || has_mended_errors)
    }

    /// What the history shows of it.
    pub fn figure(&self) -> Option<f64> {
        self.flaw.is_none().then(|| self.value().unwrap_or(self.failing as f64))
    }
}

impl Aim {
    /// By how much `new` is better than `old`.
    fn lead(&self, new: f64, old: f64) -> f64 {
        if self.terms.direction == Some(Direction::Lower) { old - new } else { new - old }
    }

    /// The metric's gain. One within its noise is none.
    pub(super) fn gain(&self, old: &Reading, new: &Reading, noise: f64) -> f64 {
        let lead = new.value().zip(old.value()).map_or(0.0, |(new, old)| self.lead(new, old));
        if lead.abs() > noise { lead } else { 0.0 }
    }

    /// How far the metric is from its target, if it has one.
    pub(super) fn shortfall(&self, reading: &Reading) -> Option<f64> {
        Some(self.lead(self.terms.target?, reading.value()?).max(0.0))
    }

    /// Failing tests, regressions, and the metric's distance as a share of its target.
    pub fn units(&self, reading: &Reading) -> f64 {
        let scale = self.terms.target.map(f64::abs).filter(|target| *target > 0.0).unwrap_or(1.0);
        (reading.failing + reading.regressions) as f64 + self.shortfall(reading).unwrap_or(0.0) / scale
    }

    /// Why `new` is worth keeping, or why it is not.
    pub(super) fn weigh(&self, best: &Reading, new: &Reading, noise: f64) -> Result<Progress, String> {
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
        Err(match new.value().zip(best.value()).filter(|_| new.failing == best.failing) {
            Some((new, best)) if self.lead(new, best) > 0.0 && gain == 0.0 => {
                format!("{} is {new} against {best}, which is within its noise", self.label())
            }
            Some((new, best)) => format!("{} is {new}, and the best is {best}", self.label()),
            None => format!("the check has {} failing, and the best is {}", new.failing, best.failing),
        })
    }
}
