//! A goal for people: its banner, its trend, and its report as Markdown, TSV and a chart.

use std::fmt::Write;

use super::inert::prose;
use super::table;
use crate::config::Settings;
use crate::model::goal::{
    Archetype, CycleOutcome, Goal, GoalCycle, GoalSpec, GoalTerms, GoalVerdict, Move, Reading,
};
use crate::model::{Action, Kind, Problem, Run, text};

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const SPARK_WIDTH: usize = 20;

fn parts(run: &Run) -> Option<(&Goal, &GoalSpec)> {
    run.goal.as_ref().and_then(|goal| Some((goal, goal.spec.as_ref()?)))
}

pub fn banner(run: &Run, settings: &Settings, action: Action) -> String {
    let Some((goal, spec)) = parts(run) else { return String::new() };
    let loops = spec.archetype.loops();
    let cycles = if loops {
        format!("{} at most, and ", text::count(spec.max_cycles as usize, "cycle"))
    } else {
        String::new()
    };
    let ending = if action == Action::Hold {
        "held on its branch; nothing is pushed".into()
    } else {
        format!("delivered as you asked: {action}")
    };
    let facts = [
        ("Goal", Some(run.title())),
        ("Archetype", Some(spec.archetype.to_string())),
        (
            "Because",
            goal.proposal
                .as_ref()
                .and_then(|it| Some(text::line(it.reason.as_ref()?, 400)))
                .filter(|_| !goal.asked.terms.has_predicate()),
        ),
        ("Predicate", Some(spec.predicate())),
        ("Guard", spec.terms.guard.clone()),
        ("Scope", Some(spec.terms.scope().join(", ")).filter(|all| !all.is_empty())),
        ("Pipeline", Some(spec.pipeline())),
        ("Budget", Some(format!("{cycles}${:.2}", settings.max_cost_usd.0))),
        ("In the end", Some(ending).filter(|_| loops || spec.archetype == Archetype::Document)),
    ];
    table::aligned(facts.into_iter().filter_map(|(name, value)| Some([name.to_owned(), value?])))
}

/// What the user has fixed already, for the agent that proposes the rest.
pub fn given(terms: &GoalTerms) -> String {
    let all = serde_json::json!(terms);
    let given = all.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    given.map(|(name, value)| format!("{name}: {value}\n")).collect()
}

fn figure(value: Option<f64>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}

/// The latest values, from the lowest to the highest of them. A dot is a cycle without one.
pub fn sparkline(history: &[Option<f64>]) -> String {
    let shown = &history[history.len().saturating_sub(SPARK_WIDTH)..];
    let share = scale(shown);
    shown.iter().map(|value| value.map_or('·', |value| BARS[(share(value) * 7.0).round() as usize])).collect()
}

/// Places a value between the lowest, at 0, and the highest, at 1.
fn scale(values: &[Option<f64>]) -> impl Fn(f64) -> f64 + use<> {
    let (low, high) =
        values.iter().flatten().fold((f64::MAX, f64::MIN), |(low, high), it| (low.min(*it), high.max(*it)));
    move |value| {
        Some((value - low) / (high - low))
            .filter(|share| share.is_finite())
            .map_or(0.5, |share| share.clamp(0.0, 1.0))
    }
}

/// For the live line.
pub fn best(run: &Run) -> Option<String> {
    let goal = run.goal.as_ref()?;
    Some(format!("best {} {}", goal.best.as_ref()?.figure()?, sparkline(&goal.history())))
}

/// How far it has come, in one line.
pub fn standing(run: &Run) -> Option<String> {
    let (goal, spec) = parts(run)?;
    let (start, best) = (goal.start.as_ref()?.figure(), goal.best.as_ref()?.figure());
    let (cycles, kept) = (text::count(goal.cycles.len(), "cycle"), kept(&goal.cycles));
    Some(format!(
        "{} {} → {} in {cycles}, {kept} kept",
        text::line(spec.label(), 60),
        figure(start),
        figure(best)
    ))
}

fn kept(cycles: &[GoalCycle]) -> usize {
    cycles
        .iter()
        .filter(|cycle| matches!(cycle.outcome, CycleOutcome::Kept | CycleOutcome::Scaffolding))
        .count()
}

