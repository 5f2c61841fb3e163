//! Starts a job in a session of its own, enforces its time limits, and makes sure that it ends.

use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::Result;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStderr, ChildStdout, Command};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{Instant, MissedTickBehavior, interval_at, timeout};

use super::job::Scope;
use super::sweep::{MARKS, ProcessTree};
use super::{Exit, Job, environment, interrupt};
use crate::model::Problem;

/// Time is counted in ticks for which the driver was awake, so that a job does not time out while a laptop
/// sleeps.
const TICK: Duration = Duration::from_millis(100);
/// How long a program may keep running after it has printed all that was needed.
const LINGER: Duration = Duration::from_secs(5);
/// How long a plumbing job may go on after a signal. Most take milliseconds, and are better not cut off.
const PLUMBING_GRACE: Duration = Duration::from_secs(4);
/// How long the pipes are read after a job has ended. The time is fixed, so that a surviving process which
/// keeps printing cannot hold the driver.
const DRAIN: Duration = Duration::from_millis(500);

static HAS_TERMINAL: LazyLock<bool> = LazyLock::new(|| std::fs::File::open("/dev/tty").is_ok());

/// The size of a pipe's buffer.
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
    fn idle_limit(&self) -> Option<Duration> {
        None
    }

    /// Whether the job is waiting for the driver. That time counts towards none of its limits.
    fn is_paused(&self) -> bool {
        false
    }

    /// Whether the job is no longer wanted. It is then ended as by an interrupt.
    fn is_called_off(&self) -> bool {
        false
    }

    /// Whether the job has printed all that is needed, so that it may be ended.
    fn has_all_output(&self) -> bool {
        false
    }
}

