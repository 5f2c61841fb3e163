//! Reads output in which each line may be an event of Claude Code, an event of Codex, or plain text.
//!
//! The user's own command may run either program, and their events have different names, so one reader
//! serves all three. The other programs reuse those names, so each has a reader of its own.

use jiff::ZonedDateTime;

use super::answer::ANSWER_LIMIT;
use super::transcript::{RawEvent, Transcript};
use super::{claude_stream, codex_stream};
use crate::model::text;
use crate::process::Pipe;

/// Adds one line of stdout to the transcript.
pub(super) fn read(pipe: Pipe, line: &str, transcript: &mut Transcript) {
    if pipe == Pipe::Out {
        read_at(line, transcript, ZonedDateTime::now);
    }
}

/// Like [`read`], with a clock that gives the date of a reset which is named only by its time of day.
pub(super) fn read_at(line: &str, transcript: &mut Transcript, now: impl Fn() -> ZonedDateTime) {
    let looks_like_json = line.trim_start().starts_with('{');
    if looks_like_json && let Ok(event) = serde_json::from_str::<RawEvent>(line) {
        let is_known = claude_stream::read(&event, line, transcript)
            || codex_stream::read(&event, line, transcript, now);
        // An unknown event inside a stream is skipped. Outside a stream it may be the answer, so it is kept.
        if is_known || transcript.streamed {
            return;
        }
    }
    if transcript.plain.len() > ANSWER_LIMIT * 2 {
        transcript.plain = text::tail(&transcript.plain, ANSWER_LIMIT).into();
    }
    transcript.plain.extend([text::tail(line, ANSWER_LIMIT), "\n"]);
    if !looks_like_json {
        transcript.note(line);
    }
}