pub fn reading(run: &Run, reading: &Reading) -> String {
    let Some((_, spec)) = parts(run) else { return String::new() };
    let failing = spec.terms.check.iter().map(|_| format!("{} failing", reading.failing));
    let noise = if reading.noise() > 0.0 {
        format!(" (the median of {}, which lie {:.3} apart)", reading.samples.len(), reading.noise())
    } else {
        String::new()
    };
    let value = reading.value().map(|value| format!("{} is {value}{noise}", text::line(spec.label(), 60)));
    let said = reading.flaw.clone().unwrap_or_else(|| failing.chain(value).collect::<Vec<_>>().join(", "));
    let target = spec.terms.target.filter(|_| reading.flaw.is_none());
    said + &target.map(|target| format!("; the target is {target}")).unwrap_or_default()
}

/// The trend and the keep rate, if a cycle has just ended an interval or the loop. `Some(None)` is a third of
/// the cycles.
pub fn evaluation(run: &Run, interval: Option<Option<u32>>) -> Option<String> {
    let (goal, spec) = parts(run)?;
    let interval = interval?.unwrap_or(spec.max_cycles / 3).max(1) as usize;
    let is_due = goal.cycles.len() % interval == 0 || !matches!(run.goal_move(), Some(Move::Attempt(_)));
    let latest = goal.cycles.rchunks(interval).next().filter(|_| is_due)?;
    let trend =
        if latest.iter().any(|cycle| cycle.outcome == CycleOutcome::Kept) { "improving" } else { "flat" };
    let rate = kept(&goal.cycles) * 100 / goal.cycles.len();
    Some(format!(
        "  evals: {}; keep rate {rate}%; trend {trend} {}",
        standing(run)?,
        sparkline(&goal.history())
    ))
}

pub fn problem(run: &Run, verdict: GoalVerdict) -> Problem {
    let last = run.goal.as_ref().and_then(|goal| goal.cycles.last());
    let (why, kept) = (last.map_or("", |last| &last.why), "the branch holds the best tree");
    match verdict {
        GoalVerdict::Plateau => Problem::new(
            Kind::NotDelivered,
            format!("a plateau: five cycles brought no new best; the last: {why}"),
        )
        .hint(format!("{kept}; the same command tries five more, and takes another --target or --scope")),
        GoalVerdict::Ceiling => Problem::new(Kind::Budget, "the goal has had all its cycles")
            .hint(format!("{kept}; run the same command with a higher --max-cycles")),
        _ if last.is_some_and(|last| last.outcome == CycleOutcome::Blocked) => {
            Problem::new(Kind::Blocked, format!("the worker says: {why}"))
                .hint(format!("{kept}; settle that in the worktree, and run the same command again"))
        }
        _ => Problem::new(
            Kind::Blocked,
            format!("five cycles in a row could not be measured; the last: {why}"),
        )
        .hint(format!("{kept}; mend the cause, and run the same command again")),
    }
}

/// One line for each of the latest cycles, for the next worker.
pub fn tried(goal: &Goal, most: usize) -> Vec<String> {
    let line = |(n, it): (usize, &GoalCycle)| {
        format!("{}. [{}; {}] {} {}", n + 1, it.outcome, figure(it.value), it.idea, it.why).trim_end().into()
    };
    goal.cycles.iter().enumerate().skip(goal.cycles.len().saturating_sub(most)).map(line).collect()
}

/// The report's files, by their names in `.autopilot/`.
pub fn files(run: &Run) -> Vec<(String, String)> {
    let Some((goal, spec)) = parts(run) else { return Vec::new() };
    let mut files = Vec::from_iter(markdown(run).map(|page| ("goal-report.md".into(), page)));
    if goal.start.is_some() {
        let rows: String = rows(goal).map(|row| row.join("\t") + "\n").collect();
        files.push(("goal-results.tsv".into(), format!("cycle\thop\tvalue\tfate\tidea\twhy\n{rows}")));
        files.push(("goal-chart.svg".into(), chart(goal)));
    }
    let plans = plans(
        goal.report.as_deref().filter(|_| spec.archetype == Archetype::WhatToBuild).unwrap_or_default(),
    );
    files.into_iter().chain(plans).collect()
}

