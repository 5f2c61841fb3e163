//! The one way to a run's ticket, whether Linear or GitHub has it.

use anyhow::Result;

use super::driver::Driver;
use super::preflight;
use crate::config::Settings;
use crate::forge::GitHub;
use crate::git::Remote;
use crate::model::{Ticket, TicketRef, text};
use crate::process::interrupt;
use crate::process::secrets::Published;
use crate::report::receipt::Receipt;
use crate::report::terminal;

/// Gives an issue of the project's own repository its short name, from which the run's follows.
pub async fn place(ticket: &mut TicketRef, remote: Option<&Remote>) -> Result<()> {
    let Some(issue) = &ticket.issue else { return Ok(()) };
    let own = own_repository(remote).await;
    GitHub::vouch_for_host(own.as_ref(), issue)?;
    if let Some(reference) = own.and_then(|own| own.reference(issue)) {
        ticket.identifier = reference;
    }
    Ok(())
}

async fn own_repository(remote: Option<&Remote>) -> Option<GitHub> {
    GitHub::of(remote?).await.ok()
}

/// The ticket without strangers' comments. `None` for a Linear ticket without a key, which only an agent can read.
pub async fn fetch(
    settings: &Settings,
    remote: Option<&Remote>,
    wanted: &TicketRef,
) -> Result<Option<Ticket>> {
    let mut ticket = if let Some(issue) = &wanted.issue {
        let own = own_repository(remote).await;
        GitHub::holding(issue).issue(issue, &wanted.identifier, own.as_ref()).await?
    } else if let Some(client) = preflight::linear(settings)? {
        interrupt::unless(client.ticket(&wanted.identifier)).await??
    } else {
        return Ok(None);
    };
    let left_out = ticket.drop_strangers_comments(&settings.follow_bots);
    if left_out > 0 {
        terminal::note(&format!(
            "not read, as from outside the project: {}",
            text::count(left_out, "comment")
        ));
    }
    Ok(Some(ticket))
}

impl Driver {
    /// A pull request's body, whenever it is written.
    pub(super) fn description(&self, receipt: &Receipt, github: &GitHub) -> Published {
        Published::new(&(receipt.markdown() + &self.closing_line(github)))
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
