//! `02-research` and `03-plan`: from a ticket to a plan.

use anyhow::Result;

use crate::agent::answer::{Document, Fetched};
use crate::flow::driver::Driver;
use crate::flow::preflight;
use crate::model::{Event, Phase, Role, Source, Ticket, Wish};
use crate::process::{interrupt, secrets};
use crate::report::progress;
use crate::source::{markdown, read_plan};

impl Driver {
    pub(in crate::flow) async fn research(&self) -> Result<()> {
        if let (None, Some(Source::Ticket(wanted))) = (&self.run().ticket, &self.run().source) {
            let mut ticket = serde_json::to_value(self.read_ticket(&wanted.identifier).await?)?;
            secrets::mask_json(&mut ticket);
            let ticket: Box<Ticket> = serde_json::from_value(ticket)?;
            // The planner numbers the tasks anew, so the ticket's criteria are for the work as a whole.
            let criteria = markdown::read(&ticket.description)
                .criteria
                .into_iter()
                .map(|wish| Wish { task: None, ..wish });
            self.record(Event::TicketRead { criteria: criteria.collect(), ticket })?;
        }
        self.pin_criteria()?;
        progress::criteria(&self.run());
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
        self.advance(Phase::PlanDone)?;
        self.pin_criteria()?;
        progress::criteria(&self.run());
        Ok(())
    }
}