/// The name of the first plan that a report left, in `.autopilot/`.
pub fn first_plan(run: &Run) -> Option<String> {
    files(run).into_iter().map(|(name, _)| name).find(|name| name.starts_with("plans/"))
}

/// The sections of a report that are headed `# Plan: …`, each as a plan file.
fn plans(report: &str) -> impl Iterator<Item = (String, String)> {
    let plan = |(section, n): (&str, usize)| {
        let name = text::slug(text::head(section.lines().next().unwrap_or_default(), 50));
        (
            format!("plans/{n}-{name}").trim_end_matches('-').to_owned() + ".md",
            format!("# {}\n", section.trim()),
        )
    };
    text::pattern!(r"(?m)^# Plan: ").split(report).skip(1).take(10).zip(1..).map(plan)
}

pub fn markdown(run: &Run) -> Option<String> {
    let (goal, spec) = parts(run)?;
    let mut page = format!("# {}\n\n", prose(&run.title(), 200));
    if spec.archetype == Archetype::Document {
        let (note, commit) =
            run.attempts.iter().rev().find_map(|it| it.accepted()).map(|it| (&it.note, &run.head))?;
        let _ = writeln!(page, "The documentation is in {} on {}.", text::short(commit), run.branch);
        if !note.is_empty() {
            let _ = writeln!(page, "\nThe worker says: “{}”", prose(note, 4000));
        }
        return Some(page);
    }
    if !spec.archetype.loops() {
        return goal.report.clone();
    }
    let verdict = run.goal_verdict().map_or("unfinished".into(), |verdict| verdict.to_string());
    let _ = write!(
        page,
        "**{verdict}**: {}.\n\nDone when: {}.\n\n![The value in each cycle](goal-chart.svg)\n\n",
        standing(run)?,
        spec.predicate()
    );
    page += "| Cycle | Hop | Value | Fate | The worker's idea | Why not |\n|---|---|---|---|---|---|\n";
    for row in rows(goal) {
        let _ = writeln!(page, "| {} |", row.map(|cell| cell.replace('|', "\\|")).join(" | "));
    }
    Some(page)
}

fn rows(goal: &Goal) -> impl Iterator<Item = [String; 6]> {
    let start =
        goal.start.iter().map(|start| ["0", "", &figure(start.figure()), "start", "", ""].map(String::from));
    let row = |(it, n): (&GoalCycle, usize)| {
        [
            n.to_string(),
            it.approach.to_string(),
            figure(it.value),
            it.outcome.to_string(),
            it.idea.clone(),
            it.why.clone(),
        ]
    };
    start.chain(goal.cycles.iter().zip(1..).map(row))
}

/// A line through the trees that were kept, and a ring for each that was not. It holds only numbers.
fn chart(goal: &Goal) -> String {
    let (history, mut line, mut marks) = (goal.history(), String::new(), String::new());
    let (share, last) = (scale(&history), history.len().max(2) - 1);
    for (n, value) in history.iter().enumerate().filter_map(|(n, value)| Some((n, (*value)?))) {
        let (x, y) = (80.0 + 540.0 * n as f64 / last as f64, 220.0 - 200.0 * share(value));
        let is_kept = n == 0 || kept(&goal.cycles[n - 1..n]) == 1;
        let paint = if is_kept { r##"fill="#1a7f37""## } else { r##"fill="white" stroke="#cf222e""## };
        let _ = writeln!(
            marks,
            r#"<circle cx="{x:.1}" cy="{y:.1}" r="4" {paint}><title>cycle {n}: {value}</title></circle>"#
        );
        if is_kept {
            let _ = write!(line, "{x:.1},{y:.1} ");
        }
    }
    let (low, high) = (
        history.iter().flatten().copied().reduce(f64::min),
        history.iter().flatten().copied().reduce(f64::max),
    );
    let (low, high) = (figure(low), figure(high));
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 260" font-family="sans-serif" font-size="12">
<rect width="640" height="260" fill="white"/>
<path d="M70 10V230H630" fill="none" stroke="#888"/>
<g text-anchor="end"><text x="64" y="24">{high}</text><text x="64" y="224">{low}</text><text x="624" y="248">cycle {last}</text></g>
<text x="76" y="248">0</text>
<polyline points="{line}" fill="none" stroke="#1a7f37" stroke-width="2"/>
{marks}</svg>
"##
    )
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
