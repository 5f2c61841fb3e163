//! Closes a start, however it ended, and tells those who want to know.

use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::driver::{Driver, OnReset};
use crate::model::{Event, Outcome, Problem, Run, Stop};
use crate::process::{Job, secrets};
use crate::report::receipt::Receipt;
use crate::report::{goal, metrics, terminal};
use crate::store;

pub struct Finish {
    pub run: Run,
    pub exit_code: u8,
    pub failure: Option<Problem>,
    /// That of the last step taken, or why none was.
    pub report: Result<serde_json::Value>,
    /// Whoever follows the log reads on until the lease is gone, and is to see the summary.
    _lease: store::Lease,
}

impl Driver {
    pub(super) async fn finish(self, result: Result<Stop>) -> Finish {
        let failure = result.as_ref().err().map(Problem::of);
        let none_taken = || failure.clone().unwrap_or(Problem::failed("no step was taken")).into();
        let report = self.last_report.take().ok_or_else(none_taken);
        let (stop, mut exit_code) = match result {
            Ok(stop) => (stop, 0),
            Err(error) => {
                let Problem { kind, message, hint, .. } = Problem::of(&error);
                (
                    Stop { outcome: kind.into(), reason: Some(secrets::mask(&message).into()), hint },
                    kind.exit_code(),
                )
            }
        };
        // Whoever takes a run step by step wants its services for the next one.
        if self.options.only.is_none() || self.run().next().is_none() || stop.outcome == Outcome::Interrupted
        {
            super::runtime::end_all(&self.store, self.options.state.as_deref()).await;
        }
        warn_if_failed("the worktree could not be tidied", self.tidy().await);
        super::plan_edits::mention_edited_file(&self.run());
        let recorded = self.record(Event::Ended { ending: stop.clone() });
        if recorded.is_err() && exit_code == 0 && stop.outcome == Outcome::Waiting {
            exit_code = 1;
        }
        warn_if_failed("the end of this start could not be recorded", recorded);
        let mut run = Run::clone(&self.run());
        run.stop = Some(stop.clone());
        if run.checked_out && run.worktree.is_dir() {
            warn_if_failed("no handover was written", self.write_handover(&run).await);
        }
        self.write_metrics(&stop, Timestamp::now()).await;
        warn_if_failed("AUTOPILOT_QUEUE_DIR got no file", self.enqueue(&stop));
        // Whoever asked for one step has its report.
        if self.options.only.is_none() || stop.outcome != Outcome::Waiting {
            self.notify(&stop).await;
        }
        self.update_ticket().await;
        let _ = std::fs::remove_file(self.store.stop_request());
        terminal::end_live_view();
        Finish { run, exit_code, failure, report, _lease: self.lease }
    }

    /// Leaves the worktree as a person would want to find it, and an unfinished attempt safe under a ref.
    pub(super) async fn tidy(&self) -> Result<()> {
        let Some(checkout) = self.opened.get() else { return Ok(()) };
        self.clear_slots().await?;
        let run = self.run();
        if !run.unsettled {
            return Ok(());
        }
        let Some(attempt) = run.open_attempt() else {
            let cut_off = "the start ended while the worktree differed from its branch";
            return self.settle(OnReset::Backup(cut_off)).await;
        };
        if let Some(tree) = &attempt.snapshot {
            self.keep_attempt(attempt, tree, &attempt.head).await?;
            // The candidate commit has not passed, and so is not to be found on the branch.
            return self.reset(&attempt.head, tree, OnReset::Discard).await;
        }
        self.shelve(attempt, checkout).await?;
        if self.run().open_attempt().is_none() {
            self.settle(OnReset::Discard).await?;
        }
        Ok(())
    }

    pub(super) fn write_goal_report(&self, run: &Run) -> Result<()> {
        for (name, content) in goal::files(run) {
            // A person may have worked on a plan since.
            if !name.starts_with("plans/") || !self.own_file(&name).exists() {
                store::replace(&self.own_file(&name), content)?;
            }
        }
        Ok(())
    }

    async fn write_handover(&self, run: &Run) -> Result<()> {
        self.write_goal_report(run)?;
        store::replace(&self.own_file("HANDOVER.md"), Receipt::read(&self.repo, run).await?.markdown())
    }

    pub(super) async fn write_metrics(&self, stop: &Stop, ended_at: Timestamp) {
        let settings = self.settings();
        if !settings.metrics {
            return;
        }
        let project = self.project();
        let line = format!("{}\n", metrics::line(&self.run(), &project, stop, ended_at));
        let file = settings.metrics_file.clone().or(self
            .options
            .state
            .as_ref()
            .map(|state| state.join(metrics::FILE)));
        if let Some(file) = file {
            let append = || {
                store::private_folder(file.parent().unwrap_or(&file))?;
                let mut file = std::fs::File::options().create(true).read(true).append(true).open(&file)?;
                store::append_line(&mut file, line.trim_end())
            };
            warn_if_failed("no metrics were written", append().with_context(|| file.display().to_string()));
        }
        self.feed("AUTOPILOT_METRICS_SINK", settings.metrics_sink.as_deref(), line).await;
    }

    pub(super) async fn notify(&self, stop: &Stop) {
        let notice = format!("{}\n", metrics::notice(&self.run(), stop));
        self.feed("AUTOPILOT_NOTIFY_CMD", self.settings().notify_cmd.as_deref(), notice).await;
    }

    /// Plumbing, so that it still runs after an interrupt; its limit keeps that wait short.
    async fn feed(&self, setting: &str, command: Option<&str>, line: String) {
        let Some(command) = command else { return };
        let job =
            Job::shell(command).cwd(&self.repo.main).stdin(line).limit(Duration::from_secs(10)).plumbing();
        match job.output_within(4096).await {
            Ok(output) if output.ok() => {}
            Ok(output) => tracing::warn!("{setting} failed: {}", output.complaint()),
            Err(error) => tracing::warn!("{setting} failed: {error:#}"),
        }
    }

    /// Only the start that delivers adds the file, so that one which a consumer took does not come back.
    fn enqueue(&self, stop: &Stop) -> Result<()> {
        let (run, settings) = (self.run(), self.settings());
        let Some(folder) = settings.queue_dir.as_ref().filter(|_| run.delivery_is_news) else {
            return Ok(());
        };
        let project = self.project();
        let name = format!("{}-{}.json", crate::model::text::slug(&project), run.name);
        store::replace(&folder.join(name), format!("{:#}\n", metrics::notice(&run, stop)))
    }
}

fn warn_if_failed(what: &str, result: Result<()>) {
    if let Err(error) = result {
        tracing::warn!("{what}: {error:#}");
    }
}
