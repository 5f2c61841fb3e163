//! Sends a Linear ticket what the run owes it. Nothing here fails a run: what is not sent stays owed.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::driver::Driver;
use super::preflight;
use crate::model::writeback::Write;
use crate::model::{Event, Problem};
use crate::process::{interrupt, secrets};
use crate::report;
use crate::source::linear::{Unsent, Writer, new_comment_id};

/// How long steps leave Linear alone after a failure, so that an outage does not delay each of them.
const REST: Duration = Duration::from_secs(300);

impl Driver {
    pub(super) async fn update_ticket_before_step(&self) {
        if self.ticket_failed_at.get().is_none_or(|at| at.elapsed() > REST) {
            self.update_ticket().await;
        }
    }

    pub(super) async fn update_ticket(&self) {
        // An interrupt cuts the wait short, unless it is the very news to be told.
        let sent = match interrupt::requested() {
            true => self.send_owed().await,
            false => interrupt::unless(self.send_owed()).await.unwrap_or(Ok(())),
        };
        self.ticket_failed_at.set(sent.is_err().then(Instant::now));
        if let Err(error) = sent {
            let run = self.run();
            let when = if run.stop.is_some() { "when the same command is run again" } else { "later" };
            tracing::warn!(
                "{} is not up to date, and is tried {when}: {}",
                run.identifier(),
                Problem::of(&error)
            );
        }
    }

    /// A change that Linear refuses does not hold up the others. The error is the first one's.
    async fn send_owed(&self) -> Result<()> {
        let (run, settings) = (self.run(), self.settings());
        let Some(id) = run.linear_id().filter(|_| settings.linear_update) else { return Ok(()) };
        let owed = run.owed(report::ticket::comment(&run));
        if owed.is_empty() {
            return Ok(());
        }
        let Some(client) = preflight::linear(&settings)? else { return Ok(()) };
        let (writer, mut result) = (Writer::new(client, id), Ok(()));
        for write in owed {
            let sent = self.send(&writer, write).await;
            let is_hopeless =
                |error: &anyhow::Error| error.downcast_ref::<Unsent>().is_none_or(|it| it.is_outage);
            if sent.as_ref().is_err_and(is_hopeless) {
                return result.and(sent);
            }
            result = result.and(sent);
        }
        result
    }

    async fn send(&self, writer: &Writer, write: Write) -> Result<()> {
        match &write {
            Write::Move { stage } => writer.advance(*stage).await?,
            Write::Attach { url } => {
                writer.attach(url, &secrets::mask(&format!("Pull request: {}", self.run().title()))).await?
            }
            Write::Comment { body } => self.send_comment(writer, body).await?,
        }
        self.record(Event::TicketWritten { write })
    }

    async fn send_comment(&self, writer: &Writer, body: &str) -> Result<()> {
        let written = self.run().written.clone();
        match written.comment_id {
            Some(id) if written.comment_exists => {
                self.record_all(written.comment.map(|_| Event::CommentBegun { id: id.clone() }))?;
                if writer.edit_comment(&id, body).await? {
                    return Ok(());
                }
                // A person deleted it, and Linear may not take its id again.
            }
            Some(id) => return Ok(writer.add_comment(&id, body).await?),
            None => {}
        }
        let id = new_comment_id()?;
        self.record(Event::CommentBegun { id: id.clone() })?;
        Ok(writer.add_comment(&id, body).await?)
    }
}
