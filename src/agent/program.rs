//! The list of the built-in agent programs, and the choice of an agent for a role.

use super::adapter::Program;
use super::{aider, claude, codex, command, copilot, gemini, opencode};
use crate::config::Settings;
use crate::model::{Ending, Role};
use crate::process;

static ALL: [&Program; 6] = [
    &claude::PROGRAM,
    &codex::PROGRAM,
    &gemini::PROGRAM,
    &opencode::PROGRAM,
    &copilot::PROGRAM,
    &aider::PROGRAM,
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Agent {
    BuiltIn(&'static Program),
    /// Any shell command that reads a prompt on stdin.
    Command(String),
}

impl Agent {
    /// Returns the agent for any role but `cross`.
    pub fn for_role(settings: &Settings, role: Role) -> Self {
        if role.reviews()
            && let Some(command) = &settings.agent_cmd_review
        {
            return Self::Command(command.clone());
        }
        match &settings.agent_cmd {
            Some(command) => Self::Command(command.clone()),
            None => Self::named(&settings.agent.to_string()),
        }
    }

    /// Returns the built-in agent of this name. Any other text is taken as a command.
    pub fn named(text: &str) -> Self {
        match ALL.into_iter().find(|program| program.name == text) {
            Some(program) => Self::BuiltIn(program),
            None => Self::Command(text.into()),
        }
    }

    /// Returns Codex, which is the default cross reviewer.
    pub fn codex() -> Self {
        Self::BuiltIn(&codex::PROGRAM)
    }

    pub fn name(&self) -> &'static str {
        self.program().name
    }

    pub(super) fn program(&self) -> &'static Program {
        match self {
            Self::BuiltIn(program) => program,
            Self::Command(_) => &command::PROGRAM,
        }
    }

    /// Returns the user's own command, which is empty for a built-in agent.
    pub(super) fn command(&self) -> &str {
        match self {
            Self::BuiltIn(_) => "",
            Self::Command(command) => command,
        }
    }

    /// Whether this agent is the program of that name, or a command that names that program.
    pub fn runs(&self, name: &str) -> bool {
        match self {
            Self::BuiltIn(program) => program.name == name,
            Self::Command(command) => {
                let mut words = command.split(|c: char| c.is_whitespace() || "'\";|&(".contains(c));
                words.any(|word| word.rsplit('/').next() == Some(name))
                    && process::find_program(name).is_some()
            }
        }
    }

    /// Returns the program that would bill this API key, if the driver knows it.
    pub(super) fn program_that_bills(&self, key: &str) -> Option<&'static Program> {
        match self {
            Self::BuiltIn(program) => Some(program),
            Self::Command(_) => [&claude::PROGRAM, &codex::PROGRAM]
                .into_iter()
                .find(|program| program.api_keys.contains(&key) && self.runs(program.name)),
        }
    }

    /// Says what a person can do about a call with this ending.
    pub fn remedy(&self, ending: Ending) -> &'static str {
        match ending {
            Ending::NoLogin => self.program().how_to_log_in,
            Ending::BadCommand => self.program().how_to_install,
            Ending::NoCredit => "add credit to the agent's account",
            Ending::UnknownModel => {
                "set AUTOPILOT_MODEL, or the role's own model, to a model that the account has"
            }
            Ending::Unavailable => "check the network and the provider's status",
            Ending::Silent => "raise AUTOPILOT_IDLE_TIMEOUT if the agent needs longer",
            Ending::TimedOut => "raise AUTOPILOT_CALL_TIMEOUT if the agent needs longer",
            Ending::Capped => "raise AUTOPILOT_MAX_CALL_COST_USD",
            _ => "read the call's log in .autopilot/logs",
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fmt::Write;
    use std::fs;
    use std::path::Path;

    use proptest::prelude::*;
    use strum::VariantNames;

    use super::*;
    use crate::agent::adapter::EndedCall;
    use crate::agent::ending::classify;
    use crate::agent::transcript::Transcript;
    use crate::agent::writes::{FileChange, FileWrite, WriteStatus};
    use crate::config::AgentName;
    use crate::process::{Exit, Pipe};

    /// The programs whose calls succeed only with a stream that ends properly.
    fn strict_programs() -> [&'static Program; 4] {
        [&gemini::PROGRAM, &opencode::PROGRAM, &copilot::PROGRAM, &aider::PROGRAM]
    }

    fn replay(program: &Program, [out, err]: [&str; 2], exit: Exit, folder: &Path) -> (Ending, Transcript) {
        let mut transcript = Transcript::default();
        for (pipe, text) in [(Pipe::Err, err), (Pipe::Out, out)] {
            for line in text.lines() {
                (program.read)(pipe, line, &mut transcript);
            }
        }
        program.finish(&EndedCall { exit, scratch: folder, worktree: folder }, &mut transcript);
        let ending = classify(exit, &transcript, err).err().map_or(Ending::Answered, |(ending, _)| ending);
        (ending, transcript)
    }

    #[test]
    fn the_setting_names_exactly_the_built_in_programs() {
        assert_eq!(ALL.map(|program| program.name), AgentName::VARIANTS);
    }

    #[test]
    fn each_stream_says_whether_a_write_happened() {
        let claude = r#"{"type":"assistant","parent_tool_use_id":"0","message":{"content":[{"type":"tool_use","id":"1","name":"Write","input":{"file_path":"f"}}]}}"#;
        let claude_end = r#"{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"1","is_error":?}]}}"#;
        let codex = r#"{"type":"item.started","item":{"id":"1","type":"file_change","changes":[{"path":"/wt/f","kind":"add"}]}}"#;
        let codex_end = r#"{"type":"item.completed","item":{"id":"1","type":"file_change","changes":[{"path":"/wt/f","kind":"add"}],"status":"?"}}"#;
        let gemini =
            r#"{"type":"tool_use","tool_name":"write_file","tool_id":"1","parameters":{"file_path":"f"}}"#;
        let gemini_end = r#"{"type":"tool_result","tool_id":"1","status":"?"}"#;
        let copilot = r#"{"type":"tool.execution_start","data":{"toolCallId":"1","toolName":"create","arguments":{"path":"f"}}}"#;
        let copilot_end = r#"{"type":"tool.execution_complete","data":{"toolCallId":"1","success":?}}"#;
        let opencode_end = r#"{"type":"tool_use","part":{"tool":"write","callID":"1","state":{"status":"?","input":{"filePath":"f"}}}}"#;
        for (name, start, end, done, refused) in [
            ("claude", claude, claude_end, "null", "true"),
            ("codex", codex, codex_end, "completed", "failed"),
            ("codex", "", codex_end, "completed", "failed"),
            ("gemini", gemini, gemini_end, "success", "error"),
            ("copilot", copilot, copilot_end, "true", "false"),
            ("opencode", "", opencode_end, "completed", "error"),
        ] {
            let mut cases = vec![
                (end.replace('?', done), WriteStatus::Done),
                (end.replace('?', refused), WriteStatus::Refused),
            ];
            if !start.is_empty() {
                cases.push((String::new(), WriteStatus::Unconfirmed));
            }
            for (end, status) in cases {
                let mut transcript = Transcript::default();
                for line in [start, &end] {
                    (Agent::named(name).program().read)(Pipe::Out, line, &mut transcript);
                }
                let expected = FileWrite { path: "/wt/f".into(), change: FileChange::Unknown, status };
                assert_eq!(transcript.writes.resolve(Path::new("/wt")), [expected], "{name} {end}");
            }
        }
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
            let (ending, transcript) = replay(program, [&out, &err], exit, &folder);
            let usage = transcript.usage;
            let models: Vec<_> = transcript.unpriced.keys().flatten().collect();
            let unpriced = if models.is_empty() { String::new() } else { format!(" of {models:?}") };
            let cost = usage.cost_usd.map(|cost| format!(" ${cost:.4}")).unwrap_or_default();
            writeln!(
                table,
                "{name}: {ending:?} {}+{}{unpriced}{cost}",
                usage.input_tokens, usage.output_tokens
            )
            .unwrap();
            if ending == Ending::Answered {
                writeln!(table, "  said {:?}\n  did {:?}", transcript.final_message(), transcript.activity)
                    .unwrap();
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
        for program in strict_programs() {
            for said in ["", "{\"findings\": []}"] {
                let (ending, _) = replay(program, [said, ""], Exit::Code(0), empty.path());
                assert_eq!(ending, Ending::Crashed, "{}", program.name);
            }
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
            for program in strict_programs() {
                let (ending, transcript) = replay(program, [&line, &line], Exit::Code(0), Path::new("no such folder"));
                prop_assert!(ending != Ending::Answered && transcript.usage.cost_usd.is_none());
            }
        }
    }
}
