//! Runs one command on one tree, and records what happened.

use std::time::Instant;

use anyhow::Result;

use super::driver::Driver;
use crate::config::detect;
use crate::git::Checkout;
use crate::model::{Check, Commands, Event, Problem, Purpose};
use crate::process::{Exit, Job, Log, Logged, supervise};
use crate::report::terminal;

impl Driver {
    pub(super) fn commands(&self) -> Commands {
        let run = self.run();
        super::request::commands(&self.settings(), &run.commands, || detect::detect(&run.worktree).verify)
    }

    pub(super) fn pin_commands(&self) -> Result<()> {
        let commands = self.commands();
        self.record_all((commands != self.run().commands).then_some(Event::CommandsSet { commands }))
    }

    /// The check, and the end of its output.
    pub(super) async fn check(
        &self,
        checkout: &Checkout,
        command: &str,
        tree: &str,
        purpose: Purpose,
    ) -> Result<(Check, String)> {
        if let Some(check) = self.run().passed(command, tree).filter(|_| purpose != Purpose::FinalGate) {
            return Ok((check.clone(), String::new()));
        }
        self.unsettle()?;
        terminal::doing("check", command);
        let log = format!("check-{:03}.log", self.run().checks.len() + 1);
        let job = Job::merged_shell(command).cwd(&checkout.path).limit(self.settings().check_timeout);
        let job = job.env("AUTOPILOT_BASE", &self.run().base.commit);
        let (began, mut sink) =
            (Instant::now(), Logged::new(Log::append(&self.own_file("logs").join(&log)), |_| {}));
        let exit = match supervise(job, &mut sink).await? {
            Exit::Code(code) => Some(code),
            Exit::Signal(signal) => Some(128 + signal),
            Exit::Interrupted => return Err(Problem::interrupted().into()),
            _ => None,
        };
        let check = Check {
            purpose,
            command: command.into(),
            tree: tree.into(),
            exit,
            seconds: began.elapsed().as_secs_f64(),
            log,
        };
        self.record(Event::CheckRan { check: check.clone() })?;
        Ok((check, sink.finish()))
    }
}
