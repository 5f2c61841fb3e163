//! Names the ending of a call from its events and its exit, never from what its model or a tool said.

use super::transcript::Transcript;
use crate::model::Ending;
use crate::process::Exit;

/// What Claude Code and Codex print to stderr when they refuse to start.
const START_UP: [(Ending, &str); 8] = [
    (Ending::TooLong, "exceeds the maximum length"),
    (Ending::TooLong, "stdin input exceeds"),
    (Ending::BadCommand, "error: unknown option"),
    (Ending::BadCommand, "error: unexpected argument"),
    (Ending::BadCommand, "error: invalid value"),
    (Ending::BadCommand, "error: --json-schema"),
    (Ending::BadCommand, "requires --verbose"),
    (Ending::BadCommand, "cannot be used with root"),
];

/// Returns `Ok` if the agent ran to its end, whatever it answered. The error has the ending and its detail.
pub(super) fn classify(exit: Exit, transcript: &Transcript, stderr: &str) -> Result<(), (Ending, String)> {
    let fail = |ending: Ending| Err((ending, stderr.to_owned()));
    let ended_by_driver = !matches!(exit, Exit::Code(_) | Exit::Signal(_));
    match (exit, &transcript.failure) {
        (_, None) if transcript.finished && (ended_by_driver || exit == Exit::Code(0)) => Ok(()),
        (Exit::Code(0), None) if !transcript.streamed => Ok(()),
        (Exit::Interrupted, _) => fail(Ending::Interrupted),
        (Exit::Silent | Exit::TimedOut, None | Some((Ending::Crashed, _))) => match &transcript.retrying {
            Some(why) => Err((Ending::Unavailable, why.clone())),
            None => fail(if exit == Exit::Silent { Ending::Silent } else { Ending::TimedOut }),
        },
        (_, Some((Ending::Crashed, detail))) => Err((Ending::Crashed, format!("{detail}\n{stderr}"))),
        (_, Some(failure)) => Err(failure.clone()),
        (Exit::Code(126 | 127), None) if !transcript.streamed => fail(Ending::BadCommand),
        (_, None) => {
            let said = stderr.to_lowercase();
            let printed_nothing = transcript.message.is_none() && transcript.plain.trim().is_empty();
            match START_UP.iter().find(|(_, sign)| printed_nothing && said.contains(sign)) {
                Some((ending, _)) => fail(*ending),
                None if exit == Exit::Code(0) => {
                    Err((Ending::Crashed, format!("its stream broke off\n{stderr}")))
                }
                None => Err((Ending::Crashed, format!("it {exit}\n{stderr}"))),
            }
        }
    }
}

/// Returns the ending that an error of a model's API means. Providers report some kinds of error only as a
/// 400 or a 429, so there the words of the provider's message decide.
pub(super) fn api_failure(status: Option<u64>, error: &str) -> Ending {
    let error = error.to_lowercase();
    let says = |signs: &[&str]| signs.iter().any(|sign| error.contains(sign));
    match status {
        _ if says(&["usage_limit_reached", "gousagelimiterror", "freeusagelimiterror"]) => Ending::UsageLimit,
        _ if says(&["usage_not_included", "spending cap", "spend cap"]) => Ending::NoCredit,
        Some(401 | 403) => Ending::NoLogin,
        Some(402) => Ending::NoCredit,
        Some(404) => Ending::UnknownModel,
        _ if says(&["api key not valid", "api key expired"]) => Ending::NoLogin,
        _ if says(&["insufficient_quota", "insufficient credits", "credit balance"]) => Ending::NoCredit,
        Some(408 | 429 | 500..) => Ending::Unavailable,
        Some(413) => Ending::TooLong,
        _ if says(&["context length", "prompt is too long", "prompt budget", "maximum number of tokens"]) => {
            Ending::TooLong
        }
        None if says(&["fetch failed", "connect", "timed out"]) => Ending::Unavailable,
        _ => Ending::Crashed,
    }
}

#[cfg(test)]
mod tests {
    use std::fmt::Write;

    use proptest::prelude::*;

    use super::*;

    fn read(stream: &str) -> Transcript {
        let mut transcript = Transcript::default();
        let now = || "2026-12-25T10:27:00+00:00[UTC]".parse().unwrap();
        for line in stream.lines() {
            crate::agent::stream::read_at(line, &mut transcript, now);
        }
        transcript
    }

    #[test]
    fn every_recorded_stream_has_its_ending() {
        let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/streams");
        let mut table = String::new();
        for row in std::fs::read_to_string(folder.join("index.tsv")).unwrap().lines().skip(1) {
            let [name, exit, stderr] = row.splitn(3, '\t').collect::<Vec<_>>()[..] else { panic!("{row}") };
            let transcript =
                read(&std::fs::read_to_string(folder.join(format!("{name}.jsonl"))).unwrap_or_default());
            let exit = match exit.strip_prefix("signal ") {
                Some(signal) => Exit::Signal(signal.parse().unwrap()),
                None => Exit::Code(exit.parse().unwrap()),
            };
            let ending =
                classify(exit, &transcript, stderr).map_or_else(|(ending, _)| ending, |()| Ending::Answered);
            let cost = transcript.usage.cost_usd.map(|cost| format!(" ${cost:.4}")).unwrap_or_default();
            let answer = if transcript.structured.is_some() { " structured" } else { "" };
            let resets = transcript.resets.map(|at| format!(" until {at}")).unwrap_or_default();
            writeln!(table, "{name}: {ending:?}{cost}{answer}{resets}").unwrap();
        }
        insta::assert_snapshot!(table);
    }

    #[test]
    fn the_driver_ending_a_call_is_told_from_its_own_failure() {
        let init = r#"{"type":"system","subtype":"init"}"#;
        let retry = r#"{"type":"system","subtype":"api_retry"}"#;
        let result = r#"{"type":"result","subtype":"success","result":"You've hit your usage limit"}"#;
        for (stream, exit, expected) in [
            (init, Exit::Silent, Some(Ending::Silent)),
            (init, Exit::Code(0), Some(Ending::Crashed)),
            (retry, Exit::TimedOut, Some(Ending::Unavailable)),
            (result, Exit::Lingered, None),
            (result, Exit::Code(1), Some(Ending::Crashed)),
            ("429 rate limit", Exit::Code(0), None),
            ("", Exit::Code(127), Some(Ending::BadCommand)),
        ] {
            assert_eq!(
                classify(exit, &read(stream), "").err().map(|(ending, _)| ending),
                expected,
                "{stream}"
            );
        }
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn fields_of_the_wrong_shape_never_hide_an_error(
            kind in "assistant|user|system|rate_limit_event|item.started|item.completed|error",
            field in "message|item|error|rate_limit_info|subtype",
            value in r#"null|-1|1e99|"x"|\[\]|\[1\]|\{"content":\[7\]\}|\{"resetsAt":1e99\}"#,
        ) {
            let stream = format!("{{\"type\":\"{kind}\",\"{field}\":{value}}}\n{{\"type\":\"result\",\"is_error\":true}}");
            prop_assert!(classify(Exit::Code(0), &read(&stream), "").is_err());
        }
    }
}
