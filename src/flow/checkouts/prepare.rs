//! Prepares the run's worktree and its fresh checkouts, and tears checkouts down.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::config::Settings;
use crate::flow::context::{self, OnReset, RunContext};
use crate::git::{Activity, Checkout, Repo};
use crate::model::{CommitId, Event, Problem, Rejection, Run, text};
use crate::process::{self, Job, files, interrupt, secrets};
use crate::services;
use crate::setup::{self, CheckoutSpec, Prepared, SetUpCommand};
use crate::store::views;

/// The variables that tell common test runners how many tests to run at once.
const CONCURRENCY_VARIABLES: [&str; 8] = [
    "RUST_TEST_THREADS",
    "NEXTEST_TEST_THREADS",
    "PYTEST_XDIST_AUTO_NUM_WORKERS",
    "VITEST_MAX_WORKERS",
    "VITEST_MAX_THREADS",
    "VITEST_MAX_FORKS",
    "TURBO_CONCURRENCY",
    "NX_PARALLEL",
];

/// Sets up the run's worktree, and undoes what the set-up command changed in its files. The worktree has to be at
/// the run's head.
pub async fn prepare_worktree(ctx: &RunContext) -> Result<()> {
    let failure = set_up(ctx, ctx.worktree.checkout()?).await?;
    // A settled worktree may hold a person's changes, so it is never reset.
    if ctx.run().unsettled {
        ctx.worktree.reset_to_head(&ctx.recorder, OnReset::Discard).await?;
        if ctx.run().open_attempt().is_none() {
            ctx.record(Event::Settled)?;
        }
    }
    match failure {
        Some(failure) => Err(set_up_problem(&failure).into()),
        None => Ok(()),
    }
}

/// Runs `work` in a fresh checkout of `commit`, and then removes the checkout. If set-up fails, `work` is not run.
///
/// While checks run beside the reviewers, the checkout stays, to serve as a scratch checkout.
pub async fn in_fresh_checkout<T>(
    ctx: &RunContext,
    commit: &CommitId,
    work: impl AsyncFnOnce(&Checkout) -> Result<T>,
) -> Result<Prepared<T>> {
    let path = gate_path(&ctx.run());
    remove_gate_checkout(ctx).await?;
    let working = async {
        match setup::prepare(&ctx.repo, &path, None, commit, &checkout_spec(ctx)?).await? {
            Prepared::Ready(checkout) => {
                let value = work(&checkout).await?;
                if ctx.side_work.is_active.get() {
                    ctx.side_work.checkout.replace(Some((commit.clone(), checkout)));
                }
                Ok(Prepared::Ready(value))
            }
            Prepared::SetUpFailed(failure) => Ok(Prepared::SetUpFailed(failure)),
        }
    };
    let result = working.await;
    let is_kept = ctx.side_work.checkout.borrow().is_some();
    if !is_kept && !must_postpone_teardown(&ctx.settings()) {
        remove_gate_checkout(ctx).await?;
    }
    result
}

/// Returns how every checkout of the run is to be set up.
pub fn checkout_spec(ctx: &RunContext) -> Result<CheckoutSpec<'_>> {
    let run = ctx.run();
    Ok(CheckoutSpec {
        local_files: ctx.worktree.local_files()?,
        command: set_up_command(ctx),
        head: run.head.clone(),
        base: run.base_in_worktree().to_owned(),
        limit: ctx.settings().check_timeout,
        log: Some(context::own_file(&run, "logs/set-up.log")),
        before_command: Box::new(|| ctx.worktree.unsettle(&ctx.recorder)),
    })
}

/// Returns where the run's set-up command comes from. The user's setting wins over a command that is pinned.
pub fn set_up_command(ctx: &RunContext) -> SetUpCommand {
    match &ctx.run().commands.setup {
        Some(pinned) if ctx.settings().setup_cmd.is_none() => SetUpCommand::Given(pinned.command.clone()),
        _ => SetUpCommand::FromSettings(ctx.settings()),
    }
}

/// Sets up one of the run's checkouts. Returns the set-up command's failure, if it failed.
pub async fn set_up(ctx: &RunContext, checkout: &Checkout) -> Result<Option<Rejection>> {
    setup::set_up(&ctx.repo, checkout, &checkout_spec(ctx)?).await
}

