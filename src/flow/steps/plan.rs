//! `02-research` and `03-plan`: from a ticket to a plan.

use anyhow::Result;

use crate::agent::answer::{Document, Fetched};
use crate::flow::driver::Driver;
use crate::flow::preflight;
use crate::model::{Event, Phase, Role, Source, Ticket};
use crate::process::{interrupt, secrets};
use crate::source::read_plan;

impl Driver {
    pub(in crate::flow) async fn research(&self) -> Result<()> {
        if let (None, Some(Source::Ticket(wanted))) = (&self.run().ticket, &self.run().source) {
            let mut ticket = serde_json::to_value(self.read_ticket(&wanted.identifier).await?)?;
            secrets::mask_json(&mut ticket);
            self.record(Event::TicketRead { ticket: serde_json::from_value(ticket)? })?;
        }
        let Document { markdown } =
            self.consult(self.question(Role::Research, "ticket", self.brief().await?)).await?;
        self.record(Event::Researched { markdown })?;
        self.advance(Phase::ResearchDone)
    }

    async fn read_ticket(&self, identifier: &str) -> Result<Ticket> {
        let Some(client) = preflight::linear(&self.settings())? else {
            let Fetched { title, description, url, .. } =
                self.consult(self.question(Role::Fetch, "ticket", self.brief().await?)).await?;
            let (description, url) = (description.unwrap_or_default(), url.unwrap_or_default());
            return Ok(Ticket {
                identifier: identifier.into(),
                title,
                description,
                url,
                ..Ticket::default()
            });
        };
        let ticket = match self.fetched.take() {
            Some(ticket) => ticket,
            None => interrupt::unless(client.ticket(identifier)).await??,
        };
        let images = interrupt::unless(client.save_images(&ticket, &self.own_file("criteria"))).await?;
        images.skipped.iter().for_each(|why| tracing::warn!("{why}"));
        Ok(Ticket { images: images.saved, ..ticket })
    }

    pub(in crate::flow) async fn plan(&self) -> Result<()> {
        let Document { markdown } =
            self.consult(self.question(Role::Plan, "ticket", self.brief().await?)).await?;
        self.record(Event::PlanSet {
            plan: read_plan(&markdown, "the plan")?,
            text: markdown,
            file_sum: None,
        })?;
        self.advance(Phase::PlanDone)
    }
}
