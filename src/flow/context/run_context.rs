//! The data that all steps of a start share. It has no behaviour of its own, and it cannot call an agent.

use std::cell::{Cell, RefCell};
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::Result;
use tokio::sync::OnceCell;

use super::choices::choose_action;
use super::live_settings::LiveSettings;
use super::options::Options;
use super::recorder::Recorder;
use super::side_work::SideWork;
use super::ticket_sync::TicketSync;
use super::worktree::Worktree;
use crate::config::Settings;
use crate::git::{Remote, Repo};
use crate::model::convention::Convention;
use crate::model::{Action, Event, Kind, Problem, Run};
use crate::process::interrupt;
use crate::store::factory_shared::Membership;
use crate::store::views;

pub struct RunContext {
    pub repo: Rc<Repo>,
    /// The remote that has the base. The run's branch goes to its [head](Remote::head).
    pub remote: Option<Remote>,
    pub options: Options,
    pub live_settings: LiveSettings,
    pub recorder: Recorder,
    pub worktree: Worktree,
    pub side_work: SideWork,
    pub ticket_sync: TicketSync,
    /// The factory that this run is a job of, if any.
    pub factory: Option<Membership>,
    /// Whether the repository has readers who may not see the ticket. It is `None` until the forge was asked.
    pub hides_ticket: Cell<Option<bool>>,
    /// The last warning about an unusable edit of the plan file, so that it is given only once.
    pub plan_warning: RefCell<String>,
    /// The project's convention for commit messages, if it has one. It is read when a message is first needed.
    pub convention: OnceCell<Option<Convention>>,
}

// These three are shorthands. Everything else is a free function that takes the context.
impl RunContext {
    /// The run as it stands now. The value does not follow later records.
    pub fn run(&self) -> Rc<Run> {
        self.recorder.run()
    }

    pub fn settings(&self) -> Rc<Settings> {
        self.live_settings.current()
    }

    pub fn record(&self, event: Event) -> Result<()> {
        self.recorder.record(event)
    }
}

/// How the run is to be delivered.
pub fn action(ctx: &RunContext) -> Action {
    choose_action(&ctx.settings(), &ctx.run(), ctx.remote.is_some())
}

/// The path of a file in the worktree's `.autopilot/` folder.
pub fn own_file(run: &Run, name: &str) -> PathBuf {
    views::folder(&run.worktree).join(name)
}

/// Fails if the user has interrupted or stopped the run. Call it between attempts and between steps, where
/// stopping loses nothing.
pub fn may_go_on(ctx: &RunContext) -> Result<()> {
    interrupt::check()?;
    heed_stop_request(ctx)
}

/// Fails if the user has run `autopilot stop`.
pub fn heed_stop_request(ctx: &RunContext) -> Result<()> {
    if ctx.recorder.store().stop_request().exists() {
        return Err(Problem::new(Kind::Stopped, "stopped as asked").into());
    }
    Ok(())
}
