//! Tells people and their programs how the run stands: notices, metrics, the queue and the handover.

use std::fs::File;
use std::io;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;

use crate::config::Settings;
use crate::flow::context::{self, RunContext};
use crate::git::Repo;
use crate::model::{Event, Outcome, Pause, Run, Stop, text};
use crate::process::{Job, files};
use crate::report::receipt::Receipt;
use crate::report::{goal, metrics};
use crate::{services, store};

/// How long a user's notify or metrics command may take. It is short, because an interrupt waits for the command.
const COMMAND_LIMIT: Duration = Duration::from_secs(10);

/// The variable that marks the user's own notify and metrics commands, which may send a person's message.
pub const IS_NOTICE: &str = "AUTOPILOT_NOTICE";

/// Sends a notice to the user's notify command, if there is one. A failure is only a warning.
pub async fn notify(ctx: &RunContext, stop: &Stop) {
    let settings = ctx.settings();
    let Some(command) = &settings.notify_cmd else { return };
    let notice = format!("{}\n", metrics::notice(&ctx.run(), stop));
    pipe_to_command(&ctx.repo, "AUTOPILOT_NOTIFY_CMD", command, notice).await;
}

/// Records that the run is waiting, and tells the notify command and the ticket.
pub async fn pause(ctx: &RunContext, pause: Pause) -> Result<()> {
    let stop = Stop { outcome: Outcome::Waiting, reason: Some(pause.reason.clone()), hint: None };
    ctx.record(Event::Paused { pause })?;
    notify(ctx, &stop).await;
    ctx.ticket_sync.update(&ctx.recorder, &ctx.settings()).await;
    Ok(())
}

/// Writes `HANDOVER.md`, and a goal's report.
pub async fn write_handover(repo: &Repo, run: &Run) -> Result<()> {
    write_goal_report(run)?;
    let receipt = Receipt::read(repo, run).await?;
    files::replace(&context::own_file(run, "HANDOVER.md"), receipt.markdown())
}

/// Writes the files that report on a goal. A plan among them is written only once, since a person may edit it.
pub fn write_goal_report(run: &Run) -> Result<()> {
    for (name, content) in goal::files(run) {
        let path = context::own_file(run, &name);
        if name.starts_with("plans/") && path.exists() {
            continue;
        }
        files::replace(&path, content)?;
    }
    Ok(())
}

/// Adds this start's line to the metrics file, and sends it to the metrics sink. A failure is only a warning.
pub async fn write_metrics(ctx: &RunContext, stop: &Stop, ended_at: Timestamp) {
    write_metrics_of(&ctx.repo, &ctx.settings(), ctx.options.state.as_deref(), &ctx.run(), stop, ended_at)
        .await;
}

/// Like [`write_metrics`], for the latest start of a run that has no driver.
pub async fn write_metrics_of(
    repo: &Repo,
    settings: &Settings,
    state: Option<&Path>,
    run: &Run,
    stop: &Stop,
    ended_at: Timestamp,
) {
    if !settings.metrics {
        return;
    }
    let project = services::project_of(repo).await.unwrap_or_else(|_| services::project(&repo.main, None));
    let line = format!("{}\n", metrics::line(run, &project, stop, ended_at));
    let default_file = state.map(|state| state.join(metrics::FILE));
    if let Some(file) = settings.metrics_file.clone().or(default_file) {
        let appended = append_line(&file, line.trim_end()).with_context(|| file.display().to_string());
        warn_if_failed("no metrics were written", appended);
    }
    if let Some(command) = &settings.metrics_sink {
        pipe_to_command(repo, "AUTOPILOT_METRICS_SINK", command, line).await;
    }
}

/// Adds the run's notice to the queue folder, if there is one.
///
/// Only the start that delivers the run adds the file, so that a file which a consumer has taken does not come back.
pub fn enqueue(ctx: &RunContext, stop: &Stop) -> Result<()> {
    let run = ctx.run();
    let settings = ctx.settings();
    let Some(folder) = &settings.queue_dir else { return Ok(()) };
    if !run.is_newly_delivered {
        return Ok(());
    }
    let project = services::project(&ctx.repo.main, ctx.remote.as_ref());
    let name = format!("{}-{}.json", text::slug(&project), run.name);
    files::replace(&folder.join(name), format!("{:#}\n", metrics::notice(&run, stop)))
}

/// Turns an error into a warning that begins with `what`.
pub fn warn_if_failed(what: &str, result: Result<()>) {
    if let Err(error) = result {
        tracing::warn!("{what}: {error:#}");
    }
}

fn append_line(path: &Path, line: &str) -> io::Result<()> {
    files::create_private_folder(path.parent().unwrap_or(path))?;
    let mut file = File::options().create(true).read(true).append(true).open(path)?;
    store::append_line(&mut file, line)
}

/// Runs the command of `setting` with `input` on its stdin. The job counts as plumbing, so it runs even after an
/// interrupt.
async fn pipe_to_command(repo: &Repo, setting: &str, command: &str, input: String) {
    let job =
        Job::shell(command).cwd(&repo.main).env(IS_NOTICE, "1").stdin(input).limit(COMMAND_LIMIT).plumbing();
    match job.output_within(4096).await {
        Ok(output) if output.ok() => {}
        Ok(output) => tracing::warn!("{setting} failed: {}", output.error_text()),
        Err(error) => tracing::warn!("{setting} failed: {error:#}"),
    }
}