/// Runs the job to its end, gives its output to `sink`, and returns how it ended.
pub async fn supervise(mut job: Job, sink: &mut dyn Sink) -> Result<Exit> {
    let is_plumbing = matches!(job.scope, Scope::Plumbing);
    if !is_plumbing && interrupt::requested() {
        return Ok(Exit::Interrupted);
    }
    let mut tree = ProcessTree::new(&job.scope);
    let mut child = spawn(&job, &tree)?;
    tree.set_leader(child.id());
    if let Some((mut pipe, bytes)) = child.stdin.take().zip(job.stdin.take()) {
        // A program may exit without reading its input. The broken pipe is ignored, since the exit says more.
        tokio::spawn(async move { pipe.write_all(&bytes).await });
    }
    let mut pipes =
        Pipes { out: child.stdout.take(), err: child.stderr.take(), buffers: vec![0; CHUNK + CHUNK / 4] };
    let mut ticks = interval_at(Instant::now() + TICK, TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
    let mut elapsed = Duration::ZERO;
    let mut quiet = Duration::ZERO;
    let mut lingered = Duration::ZERO;
    let mut since_signal = Duration::ZERO;
    let exit = loop {
        tokio::select! {
            status = child.wait() => {
                let status = status?;
                break status.code().map_or(Exit::Signal(status.signal().unwrap_or(0)), Exit::Code);
            }
            () = interrupt::arrival(), if !is_plumbing => break Exit::Interrupted,
            () = pipes.read_chunk(sink), if pipes.are_open() => quiet = Duration::ZERO,
            _ = ticks.tick() => {
                if sink.is_paused() {
                    quiet = Duration::ZERO;
                } else {
                    elapsed += TICK;
                    quiet += TICK;
                }
                lingered = if sink.has_all_output() { lingered + TICK } else { Duration::ZERO };
                if interrupt::signalled() {
                    since_signal += TICK;
                }
                if since_signal > PLUMBING_GRACE || sink.is_called_off() {
                    break Exit::Interrupted;
                } else if lingered > LINGER {
                    break Exit::Lingered;
                } else if job.limit.is_some_and(|limit| elapsed > limit) {
                    break Exit::TimedOut;
                } else if sink.idle_limit().is_some_and(|idle_limit| quiet > idle_limit) {
                    break Exit::Silent;
                }
            }
        }
    };
    if matches!(job.scope, Scope::Contained) || !matches!(exit, Exit::Code(_)) {
        // The pipes are still read while the processes end, because a process that blocks on a full pipe
        // cannot clean up.
        let mut ending = std::pin::pin!(tree.end());
        loop {
            tokio::select! {
                () = &mut ending => break,
                () = pipes.read_chunk(sink), if pipes.are_open() => {}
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
    spawn(job, &ProcessTree::new(&job.scope))
}

/// Runs a program that the user operates, such as a pager, with `input` on its stdin. Unlike any other job, it shares
/// the driver's terminal and has no time limit. Returns its exit code.
pub async fn run_on_terminal(job: &Job, input: &[u8]) -> Result<Option<i32>> {
    // The terminal sends Ctrl-C to both processes. Ending here would leave the program and the shell reading the same keys.
    let _interrupts = signal(SignalKind::interrupt())?;
    let mut child = command_of(job).stdin(Stdio::piped()).spawn()?;
    if let Some(mut pipe) = child.stdin.take() {
        // The user may quit before all is read.
        let _ = pipe.write_all(input).await;
    }
    Ok(child.wait().await?.code())
}

/// Returns the job's program with its arguments and environment.
fn command_of(job: &Job) -> Command {
    // The program is looked up on the user's PATH, so that a file of the same name in a checkout is not run
    // in its place.
    let found = environment::find_program(&job.argv[0].to_string_lossy()).filter(|path| path.is_absolute());
    let mut command = Command::new(found.map_or(job.argv[0].clone(), Into::into));
    command.args(&job.argv[1..]).env_clear().envs(environment::inherited(job.site.as_ref()));
    for (name, value) in &job.env {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    command
}

fn spawn(job: &Job, tree: &ProcessTree) -> Result<Child> {
    let mut command = command_of(job);
    let (marks, withheld) = match &job.scope {
        Scope::Service { marks } => (marks.clone(), open_files()),
        _ => (tree.marks(), Vec::new()),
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
        // Without a terminal to detach from, a process group does as well as a session, and needs no costly
        // fork.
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

/// Makes the child start a new session, without the open files in `withheld`. The terminal's Ctrl-C then does
/// not reach the child, and a prompt on /dev/tty fails instead of hanging.
fn start_in_own_session(command: &mut Command, withheld: Vec<i32>) {
    #[expect(unsafe_code, reason = "setsid and fcntl are safe to call between fork and exec")]
    unsafe {
        command.pre_exec(move || {
            for file in &withheld {
                nix::libc::fcntl(*file, nix::libc::F_SETFD, nix::libc::FD_CLOEXEC);
            }
            nix::unistd::setsid()?;
            Ok(())
        });
    }
}

/// Returns the driver's open files other than stdin, stdout and stderr. A service must not inherit them,
/// since one may be a pipe that a shell is waiting to see closed.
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

    /// Gives one chunk to the sink, or notices that a pipe has closed.
    async fn read_chunk(&mut self, sink: &mut dyn Sink) {
        let (out, err) = self.buffers.split_at_mut(CHUNK);
        tokio::select! {
            n = read(&mut self.out, out) => sink.write(Pipe::Out, &out[..n]),
            n = read(&mut self.err, err) => sink.write(Pipe::Err, &err[..n]),
        }
    }

    /// Reads what is left in the pipes. An ended process leaves at most one full pipe, so the first chunks
    /// are read even after the deadline.
    async fn drain(&mut self, sink: &mut dyn Sink) {
        let deadline = Instant::now() + DRAIN;
        let mut chunks = 0;
        while self.are_open() && (chunks < 64 || Instant::now() < deadline) {
            let wait = deadline.saturating_duration_since(Instant::now()).max(TICK / 2);
            if timeout(wait, self.read_chunk(sink)).await.is_err() {
                break;
            }
            chunks += 1;
        }
    }
}

/// Reads from the pipe, and sets it to `None` at its end. For a closed pipe it never returns.
async fn read(pipe: &mut Option<impl AsyncRead + Unpin>, buffer: &mut [u8]) -> usize {
    let Some(open) = pipe else { return std::future::pending().await };
    let n = open.read(buffer).await.unwrap_or(0);
    if n == 0 {
        *pipe = None;
    }
    n
}
