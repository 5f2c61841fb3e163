//! Makes one call: starts the agent, follows its output, and says how it ended.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::answer::{self, ANSWER_LIMIT};
use super::prices::Price;
use super::program::Remains;
use super::transcript::Transcript;
use super::{Agent, FileWrite, claude, codex, ending, opencode};
use crate::config::Settings;
use crate::model::{CallEnd, Choice, Ending, Role, Usage, Window, text};
use crate::process::{Exit, Job, Lines, Log, Pipe, Sink, Site, secrets, supervise};

pub struct Request<'a> {
    pub agent: &'a Agent,
    pub role: Role,
    pub choice: &'a Choice,
    pub settings: &'a Settings,
    pub prompt: &'a str,
    pub worktree: &'a Path,
    /// The worktree, with all that its environment is made from.
    pub site: &'a Site,
    /// The user's own checkout, which the agent is told not to edit.
    pub main_checkout: &'a Path,
    pub base: &'a str,
    pub task: Option<&'a str>,
    pub budget_usd: f64,
    pub log: &'a Path,
    /// Told what the agent has done since it was last told.
    pub watcher: &'a dyn Fn(&[String]),
    pub resumes: Option<&'a Session>,
    /// A master's, by which its verbs reach the driver.
    pub token: Option<&'a Path>,
    /// Whether the driver is working for it, so that its clocks stand still.
    pub is_excused: &'a dyn Fn() -> bool,
}

/// An earlier conversation, and what it has used so far.
pub struct Session {
    pub id: String,
    pub usage: Usage,
}

pub struct Reply {
    pub end: CallEnd,
    pub windows: Vec<Window>,
    /// The writes to files that the stream named, in their order, however the call ended.
    pub writes: Vec<FileWrite>,
}

impl Request<'_> {
    /// The model that the call is given, if it is not left to the program.
    pub(super) fn model(&self) -> Option<String> {
        match &self.choice.model {
            None if self.agent.name() == "opencode" => opencode::chosen_model(self.role, self.main_checkout),
            named => named.clone(),
        }
    }

    /// What the agent's permission rules are to keep it from editing.
    pub(super) fn protected_paths(&self, scratch: &Path) -> Vec<PathBuf> {
        super::protected::paths(self.main_checkout, self.worktree, scratch)
    }
}

pub async fn call(request: &Request<'_>) -> Result<Reply> {
    // Outside the worktree, where an agent that tidies up would delete it.
    let scratch =
        tempfile::Builder::new().prefix("autopilot-").tempdir().context("cannot make a temporary folder")?;
    let (answer_file, schema_file) = (scratch.path().join("answer.json"), scratch.path().join("schema.json"));
    let job = match request.agent {
        Agent::Claude => claude::job(request, scratch.path()).await?,
        Agent::Codex => {
            let schema = answer::schema(request.role);
            schema.iter().try_for_each(|schema| std::fs::write(&schema_file, schema.to_string()))?;
            codex::job(request, scratch.path(), schema.map(|_| schema_file.as_path())).stdin(request.prompt)
        }
        Agent::Other(program) => (program.job)(request, scratch.path())?,
        Agent::Command(command) => Job::shell(command)
            .env("AUTOPILOT_CALL_BUDGET_USD", request.budget_usd.to_string())
            .stdin(request.prompt),
    };
    let program = request.agent.program();
    let keys = request.agent.keys(request.settings).await?;
    let job = keys
        .apply(job)
        .at(request.site)
        .limit(request.settings.call_timeout)
        .env("AUTOPILOT_ROLE", request.role.to_string())
        .env("AUTOPILOT_ANSWER", &answer_file)
        .env("AUTOPILOT_BASE", request.base);
    let job = match request.task {
        Some(task) => job.env("AUTOPILOT_TASK", task),
        None => job.unset("AUTOPILOT_TASK"),
    };
    let job = request.token.iter().fold(job, |job, token| job.env("AUTOPILOT_MASTER", token));
    let job = request.resumes.iter().fold(job, |job, earlier| job.env("AUTOPILOT_SESSION", &earlier.id));
    let began = Instant::now();
    let mut follower = Follower::new(request);
    let exit = supervise(job, &mut follower).await?;
    let was_over_budget = follower.is_over_budget;
    let (mut transcript, stderr) = follower.finish();
    if was_over_budget && exit == Exit::Lingered && !transcript.finished {
        transcript.failure = Some((Ending::Capped, String::new()));
    }
    if let Some(program) = program {
        program
            .finish(&Remains { exit, scratch: scratch.path(), worktree: request.worktree }, &mut transcript);
    }
    let answer = ending::classify(exit, &transcript, &stderr).and_then(|()| {
        let found = find_answer(request.role, &mut transcript, &answer_file);
        found
            .and_then(|answer| answer::validate(request.role, answer))
            .map_err(|flaw| (Ending::Invalid, flaw))
    });
    let mut end = match answer {
        Ok(mut answer) => {
            secrets::mask_json(&mut answer);
            let denied = Some(text::list(&transcript.denied, 5, "; "))
                .filter(|all| request.role.edits() && !all.is_empty());
            let detail =
                denied.map(|all| format!("Claude Code denied: {}", secrets::mask(&all))).unwrap_or_default();
            CallEnd { answer: Some(answer), detail, ..CallEnd::new(Ending::Answered) }
        }
        Err((ending, detail)) => {
            let detail = text::abridge(text::plain(&secrets::mask(&detail)).trim(), 2000).into();
            CallEnd { detail, resets: transcript.resets, ..CallEnd::new(ending) }
        }
    };
    if request.role == Role::Worker && end.ending == Ending::Answered {
        let message = secrets::mask(transcript.final_message()).into_owned();
        end.said = text::line(
            message.split("\n{").next().filter(|it| !it.starts_with('{')).unwrap_or_default(),
            300,
        );
    }
    let earlier =
        request.resumes.filter(|it| transcript.is_cumulative && transcript.session.as_ref() == Some(&it.id));
    end.usage = earlier.map_or(transcript.usage, |earlier| transcript.usage.since(&earlier.usage));
    end.usage = priced(end.usage, &transcript, request);
    (end.seconds, end.session) = (began.elapsed().as_secs_f64(), transcript.session);
    Ok(Reply { end, windows: transcript.windows, writes: transcript.writes.resolve(request.worktree) })
}

