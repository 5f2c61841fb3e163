//! What the driver asks for in one call of an agent.

use std::path::{Path, PathBuf};

use super::protected;
use crate::config::Settings;
use crate::model::{Choice, CommitId, Role, Usage};
use crate::process::Site;

pub struct CallRequest<'a> {
    pub role: Role,
    pub choice: &'a Choice,
    pub settings: &'a Settings,
    pub prompt: &'a str,
    pub worktree: &'a Path,
    /// The worktree, with all that the agent's environment is made from.
    pub site: &'a Site,
    /// The user's own checkout, which the agent is told not to edit.
    pub main_checkout: &'a Path,
    pub base: &'a CommitId,
    pub task: Option<&'a str>,
    pub budget_usd: f64,
    pub log: &'a Path,
    /// Is called as output arrives, with what the agent has done since the last time.
    pub watcher: &'a dyn Fn(&[String]),
    /// The conversation that this call continues.
    pub resumes: Option<&'a Session>,
    /// For a master, the path through which its commands reach the driver.
    pub token: Option<&'a Path>,
    /// Whether the agent is waiting for the driver. That time counts towards none of the call's limits.
    pub is_paused: &'a dyn Fn() -> bool,
    /// Whether the call has to end now, because a person has asked for that.
    pub is_called_off: &'a dyn Fn() -> bool,
}

/// An earlier conversation, and what it has used so far.
pub struct Session {
    pub id: String,
    pub usage: Usage,
}

impl CallRequest<'_> {
    /// Returns the paths that the agent's permission rules must keep it from editing.
    pub(super) fn protected_paths(&self, scratch: &Path) -> Vec<PathBuf> {
        protected::paths(self.main_checkout, self.worktree, scratch)
    }
}
