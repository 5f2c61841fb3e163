//! Makes one call: starts the agent, follows its output, and says how it ended.

use std::io::Read;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::adapter::{self, EndedCall, JobInputs, Program};
use super::answer::{self, ANSWER_LIMIT};
use super::prices::Price;
use super::program::Agent;
use super::request::CallRequest;
use super::transcript::Transcript;
use super::writes::FileWrite;
use super::{ending, user_files};
use crate::config::Settings;
use crate::model::{CallEnd, Ending, Role, Usage, Window, text};
use crate::process::{Exit, Job, Lines, Log, Pipe, Sink, secrets, supervise};

/// The file in the scratch folder to which an agent may write its answer.
const ANSWER_FILE: &str = "answer.json";

pub struct Reply {
    pub end: CallEnd,
    pub windows: Vec<Window>,
    /// The writes to files that the stream named, in their order, however the call ended.
    pub writes: Vec<FileWrite>,
}

/// Runs the agent once. A call that fails is a `Reply` too; an error means that it could not be started.
pub async fn call(agent: &Agent, request: &CallRequest<'_>) -> Result<Reply> {
    let program = agent.program();
    // The folder is outside the worktree, because an agent that tidies the worktree would delete it there.
    let folder =
        tempfile::Builder::new().prefix("autopilot-").tempdir().context("cannot make a temporary folder")?;
    let scratch = folder.path();
    let model = request
        .choice
        .model
        .clone()
        .or_else(|| (program.configured_model)(request.role, request.main_checkout));
    let model = model.as_deref();
    let job = job(agent, request, scratch, model).await?;

    let began = Instant::now();
    let mut reader = OutputReader::new(program, request, model);
    let exit = supervise(job, &mut reader).await?;
    let (mut transcript, stderr) = reader.finish(exit);
    program.finish(&EndedCall { exit, scratch, worktree: request.worktree }, &mut transcript);

    let mut end = match ending::classify(exit, &transcript, &stderr) {
        Ok(()) => match read_answer(request.role, &mut transcript, &scratch.join(ANSWER_FILE)) {
            Ok(answer) => answered(request.role, answer, &transcript),
            Err(flaw) => failed(Ending::Invalid, &flaw, &transcript),
        },
        Err((ending, detail)) => failed(ending, &detail, &transcript),
    };
    end.usage = with_estimate(usage_of_this_call(request, &transcript), &transcript, model, request.settings);
    end.seconds = began.elapsed().as_secs_f64();
    end.session = transcript.session;
    Ok(Reply { end, windows: transcript.windows, writes: transcript.writes.resolve(request.worktree) })
}

/// Returns the program's job, with the environment and the time limit that every call gets.
async fn job(agent: &Agent, request: &CallRequest<'_>, scratch: &Path, model: Option<&str>) -> Result<Job> {
    let program = agent.program();
    let base_settings = base_settings(program, request).await?;
    let inputs =
        JobInputs { scratch, model, base_settings: base_settings.as_ref(), command: agent.command() };
    let mut job = (program.job)(request, &inputs)?
        .at(request.site)
        .limit(request.settings.call_timeout)
        .env("AUTOPILOT_ROLE", request.role.to_string())
        .env("AUTOPILOT_ANSWER", scratch.join(ANSWER_FILE))
        .env("AUTOPILOT_BASE", request.base.as_str());
    for key in agent.keys(request.settings).await?.withheld {
        job = job.unset(key);
    }
    job = match request.task {
        Some(task) => job.env("AUTOPILOT_TASK", task),
        None => job.unset("AUTOPILOT_TASK"),
    };
    if let Some(token) = request.token {
        job = job.env("AUTOPILOT_MASTER", token);
    }
    if let Some(earlier) = request.resumes {
        job = job.env("AUTOPILOT_SESSION", &earlier.id);
    }
    Ok(job)
}

