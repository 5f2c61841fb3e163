//! The adapter for aider: its command line, and the meaning of the files that it writes.
//!
//! aider's stdout mixes its own words with the model's, and aider exits 0 after any error of the model. So
//! stdout is only shown, and the history files tell how the call went.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::Result;

use super::adapter::{self, EndedCall, JobInputs, PROVIDER_KEYS, Program};
use super::answer::ANSWER_LIMIT;
use super::ending::api_failure;
use super::request::CallRequest;
use super::transcript::{Transcript, sum};
use crate::model::{Ending, Usage};
use crate::process::{self, Exit, Job, Pipe};

pub(super) static PROGRAM: Program = Program {
    how_to_install: "install or update it with `uv tool install --python 3.12 aider-chat@latest`",
    how_to_log_in: "set the API key of the model's provider, such as OPENAI_API_KEY, and leave AUTOPILOT_BILLING unset",
    conclude,
    api_keys: PROVIDER_KEYS,
    ..Program::new("aider", job, read)
};

const CHAT: &str = "chat.md";
const EXCHANGES: &str = "model.log";
const EVENTS: &str = "events.jsonl";
/// The cache of aider's map of the repository. No option moves it out of the worktree.
const CACHE: &str = ".aider.tags.cache.v4";

const SWITCHES: &str = "--yes-always --no-auto-commits --no-dirty-commits --no-gitignore --no-check-update \
    --no-show-release-notes --no-show-model-warnings --no-analytics --no-pretty --no-stream --no-fancy-input \
    --no-detect-urls --no-suggest-shell-commands --no-auto-lint --no-auto-test --no-restore-chat-history";

const POSTSCRIPT: &str = "You have no tools and cannot run commands. To see a file, name its path, and it is \
    added to the chat. A reply that makes a file be added is thrown away, edits and all, so give everything \
    again in the next one. End every reply with the JSON object, after any edits and outside any code fence.";

fn job(request: &CallRequest<'_>, inputs: &JobInputs<'_>) -> Result<Job> {
    fs::write(inputs.scratch.join("prompt.md"), format!("{}\n\n{POSTSCRIPT}\n", request.prompt))?;
    // The cache is hidden from git, in case the driver dies before it can remove the cache.
    if fs::create_dir(request.worktree.join(CACHE)).is_ok() {
        fs::write(request.worktree.join(CACHE).join(".gitignore"), "*\n")?;
    }
    let files = [
        ("--message-file", "prompt.md"),
        ("--input-history-file", "input.log"),
        ("--chat-history-file", CHAT),
        ("--llm-history-file", EXCHANGES),
        ("--analytics-log", EVENTS),
    ];
    let views = named_views(request.prompt).into_iter().filter(|view| request.worktree.join(view).is_file());
    let job = Job::new("aider")
        .args(SWITCHES.split(' '))
        .args(files.iter().flat_map(|(flag, name)| [flag.into(), inputs.scratch.join(name)]))
        .args(views.flat_map(|view| ["--read", view]))
        .args(adapter::option("--model", &request.choice.model))
        .args(adapter::option("--reasoning-effort", &request.choice.effort))
        // `--yes-always` also accepts aider's offers to open a web page, so the browser is made to do
        // nothing.
        .env("BROWSER", "true");
    Ok(with_identity(if request.role.edits() { job } else { job.args(["--chat-mode", "ask", "--dry-run"]) }))
}

/// Gives git a user name and address through the environment. If git's configuration has none, aider
/// writes made-up ones into the repository's configuration.
fn with_identity(mut job: Job) -> Job {
    let given: u32 = process::var("GIT_CONFIG_COUNT").and_then(|count| count.parse().ok()).unwrap_or(0);
    let mut count = u64::from(given);
    for key in ["user.name", "user.email"] {
        job = job
            .env(&format!("GIT_CONFIG_KEY_{count}"), key)
            .env(&format!("GIT_CONFIG_VALUE_{count}"), "autopilot");
        count += 1;
    }
    job.env("GIT_CONFIG_COUNT", count.to_string())
}

/// Returns the files in `.autopilot` that the prompt refers to. aider has to be given them, because it finds
/// only files that git tracks.
fn named_views(prompt: &str) -> BTreeSet<&str> {
    let paths = prompt.split(|c: char| !c.is_ascii_alphanumeric() && !"./-".contains(c));
    let is_view = |path: &&str| path.starts_with(".autopilot/") && !path.contains("..");
    paths.map(|path| path.trim_end_matches('.')).filter(is_view).collect()
}

fn read(pipe: Pipe, line: &str, transcript: &mut Transcript) {
    match pipe {
        Pipe::Err if line.starts_with("aider: error: ") => {
            transcript.failure = Some((Ending::BadCommand, line.into()));
        }
        // Before the banner, this line cannot be the model's. aider would now wait minutes for a login in a
        // browser, so the call is ended.
        Pipe::Out if !transcript.streamed && line.starts_with("No LLM model was specified") => {
            transcript.failure = Some((Ending::NoLogin, line.into()));
            transcript.finished = true;
        }
        Pipe::Out if line.starts_with("Aider v") => transcript.streamed = true,
        Pipe::Out
            if ["Applied edit ", "Retrying in ", "Tokens: "].iter().any(|own| line.starts_with(own)) =>
        {
            transcript.note(line)
        }
        _ => {}
    }
}

