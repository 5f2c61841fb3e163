//! The one way to a run's ticket, whether Linear or GitHub has it.

use anyhow::Result;

use crate::config::Settings;
use crate::forge::GitHub;
use crate::git::Remote;
use crate::model::{Ticket, TicketRef, text};
use crate::process::interrupt;
use crate::report::terminal;
use crate::source::linear;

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
    } else if let Some(client) = linear::client(settings)? {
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
