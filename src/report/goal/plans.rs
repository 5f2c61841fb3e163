//! Cuts the report of a `what-to-build` goal into plan files.

use super::values::goal_and_spec;
use crate::model::goal::Archetype;
use crate::model::{Run, text};

const MAX_PLANS: usize = 10;

/// Returns a file name and content for each section of the report that is headed `# Plan: …`.
/// The names are relative to `.autopilot/`.
pub fn plans(run: &Run) -> Vec<(String, String)> {
    let report = match goal_and_spec(run) {
        Some((goal, spec)) if spec.archetype == Archetype::WhatToBuild => goal.report.as_deref(),
        _ => None,
    };
    let sections = text::pattern!(r"(?m)^# Plan: ").split(report.unwrap_or_default()).skip(1);
    let mut plans = Vec::new();
    for (section, number) in sections.zip(1..=MAX_PLANS) {
        let title = section.lines().next().unwrap_or_default();
        let name = format!("{number}-{}", text::slug(text::head(title, 50)));
        plans.push((format!("plans/{}.md", name.trim_end_matches('-')), format!("# {}\n", section.trim())));
    }
    plans
}

/// Returns the file name of the report's first plan, relative to `.autopilot/`.
pub fn first_plan(run: &Run) -> Option<String> {
    plans(run).into_iter().next().map(|(name, _)| name)
}
