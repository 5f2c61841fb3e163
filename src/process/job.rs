//! What to start, how long it may take, and the names of the ways it can end.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use super::{Pipe, Sink, Site, secrets, supervise};
use crate::model::{Problem, text};

/// Captured output is a plumbing command's answer; more than this is no answer that the driver can use.
const CAPTURE_LIMIT: usize = 64 << 20;

pub struct Job {
    pub(super) argv: Vec<OsString>,
    pub(super) cwd: Option<PathBuf>,
    pub(super) site: Option<Site>,
    pub(super) env: Vec<(OsString, Option<OsString>)>,
    pub(super) stdin: Option<Vec<u8>>,
    /// A pipe to read in place of `stdin`.
    pub(super) input: Option<OwnedFd>,
    pub(super) limit: Option<Duration>,
    pub(super) scope: Scope,
}

pub(super) enum Scope {
    /// Quick, local and the driver's own. It starts nothing, and an interrupt gives it a moment to finish.
    Plumbing,
    /// Everything that it starts ends with it.
    Contained,
    /// What it starts lives on under this mark, and may go on writing to the file.
    Lasting { mark: String, output: File },
    /// It lives on under these marks alone, and holds none of the files that its starter has open.
    Service { marks: String },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    TimedOut,
    Silent,
    /// It had said all that was wanted, and did not leave by itself.
    Dismissed,
    Interrupted,
}

impl Job {
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        let argv = vec![program.as_ref().into()];
        Self {
            argv,
            cwd: None,
            site: None,
            env: Vec::new(),
            stdin: None,
            input: None,
            limit: None,
            scope: Scope::Contained,
        }
    }

    /// autopilot itself, which unlike other children gets Linear's key.
    pub fn own_program() -> Result<Self> {
        let path = std::env::current_exe().context("cannot find autopilot's own program")?;
        // Linux adds this to the path of a program that an upgrade has replaced.
        let replaced = path.to_str().and_then(|path| path.strip_suffix(" (deleted)"));
        let job = Self::new(replaced.map_or(path.as_path(), Path::new));
        Ok(std::env::var_os("LINEAR_API_KEY")
            .into_iter()
            .fold(job, |job, key| job.env("LINEAR_API_KEY", key)))
    }

    /// A command line from the user's settings, or one that passed the screen.
    pub fn shell(command: &str) -> Self {
        Self::new("bash").args(["-c", command])
    }

    /// Like [`Job::shell`], with both streams in one, so that their lines keep their order.
    pub fn merged_shell(command: &str) -> Self {
        Self::shell(&format!("exec 2>&1; {command}"))
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.argv.extend(args.into_iter().map(|arg| arg.as_ref().into()));
        self
    }

    pub fn cwd(self, folder: &Path) -> Self {
        Self { cwd: Some(folder.into()), ..self }
    }

    /// Runs it at the top of a checkout, with that checkout's environment.
    pub fn at(self, site: &Site) -> Self {
        Self { site: Some(site.clone()), ..self.cwd(&site.top) }
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.into(), Some(value.as_ref().into())));
        self
    }

    pub fn unset(mut self, name: &str) -> Self {
        self.env.push((name.into(), None));
        self
    }

    pub fn stdin(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { stdin: Some(bytes.into()), ..self }
    }

    pub fn limit(self, limit: Duration) -> Self {
        Self { limit: Some(limit), ..self }
    }

    pub fn plumbing(self) -> Self {
        Self { scope: Scope::Plumbing, ..self }
    }

    pub fn contained(self) -> Self {
        Self { scope: Scope::Contained, ..self }
    }

    pub fn lasting(self, mark: String, output: File) -> Self {
        Self { scope: Scope::Lasting { mark, output }, ..self }
    }

    /// Runs it and keeps what it prints. An interrupt is an error; any other ending is in the result.
    pub async fn output(self) -> Result<Output> {
        self.output_within(CAPTURE_LIMIT).await
    }

    /// Like [`Job::output`], keeping only the first `bytes` of stdout.
    pub async fn output_within(self, bytes: usize) -> Result<Output> {
        let mut output = Output { exit: Exit::Code(0), stdout: Vec::new(), stderr: Vec::new(), room: bytes };
        output.exit = supervise(self, &mut output).await?;
        if output.exit == Exit::Interrupted { Err(Problem::interrupted().into()) } else { Ok(output) }
    }
}

pub struct Output {
    pub exit: Exit,
    pub stdout: Vec<u8>,
    stderr: Vec<u8>,
    room: usize,
}

impl Output {
    pub fn ok(&self) -> bool {
        self.exit == Exit::Code(0)
    }

    /// Stdout, without its closing line end.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).trim_end_matches(['\n', '\r']).into()
    }

    /// The end of stderr, fit to show.
    pub fn stderr(&self) -> String {
        shown(&self.stderr)
    }

    /// What it said about its failure, fit to show.
    pub fn complaint(&self) -> String {
        let said = Some(self.stderr()).filter(|said| !said.is_empty()).unwrap_or_else(|| shown(&self.stdout));
        match self.exit {
            Exit::Code(_) if !said.is_empty() => said,
            exit => format!("{said}\nit {exit}").trim_start().into(),
        }
    }
}

fn shown(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    text::tail(text::plain(&secrets::mask(&text)).trim(), 4000).into()
}

impl Sink for Output {
    fn write(&mut self, pipe: Pipe, bytes: &[u8]) {
        match pipe {
            Pipe::Out => self.stdout.extend(&bytes[..bytes.len().min(self.room - self.stdout.len())]),
            Pipe::Err => {
                self.stderr.extend(bytes);
                self.stderr.drain(..self.stderr.len().saturating_sub(64 << 10));
            }
        }
    }
}

impl std::fmt::Display for Exit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exited {code}"),
            Self::Signal(signal) => write!(f, "was killed by signal {signal}"),
            Self::TimedOut => f.write_str("ran out of time"),
            Self::Silent => f.write_str("went silent"),
            Self::Dismissed => f.write_str("did not exit"),
            Self::Interrupted => f.write_str("was interrupted"),
        }
    }
}
