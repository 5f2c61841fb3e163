//! The one way to a run's ticket, whether Linear or GitHub has it.

use anyhow::Result;

use super::driver::Driver;
use super::preflight;
use crate::config::Settings;
use crate::forge::GitHub;
use crate::git::Remote;
use crate::model::{Ticket, TicketRef};
use crate::process::interrupt;
use crate::report::receipt::Receipt;

/// Gives an issue of the project's own repository its short name, from which the run's follows.
pub async fn place(ticket: &mut TicketRef, remote: Option<&Remote>) -> Result<()> {
    let Some(issue) = &ticket.issue else { return Ok(()) };
    let own = match remote {
        Some(remote) => GitHub::of(remote).await.ok(),
        None => None,
    };
    GitHub::vouch_for_host(own.as_ref(), issue)?;
    if let Some(reference) = own.and_then(|own| own.reference(issue)) {
        ticket.identifier = reference;
    }
    Ok(())
}

/// `None` for a Linear ticket without a key, which only an agent can read.
pub async fn fetch(settings: &Settings, wanted: &TicketRef) -> Result<Option<Ticket>> {
    if let Some(issue) = &wanted.issue {
        return GitHub::holding(issue).issue(issue, &wanted.identifier).await.map(Some);
    }
    let Some(client) = preflight::linear(settings)? else { return Ok(None) };
    interrupt::unless(client.ticket(&wanted.identifier)).await?.map(Some)
}

impl Driver {
    /// A pull request's body, whenever it is written.
    pub(super) fn description(&self, receipt: &Receipt, github: &GitHub) -> String {
        receipt.markdown() + &self.closing_line(github)
    }

    /// It has GitHub close the run's issue with the merge.
    fn closing_line(&self, github: &GitHub) -> String {
        let run = self.run();
        let Some(issue) = run.issue() else { return String::new() };
        match github.reference(issue) {
            Some(reference) => format!("\nCloses {reference}\n"),
            None => {
                tracing::warn!("{issue} is on another host, so the pull request will not close it");
                String::new()
            }
        }
    }

    /// For work that landed without a pull request. It is delivered whether or not this succeeds.
    pub(super) async fn close_issue(&self) {
        let run = self.run();
        if let Some(issue) = run.issue()
            && let Err(error) = GitHub::holding(issue).close(issue).await
        {
            tracing::warn!("the work is merged, but {issue} is left for you to close: {error:#}");
        }
    }
}
