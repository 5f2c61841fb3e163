//! Holds a change to the rules, with the paths that this run locks and allows.

use std::collections::BTreeSet;

use anyhow::Result;

use super::driver::Driver;
use super::goal_locks::Locks;
use super::judge::Halt;
use crate::gate::change::{Change, is_test_path};
use crate::gate::flags::Survey;
use crate::gate::rules::{self, Rules};
use crate::gate::{self, scripts};
use crate::model::{Attempt, Subject};

impl Driver {
    /// `own` are the files that the driver wrote.
    pub(super) async fn apply_rules(
        &self,
        attempt: &Attempt,
        before: &str,
        tree: &str,
        own: &[String],
    ) -> Result<Survey, Halt> {
        let (settings, (locks, scripts)) = (self.settings(), self.scripts().await?);
        let rules =
            Rules { allowed: &settings.allowed_paths, locked: &settings.locked_paths, scripts: &locks.paths };
        let (scope, none) = (self.scope_for(&attempt.subject), Default::default());
        let in_scope = Rules { allowed: &scope, locked: &none, scripts: &[] };
        // A scope names the source to improve, and no change is complete without its tests.
        let is_free =
            |change: &Change| scope.is_empty() || (change.old.is_none() && is_test_path(change.path()));
        let conflicts = if let Subject::Conflict { paths, .. } = &attempt.subject { &paths[..] } else { &[] };
        let (mut violations, mut survey) = (Vec::new(), Survey::default());
        let private_folders = self.private_folders();
        gate::each_change(&self.repo, before, tree, |change| {
            if !own.iter().any(|path| path == change.path()) {
                let altered = locks.recipes.iter().find(|recipe| recipe.is_altered_by(change));
                let broken = match altered {
                    Some(recipe) => {
                        Rules { scripts: std::slice::from_ref(&recipe.file), ..rules }.check(change)
                    }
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
            gate::each_change(&self.repo, &attempt.head, tree, |change| {
                violations.extend(rules::markers(change).filter(|found| conflicts.contains(&found.path)));
            })
            .await?;
        }
        let mut bases = vec![self.run().base.commit.clone()];
        if let Subject::Conflict { base, .. } = &attempt.subject {
            bases.push(base.clone());
        }
        violations.extend(gate::secrets::in_change(&self.repo, before, tree, &bases).await?);
        violations.retain(|violation| !self.run().is_waived(&violation.id()));
        rules::rejection(&violations).map_or(Ok(survey), |rejection| Err(rejection.into()))
    }

    /// The checkouts below the user's home. A folder elsewhere, such as `/usr/src/app`, may be the project's own choice.
    fn private_folders(&self) -> Vec<String> {
        let Some(home) = dirs::home_dir().filter(|home| home.parent().is_some()) else { return Vec::new() };
        let checkouts = [self.run().worktree.clone(), self.repo.main.clone()];
        let private = checkouts.into_iter().filter(|top| top.starts_with(&home) && *top != home);
        private.map(|top| top.to_string_lossy().into_owned()).collect()
    }

    /// What is locked, and all the scripts that a check runs.
    pub(super) async fn scripts(&self) -> Result<(Locks, Vec<String>)> {
        let run = self.run();
        let commands = [&run.commands.verify, &run.commands.task_verify, &run.commands.demo];
        let mut all: Vec<String> =
            commands.into_iter().flatten().flat_map(|command| scripts::run_by(command)).collect();
        let mut locks = self.goal_locks().await?;
        for path in &all {
            let content = self.repo.file(&run.base.commit, path).await?;
            if content.is_some_and(|content| scripts::is_own_shell_script(path, &content))
                && !locks.paths.contains(path)
            {
                locks.paths.push(path.clone());
            }
        }
        // A criterion may well run the program that the plan is about, which in other languages is no checker.
        for path in run
            .criterion_commands
            .values()
            .flatten()
            .flat_map(|command| scripts::run_by(command))
            .collect::<BTreeSet<_>>()
        {
            let is_checker = |content: Vec<u8>| {
                scripts::is_own_shell_script(&path, &content) || scripts::is_named_as_checker(&path)
            };
            if self.repo.file(&run.head, &path).await?.is_some_and(is_checker) {
                all.push(path);
            }
        }
        all.append(&mut locks.watched);
        Ok((locks, all))
    }
}
