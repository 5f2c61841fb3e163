//! A goal: what the user asked for, what an agent proposed, and the aim that the two come to.

mod complaints;
mod cycles;
mod fold;
mod reading;
#[cfg(test)]
mod tests;
pub mod words;

pub use cycles::{Cycle, Fate, GUARD, Goal, Hop, Move, Verdict};
pub use reading::{Progress, Reading};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

const MAX_CYCLES: u32 = 50;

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

/// How success is told. The user's and an agent's have the same parts, and any may be missing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Terms {
    pub check: Option<String>,
    pub metric: Option<String>,
    pub label: Option<String>,
    pub direction: Option<Direction>,
    pub target: Option<f64>,
    pub guard: Option<String>,
    pub scope: Option<Vec<String>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Asked {
    pub terms: Terms,
    pub max_cycles: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Proposal {
    pub archetype: Archetype,
    #[serde(flatten)]
    pub terms: Terms,
    pub tests_first: Option<bool>,
    pub reason: Option<String>,
}

/// All that the loop needs to know.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Aim {
    pub archetype: Archetype,
    #[serde(flatten)]
    pub terms: Terms,
    /// The check shows nothing until acceptance tests have been written.
    pub tests_first: bool,
    pub max_cycles: u32,
}

impl Archetype {
    /// Whether a command can tell that it is met. The others make one pass.
    pub fn loops(self) -> bool {
        !matches!(self, Self::Explore | Self::Document | Self::DecideDesign | Self::WhatToBuild)
    }
}

impl Terms {
    pub fn has_predicate(&self) -> bool {
        self.check.is_some() || self.metric.is_some()
    }

    /// These, with `other`'s where they say nothing. An empty text says nothing.
    pub fn or(self, other: Self) -> Self {
        let either = |own: Option<String>, other: Option<String>| {
            [own, other].into_iter().flatten().find(|it| !it.trim().is_empty())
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

impl Asked {
    pub fn or(self, earlier: Self) -> Self {
        Self { terms: self.terms.or(earlier.terms), max_cycles: self.max_cycles.or(earlier.max_cycles) }
    }
}

impl Aim {
    /// `None` while an agent has yet to propose a predicate.
    fn of(text: &str, asked: &Asked, proposal: Option<&Proposal>) -> Option<Self> {
        let (terms, max_cycles) = (asked.terms.clone(), asked.max_cycles.unwrap_or(MAX_CYCLES));
        if terms.has_predicate() {
            let archetype =
                if terms.metric.is_some() { Archetype::OptimizeMetric } else { words::archetype(text) };
            return Some(Self { archetype, terms, tests_first: false, max_cycles });
        }
        let Proposal { archetype, terms: proposed, tests_first, .. } = proposal?.clone();
        let terms = match terms.or(proposed) {
            terms if archetype.loops() => terms,
            terms => Terms { scope: terms.scope, ..Terms::default() },
        };
        let tests_first =
            terms.check.is_some() && (tests_first == Some(true) || archetype == Archetype::BuildFeature);
        Some(Self { archetype, terms, tests_first, max_cycles })
    }

    /// What "done" means, in one sentence.
    pub fn predicate(&self) -> String {
        let Terms { check, metric, direction, target, .. } = &self.terms;
        let goes = match (direction.unwrap_or_default(), target) {
            (Direction::Lower, Some(target)) => format!("is at most {target}"),
            (Direction::Higher, Some(target)) => format!("is at least {target}"),
            (Direction::Lower, None) => "is as low as it will go".into(),
            (Direction::Higher, None) => "is as high as it will go".into(),
        };
        let tests = if self.tests_first { ", with new acceptance tests" } else { "" };
        let check = check.iter().map(|check| format!("`{check}` exits 0{tests}"));
        let metric = metric
            .iter()
            .map(|metric| format!("{}, the last number that `{metric}` prints, {goes}", self.label()));
        Some(check.chain(metric).collect::<Vec<_>>().join("; and "))
            .filter(|all| !all.is_empty())
            .unwrap_or("none: one pass, and a report".into())
    }

    /// What the value in the history is called.
    pub fn label(&self) -> &str {
        match self.terms.metric {
            Some(_) => self.terms.label.as_deref().unwrap_or("the metric"),
            None => "failing",
        }
    }

    pub fn pipeline(&self) -> String {
        let hops = match self.archetype {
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
        format!("round 0 → {first}{hops} → fresh checkout → review")
    }
}
