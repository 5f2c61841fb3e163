//! Sends a Linear ticket what the run owes it. Nothing here fails a run: what is not sent stays owed.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::privacy;
use super::recorder::Recorder;
use crate::config::Settings;
use crate::model::writeback::Write;
use crate::model::{Event, Problem, Run};
use crate::process::interrupt;
use crate::process::secrets::Published;
use crate::report;
use crate::source::linear::{self, Unsent, Writer, new_comment_id};
use crate::store::Store;

/// How long Linear is left alone after a failure, so that an outage does not delay each step or look.
const REST: Duration = Duration::from_secs(300);

/// Writes to the ledger, for whoever has the run's lease.
type Record<'a> = &'a dyn Fn(Event) -> Result<()>;

/// Sends one run's ticket what the run owes it, and remembers a failure so that an outage delays little.
#[derive(Default)]
pub struct TicketSync {
    failed_at: Cell<Option<Instant>>,
}

impl TicketSync {
    /// Whether the last try failed so recently that another would only cost time.
    pub fn is_resting(&self) -> bool {
        self.failed_at.get().is_some_and(|at| at.elapsed() <= REST)
    }

    /// Sends what is owed during a start.
    pub async fn update(&self, recorder: &Recorder, settings: &Settings) {
        let run = recorder.run();
        let record = |event| recorder.record(event);
        let sending = send_owed(&run, settings, &record);
        // A new interrupt cuts the wait short. An earlier interrupt does not, since it is the news to be sent.
        let sent = if interrupt::requested() {
            sending.await
        } else {
            interrupt::unless(sending).await.unwrap_or(Ok(()))
        };
        self.failed_at.set(sent.is_err().then(Instant::now));
        if let Err(error) = sent {
            let when = if run.stop.is_some() { "when the same command is run again" } else { "later" };
            warn(&run, when, &error);
        }
    }

    /// Says whether nothing is owed any more. A run that has a driver is left to that.
    pub async fn deliver(&self, store: &Store, settings: &Settings) -> bool {
        let owing = || anyhow::Ok(store.read()?.filter(|run| !owed(run, settings).is_empty()));
        if !settings.linear_update || matches!(owing(), Ok(None)) {
            return true;
        }
        if self.is_resting() {
            return false;
        }
        // The run is read again, as a start may have come and gone before the lease was taken.
        let Ok(lease) = store.lease().await else { return false };
        let run = match owing() {
            Ok(Some(run)) => run,
            Ok(None) => return true,
            Err(error) => {
                tracing::warn!("the ticket of {} may not be up to date: {error:#}", store.name());
                self.failed_at.set(Some(Instant::now()));
                return false;
            }
        };
        let record = |event| store.append(&lease, |_| Ok(vec![event]));
        let Ok(sent) = interrupt::unless(send_owed(&run, settings, &record)).await else { return false };
        self.failed_at.set(sent.is_err().then(Instant::now));
        sent.inspect_err(|error| warn(&run, "later, or by the same command", error)).is_ok()
    }
}

fn warn(run: &Run, when: &str, error: &anyhow::Error) {
    tracing::warn!("{} is not up to date, and is tried {when}: {}", run.identifier(), Problem::of(error));
}

fn owed(run: &Run, settings: &Settings) -> Vec<Write> {
    let is_wanted = settings.linear_update && run.linear_id().is_some();
    if !is_wanted {
        return Vec::new();
    }
    // Between starts, no driver has done this.
    privacy::hide_local_details(run, settings);
    run.owed(report::ticket::comment(run))
}

/// A change that Linear refuses does not hold up the others. The error is the first one's.
async fn send_owed(run: &Run, settings: &Settings, record: Record<'_>) -> Result<()> {
    let owed = owed(run, settings);
    let Some(id) = run.linear_id().filter(|_| !owed.is_empty()) else { return Ok(()) };
    let Some(client) = linear::client(settings)? else { return Ok(()) };
    let (writer, mut result) = (Writer::new(client, id), Ok(()));
    for write in owed {
        let sent = send(run, &writer, write, record).await;
        let is_hopeless =
            |error: &anyhow::Error| error.downcast_ref::<Unsent>().is_none_or(|it| it.is_outage);
        if sent.as_ref().is_err_and(is_hopeless) {
            return result.and(sent);
        }
        result = result.and(sent);
    }
    result
}

async fn send(run: &Run, writer: &Writer, write: Write, record: Record<'_>) -> Result<()> {
    match &write {
        Write::Move { stage } => writer.advance(*stage).await?,
        Write::Attach { url } => {
            writer.attach(url, &Published::new(&format!("Pull request: {}", run.title()))).await?
        }
        Write::Comment { body } => send_comment(run, writer, &Published::new(body), record).await?,
    }
    record(Event::TicketWritten { write })
}

async fn send_comment(run: &Run, writer: &Writer, body: &Published, record: Record<'_>) -> Result<()> {
    let written = &run.ticket_writes;
    match &written.comment_id {
        Some(id) if written.comment_exists => {
            if written.comment.is_some() {
                record(Event::CommentBegun { id: id.clone() })?;
            }
            if writer.edit_comment(id, body).await? {
                return Ok(());
            }
            // A person deleted it, and Linear may not take its id again.
        }
        Some(id) => return Ok(writer.add_comment(id, body).await?),
        None => {}
    }
    let id = new_comment_id()?;
    record(Event::CommentBegun { id: id.clone() })?;
    Ok(writer.add_comment(&id, body).await?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_ledger_that_cannot_be_read_may_owe_something() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store { folder: folder.path().into() };
        let settings = Settings::parse([("LINEAR_UPDATE".into(), "on".into())].into()).unwrap();
        assert!(TicketSync::default().deliver(&store, &settings).await);
        std::fs::create_dir(folder.path().join("ledger.jsonl")).unwrap();
        assert!(!TicketSync::default().deliver(&store, &settings).await);
    }
}
