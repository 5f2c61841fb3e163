//! What the command line asks of one start.

use std::path::PathBuf;

use crate::config::Mode;
use crate::model::follow::Reaction;
use crate::model::goal::GoalRequest;
use crate::model::{Action, Depth, Revision, Step, Waiver};
use crate::report::goal::TrendInterval;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The run's name, where the user gives one.
    pub name: Option<String>,
    pub mode: Option<Mode>,
    /// How to deliver the run.
    pub action: Option<Action>,
    /// The branch that a new run starts from and delivers to.
    pub base: Option<String>,
    /// Whether the pull request is opened as a draft, where the user says so.
    pub draft: Option<bool>,
    /// The step to go back to.
    pub from: Option<Step>,
    /// The step after which to stop.
    pub until: Option<Step>,
    /// The only step to take. It has to be the run's next step.
    pub only: Option<Step>,
    /// How thoroughly to verify the work.
    pub verify: Option<Depth>,
    /// A master agent takes the steps.
    pub managed: bool,
    /// Only show what would be done, and change nothing.
    pub dry_run: bool,
    /// How many tasks may run at once.
    pub parallel: Option<u32>,
    pub drafting: Option<Drafting>,
    /// The change to the work that the user asks for.
    pub revision: Option<Revision>,
    /// The start has no terminal, so a person answers its checkpoints only through the inbox.
    pub is_in_background: bool,
    /// What to do about a pull request that is being followed.
    pub reaction: Option<Reaction>,
    /// The terms that the user gives for a goal.
    pub asked: Option<GoalRequest>,
    /// How often a goal's trend is shown, if at all.
    pub evals: Option<TrendInterval>,
    /// What the user allows in a branch, with `check --waive`.
    pub waivers: Vec<Waiver>,
    /// The folder for the records that belong to no repository, such as metrics and reserved ports.
    pub state: Option<PathBuf>,
}

/// The user's answer to a draft of the plan.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Drafting {
    /// Change the draft as these words ask.
    Change(String),
    Accept,
}