/// The writes of a call whose driver died, as far as its log has them. Secrets in their text are masked.
pub fn writes_in_log(agent: &Agent, log: &Path, worktree: &Path) -> Vec<FileWrite> {
    let mut transcript = Transcript::default();
    for line in String::from_utf8_lossy(&std::fs::read(log).unwrap_or_default()).lines() {
        agent.read(Pipe::Out, line, &mut transcript);
        transcript.activity.clear();
    }
    transcript.writes.resolve(worktree)
}

/// The call's usage, with an estimate for the tokens that came with no cost.
fn priced(usage: Usage, transcript: &Transcript, request: &Request<'_>) -> Usage {
    let mut estimates = Vec::new();
    if transcript.is_from_codex && usage.has_tokens() {
        estimates.push(Price::of_codex(request.model().as_deref(), request.settings).cost(&usage));
    }
    for (model, tokens) in &transcript.unpriced {
        let model = model.clone().or_else(|| request.model());
        estimates.push(Price::of(model.as_deref(), request.settings).cost(tokens));
    }
    if estimates.is_empty() {
        return usage;
    }
    usage.plus(Usage { cost_usd: Some(estimates.iter().sum()), is_estimate: true, ..Usage::default() })
}

fn find_answer(
    role: Role,
    transcript: &mut Transcript,
    file: &Path,
) -> Result<Option<serde_json::Value>, String> {
    if role == Role::Master {
        return Ok(Some(
            serde_json::json!({"diagnosis": text::tail(transcript.final_message().trim(), 4000)}),
        ));
    }
    if transcript.structured.is_some() {
        return Ok(transcript.structured.take());
    }
    let mut written = Vec::new();
    if file.is_file() {
        let _ = std::fs::File::open(file)
            .and_then(|file| file.take(ANSWER_LIMIT as u64 + 1).read_to_end(&mut written));
    }
    match Some(text::decode_lossy(&written)).filter(|text| !text.trim().is_empty()) {
        Some(_) if written.len() > ANSWER_LIMIT => Err("it is larger than 1 MB".into()),
        Some(text) => {
            answer::last_object(&text).map(Some).ok_or("$AUTOPILOT_ANSWER holds no JSON object".into())
        }
        None => {
            let found = answer::last_object(transcript.final_message())
                .or_else(|| answer::last_object(&transcript.plain));
            // A worker need not answer, so JSON that its prose merely quotes is no wrong answer.
            let is_quotation = |found: &serde_json::Value| {
                role == Role::Worker
                    && !transcript.final_message().trim_start().starts_with('{')
                    && answer::validate(role, Some(found.clone())).is_err()
            };
            Ok(found.filter(|found| !is_quotation(found)))
        }
    }
}

struct Follower<'a> {
    request: &'a Request<'a>,
    transcript: Transcript,
    lines: [Lines; 2],
    log: Log,
    /// Not written to a file; only its last lines are wanted.
    stderr: Log,
    /// The call has used its budget and has begun more work, so it is to be ended.
    is_over_budget: bool,
}

impl<'a> Follower<'a> {
    fn new(request: &'a Request<'a>) -> Self {
        let log = Log::append(request.log);
        Self {
            request,
            transcript: Transcript::default(),
            lines: Default::default(),
            log,
            stderr: Log::default(),
            is_over_budget: false,
        }
    }

    fn line(&mut self, pipe: Pipe, line: &str) {
        self.log.line(line);
        self.request.agent.read(pipe, line, &mut self.transcript);
        // Claude Code keeps to a budget by itself. Of the others, only opencode counts tokens as it goes.
        let usage = self.transcript.usage;
        if self.request.agent.program().is_some()
            && usage.has_tokens()
            && !self.transcript.running_tools.is_empty()
        {
            let cost_usd = priced(usage, &self.transcript, self.request).cost_usd;
            self.is_over_budget |= cost_usd >= Some(self.request.budget_usd);
        }
        if matches!(pipe, Pipe::Err) {
            self.stderr.line(line);
        }
    }

    fn tell(&mut self) {
        (self.request.watcher)(&self.transcript.activity);
        self.transcript.activity.clear();
    }

    fn finish(mut self) -> (Transcript, String) {
        for (pipe, mut lines) in [Pipe::Out, Pipe::Err].into_iter().zip(std::mem::take(&mut self.lines)) {
            lines.finish(|line| self.line(pipe, line));
        }
        self.tell();
        (self.transcript, self.stderr.tail())
    }
}

impl Sink for Follower<'_> {
    fn write(&mut self, pipe: Pipe, bytes: &[u8]) {
        let mut lines = std::mem::take(&mut self.lines[pipe as usize]);
        lines.push(bytes, |line| self.line(pipe, line));
        self.lines[pipe as usize] = lines;
        self.log.flush();
        self.tell();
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
        (self.request.is_excused)()
    }

    fn has_all_output(&self) -> bool {
        self.transcript.finished || self.is_over_budget
    }
}
