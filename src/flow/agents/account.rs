//! The account that a call is made with. Each account has a usage limit of its own.

use crate::agent::{Agent, Session};
use crate::config::{CrossReviewer, Settings};
use crate::model::{Role, Run, Usage};

/// An agent as the run calls it: as the role's own agent, or as the fallback.
#[derive(Clone)]
pub struct AgentAccount {
    pub agent: Agent,
    pub is_fallback: bool,
}

impl AgentAccount {
    /// Returns the number that stands for this account in the ledger.
    pub fn id(&self) -> u32 {
        let name = if let Agent::Command(command) = &self.agent { command } else { self.agent.name() };
        crc32fast::hash(name.as_bytes()) ^ u32::from(self.is_fallback_command())
    }

    /// A fallback command counts as an account of its own, even if it has the same text as the main command.
    pub fn is_fallback_command(&self) -> bool {
        self.is_fallback && matches!(self.agent, Agent::Command(_))
    }
}

/// Whether the run goes on without this role's answer. A cross reviewer that the user did not ask for is not worth
/// waiting for, or failing for.
pub fn is_optional(settings: &Settings, role: Role) -> bool {
    role == Role::Cross && settings.codex_cmd == CrossReviewer::Automatic
}

/// Returns the last worker's session with its usage so far, if that worker was called with `account`.
pub fn worker_session(run: &Run, account: &AgentAccount) -> Option<Session> {
    let call = run.worker_session()?;
    if call.start.account != account.id() {
        return None;
    }
    let id = call.end.as_ref()?.session.clone()?;
    let mut usage = Usage::default();
    for end in run.calls.iter().filter_map(|call| call.end.as_ref()) {
        if end.session.as_ref() == Some(&id) {
            usage = usage.plus(end.usage);
        }
    }
    Some(Session { id, usage })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_cross_reviewer_that_nobody_asked_for_is_optional() {
        let unset = Settings::parse([].into()).unwrap();
        let asked_for = Settings::parse([("CODEX_CMD".into(), "codex exec".into())].into()).unwrap();
        let cases =
            [(&unset, Role::Cross, true), (&asked_for, Role::Cross, false), (&unset, Role::Master, false)];
        for (settings, role, expected) in cases {
            assert_eq!(is_optional(settings, role), expected, "{role}");
        }
    }
}
