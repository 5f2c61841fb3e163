//! What an agent's output has told so far, in one form for all programs.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::writes::Writes;
use crate::model::{Ending, Usage, Window, text};

#[derive(Debug, Default)]
pub(super) struct Transcript {
    /// A line was an event of a known stream, so the stream has to end properly.
    pub streamed: bool,
    /// The last event was one that ends a stream.
    pub finished: bool,
    /// How the call failed, and the detail to show.
    pub failure: Option<(Ending, String)>,
    /// The last API error. A closing event that reports a failure may refer to it.
    pub api_error: Option<String>,
    /// Why the agent is trying to reach its model again, if the last event said that it is.
    pub retrying: Option<String>,
    /// When the usage limit lifts that stopped the call.
    pub resets: Option<Timestamp>,
    pub windows: Vec<Window>,
    /// The answer that the program checked against the schema.
    pub structured: Option<Value>,
    /// The model's last message.
    pub message: Option<String>,
    /// The end of the output that belongs to no known stream.
    pub plain: String,
    pub usage: Usage,
    /// The part of the usage that came with no cost, by model. The key is `None` if the stream names no
    /// model.
    pub unpriced: BTreeMap<Option<String>, Usage>,
    /// The usage came from Codex, which names neither a model nor a price.
    pub is_from_codex: bool,
    /// The usage is that of the whole session, and so of earlier calls too if it was resumed.
    pub is_cumulative: bool,
    pub session: Option<String>,
    /// Uses of tools that the program did not permit.
    pub denied: Vec<String>,
    pub writes: Writes,
    pub running_tools: HashSet<String>,
    /// What the agent has done since this list was last emptied.
    pub activity: Vec<String>,
}

/// An event of Claude Code or of Codex, with its parts not yet parsed. They are borrowed, because one line
/// may hold a megabyte of tool output.
#[derive(Deserialize)]
pub(super) struct RawEvent<'a> {
    #[serde(rename = "type", borrow)]
    pub kind: Cow<'a, str>,
    #[serde(borrow)]
    pub message: Option<&'a RawValue>,
    #[serde(borrow)]
    pub item: Option<&'a RawValue>,
    #[serde(borrow)]
    pub error: Option<&'a RawValue>,
}

impl Transcript {
    /// Adds a line to the activity that the user is shown.
    pub fn note(&mut self, doing: &str) {
        if !doing.trim().is_empty() {
            self.activity.push(text::head(doing, 1000).into());
        }
    }

    /// Sets the session's id. Only a plain id is kept, because it is later put on a command line.
    pub fn set_session(&mut self, id: &Value) {
        let is_plain = |id: &&str| {
            id.len() <= 100
                && id.starts_with(|c: char| c.is_ascii_alphanumeric())
                && id.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        };
        self.session = id.as_str().filter(is_plain).map(String::from);
    }

    /// Adds what one model used, with the cost that the program gives for it. The programs give 0 for a model
    /// whose price they do not know.
    pub fn add_usage(&mut self, model: Option<&str>, tokens: Usage, usd: &Value) {
        let cost_usd = usd.as_f64().filter(|usd| *usd > 0.0 && *usd < 1e9);
        self.usage = self.usage.plus(Usage { cost_usd, ..tokens });
        if cost_usd.is_none() && tokens.has_tokens() {
            // After 100 models, the rest share one entry, so that a stream cannot fill the memory.
            let model = if self.unpriced.len() < 100 { model } else { Some("") };
            let sum = self.unpriced.entry(model.map(|name| text::head(name, 200).into())).or_default();
            *sum = sum.plus(tokens);
        }
    }

    pub fn tool_started(&mut self, id: &str) {
        // The number is bounded, so that an agent which never reports the end of a tool cannot fill the
        // memory.
        if self.running_tools.len() < 1000 {
            self.running_tools.insert(text::head(id, 100).into());
        }
    }

    pub fn tool_ended(&mut self, id: &str) {
        self.running_tools.remove(text::head(id, 100));
    }

    /// Records an event that shows the agent at work.
    pub fn progressed(&mut self) {
        self.streamed = true;
        self.finished = false;
        self.retrying = None;
    }

    pub fn final_message(&self) -> &str {
        self.message.as_deref().unwrap_or(&self.plain)
    }
}

/// Adds up counts of tokens. A missing count is zero.
pub(super) fn sum<const N: usize>(counts: [&Value; N]) -> u64 {
    counts.iter().filter_map(|count| count.as_u64()).fold(0, u64::saturating_add)
}

/// Parses a part of an event. A part that is missing, or has another shape than expected, gives the default.
pub(super) fn part<'a, T: Deserialize<'a> + Default>(raw: Option<&'a RawValue>) -> T {
    raw.and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default()
}
