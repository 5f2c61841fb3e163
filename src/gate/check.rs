//! Runs one command in one checkout, and reads its test results.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};

use super::change::file_name;
use super::invocations::{self, Invocation};
use super::ratchet::TestRun;
use super::results::{Excerpt, Failures, Reader, Results, failed_target, hidden_by_failure, junit};
use super::screen::listed;
use crate::model::{CommitId, Problem, text};
use crate::process::{self, Exit, Job, Log, Logged, Site, secrets, supervise};

/// A larger JUnit report is not read.
const MAX_REPORT_BYTES: u64 = 64 << 20;
/// A larger script or Makefile is not searched for skipped checks.
const MAX_SCRIPT_BYTES: u64 = 1 << 20;
const MAX_FAILED_TARGETS: usize = 1000;
/// Checks run without these variables, because some runners name only the failing tests when one is set.
const AGENT_VARIABLES: [&str; 4] = ["CLAUDECODE", "AI_AGENT", "CODEX_THREAD_ID", "CODEX_CI"];

/// The time of the last write and the size of each report file.
type ReportStamps = BTreeMap<PathBuf, (SystemTime, u64)>;

/// Where and how checks run.
pub struct CheckRunner<'a> {
    pub site: &'a Site,
    /// The base commit, which a check gets as `AUTOPILOT_BASE`.
    pub base: &'a CommitId,
    pub limit: Duration,
    pub sandboxed: bool,
    /// Globs of JUnit XML files.
    pub reports: &'a [String],
}

/// What one run of a command showed.
#[derive(Clone, Debug, Default)]
pub struct CheckOutput {
    pub test_run: TestRun,
    /// The parts of the output most likely to explain a failure.
    pub output: String,
    /// The failures alone, for an agent's prompt.
    pub failures: Failures,
    pub seconds: f64,
}

impl CheckRunner<'_> {
    /// Runs `command`, writes its output to `log`, and returns its results. A failing command is no error.
    pub async fn run(&self, command: &str, log: Log) -> Result<CheckOutput> {
        self.run_watched(command, log, |_| {}).await
    }

    /// Like [`CheckRunner::run`], and gives `watch` each line as it is printed.
    pub async fn run_watched(
        &self,
        command: &str,
        log: Log,
        mut watch: impl FnMut(&str),
    ) -> Result<CheckOutput> {
        let command = &self.site.redirect_command(command);
        let reports_before = self.report_files();
        let began = Instant::now();
        let mut reader = Reader::default();
        let mut excerpt = Excerpt::default();
        let mut failures = Failures::default();
        let mut failed_targets = BTreeSet::new();
        let read = |line: &str| {
            watch(line);
            reader.line(line);
            excerpt.line(line);
            failures.line(line);
            if failed_targets.len() < MAX_FAILED_TARGETS
                && let Some(target) = failed_target(text::head(line, 500))
            {
                failed_targets.insert(secrets::mask(target).into_owned());
            }
        };
        let (exit, tail) = self.run_lines(command, log, read).await?;
        let reported = self.read_reports(&reports_before);
        let from_report = reported.is_some();
        let mut results = combine(reader.finish(), reported);
        mask_test_names(&mut results);
        let mut test_run = TestRun { exit, results, from_report, failed_targets, ..TestRun::default() };
        if !test_run.is_green() {
            let command = secrets::mask(command);
            test_run.hidden =
                hidden_by_failure(&command, &test_run.results.suites, &|path| self.script(path));
        }
        Ok(CheckOutput {
            test_run,
            output: excerpt.before(&tail),
            failures,
            seconds: began.elapsed().as_secs_f64(),
        })
    }

    /// Runs `command` with `files` as its positional parameters, so that no name becomes shell text. Returns its exit
    /// code, or `None` if it took too long.
    pub async fn run_on_files(&self, command: &str, files: &[String], log: Log) -> Result<Option<i32>> {
        let scratch = self.scratch_folder()?;
        let job =
            self.job(&self.site.redirect_command(command), scratch.as_ref().map(|folder| folder.path()));
        let mut sink = Logged::new(log, |_| {});
        let exit = supervise(job.args(["bash"]).args(files), &mut sink).await?;
        sink.finish();
        exit_code(exit)
    }

    /// Makes the folder that a command in the sandbox may write to.
    fn scratch_folder(&self) -> Result<Option<tempfile::TempDir>> {
        if !self.sandboxed {
            return Ok(None);
        }
        Ok(Some(tempfile::tempdir().context("cannot make a temporary folder")?))
    }

    /// Runs `command`, and gives each line of its output to `log` and to `read`. Returns the exit code, and the end
    /// of the output.
    pub(super) async fn run_lines(
        &self,
        command: &str,
        log: Log,
        read: impl FnMut(&str),
    ) -> Result<(Option<i32>, String)> {
        let scratch = self.scratch_folder()?;
        let job = self.job(command, scratch.as_ref().map(|folder| folder.path()));
        let mut sink = Logged::new(log, read);
        let exit = exit_code(supervise(job, &mut sink).await?)?;
        Ok((exit, sink.finish()))
    }

    /// Returns the job for `command`. With a `scratch` folder, the job runs in the sandbox.
    fn job(&self, command: &str, scratch: Option<&Path>) -> Job {
        let mut job = match scratch {
            Some(scratch) => {
                sandbox(&self.site.top, scratch).args(["bash", "-c", &format!("exec 2>&1; {command}")])
            }
            None => Job::merged_shell(command),
        };
        for name in AGENT_VARIABLES {
            job = job.unset(name);
        }
        // Python reuses cached bytecode if the source has the same size and the same second as before. A quick
        // edit can keep both, so checks write no bytecode.
        job.at(self.site)
            .limit(self.limit)
            .env("AUTOPILOT_BASE", self.base.as_str())
            .env("PYTHONDONTWRITEBYTECODE", "1")
    }

    /// Returns the text of a script or a Makefile in the checkout, with its secrets masked.
    fn script(&self, path: &str) -> Option<String> {
        let file = self.site.top.join(path);
        let metadata = file.metadata().ok()?;
        if !metadata.is_file() || metadata.len() > MAX_SCRIPT_BYTES {
            return None;
        }
        Some(secrets::mask(&text::decode_lossy(&std::fs::read(file).ok()?)).into_owned())
    }

    /// Returns the files that match the report globs now.
    fn report_files(&self) -> ReportStamps {
        let top = glob::Pattern::escape(&self.site.top.to_string_lossy());
        let mut stamps = ReportStamps::new();
        for pattern in self.reports {
            let Ok(paths) = glob::glob(&Path::new(&top).join(pattern).to_string_lossy()) else { continue };
            for path in paths.flatten() {
                if let Ok(metadata) = path.metadata()
                    && metadata.is_file()
                    && metadata.len() <= MAX_REPORT_BYTES
                    && let Ok(modified) = metadata.modified()
                {
                    stamps.insert(path, (modified, metadata.len()));
                }
            }
        }
        stamps
    }

    /// Reads the reports that the command wrote. A report that is unchanged since `before` is about another
    /// tree.
    fn read_reports(&self, before: &ReportStamps) -> Option<Results> {
        let fresh = self.report_files().into_iter().filter(|(path, stamp)| before.get(path) != Some(stamp));
        let texts: Vec<String> =
            fresh.filter_map(|(path, _)| Some(text::decode_lossy(&std::fs::read(path).ok()?))).collect();
        junit(&texts.iter().map(String::as_str).collect::<Vec<_>>())
    }
}

