//! Reads the views back. They are read only for what a person may change between starts, and to recover a
//! run whose ledger is lost or damaged.

use std::fs;
use std::path::Path;

use serde::Deserialize;

use super::{STATE_VERSION, folder};
use crate::model::{Base, CommitId, Event, Feedback, Phase, Run, Source, Ticket, text};
use crate::process::secrets;

/// The content of `state.json`. Any key may be missing, since people and scripts write the file too.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct State {
    pub version: Option<u32>,
    /// The run's name.
    pub ticket: Option<String>,
    pub branch: Option<String>,
    pub phase: Option<String>,
    pub total_cost_usd: Option<f64>,
    /// The number of the ledger record that the file shows.
    pub record: Option<u64>,
    /// The last commit that the driver accepted.
    pub head_sha: Option<CommitId>,
    /// What differs from `head_sha` in the worktree was left by the driver or an agent, not by a person.
    pub is_unsettled: bool,
    /// The keys of the tasks that were accepted up to `head_sha`.
    pub finished_tasks: Vec<String>,
}

impl State {
    pub fn phase(&self) -> Option<Phase> {
        self.phase.as_ref()?.parse().ok()
    }

    /// Whether a newer autopilot wrote the file.
    pub fn is_newer(&self) -> bool {
        self.version.is_some_and(|version| version > STATE_VERSION)
    }
}

pub fn read_text(path: &Path) -> Option<String> {
    let text = text::decode_lossy(&fs::read(path).ok()?);
    // A power cut can leave a file full of NULs, which must not be taken for a person's edit.
    if text.contains('\0') { None } else { Some(text) }
}

fn read_json<T: serde::de::DeserializeOwned>(worktree: &Path, name: &str) -> Option<T> {
    serde_json::from_str(&read_text(&folder(worktree).join(name))?).ok()
}

pub fn read_state(worktree: &Path) -> Option<State> {
    read_json(worktree, "state.json")
}

/// Rebuilds the first record of the run named `name` from its `state.json`.
pub fn read_creation(worktree: &Path, name: &str) -> Option<Event> {
    #[derive(Deserialize)]
    struct Creation {
        source: Source,
        branch: String,
        base_branch: String,
        first_base_sha: CommitId,
    }
    let Creation { source, branch, base_branch, first_base_sha } = read_json(worktree, "state.json")?;
    let base = Base { branch: base_branch, commit: first_base_sha };
    Some(Event::Created {
        name: name.into(),
        source,
        worktree: worktree.into(),
        branch,
        base,
        imported: None,
    })
}

pub fn read_feedback(worktree: &Path) -> Option<Feedback> {
    read_json(worktree, "feedback.json")
}

pub fn read_ticket(worktree: &Path) -> Option<Ticket> {
    read_json(worktree, "ticket.json")
}

/// Returns the text of `plan.md` if someone has edited it. An empty file counts as no edit.
pub fn changed_plan(run: &Run) -> Option<String> {
    if !run.checked_out {
        return None;
    }
    let found = read_text(&folder(&run.worktree).join("plan.md"))?;
    if found.trim().is_empty() || is_plan_of(run, &found) {
        return None;
    }
    Some(found)
}

/// Whether `found`, a text read from a file, is the run's plan. Line ends and masked secrets are no
/// difference.
pub fn is_plan_of(run: &Run, found: &str) -> bool {
    let masked = secrets::mask(found);
    found == run.plan.text || text::decode(run.plan.text.as_bytes()).is_some_and(|plan| plan == masked)
}
