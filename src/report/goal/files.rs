//! The files that report on a goal: a Markdown page, a table of the cycles, a chart, and any plans.

use std::fmt::Write;

use super::chart::chart;
use super::plans::plans;
use super::screen::standing;
use super::values::{goal_and_spec, value_or_dash};
use crate::model::Run;
use crate::model::goal::{Archetype, Goal, GoalSpec};
use crate::report::inert::prose;

/// Returns the name and the content of each file. The names are relative to `.autopilot/`.
pub fn files(run: &Run) -> Vec<(String, String)> {
    let Some((goal, spec)) = goal_and_spec(run) else { return Vec::new() };
    let page = if spec.archetype == Archetype::Document {
        documentation_page(run)
    } else if spec.archetype.loops() {
        cycles_page(run, goal, spec)
    } else {
        goal.report.clone()
    };
    let mut files = Vec::new();
    if let Some(page) = page {
        files.push(("goal-report.md".into(), page));
    }
    if goal.start.is_some() {
        let rows: String = rows(goal).iter().map(|row| row.join("\t") + "\n").collect();
        files.push(("goal-results.tsv".into(), format!("cycle\thop\tvalue\tfate\tidea\twhy\n{rows}")));
        files.push(("goal-chart.svg".into(), chart(goal)));
    }
    files.extend(plans(run));
    files
}

fn heading(run: &Run) -> String {
    format!("# {}\n\n", prose(&run.title(), 200))
}

fn documentation_page(run: &Run) -> Option<String> {
    let accepted = run.attempts.iter().rev().find_map(|attempt| attempt.accepted())?;
    let mut page = heading(run);
    let _ = writeln!(page, "The documentation is in {} on {}.", run.head.short(), run.branch);
    if !accepted.note.is_empty() {
        let _ = writeln!(page, "\nThe worker says: “{}”", prose(&accepted.note, 4000));
    }
    Some(page)
}

fn cycles_page(run: &Run, goal: &Goal, spec: &GoalSpec) -> Option<String> {
    let verdict = run.goal_verdict().map_or("unfinished".into(), |verdict| verdict.to_string());
    let mut page = heading(run);
    let _ = write!(page, "**{verdict}**: {}.\n\nDone when: {}.\n\n", standing(run)?, spec.predicate());
    page += "![The value in each cycle](goal-chart.svg)\n\n";
    page += "| Cycle | Kind | Value | Result | The worker's idea | Why it was not kept |\n";
    page += "|---|---|---|---|---|---|\n";
    for row in rows(goal) {
        let _ = writeln!(page, "| {} |", row.map(|cell| cell.replace('|', "\\|")).join(" | "));
    }
    Some(page)
}

/// Returns a row for the first measurement, and a row for each cycle.
fn rows(goal: &Goal) -> Vec<[String; 6]> {
    let mut rows = Vec::new();
    if let Some(start) = &goal.start {
        rows.push(["0", "", &value_or_dash(start.figure()), "start", "", ""].map(String::from));
    }
    for (index, cycle) in goal.cycles.iter().enumerate() {
        rows.push([
            (index + 1).to_string(),
            cycle.approach.to_string(),
            value_or_dash(cycle.value),
            cycle.outcome.to_string(),
            cycle.idea.clone(),
            cycle.why.clone(),
        ]);
    }
    rows
}
