//! `02-research` and `03-plan`: from a ticket or an idea to a plan.

use anyhow::{Context as _, Result};

use crate::agent::answer::{Document, Fetched};
use crate::agent::prompt::Context;
use crate::config::detect;
use crate::flow::driver::Driver;
use crate::flow::{preflight, setup, ticket};
use crate::gate::screen;
use crate::model::{Event, Kind, Phase, Plan, Problem, Role, Rule, Source, Ticket, TicketRef, text};
use crate::process::{interrupt, secrets};
use crate::report::{progress, terminal};
use crate::source::{markdown, read_plan};

/// The planner is asked for milestones above about 15 tasks.
const LARGE_DRAFT: usize = 20;

impl Driver {
    pub(in crate::flow) async fn research(&self) -> Result<()> {
        if let (None, Some(Source::Ticket(wanted))) = (&self.run().ticket, &self.run().source) {
            let mut ticket = serde_json::to_value(self.read_ticket(wanted).await?)?;
            secrets::mask_json(&mut ticket);
            let ticket: Box<Ticket> = serde_json::from_value(ticket)?;
            let criteria = markdown::ticket_criteria(&ticket.description);
            self.record(Event::TicketRead { criteria, ticket })?;
        }
        self.pin_criteria().await?;
        progress::criteria(&self.run());
        if self.run().criteria().iter().any(|criterion| criterion.is_held) {
            terminal::note(
                "the issue's author has no write access, so its commands run only if you approve the plan in an \
                 interactive run; otherwise they go to the reviewers",
            );
        }
        let Document { markdown } =
            self.consult(self.question(Role::Research, "ticket", self.brief().await?)).await?;
        self.record(Event::Researched { markdown })?;
        self.advance(Phase::ResearchDone)
    }

    async fn read_ticket(&self, wanted: &TicketRef) -> Result<Ticket> {
        let fetched = match self.fetched.take() {
            Some(ticket) => Some(ticket),
            None => ticket::fetch(&self.settings(), self.remote.as_ref(), wanted).await?,
        };
        let Some(ticket) = fetched else {
            let Fetched { title, description, url, .. } =
                self.consult(self.question(Role::Fetch, "ticket", self.brief().await?)).await?;
            let (description, url) = (description.unwrap_or_default(), url.unwrap_or_default());
            return Ok(Ticket {
                identifier: wanted.identifier.clone(),
                title,
                description,
                url,
                ..Ticket::default()
            });
        };
        let linear = if wanted.issue.is_none() { preflight::linear(&self.settings())? } else { None };
        let Some(client) = linear else { return Ok(ticket) };
        let images = interrupt::unless(client.save_images(&ticket, &self.own_file("criteria"))).await?;
        images.skipped.iter().for_each(|why| tracing::warn!("{why}"));
        Ok(Ticket { images: images.saved, ..ticket })
    }

    pub(in crate::flow) async fn plan(&self) -> Result<()> {
        if self.run().phase >= Phase::ImplementDone {
            return self.plan_milestone().await;
        }
        let (text, plan) = self.draft(self.brief().await?).await?;
        if self.run().idea().is_some() && plan.tasks.len() > LARGE_DRAFT {
            tracing::warn!(
                "the draft has {} tasks at once; `autopilot plan --change` can ask for milestones",
                plan.tasks.len()
            );
        }
        self.set_plan(text)?;
        self.advance(Phase::PlanDone)?;
        self.pin_criteria().await?;
        progress::criteria(&self.run());
        Ok(())
    }

    /// The new tasks send the run back to the implement step.
    async fn plan_milestone(&self) -> Result<()> {
        let run = self.run();
        let milestone = run.plan.milestones.first().context("the plan has no further milestone")?;
        let context = Context { milestone: milestone.title.clone(), ..self.brief().await? };
        let text = milestone.filled(&run.plan.text, &run.read_plan(), &self.draft(context).await?.1);
        if read_plan(&text, "the plan")?.tasks.len() <= run.tasks.len() {
            let problem = Problem::new(
                Kind::Blocked,
                format!("the planner drafted no new task for {}", milestone.title),
            );
            let file = self.own_file("plan.md");
            return Err(problem
                .hint(format!(
                    "run the same command again, or write its tasks or remove it in {}",
                    file.display()
                ))
                .into());
        }
        self.set_plan(text)
    }

    /// The planner's text, and what it reads as.
    async fn draft(&self, context: Context) -> Result<(String, Plan)> {
        // An answer that stopped the run is asked for anew with the next allowance, and any other never.
        let topic = match self.run().idea() {
            Some(_) => format!("{}-{}", self.run().grant, text::slug(&context.milestone)),
            None => "ticket".into(),
        };
        let setup = setup(&self.settings(), &detect::detect(&self.run().worktree)).unwrap_or_default();
        let context = Context {
            verify: self.run().commands.verify.clone().unwrap_or_default(),
            setup: secrets::mask(&setup).into(),
            ..context
        };
        let Document { markdown } = self.consult(self.question(Role::Plan, &topic, context)).await?;
        let plan = read_plan(&markdown, "the plan")?;
        if plan.rule == Rule::WholeFile && self.run().idea().is_some() {
            let problem = Problem::new(
                Kind::Blocked,
                format!("the planner wrote no tasks, but this: {}", text::line(&markdown, 400)),
            );
            return Err(problem.hint("say more about what you want, or run the same command again").into());
        }
        Ok((markdown, plan))
    }

    fn set_plan(&self, text: String) -> Result<()> {
        let plan = read_plan(&text, "the plan")?;
        progress::plan_warnings(&plan);
        self.record(Event::PlanSet { plan, text, file_sum: None })
    }

    /// A draft's commands serve where the project has none, so that a planner cannot narrow the gate.
    pub(in crate::flow) fn adopt_drafted_commands(&self) -> Result<()> {
        let run = self.run();
        let commands = run.commands_once_accepted();
        let pairs = [(&commands.verify, &run.commands.verify), (&commands.demo, &run.commands.demo)];
        for command in pairs.into_iter().filter(|(new, old)| new != old).filter_map(|(new, _)| new.as_ref()) {
            screen::screen(command).map_err(|refusal| {
                Problem::new(
                    Kind::Refused,
                    format!("a command of the draft will not be run, because {refusal}"),
                )
                .hint(format!(
                    "change it in {}, or with `autopilot plan --change`",
                    self.own_file("plan.md").display()
                ))
            })?;
        }
        self.record_all((commands != run.commands).then_some(Event::CommandsSet { commands }))
    }
}