/// Reads the program's `base_settings_file` from the base commit, if the role is read-only.
async fn base_settings(program: &Program, request: &CallRequest<'_>) -> Result<Option<Value>> {
    let Some(file) = program.base_settings_file else { return Ok(None) };
    if adapter::has_shell(request.role) {
        return Ok(None);
    }
    let name = format!("{}:{file}", request.base);
    let output =
        Job::new("git").args(["cat-file", "blob", &name]).cwd(request.worktree).plumbing().output().await?;
    if output.ok() { Ok(Some(user_files::parse(&output.text()))) } else { Ok(None) }
}

fn answered(role: Role, mut answer: Value, transcript: &Transcript) -> CallEnd {
    secrets::mask_json(&mut answer);
    let mut end = CallEnd { answer: Some(answer), ..CallEnd::new(Ending::Answered) };
    if role.edits() && !transcript.denied.is_empty() {
        end.detail =
            format!("Claude Code denied: {}", secrets::mask(&text::list(&transcript.denied, 5, "; ")));
    }
    if role == Role::Worker {
        end.said = text::line(prose_before_json(&secrets::mask(transcript.final_message())), 300);
    }
    end
}

/// Returns the part of a message before the first line that starts a JSON object.
fn prose_before_json(message: &str) -> &str {
    if message.starts_with('{') {
        return "";
    }
    message.split_once("\n{").map_or(message, |(prose, _)| prose)
}

fn failed(ending: Ending, detail: &str, transcript: &Transcript) -> CallEnd {
    let detail = text::abridge(text::plain(&secrets::mask(detail)).trim(), 2000).into();
    CallEnd { detail, resets: transcript.resets, ..CallEnd::new(ending) }
}

/// Returns the transcript's usage, without that of the earlier calls which a resumed session reports again.
fn usage_of_this_call(request: &CallRequest<'_>, transcript: &Transcript) -> Usage {
    match request.resumes {
        Some(earlier) if transcript.is_cumulative && transcript.session.as_ref() == Some(&earlier.id) => {
            transcript.usage.since(&earlier.usage)
        }
        _ => transcript.usage,
    }
}

/// Returns the writes of a call whose driver died, as far as its log has them. Secrets in their text are masked.
pub fn writes_in_log(agent: &Agent, log: &Path, worktree: &Path) -> Vec<FileWrite> {
    let mut transcript = Transcript::default();
    for line in String::from_utf8_lossy(&std::fs::read(log).unwrap_or_default()).lines() {
        (agent.program().read)(Pipe::Out, line, &mut transcript);
        transcript.activity.clear();
    }
    transcript.writes.resolve(worktree)
}

/// Adds an estimated cost for the tokens that came with no cost. `call_model` is the model that the call was given.
fn with_estimate(
    usage: Usage,
    transcript: &Transcript,
    call_model: Option<&str>,
    settings: &Settings,
) -> Usage {
    let mut estimates = Vec::new();
    if transcript.is_from_codex && usage.has_tokens() {
        estimates.push(Price::of_codex(call_model, settings).cost(&usage));
    }
    for (model, tokens) in &transcript.unpriced {
        estimates.push(Price::of(model.as_deref().or(call_model), settings).cost(tokens));
    }
    if estimates.is_empty() {
        return usage;
    }
    usage.plus(Usage { cost_usd: Some(estimates.iter().sum()), is_estimate: true, ..Usage::default() })
}

/// Returns the call's valid answer, or what is wrong with its answer.
fn read_answer(role: Role, transcript: &mut Transcript, file: &Path) -> Result<Value, String> {
    let found = if role == Role::Master {
        Some(json!({"diagnosis": text::tail(transcript.final_message().trim(), 4000)}))
    } else if let Some(structured) = transcript.structured.take() {
        Some(structured)
    } else if let Some(written) = answer_in_file(file)? {
        Some(written)
    } else {
        answer_in_message(role, transcript)
    };
    answer::validate(role, found)
}

