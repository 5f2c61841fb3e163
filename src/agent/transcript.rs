//! What an agent's output has told so far. Each line may be Claude Code's, Codex's or plain text.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::answer::ANSWER_LIMIT;
use super::writes::Writes;
use super::{claude, codex};
use crate::model::{Ending, Usage, Window, text};

#[derive(Debug, Default)]
pub(super) struct Transcript {
    /// A line was an event of a known stream, so the stream has to end properly.
    pub streamed: bool,
    /// The last event was one that ends a stream.
    pub finished: bool,
    pub failure: Option<(Ending, String)>,
    /// The API error that a closing event may turn out to be about.
    pub api_error: Option<String>,
    /// The last event said that the agent is trying to reach its model again.
    pub retrying: Option<String>,
    pub resets: Option<Timestamp>,
    pub windows: Vec<Window>,
    pub structured: Option<Value>,
    pub message: Option<String>,
    pub plain: String,
    pub usage: Usage,
    /// The part of the usage that came with no cost, by its model where the stream names that.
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
    /// What it has been doing, since this was last emptied.
    pub activity: Vec<String>,
}

/// The fields of either stream that are read. Borrowing leaves a megabyte of tool output uncopied.
#[derive(Deserialize)]
pub(super) struct Line<'a> {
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
    /// `now` places a reset that is given as a time of day.
    pub fn read(&mut self, line: &str, now: impl Fn() -> jiff::ZonedDateTime) {
        let event =
            line.trim_start().starts_with('{').then(|| serde_json::from_str::<Line>(line).ok()).flatten();
        if let Some(event) = &event
            && (claude::read(event, line, self) || codex::read(event, line, self, now) || self.streamed)
        {
            return;
        }
        if self.plain.len() > ANSWER_LIMIT * 2 {
            self.plain = text::tail(&self.plain, ANSWER_LIMIT).into();
        }
        self.plain.extend([text::tail(line, ANSWER_LIMIT), "\n"]);
        if !line.trim_start().starts_with('{') {
            self.note(line);
        }
    }

    pub fn note(&mut self, doing: &str) {
        if !doing.trim().is_empty() {
            self.activity.push(text::head(doing, 1000).into());
        }
    }

    /// The id goes onto a command line later.
    pub fn session_is(&mut self, id: &Value) {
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
            // A stream that names ever new models must not fill the memory.
            let model = if self.unpriced.len() < 100 { model } else { Some("") };
            let sum = self.unpriced.entry(model.map(|name| text::head(name, 200).into())).or_default();
            *sum = sum.plus(tokens);
        }
    }

    pub fn tool_started(&mut self, id: &str) {
        // An agent that never reports its tools' ends must not fill the memory.
        if self.running_tools.len() < 1000 {
            self.running_tools.insert(text::head(id, 100).into());
        }
    }

    /// Marks an event that shows the agent at work.
    pub fn progressed(&mut self) {
        (self.streamed, self.finished, self.retrying) = (true, false, None);
    }

    pub fn final_message(&self) -> &str {
        self.message.as_deref().unwrap_or(&self.plain)
    }
}

/// The sum of these counts of tokens. One that is missing counts as none.
pub(super) fn sum<const N: usize>(counts: [&Value; N]) -> u64 {
    counts.iter().filter_map(|count| count.as_u64()).fold(0, u64::saturating_add)
}

/// A part of a line, or its default where it has another shape than expected.
pub(super) fn part<'a, T: Deserialize<'a> + Default>(raw: Option<&'a RawValue>) -> T {
    raw.and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default()
}
