//! Tells people and their programs how the run stands: notices, metrics, the queue and the handover.

use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;

use crate::flow::context::{self, RunContext};
use crate::model::{Event, Pause, Run, Stop};
use crate::process::{Job, files};
use crate::report::receipt::Receipt;
use crate::report::{goal, metrics};
use crate::{services, store};

pub fn write_goal_report(run: &Run) -> Result<()> {
    for (name, content) in goal::files(run) {
        // A person may have worked on a plan since.
        if !name.starts_with("plans/") || !context::own_file(run, &name).exists() {
            files::replace(&context::own_file(run, &name), content)?;
        }
    }
    Ok(())
}

pub async fn write_handover(ctx: &RunContext, run: &Run) -> Result<()> {
    write_goal_report(run)?;
    files::replace(
        &context::own_file(&ctx.run(), "HANDOVER.md"),
        Receipt::read(&ctx.repo, run).await?.markdown(),
    )
}

pub async fn write_metrics(ctx: &RunContext, stop: &Stop, ended_at: Timestamp) {
    let settings = ctx.settings();
    if !settings.metrics {
        return;
    }
    let project = services::project(&ctx.repo.main, ctx.remote.as_ref());
    let line = format!("{}\n", metrics::line(&ctx.run(), &project, stop, ended_at));
    let file =
        settings.metrics_file.clone().or(ctx.options.state.as_ref().map(|state| state.join(metrics::FILE)));
    if let Some(file) = file {
        let append = || {
            files::create_private_folder(file.parent().unwrap_or(&file))?;
            let mut file = std::fs::File::options().create(true).read(true).append(true).open(&file)?;
            store::append_line(&mut file, line.trim_end())
        };
        warn_if_failed("no metrics were written", append().with_context(|| file.display().to_string()));
    }
    feed(ctx, "AUTOPILOT_METRICS_SINK", settings.metrics_sink.as_deref(), line).await;
}

pub async fn notify(ctx: &RunContext, stop: &Stop) {
    let notice = format!("{}\n", metrics::notice(&ctx.run(), stop));
    feed(ctx, "AUTOPILOT_NOTIFY_CMD", ctx.settings().notify_cmd.as_deref(), notice).await;
}

/// Plumbing, so that it still runs after an interrupt; its limit keeps that wait short.
async fn feed(ctx: &RunContext, setting: &str, command: Option<&str>, line: String) {
    let Some(command) = command else { return };
    let job = Job::shell(command).cwd(&ctx.repo.main).stdin(line).limit(Duration::from_secs(10)).plumbing();
    match job.output_within(4096).await {
        Ok(output) if output.ok() => {}
        Ok(output) => tracing::warn!("{setting} failed: {}", output.complaint()),
        Err(error) => tracing::warn!("{setting} failed: {error:#}"),
    }
}

/// Only the start that delivers adds the file, so that one which a consumer took does not come back.
pub fn enqueue(ctx: &RunContext, stop: &Stop) -> Result<()> {
    let (run, settings) = (ctx.run(), ctx.settings());
    let Some(folder) = settings.queue_dir.as_ref().filter(|_| run.is_newly_delivered) else {
        return Ok(());
    };
    let project = services::project(&ctx.repo.main, ctx.remote.as_ref());
    let name = format!("{}-{}.json", crate::model::text::slug(&project), run.name);
    files::replace(&folder.join(name), format!("{:#}\n", metrics::notice(&run, stop)))
}

pub fn warn_if_failed(what: &str, result: Result<()>) {
    if let Err(error) = result {
        tracing::warn!("{what}: {error:#}");
    }
}

/// Records a wait, and tells whoever wants to know.
pub async fn pause(ctx: &RunContext, pause: Pause) -> Result<()> {
    let stop = crate::model::Stop {
        outcome: crate::model::Outcome::Waiting,
        reason: Some(pause.reason.clone()),
        hint: None,
    };
    ctx.record(Event::Paused { pause })?;
    notify(ctx, &stop).await;
    ctx.ticket_sync.update(&ctx.recorder, &ctx.settings()).await;
    Ok(())
}
