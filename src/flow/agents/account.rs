//! The account that a call is made with. Each account has a usage limit of its own.

use crate::agent::{Agent, Session};
use crate::config::{CrossReviewer, Settings};
use crate::model::{Role, Run, Usage};

/// Who is asked. Accounts have usage limits of their own.
#[derive(Clone)]
pub struct AgentAccount {
    pub agent: Agent,
    pub is_fallback: bool,
}

impl AgentAccount {
    /// Tells this account from the others in the ledger.
    pub fn id(&self) -> u32 {
        let name = if let Agent::Command(command) = &self.agent { command } else { self.agent.name() };
        crc32fast::hash(name.as_bytes()) ^ u32::from(self.is_fallback_command())
    }

    /// A fallback command counts as an account of its own, even if it has the same text as the main command.
    pub fn is_fallback_command(&self) -> bool {
        self.is_fallback && matches!(self.agent, Agent::Command(_))
    }
}

/// A cross reviewer that the user did not ask for is not worth a wait, or the run.
pub fn is_optional(settings: &Settings, role: Role) -> bool {
    role == Role::Cross && settings.codex_cmd == CrossReviewer::Automatic
}

/// The last worker's session, if it was had with that seat.
pub fn worker_session(run: &Run, account: &AgentAccount) -> Option<Session> {
    let id = run
        .worker_session()
        .filter(|call| call.start.account == account.id())?
        .end
        .as_ref()?
        .session
        .clone()?;
    let ends =
        run.calls.iter().filter_map(|call| call.end.as_ref()).filter(|end| end.session.as_ref() == Some(&id));
    Some(Session { usage: ends.map(|end| end.usage).fold(Usage::default(), Usage::plus), id })
}
