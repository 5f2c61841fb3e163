//! aider: its command line, and the meaning of the files that it writes.
//!
//! Its stdout mixes its own words with the model's, and it exits 0 after any error of the model. So stdout is
//! only shown, and its history files tell how the call went.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use super::Request;
use super::answer::ANSWER_LIMIT;
use super::program::{self, PROVIDER_KEYS, Program, Remains};
use super::transcript::{Transcript, sum};
use crate::model::{Ending, Usage};
use crate::process::{self, Exit, Job, Pipe};

pub(super) static PROGRAM: Program = Program {
    name: "aider",
    keys: PROVIDER_KEYS,
    how_to_install: "install or update it with `uv tool install --python 3.12 aider-chat@latest`",
    how_to_log_in: "set the API key of the model's provider, such as OPENAI_API_KEY, and leave AUTOPILOT_BILLING unset",
    job,
    read,
    conclude,
};

const CHAT: &str = "chat.md";
const EXCHANGES: &str = "model.log";
const EVENTS: &str = "events.jsonl";
/// The cache of its map of the repository, which no option moves out of the worktree.
const CACHE: &str = ".aider.tags.cache.v4";

const SWITCHES: &str = "--yes-always --no-auto-commits --no-dirty-commits --no-gitignore --no-check-update \
    --no-show-release-notes --no-show-model-warnings --no-analytics --no-pretty --no-stream --no-fancy-input \
    --no-detect-urls --no-suggest-shell-commands --no-auto-lint --no-auto-test --no-restore-chat-history";

const POSTSCRIPT: &str = "You have no tools and cannot run commands. To see a file, name its path, and it is \
    added to the chat. A reply that makes a file be added is thrown away, edits and all, so give everything \
    again in the next one. End every reply with the JSON object, after any edits and outside any code fence.";

fn job(request: &Request<'_>, scratch: &Path) -> std::io::Result<Job> {
    fs::write(scratch.join("prompt.md"), format!("{}\n\n{POSTSCRIPT}\n", request.prompt))?;
    // Hidden from git, in case the driver dies before it can remove it.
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
        .args(files.iter().flat_map(|(flag, name)| [flag.into(), scratch.join(name)]))
        .args(views.flat_map(|view| ["--read", view]))
        .args(program::option("--model", &request.choice.model))
        .args(program::option("--reasoning-effort", &request.choice.effort))
        // It says yes to its own offers to open a page, too.
        .env("BROWSER", "true");
    Ok(with_identity(if request.role.edits() { job } else { job.args(["--chat-mode", "ask", "--dry-run"]) }))
}

/// Where git's configuration names no user, aider would write a made-up one into the repository's.
fn with_identity(job: Job) -> Job {
    let given: u32 = process::var("GIT_CONFIG_COUNT").and_then(|count| count.parse().ok()).unwrap_or(0);
    let keys = (u64::from(given)..).zip(["user.name", "user.email"]);
    keys.fold(job, |job, (n, key)| {
        job.env(&format!("GIT_CONFIG_KEY_{n}"), key)
            .env(&format!("GIT_CONFIG_VALUE_{n}"), "autopilot")
            .env("GIT_CONFIG_COUNT", (n + 1).to_string())
    })
}

