//! Runs jobs such as set-up, which may start servers that keep running and printing after the driver has
//! ended.

use std::io::Read;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::io::AsyncReadExt;
use tokio::process::ChildStdout;

use super::job::Scope;
use super::supervise::CHUNK;
use super::{Exit, Job, Log, Logged, Pipe, Sink, detach};

/// After this long without output, all that the job itself printed has been read.
const QUIET: Duration = Duration::from_millis(50);

impl Job {
    /// Runs the job, and returns how it ended and its last lines. The processes that it starts keep running
    /// under `mark`. What they print later goes to the same log, with the same size limit.
    pub async fn run_lasting(self, mark: String, log: Option<&Path>) -> Result<(Exit, String)> {
        self.run_lasting_watched(mark, log, |_| {}).await
    }

    /// Like [`Job::run_lasting`], and gives `watch` each line as it is printed.
    pub async fn run_lasting_watched(
        self,
        mark: String,
        log: Option<&Path>,
        watch: impl FnMut(&str),
    ) -> Result<(Exit, String)> {
        let (reader, writer) = std::io::pipe().context("cannot make a pipe")?;
        let mut reader = ChildStdout::from_std(OwnedFd::from(reader).into())?;
        let mut logged = Logged::new(log.map(Log::append).unwrap_or_default(), watch);
        let mut buffer = vec![0; CHUNK];
        let mut is_open = true;
        let folder = self.cwd.clone();
        let mut running = Box::pin(self.lasting(mark.clone(), OwnedFd::from(writer).into()).output());
        let exit = loop {
            tokio::select! {
                output = &mut running => break output?.exit,
                read = reader.read(&mut buffer), if is_open => {
                    let length = read.unwrap_or(0);
                    logged.write(Pipe::Out, &buffer[..length]);
                    is_open = length > 0;
                }
            }
        };
        // Dropping the job closes the driver's own writing end, so that the pipe can reach its end.
        drop(running);
        // The job's unread output is at most one full pipe. The number of reads is bounded, so that a server
        // which keeps printing cannot hold the driver here.
        for _ in 0..8 {
            let Ok(read) = tokio::time::timeout(QUIET, reader.read(&mut buffer)).await else { break };
            let length = read.unwrap_or(0);
            logged.write(Pipe::Out, &buffer[..length]);
            if length == 0 {
                return Ok((exit, logged.finish()));
            }
        }
        let tail = logged.finish();
        // A server still has the pipe open, so a detached process takes over the copying to the log.
        let drain = Job::own_program()?.args(["runtime-drain", "--"]).args(log);
        let input = Some(reader.into_owned_fd()?);
        detach(&Job { input, cwd: folder, scope: Scope::Service { marks: mark }, ..drain })?;
        Ok((exit, tail))
    }
}

/// Copies stdin to `log` until every server has closed the pipe. This is all that `runtime-drain` does.
pub fn drain_stdin(log: Option<&Path>) -> Result<()> {
    let mut logged = Logged::new(log.map(Log::append).unwrap_or_default(), |_: &str| {});
    let mut buffer = vec![0; CHUNK];
    loop {
        let length = std::io::stdin().read(&mut buffer)?;
        if length == 0 {
            logged.finish();
            return Ok(());
        }
        logged.write(Pipe::Out, &buffer[..length]);
    }
}
