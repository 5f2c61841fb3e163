//! Starts a job in a session of its own, watches its clocks, and sees that it ends.

use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::Result;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStderr, ChildStdout, Command};
use tokio::time::{Instant, MissedTickBehavior, interval_at, timeout};

use super::job::Scope;
use super::sweep::{Family, MARKS};
use super::{Exit, Job, environment, interrupt};
use crate::model::Problem;

/// Time is counted in ticks that the driver was awake for, so a laptop that slept has not timed out.
const TICK: Duration = Duration::from_millis(100);
/// How long a program may stay after it has said all that was wanted.
const LINGER: Duration = Duration::from_secs(5);
/// How long plumbing may go on after a signal. Most of it takes milliseconds, and is better not cut off.
const PLUMBING_GRACE: Duration = Duration::from_secs(4);
/// One fixed deadline, so that a talkative process which was spared cannot hold the pipes open.
const DRAIN: Duration = Duration::from_millis(500);

static HAS_TERMINAL: LazyLock<bool> = LazyLock::new(|| std::fs::File::open("/dev/tty").is_ok());

/// What a pipe holds.
pub(super) const CHUNK: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pipe {
    Out,
    Err,
}

/// Takes a job's output as it comes.
pub trait Sink {
    fn write(&mut self, pipe: Pipe, bytes: &[u8]);

    /// How long the job may print nothing, given what it has printed.
    fn patience(&self) -> Option<Duration> {
        None
    }

    /// Whether the job is waiting for the driver, so that its clocks stand still.
    fn is_excused(&self) -> bool {
        false
    }

    /// Whether the job has said all that was wanted.
    fn satisfied(&self) -> bool {
        false
    }
}

