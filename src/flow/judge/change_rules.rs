//! Holds a change to the rules, with the paths that this run locks and allows.

use anyhow::Result;

use super::halt::Halt;
use crate::config::Globs;
use crate::flow::checks;
use crate::flow::context::RunContext;
use crate::gate;
use crate::gate::change::{Change, is_test_path};
use crate::gate::flags::TestChanges;
use crate::gate::rules::{self, Rules, Violation};
use crate::model::{Attempt, Subject, TreeId};

/// Checks each file that differs between the trees `before` and `tree`, and returns how the tests were changed.
/// `drivers_files` were written by the driver, and are not the agent's doing.
pub async fn apply_rules(
    ctx: &RunContext,
    attempt: &Attempt,
    before: &TreeId,
    tree: &TreeId,
    drivers_files: &[String],
) -> Result<TestChanges, Halt> {
    let (mut violations, test_changes) =
        find_violations(ctx, &attempt.subject, before, tree, drivers_files).await?;
    if let Subject::Conflict { paths, .. } = &attempt.subject {
        // `before` already has git's conflict markers, so those that were left show only against the head.
        gate::each_change(&ctx.repo, &attempt.head, tree, |change| {
            let is_left =
                |found: &Violation| paths.contains(&found.path) && !ctx.run().is_waived(&found.id());
            violations.extend(rules::markers(change).filter(is_left));
        })
        .await?;
    }
    match rules::rejection(&violations) {
        Some(rejection) => Err(rejection.into()),
        None => Ok(test_changes),
    }
}

/// Returns the rules that the change breaks and that nobody has waived, and how the change alters the tests.
pub async fn find_violations(
    ctx: &RunContext,
    subject: &Subject,
    before: &TreeId,
    tree: &TreeId,
    drivers_files: &[String],
) -> Result<(Vec<Violation>, TestChanges)> {
    let settings = ctx.settings();
    let (locks, scripts) = checks::locked_scripts(ctx).await?;
    let rules =
        Rules { allowed: &settings.allowed_paths, locked: &settings.locked_paths, scripts: &locks.paths };
    let scope = checks::scope_for(&ctx.run(), subject);
    let private_folders = private_folders(ctx);

    let mut violations = Vec::new();
    let mut test_changes = TestChanges::default();
    gate::each_change(&ctx.repo, before, tree, |change| {
        if drivers_files.iter().any(|path| path == change.path()) {
            return;
        }
        // A file with a locked recipe counts as locked only when that recipe is altered.
        let broken = match locks.recipes.iter().find(|recipe| recipe.is_altered_by(change)) {
            Some(recipe) => Rules { scripts: std::slice::from_ref(&recipe.file), ..rules }.check(change),
            None => rules.check(change),
        };
        // A file is reported for one cause, so that one waiver lets the file through.
        if broken.is_empty() {
            violations.extend(outside_scope(change, &scope));
        }
        violations.extend(broken);
        violations.extend(rules::local_path(change, &private_folders));
        test_changes.add(change, &scripts);
    })
    .await?;

    let mut bases = vec![ctx.run().base.commit.clone()];
    if let Subject::Conflict { base, .. } = subject {
        bases.push(base.clone());
    }
    violations.extend(gate::secrets::in_change(&ctx.repo, before, tree, &bases).await?);
    violations.retain(|violation| !ctx.run().is_waived(&violation.id()));
    Ok((violations, test_changes))
}

/// A goal's scope names the source to improve. A new test file may lie anywhere, since a change needs its tests.
fn outside_scope(change: &Change, scope: &Globs) -> Vec<Violation> {
    let is_new_test = change.old.is_none() && is_test_path(change.path());
    if scope.is_empty() || is_new_test {
        return Vec::new();
    }
    Rules { allowed: scope, locked: &Globs::default(), scripts: &[] }.check(change)
}

/// The checkouts that lie below the user's home, whose paths must not be committed. A folder elsewhere, such as
/// `/usr/src/app`, may be the project's own choice.
fn private_folders(ctx: &RunContext) -> Vec<String> {
    let Some(home) = dirs::home_dir().filter(|home| home.parent().is_some()) else { return Vec::new() };
    let checkouts = [ctx.run().worktree.clone(), ctx.repo.main.clone()];
    let private = checkouts.into_iter().filter(|top| top.starts_with(&home) && *top != home);
    private.map(|top| top.to_string_lossy().into_owned()).collect()
}
