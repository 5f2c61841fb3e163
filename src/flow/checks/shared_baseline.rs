//! Shares a baseline between the runs of a repository that have the same base, commands and environment.
//!
//! Only a pass is shared, so a shared baseline can excuse no failure. It can blame no change either, because the run
//! takes its own baseline as soon as a change looks worse than the shared one.

use std::fs;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::run::{Checked, recall, unmask};
use crate::flow::context::RunContext;
use crate::gate::ratchet::{self, AttemptFacts, RatchetVerdict, TestRun};
use crate::git;
use crate::model::{Check, Event, Purpose, Run, TreeId};
use crate::process::{self, files, interrupt};
use crate::report::terminal;
use crate::store::Store;
use crate::store::baselines::{Baselines, Entry};

/// Installed tools and services may change unseen, so a baseline is shared only for this long.
const MAX_AGE: Duration = Duration::from_secs(3600);
/// The longest wait for another run that is taking the same baseline. That run may be suspended.
const MAX_WAIT: Duration = Duration::from_secs(600);

/// The variables that differ between shells or between runs, and say nothing about how tests behave.
const INCIDENTAL: &str = "_ PWD OLDPWD SHLVL COLUMNS LINES COMPOSE_PROJECT_NAME GPG_TTY STY WINDOW WINDOWID \
    TERM_SESSION_ID ITERM_SESSION_ID SECURITYSESSIONID INVOCATION_ID JOURNAL_STREAM";
/// The prefixes of further such variables. The settings that matter are part of the digest in their own right.
const INCIDENTAL_PREFIXES: [&str; 9] = [
    "AUTOPILOT_",
    "SSH_",
    "TMUX",
    "XDG_SESSION_",
    "GNOME_TERMINAL_",
    "KITTY_",
    "WEZTERM_",
    "VSCODE_",
    "ZELLIJ",
];

/// Returns another run's pass of `command` on the base, or else the result of `take`, which runs the command there.
pub async fn share(
    ctx: &RunContext,
    command: &str,
    take: impl AsyncFnOnce() -> Result<Checked>,
) -> Result<Checked> {
    let run = ctx.run();
    // An agent may have left ignored files in the worktree, and a result that depends on them is this run's alone.
    // The base of a person's branch is checked in a fresh checkout.
    let is_untouched = run.head == run.base.commit || run.source_branch().is_some();
    if !ctx.settings().share_baseline || !is_untouched || !run.calls.is_empty() {
        return take().await;
    }
    let tree = ctx.repo.tree(&run.base.commit).await?;
    let baselines = Baselines::of(&ctx.repo);
    let digest = digest(ctx, command)?;
    let on_busy = |waited| {
        terminal::doing("waiting", "for another run's baseline");
        ensure!(waited < MAX_WAIT.min(ctx.settings().check_timeout), "the other run is taking too long");
        interrupt::check()
    };
    // Without the lock, the baseline is at worst taken twice.
    let lock = baselines.lock(&digest, on_busy).await.ok();
    interrupt::check()?;
    if let Some(entry) = baselines.find(&digest, MAX_AGE) {
        // If this entry is of no use, the next will probably be of none either, so nobody should wait for it.
        drop(lock);
        if let Some(adopted) = adopt(ctx, &entry, command, &tree)? {
            return Ok(adopted);
        }
    }
    let checked = take().await?;
    if let Err(error) = baselines.add(&digest, &run.name, checked.id) {
        tracing::debug!("cannot share the baseline: {error:#}");
    }
    Ok(checked)
}

/// Whether `after` would be compared with a shared baseline of `command`, and would not simply be accepted.
pub fn is_in_doubt(ctx: &RunContext, command: &str, after: &TestRun) -> bool {
    let run = ctx.run();
    let Some(check) = run.last_accepted.get(command).and_then(|accepted| run.check(accepted.check)) else {
        return false;
    };
    if check.shared_by.is_none() {
        return false;
    }
    let Some(shared) = recall(ctx, check.id) else { return true };
    let verdict = ratchet::judge(&shared.test_run, after, AttemptFacts::default());
    !matches!(verdict, RatchetVerdict::Accepted { flags, .. } if flags.is_empty())
}

