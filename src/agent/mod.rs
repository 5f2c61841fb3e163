//! Coding agents: which one serves a role, what it is told, and what its output means.

mod aider;
pub mod answer;
mod billing;
mod call;
mod claude;
mod claude_settings;
mod codex;
mod copilot;
mod ending;
mod gemini;
pub mod models;
mod opencode;
mod prices;
mod program;
pub mod prompt;
mod protected;
mod transcript;
mod user_files;
mod writes;

pub use billing::Keys;
pub use call::{Reply, Request, Session, call, writes_in_log};
pub use opencode::check_model as check_opencode_model;
pub use writes::{FileChange, FileWrite, WriteStatus};

use crate::config::Settings;
use crate::model::{Ending, Role};
use crate::process;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Agent {
    Claude,
    Codex,
    /// Gemini CLI, opencode, Copilot CLI or aider.
    Other(&'static program::Program),
    /// Any shell command that reads a prompt on stdin.
    Command(String),
}

impl Agent {
    /// The agent for any role but `cross`.
    pub fn for_role(settings: &Settings, role: Role) -> Self {
        let for_review = settings.agent_cmd_review.as_ref().filter(|_| role.reviews());
        match (for_review.or(settings.agent_cmd.as_ref()), settings.agent) {
            (Some(command), _) => Self::Command(command.clone()),
            (None, name) => Self::named(&name.to_string()),
        }
    }

    /// A built-in agent by its name, else a command.
    pub fn named(text: &str) -> Self {
        match text {
            "claude" => Self::Claude,
            "codex" => Self::Codex,
            _ => match program::ALL.into_iter().find(|program| program.name == text) {
                Some(program) => Self::Other(program),
                None => Self::Command(text.into()),
            },
        }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Other(program) => program.name,
            Self::Command(_) => "command",
        }
    }

    fn program(&self) -> Option<&'static program::Program> {
        if let Self::Other(program) = self { Some(program) } else { None }
    }

    /// Takes in one line of the agent's output.
    fn read(&self, pipe: process::Pipe, line: &str, transcript: &mut transcript::Transcript) {
        match (self.program(), pipe) {
            (Some(program), _) => (program.read)(pipe, line, transcript),
            (None, process::Pipe::Out) => transcript.read(line, jiff::ZonedDateTime::now),
            (None, process::Pipe::Err) => {}
        }
    }

    /// What a person can do about a call that ended so.
    pub fn remedy(&self, ending: Ending) -> &'static str {
        match (ending, self) {
            (Ending::NoLogin, Self::Claude) => "log in with `claude auth login`, or set ANTHROPIC_API_KEY",
            (Ending::NoLogin, Self::Codex) => "log in with `codex login`, or set CODEX_API_KEY",
            (Ending::NoLogin, Self::Other(program)) => program.how_to_log_in,
            (Ending::NoLogin, Self::Command(_)) => "log in to the agent, or give it its API key",
            (Ending::NoCredit, _) => "add credit to the agent's account",
            (Ending::UnknownModel, _) => {
                "set AUTOPILOT_MODEL, or the role's own model, to one that the account has"
            }
            (Ending::BadCommand, Self::Claude) => {
                "install or update it with `npm install -g @anthropic-ai/claude-code`"
            }
            (Ending::BadCommand, Self::Codex) => "install or update it with `npm install -g @openai/codex`",
            (Ending::BadCommand, Self::Other(program)) => program.how_to_install,
            (Ending::BadCommand, Self::Command(_)) => {
                "correct the agent's command, which runs in the worktree and so needs full paths to untracked files"
            }
            (Ending::Unavailable, _) => "check the network and the provider's status",
            (Ending::Silent, _) => "raise AUTOPILOT_IDLE_TIMEOUT if it needs longer",
            (Ending::TimedOut, _) => "raise AUTOPILOT_CALL_TIMEOUT if it needs longer",
            (Ending::Capped, _) => "raise AUTOPILOT_MAX_CALL_COST_USD",
            _ => "read the call's log in .autopilot/logs",
        }
    }
}

/// Whether Codex's sandbox works here. Where it does not, Codex fails every command and still exits 0.
pub async fn codex_sandbox_works() -> anyhow::Result<bool> {
    let probe = process::Job::new("codex").args(["sandbox", "--", "true"]);
    Ok(probe.limit(std::time::Duration::from_secs(30)).output().await?.exit != process::Exit::Code(1))
}