fn conclude(ended: &EndedCall<'_>, transcript: &mut Transcript) {
    let cache = ended.worktree.join(CACHE);
    if cache.join(".gitignore").is_file() {
        let _ = fs::remove_dir_all(cache);
    }
    let events = end_of(&ended.scratch.join(EVENTS));
    for event in events.lines().map(adapter::json_or_null).filter(|event| event["event"] == "message_send") {
        let sent = &event["properties"];
        let tokens = Usage {
            input_tokens: sum([&sent["prompt_tokens"]]),
            output_tokens: sum([&sent["completion_tokens"]]),
            ..Usage::default()
        };
        transcript.add_usage(sent["main_model"].as_str(), tokens, &sent["cost"]);
        transcript.usage.turns += 1;
    }
    if ended.exit != Exit::Code(0) || transcript.failure.is_some() {
        return;
    }
    let reply = last_reply(&end_of(&ended.scratch.join(EXCHANGES)));
    let (ending, remarks) = closing_remarks(&end_of(&ended.scratch.join(CHAT)));
    // aider keeps a reply that was cut off at the limit in its history, but does not apply it, so it is a
    // failure.
    if reply.trim().is_empty() || ending == Ending::TooLong {
        transcript.failure = Some((ending, remarks));
    } else {
        transcript.message = Some(reply);
        transcript.finished = true;
    }
}

/// Returns the last few megabytes of a file, or nothing if it cannot be read.
fn end_of(path: &Path) -> String {
    let mut bytes = Vec::new();
    let _ = File::open(path).and_then(|mut file| {
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(ANSWER_LIMIT as u64 * 4)))?;
        file.read_to_end(&mut bytes)
    });
    String::from_utf8_lossy(&bytes).into()
}

/// Returns the model's last reply, which is empty if the last request failed. Every line of a message starts
/// with its speaker's name, so no text of the model's can be mistaken for a heading.
fn last_reply(exchanges: &str) -> String {
    let reply = exchanges.rsplit_once("\nLLM RESPONSE ").map_or("", |(_, reply)| reply);
    let lines = reply.lines().skip(1).map_while(|line| line.strip_prefix("ASSISTANT "));
    lines.collect::<Vec<_>>().join("\n")
}

/// Returns the failure that aider's own last remarks would mean, and their text. aider writes its remarks
/// as a Markdown quotation, and an empty line separates them from any quotation of the model's.
fn closing_remarks(chat: &str) -> (Ending, String) {
    let newest_first: Vec<&str> =
        chat.lines().rev().map_while(|line| Some(line.strip_prefix('>')?.trim())).collect();
    for remark in &newest_first {
        if let Some(ending) = failure(remark) {
            return (ending, remark.to_string());
        }
    }
    (Ending::Crashed, newest_first.into_iter().take(5).rev().collect::<Vec<_>>().join("\n"))
}

/// Returns the failure that one of aider's remarks reports, if it reports any.
fn failure(remark: &str) -> Option<Ending> {
    Some(match remark.strip_prefix("litellm.").and_then(|error| error.split(':').next()) {
        None if remark.ends_with("has hit a token limit!") => Ending::TooLong,
        None => return None,
        Some("AuthenticationError" | "PermissionDeniedError") => Ending::NoLogin,
        Some("NotFoundError") => Ending::UnknownModel,
        Some("BadRequestError") if remark.contains("LLM Provider NOT provided") => Ending::UnknownModel,
        // aider retries most of these errors, but the fault is in the request, so they are no outage.
        Some(
            "BadRequestError" | "InvalidRequestError" | "UnprocessableEntityError" | "UnsupportedParamsError",
        ) => api_failure(Some(400), remark),
        Some("BudgetExceededError") => Ending::NoCredit,
        // Only OpenAI's message counts, since Google uses the same words for a limit that lifts within a minute.
        Some("RateLimitError") if remark.contains("OpenAIException - You exceeded your current quota") => {
            Ending::NoCredit
        }
        Some("ContentPolicyViolationError") => Ending::Refused,
        // aider has retried every other error in vain, so it counts as an error of the server.
        Some(_) => api_failure(Some(500), remark),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_drivers_own_files_are_handed_over() {
        let prompt =
            "See `.autopilot/plan.md`, .autopilot/research.md. Not .autopilot/../../key or /etc/.autopilot/x";
        assert_eq!(Vec::from_iter(named_views(prompt)), [".autopilot/plan.md", ".autopilot/research.md"]);
    }

    #[test]
    fn not_every_error_that_aider_retries_is_an_outage() {
        for (error, ending) in [
            (
                "RateLimitError: RateLimitError: OpenAIException - You exceeded your current quota.",
                Ending::NoCredit,
            ),
            ("RateLimitError: RateLimitError: OpenAIException - Rate limit reached.", Ending::Unavailable),
            ("UnsupportedParamsError: openai does not support parameters", Ending::Crashed),
        ] {
            assert_eq!(closing_remarks(&format!("> litellm.{error}\n")).0, ending, "{error}");
        }
    }

    #[test]
    fn the_models_text_is_not_read_as_aiders() {
        let chat = "#### Do it\n\n> litellm.AuthenticationError: quoted\n\n> Empty response received  \n";
        assert_eq!(closing_remarks(chat), (Ending::Crashed, "Empty response received".into()));
        assert_eq!(
            last_reply("\nLLM RESPONSE 1\nASSISTANT {}\nTO LLM 2\nASSISTANT {}\nLLM RESPONSE 2\n\n"),
            ""
        );
    }
}
