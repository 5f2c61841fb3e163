//! What a goal's workers may not change: the files that measure the goal, and the files outside its scope.

use std::collections::{BTreeSet, VecDeque};

use anyhow::Result;

use crate::config::{Globs, Value};
use crate::flow::context::RunContext;
use crate::gate::change::is_test_path;
use crate::gate::measuring_files::{self, Recipe};
use crate::gate::scripts;
use crate::model::goal::{Archetype, Goal, GoalSpec};
use crate::model::{CommitId, Run, Subject, text};
use crate::report::terminal;

#[derive(Default)]
pub struct Locks {
    /// The files that a worker may not change.
    pub paths: Vec<String>,
    /// The recipes, such as targets of a Makefile, that a worker may not change.
    pub recipes: Vec<Recipe>,
    /// Shell scripts that may measure the goal, or may be the program to improve. A change to one is only flagged.
    pub watched: Vec<String>,
}

/// Returns what measures the run's goal: its scripts in any language, their recipes, its benchmarks and its
/// acceptance tests. A file that the scope names in full is the thing to be improved, and is not locked.
pub async fn goal_locks(ctx: &RunContext) -> Result<Locks> {
    let run = ctx.run();
    let mut locks = Locks::default();
    let Some(goal) = &run.goal else { return Ok(locks) };
    let Some(spec) = &goal.spec else { return Ok(locks) };

    let mut run_by_recipes = Vec::new();
    for recipe in recipes_to_lock(spec) {
        let Some(file) = read_lockable(ctx, &run.head, spec, &recipe.file).await? else { continue };
        let Some(body) = recipe.body(&file) else { continue };
        run_by_recipes.extend(measuring_files::run_from(&recipe.file, &body));
        locks.recipes.push(recipe);
    }
    lock_scripts(ctx, &run.head, spec, run_by_recipes, &mut locks).await?;
    let in_base = benchmarks_and_tests(ctx, goal, spec, &locks.paths).await?;
    locks.paths.extend(in_base.into_iter().filter(|path| !is_named_by_scope(spec, path)));
    locks.paths.extend(goal.tests.iter().flatten().cloned());
    locks.paths.sort();
    locks.paths.dedup();
    Ok(locks)
}

/// Shows what is locked, and warns of a scope that matches no file. The user can then see, before a worker is paid,
/// that the worker may not change what the goal is about.
pub async fn show_locks_and_scope(ctx: &RunContext) -> Result<()> {
    let locks = goal_locks(ctx).await?;
    let mut locked = locks.paths;
    locked.extend(locks.recipes.iter().map(Recipe::to_string));
    if !locked.is_empty() {
        let listed = text::line(&text::list(&locked, 8, ", "), 600);
        terminal::show(&format!("  locked, unless --scope names the file in full: {listed}"));
    }
    let head = ctx.run().head.clone();
    let scope = scope(&ctx.run());
    if !scope.is_empty() && !ctx.repo.paths(&head).await?.iter().any(|path| scope.matches(path)) {
        let globs = text::line(&scope.patterns.join(", "), 300);
        tracing::warn!("the scope, {globs}, matches no file, so only new files can be kept; see --scope");
    }
    Ok(())
}

/// Returns the paths that an attempt at `subject` may change. No globs means any path. The resolution of a merge
/// conflict has no scope, since the base may have changed any file.
pub fn scope_for(run: &Run, subject: &Subject) -> Globs {
    if matches!(subject, Subject::Conflict { .. }) { Globs::default() } else { scope(run) }
}

fn scope(run: &Run) -> Globs {
    let Some(spec) = run.goal.as_ref().and_then(|goal| goal.spec.as_ref()) else { return Globs::default() };
    Globs::parse(&spec.terms.scope().join("\n")).unwrap_or_default()
}

fn is_named_by_scope(spec: &GoalSpec, path: &str) -> bool {
    spec.terms.scope().iter().any(|glob| glob.trim_start_matches("./") == path)
}

/// Returns the recipes that the goal's commands run. A goal that fixes something may change its check's recipe,
/// since that recipe may be what is broken.
fn recipes_to_lock(spec: &GoalSpec) -> Vec<Recipe> {
    let fixes_something = matches!(spec.archetype, Archetype::FixBroken | Archetype::ShipReady);
    let mut recipes = Vec::new();
    for command in spec.terms.commands() {
        if fixes_something && spec.terms.check.as_ref() == Some(command) {
            continue;
        }
        recipes.extend(Recipe::run_by(command));
    }
    recipes
}