/// Returns the answer in the file `$AUTOPILOT_ANSWER`, or `None` if the agent wrote nothing there.
fn answer_in_file(file: &Path) -> Result<Option<Value>, String> {
    let mut written = Vec::new();
    if file.is_file() {
        let _ = std::fs::File::open(file)
            .and_then(|file| file.take(ANSWER_LIMIT as u64 + 1).read_to_end(&mut written));
    }
    let text = text::decode_lossy(&written);
    if text.trim().is_empty() {
        return Ok(None);
    }
    if written.len() > ANSWER_LIMIT {
        return Err("it is larger than 1 MB".into());
    }
    answer::last_object(&text).map(Some).ok_or("$AUTOPILOT_ANSWER holds no JSON object".into())
}

fn answer_in_message(role: Role, transcript: &Transcript) -> Option<Value> {
    let message = transcript.final_message();
    let found = answer::last_object(message).or_else(|| answer::last_object(&transcript.plain))?;
    // A worker need not answer. JSON that its prose only quotes is therefore ignored, and is no invalid answer.
    let is_quotation = role == Role::Worker
        && !message.trim_start().starts_with('{')
        && answer::validate(role, Some(found.clone())).is_err();
    if is_quotation { None } else { Some(found) }
}

/// Turns a call's output into its log and its transcript, as the output arrives.
struct OutputReader<'a> {
    program: &'a Program,
    request: &'a CallRequest<'a>,
    model: Option<&'a str>,
    transcript: Transcript,
    /// The line splitters of stdout and of stderr.
    lines: [Lines; 2],
    log: Log,
    /// The last lines of stderr. This log has no file.
    stderr: Log,
    /// The call has used its budget and has begun more work, so it is to be ended.
    is_over_budget: bool,
}

impl<'a> OutputReader<'a> {
    fn new(program: &'a Program, request: &'a CallRequest<'a>, model: Option<&'a str>) -> Self {
        Self {
            program,
            request,
            model,
            transcript: Transcript::default(),
            lines: Default::default(),
            log: Log::append(request.log),
            stderr: Log::default(),
            is_over_budget: false,
        }
    }

    fn line(&mut self, pipe: Pipe, line: &str) {
        self.log.line(line);
        (self.program.read)(pipe, line, &mut self.transcript);
        let usage = self.transcript.usage;
        if self.program.is_ended_at_budget && usage.has_tokens() && !self.transcript.running_tools.is_empty()
        {
            let cost_usd = with_estimate(usage, &self.transcript, self.model, self.request.settings).cost_usd;
            self.is_over_budget |= cost_usd >= Some(self.request.budget_usd);
        }
        if pipe == Pipe::Err {
            self.stderr.line(line);
        }
    }

    fn report_activity(&mut self) {
        (self.request.watcher)(&self.transcript.activity);
        self.transcript.activity.clear();
    }

    /// Reads the last unfinished lines, and returns the transcript and the end of stderr.
    fn finish(mut self, exit: Exit) -> (Transcript, String) {
        let was_ended_at_budget = self.is_over_budget && exit == Exit::Lingered;
        for (pipe, mut lines) in [Pipe::Out, Pipe::Err].into_iter().zip(std::mem::take(&mut self.lines)) {
            lines.finish(|line| self.line(pipe, line));
        }
        self.report_activity();
        if was_ended_at_budget && !self.transcript.finished {
            self.transcript.failure = Some((Ending::Capped, String::new()));
        }
        (self.transcript, self.stderr.tail())
    }
}

impl Sink for OutputReader<'_> {
    fn write(&mut self, pipe: Pipe, bytes: &[u8]) {
        let mut lines = std::mem::take(&mut self.lines[pipe as usize]);
        lines.push(bytes, |line| self.line(pipe, line));
        self.lines[pipe as usize] = lines;
        self.log.flush();
        self.report_activity();
    }

    fn idle_limit(&self) -> Option<Duration> {
        let settings = self.request.settings;
        Some(if self.transcript.running_tools.is_empty() {
            settings.idle_timeout
        } else {
            settings.check_timeout
        })
    }

    fn is_paused(&self) -> bool {
        (self.request.is_paused)()
    }

    fn is_called_off(&self) -> bool {
        (self.request.is_called_off)()
    }

    fn has_all_output(&self) -> bool {
        self.transcript.finished || self.is_over_budget
    }
}