/// Turns a failed set-up into an error that ends the start. Use it where no attempt can be blamed for the failure.
pub fn require_set_up<T>(prepared: Prepared<T>) -> Result<T, Problem> {
    match prepared {
        Prepared::Ready(value) => Ok(value),
        Prepared::SetUpFailed(failure) => Err(set_up_problem(&failure)),
    }
}

/// Describes a failed set-up to the user.
pub fn set_up_problem(failure: &Rejection) -> Problem {
    let message = format!("{}\n{}", failure.reason, text::last_lines(&failure.output, 25));
    Problem::failed(message.trim_end())
        .hint("fix the set-up command, or set AUTOPILOT_SETUP_CMD; then run the same command again")
}

/// Whether checkouts have to stay until the next start, because the teardown command cannot run after an interrupt.
pub fn must_postpone_teardown(settings: &Settings) -> bool {
    interrupt::requested() && settings.teardown_cmd.is_some()
}

/// Removes the run's fresh checkout, if there is one.
pub async fn remove_gate_checkout(ctx: &RunContext) -> Result<()> {
    ctx.side_work.checkout.take();
    let path = gate_path(&ctx.run());
    if path.exists() {
        remove(&ctx.repo, &ctx.settings(), &path).await?;
    }
    Ok(())
}

/// Tears a checkout down and deletes it. A failing teardown command only causes a warning.
pub async fn remove(repo: &Repo, settings: &Settings, path: &Path) -> Result<()> {
    if let Some(command) = &settings.teardown_cmd
        && path.is_dir()
    {
        let site = repo.site(path).await?;
        let job = Job::merged_shell(command).at(&site).limit(settings.check_timeout);
        let output = repo.guard(&site, Activity::SetUp, job.output_within(1 << 20)).await?;
        if !output.ok() {
            tracing::warn!("AUTOPILOT_TEARDOWN_CMD failed in {}: {}", path.display(), output.error_text());
        }
    }
    setup::end_servers(path).await;
    repo.remove_worktree(path).await
}

/// Returns the folder for fresh checkouts. It is beside the worktree, so that relative paths out of the project lead to the
/// same places.
pub fn gate_path(run: &Run) -> PathBuf {
    run.worktree.with_file_name(format!("{}.gate", run.name))
}

/// Sets the variables that keep the run's child processes from crowding or colliding with those of other runs. Also
/// learns the secrets of the env files that the settings put into each checkout.
pub fn export_hints(ctx: &RunContext) {
    let settings = ctx.settings();
    let workers = settings.test_concurrency.0.to_string();
    for name in CONCURRENCY_VARIABLES {
        if process::var(name).is_none() {
            process::export(name, &workers);
        }
    }
    process::export("AUTOPILOT_TEST_CONCURRENCY", &workers);
    for path in settings.symlinks.0.iter().chain(&settings.copies.0) {
        // An agent or a test may well print what an env file holds, so its values are masked.
        if path.contains("env") {
            let content = views::read_text(&ctx.repo.main.join(path)).unwrap_or_default();
            secrets::consider_file(&content);
        }
    }
    let project = services::project(&ctx.repo.main, ctx.remote.as_ref());
    services::export_compose_name(&project, &ctx.run());
}

/// Writes the worktree's path to `last-wt` for a person, and to `AUTOPILOT_CD_FILE` for the shell wrapper.
pub fn remember_worktree(state: &Path, worktree: &Path) {
    let line = [worktree.as_os_str().as_encoded_bytes(), b"\n"].concat();
    if let Err(error) = files::replace(&state.join("last-wt"), &line) {
        tracing::warn!("{error:#}");
    }
    move_shell_to(worktree);
}

/// Has the shell wrapper change to `folder` once this command has succeeded.
pub fn move_shell_to(folder: &Path) {
    if let Some(file) = std::env::var_os("AUTOPILOT_CD_FILE") {
        let _ = std::fs::write(file, [folder.as_os_str().as_encoded_bytes(), b"\n"].concat());
    }
}
