//! A call of an agent: its role, the ways in which it can end, and what the driver does after each.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::{Display, VariantArray};

use super::Step;

/// What an agent is called to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display, VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Role {
    Fetch,
    Research,
    Plan,
    Worker,
    TaskReview,
    Reviewer,
    Cross,
    Adversary,
    Fixer,
    FinalReview,
    Lessons,
    Inline,
    Visual,
    TestPlan,
    Verifier,
    Master,
    Goal,
}

impl Role {
    /// Whether the role may change the project's files.
    pub fn edits(self) -> bool {
        matches!(self, Self::Worker | Self::Fixer | Self::Inline)
    }

    /// Whether the role may not edit, and yet needs the shell and the user's MCP servers.
    pub fn needs_tools(self) -> bool {
        matches!(self, Self::Fetch | Self::Visual | Self::Verifier | Self::Master)
    }

    pub fn reviews(self) -> bool {
        matches!(self, Self::TaskReview | Self::Reviewer | Self::Cross | Self::Adversary | Self::FinalReview)
    }
}

/// How a call ended. Its text follows “the agent” in a sentence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    #[strum(to_string = "answered")]
    Answered,
    #[strum(to_string = "gave no valid answer")]
    Invalid,
    #[strum(to_string = "reached a usage limit")]
    UsageLimit,
    #[strum(to_string = "could not reach its model")]
    Unavailable,
    #[strum(to_string = "is not logged in")]
    NoLogin,
    #[strum(to_string = "has no credit")]
    NoCredit,
    #[strum(to_string = "was given an unknown model")]
    UnknownModel,
    #[strum(to_string = "could not start")]
    BadCommand,
    #[strum(to_string = "went silent")]
    Silent,
    #[strum(to_string = "ran out of time")]
    TimedOut,
    #[strum(to_string = "reached the cap for one call")]
    Capped,
    #[strum(to_string = "ran out of context")]
    TooLong,
    #[strum(to_string = "was refused by its model")]
    Refused,
    #[strum(to_string = "failed")]
    Crashed,
    #[strum(to_string = "was interrupted")]
    Interrupted,
    /// The driver died while the call ran.
    #[strum(to_string = "was lost in a crash")]
    Lost,
}

impl Ending {
    /// Whether the cause lies in the agent program, its account or its provider, so that any other question
    /// would fail too.
    pub fn affects_every_run(self) -> bool {
        matches!(
            self,
            Self::NoLogin | Self::NoCredit | Self::Unavailable | Self::UnknownModel | Self::BadCommand
        )
    }
}

/// What a call consumed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// `None` means that the cost is unknown, which is not the same as zero.
    pub cost_usd: Option<f64>,
    /// The driver worked the cost out from tokens and prices, wholly or in part.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_estimate: bool,
    /// All input, with the tokens that were read from the cache or written to it.
    pub input_tokens: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cached_input_tokens: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cache_write_tokens: u64,
    pub output_tokens: u64,
    pub turns: u64,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CallStart {
    /// Names the question. Calls with the same key are tries at the same question, and a recorded answer is
    /// reused.
    pub key: String,
    pub role: Role,
    pub step: Step,
    /// The id of the task that the call is about.
    pub task: Option<String>,
    pub agent: String,
    /// Tells apart two agents that have the same name but separate usage limits.
    pub account: u32,
    pub model: Option<String>,
    /// The most that the call may spend.
    pub reserved_usd: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CallEnd {
    pub ending: Ending,
    /// What went wrong, in the agent's words.
    pub detail: String,
    /// The agent's structured answer, once it has been validated.
    pub answer: Option<Value>,
    /// The beginning of a worker's last message, for use when its answer has no note.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub said: String,
    pub usage: Usage,
    /// When a usage limit lifts, if the agent said.
    pub resets: Option<Timestamp>,
    pub seconds: f64,
    /// The id by which the agent can take this conversation up again.
    pub session: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Call {
    /// The call's number within the run, from 1.
    pub id: usize,
    pub started_at: Timestamp,
    pub start: CallStart,
    /// `None` while the call is in flight.
    pub end: Option<CallEnd>,
    /// The call failed before the run was tried again, and so no longer counts as a try.
    pub forgiven: bool,
}

impl Usage {
    /// Returns what a session has consumed since its totals were `earlier`. A total that has fallen was
    /// reset, and is taken as it is.
    pub fn since(self, earlier: &Self) -> Self {
        let gain = |now: u64, then| now.checked_sub(then).unwrap_or(now);
        let then = earlier.cost_usd.unwrap_or(0.0);
        Self {
            cost_usd: self.cost_usd.map(|now| if now > then { now - then } else { now }),
            input_tokens: gain(self.input_tokens, earlier.input_tokens),
            cached_input_tokens: gain(self.cached_input_tokens, earlier.cached_input_tokens),
            cache_write_tokens: gain(self.cache_write_tokens, earlier.cache_write_tokens),
            output_tokens: gain(self.output_tokens, earlier.output_tokens),
            ..self
        }
    }

    pub fn has_tokens(&self) -> bool {
        self.input_tokens > 0 || self.output_tokens > 0
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            cost_usd: self.cost_usd.into_iter().chain(other.cost_usd).reduce(|sum, cost| sum + cost),
            input_tokens: self.input_tokens.saturating_add(other.input_tokens),
            is_estimate: self.is_estimate || other.is_estimate,
            cached_input_tokens: self.cached_input_tokens.saturating_add(other.cached_input_tokens),
            cache_write_tokens: self.cache_write_tokens.saturating_add(other.cache_write_tokens),
            output_tokens: self.output_tokens.saturating_add(other.output_tokens),
            turns: self.turns.saturating_add(other.turns),
        }
    }
}

impl CallEnd {
    pub fn new(ending: Ending) -> Self {
        Self {
            ending,
            detail: String::new(),
            answer: None,
            said: String::new(),
            usage: Usage::default(),
            resets: None,
            seconds: 0.0,
            session: None,
        }
    }
}

/// What to do about a question, given the calls made for it so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    /// Call now.
    Call,
    /// Call after this many seconds.
    BackOff(u64),
    /// Call once the limit has lifted, or call another agent.
    AwaitLimit,
    /// The last call's ending is the result, good or bad.
    Conclude,
    /// Nothing will work until a person acts.
    Stop,
}