/// Records the check that `entry` names as this run's baseline, if its run's ledger vouches for it.
fn adopt(ctx: &RunContext, entry: &Entry, command: &str, tree: &TreeId) -> Result<Option<Checked>> {
    let store = Store::of_run_or_check(&ctx.repo, &entry.run);
    let Ok(Some(other)) = store.read() else { return Ok(None) };
    let Some(check) = steady_pass(&other, entry.check, command, tree) else { return Ok(None) };
    let file = store.results(check.id);
    let Ok(stored) = fs::read(&file) else { return Ok(None) };
    let Ok(test_run) = serde_json::from_slice::<TestRun>(&stored) else { return Ok(None) };
    if !files::is_younger_than(&file, MAX_AGE)
        || !test_run.is_green()
        || test_run.results.counts != check.counts
    {
        return Ok(None);
    }
    let id = ctx.run().checks.len() + 1;
    files::replace(&ctx.recorder.store().results(id), stored)?;
    ctx.record(Event::CheckRan {
        check: Check { id, shared_by: Some(other.name.clone()), ..check.clone() },
    })?;
    Ok(Some(Checked { id, test_run, ..Checked::default() }))
}

/// Returns check `id` of `run`, if it is that run's own baseline of `command` on `tree`, and the run has never seen the
/// command fail there.
fn steady_pass<'a>(run: &'a Run, id: usize, command: &str, tree: &TreeId) -> Option<&'a Check> {
    let check = run.check(id)?;
    let is_own_baseline = check.purpose == Purpose::Baseline && check.shared_by.is_none();
    let is_same = check.command == command && check.tree == *tree;
    let has_failed = run.checks_of(command).any(|other| other.tree == *tree && !other.passed());
    if is_own_baseline && is_same && !has_failed { Some(check) } else { None }
}

/// Returns a digest of all that the result of `command` on the base is known to depend on.
fn digest(ctx: &RunContext, command: &str) -> Result<String> {
    let run = ctx.run();
    let settings = ctx.settings();
    let mut variables = process::passed_on();
    variables.retain(|name, _| !is_incidental(name));
    let mut local_files = Vec::new();
    for path in &ctx.worktree.local_files()?.paths {
        let metadata = ctx.repo.main.join(path).metadata().ok();
        local_files.push((path, metadata.map(|metadata| (metadata.len(), metadata.modified().ok()))));
    }
    let commands =
        (unmask(&settings, command), &settings.setup_cmd, &settings.worktree_cmd, &run.commands.reports);
    let all = (
        env!("CARGO_PKG_VERSION"),
        &run.base.commit,
        commands,
        settings.check_sandbox,
        ctx.repo.distrusts_checkouts(),
        variables,
        local_files,
    );
    git::digest(format!("{all:?}").as_bytes())
}

fn is_incidental(name: &str) -> bool {
    INCIDENTAL.split(' ').any(|known| known == name)
        || INCIDENTAL_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_runs_own_steady_pass_is_shared() {
        let tree = TreeId::default();
        let pass = Check {
            id: 1,
            purpose: Purpose::Baseline,
            command: "test".into(),
            tree: tree.clone(),
            exit: Some(0),
            seconds: 1.0,
            counts: None,
            named: false,
            sandboxed: false,
            shared_by: None,
        };
        let failed_later = Check { id: 2, purpose: Purpose::BaseAgain, exit: Some(1), ..pass.clone() };
        for (checks, is_shared) in [
            (vec![pass.clone()], true),
            (vec![], false),
            (vec![Check { exit: Some(1), ..pass.clone() }], false),
            (vec![Check { purpose: Purpose::Attempt, ..pass.clone() }], false),
            (vec![Check { command: "true".into(), ..pass.clone() }], false),
            (vec![Check { shared_by: Some("other".into()), ..pass.clone() }], false),
            (vec![pass.clone(), failed_later], false),
        ] {
            let run = Run { checks, ..Run::default() };
            assert_eq!(steady_pass(&run, 1, "test", &tree).is_some(), is_shared, "{:?}", run.checks);
        }
    }
}