pub async fn supervise(mut job: Job, sink: &mut dyn Sink) -> Result<Exit> {
    let is_plumbing = matches!(job.scope, Scope::Plumbing);
    if !is_plumbing && interrupt::requested() {
        return Ok(Exit::Interrupted);
    }
    let mut family = Family::new(&job.scope);
    let mut child = spawn(&job, &family)?;
    family.led_by(child.id());
    if let Some((mut pipe, bytes)) = child.stdin.take().zip(job.stdin.take()) {
        // A program may leave without reading; its exit tells more than the broken pipe.
        tokio::spawn(async move { pipe.write_all(&bytes).await });
    }
    let mut pipes =
        Pipes { out: child.stdout.take(), err: child.stderr.take(), buffers: vec![0; CHUNK + CHUNK / 4] };
    let mut ticks = interval_at(Instant::now() + TICK, TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
    let (mut elapsed, mut quiet, mut lingered) = (Duration::ZERO, Duration::ZERO, Duration::ZERO);
    let mut since_signal = Duration::ZERO;
    let exit = loop {
        tokio::select! {
            status = child.wait() => {
                let status = status?;
                break status.code().map_or(Exit::Signal(status.signal().unwrap_or(0)), Exit::Code);
            }
            () = interrupt::arrival(), if !is_plumbing => break Exit::Interrupted,
            () = pipes.pump(sink), if pipes.are_open() => quiet = Duration::ZERO,
            _ = ticks.tick() => {
                (elapsed, quiet) = if sink.is_excused() { (elapsed, Duration::ZERO) } else { (elapsed + TICK, quiet + TICK) };
                lingered = if sink.satisfied() { lingered + TICK } else { Duration::ZERO };
                if interrupt::signalled() {
                    since_signal += TICK;
                }
                if since_signal > PLUMBING_GRACE {
                    break Exit::Interrupted;
                } else if lingered > LINGER {
                    break Exit::Dismissed;
                } else if job.limit.is_some_and(|limit| elapsed > limit) {
                    break Exit::TimedOut;
                } else if sink.patience().is_some_and(|patience| quiet > patience) {
                    break Exit::Silent;
                }
            }
        }
    };
    if matches!(job.scope, Scope::Contained) || !matches!(exit, Exit::Code(_)) {
        // Reading goes on meanwhile: a process that blocks on a full pipe cannot tidy up.
        let mut ending = std::pin::pin!(family.end());
        loop {
            tokio::select! {
                () = &mut ending => break,
                () = pipes.pump(sink), if pipes.are_open() => {}
            }
        }
        let _ = timeout(DRAIN, child.wait()).await;
    }
    pipes.drain(sink).await;
    if !is_plumbing {
        super::crash_point_of(|| job.argv[0].to_string_lossy().rsplit('/').next().unwrap_or_default().into());
    }
    Ok(exit)
}

/// Starts a job that outlives the driver.
pub fn detach(job: &Job) -> Result<Child> {
    spawn(job, &Family::new(&job.scope))
}

fn spawn(job: &Job, family: &Family) -> Result<Child> {
    // The driver's own programs are those on the user's PATH, whatever a checkout has under their names.
    let found = environment::find_program(&job.argv[0].to_string_lossy()).filter(|path| path.is_absolute());
    let mut command = Command::new(found.map_or(job.argv[0].clone(), Into::into));
    command.args(&job.argv[1..]).env_clear().envs(environment::inherited(job.site.as_ref()));
    for (name, value) in &job.env {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    let (marks, withheld) = match &job.scope {
        Scope::Service { marks } => (marks.clone(), open_files()),
        _ => (family.marks(), Vec::new()),
    };
    command.env(MARKS, marks);
    match &job.input {
        Some(pipe) => command.stdin(pipe.try_clone()?),
        None => command.stdin(if job.stdin.is_some() { Stdio::piped() } else { Stdio::null() }),
    };
    match &job.scope {
        Scope::Lasting { output, .. } => command.stdout(output.try_clone()?).stderr(output.try_clone()?),
        Scope::Service { .. } => command.stdout(Stdio::null()).stderr(Stdio::null()),
        _ => command.stdout(Stdio::piped()).stderr(Stdio::piped()),
    };
    if let Some(folder) = &job.cwd {
        command.current_dir(folder);
    }
    if matches!(job.scope, Scope::Plumbing) && !*HAS_TERMINAL {
        // With no terminal to keep it from, a group does as well as a session, and spares a costly fork.
        command.process_group(0);
    } else {
        start_in_own_session(&mut command, withheld);
    }
    let program = job.argv[0].to_string_lossy();
    tracing::debug!(argv = ?job.argv, cwd = ?job.cwd, "starting");
    command.spawn().map_err(|error| match &job.cwd {
        Some(folder) if !folder.is_dir() => {
            Problem::failed(format!("{} is gone", folder.display())).hint("run the same command again").into()
        }
        _ => Problem::failed(format!("cannot start {program}: {error}"))
            .hint(format!("check that {program} is installed and on PATH"))
            .into(),
    })
}

/// A session of its own keeps the terminal's Ctrl-C from a child, and makes a prompt on /dev/tty fail instead
/// of hang. The child does not get the open files in `withheld`.
fn start_in_own_session(command: &mut Command, withheld: Vec<i32>) {
    #[expect(unsafe_code, reason = "setsid and fcntl are safe to call between fork and exec")]
    unsafe {
        command.pre_exec(move || {
            for file in &withheld {
                nix::libc::fcntl(*file, nix::libc::F_SETFD, nix::libc::FD_CLOEXEC);
            }
            Ok(nix::unistd::setsid().map(drop)?)
        });
    }
}

/// Those beyond the standard three. A shell may have passed on a pipe whose end somebody waits for.
fn open_files() -> Vec<i32> {
    let entries = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).filter(|file| *file > 2).collect()
}

struct Pipes {
    out: Option<ChildStdout>,
    err: Option<ChildStderr>,
    buffers: Vec<u8>,
}

impl Pipes {
    fn are_open(&self) -> bool {
        self.out.is_some() || self.err.is_some()
    }

    /// Passes on one chunk, or notices that a pipe has closed.
    async fn pump(&mut self, sink: &mut dyn Sink) {
        let (out, err) = self.buffers.split_at_mut(CHUNK);
        tokio::select! {
            n = read(&mut self.out, out) => sink.write(Pipe::Out, &out[..n]),
            n = read(&mut self.err, err) => sink.write(Pipe::Err, &err[..n]),
        }
    }

    /// What an ended process wrote is at most a pipe's worth, so a few chunks are read however late it is.
    async fn drain(&mut self, sink: &mut dyn Sink) {
        let (deadline, mut chunks) = (Instant::now() + DRAIN, 0);
        while self.are_open() && (chunks < 64 || Instant::now() < deadline) {
            let wait = deadline.saturating_duration_since(Instant::now()).max(TICK / 2);
            if timeout(wait, self.pump(sink)).await.is_err() {
                break;
            }
            chunks += 1;
        }
    }
}

async fn read(pipe: &mut Option<impl AsyncRead + Unpin>, buffer: &mut [u8]) -> usize {
    let Some(open) = pipe else { return std::future::pending().await };
    let n = open.read(buffer).await.unwrap_or(0);
    if n == 0 {
        *pipe = None;
    }
    n
}
