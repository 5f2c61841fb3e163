//! What the command line asks of one start.

use std::path::PathBuf;

use crate::config::Mode;
use crate::model::follow::Reaction;
use crate::model::goal::GoalRequest;
use crate::model::{Action, Depth, Step};

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub name: Option<String>,
    pub mode: Option<Mode>,
    pub action: Option<Action>,
    pub from: Option<Step>,
    pub until: Option<Step>,
    /// The one step to take, which has to be the next.
    pub only: Option<Step>,
    pub verify: Option<Depth>,
    pub managed: bool,
    /// Nothing is to be changed.
    pub dry_run: bool,
    pub parallel: Option<u32>,
    pub drafting: Option<Drafting>,
    pub reaction: Option<Reaction>,
    pub asked: Option<GoalRequest>,
    /// Every how many cycles a goal's trend is shown; `Some(None)` leaves that to the goal.
    pub evals: Option<Option<u32>>,
    /// Where the records go that belong to no repository.
    pub state: Option<PathBuf>,
}

/// The user's answer to a draft.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Drafting {
    Change(String),
    Accept,
}
