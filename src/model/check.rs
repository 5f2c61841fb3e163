//! A check: one command that the driver ran on one tree.

use serde::{Deserialize, Serialize};

use super::Run;

/// The commands that judge a run. No call can change them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Commands {
    /// `None` leaves the run unverified.
    pub verify: Option<String>,
    /// The verify command came from the project's files, not from a setting.
    pub detected: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Purpose {
    Attempt,
    FinalGate,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub purpose: Purpose,
    pub command: String,
    pub tree: String,
    /// `None` when it was ended for taking too long.
    pub exit: Option<i32>,
    pub seconds: f64,
    /// Its log's name in `logs/`.
    pub log: String,
}

impl Check {
    pub fn passed(&self) -> bool {
        self.exit == Some(0)
    }

    /// How it failed, to follow the command in a sentence.
    pub fn failure(&self) -> String {
        self.exit
            .map_or("did not finish within AUTOPILOT_CHECK_TIMEOUT".into(), |code| format!("exited {code}"))
    }
}

impl Run {
    pub fn passed(&self, command: &str, tree: &str) -> Option<&Check> {
        self.checks.iter().rfind(|check| check.passed() && check.tree == tree && check.command == command)
    }
}
