//! What a goal's workers may not change: all that measures, and all outside the scope.

use std::collections::{BTreeSet, VecDeque};

use anyhow::Result;

use crate::config::{Globs, Value};
use crate::flow::context::RunContext;
use crate::gate::change::is_test_path;
use crate::gate::instruments::{self, Recipe};
use crate::gate::scripts;
use crate::model::goal::{Archetype, Goal, GoalSpec};
use crate::model::{Run, Subject, text};
use crate::report::terminal;

#[derive(Default)]
pub struct Locks {
    pub paths: Vec<String>,
    pub recipes: Vec<Recipe>,
    /// Shell scripts that may measure, or may be the program. A change to one is flagged.
    pub watched: Vec<String>,
}

/// The scripts that measure, in any language, and the acceptance tests. A file that the scope names in
/// full is the thing to be improved.
pub async fn goal_locks(ctx: &RunContext) -> Result<Locks> {
    let run = ctx.run();
    let goal = run.goal.as_ref().and_then(|goal| Some((goal, goal.spec.as_ref()?)));
    let Some((goal, spec)) = goal else { return Ok(Locks::default()) };
    let is_freed = |path: &str| spec.terms.scope().iter().any(|glob| glob.trim_start_matches("./") == path);
    let read = async |path: &str| -> Result<Option<String>> {
        let content = if is_freed(path) { None } else { ctx.repo.file(&run.head, path).await? };
        Ok(content.map(|bytes| text::decode(&bytes).unwrap_or_default()))
    };
    let (mut locks, mut seen) = (Locks::default(), BTreeSet::new());
    let named: Vec<String> = spec.terms.commands().flat_map(|command| scripts::run_by(command)).collect();
    let mut queue = VecDeque::from(named.clone());
    // What is broken may be the very recipe of the check.
    let mends = matches!(spec.archetype, Archetype::FixBroken | Archetype::ShipReady);
    let fixed = spec.terms.commands().filter(|own| !mends || spec.terms.check.as_ref() != Some(own));
    for recipe in fixed.flat_map(|command| Recipe::run_by(command)).collect::<Vec<_>>() {
        if let Some(body) = read(&recipe.file).await?.and_then(|text| recipe.body(&text)) {
            queue.extend(instruments::run_from(&recipe.file, &body));
            locks.recipes.push(recipe);
        }
    }
    while let Some(path) = queue.pop_front() {
        // The ratchet judges the tests that a script runs.
        let is_named = named.contains(&path);
        if !seen.insert(path.clone()) || (!is_named && is_test_path(&path)) {
            continue;
        }
        let Some(text) = read(&path).await? else { continue };
        let is_shell = scripts::is_own_shell_script(&path, text.as_bytes());
        if is_named || instruments::is_helper(&path) {
            let reached = if is_shell { instruments::run_from } else { instruments::imported_by };
            queue.extend(reached(&path, &text));
            locks.paths.push(path);
        } else if is_shell {
            locks.watched.push(path);
        }
    }
    let found = found_at_the_start(ctx, goal, spec, &locks.paths).await?;
    locks.paths.extend(found.into_iter().filter(|path| !is_freed(path)));
    locks.paths.extend(goal.tests.iter().flatten().cloned());
    locks.paths.sort();
    locks.paths.dedup();
    Ok(locks)
}

/// A metric's benchmarks, and the acceptance tests that a person wrote for a feature.
async fn found_at_the_start(
    ctx: &RunContext,
    goal: &Goal,
    spec: &GoalSpec,
    scripts: &[String],
) -> Result<Vec<String>> {
    let base = ctx.run().base.commit.clone();
    let paths = ctx.repo.paths(&base).await?;
    let mut found = Vec::new();
    if let Some(metric) = &spec.terms.metric {
        found.extend(instruments::benchmarks(metric, scripts, &paths));
    }
    if let Some((check, start)) = spec.terms.check.as_ref().zip(goal.start.as_ref())
        && spec.archetype == Archetype::BuildFeature
        && !spec.tests_first
    {
        found.extend(instruments::tests_named(&format!("{check}\n{}", start.output), &paths));
    }
    Ok(found.into_iter().cloned().collect())
}

/// Before a worker is paid, a person can see that the goal's own subject is out of its reach.
pub async fn show_reach(ctx: &RunContext) -> Result<()> {
    let (locks, head) = (goal_locks(ctx).await?, ctx.run().head.clone());
    let all: Vec<String> =
        locks.paths.into_iter().chain(locks.recipes.iter().map(Recipe::to_string)).collect();
    if !all.is_empty() {
        let listed = text::line(&text::list(&all, 8, ", "), 600);
        terminal::show(&format!("  locked, unless --scope names the file in full: {listed}"));
    }
    let scope = scope(&ctx.run());
    if !scope.is_empty() && !ctx.repo.paths(&head).await?.iter().any(|path| scope.matches(path)) {
        let globs = text::line(&scope.patterns.join(", "), 300);
        tracing::warn!("the scope, {globs}, matches no file, so only new files can be kept; see --scope");
    }
    Ok(())
}

/// Empty for all paths. A merge brings in what it must.
pub fn scope_for(run: &Run, subject: &Subject) -> Globs {
    if matches!(subject, Subject::Conflict { .. }) { Globs::default() } else { scope(run) }
}

fn scope(run: &Run) -> Globs {
    let spec = run.goal.as_ref().and_then(|goal| goal.spec.as_ref());
    spec.and_then(|spec| Globs::parse(&spec.terms.scope().join("\n")).ok()).unwrap_or_default()
}
