//! What the driver knows of an agent program that takes no schema, and what those programs' files share.
//!
//! Their events have names in common with Claude Code's and Codex's, so each has a reader to itself.

use std::path::Path;

use serde_json::Value;

use super::transcript::Transcript;
use super::{Request, aider, copilot, gemini, opencode};
use crate::model::{Ending, Role};
use crate::process::{Exit, Job, Pipe};

pub(super) static ALL: [&Program; 4] =
    [&gemini::PROGRAM, &opencode::PROGRAM, &copilot::PROGRAM, &aider::PROGRAM];

/// Keys that the programs for many providers look for.
pub(super) const PROVIDER_KEYS: &[&str] = &[
    "OPENROUTER_API_KEY",
    "ANTHROPIC_API_KEY",
    "DEEPSEEK_API_KEY",
    "OPENAI_API_KEY",
    "GEMINI_API_KEY",
    "GOOGLE_GENERATIVE_AI_API_KEY",
];

/// What a role that only reads may run, where a program has to be given a list.
pub(super) const READING_COMMANDS: [&str; 5] = ["cat", "git diff", "git log", "git show", "git status"];

#[derive(Debug)]
pub struct Program {
    pub(super) name: &'static str,
    /// Variables with which it bills an API account.
    pub(super) keys: &'static [&'static str],
    pub(super) how_to_install: &'static str,
    pub(super) how_to_log_in: &'static str,
    /// The command line with its input. The path is a scratch folder outside the worktree.
    pub(super) job: fn(&Request<'_>, &Path) -> std::io::Result<Job>,
    pub(super) read: fn(Pipe, &str, &mut Transcript),
    /// Adds what only the exit and the files that it left can tell.
    pub(super) conclude: fn(&Remains<'_>, &mut Transcript),
}

pub(super) struct Remains<'a> {
    pub exit: Exit,
    pub scratch: &'a Path,
    pub worktree: &'a Path,
}

impl PartialEq for Program {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Program {}

impl Program {
    pub(super) fn finish(&self, remains: &Remains<'_>, transcript: &mut Transcript) {
        (self.conclude)(remains, transcript);
        // Exit 0 is a success only after a proper end, even if the program printed nothing.
        transcript.streamed |= remains.exit == Exit::Code(0);
    }
}

pub(super) fn has_shell(role: Role) -> bool {
    role.edits() || role.needs_tools()
}

/// A flag with its value, or nothing.
pub(super) fn option(flag: &str, value: &Option<String>) -> Option<String> {
    value.as_ref().map(|value| format!("{flag}={value}"))
}

/// Null for a line that is no JSON.
pub(super) fn event(line: &str) -> Value {
    serde_json::from_str(line).unwrap_or_default()
}

pub(super) fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A tool's name, and the argument that says most about this use of it.
pub(super) fn tool_use(name: &Value, input: &Value) -> String {
    let keys = ["command", "file_path", "filePath", "pattern", "path", "dir_path", "description"];
    format!("{} {}", string(name), keys.iter().find_map(|key| input[key].as_str()).unwrap_or_default())
}

/// What an error of a model's API means. Providers give some kinds only as a 400 or a 429, so there the
/// words of the error have to tell.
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
    use std::fs;

    use proptest::prelude::*;

    use super::super::ending::classify;
    use super::*;

    fn replay(program: &Program, output: [&str; 2], exit: Exit, folder: &Path) -> (Ending, Transcript) {
        let mut transcript = Transcript::default();
        for (pipe, text) in [Pipe::Out, Pipe::Err].into_iter().zip(output).rev() {
            text.lines().for_each(|line| (program.read)(pipe, line, &mut transcript));
        }
        program.finish(&Remains { exit, scratch: folder, worktree: folder }, &mut transcript);
        (
            classify(exit, &transcript, output[1]).err().map_or(Ending::Answered, |(ending, _)| ending),
            transcript,
        )
    }

