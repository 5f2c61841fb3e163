//! A repository in a home of its own, with an agent that answers at once.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};
use autopilot::model::text;
use serde_json::Value;
use tempfile::TempDir;

/// Every role but the worker, whose script follows.
const AGENT: &str = r###"case $AUTOPILOT_ROLE in
  research | plan) echo '{"markdown": "## Task 1: Do it"}'; exit ;;
  lessons) echo '{"lessons": ["Each change has a file of its own."]}'; exit ;;
  worker) ;;
  *) echo '{"findings": []}'; exit ;;
esac"###;
const ANSWER: &str =
    r#"{"status": "done", "note": "The change is in a new file, and no other file needed one."}"#;
/// A worker that adds one file.
pub const WORK: &str = r#"echo new > "${PWD##*/}-$AUTOPILOT_TASK.txt""#;

pub struct Room(TempDir);

pub fn agent(worker: &str) -> String {
    format!("{AGENT}\n{worker}\necho '{ANSWER}'")
}

impl Room {
    pub fn new(files: usize) -> Result<Self> {
        let room = Self(tempfile::tempdir()?);
        for n in 0..files {
            let folder = room.path(&format!("repo/src/part{}", n / 100));
            fs::create_dir_all(&folder)?;
            fs::write(folder.join(format!("file{n}.txt")), format!("line of file {n}\n").repeat(40))?;
        }
        // Packing in the background would compete with what is measured.
        fs::write(room.path(".gitconfig"), "[user]\nname = B\nemail = b@example.com\n[gc]\nauto = 0\n")?;
        room.each(&["git init -qb main", "git add --all", "git commit -qm Start", "git gc --quiet"])?;
        Ok(room)
    }

    /// Writes the plan `work.md`, beside the repository.
    pub fn with_tasks(self, tasks: usize) -> Result<Self> {
        let plan: String = (1..=tasks).map(|n| format!("- [ ] Make change {n}\n")).collect();
        fs::write(self.path("work.md"), plan)?;
        Ok(self)
    }

    pub fn with_origin(self) -> Result<Self> {
        self.each(&[
            "git init -q --bare -b main ../app.git",
            &format!("git remote add origin {}", self.path("app.git").display()),
            "git push -qu origin main",
            "git remote set-head origin main",
        ])?;
        Ok(self)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> Result<String> {
        Ok(fs::read_to_string(self.path(name))?)
    }

    /// The words of `line`, to be run in the repository.
    pub fn command(&self, line: &str) -> Command {
        let (program, arguments) = line.split_once(' ').unwrap_or((line, ""));
        let mut command =
            Command::new(if program == "autopilot" { env!("CARGO_BIN_EXE_autopilot") } else { program });
        command.args(arguments.split_whitespace()).current_dir(self.path("repo")).stdin(Stdio::null());
        command
            .env_clear()
            .env("HOME", self.0.path())
            .env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command
    }

    pub fn autopilot(&self, arguments: &str) -> Command {
        let mut command = self.command(&format!("autopilot {arguments}"));
        command.env("AUTOPILOT_AGENT_CMD", agent(WORK)).env("AUTOPILOT_CODEX_CMD", "");
        command.env("AUTOPILOT_VERIFY_CMD", "echo '1 passed'").env("AUTOPILOT_MUTANTS", "off");
        command
    }

    /// Takes `work.md` to the end of its implement step.
    pub fn implement(&self, worker: &str) -> Command {
        let mut command = self.autopilot("--full --until 04-implement ../work.md");
        command.env("AUTOPILOT_AGENT_CMD", agent(worker));
        command
    }

    /// The seconds that it takes to succeed. Its output is left in `out` and `log`.
    pub fn time(&self, command: &mut Command) -> Result<f64> {
        self.logged(command)?;
        let began = Instant::now();
        let status = command.status()?;
        let seconds = began.elapsed().as_secs_f64();
        ensure!(
            status.success(),
            "{:?} failed:\n{}",
            command.get_args(),
            text::tail(&self.read("log")?, 2000)
        );
        Ok(seconds)
    }

    pub fn logged<'a>(&self, command: &'a mut Command) -> Result<&'a mut Command> {
        Ok(command.stdout(File::create(self.path("out"))?).stderr(File::create(self.path("log"))?))
    }

    fn each(&self, lines: &[&str]) -> Result<()> {
        lines.iter().try_for_each(|line| self.time(&mut self.command(line)).map(drop))
    }

    /// The records of the run `work`.
    pub fn ledger(&self) -> Result<Vec<Value>> {
        let ledger = self.read("repo/.git/autopilot/runs/work/ledger.jsonl")?;
        Ok(ledger.lines().map(serde_json::from_str).collect::<Result<_, _>>()?)
    }
}
