//! Gathers what the messages of a run's commits need, and tries a message against the project's hooks.

use anyhow::Result;

use crate::config::Settings;
use crate::flow::context::{OnReset, RunContext, privacy};
use crate::git::Repo;
use crate::model::convention::{Convention, RULE_FOLDERS, may_hold_rules};
use crate::model::{Attempt, CommitId, Problem, Resolution, Step, TreeId, text};
use crate::process::secrets::Published;
use crate::report::commit::{Content, Style};

/// How many of the latest commits show the project's habit.
const HISTORY_LENGTH: usize = 30;
/// The most files that are searched for the project's rules.
const MOST_FILES: usize = 100;

/// Returns the message of the commit that holds the attempt's work, which changed the tree `before` into `after`.
pub async fn message_for(
    ctx: &RunContext,
    attempt: &Attempt,
    before: &TreeId,
    after: &TreeId,
    resolutions: &[Resolution],
) -> Result<Published> {
    let run = ctx.run();
    let paths = changed_paths(ctx, before, after).await?;
    let content = if privacy::hides_ticket(ctx) {
        Content::of_attempt_by_number(&run, &attempt.subject, &paths, resolutions)
    } else {
        Content::of_attempt(&run, &attempt.subject, &paths, resolutions)
    };
    commit_message(ctx, &content).await
}

/// Returns `content` as a commit message in the project's form.
pub async fn commit_message(ctx: &RunContext, content: &Content) -> Result<Published> {
    Ok(style(ctx).await?.message(content))
}

/// Like [`commit_message`], before there is a run. `label` stands where a format has the ticket.
pub async fn message_on(
    repo: &Repo,
    settings: &Settings,
    base: &CommitId,
    label: &str,
    content: &Content,
) -> Result<Published> {
    let convention = read_convention(repo, base).await?;
    Ok(Style { format: settings.commit_format.clone(), convention, ticket: label.into() }.message(content))
}

/// Returns the title of the run's pull request, in the form of the run's commits.
pub async fn pull_request_title(ctx: &RunContext) -> Result<Published> {
    let run = ctx.run();
    let title = if privacy::hides_ticket(ctx) { run.ticket_title() } else { run.title() };
    let before = ctx.repo.tree(&run.base.commit).await?;
    let paths = changed_paths(ctx, &before, &ctx.repo.tree(&run.head).await?).await?;
    Ok(style(ctx).await?.title(&Content::of_pull_request(&run, &title, &paths)))
}

/// Fails if the project's hooks refuse a message like those that the run is about to write. The worktree has to be
/// set up, since a hook may need what the set-up installs.
pub async fn try_sample_message(ctx: &RunContext) -> Result<()> {
    let run = ctx.run();
    let will_commit = run.has_step(Step::Plan) || run.open_tasks().next().is_some();
    if !will_commit || !ctx.repo.may_have_hooks().await? {
        return Ok(());
    }
    let sample = commit_message(ctx, &Content::sample(&run)).await?;
    // A hook may leave files behind.
    ctx.worktree.unsettle(&ctx.recorder)?;
    let refusal =
        ctx.worktree.checkout()?.try_message(&ctx.repo, &sample, ctx.settings().check_timeout).await?;
    ctx.worktree.settle(&ctx.recorder, OnReset::Backup("the worktree changed while a hook ran")).await?;
    let Some(said) = refusal else { return Ok(()) };
    let header = sample.as_str().lines().next().unwrap_or_default();
    let message =
        format!("the commit-msg hook refuses a message such as {header:?}:\n{}", text::last_lines(&said, 25));
    let hint = "set AUTOPILOT_COMMIT_FORMAT to a subject that the hook accepts, such as '{type}: {title}', or fix \
                the hook; then run the same command again";
    Err(Problem::usage(message).hint(hint).affecting_every_run().into())
}

async fn changed_paths(ctx: &RunContext, before: &TreeId, after: &TreeId) -> Result<Vec<String>> {
    let changes = ctx.repo.changes(before, after).await?;
    Ok(changes.into_iter().filter_map(|change| Some(change.new.or(change.old)?.path)).collect())
}

async fn style(ctx: &RunContext) -> Result<Style> {
    let base = ctx.run().base.commit.clone();
    let convention = ctx.convention.get_or_try_init(|| read_convention(&ctx.repo, &base)).await?.clone();
    Ok(Style {
        format: ctx.settings().commit_format.clone(),
        convention,
        ticket: ctx.run().identifier().into(),
    })
}

/// Reads the convention from the base commit, so that the run's own changes cannot alter it.
async fn read_convention(repo: &Repo, base: &CommitId) -> Result<Option<Convention>> {
    let (paths, subjects) =
        tokio::join!(repo.entries(base, &RULE_FOLDERS), repo.recent_subjects(base, HISTORY_LENGTH));
    let mut paths = paths?;
    paths.retain(|path| may_hold_rules(path));
    // The files at the top come first, since a project may have any number of workflows.
    paths.sort_by_key(|path| path.matches('/').count());
    let mut files = Vec::new();
    for path in paths.into_iter().take(MOST_FILES) {
        if let Some(bytes) = repo.file(base, &path).await? {
            files.push((path, text::decode_lossy(&bytes)));
        }
    }
    Ok(Convention::detect(&files, &subjects?))
}