/// The waits after each call that could not reach its model. After the last one, the run stops.
pub const BACK_OFF_SECONDS: [u64; 4] = [2, 10, 60, 240];

/// Decides what to do about a question whose calls so far ended with `endings`, oldest first.
pub fn policy(role: Role, endings: &[Ending]) -> Policy {
    use Ending::*;
    let seen = |kinds: &[Ending]| endings.iter().filter(|ending| kinds.contains(ending)).count();
    let failures = [Invalid, Silent, TimedOut, Capped, TooLong, Refused, Crashed];
    match endings.last() {
        None | Some(Interrupted | Lost) => Policy::Call,
        Some(Answered) => Policy::Conclude,
        Some(UsageLimit) => Policy::AwaitLimit,
        Some(Unavailable) => {
            BACK_OFF_SECONDS.get(seen(&[Unavailable]) - 1).map_or(Policy::Stop, |wait| Policy::BackOff(*wait))
        }
        // If the worker's session cannot be resumed, the review goes on with other reviewers.
        Some(BadCommand) if role == Role::Inline => Policy::Conclude,
        Some(NoLogin | NoCredit | UnknownModel | BadCommand) => Policy::Stop,
        Some(_) if role == Role::Master => Policy::Conclude,
        // A call that edits is tried again as a new attempt, unless only its answer was wrong.
        Some(last) if role.edits() && *last != Invalid => Policy::Conclude,
        Some(_) if seen(&failures) < 2 => Policy::Call,
        Some(_) => Policy::Conclude,
    }
}

#[cfg(test)]
mod tests {
    use super::Ending::*;
    use super::*;

    #[test]
    fn every_history_has_one_policy() {
        let reads = Role::Reviewer;
        let edits = Role::Worker;
        for (role, endings, expected) in [
            (reads, &[][..], Policy::Call),
            (reads, &[Crashed, Answered], Policy::Conclude),
            (reads, &[Crashed], Policy::Call),
            (reads, &[Crashed, Lost, Interrupted], Policy::Call),
            (reads, &[Invalid, Lost, TimedOut], Policy::Conclude),
            (reads, &[UsageLimit, Unavailable, Invalid], Policy::Call),
            (edits, &[Invalid], Policy::Call),
            (edits, &[Invalid, Invalid], Policy::Conclude),
            (edits, &[Silent], Policy::Conclude),
            (edits, &[Refused], Policy::Conclude),
            (edits, &[UsageLimit, UsageLimit], Policy::AwaitLimit),
            (edits, &[Unavailable, Unavailable], Policy::BackOff(10)),
            (edits, &[Unavailable; 5], Policy::Stop),
            (edits, &[NoLogin], Policy::Stop),
            (Role::Inline, &[BadCommand], Policy::Conclude),
            (Role::Master, &[Crashed], Policy::Conclude),
        ] {
            assert_eq!(policy(role, endings), expected, "{role} after {endings:?}");
        }
    }
}
