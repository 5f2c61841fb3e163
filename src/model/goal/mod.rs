//! A goal run: what the user asked for, what an agent proposed, and the specification that results from the
//! two.

mod cycles;
mod fold;
mod lint_errors;
mod problem;
mod reading;
#[cfg(test)]
mod tests;
pub mod words;

pub use cycles::{Approach, CycleOutcome, GUARD, Goal, GoalCycle, GoalVerdict, Move};
pub use reading::{Progress, Reading};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

use super::text;

const MAX_CYCLES: u32 = 50;

// The kind of goal, which decides whether there is a loop and how its cycles begin.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Archetype {
    #[default]
    FixBroken,
    ShipReady,
    OptimizeMetric,
    Harden,
    BuildFeature,
    Explore,
    Document,
    DecideDesign,
    WhatToBuild,
}

// Which way the metric improves.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    Display,
    EnumString,
    VariantNames
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Direction {
    Lower,
    #[default]
    Higher,
}

// A doc comment on this type or on its fields becomes part of the JSON schema that an agent is given.
/// How success is told. The user's and an agent's have the same parts, and any may be missing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GoalTerms {
    // A command that exits 0 when the goal is met.
    pub check: Option<String>,
    // A command whose last printed number is to be improved.
    pub metric: Option<String>,
    // What that number is called.
    pub label: Option<String>,
    pub direction: Option<Direction>,
    // The value at which the metric is good enough.
    pub target: Option<f64>,
    // A command that has to keep passing.
    pub guard: Option<String>,
    // Globs of the files that may be changed.
    pub scope: Option<Vec<String>>,
}

/// What the user said about a goal beside its text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GoalRequest {
    pub terms: GoalTerms,
    pub max_cycles: Option<u32>,
}

// An agent's answer to how the goal can be checked.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Proposal {
    pub archetype: Archetype,
    #[serde(flatten)]
    pub terms: GoalTerms,
    pub tests_first: Option<bool>,
    pub reason: Option<String>,
}

/// The goal as the loop pursues it: the user's terms, completed from the agent's proposal.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct GoalSpec {
    pub archetype: Archetype,
    #[serde(flatten)]
    pub terms: GoalTerms,
    /// The check shows nothing until acceptance tests have been written.
    pub tests_first: bool,
    pub max_cycles: u32,
}

impl Archetype {
    /// Whether a command can tell that such a goal is met. The other kinds of goal make one pass.
    pub fn loops(self) -> bool {
        !matches!(self, Self::Explore | Self::Document | Self::DecideDesign | Self::WhatToBuild)
    }
}

impl GoalTerms {
    /// Whether there is a command that tells how far the goal is met.
    pub fn has_predicate(&self) -> bool {
        self.check.is_some() || self.metric.is_some()
    }

    /// Fills in each missing or empty part from `other`.
    pub fn or(self, other: Self) -> Self {
        let either = |first: Option<String>, second: Option<String>| {
            [first, second].into_iter().flatten().find(|text| !text.trim().is_empty())
        };
        Self {
            check: either(self.check, other.check),
            metric: either(self.metric, other.metric),
            label: either(self.label, other.label),
            direction: self.direction.or(other.direction),
            target: self.target.or(other.target),
            guard: either(self.guard, other.guard),
            scope: self.scope.filter(|globs| !globs.is_empty()).or(other.scope),
        }
    }

    pub fn commands(&self) -> impl Iterator<Item = &String> {
        [&self.check, &self.metric, &self.guard].into_iter().flatten()
    }

    pub fn scope(&self) -> &[String] {
        self.scope.as_deref().unwrap_or_default()
    }
}

impl GoalRequest {
    /// Fills in what is missing from the request of an earlier start.
    pub fn or(self, earlier: Self) -> Self {
        Self { terms: self.terms.or(earlier.terms), max_cycles: self.max_cycles.or(earlier.max_cycles) }
    }
}

impl GoalSpec {
    /// Combines the user's request with the agent's proposal. Returns `None` if the user gave no check or
    /// metric, and no agent has proposed one yet.
    fn of(text: &str, asked: &GoalRequest, proposal: Option<&Proposal>) -> Option<Self> {
        let terms = asked.terms.clone();
        let max_cycles = asked.max_cycles.unwrap_or(MAX_CYCLES);
        if terms.has_predicate() {
            let archetype =
                if terms.metric.is_some() { Archetype::OptimizeMetric } else { words::archetype(text) };
            return Some(Self { archetype, terms, tests_first: false, max_cycles });
        }
        let Proposal { archetype, terms: proposed, tests_first, .. } = proposal?.clone();
        let terms = match terms.or(proposed) {
            terms if archetype.loops() => terms,
            terms => GoalTerms { scope: terms.scope, ..GoalTerms::default() },
        };
        let tests_first =
            terms.check.is_some() && (tests_first == Some(true) || archetype == Archetype::BuildFeature);
        Some(Self { archetype, terms, tests_first, max_cycles })
    }

    /// Returns what "done" means, in one sentence.
    pub fn predicate(&self) -> String {
        let GoalTerms { check, metric, direction, target, .. } = &self.terms;
        let condition = match (direction.unwrap_or_default(), target) {
            (Direction::Lower, Some(target)) => format!("is at most {target}"),
            (Direction::Higher, Some(target)) => format!("is at least {target}"),
            (Direction::Lower, None) => "is as low as it will go".into(),
            (Direction::Higher, None) => "is as high as it will go".into(),
        };
        let tests = if self.tests_first { ", with new acceptance tests" } else { "" };
        let mut parts = Vec::new();
        if let Some(check) = check {
            parts.push(format!("{} exits 0{tests}", text::span(check)));
        }
        if let Some(metric) = metric {
            let metric = text::span(metric);
            parts.push(format!("{}, the last number that {metric} prints, {condition}", self.label()));
        }
        if parts.is_empty() { "none: one pass, and a report".into() } else { parts.join("; and ") }
    }

    /// Returns the name of the value that the goal's history shows.
    pub fn label(&self) -> &str {
        match self.terms.metric {
            Some(_) => self.terms.label.as_deref().unwrap_or("the metric"),
            None => "failing",
        }
    }

    /// Returns the stages of this kind of goal, for the user to read.
    pub fn pipeline(&self) -> String {
        let approaches = match self.archetype {
            Archetype::FixBroken => "debug → fix → regression",
            Archetype::ShipReady | Archetype::BuildFeature => "fix → regression",
            Archetype::OptimizeMetric => "optimise",
            Archetype::Harden => "security → regression",
            Archetype::Document => return "write → gate → review → report".into(),
            Archetype::Explore | Archetype::DecideDesign | Archetype::WhatToBuild => {
                return "read → report".into();
            }
        };
        let first = if self.tests_first { "acceptance tests → " } else { "" };
        format!("round 0 → {first}{approaches} → fresh checkout → review")
    }
}
