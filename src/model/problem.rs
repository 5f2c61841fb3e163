//! Why a command cannot go on: the cause, the next step, and the kind that picks the exit code.

use std::fmt;

use serde::{Deserialize, Serialize};

/// An error that a user can act on. It travels inside `anyhow::Error`; any other error counts as
/// [`Kind::Failed`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    pub kind: Kind,
    pub message: String,
    pub hint: Option<String>,
    /// The cause lies outside the work and may go away by itself, as an outage or a usage limit does.
    pub is_transient: bool,
    /// The work is not at fault, and any other run would meet the same cause, as with a login that has expired.
    /// Unlike a transient problem, it is not tried again before the next start.
    #[serde(default)]
    pub affects_every_run: bool,
    /// A forge has refused a request because it got too many. This is not stored.
    #[serde(skip)]
    pub is_rate_limit: bool,
}

/// The class of a problem, which picks the exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// A wrong argument, setting or input file.
    Usage,
    /// autopilot, or something that it needs, failed.
    Failed,
    /// Nothing ran, because the run's state forbids it.
    Refused,
    /// A task cannot be finished without a person.
    Blocked,
    /// A cap on spend or attempts was reached.
    Budget,
    /// The work is done, but did not pass the review or the final gate.
    NotDelivered,
    /// The user asked for a stop after the present attempt.
    Stopped,
    Interrupted,
}

impl Problem {
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            hint: None,
            is_transient: false,
            affects_every_run: false,
            is_rate_limit: false,
        }
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(Kind::Usage, message)
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(Kind::Failed, message)
    }

    pub fn interrupted() -> Self {
        Self::new(Kind::Interrupted, "interrupted")
    }

    /// Says what to do next.
    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub fn transient(self) -> Self {
        Self { is_transient: true, ..self }
    }

    pub fn rate_limited(self) -> Self {
        Self { is_rate_limit: true, ..self.transient() }
    }

    pub fn affecting_every_run(self) -> Self {
        Self { affects_every_run: true, ..self }
    }

    /// Marks the problem as transient if `said`, the output of git or gh, tells of a network or a server that
    /// is down.
    pub fn transient_if_outage(self, said: &str) -> Self {
        let outage = super::text::pattern!(
            r"(?i)\b(?:HTTP|error:|status(?: code)?:?) (?:5[0-9][0-9]|429)\b|rate limit|timed? ?out|ran out of time|error connecting|could not resolve host|name resolution|no such host|dial (?:tcp|unix)|failed to connect|connection (?:refused|reset|closed)|network is unreachable|hung up unexpectedly|unexpected disconnect|broken pipe|operation too slow|\bEOF\b|internal server error|something went wrong"
        );
        Self { is_transient: outage.is_match(said), ..self }
    }

    /// Turns any error into a problem, whose message has the whole chain of causes.
    pub fn of(error: &anyhow::Error) -> Self {
        let message = format!("{error:#}");
        match error.downcast_ref::<Self>() {
            Some(problem) if problem.kind == Kind::Interrupted => problem.clone(),
            Some(problem) => Self { message, ..problem.clone() },
            None if error.downcast_ref().is_some_and(is_out_of_space) => {
                Self::failed(message).hint("free some disk space, and run the same command again")
            }
            None => Self::failed(message),
        }
    }
}

fn is_out_of_space(error: &std::io::Error) -> bool {
    matches!(error.kind(), std::io::ErrorKind::StorageFull | std::io::ErrorKind::QuotaExceeded)
}

impl Kind {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Stopped => 0,
            Self::Failed => 1,
            Self::Usage => 2,
            Self::Refused | Self::Blocked | Self::Budget | Self::NotDelivered => 3,
            Self::Interrupted => 130,
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Problem {}
