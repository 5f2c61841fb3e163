//! What is put to an agent, and the key under which the ledger has its answer.

use std::path::PathBuf;

use crate::agent::prompt::PromptData;
use crate::model::{Role, Run};

pub struct Question {
    pub role: Role,
    /// The same for the same question, in every start.
    pub key: String,
    pub task: Option<String>,
    /// Where the call works, if not in the run's worktree.
    pub slot: Option<usize>,
    /// A master's.
    pub token: Option<PathBuf>,
    pub context: PromptData,
}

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
