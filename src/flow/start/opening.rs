//! Opens a start: takes the lease, checks all that is free to check, and only then records anything.

use std::cell::Cell;
use std::rc::Rc;

use anyhow::Result;

use super::preflight::RIGHTS;
use super::request::StartRequest;
use super::{identify, repair, requested_changes};
use crate::agent::models;
use crate::flow::agents::Agents;
use crate::flow::context::{LiveSettings, Recorder, RunContext, TicketSync, Worktree};
use crate::flow::driver::{self, Driver, Finish};
use crate::flow::{checkouts, deliver, steps};
use crate::forge::GitHub;
use crate::model::{Action, Depth, Event, Run, Step, Ticket};
use crate::report::terminal;
use crate::store::factory_shared::Membership;
use crate::store::views;
use crate::{process, services};

impl StartRequest {
    async fn open(self) -> Result<Driver> {
        let store = self.target.store.clone();
        let lease = store.lease().await?;
        process::adopt_run(&store.folder, &self.settings.keep_processes);
        let mut run = store.read()?.unwrap_or_default();
        if repair::has_lost_its_end(&run) && repair::repair(&self.repo, &store, &lease).await? {
            run = store.read()?.unwrap_or_default();
        }
        if run.seq > 0 && !identify::is_same_work(&run, &self.target.source, self.target.file.as_ref()) {
            return Err(store.refusal().into());
        }
        // A run without a ledger may have lost it in a crash.
        let lost_state = if run.seq == 0 { views::read_state(&self.target.worktree) } else { None };
        if (run.seq > 0 && run.stop.is_none()) || lost_state.is_some() {
            let ended = process::end_leftovers().await;
            let ended = ended + services::end_all(&store, self.options.state.as_deref()).await;
            if ended > 0 {
                terminal::note(&format!("ended what the last start left running ({ended} in all)"));
            }
        }
        // People tidy up once a pull request is open, and a round on it is no wish to start anew.
        if self.options.reaction.is_some() && self.was_deleted(&run).await? {
            self.repo.set_ref(&format!("refs/heads/{}", run.branch), &run.head).await?;
            terminal::note(&format!("{} was deleted here, and is made again for this round", run.branch));
        }
        let is_anew = self.was_deleted(&run).await?;
        if is_anew {
            run = Run::default();
        }
        let mut created = self.creation(&run).await?;
        let future = self.foresee(&run, created.as_ref())?;
        self.options.only.map_or(Ok(()), |step| future.admit(step))?;
        self.remember_worktree(&future.worktree);
        let rest = async {
            anyhow::Ok((self.preflight(&future).await?, self.fetch_start(&future, created.as_mut()).await))
        };
        // GitHub's answer is the slowest, so the other checks go on meanwhile.
        let (forge, rest) = tokio::join!(self.check_forge(&future), rest);
        let (cross, ticket) = rest?;
        let ticket = forge.and(ticket)?;
        if future.verify == Depth::Full && future.ahead(self.options.until).contains(&Step::Verify) {
            let base = if let Some(Event::Created { base, .. }) = &created { base } else { &future.base };
            deliver::base_checkout(&self.repo, &base.branch).await?;
        }

        if is_anew {
            terminal::note("its worktree and branch were deleted, so the run starts anew");
            store.archive(&lease)?;
        }
        let _ = std::fs::remove_file(store.stop_request());
        let (ledger, run) = store.open(&lease)?;
        terminal::log_to(store.log());
        let mut opened = run.clone();
        created.iter().for_each(|event| opened.apply(event.clone(), run.updated_at));
        let requested_changes =
            self.requested_changes(&opened, &mut |warning| tracing::warn!("{warning}"))?;
        requested_changes::mind_edits(&opened, &requested_changes);
        let models =
            models::follow(&self.settings, cross.as_ref(), &run.models).filter(|_| future.next().is_some());
        let Self { repo, remote, settings, options, prompts, .. } = self;
        let repo = Rc::new(repo);
        let ctx = RunContext {
            live_settings: LiveSettings::new(settings, &repo),
            recorder: Recorder::new(repo.clone(), store, lease, ledger, run),
            worktree: Worktree::new(repo.clone()),
            ticket_sync: TicketSync::default(),
            factory: Membership::own(),
            hides_ticket: Cell::default(),
            repo,
            remote,
            options,
        };
        let agents = Agents::new(prompts, cross);
        let unsettled = lost_state.is_some_and(|state| state.is_unsettled).then_some(Event::Unsettled);
        ctx.recorder.record_all(created.into_iter().chain(unsettled).chain(requested_changes))?;
        driver::close_crashed_start(&ctx, &agents).await?;
        ctx.record(Event::Started {
            version: env!("CARGO_PKG_VERSION").into(),
            interactive: steps::is_interactive(&ctx),
            usual_action: ctx.settings().default_action,
            nearest_action: Some(match &ctx.remote {
                Some(remote) if GitHub::seems_to_host(remote) => Action::Pr,
                Some(_) => Action::Preview,
                None => Action::Merge,
            }),
        })?;
        ctx.recorder.record_all(models.map(|models| Event::ModelsSet { models }))?;
        Ok(Driver::new(ctx, agents, ticket))
    }

    /// Gives a new run its base, and fetches its ticket.
    async fn fetch_start(&self, future: &Run, created: Option<&mut Event>) -> Result<Option<Ticket>> {
        let Some(Event::Created { base, imported: None, .. }) = created else { return Ok(None) };
        self.check_names_are_free().await?;
        let ticket = match self.ticket() {
            Some(wanted) => steps::fetch_ticket(&self.settings, self.remote.as_ref(), wanted).await?,
            None => None,
        };
        *base = self.fresh_base(future).await?;
        Ok(ticket)
    }

    fn remember_worktree(&self, worktree: &std::path::Path) {
        if let Some(state) = &self.options.state {
            if !state.join("last-wt").exists() {
                terminal::note(RIGHTS);
            }
            checkouts::remember_worktree(state, worktree);
        }
    }
}

/// Takes the run as far as it will go. An error means that it never started, and nothing was spent.
pub async fn drive(request: StartRequest, started: impl FnOnce(&str)) -> Result<Finish> {
    let name = request.target.name.clone();
    let driver = request.open().await?;
    started(&name);
    let result = driver.walk().await;
    Ok(driver.finish(result).await)
}