/// The driver's files that the prompt refers to. By itself aider finds only files that git tracks.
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
        // Before its banner no model has spoken. It would now wait minutes for a login in a browser.
        Pipe::Out if !transcript.streamed && line.starts_with("No LLM model was specified") => {
            (transcript.failure, transcript.finished) = (Some((Ending::NoLogin, line.into())), true);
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

fn conclude(remains: &Remains<'_>, transcript: &mut Transcript) {
    let cache = remains.worktree.join(CACHE);
    if cache.join(".gitignore").is_file() {
        let _ = fs::remove_dir_all(cache);
    }
    let [chat, exchanges, events] = [CHAT, EXCHANGES, EVENTS].map(|name| end_of(&remains.scratch.join(name)));
    for event in events.lines().map(program::event).filter(|event| event["event"] == "message_send") {
        let sent = &event["properties"];
        let tokens = Usage {
            input_tokens: sum([&sent["prompt_tokens"]]),
            output_tokens: sum([&sent["completion_tokens"]]),
            ..Usage::default()
        };
        transcript.add_usage(sent["main_model"].as_str(), tokens, &sent["cost"]);
        transcript.usage.turns += 1;
    }
    if remains.exit != Exit::Code(0) || transcript.failure.is_some() {
        return;
    }
    let (reply, (ending, remarks)) = (last_reply(&exchanges), closing_remarks(&chat));
    // A reply that was cut off at the limit is kept in the history, but never applied.
    if reply.trim().is_empty() || ending == Ending::TooLong {
        transcript.failure = Some((ending, remarks));
    } else {
        (transcript.message, transcript.finished) = (Some(reply), true);
    }
}

fn end_of(path: &Path) -> String {
    let mut bytes = Vec::new();
    let _ = File::open(path).and_then(|mut file| {
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(ANSWER_LIMIT as u64 * 4)))?;
        file.read_to_end(&mut bytes)
    });
    String::from_utf8_lossy(&bytes).into()
}

/// Empty if the last request failed. Every line of a message is behind its speaker's name, so no text can
/// pass for a heading.
fn last_reply(exchanges: &str) -> String {
    let reply = exchanges.rsplit_once("\nLLM RESPONSE ").map_or("", |(_, reply)| reply);
    let lines = reply.lines().skip(1).map_while(|line| line.strip_prefix("ASSISTANT "));
    lines.collect::<Vec<_>>().join("\n")
}

/// What aider itself said last, and the failure that it would mean. It writes its own words as a quotation,
/// and an empty line parts that from any quotation of the model's.
fn closing_remarks(chat: &str) -> (Ending, String) {
    let remarks: Vec<&str> =
        chat.lines().rev().map_while(|line| Some(line.strip_prefix('>')?.trim())).collect();
    let failure = remarks.iter().find_map(|remark| {
        let ending = match remark.strip_prefix("litellm.").and_then(|error| error.split(':').next()) {
            None if remark.ends_with("has hit a token limit!") => Ending::TooLong,
            None => return None,
            Some("AuthenticationError" | "PermissionDeniedError") => Ending::NoLogin,
            Some("NotFoundError") => Ending::UnknownModel,
            Some("BadRequestError") if remark.contains("LLM Provider NOT provided") => Ending::UnknownModel,
            // It tries most of these again, though the fault is in the request.
            Some(
                "BadRequestError"
                | "InvalidRequestError"
                | "UnprocessableEntityError"
                | "UnsupportedParamsError",
            ) => program::api_failure(Some(400), remark),
            Some("BudgetExceededError") => Ending::NoCredit,
            // Google uses the same words for a limit that lifts within a minute.
            Some("RateLimitError")
                if remark.contains("OpenAIException - You exceeded your current quota") =>
            {
                Ending::NoCredit
            }
            Some("ContentPolicyViolationError") => Ending::Refused,
            // The rest are those that it has tried again.
            Some(_) => program::api_failure(Some(500), remark),
        };
        Some((ending, remark.to_string()))
    });
    failure.unwrap_or_else(|| {
        (Ending::Crashed, remarks.into_iter().take(5).rev().collect::<Vec<_>>().join("\n"))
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
    fn not_every_error_that_it_retries_is_an_outage() {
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
    fn the_model_cannot_speak_for_aider() {
        let chat = "#### Do it\n\n> litellm.AuthenticationError: quoted\n\n> Empty response received  \n";
        assert_eq!(closing_remarks(chat), (Ending::Crashed, "Empty response received".into()));
        assert_eq!(
            last_reply("\nLLM RESPONSE 1\nASSISTANT {}\nTO LLM 2\nASSISTANT {}\nLLM RESPONSE 2\n\n"),
            ""
        );
    }
}
