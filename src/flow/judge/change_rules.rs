//! Holds a change to the rules, with the paths that this run locks and allows.

use anyhow::Result;

use super::halt::Halt;
use crate::flow::checks;
use crate::flow::context::RunContext;
use crate::gate::change::{Change, is_test_path};
use crate::gate::flags::Survey;
use crate::gate::rules::{self, Rules};
use crate::gate::{self};
use crate::model::{Attempt, Subject};

/// `own` are the files that the driver wrote.
pub async fn apply_rules(
    ctx: &RunContext,
    attempt: &Attempt,
    before: &str,
    tree: &str,
    own: &[String],
) -> Result<Survey, Halt> {
    let (settings, (locks, scripts)) = (ctx.settings(), checks::locked_scripts(ctx).await?);
    let rules =
        Rules { allowed: &settings.allowed_paths, locked: &settings.locked_paths, scripts: &locks.paths };
    let (scope, none) = (checks::scope_for(&ctx.run(), &attempt.subject), Default::default());
    let in_scope = Rules { allowed: &scope, locked: &none, scripts: &[] };
    // A scope names the source to improve, and no change is complete without its tests.
    let is_free = |change: &Change| scope.is_empty() || (change.old.is_none() && is_test_path(change.path()));
    let conflicts = if let Subject::Conflict { paths, .. } = &attempt.subject { &paths[..] } else { &[] };
    let (mut violations, mut survey) = (Vec::new(), Survey::default());
    let private_folders = private_folders(ctx);
    gate::each_change(&ctx.repo, before, tree, |change| {
        if !own.iter().any(|path| path == change.path()) {
            let altered = locks.recipes.iter().find(|recipe| recipe.is_altered_by(change));
            let broken = match altered {
                Some(recipe) => Rules { scripts: std::slice::from_ref(&recipe.file), ..rules }.check(change),
                None => rules.check(change),
            };
            let is_otherwise_fine = broken.is_empty() && !is_free(change);
            violations.extend(if is_otherwise_fine { in_scope.check(change) } else { broken });
            violations.extend(rules::local_path(change, &private_folders));
            survey.add(change, &scripts);
        }
    })
    .await?;
    if !conflicts.is_empty() {
        // Git's own markers are in the tree that the change is measured against.
        gate::each_change(&ctx.repo, &attempt.head, tree, |change| {
            violations.extend(rules::markers(change).filter(|found| conflicts.contains(&found.path)));
        })
        .await?;
    }
    let mut bases = vec![ctx.run().base.commit.clone()];
    if let Subject::Conflict { base, .. } = &attempt.subject {
        bases.push(base.clone());
    }
    violations.extend(gate::secrets::in_change(&ctx.repo, before, tree, &bases).await?);
    violations.retain(|violation| !ctx.run().is_waived(&violation.id()));
    rules::rejection(&violations).map_or(Ok(survey), |rejection| Err(rejection.into()))
}

/// The checkouts below the user's home. A folder elsewhere, such as `/usr/src/app`, may be the project's own choice.
fn private_folders(ctx: &RunContext) -> Vec<String> {
    let Some(home) = dirs::home_dir().filter(|home| home.parent().is_some()) else { return Vec::new() };
    let checkouts = [ctx.run().worktree.clone(), ctx.repo.main.clone()];
    let private = checkouts.into_iter().filter(|top| top.starts_with(&home) && *top != home);
    private.map(|top| top.to_string_lossy().into_owned()).collect()
}