/// Locks the scripts that the goal's commands name, and the helpers that those scripts or the recipes reach. Any
/// other shell script that they reach is watched.
async fn lock_scripts(
    ctx: &RunContext,
    head: &CommitId,
    spec: &GoalSpec,
    run_by_recipes: Vec<String>,
    locks: &mut Locks,
) -> Result<()> {
    let named: Vec<String> = spec.terms.commands().flat_map(|command| scripts::run_by(command)).collect();
    let mut queue: VecDeque<String> = named.iter().cloned().chain(run_by_recipes).collect();
    let mut seen = BTreeSet::new();
    while let Some(path) = queue.pop_front() {
        if !seen.insert(path.clone()) {
            continue;
        }
        let is_named = named.contains(&path);
        // The tests that a script runs need no lock, because the ratchet judges them.
        if !is_named && is_test_path(&path) {
            continue;
        }
        let Some(script) = read_lockable(ctx, head, spec, &path).await? else { continue };
        let is_shell = scripts::is_own_shell_script(&path, script.as_bytes());
        if is_named || measuring_files::is_helper(&path) {
            if is_shell {
                queue.extend(measuring_files::run_from(&path, &script));
            } else {
                queue.extend(measuring_files::imported_by(&path, &script));
            }
            locks.paths.push(path);
        } else if is_shell {
            locks.watched.push(path);
        }
    }
    Ok(())
}

/// Reads a file of the commit `head`. Returns `None` if there is no such file, or the scope names it in full.
async fn read_lockable(
    ctx: &RunContext,
    head: &CommitId,
    spec: &GoalSpec,
    path: &str,
) -> Result<Option<String>> {
    if is_named_by_scope(spec, path) {
        return Ok(None);
    }
    let content = ctx.repo.file(head, path).await?;
    Ok(content.map(|bytes| text::decode_lossy(&bytes)))
}

/// Returns the base's benchmarks for a metric, and the acceptance tests that a person wrote for a feature.
async fn benchmarks_and_tests(
    ctx: &RunContext,
    goal: &Goal,
    spec: &GoalSpec,
    scripts: &[String],
) -> Result<Vec<String>> {
    let base = ctx.run().base.commit.clone();
    let paths = ctx.repo.paths(&base).await?;
    let mut found = Vec::new();
    if let Some(metric) = &spec.terms.metric {
        found.extend(measuring_files::benchmarks(metric, scripts, &paths));
    }
    if let Some(check) = &spec.terms.check
        && let Some(start) = &goal.start
        && spec.archetype == Archetype::BuildFeature
        && !spec.tests_first
    {
        found.extend(measuring_files::tests_named(&format!("{check}\n{}", start.output), &paths));
    }
    Ok(found.into_iter().cloned().collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::TreeId;
    use crate::model::goal::GoalTerms;

    fn spec(scope: &[&str]) -> GoalSpec {
        let scope = Some(scope.iter().map(|glob| glob.to_string()).collect());
        GoalSpec { terms: GoalTerms { scope, ..GoalTerms::default() }, ..GoalSpec::default() }
    }

    #[test]
    fn the_scope_limits_every_attempt_but_a_merge() {
        let tasks = Subject::Tasks { keys: Vec::new() };
        let conflict =
            Subject::Conflict { base: CommitId::default(), tree: TreeId::default(), paths: Vec::new() };
        let cases = [
            (None, &tasks, vec![]),
            (Some(spec(&[])), &tasks, vec![]),
            (Some(spec(&["src/**", "lib/*.py"])), &tasks, vec!["src/**", "lib/*.py"]),
            (Some(spec(&["src/**"])), &conflict, vec![]),
        ];
        for (spec, subject, expected) in cases {
            let mut goal = Goal::default();
            goal.spec = spec;
            let run = Run { goal: Some(goal), ..Run::default() };
            assert_eq!(scope_for(&run, subject).patterns, expected, "{subject:?}");
        }
    }

    #[test]
    fn only_its_full_name_unlocks_a_file() {
        for (glob, expected) in [("bench.sh", true), ("./bench.sh", true), ("*.sh", false), ("**", false)] {
            assert_eq!(is_named_by_scope(&spec(&[glob]), "bench.sh"), expected, "{glob}");
        }
    }

    #[test]
    fn a_goal_that_fixes_something_may_change_the_recipe_of_its_check() {
        let terms = GoalTerms {
            check: Some("make test".into()),
            guard: Some("make lint".into()),
            ..GoalTerms::default()
        };
        for (archetype, locks_check) in [(Archetype::BuildFeature, true), (Archetype::FixBroken, false)] {
            let recipes =
                recipes_to_lock(&GoalSpec { archetype, terms: terms.clone(), ..GoalSpec::default() });
            let locks = |target| recipes.iter().any(|recipe| recipe.to_string().contains(target));
            assert_eq!(locks("test"), locks_check);
            assert!(locks("lint"));
        }
    }
}
