//! What is put to an agent, and the key under which the ledger has its answer.

use std::path::PathBuf;

use crate::agent::prompt::PromptData;
use crate::model::{Role, Run};

pub struct Question {
    pub role: Role,
    /// Identifies the question in the ledger. It is the same in every start, so that no answer is paid for twice.
    pub key: String,
    /// The id of the task that the call works on, if any.
    pub task: Option<String>,
    /// The slot in which the call works. `None` means the run's worktree.
    pub slot: Option<usize>,
    /// For a master, the token that lets it take the run's steps.
    pub token: Option<PathBuf>,
    /// The fields that fill the role's prompt.
    pub context: PromptData,
}

/// Returns a question for the run's worktree. `topic` tells it from the role's other questions, and is stored as part
/// of the key.
pub fn question(run: &Run, role: Role, topic: &str, context: PromptData) -> Question {
    Question {
        role,
        key: format!("{}/{topic}/{role}", run.rewinds),
        task: None,
        slot: None,
        token: None,
        context,
    }
}