    #[test]
    fn every_recorded_call_has_its_ending() {
        let recorded = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/calls");
        let mut table = String::new();
        for row in fs::read_to_string(recorded.join("index.tsv")).unwrap().lines().skip(1) {
            let (name, exit) = row.split_once('\t').unwrap();
            let program = ALL.iter().find(|program| name.starts_with(program.name)).unwrap();
            let folder = recorded.join(name);
            let [out, err] =
                ["stdout", "stderr"].map(|file| fs::read_to_string(folder.join(file)).unwrap_or_default());
            let exit = exit.parse().map_or(Exit::TimedOut, Exit::Code);
            let (ending, told) = replay(program, [&out, &err], exit, &folder);
            let usage = told.usage;
            let models: Vec<_> = told.unpriced.keys().flatten().collect();
            let unpriced = if models.is_empty() { String::new() } else { format!(" of {models:?}") };
            let cost = usage.cost_usd.map(|cost| format!(" ${cost:.4}")).unwrap_or_default();
            writeln!(
                table,
                "{name}: {ending:?} {}+{}{unpriced}{cost}",
                usage.input_tokens, usage.output_tokens
            )
            .unwrap();
            if ending == Ending::Answered {
                writeln!(table, "  said {:?}\n  did {:?}", told.final_message(), told.activity).unwrap();
            }
        }
        insta::assert_snapshot!(table);
    }

    #[test]
    fn errors_that_the_programs_define_have_their_endings() {
        use Ending::*;
        let of_copilot = |kind: &str, code: &str| {
            serde_json::json!({"type": "session.error", "data": {"errorType": kind, "errorCode": code}})
                .to_string()
        };
        let of_opencode = |name: &str, body: &str| {
            let error = serde_json::json!({"name": name, "data": {"statusCode": 429, "responseBody": body}});
            serde_json::json!({"type": "error", "error": error}).to_string()
        };
        let of_sub_agent = r#"{"type":"session.error","agentId":"a","data":{"errorType":"quota"}}"#;
        let spent =
            "Error when talking to Gemini API x TerminalQuotaError: exceeded its monthly spending cap";
        let empty = tempfile::tempdir().unwrap();
        for (name, out, err, code, expected) in [
            ("copilot", of_copilot("quota", "quota_exceeded"), "", 1, NoCredit),
            ("copilot", of_copilot("rate_limit", "user_weekly_rate_limited"), "", 1, UsageLimit),
            ("copilot", of_copilot("rate_limit", "rate_limited"), "", 1, Unavailable),
            ("copilot", of_copilot("context_limit", ""), "", 1, TooLong),
            ("copilot", of_sub_agent.into(), "", 1, Crashed),
            ("opencode", of_opencode("APIError", "GoUsageLimitError"), "", 1, UsageLimit),
            ("opencode", of_opencode("APIError", "usage_not_included"), "", 1, NoCredit),
            ("opencode", of_opencode("ContentFilterError", ""), "", 1, Refused),
            ("gemini", String::new(), spent, 173, NoCredit),
            ("gemini", String::new(), "", 52, BadCommand),
        ] {
            let program = ALL.iter().find(|program| program.name == name).unwrap();
            assert_eq!(
                replay(program, [&out, err], Exit::Code(code), empty.path()).0,
                expected,
                "{out}{err}"
            );
        }
    }

    #[test]
    fn exit_0_alone_is_no_success() {
        let empty = tempfile::tempdir().unwrap();
        for (program, said) in ALL.iter().flat_map(|program| [(program, ""), (program, "{\"findings\": []}")])
        {
            let (ending, _) = replay(program, [said, ""], Exit::Code(0), empty.path());
            assert_eq!(ending, Ending::Crashed, "{}", program.name);
        }
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn fields_of_the_wrong_shape_make_no_success(
            kind in "result|error|message|text|tool_use|step_finish|session.error|assistant.message",
            field in "part|data|error|stats|status|exitCode|content",
            value in r#"null|-1|1e99|"x"|\[1\]|\{"tokens":7,"cost":-1,"data":\[\]\}"#,
        ) {
            let line = format!("{{\"type\":\"{kind}\",\"{field}\":{value}}}");
            for program in ALL {
                let (ending, told) = replay(program, [&line, &line], Exit::Code(0), Path::new("no such folder"));
                prop_assert!(ending != Ending::Answered && told.usage.cost_usd.is_none());
            }
        }
    }
}