/// Returns the exit code as a shell would give it, or `None` if the command was ended for taking too long.
fn exit_code(exit: Exit) -> Result<Option<i32>> {
    match exit {
        Exit::Code(code) => Ok(Some(code)),
        Exit::Signal(signal) => Ok(Some(128 + signal)),
        Exit::Interrupted => Err(Problem::interrupted().into()),
        _ => Ok(None),
    }
}

/// Takes the tests from the JUnit reports if there are any. How the run went is still taken from the output.
fn combine(printed: Results, reported: Option<Results>) -> Results {
    let Some(reported) = reported else { return printed };
    Results {
        build_failed: reported.build_failed || printed.build_failed,
        stopped_early: printed.stopped_early,
        only_hooks_stopped: printed.only_hooks_stopped,
        suites: printed.suites,
        ..reported
    }
}

/// Masks secrets in the names of tests, because the names are stored and shown.
fn mask_test_names(results: &mut Results) {
    // A large suite seldom has a secret in a name, so the map is rebuilt only when it does.
    if results.tests.keys().any(|name| secrets::mask(name) != name.as_str()) {
        let tests = std::mem::take(&mut results.tests);
        results.tests =
            tests.into_iter().map(|(name, status)| (secrets::mask(&name).into(), status)).collect();
    }
}

/// Returns a bubblewrap job that has no network, and can write only to `folder` and `scratch`.
fn sandbox(folder: &Path, scratch: &Path) -> Job {
    let mut job = Job::new("bwrap").args(["--ro-bind", "/", "/", "--dev", "/dev"]).args([
        "--unshare-net",
        "--cap-drop",
        "ALL",
    ]);
    for path in [folder, scratch] {
        job = job.args([Path::new("--bind"), path, path]);
    }
    job.args(["--"]).env("TMPDIR", scratch).env("GOCACHE", scratch.join("go"))
}

/// Fails unless checks can be sandboxed here.
pub async fn probe_sandbox() -> Result<()> {
    let unavailable = |why: String| Problem::failed(format!("AUTOPILOT_CHECK_SANDBOX is on, but {why}"));
    if process::find_program("bwrap").is_none() {
        let problem = unavailable("bubblewrap (bwrap) is not installed".into());
        return Err(problem
            .hint("install bubblewrap (Linux only), or set AUTOPILOT_CHECK_SANDBOX=off")
            .into());
    }
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    let output = sandbox(scratch.path(), scratch.path())
        .args(["true"])
        .limit(Duration::from_secs(30))
        .output()
        .await?;
    if output.ok() {
        return Ok(());
    }
    let problem = unavailable(format!("bubblewrap does not work here: {}", output.error_text()));
    Err(problem.hint("allow user namespaces, or set AUTOPILOT_CHECK_SANDBOX=off").into())
}

/// Returns the globs of the JUnit reports that Maven or Gradle write, if `command` runs one of the two.
/// Their console output does not name the tests that pass.
pub fn usual_reports(command: &str) -> Vec<String> {
    let invocations = invocations::in_command(command);
    let runs = |programs: &str| {
        invocations.iter().flat_map(Invocation::words).any(|word| listed(programs, file_name(word)))
    };
    let mut globs = Vec::new();
    if runs("mvn mvnw") {
        globs.push("**/target/surefire-reports/TEST-*.xml".into());
    }
    if runs("gradle gradlew") {
        globs.push("**/build/test-results/**/TEST-*.xml".into());
    }
    globs
}
