//! What the adapter of an agent program provides, and the helpers that adapters share.

use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use super::request::CallRequest;
use super::transcript::Transcript;
use crate::config::{Preset, Settings};
use crate::model::Role;
use crate::process::{Exit, Job, Pipe};

/// The API keys that a program for many providers looks for.
pub(super) const PROVIDER_KEYS: &[&str] = &[
    "OPENROUTER_API_KEY",
    "ANTHROPIC_API_KEY",
    "DEEPSEEK_API_KEY",
    "OPENAI_API_KEY",
    "GEMINI_API_KEY",
    "GOOGLE_GENERATIVE_AI_API_KEY",
];

/// The commands that a read-only role may run, for the programs that have to be given a list.
pub(super) const READING_COMMANDS: [&str; 5] = ["cat", "git diff", "git log", "git show", "git status"];

type MakeJob = fn(&CallRequest<'_>, &JobInputs<'_>) -> Result<Job>;
type ReadLine = fn(Pipe, &str, &mut Transcript);

/// All that the driver knows of one agent program. [`Program::new`] gives the defaults.
#[derive(Debug)]
pub struct Program {
    pub(super) name: &'static str,
    pub(super) how_to_install: &'static str,
    pub(super) how_to_log_in: &'static str,

    /// Builds the command line, with its input and its environment.
    pub(super) job: MakeJob,
    /// A JSON file of the project that `job` needs for a read-only role. It is read from the base commit,
    /// where no worker can have changed it.
    pub(super) base_settings_file: Option<&'static str>,
    /// Adds one line of output to the transcript.
    pub(super) read: ReadLine,
    /// Adds what only the exit, or the files that the program left, can tell.
    pub(super) conclude: fn(&EndedCall<'_>, &mut Transcript),
    /// Exit 0 counts as a success even if the program printed no stream of events.
    pub(super) may_print_plain_text: bool,
    /// The driver ends a call whose stream shows that it has spent its budget.
    pub(super) is_ended_at_budget: bool,

    /// Returns the models that the presets choose from. `None` leaves the model to the program.
    pub(super) preset_models: fn(&Settings) -> Option<PresetModels<'_>>,
    /// Returns the model that the user chose in the program itself, given a role and the main checkout.
    pub(super) configured_model: fn(Role, &Path) -> Option<String>,

    /// The variables with which the program bills an API account.
    pub(super) api_keys: &'static [&'static str],
    /// Returns a command that says whether the program is logged in, if there is such a command.
    pub(super) login_probe: fn() -> Option<Job>,
    /// Says whether the program has a login that it can use in place of one of its `api_keys`.
    pub(super) login_instead_of: fn(&str) -> Login,
    /// Refuses settings that ask for a way of billing which the program would not follow.
    pub(super) check_billing: fn(&Settings) -> Result<()>,
}

/// What the driver has prepared for a program's `job`.
pub(super) struct JobInputs<'a> {
    /// A temporary folder outside the worktree.
    pub scratch: &'a Path,
    /// The model from autopilot's settings, or else the program's `configured_model`.
    pub model: Option<&'a str>,
    /// The content of the program's `base_settings_file`, if the role is read-only and the base has the file.
    pub base_settings: Option<&'a Value>,
    /// The user's own command. It is empty for a built-in program.
    pub command: &'a str,
}

/// What is left to look at after a program has ended.
pub(super) struct EndedCall<'a> {
    pub exit: Exit,
    pub scratch: &'a Path,
    pub worktree: &'a Path,
}

/// The models of one program, and the preset that chooses among them.
pub(super) struct PresetModels<'a> {
    pub preset: Preset,
    pub light: &'a str,
    pub middle: &'a str,
    pub strong: &'a str,
    /// The effort of a role that does not get high effort.
    pub usual_effort: Option<&'a str>,
}

pub(super) enum Login {
    Present,
    Absent,
    /// The program's `login_probe` has to be run to find out.
    AskProgram,
}

impl PartialEq for Program {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Program {}

impl Program {
    /// Returns a program that has no login, no API key and no presets, and that prints a stream of events.
    pub(super) const fn new(name: &'static str, job: MakeJob, read: ReadLine) -> Self {
        Self {
            name,
            how_to_install: "install or update the agent",
            how_to_log_in: "log in to the agent, or give it its API key",
            job,
            base_settings_file: None,
            read,
            conclude: |_, _| {},
            may_print_plain_text: false,
            is_ended_at_budget: true,
            preset_models: |_| None,
            configured_model: |_, _| None,
            api_keys: &[],
            login_probe: || None,
            login_instead_of: |_| Login::Absent,
            check_billing: |_| Ok(()),
        }
    }

    /// Completes the transcript after the program has ended.
    pub(super) fn finish(&self, ended: &EndedCall<'_>, transcript: &mut Transcript) {
        (self.conclude)(ended, transcript);
        // Marking the stream as begun means that exit 0 is a success only if the stream also ended properly.
        if !self.may_print_plain_text && ended.exit == Exit::Code(0) {
            transcript.streamed = true;
        }
    }
}

/// Whether the role may run any command. The other roles are read-only.
pub(super) fn has_shell(role: Role) -> bool {
    role.edits() || role.needs_tools()
}

/// Returns `flag=value`, or nothing if there is no value.
pub(super) fn option(flag: &str, value: &Option<String>) -> Option<String> {
    value.as_ref().map(|value| format!("{flag}={value}"))
}

/// Parses JSON. Text that is not JSON gives null.
pub(super) fn json_or_null(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_default()
}

/// Returns a JSON string's text. Any other value gives an empty text.
pub(super) fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Describes one use of a tool by the tool's name and its most informative argument.
pub(super) fn tool_use(name: &Value, input: &Value) -> String {
    let keys = ["command", "file_path", "filePath", "pattern", "path", "dir_path", "description"];
    format!("{} {}", string(name), keys.iter().find_map(|key| input[key].as_str()).unwrap_or_default())
}
